"""When jobs arrive.

Gaps are drawn on a steady clock, which a daily cycle makes run faster by day than by night. So the
cycle keeps the mean rate, and exponential gaps give a Poisson process of varying rate.
"""

from __future__ import annotations

import math

import numpy as np

from elastisim_py.formats.fields import Fields, as_number
from elastisim_py.workloads.distributions import Floats
from elastisim_py.workloads.generators.batch.draws import Basis, Draws

DAY = 86400.0
DEFAULT_LOAD = 0.8


class DailyCycle:
    """`rates` are relative, for equal parts of the day from midnight on."""

    def __init__(self, rates: Floats) -> None:
        self._times = np.linspace(0, DAY, len(rates) + 1)
        passed = np.cumsum(np.append(0, rates / rates.max()))
        self._steady = passed / passed[-1] * DAY

    def to_steady(self, times: Floats) -> Floats:
        return _within_days(times, self._times, self._steady)

    def from_steady(self, times: Floats) -> Floats:
        return _within_days(times, self._steady, self._times)


def _within_days(times: Floats, marks: Floats, other_marks: Floats) -> Floats:
    days, rest = np.divmod(times, DAY)
    moved: Floats = days * DAY + np.interp(rest, marks, other_marks)
    return moved


def draw_arrivals(draws: Draws, basis: Basis, work: float, nodes: int | None) -> Floats:
    """`work` is the node-seconds of all jobs. Time 0 is a midnight."""
    spec = draws.spec
    cycle = DailyCycle(_read_rates(spec, basis.cycle))
    poisson = draws.stream("interarrival").exponential(size=draws.jobs)
    gaps = draws.column("interarrival", poisson if basis.gaps is None else basis.gaps)
    steady = np.cumsum(np.append(0, gaps[1:]))
    if spec.has("load") or not (spec.has("interarrival") or basis.gaps is not None):
        load = spec.number("load", DEFAULT_LOAD, least=1e-6)
        if nodes is None:
            spec.refuse("arrivals that follow a load need the machine's size: give 'nodes'")
        elif steady[-1]:
            end = cycle.from_steady(np.zeros(1)) + work / (nodes * load)
            steady *= cycle.to_steady(end) / steady[-1]
        elif draws.jobs > 1:
            spec.refuse("all jobs arrive at once, so they cannot follow a load", "interarrival")
    return cycle.from_steady(steady)


def _read_rates(spec: Fields, otherwise: Floats | None) -> Floats:
    flat = np.ones(1)
    if not spec.has("daily_cycle"):
        return flat if otherwise is None else otherwise
    if isinstance(spec.get("daily_cycle"), dict) and (wave := spec.child("daily_cycle")):
        amplitude, peak = wave.number("amplitude"), wave.number("peak_hour", 14.0)
        if amplitude > 1 or peak > 24:
            wave.refuse("amplitude is from 0 to 1, and peak_hour from 0 to 24")
        wave.refuse_unknown_keys(wave.values)
        hours = (np.arange(24 * 60) + 0.5) / 60
        return 1 + min(amplitude, 1) * np.cos(math.tau * (hours - peak) / 24)
    listed = spec.get("daily_cycle")
    rates = np.array([as_number(rate) for rate in listed] if isinstance(listed, list) else [])
    if rates.any() and np.all((rates >= 0) & (rates < math.inf)):
        return rates
    spec.refuse("expected {amplitude: A, peak_hour: H} or a list of rates", "daily_cycle")
    return flat
