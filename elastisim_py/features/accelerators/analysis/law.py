"""The scaling law and the bounds on drain time of Alasandagutti et al. (docs/accelerators.md)."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from elastisim_py.features.accelerators.model import AcceleratorMode


class JobTimes(NamedTuple):
    """The paper's s, a and c. `held` is a + c, less any time that a resize left the job without."""

    startup: float
    accelerator: float
    classical: float
    held: float


class Bounds(NamedTuple):
    """No drain time is below the first two. One may well be above `upper_estimate`."""

    longest_job: float
    lower_bound: float
    upper_estimate: float


def gamma_of(time_with_one: float, time_with_two: float) -> float:
    """(2S - 2) / S for the speed-up S."""
    return 2 * (1 - time_with_two / time_with_one)


def _within_law(gamma: float) -> float:
    """Beyond 1 the law would give negative times, and below 0 a loss from every accelerator."""
    return min(1.0, max(0.0, gamma))


def gamma_of_mix(parts: Iterable[tuple[float, float]]) -> float:
    """From each part's share, in any unit, and its gamma."""
    shares, gammas = zip(*parts, strict=True)
    return fmean(gammas, [share / max(shares) for share in shares])


def speedup(gamma: float, count: int) -> float:
    gamma = _within_law(gamma)
    return count / ((1 - gamma) * count + gamma)


def diminishing_returns(gamma: float, epsilon: float) -> float:
    """The count from which one more gains less than the factor 1 + `epsilon`.

    This is the paper's equation 2 with a rational numerator, so that it holds at gamma = 1 too.
    """
    gamma = _within_law(gamma)
    return 2 * gamma / (epsilon + math.sqrt(epsilon * (epsilon + 4 * gamma * (1 - gamma))))


def drain_bounds(jobs: Sequence[JobTimes], count: int, mode: AcceleratorMode) -> Bounds:
    """For jobs that all run from the start. Those with the shortest start-up are first in line."""
    graham = 2 - 1 / count
    longest = max(job.startup + job.accelerator + job.classical for job in jobs)
    if mode is AcceleratorMode.EXCLUSIVE:
        first = sorted(job.startup for job in jobs if job.held)[:count]
        lower = math.fsum([*first, *(job.held for job in jobs)]) / count
        return Bounds(longest, lower, graham * lower)
    lower = math.fsum(job.accelerator for job in jobs) / count
    classical = max(job.startup + job.classical for job in jobs)
    return Bounds(longest, lower, classical + graham * lower)
