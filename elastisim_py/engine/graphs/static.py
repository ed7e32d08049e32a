"""Static placement: each worker runs its steps in the planned order, as their inputs arrive."""

from __future__ import annotations

from functools import partial
from heapq import heappop, heappush
from itertools import count

from elastisim_py.engine.graphs.heft import Planner
from elastisim_py.engine.graphs.pool import Flight, Pool
from elastisim_py.model.task_graph import Part


class Static:
    """All workers follow one order, in which each step is after its inputs, so none deadlocks."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._planner = Planner(pool.speeds, pool.fabric)
        self._agendas: list[list[tuple[float, float, int, Flight, int]]] = [
            [] for _ in pool.workers
        ]
        self._busy: set[int] = set()
        self._sequence = count()

    def admit(self, flight: Flight) -> None:
        arrival = self._pool.task.arrivals[flight.number].time
        for step, rank, start, end in self._planner.plan(flight.graph, arrival):
            flight.ranks[step] = rank
            heappush(self._agendas[rank], (start, end, next(self._sequence), flight, step))
        for step in flight.graph.sources:
            self._go_on(flight.ranks[step])

    def _go_on(self, rank: int) -> None:
        if rank not in self._busy and (agenda := self._agendas[rank]):
            flight, step = agenda[0][3:]
            if not flight.missing[step]:
                heappop(agenda)
                self._busy.add(rank)
                self._pool.compute(rank, flight, step, partial(self._has_run, rank, flight, step))

    def _has_run(self, rank: int, flight: Flight, step: int) -> None:
        graph, kind = flight.graph, "data"
        if graph.is_tree:
            kind = "descriptor" if graph.steps[step].part is Part.INIT else "result"
        for child, size in graph.outputs[step]:
            if size:
                deliver = partial(self._deliver, flight, child)
                self._pool.send(rank, flight.ranks[child], size, deliver, kind)
            else:
                self._deliver(flight, child)
        self._busy.remove(rank)
        self._go_on(rank)
        if not flight.steps_left:
            self._pool.complete(flight)

    def _deliver(self, flight: Flight, step: int) -> None:
        if flight.deliver(step):
            self._go_on(flight.ranks[step])
