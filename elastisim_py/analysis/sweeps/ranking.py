"""Which case of a sweep is best, and how far behind it the others are, seed by seed."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from elastisim_py.analysis.sweeps.intervals import Floats, interval_columns, paired_differences

_MORE_IS_BETTER = ("utilization", "fairness", "completed", "throughput", "goodput", "efficiency")


def is_more_better(metric: str) -> bool:
    """Whether the greatest value of the metric ranks first."""
    name = metric.removesuffix(".mean").removesuffix(".max")  # of what a scheduler has recorded
    return metric == "jobs" or name.endswith(_MORE_IS_BETTER)


def compared_keys(axes: list[list[str]], baseline: Collection[str]) -> list[str]:
    """The scheduler's keys; else the baseline's; else all but the workload's; else all."""

    def has(axis: list[str], *roots: str) -> bool:
        return any(key.partition(".")[0] in roots for key in axis)

    choices = (
        [axis for axis in axes if has(axis, "scheduler")],
        [axis for axis in axes if any(key in baseline for key in axis)],
        [axis for axis in axes if not has(axis, "jobs", "workload")],
    )
    return [key for axis in next(filter(None, choices), axes) for key in axis]


def rank_cases(
    cases: pd.DataFrame, values: Floats, metric: str, setting_keys: list[str]
) -> pd.DataFrame:
    """`values` has a row for each of the `cases`, and a column for each seed.

    The cases that agree in `setting_keys` are ranked among themselves. Those without any value
    are left out. docs/sweeps.md describes the columns.
    """
    measured = np.flatnonzero(~np.isnan(values).all(axis=1))
    cases, values = cases.iloc[measured].reset_index(drop=True), values[measured]
    settings = np.zeros(len(cases), dtype=int)
    if setting_keys:
        settings = cases.groupby(setting_keys, sort=False).ngroup().to_numpy()
    values = _on_common_seeds(values, settings)
    sign = -1 if is_more_better(metric) else 1
    cost = pd.Series(sign * np.nanmean(values, axis=1))
    best = cost.groupby(settings).transform("idxmin").to_numpy()

    figures = pd.DataFrame(interval_columns(values, values[best]))
    low, high = figures["difference_low"], figures["difference_high"]
    is_same = (figures["difference"] == 0) & ~(high > low)
    is_worse = (sign * low > 0) & (sign * high > 0)
    verdicts: dict[str, Any] = {
        "best": best == np.arange(len(cases)),
        "same": is_same,
        "worse": is_worse,
    }
    cost = cost.mask(is_same, cost.to_numpy()[best])
    ranked = pd.concat([cases, figures.drop(columns="pairs")], axis=1)
    ranked.insert(len(cases.columns), "metric", metric)
    ranked["seeds_behind"] = (sign * paired_differences(values, values[best]) > 0).sum(axis=1)
    ranked["rank"] = cost.groupby(settings).rank(method="min").astype(int)
    ranked["verdict"] = np.select(list(verdicts.values()), list(verdicts), "unclear")
    order = np.lexsort([~verdicts["best"], ranked["rank"].to_numpy(), settings])
    return ranked.iloc[order].reset_index(drop=True)


def rank_overall(
    cases: pd.DataFrame, values: Floats, metric: str, compared: list[str], setting_keys: list[str]
) -> pd.DataFrame:
    """Ranks the values of the `compared` keys by their means over the settings, seed by seed.

    A seed counts in a setting only if all have a value there. The column `settings` counts the
    settings that have such a seed; a seed that is missing in one of them is left out of all.
    """
    rivals, settings = (
        cases.groupby(keys, sort=False).ngroup().to_numpy() for keys in (compared, setting_keys)
    )
    grid = np.full((rivals.max() + 1, settings.max() + 1, values.shape[1]), np.nan)
    grid[rivals, settings] = values
    measured = np.flatnonzero(~np.isnan(grid).all(axis=(1, 2)))
    grid = grid[measured]
    whole = np.flatnonzero(~np.isnan(grid.sum(axis=0)).all(axis=1))
    means = np.full((len(grid), values.shape[1]), np.nan)
    if len(whole):
        means = grid[:, whole].mean(axis=1)
        means[:, np.isnan(means).any(axis=0)] = np.nan
    names = cases[compared].drop_duplicates().iloc[measured]
    return rank_cases(names, means, metric, []).assign(settings=len(whole))


def _on_common_seeds(values: Floats, settings: np.ndarray) -> Floats:
    """A case must not win because it failed on a hard seed, so that seed counts for none."""
    is_lacking = pd.DataFrame(np.isnan(values)).groupby(settings).transform("any").to_numpy()
    has_common_seeds = ~is_lacking.all(axis=1, keepdims=True)
    return np.where(is_lacking & has_common_seeds, np.nan, values)
