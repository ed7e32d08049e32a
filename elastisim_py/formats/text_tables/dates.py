"""Points in time in a column of text. Day and month are never guessed."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from elastisim_py.formats.text_tables.cells import (
    as_floats,
    as_numbers,
    groups_of,
    is_missing,
    refuse_first,
)
from elastisim_py.model.errors import InputError

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_TIME = (
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?P<half>[ap]m)?"
)
_ZONE = r"\s*(?P<zone>z|(?:utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)"
_THEN = rf"(?:(?:t|_|-|,?\s+(?:at )?){_TIME})?{_ZONE}"
_UNORDERED = r"(?P<one>\d\d?)[-/.] ?(?P<two>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)"
_SPELLINGS = (
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.]{_DAY}{_THEN}",
    rf"{_UNORDERED}{_THEN}",
    rf"{_WEEKDAY}{_DAY}[- /]*{_NAME}[- /,]*(?P<year>\d{{4}}|\d\d){_THEN}",
    rf"{_WEEKDAY}{_NAME}[- /]+{_DAY},?[- /]+(?P<year>\d{{4}}){_THEN}",
    rf"{_WEEKDAY}{_NAME} +{_DAY} +{_TIME}{_ZONE} *(?P<year>\d{{4}})",
    r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
    rf"(?:t?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?)?{_ZONE}",
)
_DIGITS_OF_A_DAY = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_LATEST_SECOND = 1e11  # in the year 5138; a column beyond it counts milliseconds or less


def is_day_first(columns: Iterable[pd.Series[str]], place: object) -> bool:
    """The order of dates such as 01/02/2024, from any in the columns that leaves no doubt."""
    doubtful: pd.Series[str] | None = None
    for column in columns:
        parts = groups_of(column, rf"^{_UNORDERED}(?:\D|$)")
        one, two, year = (as_floats(parts[name]) for name in ("one", "two", "year"))
        if np.any(two > 12) and not np.any(one > 12):
            return False
        if np.any((one > 12) & (year > 99)):  # 24/01/02 may begin with its year
            return True
        if doubtful is None and np.any(is_unclear := (np.abs(one - two) > 0) | (year < 100)):
            doubtful = column[is_unclear]
    if doubtful is not None:
        cause = "and the file leaves the order of day and month open; write dates as 2024-01-31"
        refuse_first(doubtful, place, f"{cause}, or for a job log give --date-order dmy or mdy")
    return False


def as_times(
    column: pd.Series[str],
    place: object,
    *,
    day_first: bool | None = None,
    zone: str = "",
    strict: bool = True,
    whole: bool = False,
    mark: str = "",
) -> pd.Series[float]:
    """Unix seconds, and numbers as they are. A date that names no zone is in `zone`, or in UTC.

    What is missing is NaN, and unless `strict`, so is what cannot be read. `whole` and `mark`
    are those of `as_numbers`.
    """
    if (plain := _plain_dates(column, zone)).notna().any():
        others = column[plain.isna()]
        rest = as_times(
            others, place, day_first=day_first, zone=zone, strict=strict, whole=whole, mark=mark
        )
        plain[plain.isna()] = rest.to_numpy()
        return plain
    is_date = column.str.contains(r"\d[-/:]\d|\d\.\d+\.\d+(?:\D|$)|\d{4}[tT]\d|[a-zA-Z]{3}")
    is_date &= ~column.str.fullmatch(r"\d{1,3}(?:\.\d{3})+(?:,\d+)?")
    is_date |= column.str.fullmatch(rf"{_DIGITS_OF_A_DAY}\d{{4}}(?:\d\d)?")
    is_day = column.str.fullmatch(_DIGITS_OF_A_DAY)
    is_date |= is_day & bool(is_day.any() and (is_day | is_missing(column)).all())
    seconds = as_numbers(column.where(~is_date, ""), place, strict=False, whole=whole, mark=mark)
    while seconds[seconds > 0].min() >= _LATEST_SECOND:
        seconds /= 1000
    left = column[is_date].str.lower().str.replace("[\u00a0\u202f]", " ", regex=True)
    if day_first is None:
        day_first = is_day_first([left], place)
    for spelling in _SPELLINGS:
        if len(fitting := left[left.str.fullmatch(spelling)]):
            parts = groups_of(fitting, f"^{spelling}$")
            seconds.loc[fitting.index] = _unix_seconds(parts, day_first, zone)
            left = left.drop(fitting.index)
    if strict and len(wrong := column[seconds.isna()].loc[lambda cells: ~is_missing(cells)]):
        refuse_first(wrong, place, "neither a date nor a number of seconds")
    return seconds


def _plain_dates(column: pd.Series[str], zone: str) -> pd.Series[float]:
    """The cells in the usual form of ISO 8601, which Arrow reads ten times as fast as we do."""
    is_plain = column.str.fullmatch(r"[12]\d{3}-\d\d-\d\d[T ]\d\d:\d\d:\d\d").to_numpy()
    seconds = np.full(len(column), np.nan)
    with suppress(pa.ArrowInvalid):  # some day does not exist
        wall = pa.array(column[is_plain]).cast(pa.timestamp("s")).cast(pa.int64()).to_numpy()
        seconds[is_plain] = wall - _offsets(wall, zone) if zone else wall
    return pd.Series(seconds, column.index)


def as_time(text: str, zone: str = "") -> float:
    """One date or number from the user. Raises `InputError`."""
    column = pd.Series([text.strip()], dtype="str")
    try:
        seconds = float(as_times(column, "", zone=zone).iloc[0])
    except InputError:
        seconds = np.nan
    if np.isnan(seconds):
        raise InputError(f"expected seconds or a date such as 2024-01-31T08:00, found {text!r}")
    return seconds


def _unix_seconds(parts: dict[str, Any], day_first: bool, zone: str) -> Any:
    def number(name: str) -> Any:
        return as_floats(parts[name], 0.0) if name in parts else 0.0

    def has(name: str, value: str) -> Any:
        return name in parts and pc.equal(parts[name], value).to_numpy(zero_copy_only=False)

    if "one" in parts:
        parts["day"], parts["month"] = (parts[n] for n in ("one", "two")[:: 1 if day_first else -1])
    if "name" in parts:
        month = pc.index_in(parts["name"], pa.array(_MONTHS)).to_numpy() + 1
    else:
        month = number("month")
    year, hour, minute, second = map(number, ("year", "hour", "minute", "second"))
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    hour = np.where(has("half", "am") | has("half", "pm"), hour % 12 + 12 * has("half", "pm"), hour)
    first = ((year - 1970) * 12 + month - 1).astype("int64").astype("datetime64[M]")
    day = first.astype("datetime64[D]") + (number("day") - 1).astype("int64")
    exists = (day.astype("datetime64[M]") == first) & (month >= 1) & (month <= 12)
    exists &= (hour <= 24) & (minute < 60) & (second <= 60)
    seconds = day.astype("int64") * 86400.0 + hour * 3600 + minute * 60 + second
    offset = (number("hours") * 3600 + number("minutes") * 60) * np.where(has("sign", "-"), -1, 1)
    if zone:
        offset = np.where(has("zone", ""), _offsets(seconds, zone), offset)
    if "fraction" in parts:
        seconds += as_floats(pc.utf8_replace_slice(parts["fraction"], 0, 0, "0."))
    return np.where(exists, seconds - offset, np.nan)


def _offsets(wall_seconds: Any, zone: str) -> Any:
    """An hour that the clocks repeat is taken for its first pass."""
    wall = pd.DatetimeIndex(wall_seconds.astype("int64").astype("datetime64[s]"))
    summer = np.ones(len(wall), bool)
    local = wall.tz_localize(ZoneInfo(zone), ambiguous=summer, nonexistent="shift_forward")
    return (wall - local.tz_convert(None)).total_seconds().to_numpy()
