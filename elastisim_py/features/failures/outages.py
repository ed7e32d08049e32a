"""The outages of a run. They depend on nothing that happens in it."""

from __future__ import annotations

import hashlib
import heapq
import math
import random
from collections.abc import Iterator
from itertools import count, starmap
from operator import attrgetter

from elastisim_py.core.outages import Outage
from elastisim_py.execution.extension import Extension
from elastisim_py.features.failures.settings import Failures, FailureSettings, Replay
from elastisim_py.model.platform import StateProfile
from elastisim_py.model.settings import Scenario


class NodeFailures(Extension):
    """Merges the sources of outages, each of which is in the order of its starts."""

    observes = False

    def __init__(self, sources: list[Iterator[Outage]]) -> None:
        self._sources = sources

    def outages(self) -> Iterator[Outage]:
        return heapq.merge(*self._sources, key=attrgetter("start"))


def for_scenario(scenario: Scenario) -> NodeFailures | None:
    sources: list[Iterator[Outage]] = []
    failures = scenario.settings.of(FailureSettings).failures
    if failures and failures.mtbf:
        sources.append(random_outages(failures, len(scenario.platform.nodes)))
    if replayed := scenario.settings.of(Replay).outages:
        sources.append(starmap(Outage, replayed))
    if profiles := scenario.platform.state_profiles:
        for number, node in enumerate(scenario.platform.nodes):
            if node.name in profiles:
                sources.append(profile_outages(number, profiles[node.name]))
    return NodeFailures(sources) if sources else None


def profile_outages(node: int, profile: StateProfile) -> Iterator[Outage]:
    """A node is on until its profile first says otherwise."""
    keeps_changing = profile.period and len({is_on for _, is_on in profile.changes}) > 1
    off_since: float | None = None
    for cycle in count() if keeps_changing else [0]:
        for offset, is_on in profile.changes:
            time = cycle * profile.period + offset
            if off_since is None and not is_on:
                off_since = time
            elif off_since is not None and is_on:
                yield Outage(node, off_since, time)
                off_since = None
    if off_since is not None:
        yield Outage(node, off_since, math.inf)


def random_outages(failures: Failures, nodes: int) -> Iterator[Outage]:
    """Each node is up for Weibull times. At 0 all are up, and of the ages that they have by chance.

    A node's draws depend only on the seed and its number, so runs with another MTBF, repair time
    or number of nodes are still paired.
    """
    assert failures.mtbf is not None
    seed, power = failures.seed or 0, 1 / failures.shape
    scale = failures.mtbf / math.gamma(1 + power)
    # What is left of a Weibull gap at a random moment is a power of a gamma variate.
    first = random.Random(f"failures {seed}")
    due = [(scale * first.gammavariate(power, 1) ** power, node, 1) for node in range(nodes)]
    heapq.heapify(due)
    while due[0][0] < math.inf:
        start, node, number = due[0]
        end = start + failures.repair
        yield Outage(node, start, end)
        gap = scale * _exponential(f"{seed} {node} {number}") ** power
        heapq.heapreplace(due, (end + gap, node, number + 1))


def _exponential(key: str) -> float:
    """A draw of mean 1. A generator for each node would take 2.5 kB of memory."""
    bits = int.from_bytes(hashlib.blake2b(key.encode(), digest_size=6).digest())
    return -math.log((bits + 0.5) / 2**48)
