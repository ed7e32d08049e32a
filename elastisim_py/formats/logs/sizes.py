"""Chooses what one simulated node stands for, and gives each job its size in that unit."""

from __future__ import annotations

import math

import numpy as np

from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.logs.rows import Array, Rows, filled, groups_of, is_known, only_where
from elastisim_py.model.errors import InputError
from elastisim_py.model.power import MOST_RECORDED_WATTS

_MAX_SIZE = 10**9
_COLUMNS = {"core": "cores", "node": "nodes", "gpu": "gpus"}
_REMEDIES = {
    "core": ", and no --cores-per-node turns its nodes into cores",
    "node": ", and no --cores-per-node or --gpus-per-node turns its sizes into nodes",
}
_SHARING_JOBS = 0.25


def measure_jobs(log: Log, options: LogOptions) -> None:
    """Sets the log's `unit` and the column `size`, and skips the jobs that have none."""
    jobs = log.rows
    for column in (*_COLUMNS.values(), "requested_cores"):
        is_count = (jobs[column] > 0) | ((jobs[column] == 0) & (column == "gpus"))
        jobs[column] = only_where(is_count & (jobs[column] <= _MAX_SIZE), jobs[column])
    per_node = options.cores_per_node
    if not per_node and {"core", "node"} <= log.machine.keys():
        per_node = max(1, round(log.machine["core"] / log.machine["node"]))
    sizes = {unit: _sizes(jobs, unit, per_node, options.gpus_per_node) for unit in _COLUMNS}
    log.units = tuple(unit for unit, size in sizes.items() if (size > 0).any())
    _add_watts(log, sizes["node"])
    if log.is_shared:
        _measure_shares(log, sizes)
        return
    log.cores_per_node = per_node or math.ceil(_most_cores_per_node(jobs))
    log.unit = options.unit or log.unit or _evident_unit(log, per_node)
    size = sizes[log.unit]
    if not is_known(size).any():
        cause = f"it cannot be replayed by {log.unit}: it has no column of {_COLUMNS[log.unit]}"
        raise InputError(f"{log.source}: {cause}{_REMEDIES.get(log.unit, '')}")
    if log.unit == "core" and is_known(jobs["cores"]).any():
        is_requested = np.isnan(jobs["cores"]) & is_known(jobs["requested_cores"])
        log.tally.repair(jobs, is_requested, "no allocated cores: the requested ones stand in")
    log.tally.repair(jobs, size % 1 > 0, f"a fraction of a {log.unit}: rounded up")
    jobs["size"] = np.ceil(size)
    jobs["requested_cores"] = filled(jobs["requested_cores"], jobs["cores"])
    log.rows = log.tally.skip(jobs, ~(size > 0), f"no {_COLUMNS[log.unit].replace('gpu', 'GPU')}")


def _add_watts(log: Log, nodes: Array) -> None:
    """A node's counter runs on while its job is suspended, and is read only when a step ends."""
    jobs = log.rows
    if not (is_known(jobs["energy"]).any() or is_known(jobs["watts_per_node"]).any()):
        return
    if not is_known(nodes).any() and not is_known(jobs["watts_per_node"]).any():
        log.notes.append(f"its energy is not used: it has no column of nodes{_REMEDIES['node']}")
    node_seconds = np.ceil(nodes) * (jobs["run_time"] + jobs["suspended"])
    has_total = (node_seconds > 0) & ~np.isin(jobs["status"], ("running", "suspended"))
    watts = filled(jobs["watts_per_node"], jobs["energy"] / only_where(has_total, node_seconds))
    is_wrong = watts > MOST_RECORDED_WATTS
    reason = f"over {MOST_RECORDED_WATTS / 1000:g} kW for each node: its energy is not used"
    log.tally.repair(jobs, is_wrong, reason)
    jobs["watts_per_node"] = only_where((watts > 0) & ~is_wrong, watts)


def _measure_shares(log: Log, sizes: dict[str, Array]) -> None:
    """A job on shared nodes has no one size. This one serves for analyses of the log itself."""
    jobs = log.rows
    log.unit = next((unit for unit in ("core", "gpu") if unit in log.units), "node")
    jobs["size"] = np.ceil(np.fmax(sizes[log.unit], 1))
    jobs["requested_cores"] = filled(jobs["requested_cores"], jobs["cores"])
    has_any = np.any([size > 0 for size in sizes.values()], axis=0)
    log.rows = log.tally.skip(jobs, ~has_any, "no cores, GPUs or nodes")


def _evident_unit(log: Log, cores_per_node: int) -> str:
    jobs = log.rows
    has_cores = (is_known(jobs["cores"]) | is_known(jobs["requested_cores"])).any()
    if not is_known(jobs["nodes"]).any():
        return "core" if has_cores else "gpu"
    # Only what was allocated counts: a job that asks for one core may be given a whole node.
    per_node = jobs["cores"] / jobs["nodes"]
    per_node = per_node[is_known(per_node)]
    whole = cores_per_node or _most_cores_per_node(jobs)
    overlapping = _overlapping_share(jobs)
    # On a machine of small and large nodes, small jobs alone prove nothing.
    is_exclusive = not overlapping and (jobs["node_list"] != "").all()
    if len(per_node) and (per_node < whole / 2).mean() >= _SHARING_JOBS and not is_exclusive:
        share = (per_node < whole).mean()
        evidence = f"{share:.0%} of the jobs got less than a node's {whole:g} cores"
    elif overlapping >= _SHARING_JOBS and (has_cores or (jobs["gpus"] > 0).any()):
        evidence = f"{overlapping:.0%} of the jobs started on a node that another job held"
    else:
        return "node"
    unit = "core" if has_cores else "gpu"
    log.notes.append(f"{evidence}, so it is replayed by {unit}; --unit node gives each whole nodes")
    return unit


def _most_cores_per_node(jobs: Rows) -> float:
    """But for a few odd rows; 0 if no job has both counts."""
    per_node = jobs["cores"] / jobs["nodes"]
    per_node = per_node[is_known(per_node)]
    return float(np.quantile(per_node, 0.999, method="higher")) if len(per_node) else 0.0


def _overlapping_share(jobs: Rows) -> float:
    """The share of the jobs that started on one node while another job ran there."""
    starts = jobs["submit"] + jobs["wait"]
    # When a suspended job ran is not known, and it leaves its node to others in between.
    is_placed = (jobs["nodes"] == 1) & (jobs["node_list"] != "") & (jobs["suspended"] == 0)
    is_placed &= is_known(starts)
    if not is_placed.any():
        return 0.0
    nodes, starts = groups_of(jobs["node_list"][is_placed]), starts[is_placed]
    nodes += len(jobs) * groups_of(jobs["cluster"][is_placed])
    ends = starts + jobs["run_time"][is_placed]
    order = np.lexsort((ends, starts, nodes))
    overlaps = 0
    for runs in np.split(order, np.flatnonzero(np.diff(nodes[order])) + 1):
        overlaps += int((starts[runs[1:]] < np.maximum.accumulate(ends[runs])[:-1]).sum())
    return overlaps / len(jobs)


def _sizes(jobs: Rows, unit: str, cores_per_node: int, gpus_per_node: int) -> Array:
    cores = filled(jobs["cores"], jobs["requested_cores"])
    if unit == "core":
        return filled(cores, jobs["nodes"] * (cores_per_node or np.nan))
    if unit == "node":
        by_cores = cores / (cores_per_node or np.nan)
        by_gpus = jobs["gpus"] / (gpus_per_node or np.nan)
        return filled(jobs["nodes"], np.ceil(np.fmax(by_cores, by_gpus)))
    return jobs["gpus"]
