"""Measurements that the user gives by hand: drain times, the parts of a mix, and jobs' times."""

from __future__ import annotations

import math
import re
from pathlib import Path

from elastisim_py.features.accelerators.analysis.law import JobTimes, drain_bounds
from elastisim_py.features.accelerators.analysis.series import Run, Series
from elastisim_py.features.accelerators.model import AcceleratorMode
from elastisim_py.formats.fields import as_number, shown
from elastisim_py.formats.text_tables import as_numbers, column_key, decimal_mark, read_table
from elastisim_py.model.errors import InputError
from elastisim_py.model.text import as_range

MAX_COUNT = 1_000_000
MAX_COUNTS = 1024
SMALLEST, LARGEST = 1e-15, 1e15

_JOB_COLUMNS = ("Startup time", "Service time", "Classical time")


def given_series(
    times: str,
    mix: str,
    job_times: Path | None,
    mode: AcceleratorMode,
    encoding: str,
    notes: list[str],
) -> Series:
    """A count that stands in `times` several times has replications."""
    jobs = _read_job_times(job_times, encoding, notes) if job_times else []
    series = Series(runs={}, mode=mode, jobs=[jobs] if jobs else [], parts=_read_parts(mix))
    for entry, count, seconds in _pairs(times, "--times", "COUNT:SECONDS, such as 1:100,2:60"):
        if not (count.is_integer() and 1 <= count <= MAX_COUNT):
            raise InputError(f"--times: {entry}: expected a whole count from 1 to {MAX_COUNT:,}")
        if not SMALLEST <= seconds <= LARGEST:
            raise InputError(f"--times: {entry}: expected {SMALLEST:g} to {LARGEST:g} seconds")
        bounds = drain_bounds(jobs, int(count), mode) if jobs else None
        series.runs.setdefault(int(count), []).append(Run(seconds, bounds=bounds))
    if not series.parts and series.measured_gamma is None:
        raise InputError("--times: gamma needs the times with one and two accelerators: 1:100,2:60")
    return series


def read_counts(text: str) -> list[int]:
    counts: set[int] = set()
    for part in text.split(","):
        span, _ = as_range(part) or (range(0), 0)
        if not (span and span[0] >= 1 and span[-1] <= MAX_COUNT):
            wanted = f"counts from 1 to {MAX_COUNT:,}, such as 1-8,16"
            raise InputError(f"--counts: expected {wanted}, found {shown(part)}")
        counts.update(span)
        if len(counts) > MAX_COUNTS:
            raise InputError(f"--counts: the limit is {MAX_COUNTS:,} of them")
    return sorted(counts)


def _pairs(text: str, option: str, form: str) -> list[tuple[str, float, float]]:
    pairs = []
    for entry in filter(None, map(str.strip, re.split("[,;]", text))):
        first, _, second = entry.partition(":")
        numbers = as_number(first), as_number(second)
        if any(map(math.isnan, numbers)):
            raise InputError(f"{option}: expected {form}, found {shown(entry)}")
        pairs.append((shown(entry), *numbers))
    return pairs


def _read_parts(mix: str) -> list[tuple[float, float]]:
    parts = []
    for entry, share, gamma in _pairs(mix, "--mix", "SHARE:GAMMA, such as 0.75:0.9,0.25:0.5"):
        if not (0 <= share <= LARGEST and abs(gamma) <= LARGEST):
            raise InputError(f"--mix: {entry}: expected a share of at least 0, and a finite gamma")
        parts.append((share, gamma))
    if parts and not any(share for share, _ in parts):
        raise InputError("--mix: no part has a share above 0")
    return parts


def _read_job_times(path: Path, encoding: str, notes: list[str]) -> list[JobTimes]:
    keys = [column_key(name) for name in _JOB_COLUMNS]
    table = read_table(path, encoding=encoding, notes=notes)
    by_key = {column_key(name): name for name in table.columns}
    if not by_key.keys() >= set(keys) or table.empty:
        raise InputError(f"{path}: expected a row for each job, under {', '.join(_JOB_COLUMNS)}")
    columns, mark = [], decimal_mark(table[by_key[key]] for key in keys)
    for name in (by_key[key] for key in keys):
        seconds = as_numbers(table[name], path, mark=mark)
        for line in seconds.index[~seconds.between(0, LARGEST)]:
            found = shown(table[name][line])
            raise InputError(f"{path}:{line}: {name}: expected 0 or more seconds, found {found}")
        columns.append(seconds.tolist())
    return [JobTimes(s, a, c, held=a + c) for s, a, c in zip(*columns, strict=True)]
