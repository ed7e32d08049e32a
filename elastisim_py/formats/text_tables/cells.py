"""Numbers and lengths of time in a column of text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from elastisim_py.model.errors import InputError

_MISSING = ["", "-", "none", "unknown", "n/a", "[n/a]", "na", "nan", "nat", "null", "#n/a"]
_PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_COMMA_GROUPS = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?"
_DECIMAL_COMMA = r"[-+]?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+),\d+(?:[eE][-+]?\d+)?"
_DOT_GROUPS = r"[-+]?[1-9]\d{0,2}(?:\.\d{3}){2,}"
_ONE_DOT_GROUP = r"[-+]?[1-9]\d{0,2}\.\d{3}"
_DECIMAL_POINT = r"[-+]?(?:\d*|[1-9]\d{0,2}(?:,\d{3})+)\.\d+(?:[eE][-+]?\d+)?"
_IN_DOUBT = (
    "and its {} may mark thousands or decimals; save numbers without separators of thousands"
)
_CLOCK = (
    r"^(?:(?P<days>\d+)(?:-| days?,? | ?d ))?"
    r"(?P<a>\d+)(?::(?P<b>\d\d?))?(?::(?P<c>\d\d?))?(?:[.,](?P<fraction>\d+))?$"
)


def is_missing(column: pd.Series[str]) -> pd.Series[bool]:
    return column.str.lower().isin(_MISSING)


def refuse_first(cells: pd.Series[str], place: object, cause: str) -> NoReturn:
    raise InputError(f"{place}:{cells.index[0]}: {cells.name} is {cells.iloc[0][:60]!r}, {cause}")


def groups_of(column: pd.Series[str], pattern: str) -> dict[str, Any]:
    """Each named group as an Arrow array: empty where it is absent, null without a match."""
    found = pc.extract_regex(pa.array(column), pattern)
    return {field.name: pc.struct_field(found, field.name) for field in found.type}


def as_floats(cells: Any, blank: float = np.nan) -> Any:
    """A NumPy array from an Arrow array of plain numbers."""
    filled = pc.if_else(pc.equal(cells, ""), pa.scalar(repr(blank), cells.type), cells)
    return filled.cast(pa.float64()).to_numpy(zero_copy_only=False)


def decimal_mark(columns: Iterable[pd.Series[str]]) -> str:
    """The mark of decimals, if the cells that leave no doubt agree on it. Otherwise it is empty.

    Give only columns of numbers: a list such as `3,4` would pass for one.
    """
    marks = set()
    for column in columns:
        cells = column[column.str.contains(r"\d[.,]\d")].str.replace(
            r" ?[%a-zA-Z]+$", "", regex=True
        )
        marks |= _decimal_marks_in(cells)
    return marks.pop() if len(marks) == 1 else ""


def _decimal_marks_in(cells: pd.Series[str]) -> set[str]:
    matches = cells.str.fullmatch
    marks = set()
    if (matches(_DECIMAL_POINT) & ~matches(_ONE_DOT_GROUP)).any():
        marks.add(".")
    if (matches(_DECIMAL_COMMA) & ~matches(_COMMA_GROUPS)).any() or matches(_DOT_GROUPS).any():
        marks.add(",")
    return marks


def as_numbers(
    column: pd.Series[str],
    place: object,
    *,
    strict: bool = True,
    whole: bool = False,
    mark: str = "",
) -> pd.Series[float]:
    """NaN for what is missing and, unless `strict`, for what is no finite number.

    A cell such as `12.811` or `12,811` is judged by the other cells of its column, then by `mark`,
    the table's `decimal_mark`. In a column of counts (`whole`), it is thousands. Where these
    disagree, it is refused.
    """
    cells = column
    if pc.any(pc.match_substring_regex(pa.array(column), r"[.,]\d{3}$")).as_py():
        cells = _without_doubt(column, place, whole, mark)
    try:
        numbers = as_floats(pa.array(cells))
    except pa.ArrowInvalid:
        text = _with_decimal_points(cells.str.replace("\u2212", "-"), place)
        text = text.where(text.str.isascii(), "")
        numbers = as_floats(pa.array(text.where(text.str.fullmatch(_PLAIN), "")))
    values = pd.Series(np.where(np.isfinite(numbers), numbers, np.nan), column.index)
    if strict and len(wrong := column[values.isna()].loc[lambda cells: ~is_missing(cells)]):
        refuse_first(wrong, place, "not a number")
    return values


def _without_doubt(column: pd.Series[str], place: object, whole: bool, mark: str) -> pd.Series[str]:
    """Rewrites or refuses cells such as `12.811`, unless their own column shows what they are."""
    if _decimal_marks_in(column):
        return column
    thousands = {".": ",", ",": "."}.get(mark)
    has_thousands = thousands and column.str.contains(thousands, regex=False).any()
    if whole and not has_thousands:
        counts = without_groups(column)
        were_groups = column.str.len() > counts.str.len()
        if mark and were_groups.any():
            name = "point" if mark == "." else "comma"
            refuse_first(column[were_groups], place, _IN_DOUBT.format(name))
        return counts
    if not thousands:
        refuse_dotted_groups(column, place)
        return column
    is_doubtful = column.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
    plain = column.str.replace(thousands, "", regex=False).str.replace(",", ".", regex=False)
    return column.where(~is_doubtful, plain)


def without_groups(column: pd.Series[str]) -> pd.Series[str]:
    """Where numbers are whole as a rule, `20,160` and `20.160` are thousands.

    They are not if the column has other decimals, or if all its numbers end in `.000`.
    """
    is_grouped = column.str.fullmatch(r"[1-9]\d{0,2}(?:[.,]\d{3})+")
    if not is_grouped.any() or column[~is_grouped].str.fullmatch(r"\d*[.,]\d+").any():
        return column
    if column[~is_missing(column)].str.fullmatch(r"\d+[.,]000").all():
        return column.str.replace(",", ".", regex=False)
    return column.where(~is_grouped, column.str.replace("[.,]", "", regex=True))


def refuse_dotted_groups(column: pd.Series[str], place: object) -> None:
    """No program writes decimals as `900` beside `1.200`: it pads all with zeros, or none."""
    padded = column[column.str.fullmatch(r"[1-9]\d{0,2}\.\d\d0")]
    if len(padded) and column.str.fullmatch(r"\d{1,3}").any():
        dotted = column[column.str.contains(".", regex=False)]
        if dotted.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").all():
            refuse_first(padded, place, _IN_DOUBT.format("point"))


def _with_decimal_points(column: pd.Series[str], place: object) -> pd.Series[str]:
    text = column.str.replace("(\\d)[ '\u2019_\u00a0\u202f](\\d{3})", r"\1\2", regex=True)
    text = text.str.replace("(\\d)[ '\u2019_\u00a0\u202f](\\d{3})", r"\1\2", regex=True)
    in_groups, decimal = text.str.fullmatch(_COMMA_GROUPS), text.str.fullmatch(_DECIMAL_COMMA)
    if (decimal & ~in_groups).any() or text.str.fullmatch(_DOT_GROUPS).any():
        if (grouped := text.str.fullmatch(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+") | decimal).any():
            plain = text.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
            text = text.where(~grouped, plain)
        return text
    has_points = (in_groups & ~decimal).any() or text.str.fullmatch(r"[-+]?\d*\.\d+").any()
    if in_groups.any() and not has_points:
        cause = "and its comma may mark thousands or decimals; save numbers with a decimal point"
        refuse_first(column[in_groups], place, cause)
    return text.where(~in_groups, text.str.replace(",", "", regex=False))


def as_durations(
    column: pd.Series[str], place: object, unit: float = 1.0, *, whole: bool = False, mark: str = ""
) -> pd.Series[float]:
    """Seconds, or NaN. A plain number counts in `unit`; the other forms are those of Slurm."""
    is_clock = column.str.contains(r"\d[-:]\d")
    plain = column.where(~is_clock, "")
    seconds = as_numbers(plain, place, strict=False, whole=whole, mark=mark) * unit
    if is_clock.any():
        parts = groups_of(column[is_clock], _CLOCK)
        days, a, b, c = (as_floats(parts[name]) for name in ("days", "a", "b", "c"))
        fraction = as_floats(pc.utf8_replace_slice(parts["fraction"], 0, 0, "0."))
        from_hours = np.nan_to_num(days) * 86400 + a * 3600 + np.nan_to_num(b) * 60
        is_short = np.isnan(days) & np.isnan(c)
        seconds[is_clock] = np.where(is_short, a * 60 + b, from_hours + np.nan_to_num(c)) + fraction
    return seconds
