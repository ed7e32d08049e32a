"""What the placements that decide at run time share: how a worker runs what it was given.

A worker goes depth first, and aggregates as soon as it can. It answers messages while it computes.
"""

from __future__ import annotations

from collections import deque
from functools import partial

from elastisim_py.features.graphs.engine.graph_run import Flight, GraphRun
from elastisim_py.features.graphs.graph import Part

Item = tuple[Flight, int]  # a step that can start


class Worker:
    """`ready` has its oldest step first. `open` counts its vertices that have yet to aggregate."""

    __slots__ = ("aggregations", "is_busy", "open", "rank", "ready")

    def __init__(self, rank: int) -> None:
        self.rank = rank
        self.is_busy = False
        self.ready: deque[Item] = deque()
        self.aggregations: list[Item] = []
        self.open = 0


class Dynamic:
    def __init__(self, run: GraphRun) -> None:
        self.run = run
        self.workers = [Worker(rank) for rank in range(run.workers.stop)]

    def found(self, worker: Worker, items: list[Item]) -> None:
        """The worker's last step has made these ready."""
        raise NotImplementedError

    def ran_dry(self, worker: Worker) -> None:
        raise NotImplementedError

    def ended(self, worker: Worker, flight: Flight) -> None:
        self.run.complete(flight)

    def hand_over(self, sender: int, receiver: Worker, items: list[Item]) -> None:
        size = sum(flight.graph.handover(step) for flight, step in items)
        self.run.send(
            sender, receiver.rank, size, partial(self.take, receiver, items), "descriptor"
        )

    def take(self, worker: Worker, items: list[Item]) -> None:
        worker.ready.extend(items)
        self.go_on(worker)

    def go_on(self, worker: Worker) -> None:
        if worker.is_busy or self.run.done:
            return
        if worker.aggregations or worker.ready:
            worker.is_busy = True
            self._start(worker, *(worker.aggregations or worker.ready).pop())
        else:
            self.ran_dry(worker)

    def _start(self, worker: Worker, flight: Flight, step: int) -> None:
        """A DAG's inputs can leave their nodes only now that it is known where they are needed."""
        then = partial(self._has_run, worker, flight, step)
        inputs = () if flight.graph.is_tree else flight.graph.steps[step].inputs
        with_data = [(flight.ranks[source], size) for source, size in inputs if size]
        flight.missing[step] = len(with_data) + 1

        def arrive() -> None:
            if flight.deliver(step):
                self.run.compute(worker.rank, flight, step, then)

        for holder, size in with_data:
            self.run.send(holder, worker.rank, size, arrive, "data")
        arrive()

    def _has_run(self, worker: Worker, flight: Flight, step: int) -> None:
        graph = flight.graph
        part, outputs = graph.steps[step].part, graph.outputs[step]
        worker.open += (part is Part.INIT) - (part is Part.AGGREGATE)
        if not flight.steps_left:
            self.ended(worker, flight)
        elif graph.is_tree and part is not Part.INIT:
            [(aggregation, size)] = outputs
            home = self.workers[flight.ranks[graph.steps[aggregation].home]]
            collect = partial(self._collect, home, flight, aggregation)
            self.run.send(worker.rank, home.rank, size, collect, "result")
        else:
            self.found(worker, [(flight, child) for child, _ in outputs if flight.deliver(child)])
        worker.is_busy = False
        self.go_on(worker)

    def _collect(self, worker: Worker, flight: Flight, aggregation: int) -> None:
        if flight.deliver(aggregation):
            worker.aggregations.append((flight, aggregation))
            self.go_on(worker)
