"""Job mixes that papers give as shares of jobs and of node-hours, by size and by run time.

A few wide jobs hold much of the node-hours, so independent draws would miss the shares by far.
Instead each bin gets its quota of sizes and of run times, and the two are paired at random. Then
jobs trade run times, which leaves the quotas alone, until the node-hours agree as well. Where
jobs are too few for that, single values are drawn anew within their bins.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from elastisim_py.workloads.distributions import Floats, weighted
from elastisim_py.workloads.generators.batch.draws import Basis, Draws

_HOUR = 3600
_AIM = 0.002
_PROMISED_OF_JOBS, _PROMISED_OF_HOURS = 0.01, 0.03
_MOST_ROUNDS = 2000
_ROUNDS_OF_TRADES_ALONE = 200
_BATCH = 20_000


class _Bin(NamedTuple):
    """Above `low` and up to `high`, with a density of x^`exponent`. The shares are in percent."""

    low: float
    high: float
    jobs: float
    node_hours: float
    exponent: float = 0.0


class Preset(NamedTuple):
    nodes: int
    gpus_per_node: int
    sizes: list[_Bin]
    run_times: list[_Bin]


PRESETS = {
    # Table 3 of Sencan et al., "Analyzing GPU Utilization in HPC Workloads", PEARC '25. The
    # exponents are ours: they give the means and standard deviations of its Table 2.
    "perlmutter": Preset(
        nodes=1536,
        gpus_per_node=4,
        sizes=[
            _Bin(0, 1, 80.12, 17.80),
            _Bin(1, 4, 13.28, 21.35),
            _Bin(4, 16, 4.33, 22.54),
            _Bin(16, 64, 1.85, 21.59),
            _Bin(64, 128, 0.28, 9.58),
            _Bin(128, 1536, 0.15, 7.14, -2.29),
        ],
        run_times=[
            _Bin(10, 1 * _HOUR, 78.30, 12.24, -0.55),
            _Bin(1 * _HOUR, 3 * _HOUR, 11.32, 20.54, 3.11),
            _Bin(3 * _HOUR, 6 * _HOUR, 3.80, 15.06, 3.11),
            _Bin(6 * _HOUR, 12 * _HOUR, 3.98, 25.03, 3.11),
            _Bin(12 * _HOUR, 24 * _HOUR, 2.60, 27.14, 3.11),
        ],
    ),
}


class _Axis:
    """Values for all jobs, and for each a row that marks its bin."""

    def __init__(
        self,
        bins: list[_Bin],
        quantile: Callable[[_Bin, Floats], Floats],
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self._bins, self._quantile = bins, quantile
        of_jobs = _shares([each.jobs for each in bins])
        quotas = _quotas(of_jobs, count)
        self.job_error = float(abs(quotas / count - of_jobs).max())
        self.targets = _shares([each.node_hours for each in bins])
        strata = ((np.arange(quota) + 1 - rng.random(quota)) / quota for quota in quotas)
        order = rng.permutation(count)
        self.values = np.concatenate(list(map(quantile, bins, strata)))[order]
        self.marks = np.eye(len(bins), dtype=bool).repeat(quotas, axis=0)[order]

    def draw_like(self, jobs: np.ndarray, rng: np.random.Generator) -> Floats:
        """Other values from the same bins."""
        values = np.empty(len(jobs))
        for within, marked in zip(self._bins, self.marks[jobs].T, strict=True):
            values[marked] = self._quantile(within, 1 - rng.random(marked.sum()))
        return values


def draw_preset(preset: Preset, draws: Draws, nodes: int | None, gpus: int | None) -> Basis:
    """`nodes` and `gpus` are the machine's, if one is named."""
    nodes, rng, notes = nodes or preset.nodes, draws.stream("preset"), []
    bins = [each._replace(high=min(each.high, nodes)) for each in preset.sizes if each.low < nodes]
    if len(bins) < len(preset.sizes):
        notes.append(
            f"the preset's sizes above {nodes} are left out, and the others fill their share"
        )
    sizes = _Axis(bins, _size_at, draws.jobs, rng)
    run_times = _Axis(preset.run_times, _run_time_at, draws.jobs, rng)
    of_hours = _Pairing(sizes, run_times, rng).fit()
    of_jobs = max(sizes.job_error, run_times.job_error)
    if of_jobs > _PROMISED_OF_JOBS or of_hours > _PROMISED_OF_HOURS:
        notes.append(
            f"{draws.jobs} jobs on {nodes} nodes miss the preset's shares of jobs by up to "
            f"{100 * of_jobs:.1f} points, and of node-hours by up to {100 * of_hours:.1f}"
        )
    gpus = preset.gpus_per_node if gpus is None else min(gpus, preset.gpus_per_node)
    return Basis(nodes, "node", sizes.values, run_times.values, gpus, notes=tuple(notes))


def _shares(percentages: list[float]) -> Floats:
    return np.array([percentage / sum(percentages) for percentage in percentages])


def _quotas(shares: Floats, count: int) -> np.ndarray:
    """By largest remainders. A bin needs one job, or it could not have its node-hours."""
    exact = shares * count
    quotas: np.ndarray = np.maximum(exact.astype(int), count >= len(shares))
    while missing := count - quotas.sum():
        if missing > 0:
            quotas[np.argmax(exact - quotas)] += 1
        else:
            quotas[np.argmax(np.where(quotas > 1, quotas - exact, -np.inf))] -= 1
    return quotas


def _size_at(within: _Bin, shares: Floats) -> Floats:
    sizes = np.arange(within.low + 1, within.high + 1, dtype=float)
    return weighted(sizes, sizes**within.exponent).quantile(1 - shares)


def _run_time_at(within: _Bin, shares: Floats) -> Floats:
    power = within.exponent + 1
    low, high = within.low**power, within.high**power
    seconds: Floats = np.ceil((low + (high - low) * shares) ** (1 / power))
    return seconds.clip(within.low + 1, within.high)


class _Pairing:
    """Moves towards the shares of node-hours, by steps that keep the number of jobs in each bin."""

    def __init__(self, sizes: _Axis, times: _Axis, rng: np.random.Generator) -> None:
        self._sizes, self._times, self._rng = sizes, times, rng
        self._count = len(sizes.values)
        self._targets = np.append(sizes.targets, times.targets)
        work = sizes.values * times.values
        self._sums = np.array([work[marked].sum() for marked in (*sizes.marks.T, *times.marks.T)])

    def fit(self) -> float:
        """Returns the greatest error that is left in a share."""
        for round_number in range(_MOST_ROUNDS):
            if (error := float(abs(self._errors(self._sums)).max())) < _AIM:
                break
            self._trade_run_times()
            if round_number >= _ROUNDS_OF_TRADES_ALONE:
                self._draw_anew(self._sizes if round_number % 2 else self._times)
        return error

    def _trade_run_times(self) -> None:
        a, b = self._rng.choice(self._count, (2, min(self._count // 2, _BATCH)), replace=False)
        taken = self._take(
            self._work(a, b) + self._work(b, a) - self._work(a, a) - self._work(b, b)
        )
        a, b = a[taken], b[taken]
        for column in (self._times.values, self._times.marks):
            column[a], column[b] = column[b], column[a]

    def _draw_anew(self, axis: _Axis) -> None:
        jobs = self._rng.choice(self._count, min(self._count, _BATCH), replace=False)
        values = axis.draw_like(jobs, self._rng)
        taken = self._take(self._work(jobs, jobs) * (values / axis.values[jobs] - 1)[:, None])
        axis.values[jobs[taken]] = values[taken]

    def _work(self, jobs: np.ndarray, timed_as: np.ndarray) -> Floats:
        """What each job adds to each bin, with the run time of another."""
        marks = np.hstack([self._sizes.marks[jobs], self._times.marks[timed_as]])
        work: Floats = marks * (self._sizes.values[jobs] * self._times.values[timed_as])[:, None]
        return work

    def _take(self, changes: Floats) -> np.ndarray:
        """Of the changes that each lower the cost, as many as lower it most together."""
        helpful = np.flatnonzero(self._cost(self._sums + changes) < self._cost(self._sums))
        outcomes = np.cumsum(np.vstack([self._sums, changes[helpful]]), axis=0)
        best = np.argmin(self._cost(outcomes))
        self._sums = outcomes[best]
        return helpful[:best]

    def _errors(self, sums: Floats) -> Floats:
        totals = sums.sum(axis=-1, keepdims=True) / 2  # each job counts on both axes
        errors: Floats = sums / totals - self._targets
        return errors

    def _cost(self, sums: Floats) -> Floats:
        costs: Floats = np.square(self._errors(sums)).sum(axis=-1)
        return costs
