"""Fits the scaling law to series of drain times, and judges its predictions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from elastisim_py.features.accelerators.analysis import law
from elastisim_py.features.accelerators.analysis.series import Series

_ROUNDING = 1e-9
_NEGLIGIBLE_GAMMA = 1e-3
_FEW_REPLICATIONS = 10
_HUGE_Z_SCORE = 10


class Point(NamedTuple):
    """One count of accelerators. Speed-ups are over the series' own time with one."""

    accelerators: int
    predicted_speedup: float
    predicted_drain_time: float | None
    replications: int
    mean_drain_time: float | None
    standard_deviation: float | None
    measured_speedup: float | None
    speedup_over_baseline: float | None
    z_score: float | None
    cumulative_utilization: float | None
    longest_job: float | None
    lower_bound: float | None
    upper_estimate: float | None
    runs_above_estimate: int | None


class Fit(NamedTuple):
    """`gamma` is that of the parts if there are any, as in the paper; else the measured one."""

    series: Series
    gamma: float
    gamma_from_parts: float | None
    diminishing_returns: float
    points: list[Point]


class ZScores(NamedTuple):
    """Of the predictions whose `key` has `value`. `worst_error` is a share of the mean time."""

    key: str
    value: object
    predictions: int
    mean: float | None
    standard_deviation: float | None
    worst_error: float


class Scaling(NamedTuple):
    fits: list[Fit]
    epsilon: float
    z_scores: list[ZScores]
    notes: list[str]


def analyze_scaling(
    series: Sequence[Series], counts: Iterable[int], epsilon: float, notes: Iterable[str] = ()
) -> Scaling:
    """It predicts for `counts`, and for all counts that were measured."""
    wanted = sorted({*counts, *(count for each in series for count in each.runs)})
    fits = [_fit(each, wanted, epsilon) for each in series]
    return Scaling(fits, epsilon, list(_z_scores(fits)), [*dict.fromkeys(notes), *_doubts(fits)])


def _fit(series: Series, counts: list[int], epsilon: float) -> Fit:
    from_parts = law.gamma_of_mix(series.parts) if series.parts else None
    gamma = series.measured_gamma if from_parts is None else from_parts
    assert gamma is not None
    points = [_point(series, gamma, count) for count in counts]
    return Fit(series, gamma, from_parts, law.diminishing_returns(gamma, epsilon), points)


def _point(series: Series, gamma: float, count: int) -> Point:
    runs = series.runs.get(count, [])
    speedup, one, mean = law.speedup(gamma, count), series.mean_time(1), series.mean_time(count)
    predicted = one and one / speedup
    spread = stdev(run.drain_time for run in runs) if len(runs) > 1 else None
    z_score = None
    if predicted and mean and spread and spread > _ROUNDING * mean:
        z_score = (predicted - mean) / spread

    judged = [(run.drain_time, run.bounds) for run in runs if run.bounds]
    bounds = [each for _, each in judged]
    bounds = bounds or [law.drain_bounds(jobs, count, series.mode) for jobs in series.jobs]
    above = sum(time > each.upper_estimate * (1 + _ROUNDING) for time, each in judged)
    return Point(
        accelerators=count,
        predicted_speedup=speedup,
        predicted_drain_time=predicted,
        replications=len(runs),
        mean_drain_time=mean,
        standard_deviation=spread,
        measured_speedup=one and mean and one / mean,
        speedup_over_baseline=series.baseline and mean and series.baseline / mean,
        z_score=z_score,
        cumulative_utilization=_mean(run.cumulative_utilization for run in runs),
        longest_job=_mean(each.longest_job for each in bounds),
        lower_bound=_mean(each.lower_bound for each in bounds),
        upper_estimate=_mean(each.upper_estimate for each in bounds),
        runs_above_estimate=above if judged else None,
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _z_scores(fits: list[Fit]) -> Iterator[ZScores]:
    """Of all predictions, and then of those for each value of each varied key."""
    scored: defaultdict[str, defaultdict[object, list[Point]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for fit in fits:
        for point in fit.points:
            groups = [("all", ""), *fit.series.labels.items(), ("accelerators", point.accelerators)]
            if point.z_score is not None:
                for key, label in groups:
                    scored[key][label].append(point)
    for key, by_value in scored.items():
        for value, points in by_value.items():
            scores = [] if any(map(_swamps, points)) else [p.z_score or 0.0 for p in points]
            spread = stdev(scores) if len(scores) > 1 else None
            yield ZScores(key, value, len(points), _mean(scores), spread, max(map(_error, points)))


def _swamps(point: Point) -> bool:
    """A few replications can agree by chance. Their z-score then measures that, not the law."""
    return point.replications < _FEW_REPLICATIONS and abs(point.z_score or 0.0) > _HUGE_Z_SCORE


def _error(point: Point) -> float:
    predicted, mean = point.predicted_drain_time, point.mean_drain_time
    return abs(predicted / mean - 1) if predicted and mean else 0.0


def _doubts(fits: list[Fit]) -> Iterator[str]:
    def where(count: int) -> str:
        return f" in {count:,} of {len(fits):,} series" if len(fits) > 1 else ""

    if count := sum(fit.gamma > 1 + _NEGLIGIBLE_GAMMA for fit in fits):
        yield (
            f"gamma is above 1{where(count)}: two accelerators more than halve the time, which "
            "the law cannot describe. Predictions take it as 1, a speed-up equal to the count"
        )
    if count := sum(fit.gamma < -_NEGLIGIBLE_GAMMA for fit in fits):
        yield (
            f"gamma is below 0{where(count)}: two accelerators are slower than one, which the "
            "law cannot describe. Predictions take it as 0, no gain"
        )
    measured = [point for fit in fits for point in fit.points if point.replications]
    if any(point.replications > 1 and point.z_score is None for point in measured):
        yield "replications that do not differ have no z-score"
    scored = [point for point in measured if point.z_score is not None]
    if any(point.replications < _FEW_REPLICATIONS for point in scored):
        yield f"z-scores of fewer than {_FEW_REPLICATIONS} replications are rough"
    if huge := list(filter(_swamps, scored)):
        yield (
            f"{len(huge):,} of {len(scored):,} z-scores are beyond {_HUGE_Z_SCORE} in size, for "
            f"predictions that miss by up to {max(map(_error, huge)):.1%}. A few replications can "
            "agree by chance, so means that include these are left blank; add replications"
        )
    if scored and all(point.accelerators <= 2 for point in scored):
        yield "z-scores at one and two accelerators, to which the law is fitted, do not test it"
    if above := sum(point.runs_above_estimate or 0 for point in measured):
        runs = sum(point.replications for point in measured)
        yield f"{above:,} of {runs:,} drain times are above the paper's upper estimate"
    if count := sum(any(map(_is_impossible, fit.points)) for fit in fits):
        yield f"for some counts{where(count)}, the law predicts a time below a lower bound"


def _is_impossible(point: Point) -> bool:
    least = max(point.longest_job or 0.0, point.lower_bound or 0.0)
    return (point.predicted_drain_time or least) < least * (1 - _ROUNDING)
