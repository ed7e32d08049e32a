"""Each distribution against SciPy's, or against values worked by hand."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from elastisim_py.formats.fields import Fields
from elastisim_py.formats.findings import Findings
from elastisim_py.model.errors import InputError
from elastisim_py.workloads.distributions import read_distribution


def read(value, default=None):
    findings = Findings()
    distribution = read_distribution(Fields({"x": value}, "spec.yaml", "", findings), "x", default)
    findings.raise_errors()
    return distribution


def mean(distribution):
    return integrate.quad(lambda share: distribution.quantile(np.array([share]))[0], 0, 1)[0]


CONTINUOUS = [
    ("uniform", {"min": 2, "max": 50}, stats.uniform(2, 48)),
    ("Log-Uniform", {"min": 1, "max": 100}, stats.loguniform(1, 100)),
    ("exponential", {"mean": 5}, stats.expon(scale=5)),
    ("lognormal", {"median": 6, "sigma": 1.2}, stats.lognorm(1.2, scale=6)),
    ("log_normal", {"mean": 6, "sigma": 1}, stats.lognorm(1, scale=6 / math.sqrt(math.e))),
    ("weibull", {"shape": 0.7, "scale": 4}, stats.weibull_min(0.7, scale=4)),
    ("weibull", {"shape": 0.5, "mean": 8}, stats.weibull_min(0.5, scale=4)),
    ("gamma", {"shape": 3, "mean": 6}, stats.gamma(3, scale=2)),
    ("normal", {"mean": 4, "std": 4}, stats.truncnorm(-1, math.inf, 4, 4)),
    ("pareto", {"shape": 2.5, "min": 2}, stats.pareto(2.5, scale=2)),
]
SHARES = np.linspace(0, 0.999, 38)


@pytest.mark.parametrize(("name", "parameters", "reference"), CONTINUOUS)
def test_quantiles_and_mean(name, parameters, reference):
    distribution = read({"distribution": name, **parameters})
    assert distribution.quantile(SHARES) == pytest.approx(reference.ppf(SHARES), abs=1e-9)
    assert mean(distribution) == pytest.approx(reference.mean())
    sample = distribution.sample(np.random.default_rng(1), 5000)
    assert stats.kstest(sample, reference.cdf).pvalue > 0.01


@pytest.mark.parametrize(("name", "parameters", "reference"), CONTINUOUS)
def test_bounds_truncate(name, parameters, reference):
    distribution = read({"distribution": name, **parameters, "min": 3, "max": 9})
    low, high = reference.cdf([3, 9])
    assert distribution.quantile(SHARES) == pytest.approx(
        reference.ppf(low + (high - low) * SHARES)
    )
    assert mean(distribution) == pytest.approx(reference.expect(lb=3, ub=9, conditional=True))


def test_heavy_pareto_tails():
    unbounded = read({"distribution": "pareto", "shape": 1, "min": 1})
    assert unbounded.quantile(np.array([1 - 2**-30])) == pytest.approx([2**30])
    bounded = read({"distribution": "pareto", "shape": 1, "min": 1, "max": 2})
    assert mean(bounded) == pytest.approx(2 * math.log(2))


@pytest.mark.parametrize(
    ("value", "shares"),
    [
        (7, {7: 1}),
        ("1e3", {1000: 1}),
        ({"distribution": "constant", "value": 0}, {0: 1}),
        ({"distribution": "normal", "mean": 3, "std": 0}, {3: 1}),
        ({"distribution": "log_uniform", "min": 3, "max": 3}, {3: 1}),
        ([4, 1], {1: 0.5, 4: 0.5}),
        ({"distribution": "choice", "values": [8, 2, 5], "weights": [1, 3, 0]}, {2: 0.75, 8: 0.25}),
        ({"distribution": "powers_of_two", "min": 3, "max": 16}, dict.fromkeys([4, 8, 16], 1 / 3)),
        ({"distribution": "powers_of_two", "max": 7, "ratio": 0.5}, {1: 4 / 7, 2: 2 / 7, 4: 1 / 7}),
    ],
)
def test_discrete_values(value, shares):
    distribution = read(value)
    values, counts = np.unique(
        distribution.quantile((np.arange(84) + 0.5) / 84), return_counts=True
    )
    assert dict(zip(values, counts / 84, strict=True)) == pytest.approx(shares)


def test_defaults():
    assert mean(read(None, 0)) == 0
    assert mean(read(None, read([1, 3]))) == pytest.approx(2)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "'x' is missing"),
        (-1, "x: expected a number of at least 0"),
        ([], "must be a list of numbers"),
        ({"mean": 3}, "'distribution' is missing"),
        ({"distribution": "exponental"}, "did you mean 'exponential'"),
        ({"distribution": "exponential"}, "x: 'mean' is missing"),
        ({"distribution": "exponential", "mean": 0}, "mean must be above 0"),
        ({"distribution": "exponential", "mean": 1, "maxx": 2}, "did you mean 'max'"),
        ({"distribution": "exponential", "mean": 1, "min": 99}, "next to no values"),
        ({"distribution": "uniform", "min": 3, "max": 2}, "min is above max"),
        ({"distribution": "gamma", "shape": 1, "mean": 1, "scale": 1}, "either 'mean' or 'scale'"),
        ({"distribution": "lognormal", "median": 1, "sigma": 600}, "too extreme"),
        ({"distribution": "weibull", "scale": 1, "shape": 1e-5}, "too extreme"),
        ({"distribution": "pareto", "min": 1, "shape": 1e-3}, "too extreme"),
        ({"distribution": "powers_of_two", "min": 5, "max": 7}, "no value between"),
        ({"distribution": "choice", "values": [1, 2], "weights": [1]}, "2 values, but 1 weights"),
    ],
)
def test_faults(value, message):
    with pytest.raises(InputError, match=message) as raised:
        read(value)
    assert len(raised.value.problems) == 1
