"""A log's jobs as a workload that replays them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from elastisim_py.formats.logs.log import Log
from elastisim_py.model.job import JobSpec
from elastisim_py.model.text import number_text
from elastisim_py.workloads.log_dependencies import name_dependencies
from elastisim_py.workloads.replay import replay_job
from elastisim_py.workloads.target import TOO_WIDE, Target
from elastisim_py.workloads.workload import Workload

_ROWS_AT_ONCE = 50_000
_TEXT_ATTRIBUTES = {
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
        guess = "use" if jobs["wait"].notna().any() else "demand, so that no job waits"
        notes.append(
            f"it does not state the machine's size; taking its peak {guess}, {peak:,} {log.unit}s. "
            "Give the real one with --nodes, --platform or --slurm-conf"
        )
    elif peak > nodes and jobs["wait"].notna().any():
        hint = "" if log.unit == "node" else f" (each simulated node is one {log.unit})"
        notes.append(
            f"warning: the recorded use exceeds the machine: {peak:,} {log.unit}s at once, "
            f"on a machine of {nodes:,}{hint}"
        )
    room = jobs["gpus_per_node"].map(cache(target.nodes_with)) if target.gpus else nodes
    is_too_wide = jobs["size"] > room
    jobs = log.tally.skip(
        jobs, is_too_wide & (room == 0 if target.narrows_jobs else True), TOO_WIDE
    )
    log.tally.require_imports(log.source)
    jobs = _with_partitions(jobs, target, notes)
    jobs = jobs.join(name_dependencies(jobs, log.tally))
    # A clock of dates starts at the first submission; any other is kept.
    start = float(jobs["submit"].iloc[0]) if log.epoch == 0 else 0.0
    origin = {
        "source": log.source,
        "format": log.format,
        "unit": log.unit,
        "epoch": None if log.epoch is None else log.epoch + start,
        "zone": log.zone,
        "limits": "requested" if jobs["limit"].notna().any() else "run times",
        "recorded_peak": peak,
        "rows": log.tally.account(),
    }
    specs = list(_replays(jobs.assign(submit=jobs["submit"] - start)))
    return Workload(
        specs, log.source, nodes, int(jobs["gpus_per_node"].max()), origin, tuple(notes)
    )


def recorded_peak(jobs: pd.DataFrame) -> int:
    """The most that the jobs held at one time. Those without a recorded wait start at once."""
    starts = (jobs["submit"] + jobs["wait"].fillna(0)).to_numpy()
    times = np.concatenate([starts + jobs["run_time"].to_numpy(), starts])
    changes = np.concatenate([-jobs["size"].to_numpy(), jobs["size"].to_numpy()])
    held = np.cumsum(changes[np.argsort(times, kind="stable")])
    return int(max(held.max(), jobs["size"].max()))


def _with_gpus(log: Log, target: Target, notes: list[str]) -> pd.DataFrame:
    jobs, gpus = log.jobs, log.jobs["gpus"].fillna(0)
    obstacle = ""
    if log.unit == "core":
        obstacle = "by core, GPUs limit nothing (try --unit gpu or --unit node)"
    elif target.gpus_per_node == 0:
        obstacle = "the machine has none"
    if obstacle and gpus.any():
        notes.append(f"{(gpus > 0).sum():,} jobs used GPUs, but {obstacle}")
    per_node = np.ceil(gpus / jobs["size"]) * (not obstacle)
    return jobs.assign(gpus_per_node=per_node, unused_gpus=gpus.where((gpus > 0) & bool(obstacle)))


def _with_partitions(jobs: pd.DataFrame, target: Target, notes: list[str]) -> pd.DataFrame:
    limits = {partition.name: partition.max_walltime or np.nan for partition in target.partitions}
    is_known = jobs["queue"].isin(list(limits))
    if limits and (others := int((~is_known & (jobs["queue"] != "")).sum())):
        notes.append(
            f"the queue of {others:,} jobs is no partition of this machine; "
            "each takes the first partition that admits it"
        )
    of_partition = jobs["queue"].map(limits).astype(float).where(jobs["has_partition_limit"])
    return jobs.assign(
        partition=jobs["queue"].where(is_known, ""), limit=jobs["limit"].fillna(of_partition)
    )


def _replays(jobs: pd.DataFrame) -> Iterator[JobSpec]:
    shared = lru_cache(maxsize=1 << 16)(lambda value: value)  # a million jobs have few users
    digits = lru_cache(maxsize=1 << 16)(number_text)
    for first in range(0, len(jobs), _ROWS_AT_ONCE):
        row: Any
        # Arrow's cells are slow to take one by one.
        rows = jobs[first : first + _ROWS_AT_ONCE].astype(object)
        for position, row in enumerate(rows.itertuples(), first):
            attributes = {"original_id": row.id}
            for attribute, column in _TEXT_ATTRIBUTES.items():
                if text := getattr(row, column):
                    attributes[attribute] = shared(text)
            for attribute, column in _NUMBER_ATTRIBUTES.items():
                if (number := getattr(row, column)) >= 0:
                    attributes[attribute] = digits(number)
            yield replay_job(
                position,
                row.submit,
                int(row.size),
                row.run_time,
                walltime=shared(row.limit) if row.limit > 0 else 0.0,
                gpus_per_node=int(row.gpus_per_node),
                attributes=attributes,
                name=row.parent_name,
                depends_on=row.parents,
            )
