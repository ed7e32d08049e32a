"""The one rule for the work and the bytes of a graph, whatever its format."""

from __future__ import annotations

import math

from elastisim_py.features.graphs.graph import GraphError
from elastisim_py.formats.fields import as_number, shown


def amount(value: object, what: str, vertex: str) -> float:
    number = as_number(value)
    if 0 <= number < math.inf:
        return number
    if number < 0:
        raise GraphError(f"vertex '{vertex}' has negative {what}: {number:g}")
    raise GraphError(f"vertex '{vertex}': expected a number as its {what}, found {shown(value)}")
