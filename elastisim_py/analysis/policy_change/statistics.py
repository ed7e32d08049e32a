"""The textbook statistics. What the data leave undefined is None."""

from __future__ import annotations

import math
import warnings
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from msgspec import Struct
from scipy import special, stats

from elastisim_py.analysis.policy_change.gap import Floats

MEASURES = ("iat", "geo", "qwt")
ALTERNATIVES: dict[str, Literal["two-sided", "less", "greater"]] = {
    "two_sided": "two-sided",
    "less": "less",
    "greater": "greater",
}
_MOST_EXACT = 10_000  # as in `ks_2samp`


class KsTest(Struct, frozen=True):
    statistic: float | None = None
    p_value: float | None = None


class Quartiles(Struct, frozen=True):
    jobs: int
    q1: float | None = None
    median: float | None = None
    q3: float | None = None
    mean: float | None = None


def ks_test(first: Floats, second: Floats, alternative: str) -> KsTest:
    m, n = len(first), len(second)
    if not m or not n:
        return KsTest()
    # For these, SciPy's exact count takes a good part of a second, of which there would be dozens.
    is_slow = alternative != "two_sided" and m != n
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        result = stats.ks_2samp(
            first, second, ALTERNATIVES[alternative], method="asymp" if is_slow else "auto"
        )
    statistic = abs(float(result.statistic))
    if is_slow and max(m, n) <= _MOST_EXACT and math.isfinite(special.binom(m + n, m)):
        return KsTest(statistic, _exact_one_sided(statistic, min(m, n), max(m, n)))
    return KsTest(statistic, finite(result.pvalue))


def _exact_one_sided(statistic: float, m: int, n: int) -> float:
    """The share of lattice paths from (0, 0) to (m, n) on which i/m - j/n reaches the statistic."""
    bound = round(statistic * m * n)
    if bound == 0:
        return 1.0
    paths, reaching = np.ones(n + 1), np.zeros(n + 1)
    for i in range(1, m + 1):
        paths = paths.cumsum()
        if (edge := (i * n - bound) // m) >= 0:
            reaching[edge] = paths[edge]
            reaching[edge:] = reaching[edge:].cumsum()
    return float(reaching[-1] / paths[-1])


def quartiles(values: Floats) -> Quartiles:
    if not len(values):
        return Quartiles(0)
    q1, median, q3 = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
    return Quartiles(len(values), q1, median, q3, float(values.mean()))


def spearman(measures: pd.DataFrame) -> dict[str, float | None]:
    """For each pair of the measures, over the rows that have both."""
    matrix = measures[list(MEASURES)].astype(float).corr("spearman", min_periods=3)
    return {f"{a}_{b}": finite(matrix[a][b]) for a, b in combinations(MEASURES, 2)}


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
