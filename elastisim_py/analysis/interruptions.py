"""A run's interruptions and what they cost, and when its nodes were out of service."""

from __future__ import annotations

import math

import pandas as pd

from elastisim_py.analysis.node_intervals import read_attempts
from elastisim_py.analysis.result_folder import ResultFolder
from elastisim_py.formats.summary import Summary
from elastisim_py.model.tables import INTERRUPTIONS, NODE_OUTAGES, Table

COSTS = ("lost_work", "checkpoint_time", "restart_time")
# The columns of `job_progress`, and their names in a job table.
PROGRESS = {
    "Preemptions": "preemptions",
    "Failures": "failures",
    "Checkpoints": "checkpoints",
    "Lost work": "lost_work",
    "Checkpoint time": "checkpoint_time",
    "Restart time": "restart_time",
}
# The outcomes of an attempt that was cut short.
PREEMPTIONS = ("suspended", "requeued", "cancelled")
NODE_FAILURE = "node_failure"

_ATTEMPTS = {
    "Job": "id",
    "Attempt": "attempt",
    "Start": "start",
    "End": "end",
    "Nodes": "size",
    "Outcome": "outcome",
}


class Interruptions:
    """`attempts` has all those of the jobs that were pre-empted or lost a node.

    Its columns are `id`, `attempt`, `start`, `end`, `size` and `outcome`. `periods` has the
    times between them, as from `read_interruptions`.
    """

    def __init__(self, results: ResultFolder) -> None:
        rows = read_attempts(results.paths["attempts"])[list(_ATTEMPTS)].rename(columns=_ATTEMPTS)
        struck = rows["id"][rows["outcome"].isin([*PREEMPTIONS, NODE_FAILURE])]
        self.attempts = rows[rows["id"].isin(struck)].astype({"size": float})
        self.periods = read_interruptions(results)

    @staticmethod
    def are_in(results: ResultFolder) -> bool:
        return _has_struck_jobs(results.summary) and results.has("attempts")

    @staticmethod
    def are_missing(results: ResultFolder) -> bool:
        """A sweep may have dropped the table."""
        return _has_struck_jobs(results.summary) and not results.has("attempts")


def _has_struck_jobs(summary: Summary) -> bool:
    return any(summary.get("metrics", {}).get(key) for key in ("preemptions", "failures"))


def is_disturbed(summary: Summary) -> bool:
    """Whether any job was interrupted, or spent time on checkpoints."""
    return _has_struck_jobs(summary) or bool(summary.get("metrics", {}).get("checkpoint_time"))


def read_interruptions(results: ResultFolder) -> pd.DataFrame:
    """`id`, `attempt`, `start`, `end`, `cause` and `kept`."""
    return _periods(results, INTERRUPTIONS).rename(columns={"job": "id"})


def read_outages(results: ResultFolder) -> pd.DataFrame:
    """`node`, `start`, `end` and `state`."""
    return _periods(results, NODE_OUTAGES)


def _periods(results: ResultFolder, table: Table) -> pd.DataFrame:
    """What outlasted the run ends at infinity. A run without the table has no rows."""
    if results.has(table.name):
        rows = results.read(table.name).fillna({"End": math.inf})
    else:
        rows = pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in table.columns.items()})
    return rows.rename(columns=str.lower)


def with_progress(jobs: pd.DataFrame, results: ResultFolder) -> pd.DataFrame:
    """Fills in a job table's columns on interruptions. Its `run_time` must be end less start."""
    span = jobs["run_time"]
    if not results.has("job_progress"):
        value = math.nan if is_disturbed(results.summary) else 0.0
        return jobs.assign(**dict.fromkeys(PROGRESS.values(), value), interrupted_time=value * span)
    rows = results.read("job_progress").drop_duplicates("ID").set_index("ID")
    rows = rows.reindex(jobs["id"]).set_axis(jobs.index)
    jobs = jobs.assign(**{name: rows[column].fillna(0.0) for column, name in PROGRESS.items()})
    is_struck = jobs["preemptions"] + jobs["failures"] > 0
    # A job that went on at once must not seem interrupted by the rounding of a sum.
    is_interrupted = is_struck & (span - rows["Run time"] > 1e-12 * jobs["end"].abs())
    run_time = span.mask(is_interrupted, rows["Run time"])
    share_kept = (1 - jobs[list(COSTS)].sum(axis=1) / jobs["node_seconds"]).clip(lower=0)
    work_time = (run_time * share_kept).where(jobs["status"] == "completed")
    return jobs.assign(run_time=run_time, interrupted_time=span - run_time, work_time=work_time)
