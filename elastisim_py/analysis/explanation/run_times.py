"""The parts of the time from each job's first start to its end."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from elastisim_py.analysis.interruptions import COSTS, read_interruptions
from elastisim_py.analysis.job_table import JobTable

PARTS = {
    "work": "Work",
    "placement": "Placement",
    "interference": "Interference",
    "resizing": "Resizing",
    "lost_work": "Lost work",
    "checkpoints": "Checkpoints",
    "restarts": "Restarts",
    "suspended": "Suspended",
    "requeued": "Requeued",
}
_CONTENTION = "job_contention"


def run_parts(table: JobTable, jobs: pd.DataFrame) -> pd.DataFrame:
    """For each of a run's `jobs` that started, by id: the seconds of `PARTS`, and `is_estimate`.

    They add up to end less start. A part that the run has not measured is NaN, and counts as work.
    """
    jobs = jobs.dropna(subset="start").set_index("id")
    on_nodes = jobs["run_time"]
    # The costs are node-seconds, so they count at the job's mean size.
    seconds_each = on_nodes / jobs["node_seconds"]
    lost, checkpoints, restarts = ((jobs[c] * seconds_each).mask(jobs[c] == 0, 0.0) for c in COSTS)
    at_work = (on_nodes - checkpoints.fillna(0) - restarts.fillna(0)).clip(lower=0)
    kept = (at_work - lost.fillna(0)).clip(lower=0)

    # Delays are measured in lost work too, which must not count them a second time.
    delays = _contention(table, jobs).assign(resizing=jobs["resize_time"])
    measured = delays.sum(axis=1)
    is_too_much = measured > at_work  # as when transfers overlap
    share = (kept / at_work.where(~is_too_much, measured)).fillna(0)
    delays = delays.mul(share, axis=0)

    suspended = _suspended(table, jobs).where(jobs["interrupted_time"].notna())
    parts = delays.assign(
        work=(kept - delays.sum(axis=1)).clip(lower=0),
        lost_work=lost,
        checkpoints=checkpoints,
        restarts=restarts,
        suspended=suspended,
        requeued=jobs["interrupted_time"] - suspended,
    )
    # What is left of a difference by rounding is no part.
    parts = parts[list(PARTS)].mask(parts.lt(1e-12 * jobs["end"].abs(), axis=0), 0.0)

    costs = jobs[list(COSTS)].sum(axis=1)
    has_sizes = (jobs["node_seconds"] - jobs["size"] * on_nodes).abs() > 1e-9 * jobs["node_seconds"]
    is_slowed = delays[["placement", "interference"]].sum(axis=1) > 0
    return parts.assign(
        is_estimate=is_too_much
        | ((costs > 0) & (has_sizes | (jobs["resizes"] > 0)))
        | (is_slowed & (costs + jobs["resize_time"] > 0))
    )


def notes_on_run_parts(table: JobTable, parts: pd.DataFrame) -> Iterator[str]:
    """What the `parts` of `run_parts` leave open."""
    if parts["interference"].isna().any():
        yield (
            "time that was lost to placement or interference counts as work. To measure it, run "
            "it again with --set log_link_loads=true"
        )
    elif parts[["placement", "interference"]].any(axis=None):
        yield (
            "placement and interference are the delays of transfers. If a job computes meanwhile, "
            "it ends less late than they say, and its work is understated"
        )
    if parts["resizing"].isna().any():
        yield "the results have no table job_details, so any time spent resizing counts as work"
    if parts[["lost_work", "checkpoints", "restarts"]].isna().any(axis=None):
        yield (
            "the tables job_progress and job_details were not both kept, so lost work, "
            "checkpoints and restarts count as work"
        )
    if parts["requeued"].isna().any():
        yield "the table job_progress was not kept, so the time without nodes counts as work"
    elif parts["requeued"].any() and not (table.results and table.results.has("interruptions")):
        yield "the table interruptions was not kept, so suspended jobs count as requeued"
    if count := parts["is_estimate"].sum():
        which = f" for {count:,} of {len(parts):,} jobs" if len(parts) > 1 else ""
        yield f"the split of the time on nodes is an estimate{which}, since its parts overlap"


def _contention(table: JobTable, jobs: pd.DataFrame) -> pd.DataFrame:
    results, names = table.results, ["placement", "interference"]
    if results and results.has(_CONTENTION):
        rows = results.read(_CONTENTION).drop_duplicates("Job").set_index("Job")
        losses = rows[["Lost to placement", "Lost to other jobs"]].set_axis(names, axis=1)
        return losses.reindex(jobs.index, fill_value=0.0)
    return pd.DataFrame(0.0 if _has_no_traffic(table) else np.nan, jobs.index, names)


def _has_no_traffic(table: JobTable) -> bool:
    """Whether it replays a log to which none was added. An imported project may have some."""
    summary = table.results.summary if table.results else {}
    workload = summary.get("workload") or {}
    is_log = "epoch" in workload and workload["source"] in summary.get("inputs", ())
    is_added = any("communication" in step for step in workload.get("transformations", ()))
    return is_log and not is_added


def _suspended(table: JobTable, jobs: pd.DataFrame) -> pd.Series[float]:
    assert table.results is not None
    periods = read_interruptions(table.results)
    periods = periods[periods["cause"] == "suspended"]
    seconds = (periods["end"] - periods["start"]).groupby(periods["id"]).sum()
    return seconds.reindex(jobs.index, fill_value=0.0)
