"""A log's jobs as a workload that replays them."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from elastisim_py.formats.logs.coverage import recorded_outages
from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.rows import (
    Array,
    Rows,
    filled,
    is_known,
    mapped,
    number_texts,
    only_where,
)
from elastisim_py.formats.windows import Clock, Window
from elastisim_py.model.errors import InputError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.power import WATTS
from elastisim_py.model.text import counted
from elastisim_py.workloads import log_notes
from elastisim_py.workloads.log_dependencies import Dependencies
from elastisim_py.workloads.log_machine import peak_of
from elastisim_py.workloads.log_parts import join_parts
from elastisim_py.workloads.log_requests import SharedNodes
from elastisim_py.workloads.replay import in_stages, replay_job
from elastisim_py.workloads.target import TOO_WIDE, Target
from elastisim_py.workloads.workload import Workload

_ROWS_AT_ONCE = 50_000
_MOST_SHARED_KEYS = 30
_TEXT_ATTRIBUTES = {
    "original_id": "original_id",
    "job_name": "name",
    **{name: name for name in ("user", "account", "queue", "partition", "qos")},
}
_NUMBER_ATTRIBUTES = {
    "recorded_wait": "wait",
    "recorded_run_time": "run_time",
    "recorded_nodes": "nodes",
    "recorded_cores": "cores",
    "requested_cores": "requested_cores",
    "gpus": "unused_gpus",
    WATTS: "watts_per_node",
}
_USED = (
    *("submit", "eligible", "size", "limit", "gpus_per_node", "request", "most_nodes"),
    *_TEXT_ATTRIBUTES.values(),
    *_NUMBER_ATTRIBUTES.values(),
)


def workload_of_log(
    log: Log, target: Target, *, with_outages: bool = False, window: str = ""
) -> Workload:
    """It empties the log's `rows`, whose memory the jobs need. Raises `InputError`.

    The `window` is cut later; here it only says which jobs a warning is about.
    """
    shared = SharedNodes(log, target, log.notes) if log.is_shared else None
    jobs, stages = join_parts(
        log.rows.copy(),
        log.tally,
        log.notes,
        has_partitions=bool(target.partitions),
        amounts=shared.amounts if shared else (),
    )
    if shared:
        peak = math.ceil(peak_of(log.rows, log.rows["node_share"]) - 1e-6)
        nodes, notes = shared.nodes, log.notes
        is_lost = shared.add_requests(jobs)
    else:
        peak = int(peak_of(log.rows, log.rows["size"]))
        nodes = target.nodes or log.capacity or max(peak, int(jobs["size"].max()))
        notes = log_notes.on_machine(log, target, peak, nodes) + log.notes
        _add_gpus(jobs, log, target, notes)
        room = mapped(jobs["gpus_per_node"], target.nodes_with, float) if target.gpus else nodes
        is_lost = (jobs["size"] > room) & (room == 0 if target.narrows_jobs else True)
    jobs = _without_too_wide(jobs, is_lost, log, target, window, notes)
    _add_partitions(jobs, target, notes)
    dependencies = Dependencies(jobs, log.tally)
    zero = _zero(jobs, log)
    notes += log_notes.on_covered_period(log, nodes, zero)
    origin: dict[str, Any] = {
        "source": log.source,
        "format": log.format,
        "unit": "shared" if shared else log.unit,
        "epoch": None if log.epoch is None else log.epoch + zero,
        "zone": log.zone,
        "limits": "requested" if is_known(jobs["limit"]).any() else "run times",
        "recorded_peak": peak,
        "rows": log.tally.account(),
    }
    if log.unit != "gpu" and not shared:
        jobs.fill(f"{log.unit}s", np.nan)  # the job's size says it already
    if is_known(jobs["watts_per_node"]).any():
        origin["has_energy"] = True
    if log.covered:
        origin["covered"] = [time - zero for time in log.covered]
    if origin["unit"] == "core" and log.cores_per_node:
        origin["cores_per_node"] = log.cores_per_node
    if with_outages:
        origin["outages"] = _outages(log, zero, notes)
    jobs["submit"], jobs["eligible"] = jobs["submit"] - zero, dependencies.eligible - zero
    staged_rows = np.flatnonzero(jobs["job_line"]).tolist()
    staged = {row: stages[jobs.lines[row]] for row in staged_rows if jobs.lines[row] in stages}
    gpus_per_node = int(jobs["gpus_per_node"].max())
    log.rows.columns.clear()
    specs = list(_replays(jobs, dependencies.names, dependencies.parents))
    for row, own in staged.items():
        specs[row] = in_stages(specs[row], own)
    notes.sort(key=lambda note: not note.startswith("warning"))
    per_node = shared.per_node if shared else {}
    return Workload(specs, log.source, nodes, gpus_per_node, origin, tuple(notes), per_node)


def _return_freed_memory() -> None:
    """The C library keeps what a log's columns took, and Python's objects cannot use it."""
    import ctypes

    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)


def _zero(jobs: Rows, log: Log) -> float:
    """A clock of dates starts at the first submission; any other is kept."""
    return float(jobs["submit"][0]) if log.epoch == 0 else 0.0


def _without_too_wide(
    jobs: Rows, is_lost: Array, log: Log, target: Target, window: str, notes: list[str]
) -> Rows:
    kept = log.tally.skip(jobs, is_lost, TOO_WIDE)
    if not len(kept):
        log.tally.refuse(log.source, log_notes.on_unit(log, target))
    work = jobs["node_share" if log.is_shared else "size"] * jobs["run_time"]
    if window and is_lost.any():
        zero = _zero(kept, log)
        first, last = kept["submit"][[0, -1]] - zero
        clock = Clock(first, last, None if log.epoch is None else log.epoch + zero, log.zone)
        start, end = Window(window).bounds(clock, log.source)
        submits = jobs["submit"] - zero
        ends = submits + filled(jobs["wait"], 0) + jobs["run_time"]
        is_inside = (submits < end) & ((submits >= start) | (ends > start))
        is_lost, work = is_lost & is_inside, work * is_inside
    if is_lost.any():
        cause = (
            "too large for the machine or its nodes" if log.is_shared else "wider than the machine"
        )
        notes.append(
            f"warning: left out, as {cause}: {counted(is_lost.sum(), 'job')}, with "
            f"{work[is_lost].sum() / (work.sum() or 1):.0%} of the work"
            + (" in the window" if window else "")
            + log_notes.on_unit(log, target)
        )
    return kept


def _outages(log: Log, zero: float, notes: list[str]) -> list[list[float]]:
    if not is_known(log.rows["wait"]).any():
        raise InputError(f"{log.source}: --outages recorded needs starts or waits, and it has none")
    outages = [(max(start, zero), end) for start, end in recorded_outages(log) if end > zero]
    notes.append(log_notes.on_outages(outages, zero))
    return [[start - zero, end - zero] for start, end in outages]


def _add_gpus(jobs: Rows, log: Log, target: Target, notes: list[str]) -> None:
    gpus = filled(jobs["gpus"], 0)
    obstacle = ""
    if log.unit == "core":
        # With a platform, whose nodes may have no GPUs, another unit might not help or be refused.
        units = [unit for unit in ("gpu", "node") if unit in log.units and not target.gpus]
        if target.gpus_per_node and "node" in log.units:
            units = ["node"]
        advice = f" (try {' or '.join(f'--unit {unit}' for unit in units)})" if units else ""
        obstacle = f"by core, GPUs limit nothing{advice}"
    elif target.gpus_per_node == 0:
        obstacle = "the machine has none"
    if obstacle and gpus.any():
        notes.append(f"{counted((gpus > 0).sum(), 'job')} used GPUs, but {obstacle}")
    if obstacle:
        jobs.fill("gpus_per_node", 0.0)
        jobs["unused_gpus"] = only_where(gpus > 0, gpus)
    else:
        jobs["gpus_per_node"] = np.ceil(gpus / jobs["size"])
        jobs.fill("unused_gpus", np.nan)


def _add_partitions(jobs: Rows, target: Target, notes: list[str]) -> None:
    limits = {partition.name: partition.max_walltime or np.nan for partition in target.partitions}
    if not limits:
        jobs.fill("partition", "")
        return
    if len(limits) > 1 and not jobs["queue"].any():
        notes.append("warning: it names no job's queue, so all are submitted without a partition")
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
    jobs.columns = {name: jobs[name] for name in _USED if name in jobs}
    firsts = range(0, len(jobs), _ROWS_AT_ONCE)
    # Each piece owns its memory, which is given back as the jobs take more.
    pieces = [
        jobs.take(np.arange(first, min(first + _ROWS_AT_ONCE, len(jobs)))) for first in firsts
    ]
    jobs.columns.clear()
    for first in firsts:
        rows, part = pieces.pop(0), slice(first, first + _ROWS_AT_ONCE)
        if len(firsts) > 1:
            _return_freed_memory()
        is_held = is_known(rows["eligible"])
        eligible = np.full(len(rows), None)
        eligible[is_held] = rows["eligible"][is_held]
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
            eligible.tolist(),
            *(rows[name].tolist() for name in ("request", "most_nodes") if name in rows),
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
