"""The declaration of a result table that a feature adds to those of every run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

Cell = str | float | None


class Table(NamedTuple):
    """A column holds `int`, `float` or `str`. A cell that is None stays empty; no `int` may be."""

    name: str
    columns: Mapping[str, type]
