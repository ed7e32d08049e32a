"""Jobs in the Standard Workload Format 2.2 of the Parallel Workloads Archive."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from elastisim_py.analysis.job_table import STILL_RUNNING, JobTable
from elastisim_py.analysis.naming import unit_noun
from elastisim_py.model.version import VERSION

_UNKNOWN = -1
_STATUSES = {"completed": 1, "rejected": 5, "cancelled": 5}
_STATUSES |= dict.fromkeys(("", *STILL_RUNNING), _UNKNOWN)
_FAILED = 0
# The statuses of a job's parts.
_TO_BE_CONTINUED, _LAST_COMPLETED, _LAST_FAILED = 2, 3, 4


def as_swf(table: JobTable) -> tuple[Iterator[str], list[str]]:
    """The lines, and notes for the user."""
    has_sharing = table.shares is not None and table.shares.has_sharing
    table = table.by_amount
    jobs = table.jobs.sort_values("submit", kind="stable")
    attempts = _attempts_of_interrupted_jobs(table)
    varies = attempts.groupby("id")["size"].nunique() > 1
    is_resized = (jobs["resizes"] > 0) | jobs["id"].isin(varies.index[varies])
    is_resized &= jobs["run_time"] > 0
    mean_size = (jobs["node_seconds"] / jobs["run_time"]).round().clip(lower=1)
    requested = jobs["requested_size"]
    if table.unit == "core":
        requested = jobs["requested_cores"].fillna(requested)
    queues = _numbers(jobs["queue"])
    # The clock of a log in Unix time is moved, since SWF's begins with the log.
    origin = math.floor(jobs["submit"].min()) if table.epoch == 0 and len(jobs) else 0
    fields = {
        1: pd.Series(range(1, len(jobs) + 1), jobs.index),
        2: jobs["submit"] - origin,
        3: jobs["wait"],
        4: jobs["run_time"],
        5: np.ceil(jobs["size"].mask(is_resized, mean_size)),
        8: np.ceil(requested),
        9: jobs["limit"],
        11: jobs["status"].str.lower().map(_STATUSES).fillna(_FAILED),
        12: jobs["user"].map(_numbers(jobs["user"])),
        13: jobs["account"].map(_numbers(jobs["account"])),
        15: jobs["queue"].map(queues),
    }
    rows = pd.DataFrame(fields, dtype=float).reindex(columns=range(1, 19)).fillna(_UNKNOWN)
    notes = []
    if is_resized.any():
        notes.append(f"resized jobs have their mean size, rounded: {is_resized.sum():,} of them")
    if len(attempts):
        rows = _with_parts(rows.set_axis(jobs["id"]), attempts)
        notes.append(
            "interrupted jobs have a line with all their time on nodes, lost work included, and "
            f"then one for each attempt: {len(varies):,} of them"
        )
    if has_sharing and (table.unit == "node" or (jobs["size"] % 1 > 0).any()):
        notes.append(
            f"jobs shared {unit_noun(table)}s, but count with whole ones here; a utilization "
            "computed from this file is too high"
        )
    header = _header(table, len(rows), origin, queues, notes)
    lines = (" ".join(map(_decimal, row)) + "\n" for row in rows.itertuples(index=False, name=None))
    return chain((f"; {key}: {_ascii(value)}\n" for key, value in header), lines), notes


def _attempts_of_interrupted_jobs(table: JobTable) -> pd.DataFrame:
    """`id`, `start`, `end` and `size`, in the table's unit, by job and time."""
    if table.interruptions is None:
        return pd.DataFrame(columns=["id", "start", "end", "size"])
    attempts = table.interruptions.attempts
    counts = attempts.groupby("id")["id"].transform("size")
    attempts = attempts[attempts["id"].isin(table.jobs["id"]) & (counts > 1)]
    if table.shares and table.shares.has_sharing and table.shares.size_resource:
        used = table.shares.used(table.shares.size_resource)
        sizes = used.groupby(["id", "attempt"])["size"].sum().round(3)
        attempts = attempts.drop(columns="size").join(sizes, on=["id", "attempt"])
    return attempts.sort_values(["id", "attempt"], ignore_index=True)


def _with_parts(rows: pd.DataFrame, attempts: pd.DataFrame) -> pd.DataFrame:
    """`rows` is indexed by job. Only a first part has a submit time; others wait from the last."""
    parts = rows.loc[attempts["id"]].reset_index(drop=True)
    since = attempts.groupby("id")["end"].shift()
    is_first, is_last = since.isna(), ~attempts["id"].duplicated(keep="last")
    parts[2] = parts[2].where(is_first, _UNKNOWN)
    parts[3] = parts[3].where(is_first, attempts["start"] - since)
    parts[4] = attempts["end"] - attempts["start"]
    parts[5] = np.ceil(attempts["size"])
    last_status = np.where(parts[11] == _STATUSES["completed"], _LAST_COMPLETED, _LAST_FAILED)
    parts[11] = np.where(is_last, last_status, _TO_BE_CONTINUED)
    lines = pd.concat([rows, parts])
    return lines.iloc[np.argsort(lines[1].to_numpy(), kind="stable")]


def _header(
    table: JobTable, lines: int, origin: int, queues: dict[str, int], notes: list[str]
) -> Iterator[tuple[str, object]]:
    yield "Version", "2.2"
    yield "Conversion", f"elastisim-py {VERSION}, from {table.label}"
    yield "MaxJobs", len(table.jobs)
    yield "MaxRecords", lines
    yield "Preemption", "Double" if lines > len(table.jobs) else "No"
    if table.epoch is not None:
        yield "UnixStartTime", round(table.epoch + origin)
    if table.zone:
        yield "TimeZoneString", table.zone
    if table.capacity and table.unit == "node":
        yield "MaxNodes", int(table.capacity)
    if table.capacity:
        yield "MaxProcs", int(table.capacity)
    if queues:
        yield "MaxQueues", len(queues)
        yield from (("Queue", f"{number} {name}") for name, number in queues.items())
    yield "Note", f"a processor stands for one {table.unit}"
    if table.results:
        yield "Note", f"simulated, under {table.results.summary.get('scheduler', 'ElastiSim')}"
    yield from (("Note", note) for note in [*table.notes, *notes])


def _numbers(names: pd.Series[str]) -> dict[str, int]:
    """Names that all are numbers stay as they are. Others count from 1 as they appear."""
    known = [str(name) for name in names.unique() if name]
    if all(name.isdecimal() and len(name) < 10 and name == str(int(name)) for name in known):
        return {name: int(name) for name in sorted(known, key=int)}
    return {name: number for number, name in enumerate(known, 1)}


def _decimal(value: float) -> str:
    """Every digit, and no exponent, which many readers of SWF would refuse."""
    return str(int(value)) if value.is_integer() else np.format_float_positional(value)


def _ascii(value: object) -> str:
    return str(value).encode("unicode_escape").decode()
