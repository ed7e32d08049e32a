"""Skips times that cannot be, and warns of those that the rest of the log contradicts."""

from __future__ import annotations

import numpy as np

from elastisim_py.formats.logs.log import IMPOSSIBLE_LENGTH, UNIX_TIMES_FROM, Log
from elastisim_py.formats.logs.reading import Reading
from elastisim_py.formats.logs.rows import Array, Rows, is_known, only_where
from elastisim_py.model.text import counted

_LATEST_TIME = 1e11  # in three thousand years
_MINUTE, _DAY = 60, 86400
_NO_END = "perhaps an end was never recorded, as for Slurm's runaway jobs"
_GRACE = 5 * _MINUTE  # by which batch systems commonly let a job outlive its limit


def require_sound_times(log: Log, reading: Reading) -> None:
    """Afterwards each job has a submit time and a run time, and its other times are sound."""
    tally, jobs = log.tally, log.rows
    earliest = UNIX_TIMES_FROM if log.epoch == 0 and log.format != "SWF" else 0
    has_submit = (jobs["submit"] >= earliest) & (jobs["submit"] <= _LATEST_TIME)
    jobs = tally.skip(jobs, ~has_submit, "no submit time")
    jobs = tally.skip(jobs, jobs["run_time"] == -1, "run time -1")
    jobs = tally.skip(jobs, jobs["run_time"] < 0, "ends before it starts")
    jobs = tally.skip(jobs, np.isnan(jobs["run_time"]), "no run time")
    is_wrapped = jobs["run_time"] >= IMPOSSIBLE_LENGTH
    if 2 * is_wrapped.sum() > len(jobs) and "run_time" in reading.unitless:
        is_wrapped = jobs["run_time"] >= _LATEST_TIME  # another unit, of which we warn below
    jobs = tally.skip(jobs, is_wrapped, "a run time of over 68 years, as of a wrapped counter")
    log.rows = jobs
    if len(jobs):
        _check_waits(jobs, reading)
        _check_limits(jobs, reading)
        _check_run_times(jobs, reading)


def _check_waits(jobs: Rows, reading: Reading) -> None:
    tally, wait = reading.tally, jobs["wait"]
    tally.repair(jobs, wait < 0, "starts before its submission: the wait is unknown")
    tally.repair(jobs, wait >= IMPOSSIBLE_LENGTH, "a wait of over 68 years: it is unknown")
    if (early := (wait < -_MINUTE).sum()) > len(jobs) / 10:
        reading.notes.append(
            f"warning: {counted(early, 'job')} started before submission, so the two times may "
            "be in different zones or units, or the columns swapped"
        )
    jobs["wait"] = only_where((wait >= 0) & (wait < IMPOSSIBLE_LENGTH), wait)
    if is_known(jobs["eligible"]).any():
        is_late = jobs["eligible"] > jobs["submit"] + jobs["wait"]
        tally.repair(jobs, is_late, "eligible only after its start: that time is not used")
        jobs["eligible"] = only_where(~is_late, np.maximum(jobs["eligible"], jobs["submit"]))


def _check_limits(jobs: Rows, reading: Reading) -> None:
    tally = reading.tally
    has_limit = (jobs["limit"] > 0) & (jobs["limit"] < IMPOSSIBLE_LENGTH)
    jobs["limit"] = only_where(has_limit, jobs["limit"])
    tally.repair(jobs, jobs["has_partition_limit"], "limit Partition_Limit")
    if (has_limit | jobs["has_partition_limit"]).any():
        is_unlimited = ~has_limit & ~jobs["has_partition_limit"]
        tally.repair(jobs, is_unlimited, "no time limit: the run time stands in")
    if not has_limit.any():
        return
    may_be_seconds = reading.dialect.limit_may_be_seconds and "limit" in reading.unitless
    may_be_seconds = may_be_seconds and not reading.columns["limit"].has_stated_unit
    if may_be_seconds and _are_seconds(jobs["limit"][has_limit] / 60, jobs["run_time"][has_limit]):
        jobs["limit"] = jobs["limit"] / 60
        reading.notes.append(
            f"{reading.name_of('limit')} is read as seconds, since all its values fit that. It "
            f"may count minutes, as in Slurm{reading.unit_advice('limit', 'minutes')}"
        )
    limits, run_times = jobs["limit"][has_limit], jobs["run_time"][has_limit]
    doubt = _too_short(limits, run_times, reading)
    if not doubt and "limit" in reading.unitless:
        doubt = _too_long(limits, run_times, jobs["status"][has_limit] == "killed", reading)
    if doubt:
        reading.notes.append(f"warning: {doubt}")


def _are_seconds(numbers: Array, run_times: Array) -> bool:
    """Slurm's limits are whole minutes, and as minutes these would be over a day."""
    is_kept = run_times <= numbers + _GRACE
    return bool((numbers % 60 == 0).all() and is_kept.mean() > 0.99 and numbers.max() > 1440)


def _too_short(limits: Array, run_times: Array, reading: Reading) -> str:
    """What shows that the limits are too short for the run times, or nothing."""

    def share_beyond(factor: float) -> float:
        return float((run_times > factor * limits + _GRACE).mean())

    if (run_times > 2 * limits).mean() > 0.5 or share_beyond(2) > 0.1 or share_beyond(1) > 0.25:
        evidence = f"{(run_times > limits).mean():.0%} of the jobs ran for longer than their limit"
        is_far = share_beyond(60) > 0.1
        has_limits_in_seconds = "limit" not in reading.unitless or limits.mean() >= 1000
        if is_far and has_limits_in_seconds and "run_time" in reading.unitless:
            return f"{evidence}, so {_other_unit('run_time', 'ms', reading)}"
        if "limit" in reading.unitless:
            unit = "hours" if is_far or reading.columns["limit"].scale == 60 else "minutes"
            return f"{evidence}, so {_other_unit('limit', unit, reading)}"
        return f"{evidence}; {_NO_END}"
    if count := ((run_times > 10 * limits) & (run_times > limits + 7 * _DAY)).sum():
        return f"{counted(count, 'job')} outlasted the limit by over a week; {_NO_END}"
    return ""


def _too_long(limits: Array, run_times: Array, is_killed: Array, reading: Reading) -> str:
    """What shows that the limits are too long, or nothing. A job that timed out used all of it."""
    used = run_times / limits
    if is_killed.any():
        is_doubtful = (used[is_killed] < 0.02).mean() > 0.5
    else:
        is_doubtful = used.max() < 0.02 and (limits.min() > 30 * _DAY or len(used) >= 200)
    if not is_doubtful:
        return ""
    jobs = "the jobs that timed out" if is_killed.any() else "all jobs"
    unit = "s" if reading.columns["limit"].scale == 60 else "ms"
    return f"{jobs} used under 2% of their limit, so {_other_unit('limit', unit, reading)}"


def _other_unit(field: str, unit: str, reading: Reading) -> str:
    name = {"s": "seconds", "ms": "milliseconds"}.get(unit, unit)
    return f"{reading.name_of(field)} may be in {name}{reading.unit_advice(field, unit)}"


def _check_run_times(jobs: Rows, reading: Reading) -> None:
    """Without ends or limits to compare them with, only the submissions tell their unit."""
    columns = reading.columns
    if "run_time" not in reading.unitless or columns["run_time"].has_stated_unit:
        return
    if "end" in columns or is_known(jobs["limit"]).any():
        return
    span = np.ptp(jobs["submit"])
    median, long = np.sort(jobs["run_time"])[[len(jobs) // 2, len(jobs) * 9 // 10]]
    if median > max(7 * _DAY, 10 * span) or long > max(60 * _DAY, span / 2):
        reading.notes.append(
            f"warning: the run times (up to {jobs['run_time'].max() / _DAY:,.0f} days) far outlast "
            f"the submissions ({span / _DAY:,.1f} days), so "
            + _other_unit("run_time", "ms", reading)
        )
    elif reading.submits_in_ms:
        reading.notes.append(
            f"warning: {reading.name_of('submit')} counts milliseconds, so "
            + _other_unit("run_time", "ms", reading)
        )
