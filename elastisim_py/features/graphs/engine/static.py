"""Static placement: each worker runs its steps in the planned order, as their inputs arrive.

Contention makes a plan late, and in a stream the delays would add up for ever. So a step whose time
has come may pass those of other graphs that still wait for data.
"""

from __future__ import annotations

from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from elastisim_py.features.graphs.engine.graph_run import Flight, GraphRun
from elastisim_py.features.graphs.engine.heft import Planner
from elastisim_py.features.graphs.graph import Part


class _Entry(NamedTuple):
    """Entries sort so that each step is after its inputs. Hence no two workers deadlock."""

    start: float
    end: float
    sequence: int
    flight: Flight
    step: int


class _Agenda:
    """A worker's steps that have not begun."""

    def __init__(self) -> None:
        self._all: list[_Entry] = []  # a heap, which still holds those that `_passed` others
        self._passed: set[int] = set()
        self._by_graph: dict[Flight, list[_Entry]] = {}  # heaps
        self._runnable: list[_Entry] = []  # a heap of those heaps' tops that have their inputs

    def add(self, entry: _Entry) -> None:
        heappush(self._all, entry)
        heappush(self._by_graph.setdefault(entry.flight, []), entry)

    def has_inputs(self, flight: Flight, step: int) -> None:
        if (first := self._by_graph[flight][0]).step == step:
            heappush(self._runnable, first)

    def take(self, time: float) -> _Entry | None:
        if not self._runnable:
            return None
        if self._runnable[0] is not self._all[0] and self._runnable[0].start > time:
            return None
        entry = heappop(self._runnable)
        self._passed.add(entry.sequence)
        while self._all and self._all[0].sequence in self._passed:
            self._passed.remove(heappop(self._all).sequence)
        own = self._by_graph[entry.flight]
        heappop(own)
        if not own:
            del self._by_graph[entry.flight]
        elif not entry.flight.missing[own[0].step]:
            heappush(self._runnable, own[0])
        return entry


class Static:
    def __init__(self, run: GraphRun) -> None:
        self._run = run
        self._planner = Planner(run.speeds, run.fabric)
        self._agendas = [_Agenda() for _ in run.workers]
        self._busy: set[int] = set()
        self._sequence = count()

    def admit(self, flight: Flight) -> None:
        arrival = self._run.task.arrivals[flight.number].time
        for step, rank, start, end in self._planner.plan(flight.graph, arrival):
            flight.ranks[step] = rank
            self._agendas[rank].add(_Entry(start, end, next(self._sequence), flight, step))
        for step in flight.graph.sources:
            self._agendas[flight.ranks[step]].has_inputs(flight, step)
        for step in flight.graph.sources:
            self._go_on(flight.ranks[step])

    def _go_on(self, rank: int) -> None:
        elapsed = self._run.horizon - self._run.began
        if rank not in self._busy and (entry := self._agendas[rank].take(elapsed)):
            self._busy.add(rank)
            flight, step = entry.flight, entry.step
            self._run.compute(rank, flight, step, partial(self._has_run, rank, flight, step))

    def _has_run(self, rank: int, flight: Flight, step: int) -> None:
        graph, kind = flight.graph, "data"
        if graph.is_tree:
            kind = "descriptor" if graph.steps[step].part is Part.INIT else "result"
        for child, size in graph.outputs[step]:
            if size:
                deliver = partial(self._deliver, flight, child)
                self._run.send(rank, flight.ranks[child], size, deliver, kind)
            else:
                self._deliver(flight, child)
        self._busy.remove(rank)
        self._go_on(rank)
        if not flight.steps_left:
            self._run.complete(flight)

    def _deliver(self, flight: Flight, step: int) -> None:
        if flight.deliver(step):
            self._agendas[flight.ranks[step]].has_inputs(flight, step)
            self._go_on(flight.ranks[step])
