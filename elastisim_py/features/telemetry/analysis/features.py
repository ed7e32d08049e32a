"""What the samples of each GPU come to, for each metric."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from elastisim_py.features.telemetry.analysis.store import Floats, Integers, Part, Store
from elastisim_py.features.telemetry.formats.columns import (
    COMPUTE,
    FREE,
    MEMORY,
    PERIOD,
    TOTAL,
    USED,
)

# In a series' usual intervals. A longer silence is an outage, or the wait of a requeued job.
_LONGEST_GAP = 10
_FEW_SERIES = 2


class Series:
    """The values of many series, end to end, with the index at which each `starts`."""

    def __init__(self, starts: Integers, length: int) -> None:
        self.starts = starts
        self.sizes = np.diff(starts, append=length)

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def spread(self, values: Floats) -> Floats:
        """One value for each series, as one for each sample."""
        return np.repeat(values, self.sizes)

    def steps(self, values: Floats, first: float) -> Floats:
        """Each sample's change from the one before."""
        steps = np.empty_like(values)
        np.subtract(values[1:], values[:-1], out=steps[1:])
        steps[self.starts] = first
        return steps

    def median(self, values: Floats) -> Floats:
        """Of the values that are not NaN."""
        if len(self.starts) > _FEW_SERIES:
            return np.asarray(pd.Series(values, copy=False).groupby(self.numbers).median(), float)
        # Few series may be very long, and grouping would take several copies of them.
        known = (own[~np.isnan(own)] for own in np.split(values, self.starts[1:]))
        return np.array(
            [np.median(own, overwrite_input=True) if len(own) else np.nan for own in known]
        )

    @property
    def numbers(self) -> Integers:
        return np.repeat(np.arange(len(self.starts)), self.sizes)


def features_of(store: Store, gpu_memory: float | None) -> tuple[pd.DataFrame, int]:
    """A row for each series, and the number of samples that repeat an earlier one's time.

    It has the numbers of job, node and GPU, the count, times and hours, and METRIC_FEATURE.
    """
    metrics = [name for name in store.columns if name not in (USED, FREE, TOTAL, PERIOD, MEMORY)]
    tables, repeats = [], 0
    for part in store.parts():
        tables.append(pd.concat(_features_in(part, metrics, gpu_memory), axis=1))
        repeats += part.repeats.get(COMPUTE, 0)
    if COMPUTE not in store.columns:
        return pd.DataFrame(), 0
    table = pd.concat(tables, ignore_index=True).copy()  # in one block
    # A single sample stands for as long as those of the other GPUs do.
    usual = (table["hours"] / table["samples"]).dropna()
    table["hours"] = table["hours"].fillna(usual.median() if len(usual) else 0.0)
    return table[table["samples"] > 0].astype({"samples": "int64"}), repeats


def _features_in(
    part: Part, metrics: list[str], gpu_memory: float | None
) -> Iterator[pd.DataFrame]:
    yield pd.DataFrame(Store.unpack(part.keys))
    periods = part.column(PERIOD) if part.has(PERIOD) else None
    for metric in dict.fromkeys([COMPUTE, MEMORY, *metrics]):
        values = _memory(part, gpu_memory) if metric == MEMORY else part.column(metric)
        is_known = ~np.isnan(values)
        counts = np.add.reduceat(is_known, part.starts, dtype=np.int64)
        present = np.flatnonzero(counts)
        if not len(present):
            continue
        rows = slice(None) if is_known.all() else is_known
        values, times = values[rows], part.times[rows]
        weights = None if periods is None else periods[rows]
        series = Series((np.cumsum(counts) - counts)[present], len(values))
        if metric == COMPUTE:
            hours = _seconds(series, times, weights) / 3600
            lasts = series.starts + series.sizes - 1
            ends = {"first_time": times[series.starts], "last_time": times[lasts]}
            yield pd.DataFrame({"samples": series.sizes, **ends, "hours": hours}, present)
        features = _features(series, times, values, weights)
        yield pd.DataFrame(features, present).add_prefix(f"{metric}_")


def _memory(part: Part, gpu_memory: float | None) -> Floats:
    """Used over total, in percent. Failing a total: used plus free, and then `gpu_memory`."""
    if not part.has(USED):
        return part.column(MEMORY)
    used, total = part.column(USED), part.column(TOTAL)
    series = Series(part.starts, len(used))
    if part.has(FREE):
        # An exporter may stamp the two a moment apart, so each value of one meets its neighbour.
        free = pd.Series(part.column(FREE), copy=False)
        if free.hasnans:
            numbers = series.numbers
            near = free.groupby(numbers).ffill().groupby(numbers).bfill().to_numpy()
            free = free.fillna(pd.Series(series.spread(series.median(used + near)) - used))
        np.copyto(total, used + free.to_numpy(), where=np.isnan(total))
    total[total == 0] = np.nan
    if (is_missing := np.isnan(total)).any():
        usual = np.nan_to_num(series.median(total), nan=gpu_memory or np.nan)
        np.copyto(total, series.spread(usual), where=is_missing)
    used *= 100
    used /= total
    if part.has(MEMORY):
        np.copyto(used, part.column(MEMORY), where=np.isnan(used))
    return used


def _seconds(series: Series, times: Floats, periods: Floats | None) -> Floats:
    """The time that the samples stand for; NaN for a single one whose period is not given."""
    gaps = series.steps(times, np.nan)
    usual = series.median(gaps)
    is_regular = gaps <= series.spread(_LONGEST_GAP * usual)
    gaps[~is_regular] = 0.0
    irregular = np.add.reduceat(~is_regular, series.starts, dtype=int)
    seconds: Floats = series.sum(gaps) + usual * irregular
    if periods is None:
        return seconds
    given = series.sum(periods)
    return np.where(np.isnan(given), seconds, given)


def _features(
    series: Series, times: Floats, values: Floats, periods: Floats | None
) -> dict[str, Floats]:
    """Equations 3 to 5, for single GPUs. `values` is used up, to save memory."""
    weights = None if periods is None else np.nan_to_num(periods, nan=1.0)
    whole = series.sizes if weights is None else series.sum(weights)

    def average(terms: Floats) -> Floats:
        return series.sum(terms if weights is None else terms * weights) / whole

    def centre(terms: Floats) -> Floats:
        """Takes off the first value before the mean, which leaves exact zeros of a constant."""
        first = terms[series.starts]
        terms -= series.spread(first)
        terms -= series.spread(rest := average(terms))
        return first + rest

    peak = np.maximum.reduceat(values, series.starts)
    mac = series.sum(np.abs(series.steps(values, 0.0))) / series.sizes
    mean = centre(values)
    std = np.sqrt(average(values * values))
    centre(times := times.copy())
    slope = ratio(average(times * values), average(times * times))
    cv = ratio(std, np.abs(mean))
    return {"peak": peak, "mean": mean, "std": std, "cv": cv, "slope": slope, "mac": mac}


def ratio(above: Floats, below: Floats) -> Floats:
    """0 where `below` is."""
    return np.divide(above, below, out=np.zeros(len(above)), where=below != 0)
