"""HEFT (Topcuoglu, Hariri and Wu, 2002).

Steps are taken by falling upward rank: the longest way to the end, at mean costs. Each goes to the
worker on which it would end first, into a gap if one fits. The plan knows no contention.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from statistics import fmean
from typing import NamedTuple

from elastisim_py.features.graphs.engine.fabric import Fabric
from elastisim_py.features.graphs.graph import Graph, Step

# Without a limit, planning would take the square of the vertices.
MOST_GAPS_TRIED = 32


class Slot(NamedTuple):
    step: int
    rank: int
    start: float
    end: float


class _Calendar:
    """A worker's free times. The last of them never ends."""

    __slots__ = ("_ends", "_starts")

    def __init__(self) -> None:
        self._starts = [0.0]
        self._ends = [math.inf]

    def first_fit(self, ready: float, seconds: float) -> float:
        starts, ends = self._starts, self._ends
        if ready >= starts[-1]:
            return ready
        first = bisect_left(ends, ready + seconds)
        for gap in range(first, min(len(ends), first + MOST_GAPS_TRIED)):
            if (start := max(ready, starts[gap])) + seconds <= ends[gap]:
                return start
        return starts[-1]

    def book(self, start: float, end: float) -> None:
        gap = bisect_left(self._ends, end)
        before, after = (self._starts[gap], start), (end, self._ends[gap])
        left = [span for span in (before, after) if span[0] < span[1]]
        self._starts[gap : gap + 1] = [span[0] for span in left]
        self._ends[gap : gap + 1] = [span[1] for span in left]


class Planner:
    """Plans one graph after another, each around those before it."""

    def __init__(self, speeds: Sequence[float], fabric: Fabric) -> None:
        self._speeds = speeds
        self._fastest = max(speeds)
        self._mean_speed = 1 / fmean(1 / speed for speed in speeds) if all(speeds) else 0.0
        self._fabric = fabric
        self._mean_path = fabric.mean_path()
        self._calendars = [_Calendar() for _ in speeds]
        # Ties go to the workers after those of the last graph, which leaves slack in a stream.
        self._first = 0

    def plan(self, graph: Graph, arrival: float) -> Iterator[Slot]:
        """Each step's slot, after those of its inputs."""
        slots: dict[int, Slot] = {}
        for index in self._by_upward_rank(graph):
            slot = slots[index] = self._best_slot(graph, index, slots, arrival)
            self._calendars[slot.rank].book(slot.start, slot.end)
            yield slot
        size = len(self._speeds)
        last = max((slot.rank - self._first) % size for slot in slots.values())
        self._first = (self._first + last + 1) % size

    def _by_upward_rank(self, graph: Graph) -> list[int]:
        ranks, transfer = [0.0] * len(graph.steps), self._mean_path.seconds
        for index in reversed(range(len(ranks))):
            onward = [transfer(size) + ranks[child] for child, size in graph.outputs[index]]
            own = graph.seconds(graph.steps[index].work, self._mean_speed)
            ranks[index] = own + max(onward, default=0.0)
        return sorted(range(len(ranks)), key=ranks.__getitem__, reverse=True)

    def _best_slot(self, graph: Graph, index: int, slots: dict[int, Slot], arrival: float) -> Slot:
        step = graph.steps[index]
        inputs = [(slots[source], size) for source, size in step.inputs]
        best = Slot(index, -1, math.inf, math.inf)

        def consider(rank: int, ready: float) -> None:
            nonlocal best
            seconds = graph.seconds(step.work, self._speeds[rank])
            start = self._calendars[rank].first_fit(ready, seconds)
            if start + seconds < best.end:
                best = Slot(index, rank, start, start + seconds)

        path, common = self._fabric.path, self._fabric.common
        for rank in self._special_ranks(step, slots):
            arrivals = [slot.end + path(slot.rank, rank).seconds(size) for slot, size in inputs]
            consider(rank, max(arrivals, default=arrival))
        if common and step.home < 0:
            # Everywhere else the inputs arrive at one time, so the search can end early.
            ready = max([slot.end + common.seconds(size) for slot, size in inputs], default=arrival)
            soonest = ready + graph.seconds(step.work, self._fastest)
            for rank in self._all_ranks():
                if best.end <= soonest:
                    break
                consider(rank, ready)
        return best

    def _special_ranks(self, step: Step, slots: dict[int, Slot]) -> Iterable[int]:
        """The candidates for which the arrival of the inputs must be worked out one by one."""
        if step.home >= 0:
            return [slots[step.home].rank]
        holders = dict.fromkeys(slots[source].rank for source, _ in step.inputs)
        return holders if self._fabric.common else chain(holders, self._all_ranks())

    def _all_ranks(self) -> Iterator[int]:
        return chain(range(self._first, len(self._speeds)), range(self._first))
