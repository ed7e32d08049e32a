"""A log's jobs as a workload that replays them."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.rows import Rows, filled, is_known, mapped, number_texts, only_where
from elastisim_py.model.job import JobSpec
from elastisim_py.workloads.log_dependencies import name_dependencies
from elastisim_py.workloads.replay import replay_job
from elastisim_py.workloads.target import TOO_WIDE, Target
from elastisim_py.workloads.workload import Workload

_ROWS_AT_ONCE = 50_000
_MOST_SHARED_KEYS = 30
_TEXT_ATTRIBUTES = {
    "original_id": "id",
    "job_name": "name",
    **{name: name for name in ("user", "account", "queue", "partition", "qos")},
}
_NUMBER_ATTRIBUTES = {
    "recorded_wait": "wait",
    "recorded_run_time": "run_time",
    "requested_cores": "requested_cores",
    "gpus": "unused_gpus",
}


def workload_of_log(log: Log, target: Target) -> Workload:
    """Raises `InputError`."""
    notes = list(log.notes)
    jobs = _with_gpus(log, target, notes)
    peak = recorded_peak(jobs)
    nodes = target.nodes or log.capacity or peak
    if not (target.nodes or log.capacity):
        guess = "use" if is_known(jobs["wait"]).any() else "demand, so that no job waits"
        notes.append(
            f"it does not state the machine's size; taking its peak {guess}, {peak:,} {log.unit}s. "
            "Give the real one with --nodes, --platform or --slurm-conf"
        )
    elif peak > nodes and is_known(jobs["wait"]).any():
        hint = "" if log.unit == "node" else f" (each simulated node is one {log.unit})"
        notes.append(
            f"warning: the recorded use exceeds the machine: {peak:,} {log.unit}s at once, "
            f"on a machine of {nodes:,}{hint}"
        )
    room = mapped(jobs["gpus_per_node"], target.nodes_with, float) if target.gpus else nodes
    is_too_wide = jobs["size"] > room
    jobs = log.tally.skip(
        jobs, is_too_wide & (room == 0 if target.narrows_jobs else True), TOO_WIDE
    )
    log.tally.require_imports(log.source)
    _add_partitions(jobs, target, notes)
    names, parents = name_dependencies(jobs, log.tally)
    # A clock of dates starts at the first submission; any other is kept.
    start = float(jobs["submit"][0]) if log.epoch == 0 else 0.0
    origin = {
        "source": log.source,
        "format": log.format,
        "unit": log.unit,
        "epoch": None if log.epoch is None else log.epoch + start,
        "zone": log.zone,
        "limits": "requested" if is_known(jobs["limit"]).any() else "run times",
        "recorded_peak": peak,
        "rows": log.tally.account(),
    }
    jobs["submit"] = jobs["submit"] - start
    specs = list(_replays(jobs, names, parents))
    return Workload(
        specs, log.source, nodes, int(jobs["gpus_per_node"].max()), origin, tuple(notes)
    )


def recorded_peak(jobs: Rows) -> int:
    """The most that the jobs held at one time. Those without a recorded wait start at once."""
    starts = jobs["submit"] + filled(jobs["wait"], 0)
    times = np.concatenate([starts + jobs["run_time"], starts])
    sizes = np.where(jobs["suspended"] > 0, 0, jobs["size"])  # when they ran is not known
    held = np.cumsum(np.concatenate([-sizes, sizes])[np.argsort(times, kind="stable")])
    return int(max(held.max(), jobs["size"].max()))


def _with_gpus(log: Log, target: Target, notes: list[str]) -> Rows:
    jobs, gpus = log.rows.copy(), filled(log.rows["gpus"], 0)
    obstacle = ""
    if log.unit == "core":
        obstacle = "by core, GPUs limit nothing (try --unit gpu or --unit node)"
    elif target.gpus_per_node == 0:
        obstacle = "the machine has none"
    if obstacle and gpus.any():
        notes.append(f"{(gpus > 0).sum():,} jobs used GPUs, but {obstacle}")
    if obstacle:
        jobs.fill("gpus_per_node", 0.0)
        jobs["unused_gpus"] = only_where(gpus > 0, gpus)
    else:
        jobs["gpus_per_node"] = np.ceil(gpus / jobs["size"])
        jobs.fill("unused_gpus", np.nan)
    return jobs


def _add_partitions(jobs: Rows, target: Target, notes: list[str]) -> None:
    limits = {partition.name: partition.max_walltime or np.nan for partition in target.partitions}
    if not limits:
        jobs.fill("partition", "")
        return
    is_partition = mapped(jobs["queue"], limits.__contains__, bool)
    if others := int((~is_partition & (jobs["queue"] != "")).sum()):
        notes.append(
            f"the queue of {others:,} jobs is no partition of this machine; "
            "each counts as naming none"
        )
    jobs["partition"] = np.where(is_partition, jobs["queue"], "")
    of_partition = mapped(jobs["queue"], lambda queue: limits.get(queue, np.nan), float)
    jobs["limit"] = filled(jobs["limit"], only_where(jobs["has_partition_limit"], of_partition))


def _replays(jobs: Rows, names: list[str], parents: list[tuple[str, ...]]) -> Iterator[JobSpec]:
    """Equal values are one object, since a million jobs have few users, sizes and limits."""
    for first in range(0, len(jobs), _ROWS_AT_ONCE):
        part = slice(first, first + _ROWS_AT_ONCE)
        rows = jobs.take(part)
        yield from map(
            replay_job,
            range(first, first + len(rows)),
            rows["submit"].tolist(),
            mapped(rows["size"], int).tolist(),
            rows["run_time"].tolist(),
            mapped(filled(rows["limit"], 0), float).tolist(),
            rows["gpus_per_node"].astype(int).tolist(),
            _attributes(rows),
            names[part],
            parents[part],
        )


def _attributes(jobs: Rows) -> list[dict[str, str]]:
    """Each job's texts that are not empty. They are filled in by column, which is quicker."""
    texts = {key: jobs[column] for key, column in _TEXT_ATTRIBUTES.items()}
    texts |= {key: number_texts(jobs[column]) for key, column in _NUMBER_ATTRIBUTES.items()}
    texts = {key: column for key, column in texts.items() if column.any()}
    template = _with_shared_keys(texts)
    mappings = [template.copy() for _ in range(len(jobs))]
    for key, column in texts.items():
        for mapping, text in zip(mappings, column.tolist(), strict=True):
            if text:
                mapping[key] = text
            else:
                del mapping[key]
    return mappings


def _with_shared_keys(keys: Collection[str]) -> dict[str, str]:
    """A dict whose copies take half the memory: like all `__dict__`s, they share keys (PEP 412)."""
    owner_class = type("Attributes", (), {})
    for _ in range(_MOST_SHARED_KEYS):  # each instance leaves less room for further keys
        owner: object = owner_class()
        for key in keys:
            setattr(owner, key, "")
    return owner.__dict__
