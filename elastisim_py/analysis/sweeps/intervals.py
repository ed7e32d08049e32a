"""Means over seeds, and paired differences from a baseline, with Student-t intervals."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from elastisim_py.formats.sweeps.folder import Index, Label

CONFIDENCE = 0.95
_ROUNDING = 1e-12  # an interval of mere rounding errors could exclude 0

Floats = NDArray[np.float64]


class Grid(NamedTuple):
    """`values` is indexed by case, seed and metric. A case is one combination of varied values."""

    cases: list[dict[str, Label]]
    metrics: list[str]
    values: Floats


class Interval(NamedTuple):
    """The number of values, their mean, and the ends of its 95% interval."""

    size: NDArray[np.int64]
    mean: Floats
    low: Floats
    high: Floats


def grid_of(index: Index) -> Grid:
    """What was not measured is NaN."""
    cases = {_key(run.labels): run.labels for run in index.runs}
    metrics = list(dict.fromkeys(name for run in index.runs for name in run.result.metrics))
    case_at = {key: position for position, key in enumerate(cases)}
    seed_at = {seed: at for at, seed in enumerate(dict.fromkeys(run.seed for run in index.runs))}
    values = np.full((len(cases), len(seed_at), len(metrics)), np.nan)
    for run in index.runs:
        row = [run.result.metrics.get(name) for name in metrics]
        values[case_at[_key(run.labels)], seed_at[run.seed]] = np.array(row, dtype=float)
    return Grid(list(cases.values()), metrics, values)


def interval_table(grid: Grid, baseline: dict[str, Label]) -> pd.DataFrame:
    """One row for each case and metric, without the cases' own columns."""
    columns = {
        "metric": np.tile(np.array(grid.metrics, dtype=str), len(grid.cases)),
        **interval_columns(grid.values, _baseline_values(grid, baseline)),
    }
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


def interval_columns(values: Floats, reference: Floats) -> dict[str, NDArray[Any]]:
    """Means over the seeds, which are the second axis, and paired differences from `reference`."""
    differences = paired_differences(values, reference)
    level, change = _interval(values), _interval(differences)
    paired_reference = _interval(np.where(np.isnan(differences), np.nan, reference)).mean
    return {
        "seeds": level.size,
        "mean": level.mean,
        "mean_low": level.low,
        "mean_high": level.high,
        "pairs": change.size,
        "difference": change.mean,
        "difference_low": change.low,
        "difference_high": change.high,
        "relative_difference": _quotient(change.mean, paired_reference),
    }


def paired_differences(values: Floats, reference: Floats) -> Floats:
    """Values that differ only by rounding differ by 0."""
    differences = values - reference
    differences[np.abs(differences) <= _ROUNDING * np.abs(reference)] = 0
    return differences


def _baseline_values(grid: Grid, baseline: dict[str, Label]) -> Floats:
    """For each case, those of the case that differs from it only in the baseline's keys."""
    case_at = {_key(case): position for position, case in enumerate(grid.cases)}
    reference = np.full_like(grid.values, np.nan)
    for position, case in enumerate(grid.cases):
        if (partner := case_at.get(_key(case | baseline), position)) != position:
            reference[position] = grid.values[partner]
    return reference


def _interval(values: Floats) -> Interval:
    """Over the seeds. One value says nothing of the spread, so its interval is NaN."""
    size = (~np.isnan(values)).sum(axis=1)
    least = np.fmin.reduce(values, axis=1)
    # Measured from the least, equal values have exactly that mean, and no spread.
    mean = least + _quotient(np.nansum(values - least[:, None], axis=1), size)
    freedom = np.where(size > 1, size - 1, np.nan)
    variance = np.nansum((values - mean[:, None]) ** 2, axis=1) / freedom
    margin = stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(_quotient(variance, size))
    return Interval(size, mean, mean - margin, mean + margin)


def _quotient(above: Floats, below: Floats | NDArray[np.int64]) -> Floats:
    return np.asarray(above / np.where(below == 0, np.nan, below))


def _key(labels: dict[str, Label]) -> frozenset[tuple[str, Label]]:
    return frozenset(labels.items())
