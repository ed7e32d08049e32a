"""Which varied key goes along the x axis, which get colours, and which get sections."""

from __future__ import annotations

import math
from typing import NamedTuple

import pandas as pd

from elastisim_py.analysis.pages import COLORS

_WIDE_RANGE = 16


class Layout(NamedTuple):
    """Each field lists columns. Without `is_numeric`, the charts have bars."""

    across: list[str]
    colored: list[str]
    sectioned: list[str]
    is_numeric: bool = False
    is_logarithmic: bool = False


def choose_layout(runs: pd.DataFrame, axes: list[list[str]], baseline: list[str]) -> Layout:
    """Across goes the numeric key with the most values. The baseline's key is coloured first."""

    def size(axis: list[str]) -> int:
        return len(runs[axis].drop_duplicates())

    axes = [axis for axis in axes if size(axis) > 1]
    if not axes:
        return Layout([], [], [])
    numeric = [
        (axis, column)
        for axis in axes
        for column in axis
        if runs[column].dtype.kind in "iuf" and size([column]) == size(axis)
    ]
    if numeric:
        first, column = max(numeric, key=lambda pair: size(pair[0]))
    else:
        first = max(axes, key=lambda axis: (set(axis).isdisjoint(baseline), size(axis)))
    others = sorted((a for a in axes if a != first), key=lambda a: set(a).isdisjoint(baseline))
    count = 1
    while count < len(others) and math.prod(map(size, others[: count + 1])) <= len(COLORS):
        count += 1
    colored, sectioned = ([c for a in part for c in a] for part in (others[:count], others[count:]))
    if not numeric:
        return Layout(first, colored, sectioned)
    return Layout([column], colored, sectioned, True, _is_geometric(sorted(set(runs[column]))))


def _is_geometric(values: list[float]) -> bool:
    """Whether the middle value lies nearer to the middle of a logarithmic axis."""
    low, middle, high = values[0], values[len(values) // 2], values[-1]
    if len(values) < 3 or low <= 0 or high < _WIDE_RANGE * low:
        return False
    place = (len(values) // 2) / (len(values) - 1)
    linear, logarithmic = (middle - low) / (high - low), math.log(middle / low, high / low)
    return abs(logarithmic - place) < abs(linear - place)
