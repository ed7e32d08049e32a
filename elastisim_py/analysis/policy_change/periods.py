"""Two periods of equal length, and the three measures of their jobs."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from elastisim_py.analysis.job_table import JobTable
from elastisim_py.analysis.metrics import with_default_window
from elastisim_py.analysis.naming import setup_of
from elastisim_py.analysis.pages.quantities import counted, duration
from elastisim_py.analysis.policy_change.gap import Sample
from elastisim_py.formats.windows import Window
from elastisim_py.model.errors import InputError

# Times that differ only by rounding must tie, or an ECDF would see a shift in them.
DECIMALS = 6
ROUNDING = 10.0**-DECIMALS


class Period(NamedTuple):
    """`jobs` has the job table's columns, the measures, and `Sample`'s `position` and `since`."""

    table: JobTable
    start: float
    end: float
    jobs: pd.DataFrame
    geometry_unit: str

    @property
    def work(self) -> float:
        """Node-seconds, or core-seconds, whenever the jobs ran."""
        return float(self.jobs["node_seconds"].sum())

    def sample(self, measure: str) -> Sample:
        known = self.jobs[[measure, "position", "since"]].dropna(subset=measure)
        values, positions, since = known.to_numpy(float).T
        return Sample(values, positions, since if measure == "iat" else None)

    def only(self, chosen: pd.Series[bool]) -> Period:
        return self._replace(jobs=self.jobs[chosen])


Periods = tuple[Period, Period]


def within(table: JobTable, window: Window | None) -> JobTable:
    """Without a window, an extract of a log is cut to the period that it covers."""
    if window is None:
        table, window = with_default_window(table, "--window")
    if window is None:
        return table
    start, end = window.bounds(table.clock, table.label)
    jobs = table.jobs[table.jobs["submit"].between(start, end, inclusive="left")]
    if jobs.empty:
        raise InputError(f"{table.label}: no job was submitted in the window {window.text}")
    return replace(table, jobs=jobs)


def periods_around(table: JobTable, change: float) -> Periods:
    """A job submitted at the very time of the change comes after it."""
    start, end = _span(table)
    if not start < change < end:
        raise InputError(
            f"{table.label}: the change at {_moment(table, change)} must lie between the first "
            f"submission, at {_moment(table, start)}, and the last, at {_moment(table, end)}"
            + (
                ". Without --window, an extract counts only where it is whole"
                if table.covered
                else ""
            )
        )
    length = min(change - start, end - change)
    before, after = _periods(table, change - length, table, change, length)
    return before.only(before.jobs["submit"] < change - ROUNDING), after


def periods_of(first: JobTable, second: JobTable) -> Periods:
    """If one follows the other, the parts next to the change are kept; else the beginnings."""
    (start, end), (second_start, second_end) = _span(first), _span(second)
    length = min(end - start, second_end - second_start)
    if end <= second_start + (clock_offset(first, second) or 0):
        start = end - length
    return _periods(first, start, second, second_start, length)


def common_periods(first: JobTable, second: JobTable, offset: float) -> Periods:
    """The time that both cover. `offset` turns the second's clock into the first's."""
    (start, end), (second_start, second_end) = _span(first), _span(second)
    start, end = max(start, second_start + offset), min(end, second_end + offset)
    return _periods(first, start, second, start - offset, end - start)


def clock_offset(first: JobTable, second: JobTable) -> float | None:
    """What turns the second's clock into the first's, if both know the date."""
    return None if first.epoch is None or second.epoch is None else second.epoch - first.epoch


def describe(period: Period) -> str:
    """Its jobs, their scheduler and machine, and when they came."""
    table = period.table
    start, end = (_date(table, time) or duration(time) for time in (period.start, period.end))
    jobs = counted(len(period.jobs), "job")
    return f"{jobs} of {table.label} ({setup_of(table)}), submitted from {start} to {end}"


def _moment(table: JobTable, time: float) -> str:
    """A time on the table's clock, with its date if that is known."""
    seconds = f"{time:,.12g} s"
    if date := _date(table, time):
        return f"{seconds} ({date})"
    return seconds


def _date(table: JobTable, time: float) -> str:
    if table.epoch is None or abs(table.epoch + time) > 9e9:
        return ""
    date = pd.Timestamp(table.epoch + time, unit="s", tz=table.zone or "UTC")
    return f"{date:%Y-%m-%d %H:%M %Z}"


def _span(table: JobTable) -> tuple[float, float]:
    if table.jobs["wait"].isna().all():
        raise InputError(f"{table.label}: it has no job with a known wait")
    return float(table.jobs["submit"].min()), float(table.jobs["submit"].max())


def _periods(
    first: JobTable, start: float, second: JobTable, second_start: float, length: float
) -> Periods:
    unit = _geometry_unit(first, second)
    return _period(first, start, length, unit), _period(second, second_start, length, unit)


def _geometry_unit(*tables: JobTable) -> str:
    """Cores if all know them, or else the unit that all count in, if there is one."""
    if all(table.unit == "core" or table.jobs["requested_cores"].notna().any() for table in tables):
        return "core"
    return tables[0].unit if len({table.unit for table in tables}) == 1 else ""


def _period(table: JobTable, start: float, length: float, unit: str) -> Period:
    end = start + length
    jobs = table.jobs.sort_values("submit", kind="stable")
    jobs = jobs[jobs["submit"].between(start - ROUNDING, end + ROUNDING)]
    size = jobs["requested_size"].fillna(jobs["size"]) * (1 if unit == table.unit else np.nan)
    if unit == "core":
        size = jobs["requested_cores"].fillna(size)
    values = {"iat": jobs["submit"].diff(), "geo": size * jobs["limit"], "qwt": jobs["wait"]}
    position = ((jobs["submit"] - start) / (length or 1)).clip(0, 1)
    jobs = jobs.assign(
        position=position,
        since=position.shift(),
        **{measure: column.round(DECIMALS) for measure, column in values.items()},
    )
    return Period(table, start, end, jobs, unit)
