"""The named distributions of generators' specs. None has negative values.

Each is sampled through its quantile function. So `min` and `max` truncate it exactly, with no heap
of values at a bound, and runs that differ in one parameter still share their random numbers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elastisim_py.formats.fields import Fields, as_number, shown

Floats = NDArray[np.float64]
_Function = Callable[[Any], Any]

_LEAST_MASS = 1e-9


@dataclass(frozen=True)
class Distribution:
    """A distribution, given by its quantile function."""

    quantile: Callable[[Floats], Floats]

    def sample(self, rng: np.random.Generator, n: int) -> Floats:
        """`n` independent values."""
        return self.quantile(rng.random(n))


def constant(value: float) -> Distribution:
    """Always the same value."""
    return Distribution(lambda shares: np.full(len(shares), float(value)))


def weighted(values: Sequence[float] | Floats, weights: Sequence[float] | Floats) -> Distribution:
    """A choice among values, each as likely as its weight says."""
    order = np.argsort(values, kind="stable")
    rising, masses = np.array(values, float)[order], np.array(weights, float)[order]
    masses /= masses.max()
    ends = np.cumsum(masses)
    ends /= ends[-1]
    return Distribution(lambda shares: rising[np.searchsorted(ends, shares, side="right")])


def read_distribution(
    fields: Fields, key: str, default: float | Distribution | None = None
) -> Distribution:
    """A number, a list to choose from, or `{distribution: NAME, ...}`.

    The key is required unless it has a default. After a fault, the result is the constant 1.
    """
    value = fields.require(key) if default is None else fields.get(key)
    if value is None:
        stand_in = 1.0 if default is None else default
        return stand_in if isinstance(stand_in, Distribution) else constant(stand_in)
    if not isinstance(value, dict | list | tuple):
        return constant(fields.number(key, 1.0))
    spec = fields.child(key) if isinstance(value, dict) else None
    try:
        with np.errstate(all="ignore"):
            if spec is None:
                return weighted(_numbers(value, "it"), [1] * len(value))
            return _read_named(spec)
    except ValueError as error:
        fields.refuse(str(error), key)
    except (OverflowError, ZeroDivisionError):
        fields.refuse("its parameters are too extreme to compute with", key)
    return constant(1.0)


def _read_named(spec: Fields) -> Distribution:
    name = spec.text("distribution", "")
    if not name:
        raise ValueError(f"'distribution' is missing; it is one of {', '.join(_READERS)}")
    spelt_alike = (read for known, read in _READERS.items() if _letters(known) == _letters(name))
    read = next(spelt_alike, None) or spec.choice("distribution", _READERS)
    if read is None:
        return constant(1.0)
    low, high = _number(spec, "min", 0.0), _number(spec, "max", math.inf)
    if low > high:
        raise ValueError("min is above max")
    distribution = read(spec, low, high)
    spec.refuse_unknown_keys(spec.values)
    return distribution


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))


def _number(spec: Fields, key: str, default: float | None = None) -> float:
    if not spec.has(key):
        if default is None:
            raise ValueError(f"'{key}' is missing")
        return default
    if not 0 <= (number := as_number(spec.get(key))) < math.inf:
        raise ValueError(f"{key} must be a number of at least 0, not {shown(spec.get(key))}")
    return number


def _positive(spec: Fields, key: str, default: float | None = None) -> float:
    if not (number := _number(spec, key, default)):
        raise ValueError(f"{key} must be above 0")
    return number


def _numbers(values: object, name: str) -> Floats:
    numbers = np.array([as_number(v) for v in values] if isinstance(values, list | tuple) else [])
    if not (len(numbers) and np.all((numbers >= 0) & (numbers < math.inf))):
        raise ValueError(f"{name} must be a list of numbers of at least 0, not {shown(values)}")
    return numbers


def _scale(spec: Fields, key: str, mean_at_scale_1: float) -> float:
    if spec.has(key) == spec.has("mean"):
        raise ValueError(f"give either 'mean' or '{key}'")
    return _positive(spec, key) if spec.has(key) else _positive(spec, "mean") / mean_at_scale_1


def _truncated(cdf: _Function, quantile: _Function, low: float, high: float) -> Distribution:
    """The part of a continuous distribution that lies between two bounds."""
    if low == high:
        return constant(low)
    start = cdf(np.float64(low))
    mass = cdf(np.float64(high)) - start
    if math.isnan(mass):
        raise OverflowError
    if mass <= _LEAST_MASS:
        raise ValueError("it has next to no values between min and max")

    def quantile_within(shares: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values: Floats = np.clip(quantile(start + mass * shares), low, high)
        return values

    if not np.isfinite(quantile_within(np.array([1 - 1e-12]))).all():
        raise OverflowError
    return Distribution(quantile_within)


def _from_scipy(name: str, low: float, high: float, **parameters: float) -> Distribution:
    from scipy import stats  # it takes a second to import

    law = getattr(stats, name)
    return _truncated(partial(law.cdf, **parameters), partial(law.ppf, **parameters), low, high)


def _gamma(spec: Fields, low: float, high: float) -> Distribution:
    shape = _positive(spec, "shape")
    return _from_scipy("gamma", low, high, a=shape, scale=_scale(spec, "scale", shape))


def _lognormal(spec: Fields, low: float, high: float) -> Distribution:
    sigma = _number(spec, "sigma")
    median = _scale(spec, "median", math.exp(sigma**2 / 2))
    if not sigma:
        return _chosen(np.array([median]), np.ones(1), low, high)
    return _from_scipy("lognorm", low, high, s=sigma, scale=median)


def _normal(spec: Fields, low: float, high: float) -> Distribution:
    mean, std = _number(spec, "mean"), _number(spec, "std")
    if not std:
        return _chosen(np.array([mean]), np.ones(1), low, high)
    return _from_scipy("norm", low, high, loc=mean, scale=std)


def _uniform(spec: Fields, low: float, high: float) -> Distribution:
    width = _number(spec, "max") - low
    return Distribution(lambda shares: low + width * shares)


# SciPy's versions of the next four round the last digit differently, which would change the
# workload that a published seed stands for.


def _pareto(spec: Fields, low: float, high: float) -> Distribution:
    shape, least = _positive(spec, "shape"), _positive(spec, "min")
    return _truncated(
        lambda x: 1 - (least / x) ** shape, lambda p: least * (1 - p) ** (-1 / shape), low, high
    )


def _log_uniform(spec: Fields, low: float, high: float) -> Distribution:
    span = math.log(_positive(spec, "max")) - math.log(_positive(spec, "min"))
    return _truncated(lambda x: np.log(x / low) / span, lambda p: low * np.exp(span * p), low, high)


def _exponential(spec: Fields, low: float, high: float) -> Distribution:
    return _weibull_with(1.0, _positive(spec, "mean"), low, high)


def _weibull(spec: Fields, low: float, high: float) -> Distribution:
    from scipy.special import gamma

    shape = _positive(spec, "shape")
    return _weibull_with(shape, _scale(spec, "scale", gamma(1 + 1 / shape)), low, high)


def _weibull_with(shape: float, scale: float, low: float, high: float) -> Distribution:
    return _truncated(
        lambda x: -np.expm1(-((x / scale) ** shape)),
        lambda p: scale * (-np.log1p(-p)) ** (1 / shape),
        low,
        high,
    )


def _constant(spec: Fields, low: float, high: float) -> Distribution:
    return _chosen(np.array([_number(spec, "value")]), np.ones(1), low, high)


def _powers_of_two(spec: Fields, low: float, high: float) -> Distribution:
    exponents = np.arange(math.frexp(_positive(spec, "max"))[1], dtype=float)
    return _chosen(2**exponents, _positive(spec, "ratio", 1.0) ** exponents, low, high)


def _choice(spec: Fields, low: float, high: float) -> Distribution:
    values = _numbers(spec.get("values"), "values")
    weights = _numbers(spec.get("weights") or [1] * len(values), "weights")
    if len(weights) != len(values):
        raise ValueError(f"it has {len(values)} values, but {len(weights)} weights")
    return _chosen(values, weights, low, high)


def _chosen(values: Floats, weights: Floats, low: float, high: float) -> Distribution:
    kept = (low <= values) & (values <= high) & (weights > 0)
    if not kept.any():
        raise ValueError("it has no value between min and max with a weight above 0")
    if np.isinf(weights).any():
        raise OverflowError
    return weighted(values[kept], weights[kept])


_READERS: dict[str, Callable[[Fields, float, float], Distribution]] = {
    "constant": _constant,
    "uniform": _uniform,
    "log_uniform": _log_uniform,
    "exponential": _exponential,
    "lognormal": _lognormal,
    "weibull": _weibull,
    "gamma": _gamma,
    "normal": _normal,
    "pareto": _pareto,
    "powers_of_two": _powers_of_two,
    "choice": _choice,
}
