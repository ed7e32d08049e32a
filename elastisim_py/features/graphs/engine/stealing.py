"""Work stealing with lifelines (Saraswat et al., PPoPP 2011).

A worker that runs dry asks a random victim for the older half of its steps. If that has none, it
leaves its name with its neighbours in a hypercube, and sleeps until one of them has work to spare.
So idle workers send nothing, however long the others compute.
"""

from __future__ import annotations

from collections import deque
from functools import partial
from random import Random

from elastisim_py.features.graphs.engine.dynamic import Dynamic, Item, Worker
from elastisim_py.features.graphs.engine.graph_run import Flight, GraphRun


class Stealing(Dynamic):
    def __init__(self, run: GraphRun) -> None:
        super().__init__(run)
        self._random = Random(run.task.seed)
        size = len(self.workers)
        flips = [1 << bit for bit in range((size - 1).bit_length())]
        lifelines = [[rank ^ f for f in flips if rank ^ f < size] for rank in range(size)]
        # All begin asleep. For each rank: who left a name with it, and whom it must ask anew.
        self._sleepers = [deque(self._random.sample(own, len(own))) for own in lifelines]
        self._used_lifelines: list[list[int]] = [[] for _ in range(size)]
        self._searching: set[int] = set()

    def admit(self, flight: Flight) -> None:
        worker = self._random.choice(self.workers) if flight.number else self.workers[0]
        worker.ready.extendleft((flight, step) for step in flight.graph.sources)
        self.go_on(worker)

    def found(self, worker: Worker, items: list[Item]) -> None:
        worker.ready.extend(reversed(items))

    def go_on(self, worker: Worker) -> None:
        super().go_on(worker)
        sleepers = self._sleepers[worker.rank]
        while worker.ready and sleepers:
            share = max(1, len(worker.ready) // (len(sleepers) + 1))
            sleeper = sleepers.popleft()
            self._used_lifelines[sleeper].append(worker.rank)
            self._give(worker, self.workers[sleeper], share)

    def ran_dry(self, worker: Worker) -> None:
        if len(self.workers) > 1 and worker.rank not in self._searching:
            self._searching.add(worker.rank)
            victim = self.workers[worker.rank - self._random.randrange(1, len(self.workers))]
            self.run.signal(worker.rank, victim.rank, partial(self._rob, victim, worker))

    def _give(self, victim: Worker, thief: Worker, number: int) -> None:
        if victim.rank in self._sleepers[thief.rank]:  # it is evidently awake
            self._sleepers[thief.rank].remove(victim.rank)
            self._used_lifelines[victim.rank].append(thief.rank)
        self.hand_over(victim.rank, thief, [victim.ready.popleft() for _ in range(number)])

    def _refused(self, thief: Worker) -> None:
        self._searching.discard(thief.rank)
        if thief.is_busy:
            return
        used, self._used_lifelines[thief.rank] = self._used_lifelines[thief.rank], []
        for rank in used:
            self.run.signal(thief.rank, rank, partial(self._leave_name, self.workers[rank], thief))

    def _rob(self, victim: Worker, thief: Worker) -> None:
        if victim.ready:
            self._searching.discard(thief.rank)
            self._give(victim, thief, (len(victim.ready) + 1) // 2)
        else:
            self.run.signal(victim.rank, thief.rank, partial(self._refused, thief))

    def _leave_name(self, neighbour: Worker, sleeper: Worker) -> None:
        self._sleepers[neighbour.rank].append(sleeper.rank)
        if neighbour.ready:
            self.go_on(neighbour)
