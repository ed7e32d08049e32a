"""Central scheduling, after Rumley et al.: rank 0 computes nothing, and knows who is idle.

Graphs enter there. A worker that finds sub-tasks starts on those that it keeps, and asks for
helpers for the others. It counts as active until it has sent back the result of what it was given.
"""

from __future__ import annotations

from collections import Counter
from functools import partial
from heapq import heappop, heappush, nsmallest
from itertools import islice

from elastisim_py.features.graphs.engine.dynamic import Dynamic, Item, Worker
from elastisim_py.features.graphs.engine.graph_run import Flight, GraphRun

SCHEDULER = 0


class Central(Dynamic):
    def __init__(self, run: GraphRun) -> None:
        super().__init__(run)
        self.idle = dict.fromkeys(run.workers)  # the longest idle first
        self._queue: list[tuple[int, int, Flight]] = []
        self._requests: Counter[int] = Counter()  # by rank, those not yet answered

    def choose(self, asker: int, number: int) -> list[int]:
        return list(islice(self.idle, number))

    def admit(self, flight: Flight) -> None:
        self._enqueue([(flight, step) for step in flight.graph.sources])

    def found(self, worker: Worker, items: list[Item]) -> None:
        keep = self.run.task.keep if len(self.run.workers) > 1 else len(items)
        worker.ready.extend(reversed(items[:keep]))
        if offered := items[keep:]:
            self._requests[worker.rank] += 1
            self.run.signal(worker.rank, SCHEDULER, partial(self._allocate, worker, offered))

    def ran_dry(self, worker: Worker) -> None:
        if not (worker.open or self._requests[worker.rank]):
            self.run.signal(worker.rank, SCHEDULER, partial(self._flag_idle, worker.rank))

    def ended(self, worker: Worker, flight: Flight) -> None:
        complete = partial(self.run.complete, flight)
        self.run.send(worker.rank, SCHEDULER, flight.graph.result, complete, "result")

    def _claim(self, asker: int, number: int) -> list[Worker]:
        ranks = self.choose(asker, number)
        for rank in ranks:
            del self.idle[rank]
        return [self.workers[rank] for rank in ranks]

    def _enqueue(self, items: list[Item]) -> None:
        for flight, step in items:
            heappush(self._queue, (flight.number, step, flight))
        for worker in self._claim(SCHEDULER, len(self._queue)) if self._queue else ():
            _, step, flight = heappop(self._queue)
            self.hand_over(SCHEDULER, worker, [(flight, step)])

    def _flag_idle(self, rank: int) -> None:
        self.idle[rank] = None
        self._enqueue([])

    def _allocate(self, worker: Worker, offered: list[Item]) -> None:
        helpers = self._claim(worker.rank, len(offered))
        if not offered[0][0].graph.is_tree:
            # Nobody waits for a DAG's vertex as a parent does, so it can wait for the next helper.
            self._enqueue(offered[len(helpers) :])
            offered = offered[: len(helpers)]
        self.run.signal(SCHEDULER, worker.rank, partial(self._delegate, worker, offered, helpers))

    def _delegate(self, worker: Worker, offered: list[Item], helpers: list[Worker]) -> None:
        self._requests[worker.rank] -= 1
        for helper, item in zip(helpers, offered, strict=False):
            self.hand_over(worker.rank, helper, [item])
        self.take(worker, offered[len(helpers) :][::-1])


class Nearest(Central):
    """Helpers by the latency from the worker that asks, then by the number of links."""

    def choose(self, asker: int, number: int) -> list[int]:
        if self.run.fabric.common:
            return super().choose(asker, number)
        return nsmallest(number, self.idle, key=partial(self.run.fabric.path, asker))
