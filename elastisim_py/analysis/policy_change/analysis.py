"""From one job table and a time, or from two job tables, to all the findings."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd

from elastisim_py.analysis.job_table import JobTable
from elastisim_py.analysis.metrics import with_default_window
from elastisim_py.analysis.policy_change.comparison import Comparison, compare, project_column
from elastisim_py.analysis.policy_change.gains import Gains, gains_of_pairs, gains_of_periods
from elastisim_py.analysis.policy_change.job_by_job import JobByJob, job_by_job, match_jobs
from elastisim_py.analysis.policy_change.periods import (
    DECIMALS,
    Periods,
    common_periods,
    periods_around,
    periods_of,
    within,
)
from elastisim_py.formats.windows import Window, time_on
from elastisim_py.model.errors import InputError


class Group(NamedTuple):
    """All the jobs of the two periods, or a cohort of them."""

    periods: Periods
    comparison: Comparison


class Analysis(NamedTuple):
    """`cohorts` has `short` and `long` if there is a `split`. `pairs` is as in `Match`."""

    overall: Group
    projects_by: str
    split: float | None
    cohorts: dict[str, Group]
    pairs: pd.DataFrame | None
    job_by_job: JobByJob | None
    gains: Gains

    @property
    def groups(self) -> dict[str, Group]:
        return {"all": self.overall, **self.cohorts}


def analyze_change(
    table: JobTable, change_at: str, window: Window | None, split: float | None
) -> Analysis:
    """`change_at` is as the user wrote it."""
    table = within(table, window)
    change = time_on(table.clock, change_at, "--change-at", table.label)
    return _analyze(periods_around(table, change), split)


def analyze_two(
    first: JobTable, second: JobTable, window: Window | None, split: float | None
) -> Analysis:
    match = match_jobs(first, second)
    if match is None:
        return _analyze(periods_of(within(first, window), within(second, window)), split)
    # The same jobs may be on two clocks, as in a log and its replay. The first's is the window's.
    second_waits = second.jobs["wait"]
    if window is None:
        first, window = with_default_window(first, "--window")
    if window:
        start, end = window.bounds(first.clock, first.label)
        submits = (second.jobs["submit"] + match.offset).round(DECIMALS)
        second_waits = second_waits[submits.between(start, end, inclusive="left")]
    first = within(first, window)
    pairs = match.pairs[match.pairs["submit"].between(first.clock.first, first.clock.last)]
    if pairs.empty:
        raise InputError(f"{second.label}: it has none of the window's jobs of {first.label}")
    changes = job_by_job(
        pairs, first.jobs["wait"], second_waits, has_one_unit=first.unit == second.unit
    )
    return _analyze(common_periods(first, second, match.offset), split, pairs, changes)


def _analyze(
    periods: Periods,
    split: float | None,
    pairs: pd.DataFrame | None = None,
    changes: JobByJob | None = None,
) -> Analysis:
    projects_by = project_column(periods)

    def group(periods: Periods) -> Group:
        return Group(periods, compare(periods, projects_by, paired=pairs is not None))

    overall = group(periods)
    if split is None:
        split = overall.comparison.verdicts["qwt"].main_crossing
    cohorts = {}
    if split is not None:
        first, second = periods
        before, after = first.jobs["qwt"], second.jobs["qwt"]
        cohorts["short"] = group((first.only(before < split), second.only(after < split)))
        cohorts["long"] = group((first.only(before >= split), second.only(after >= split)))
    if pairs is None:
        gains = gains_of_periods(periods)
    else:
        gains = gains_of_pairs(pairs, periods[0].table.unit)
    return Analysis(overall, projects_by, split, cohorts, pairs, changes, gains)
