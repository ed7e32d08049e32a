"""One table of jobs for a run of ours, a run of ElastiSim, or a real log."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from elastisim_py.analysis.interruptions import PROGRESS, Interruptions, is_disturbed, with_progress
from elastisim_py.analysis.node_intervals import NodeIntervals
from elastisim_py.analysis.result_folder import ResultFolder, find_results
from elastisim_py.analysis.shares import Shares
from elastisim_py.formats.logs import LogOptions, read_log
from elastisim_py.formats.summary import Summary, lacks_jitter
from elastisim_py.formats.windows import Clock, as_period
from elastisim_py.model.errors import InputError
from elastisim_py.model.request import GPUS
from elastisim_py.model.text import counted

STATUSES = ("completed", "killed", "rejected", "failed")
STILL_RUNNING = ("running", "suspended")  # when a log was taken

_TEXTS = ("original_id", "name", "type", "user", "account", "queue", "status")
_NUMBERS = (
    *("submit", "start", "end", "wait", "run_time", "limit", "size", "requested_size"),
    *("requested_cores", "node_seconds", "gpu_seconds", "resizes", "resize_time", "recorded_wait"),
    *("hold_time", "interrupted_time", "work_time", *PROGRESS.values()),
)
_HOLDINGS = ["id", "start", "end", "size"]
_STATISTICS = {
    "ID": "id",
    "Type": "type",
    "Status": "status",
    "Submit Time": "submit",
    "Start Time": "start",
    "End Time": "end",
    "Wait Time": "wait",
    "Makespan": "run_time",
}
_DETAILS = {
    "ID": "id",
    "Name": "name",
    "Requested nodes": "requested_size",
    "Nodes": "size",
    "Walltime": "limit",
    "Node seconds": "node_seconds",
    "GPU seconds": "gpu_seconds",
    "Resize time": "resize_time",
    "Original ID": "original_id",
    "User": "user",
    "Account": "account",
    "Queue": "queue",
    "Requested cores": "requested_cores",
    "Recorded wait": "recorded_wait",
    "Eligible time": "eligible",
}


@dataclass(frozen=True, eq=False)
class JobTable:
    """`jobs` has a row for each job that ended. Unknown text is empty, an unknown number NaN.

    `id` is a run's own number, or a log's row from 0; `original_id` is the log's id in both. Times
    are seconds from `epoch`, a Unix time. `size` (at the start), `node_seconds` and `capacity` are
    in `unit`: "node", "core" or "gpu". `resizes` has `id`, `time` and the `change` in size.
    `tells_kills` is false for a log that has no state for a job that reached its limit.
    `hold_time` is the part of a job's wait before its eligible time. `run_time` is spent on
    nodes, and `interrupted_time` is the rest between `start` and `end`. `work_time` is the run time
    without lost work, checkpoints and restarts, if the job completed.
    `covered` is the period of which an extract of a log, or its replay, has all jobs.
    """

    jobs: pd.DataFrame
    label: str
    capacity: float | None = None
    unit: str = "node"
    gpus: float | None = None
    epoch: float | None = None
    zone: str = ""
    notes: tuple[str, ...] = ()
    resizes: pd.DataFrame = field(default_factory=lambda: _resizes([], [], []))
    results: ResultFolder | None = None
    tells_kills: bool = True
    covered: tuple[float, float] | None = None

    @property
    def clock(self) -> Clock:
        submit = self.jobs["submit"]
        return Clock(float(submit.min()), float(submit.max()), self.epoch, self.zone)

    @cached_property
    def node_intervals(self) -> NodeIntervals | None:
        """Read at the first use. A log has none."""
        return self.results.read_node_intervals() if self.results else None

    @cached_property
    def shares(self) -> Shares | None:
        """Read at the first use. Only a run in which jobs ask for `resources` has them."""
        return Shares(self.results) if self.results and Shares.are_in(self.results) else None

    @cached_property
    def interruptions(self) -> Interruptions | None:
        """Read at the first use. Only a run in which jobs were interrupted has them."""
        results = self.results
        return Interruptions(results) if results and Interruptions.are_in(results) else None

    @cached_property
    def by_amount(self) -> JobTable:
        """For comparing the sizes of jobs: where they share nodes, those count cores or GPUs.

        If neither will do, sizes stay in nodes, and `node_seconds` count the jobs' parts of them.
        """
        if self.shares is None or not self.shares.has_sharing:
            return self
        return _by_amount(self, self.shares)

    @cached_property
    def holdings(self) -> pd.DataFrame:
        """`id`, `start`, `end`, `size`: each job's first size, and each change up to its end.

        A job that was interrupted has a row for each attempt instead.
        """
        ran = self.jobs.dropna(subset=["start", "size"])
        parts = []
        if self.interruptions:
            attempts = self.interruptions.attempts
            parts.append(attempts.loc[attempts["id"].isin(ran["id"]), _HOLDINGS])
            ran = ran[~ran["id"].isin(attempts["id"])]
        changes = self.resizes.merge(ran[["id", "end"]], on="id")
        changes = changes.rename(columns={"time": "start", "change": "size"})
        return pd.concat([ran[_HOLDINGS], changes, *parts], ignore_index=True)

    @property
    def lacks_interruptions(self) -> bool:
        """Whether jobs were interrupted, but the tables that say when were not kept."""
        return bool(self.results and Interruptions.are_missing(self.results))

    @property
    def busy(self) -> pd.DataFrame | None:
        """`start`, `end`, `size` of what was in use, with a shared node counted once."""
        summary = self.results.summary if self.results else {}
        # Else the jobs' sizes say the same as the nodes that they held, which are slower to read.
        is_plain = summary.get("complete") and not summary["settings"].get("allow_oversubscription")
        if "resources" in summary or self.lacks_interruptions:
            return self.node_intervals.busy if self.node_intervals else None
        if not is_plain and self.node_intervals:
            return self.node_intervals.busy
        is_known = self.jobs["size"][self.jobs["start"].notna()].notna()
        return None if len(is_known) and not is_known.any() else self.holdings


def read_job_table(path: str | os.PathLike[str], options: LogOptions | None = None) -> JobTable:
    """`path` is a result folder, ours or ElastiSim's, or a log, to which `options` apply."""
    path = Path(path)
    results = find_results(path)
    return _of_log(path, options) if results is None else _of_run(path, results)


def _of_log(path: Path, options: LogOptions | None) -> JobTable:
    log = read_log(path, options)
    rows = log.jobs.reset_index(drop=True)
    start = rows["submit"] + rows["wait"].fillna(0)
    jobs = rows.assign(
        id=rows.index,
        original_id=rows["id"].astype(str),
        type="rigid",
        start=start,
        end=start + rows["run_time"],
        requested_size=rows["size"],
        node_seconds=rows["size"] * rows["run_time"],
        gpu_seconds=rows["gpus"] * rows["run_time"],
        resizes=0.0,
        resize_time=0.0,
        interrupted_time=0.0,
        hold_time=rows["eligible"] - rows["submit"],
    )
    notes = [*log.notes, *_notes_on_skips(log.tally.account())]
    if unknown := rows["wait"].isna().sum():
        notes.append(f"{unknown:,} jobs have no recorded wait; utilization starts them at once")
    return JobTable(
        _completed(jobs),
        label=path.name,
        capacity=log.capacity,
        unit=log.unit,
        epoch=log.epoch,
        zone=log.zone,
        notes=tuple(notes),
        tells_kills=log.format != "SWF",
        covered=log.covered,
    )


def _of_run(path: Path, results: ResultFolder) -> JobTable:
    summary = results.summary
    jobs = results.read("job_statistics")[list(_STATISTICS)].rename(columns=_STATISTICS)
    jobs = jobs.assign(type=jobs["type"].str.lower(), status=jobs["status"].str.lower())
    _check_statistics(jobs, results.paths["job_statistics"])
    if not summary:  # ElastiSim's rounding leaves waits such as -1e-12
        jobs["wait"] = jobs["wait"].mask(jobs["wait"] < 1e-12 * jobs["submit"].abs(), 0)
    if "job_details" in results.paths:
        details = results.read("job_details")[list(_DETAILS)].rename(columns=_DETAILS)
        jobs = jobs.merge(details.drop_duplicates("id"), on="id", how="left")
        jobs["hold_time"] = jobs["eligible"] - jobs["submit"]
    intervals, resizes = None, None
    if "size" not in jobs and (intervals := results.read_node_intervals()):
        sizes, resizes = _sizes_and_resizes(intervals.jobs)
        jobs = jobs.join(sizes, on="id")
    if "resizes" in results.paths:
        rows = results.read("resizes")
        resizes = _resizes(rows["Job"], rows["Time"], rows["To"] - rows["From"])
    if resizes is not None:
        jobs["resizes"] = jobs["id"].map(resizes["id"].value_counts()).fillna(0)
    jobs = with_progress(_completed(jobs), results)
    jobs.loc[jobs["start"].isna(), "size"] = np.nan

    workload = summary.get("workload") or {}
    if workload.get("limits") == "run times":  # they stood in for limits that the log lacks
        jobs["limit"] = np.nan
    gpus = summary.get("gpus") or None
    if workload.get("unit") == "gpu" and not gpus:  # each node stands for one
        gpus, jobs["gpu_seconds"] = summary["nodes"], jobs["node_seconds"]
    table = JobTable(
        jobs,
        label=Path(os.path.abspath(path)).name,
        capacity=summary.get("nodes") or (intervals and len(intervals.names)) or None,
        unit=workload["unit"] if workload.get("unit") in ("core", "gpu") else "node",
        gpus=gpus,
        epoch=workload.get("epoch"),
        zone=workload.get("zone") or "",
        notes=(
            *_notes_on_stop(summary),
            *_notes_on_shares(results),
            *_notes_on_interruptions(jobs, results),
            *_notes_on_skips(workload.get("rows") or {}),
            *_notes_on_contention(summary),
        ),
        resizes=_resizes([], [], []) if resizes is None else resizes,
        results=results,
        covered=as_period(workload.get("covered")),
    )
    if intervals:
        vars(table)["node_intervals"] = intervals  # spares a second reading
    return table


def _by_amount(table: JobTable, shares: Shares) -> JobTable:
    jobs, resource = table.jobs, shares.size_resource
    if resource is None:
        stays = shares.stays
        parts = (stays["end"] - stays["start"]) * stays["count"] * stays["part"] / stays["whole"]
        seconds = jobs["id"].map(parts.groupby(stays["job"]).sum()).fillna(0)
        return replace(table, jobs=jobs.assign(node_seconds=seconds))
    used = shares.used(resource)
    amounts = used["size"] * (used["end"] - used["start"])
    size = jobs["id"].map(used[used["attempt"] == 1].groupby("id")["size"].sum().round(3))
    requested = (size * jobs["requested_size"] / jobs["size"]).round(3)
    jobs = jobs.assign(
        size=size,
        requested_size=size.where(jobs["type"] == "rigid", requested),
        node_seconds=jobs["id"].map(amounts.groupby(used["id"]).sum()).fillna(0),
    )
    unit = "gpu" if resource == GPUS else "core"
    return replace(table, jobs=jobs, unit=unit, capacity=shares.totals[resource])


def _notes_on_skips(account: dict[str, Any]) -> Iterator[str]:
    if skips := account.get("skips"):
        reasons = "; ".join(f"{reason} ({lines['count']:,})" for reason, lines in skips.items())
        yield f"rows of the log that count in no figure: {reasons}"


def _notes_on_contention(summary: Summary) -> Iterator[str]:
    """The seeds of a generator move the submissions anyway."""
    if lacks_jitter(summary) and "seed" not in (summary.get("workload") or {}):
        yield (
            "jobs slowed each other, so tiny changes of their submit times can move the figures a "
            "lot. A sweep with `workload: {jitter: 0.001}` and several seeds measures how far"
        )


def _notes_on_shares(results: ResultFolder) -> Iterator[str]:
    if "resources" in results.summary and not Shares.are_in(results):
        yield (
            "jobs may have shared nodes, but sizes count whole ones: the use of resources needs "
            "the tables attempts, shares and waiting_periods"
        )


def _notes_on_interruptions(jobs: pd.DataFrame, results: ResultFolder) -> Iterator[str]:
    lacks_progress = is_disturbed(results.summary) and not results.has("job_progress")
    if lacks_progress or Interruptions.are_missing(results):
        yield (
            "jobs were interrupted or wrote checkpoints, but the tables attempts, interruptions "
            "and job_progress are not all here, so run times and the queue may be off"
        )
    if count := (jobs["interrupted_time"] > 0).sum():
        yield (
            f"a wait ends at the first start, and leaves out the time that {counted(count, 'job')} "
            "spent suspended or requeued; the turnaround has it"
        )


def _notes_on_stop(summary: Summary) -> Iterator[str]:
    if not summary or summary.get("complete"):
        return
    yield f"the run stopped early: {summary.get('error')}"
    if unfinished := summary["metrics"].get("unfinished"):
        yield f"waits, queue length and GPU utilization leave out unfinished jobs ({unfinished:,})"


def _check_statistics(jobs: pd.DataFrame, path: Path) -> None:
    faults = {
        "has more than one row": jobs["id"].duplicated(),
        "is neither completed, killed, failed nor rejected": ~jobs["status"].isin(STATUSES),
        "ends before it starts": jobs["end"] < jobs["start"],
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise InputError(f"{path}: job {jobs['id'][is_faulty].iloc[0]} {fault}")


def _sizes_and_resizes(held: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For a run without `job_details`, from the nodes that its jobs held."""
    job, count = held["job"], held["count"].astype(float)
    is_added = held["start"] > held["start"].groupby(job).transform("min")
    is_dropped = held["end"] < held["end"].groupby(job).transform("max")
    parts = {"size": count.mask(is_added, 0), "node_seconds": count * (held["end"] - held["start"])}
    added = _resizes(job[is_added], held["start"][is_added], count[is_added])
    dropped = _resizes(job[is_dropped], held["end"][is_dropped], -count[is_dropped])
    resizes = pd.concat([added, dropped]).groupby(["id", "time"], as_index=False).sum()
    return pd.DataFrame(parts).groupby(job).sum(), resizes


def _resizes(job: object, time: object, change: object) -> pd.DataFrame:
    columns = {"id": job, "time": time, "change": change}
    return pd.DataFrame(columns).astype({"id": "int64", "time": float, "change": float})


def _completed(jobs: pd.DataFrame) -> pd.DataFrame:
    """With every column, in its place and of its type."""
    jobs = jobs.reindex(columns=["id", *_TEXTS, *_NUMBERS])
    texts = {column: jobs[column].astype("str").fillna("") for column in _TEXTS}
    return jobs.astype(dict.fromkeys(_NUMBERS, float)).assign(**texts)
