"""Chooses what one simulated node stands for, and gives each job its size in that unit."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.model.errors import InputError

_MAX_SIZE = 10**9
_COLUMNS = {"core": "cores", "node": "nodes", "gpu": "gpus"}
_SHARING_JOBS = 0.25


def measure_jobs(log: Log, options: LogOptions) -> None:
    jobs = log.jobs
    for column in (*_COLUMNS.values(), "requested_cores"):
        is_known = jobs[column].between(0, _MAX_SIZE, "both" if column == "gpus" else "right")
        jobs[column] = jobs[column].where(is_known)
    per_node = options.cores_per_node
    if not per_node and {"core", "node"} <= log.machine.keys():
        per_node = max(1, round(log.machine["core"] / log.machine["node"]))
    log.unit = options.unit or log.unit or _evident_unit(log, per_node)
    size = _sizes(log, per_node, options.gpus_per_node)
    log.tally.repair((size % 1 > 0), f"a fraction of a {log.unit}: rounded up")
    jobs = jobs.assign(
        size=np.ceil(size), requested_cores=jobs["requested_cores"].fillna(jobs["cores"])
    )
    log.jobs = log.tally.skip(jobs, ~(size > 0), f"no {_COLUMNS[log.unit].replace('gpu', 'GPU')}")


def _evident_unit(log: Log, cores_per_node: int) -> str:
    jobs = log.jobs
    has_cores = jobs["cores"].notna().any()
    if jobs["nodes"].isna().all():
        return "core" if has_cores or jobs["requested_cores"].notna().any() else "gpu"
    # Only what was allocated counts: a job that asks for one core may be given a whole node.
    per_node = (jobs["cores"] / jobs["nodes"]).dropna()
    whole = cores_per_node or per_node.quantile(0.999, "higher")
    overlapping = _overlapping_share(jobs)
    # On a machine of small and large nodes, small jobs alone prove nothing.
    is_exclusive = not overlapping and (jobs["node_list"] != "").all()
    if (per_node < whole / 2).mean() >= _SHARING_JOBS and not is_exclusive:
        share = (per_node < whole).mean()
        evidence = f"{share:.0%} of the jobs got less than a node's {whole:g} cores"
    elif overlapping >= _SHARING_JOBS and (has_cores or jobs["gpus"].gt(0).any()):
        evidence = f"{overlapping:.0%} of the jobs started on a node that another job held"
    else:
        return "node"
    unit = "core" if has_cores else "gpu"
    log.notes.append(f"{evidence}, so it is replayed by {unit}; --unit node gives each whole nodes")
    return unit


def _overlapping_share(jobs: pd.DataFrame) -> float:
    placed = jobs[(jobs["nodes"] == 1) & (jobs["node_list"] != "")]
    runs = pd.DataFrame({"node": placed["node_list"], "start": placed["submit"] + placed["wait"]})
    runs = runs.assign(end=runs["start"] + placed["run_time"]).sort_values("start")
    held_until = runs.groupby("node")["end"].cummax().groupby(runs["node"]).shift()
    return float((runs["start"] < held_until).sum() / len(jobs))


def _sizes(log: Log, cores_per_node: int, gpus_per_node: int) -> pd.Series[float]:
    jobs, unit = log.jobs, log.unit
    cores = jobs["cores"].fillna(jobs["requested_cores"])
    size = jobs[_COLUMNS[unit]]
    if unit == "core":
        if size.notna().any():
            is_requested = size.isna() & cores.notna()
            log.tally.repair(is_requested, "no allocated cores: the requested ones stand in")
        size = cores.fillna(jobs["nodes"] * (cores_per_node or np.nan))
    elif unit == "node":
        by_cores = cores / (cores_per_node or np.nan)
        by_gpus = jobs["gpus"] / (gpus_per_node or np.nan)
        size = size.fillna(pd.Series(np.ceil(np.fmax(by_cores, by_gpus))))
    if size.isna().all():
        remedies = {
            "core": ", and no --cores-per-node turns its nodes into cores",
            "node": ", and no --cores-per-node or --gpus-per-node turns its sizes into nodes",
        }
        cause = f"it cannot be replayed by {unit}: it has no column of {_COLUMNS[unit]}"
        raise InputError(f"{log.source}: {cause}{remedies.get(unit, '')}")
    return size
