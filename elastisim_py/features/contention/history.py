"""The bytes that jobs have put on shared links, period by period.

The length of a run is not known beforehand. So whenever there are too many periods, each two
become one.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable

from elastisim_py.features.contention.tables import LINK_LOADS, LINK_USAGE, OTHER_JOBS
from elastisim_py.model.records import Sink
from elastisim_py.resources.demands import Constraint, Demand, Tenant

MOST_PERIODS = 128
BUSIEST_LINKS = 32
BUSIEST_JOBS = 16  # on one link in one period
_FIRST_PERIOD = 2.0**-10
_NEGLIGIBLE = 1e-9  # of a link's bandwidth: rounding at the border of a period


class _Series:
    """The `runs` of a demand in each period. One run puts the `weights` on links."""

    def __init__(self, tenant: Tenant, weights: list[tuple[Constraint, float]]) -> None:
        self.job = tenant.job
        self.shares_nodes = tenant.shares_nodes
        self.weights = weights
        self.runs: defaultdict[int, float] = defaultdict(float)


class LinkHistory:
    """Takes the progress of transfers in the present period, and in the end writes the tables."""

    def __init__(self) -> None:
        self._length = _FIRST_PERIOD
        self._period = 0
        self._series: dict[Hashable, _Series] = {}

    @property
    def end_of_period(self) -> float:
        return (self._period + 1) * self._length

    def add(self, demand: Demand, runs: float) -> None:
        job = demand.tenant.job
        if demand.is_for_one_use:  # there can be millions, so they are summed by link
            for use in demand.uses:
                key = job, use.constraint
                if key not in self._series:
                    self._series[key] = _Series(demand.tenant, [(use.constraint, 1.0)])
                self._series[key].runs[self._period] += runs * use.weight
            return
        if demand.number not in self._series:
            weights = [(use.constraint, use.weight * use.count) for use in demand.uses]
            self._series[demand.number] = _Series(demand.tenant, weights)
        self._series[demand.number].runs[self._period] += runs

    def next_period(self) -> None:
        self._period += 1
        if self._period == MOST_PERIODS:
            self._period, self._length = MOST_PERIODS // 2, 2 * self._length
            for series in self._series.values():
                halves, series.runs = series.runs, defaultdict(float)
                for period, runs in halves.items():
                    series.runs[period // 2] += runs

    def write(self, sink: Sink, end: float) -> None:
        """`end` is that of the run."""
        users: defaultdict[Constraint, list[tuple[_Series, float]]] = defaultdict(list)
        for series in self._series.values():
            for link, weight in series.weights:
                if link.is_shared_link or (link.is_link and series.shares_nodes):
                    users[link].append((series, weight))
        carried = {
            link: math.fsum(weight * sum(series.runs.values()) for series, weight in listed)
            for link, listed in users.items()
        }
        links = sorted(
            (link for link in users if carried[link] and end),
            key=lambda link: (-_rounded(carried[link] / link.capacity), link.name),
        )
        rows = []
        for rank, link in enumerate(links):
            periods = self._utilizations(link, users[link])
            peak = max(sum(by_job.values()) for by_job in periods.values())
            jobs = len({series.job for series, _ in users[link]})
            mean = carried[link] / link.capacity / end
            sink.add_row(LINK_USAGE, link.name, link.capacity, jobs, carried[link], mean, peak)
            if rank < BUSIEST_LINKS:
                for period, by_job in periods.items():
                    rows += [(period, rank, *entry) for entry in _busiest(by_job)]
        for period, rank, job, utilization in sorted(rows):
            start, stop = period * self._length, (period + 1) * self._length
            sink.add_row(LINK_LOADS, start, stop, links[rank].name, job, utilization)

    def _utilizations(
        self, link: Constraint, users: list[tuple[_Series, float]]
    ) -> dict[int, dict[int, float]]:
        """By period and job."""
        periods: defaultdict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for series, weight in users:
            for period, runs in series.runs.items():
                periods[period][series.job] += runs * weight / link.capacity / self._length
        return periods


def _busiest(by_job: dict[int, float]) -> list[tuple[int, float]]:
    entries = [entry for entry in by_job.items() if entry[1] > _NEGLIGIBLE]
    entries.sort(key=lambda entry: (-_rounded(entry[1]), entry[0]))
    if rest := entries[BUSIEST_JOBS:]:
        entries[BUSIEST_JOBS:] = [(OTHER_JOBS, math.fsum(share for _, share in rest))]
    return entries


def _rounded(value: float) -> float:
    """So that rounding does not decide the order of equals."""
    return float(f"{value:.7g}")
