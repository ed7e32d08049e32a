"""Reads a series of carbon intensities, prices or power caps from a table."""

from __future__ import annotations

import re
import unicodedata
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elastisim_py.formats.files import InputFiles, is_parquet
from elastisim_py.formats.text_tables import (
    NoHeaderError,
    as_numbers,
    as_times,
    column_key,
    is_missing,
    read_table,
)
from elastisim_py.formats.text_tables.cells import refuse_first
from elastisim_py.formats.units import parse_time
from elastisim_py.model.errors import InputError, listed

Floats = NDArray[np.float64]

MOST_VALUE = 1e15
ANOTHER_ZONE = "Etc/GMT-5"  # a date that means the same there as in UTC names its own zone
_LEAST_UNIX_TIME = 5e8  # in 1985; no run is 16 years long
_SPREADSHEET_DAYS = 30_000, 80_000  # from 1982 to 2119
_TIME_COLUMN = r"time|date|start|from|mtu|^(?:t|hours?|minutes?|seconds?|days?)$"
_VALUE_COLUMNS = {"carbon": "co2|intensity", "price": "price|cost", "cap": "cap|watt|power"}
_DATE = r"\d[-/.]\d+[-/.]\d|\d{8}T\d|\d.*[a-zA-Z]{3}.*\d|^(?:19|20)\d{10}(?:\d\d)?$"
_TIME_UNITS = {"h|hours?": 3600.0, "min|minutes?": 60.0, "d|days?": 86400.0}
_GRAMS = {"kg": 1000.0, "t|tonnes?": 1e6, "lbs?": 453.59237}


class SeriesFile(NamedTuple):
    """Values in g/kWh, for a kWh or in W, NaN where they are missing, at `times` that rise.

    If it `has_dates`, those are Unix seconds. They count as in UTC if they `lack_zone`. `zone` is
    that of the dates, if they do not each name one.
    """

    path: Path
    times: Floats
    values: Floats
    has_dates: bool
    lack_zone: bool
    zone: str


def read_series(
    path: Path, files: InputFiles, kind: str, column: str, zone: str, price_unit: str
) -> SeriesFile:
    """`kind` is the key that names the file, and the rest are as stated. Raises `InputError`."""
    table = _read_table(path, files)
    names = list(table.columns)
    time = next((name for name in names if re.search(_TIME_COLUMN, column_key(name))), names[0])
    names.remove(time)
    name = _value_column(path, names, kind, column, files)
    values = as_numbers(table[name], path) * _factor(path, name, kind, price_unit)
    is_wrong = ~values.between(-MOST_VALUE if kind == "price" else 0, MOST_VALUE) & values.notna()
    if is_wrong.any():
        refuse_first(table[name][is_wrong], path, f"which cannot be a value of power.{kind}")
    if values.isna().all():
        raise InputError(f"{path}: the column {name!r} has no values")
    if re.search(r"(?<![a-z])(utc|gmt)(?![a-z]| ?[-+] ?\d)", time.lower()):
        zone = "UTC"
    cells = table[time].str.replace(r"\s+[-\u2013]\s+\d.*", "", regex=True)  # a period's start
    if (is_blank := is_missing(cells)).any():
        refuse_first(table[time][is_blank], path, "but each row needs a time")
    has_dates, lack_zone = bool(cells.str.contains(_DATE).any()), False
    if has_dates:
        if not (is_date := cells.str.contains(_DATE)).all():
            refuse_first(cells[~is_date], path, "but the other rows have dates")
        times = as_times(cells, path, zone=zone)
        lack_zone = not (zone or times.equals(as_times(cells, path, zone=ANOTHER_ZONE)))
    else:
        times = _seconds(path, cells)
        has_dates = times.min() >= _LEAST_UNIX_TIME
    if times.iloc[0] > times.iloc[-1]:
        times, values, cells = times[::-1], values[::-1], cells[::-1]
    # Some files have a row without a value for the hour that the clocks skip.
    is_real = values.notna() | ~times.duplicated(keep=False)
    times, values, cells = times[is_real], values[is_real], cells[is_real]
    rising = _rising(path, np.array(times, float), cells, zone if has_dates else "", lack_zone)
    return SeriesFile(path, rising, np.array(values, float), has_dates, lack_zone, zone)


def _read_table(path: Path, files: InputFiles) -> pd.DataFrame:
    text = None
    if is_parquet(path):
        files.add_hash(path)
    elif (text := files.read_text(path)) is None:
        raise InputError  # the findings have the cause
    # ENTSO-E's header has a cell more than its rows, so its width does not give it away.
    is_entsoe = text is not None and re.match(r'"?MTU \(', text)
    try:
        table = read_table(path, text=text, is_header=_has_mtu if is_entsoe else None)
    except NoHeaderError:
        table = read_table(path, text=text, names=("time", "value"))
    if len(table.columns) < 2 or table.empty:
        raise InputError(f"{path}: expected rows with a time and a value")
    return table


def _has_mtu(names: list[str]) -> bool:
    return len(names) > 1 and names[0].startswith("MTU (")


def _words(name: str) -> str:
    """A column's name in lower case, with blanks between its words, and CO2 for CO₂."""
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", name).lower())


def _value_column(path: Path, names: list[str], kind: str, stated: str, files: InputFiles) -> str:
    keys = {name: column_key(_words(name)) for name in names}
    if stated:
        wanted = column_key(_words(stated))
        found = [name for name in names if keys[name] == wanted]
        found = found or [name for name in names if wanted in keys[name]]
    else:
        found = [name for name in names if re.search(_VALUE_COLUMNS[kind], keys[name])] or names
        over_life = [name for name in found if re.search("lca|lifecycle", keys[name])]
        if len(found) > 1 and len(over_life) == 1 and kind == "carbon":
            found = over_life
            remark = f"its column {found[0]!r} is used; power.carbon_column chooses another"
            files.findings.note(str(path), remark)
    if len(found) == 1:
        return found[0]
    choices = listed([repr(name) for name in found or names], 12)
    if kind == "cap":
        raise InputError(f"{path}: expected one column of watts, named 'cap', found {choices}")
    raise InputError(f"{path}: set power.{kind}_column to one of {choices}")


def _factor(path: Path, name: str, kind: str, price_unit: str) -> float:
    """What turns the column's values into our unit."""
    words = _words(name)
    if kind == "cap":
        return 1e6 if re.search(r"\bmw\b", words) else 1e3 if re.search(r"\bkw\b", words) else 1.0
    unit = "mwh" if "mwh" in words else "kwh" if "kwh" in words else ""
    if kind == "carbon":
        named = (g for text, g in _GRAMS.items() if re.search(rf"\b({text})(\b|co2)", words))
        return next(named, 1.0) / (1000 if unit == "mwh" else 1)
    if not (unit or price_unit):
        raise InputError(f"{path}: is {name!r} the price of a kWh or an MWh? Set power.price_unit")
    if unit and price_unit not in ("", unit):
        raise InputError(f"{path}: its column {name!r} contradicts power.price_unit")
    return 0.001 if "mwh" in (unit, price_unit) else 1.0


def _seconds(path: Path, cells: pd.Series[str]) -> pd.Series[float]:
    """Numbers count seconds, unless they or their column name another unit."""
    words = _words(str(cells.name))
    units = (each for text, each in _TIME_UNITS.items() if re.search(rf"\b({text})\b", words))
    has_unit = cells.str.fullmatch(r"(?i)\d+(?:\.\d+)? ?(?:[wdhms]|min|ms)")
    times = as_times(cells.where(~has_unit, "0"), path) * next(units, 1.0)
    times[has_unit] = cells[has_unit].map(parse_time).astype(float)
    if not (is_sound := times.abs() < MOST_VALUE).all():
        refuse_first(cells[~is_sound], path, "which is no time")
    if "date" in words and times.between(*_SPREADSHEET_DAYS).all():
        refuse_first(cells, path, "which looks like a spreadsheet's day; format it as a date")
    return times


def _rising(path: Path, times: Floats, cells: pd.Series[str], zone: str, lack_zone: bool) -> Floats:
    """An hour that the clocks repeat has been read as its first pass both times."""
    for first in np.flatnonzero(np.diff(times) <= 0) + 1:
        row = first
        while row < len(times) and times[row] <= times[row - 1]:
            if not (zone and _is_repeated(times[row], zone) and times[row] + 3600 > times[row - 1]):
                hint = "; if the clocks were put back then, set power.zone" if lack_zone else ""
                refuse_first(cells.iloc[row:], path, f"but the times must rise{hint}")
            times[row] += 3600
            row += 1
    return times


def _is_repeated(time: float, zone: str) -> bool:
    now, later = (datetime.fromtimestamp(each, ZoneInfo(zone)) for each in (time, time + 3600))
    return now.replace(tzinfo=None) == later.replace(tzinfo=None)
