"""The times and counts in a log's cells. What could mean two things is refused."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from elastisim_py.formats.logs.dialects import SACCT
from elastisim_py.formats.logs.energy import as_joules
from elastisim_py.formats.logs.reading import LENGTHS, TIMES, Reading
from elastisim_py.formats.logs.sacct import plain_counts
from elastisim_py.formats.text_tables import (
    as_durations,
    as_numbers,
    as_times,
    decimal_mark,
    is_day_first,
)
from elastisim_py.formats.text_tables.cells import refuse_first

_COUNTS = ("nodes", "cores", "requested_cores", "gpus", "gpu_share", "part")
_POWER = ("energy", "watts_per_node")
_SPREADSHEET_DAYS = (32_874, 54_789)  # 1990 to 2050


def read_values(cells: pd.DataFrame, reading: Reading) -> Iterator[tuple[str, pd.Series[float]]]:
    """Each field of numbers. NaN for what is missing or cannot be read."""
    columns, source, options = reading.columns, reading.source, reading.options
    fields = [field for field in columns if field in TIMES + LENGTHS + _COUNTS + _POWER]
    named = {field: cells[field].rename(columns[field].name) for field in fields}
    if "nodes" in named:
        named["nodes"] = _lengths_of_lists(named["nodes"])
    day_first, zone = options.day_first, options.zone
    if day_first is None:
        day_first = is_day_first((named[field] for field in TIMES if field in named), source)
    reading.has_dates = bool(named["submit"].head(100).str.contains(r"\d:\d").any())
    reading.submits_in_ms = bool(named["submit"].head(100).str.fullmatch(r"1\d{12}(?:\.0)?").any())
    mark = decimal_mark(cells for field, cells in named.items() if field not in _POWER)
    may_be_days = False
    for field in sorted(fields, key=lambda field: field != "submit"):
        text, scale = named.pop(field), columns[field].scale
        whole = field in _COUNTS or reading.dialect is SACCT
        if field in LENGTHS:
            if reading.is_table and not text.head(1000).str.contains(r"\d:\d").any():
                reading.unitless.add(field)
            values = as_durations(text, source, scale, whole=whole, mark=mark)
        elif field in _POWER:
            is_slurms = whole and field not in options.mapping and field == "energy"
            values = as_joules(text, source, whole=is_slurms, mark=mark) * scale
        elif field in TIMES and scale == 1:
            values = as_times(
                text, source, day_first=day_first, zone=zone, strict=False, whole=whole, mark=mark
            )
        else:
            numbers = as_numbers(plain_counts(text), source, strict=False, whole=whole, mark=mark)
            values = (numbers * scale).round(9)
        if field == "submit":
            may_be_days = "submit" not in options.mapping and _look_like_days(values)
        if field in TIMES and may_be_days:
            _refuse_spreadsheet_days(values.dropna(), text, reading)
        yield field, values


def _lengths_of_lists(nodes: pd.Series[str]) -> pd.Series[str]:
    """Some tables have the nodes themselves, as in `[7, 8, 9]`, in place of their number."""
    is_list = nodes.str.startswith("[")
    if not is_list.any():
        return nodes
    return nodes.where(~is_list, nodes.str.count(r"[^\[\],\s]+").astype("str"))


def _look_like_days(times: pd.Series[float]) -> bool:
    return bool(times.dropna().between(*_SPREADSHEET_DAYS).all())


def _refuse_spreadsheet_days(
    times: pd.Series[float], text: pd.Series[str], reading: Reading
) -> None:
    if _look_like_days(times) and (times % 1).any():
        cause = "which may be a spreadsheet's count of days; save it as a date, or confirm that "
        cause += f"it is in seconds with --columns submit={reading.name_of('submit')}"
        refuse_first(text[times.index], reading.source, cause)
