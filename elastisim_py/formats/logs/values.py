"""The times and counts in a log's cells. What could mean two things is refused."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from elastisim_py.formats.logs.dialects import LENGTHS, SACCT, TIMES, Column
from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.logs.sacct import plain_counts
from elastisim_py.formats.text_tables import (
    as_durations,
    as_numbers,
    as_times,
    decimal_mark,
    is_day_first,
)
from elastisim_py.formats.text_tables.cells import refuse_first

_COUNTS = ("nodes", "cores", "requested_cores", "gpus", "gpu_share")
_SPREADSHEET_DAYS = (32_874, 54_789)  # 1990 to 2050


def read_values(log: Log, columns: Mapping[str, Column], options: LogOptions) -> pd.DataFrame:
    """Of a log whose `jobs` are still text. NaN for what is missing or cannot be read."""
    fields = [field for field in columns if field in TIMES + LENGTHS + _COUNTS]
    named = {field: log.jobs[field].rename(columns[field].name) for field in fields}
    source, day_first = log.source, options.day_first
    if day_first is None:
        day_first = is_day_first((named[field] for field in TIMES if field in named), source)
    values, mark = {}, decimal_mark(named.values())
    for field, text in named.items():
        scale = columns[field].scale
        whole = field in _COUNTS or log.format == SACCT.name
        if field in LENGTHS:
            values[field] = as_durations(text, source, scale, whole=whole, mark=mark)
        elif field in TIMES and scale == 1:
            values[field] = as_times(
                text,
                source,
                day_first=day_first,
                zone=log.zone,
                strict=False,
                whole=whole,
                mark=mark,
            )
        else:
            numbers = as_numbers(plain_counts(text), source, strict=False, whole=whole, mark=mark)
            values[field] = (numbers * scale).round(9)
    submits = values["submit"].dropna()
    may_be_days = submits.between(*_SPREADSHEET_DAYS).all() and (submits % 1).any()
    if may_be_days and "submit" not in options.mapping:
        cause = "which may be a spreadsheet's count of days; save it as a date, or confirm that "
        cause += f"it is in seconds with --columns submit={columns['submit'].name}"
        refuse_first(named["submit"][submits.index], source, cause)
    return pd.DataFrame(values)
