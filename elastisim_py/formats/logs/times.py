"""A job's wait and run time, from times in its row that may be missing or disagree."""

from __future__ import annotations

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from elastisim_py.formats.logs.log import IMPOSSIBLE_LENGTH, UNIX_TIMES_FROM
from elastisim_py.formats.logs.reading import SECONDS_IN, Reading
from elastisim_py.formats.logs.rows import Array, Rows, filled, is_known, mapped, only_where
from elastisim_py.model.text import counted

_ROUNDING = 2  # seconds by which the times of one row may disagree
_MINUTE, _HOUR = 60, 3600
_SENTINELS = (2**31 - 1, 2**32 - 2, 2**32 - 1)  # C's greatest int; Slurm's NO_VAL and INFINITE
_WIDEST_ZONE = 14 * _HOUR


def with_run_times(jobs: Rows, reading: Reading) -> Rows:
    """The rows of the jobs that started, with `wait`, `run_time` and `suspended`."""
    has_starts = "start" in jobs
    _clear_sentinels(jobs, reading)
    for field in {"wait", "end", "run_time", "suspended"} - jobs.columns.keys():
        jobs.fill(field, np.nan)
    if not has_starts:
        jobs["start"] = jobs["submit"] + jobs["wait"]
    elif reading.options.zone and reading.has_dates:
        _pass_repeated_hour(jobs, ZoneInfo(reading.options.zone))
    jobs["wait"] = jobs["start"] - jobs["submit"]
    jobs = _without_unstarted(jobs, has_starts, reading)
    is_open = np.isin(jobs["status"], ["running", "suspended"])
    if is_known(jobs["end"]).any():
        latest = np.nanmax([jobs["submit"], jobs["start"], jobs["end"]])
        has_no_length = is_open & np.isnan(jobs["run_time"])
        is_open |= np.isnan(jobs["end"])
        jobs["end"] = np.where(has_no_length, filled(jobs["end"], latest), jobs["end"])
    reading.tally.repair(jobs, is_open, "not ended: it runs for its time so far")
    _settle_run_times(jobs, reading)
    return jobs


def _clear_sentinels(jobs: Rows, reading: Reading) -> None:
    """Numbers that stand for "none" become NaN, also where they are written as dates."""
    is_unix = jobs["submit"] > UNIX_TIMES_FROM
    for field in {"eligible", "start", "end"} & jobs.columns.keys():
        times = jobs[field]
        is_none = (times < 0) | (is_unix & (times < UNIX_TIMES_FROM))
        for sentinel in _SENTINELS:
            is_none |= is_unix & (np.abs(times - sentinel) <= _WIDEST_ZONE)
        if field == "end":
            is_none |= times == 0
        jobs[field] = only_where(~is_none, times)
    for field in {"wait", "run_time", "suspended", "limit"} & jobs.columns.keys():
        is_none = np.isin(np.round(jobs[field] / reading.columns[field].scale), _SENTINELS)
        if field == "suspended":  # while it lasts, the database has the time at which it began
            is_none |= jobs[field] > UNIX_TIMES_FROM
        jobs[field] = only_where(~is_none, jobs[field])


def _pass_repeated_hour(jobs: Rows, zone: ZoneInfo) -> None:
    """Dates in the hour that the clocks repeat were read as its first pass. Some rows deny that."""

    def lag_of_second_pass(time: float) -> float:
        try:
            return datetime.fromtimestamp(time, zone).replace(fold=1).timestamp() - time
        except (ValueError, OverflowError, OSError):
            return 0.0

    def move(field: str, is_early: Array) -> None:
        jobs[field] = times = jobs[field].copy()
        times[is_early] += mapped(times[is_early], lag_of_second_pass, float)

    stated = jobs["run_time"] + filled(jobs["suspended"], 0)
    if "eligible" in jobs:
        move("eligible", jobs["eligible"] < jobs["submit"])
    is_too_long = _is_an_hour(jobs["end"] - jobs["start"] - stated)
    move("start", (jobs["start"] < jobs["submit"]) | is_too_long)
    span = jobs["end"] - jobs["start"]
    move("end", (span < 0) | _is_an_hour(stated - span))


def _is_an_hour(seconds: Array) -> Array:
    return np.asarray(np.abs(seconds - _HOUR) <= _ROUNDING)


def _without_unstarted(jobs: Rows, has_starts: bool, reading: Reading) -> Rows:
    never = np.isnan(jobs["start"]) if has_starts else jobs["status"] == "pending"
    # Older releases of Slurm give a job that is cancelled in the queue its end for a start.
    is_unplaced = filled(jobs["run_time"], jobs["end"] - jobs["start"]) == 0
    if "node_list" in jobs:
        is_unplaced &= jobs["node_list"] == ""
    is_withdrawn = (jobs["status"] == "cancelled") & (never | is_unplaced)
    never |= jobs["status"] == "rejected"
    jobs = reading.tally.skip(jobs, is_withdrawn, "cancelled before start")
    return reading.tally.skip(jobs, never[~is_withdrawn], "never started (start None or Unknown)")


def _settle_run_times(jobs: Rows, reading: Reading) -> None:
    """A stated run time counts, unless it cannot fit between the start and the end."""
    tally, name = reading.tally, reading.name_of("run_time")
    span = jobs["end"] - jobs["start"]
    active = span - np.clip(filled(jobs["suspended"], 0), 0, np.fmax(span, 0))
    stated = jobs["run_time"]
    if "run_time" in reading.unitless:
        stated = _in_seconds(stated, active, reading)
    is_shifted = _is_an_hour(np.abs(stated - active)) & reading.has_dates
    if is_shifted.any() and not reading.options.zone:
        reading.notes.append(
            f"warning: in {counted(is_shifted.sum(), 'row')}, {name} is an hour off the time "
            "from start to end. If the clocks changed then, give --timezone, or waits are off too"
        )
    is_wrapped = (stated >= IMPOSSIBLE_LENGTH) & is_known(span)
    tally.repair(jobs, is_wrapped, f"{name} is a wrapped counter: end minus start stands in")
    # Spreadsheets drop the seconds of a date, so up to a minute proves nothing.
    is_too_long = (stated > span + _MINUTE) & ~is_wrapped & ~is_shifted
    tally.repair(
        jobs, is_too_long & (span >= 0), f"{name} exceeds end minus start, which stands in"
    )
    tally.repair(jobs, is_too_long & (span < 0), f"its end is before its start: {name} counts")
    if is_too_long.any():
        reading.notes.append(
            f"warning: in {counted(is_too_long.sum(), 'row')}, {name} is longer than the time "
            "from start to end; it may include the wait or earlier attempts, or a clock was wrong"
        )
    jobs["run_time"] = np.where(is_wrapped | (is_too_long & (span >= 0)), active, stated)
    jobs["run_time"] = filled(jobs["run_time"], active)
    pause = span - jobs["run_time"]
    is_suspended = (pause > _ROUNDING) & ~(is_shifted & (active == span))
    jobs["suspended"] = np.where(is_suspended, pause, 0.0)
    tally.repair(jobs, jobs["suspended"] > _MINUTE, "suspended: it runs without the pause")


def _in_seconds(stated: Array, span: Array, reading: Reading) -> Array:
    """The stated run times, unless the starts and ends of most rows show another unit."""
    are_known = (stated > 0) & (span > 0)
    own, spans = stated[are_known], span[are_known]
    if 2 * (np.abs(own - spans) <= _ROUNDING).sum() >= len(own):
        return stated
    column = reading.columns["run_time"]
    for unit, seconds in SECONDS_IN.items():
        factor = seconds / column.scale
        is_near = np.abs(own * factor - spans) <= np.fmax(_ROUNDING, np.fmin(seconds, spans / 10))
        if factor != 1 and 2 * is_near.sum() > len(own):
            reading.notes.append(
                f"warning: by the starts and ends, {column.name} counts {unit}, so end minus start "
                f"stands in{reading.unit_advice('run_time', unit)}"
            )
            return filled(span, stated * factor)
    return stated
