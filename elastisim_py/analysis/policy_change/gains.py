"""Who gains and who loses: the waits before and after, by size, by user, and in the tail."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd

from elastisim_py.analysis.policy_change.periods import DECIMALS, Periods
from elastisim_py.analysis.policy_change.verdicts import FEWEST_JOBS
from elastisim_py.analysis.size_classes import nominal_size, size_classes

PERCENTILES = (50, 75, 90, 95, 99, 100)


class Gains(NamedTuple):
    """The tables have the waits `first` and `second` in seconds, and their `change`.

    `overall` has their means. `by_size` and `by_user` have those of each group that has jobs on
    both sides, and `jobs_first` and `jobs_second`. `by_percentile` has `PERCENTILES`.
    """

    overall: pd.Series[float]
    by_size: pd.DataFrame
    by_user: pd.DataFrame
    by_percentile: pd.DataFrame


def gains_of_pairs(pairs: pd.DataFrame, unit: str) -> Gains:
    """Of the jobs that started in both runs. A job's size and user are those of the first."""
    both = pairs.dropna(subset=["wait_first", "wait_second"])
    jobs = both[["user"]].assign(size=both["requested_size"])
    first, second = (jobs.assign(wait=both[f"wait_{side}"]) for side in ("first", "second"))
    return _gains(first, second, unit)


def gains_of_periods(periods: Periods) -> Gains:
    """Of the jobs that started. Sizes in different units are not compared."""
    first, second = (
        period.jobs[["user", "wait"]].assign(size=nominal_size(period.jobs)).dropna(subset="wait")
        for period in periods
    )
    if periods[0].table.unit != periods[1].table.unit:
        second["size"] = float("nan")
    return _gains(first, second, periods[0].table.unit)


def regular_users(by_user: pd.DataFrame) -> pd.DataFrame:
    """The users with enough jobs for a mean, or else all; the one who gains most is first."""
    is_regular = by_user[["jobs_first", "jobs_second"]].min(axis=1) >= FEWEST_JOBS
    if is_regular.any():
        by_user = by_user[is_regular]
    return by_user.sort_values("change", kind="stable")


def _gains(first: pd.DataFrame, second: pd.DataFrame, unit: str) -> Gains:
    sides = {"first": first, "second": second}
    jobs = pd.concat([rows.assign(side=side) for side, rows in sides.items()], ignore_index=True)
    shares = [percentile / 100 for percentile in PERCENTILES]
    tail = pd.DataFrame({side: rows["wait"].quantile(shares) for side, rows in sides.items()})
    means = pd.DataFrame({side: [rows["wait"].mean()] for side, rows in sides.items()})
    return Gains(
        overall=_with_change(means).iloc[0],
        by_size=_means(jobs, size_classes(jobs["size"], unit)),
        by_user=_means(jobs, jobs["user"].where(jobs["user"] != "").rename("User")),
        by_percentile=_with_change(tail.set_axis(list(PERCENTILES)).dropna()),
    )


def _means(jobs: pd.DataFrame, groups: pd.Series[str]) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
    for side in ("first", "second"):
        is_own = jobs["side"] == side
        waits = jobs["wait"][is_own].groupby(groups[is_own], observed=True)
        columns |= {f"jobs_{side}": waits.size(), side: waits.mean()}
    return _with_change(pd.concat(columns, axis=1, join="inner"))


def _with_change(waits: pd.DataFrame) -> pd.DataFrame:
    return waits.assign(change=(waits["second"] - waits["first"]).round(DECIMALS))
