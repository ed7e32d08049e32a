"""The parts of each wait: the scheduler's reasons, or else what the tables can tell."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.analysis.interruptions import read_outages
from elastisim_py.analysis.job_table import JobTable
from elastisim_py.model.platform import Health
from elastisim_py.model.tables import UNEXPLAINED, WAIT_REASONS

# A scheduler may give any other reason, which then stands for itself.
MEANINGS = {
    "Dependency": "it depended on a job that had not completed",
    "BeginTime": "its eligible time had not come",
    "UserLimit": "its user was at a limit",
    "Resources": "too little was free for it",
    "NodesDown": "nodes were out of service",
    "NotAdmitted": "the policy's admit function held it back",
    "Agent": "the agent picked another job, or none",
    "FileSystem": "the file system was saturated",
    "NextRound": "jobs start only in rounds",
    "Placement": "its placement waited for better nodes",
    "Maintenance": "it would have run into a maintenance window",
    "Preemption": "pre-empted jobs were writing checkpoints",
    "Reservation": "a reservation stood in its way",
    "Priority": "jobs ahead of it came first",
    "NotEligible": "it was held, or depended on another job",
    "TooFewFree": "fewer nodes were free than it needed",
    "EnoughFree": "enough nodes were free, but the scheduler did not start it",
    UNEXPLAINED: "the tables cannot tell",
}
_INFERRED = ("NotEligible", "TooFewFree", "EnoughFree", UNEXPLAINED)


def wait_parts(table: JobTable, jobs: pd.DataFrame) -> pd.DataFrame:
    """`id`, `reason`, `detail` and `seconds`, for some of a run's jobs.

    A job's rows add up to the time from its submission to its first start, or else to its end.
    """
    periods = wait_periods(table, jobs)
    is_open = periods["reason"] == UNEXPLAINED
    given = periods.assign(seconds=periods["end"] - periods["start"])[~is_open]
    inferred = _inferred(table, periods[is_open], jobs.set_index("id"))
    parts = pd.concat([given, inferred], ignore_index=True)
    return parts.loc[parts["seconds"] > 0, ["id", "reason", "detail", "seconds"]]


def wait_periods(table: JobTable, jobs: pd.DataFrame) -> pd.DataFrame:
    """`id`, `start`, `end`, `reason` and `detail`, as the scheduler gave them."""
    if table.results and table.results.has(WAIT_REASONS.name):
        rows = table.results.read(WAIT_REASONS.name).rename(columns=str.lower)
        return rows[rows["job"].isin(jobs["id"])].rename(columns={"job": "id"})
    ends = jobs["start"].fillna(jobs["end"])
    periods = pd.DataFrame({"id": jobs["id"], "start": jobs["submit"], "end": ends})
    has_waited = (ends > jobs["submit"]) & (jobs["wait"] != 0)
    return periods[has_waited].assign(reason=UNEXPLAINED, detail="")


def note_on_reasons(table: JobTable, parts: pd.DataFrame) -> str:
    """How to get the scheduler's own reasons, if any of the `parts` lacks one."""
    results = table.results
    if results is None or not parts["reason"].isin(_INFERRED).any():
        return ""
    if results.has(WAIT_REASONS.name):
        return (
            f"where the scheduler gave no reason, the tables tell what they can "
            f"({', '.join(_INFERRED)}). A scheduler gives reasons with job.explain(), or with the "
            "protocol's key wait_reasons"
        )
    advice = "run it again with --set log_wait_reasons=true"
    if results.summary.get("settings", {}).get("log_wait_reasons"):
        advice = "keep its table wait_reasons"
    return (
        "the run has no reasons from its scheduler, so the wait is split by what its tables can "
        f"tell. For the reasons, {advice}"
    )


def _inferred(table: JobTable, periods: pd.DataFrame, jobs: pd.DataFrame) -> pd.DataFrame:
    """`jobs` is indexed by id."""
    eligible = periods["id"].map(jobs["submit"] + jobs["hold_time"])
    since = eligible.fillna(periods["start"]).clip(periods["start"], periods["end"])
    rest = periods["end"] - since
    seconds = {"NotEligible": since - periods["start"]}
    # A flexible job may have started below its preferred size.
    need = periods["id"].map(jobs[["requested_size", "size"]].min(axis=1))
    free = _free_nodes(table) if len(periods) else None
    if free is None:
        seconds[UNEXPLAINED] = rest
    else:
        short = _seconds_short(free, periods.assign(start=since, need=need))
        # The rounding of a long sum must not become a part of its own.
        rounding = 1e-12 * periods["end"].abs()
        short = short.mask(short < rounding, 0.0).mask(rest - short < rounding, rest)
        seconds["TooFewFree"] = short.where(need.notna(), 0.0)
        seconds["EnoughFree"] = (rest - short).where(need.notna(), 0.0)
        seconds[UNEXPLAINED] = rest.where(need.isna(), 0.0)
    return pd.concat(periods.assign(reason=name, seconds=part) for name, part in seconds.items())


def _free_nodes(table: JobTable) -> pd.Series[float] | None:
    """By the time from which the count holds. None if an empty node is not what jobs need."""
    results = table.results
    if results is None or not table.capacity or table.busy is None:
        return None
    summary = results.summary
    if "resources" in summary or summary.get("settings", {}).get("allow_oversubscription"):
        return None
    outages = read_outages(results)
    down = outages[outages["state"] == Health.DOWN.value].assign(size=1.0)
    spans = pd.concat([table.busy, down])
    freed, taken = (spans.groupby(edge)["size"].sum() for edge in ("end", "start"))
    changes = freed.sub(taken, fill_value=0).drop(np.inf, errors="ignore").sort_index()
    return table.capacity + changes.astype(float).cumsum()


def _seconds_short(free: pd.Series[float], periods: pd.DataFrame) -> pd.Series[float]:
    """How long, between its `start` and `end`, fewer were free than each period's `need`."""
    last = max(periods["end"].max(), free.index.max() if len(free) else 0)
    times, counts = np.append(free.index.to_numpy(float), last), free.to_numpy()
    lengths = np.diff(times)
    seconds = pd.Series(0.0, index=periods.index)
    for _, alike in periods.groupby("need"):
        need = alike["need"].iloc[0]
        so_far = np.append(0.0, (lengths * (counts < need)).cumsum())
        ends, starts = (np.interp(alike[edge], times, so_far) for edge in ("end", "start"))
        seconds.loc[alike.index] = ends - starts
    return seconds
