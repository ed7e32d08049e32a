"""Measured values, which tools print with their units and with marks for what they do not know."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elastisim_py.features.telemetry.formats.columns import (
    COMPUTE,
    FREE,
    MEMORY,
    PERIOD,
    TOTAL,
    USED,
    Meaning,
)
from elastisim_py.formats.text_tables import as_numbers
from elastisim_py.formats.text_tables.cells import refuse_first

# Tools that say MB or GB of a GPU's memory mean the powers of two.
_MIB_IN = {"b": 2**-20, "bytes": 2**-20, "kb": 2**-10, "kib": 2**-10}
_MIB_IN |= {"": 1, "mb": 1, "mib": 1, "gb": 2**10, "gib": 2**10}
_REMARK = r"^\[.*\]$|^(?i:not supported|err!)$"
# For a value that it does not have, DCGM gives one just below 2^31, 2^47 or 2^63.
_BLANKS = ((2**31 - 16, 2**31 - 1), (2**47, 2**47 + 15), (2**63 - 2**11, 2**63))
_PROBES = 20
_QUANTITY = re.compile(r"[\d.]+ ?(\D*)")


class Ratios:
    """Turns ratios into percent, alike in all files of one analysis.

    DCGM 4.6 renamed its utilization to a ratio, but still gave percent. A value above 1 shows that.
    """

    def __init__(self) -> None:
        self._in_percent: set[str] = set()
        self._scaled: set[str] = set()

    def as_percent(
        self, values: pd.Series[float], cells: pd.Series[str], place: object, notes: list[str]
    ) -> pd.Series[float]:
        """`values` are those of `cells`, which are named after their column."""
        name, is_above = str(cells.name), values > 1 + 1e-6
        if is_above.any() and name not in self._in_percent:
            if name in self._scaled:
                cause = "but its earlier values were taken for ratios from 0 to 1. If all are "
                refuse_first(cells[is_above], place, f"{cause}percent, drop RATIO from the name")
            self._in_percent.add(name)
            notes.append(f"{place}: {name} has values above 1, so it is read as percent")
        if name in self._in_percent:
            return values
        if (values > 0).any():
            self._scaled.add(name)
        return (values * 100).round(9)


def distinct(cells: pd.Series[str]) -> tuple[pd.Series[str], NDArray[np.intp]]:
    """The first cell of each text, and each cell's place among those. Telemetry repeats itself."""
    places = pd.factorize(cells)[0]
    return cells[np.diff(np.maximum.accumulate(places), prepend=-1) > 0], places


def ends_in_a_value(row: Sequence[str], above: Sequence[str]) -> bool:
    """A logger that is stopped may leave `8` of `81559 MiB`. The row above shows the unit."""
    return any(map(_lacks_unit, row, above))


def _lacks_unit(cell: str, above: str) -> bool:
    own, usual = _QUANTITY.fullmatch(cell), _QUANTITY.fullmatch(above)
    if not (own and usual and " " in above):
        return False
    return own[1] != usual[1] and usual[1].startswith(own[1])


def has_numbers(cells: pd.Series[str]) -> bool:
    probes = cells.iloc[:: max(1, len(cells) // _PROBES)]
    if not probes.str.len().any():
        probes = cells[cells != ""].head(_PROBES)
    return bool(probes.str.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)? ?(%|[A-Za-z]{1,3})?|.?N/A.?").any())


def measured(cells: pd.Series[str], meaning: Meaning, place: object, mark: str) -> pd.Series[float]:
    """NaN for what is unknown. Memory is in MiB. Only the paper's own metrics must be numbers."""
    texts, places = distinct(cells)
    return pd.Series(_numbers(texts, meaning, place, mark).to_numpy()[places], cells.index)


def _numbers(cells: pd.Series[str], meaning: Meaning, place: object, mark: str) -> pd.Series[float]:
    is_memory, plain = meaning.name in (USED, FREE, TOTAL), cells
    is_strict = is_memory or meaning.name in (COMPUTE, MEMORY, PERIOD)
    units: pd.Series[str] | None = None
    if cells.str.contains(r"\D$").any():
        unit = "%" if meaning.name in (COMPUTE, MEMORY) else "%|[a-zA-Z]+"
        plain = cells.str.replace(rf"(\d)\s*({unit})$", r"\1", regex=True)
        plain = plain.str.replace(_REMARK, "", regex=True)
        units = cells.str.replace(r"^.*[^a-zA-Z]", "", regex=True).str.lower()
    if meaning.name in (COMPUTE, MEMORY):  # a percentage has no thousands
        mark = "," if plain.str.contains(",", regex=False).any() else "."
    # Tools give whole MiB, but decimals of a GiB.
    is_in_gib = meaning.unit.startswith("g") or cells.str.contains("[gG]i?[bB]$").any()
    values = as_numbers(
        plain, place, strict=is_strict, whole=is_memory and not is_in_gib, mark=mark
    )
    if values.max() >= _BLANKS[0][0]:
        for least, most in _BLANKS:
            values = values.mask(values.between(least, most))
    if is_memory:
        if units is None:
            units = pd.Series("", cells.index, "category")
        scales = units.map({**_MIB_IN, "": _MIB_IN.get(meaning.unit)}).astype(float)
        if (is_odd := scales.isna() & values.notna()).any():
            refuse_first(cells[is_odd], place, "but memory is in B, KiB, MiB or GiB")
        values *= scales
    if meaning.name in (COMPUTE, MEMORY):
        if (is_outside := (values < 0) | (values > 100 + 1e-9)).any():
            refuse_first(cells[is_outside], place, "but utilization runs from 0 to 100")
    elif is_strict and (is_low := values < 0 if is_memory else values <= 0).any():
        refuse_first(cells[is_low], place, f"but must be {'at least' if is_memory else 'above'} 0")
    return values
