"""Resizing one node at a time, and the policy that levels the jobs so."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from heapq import heapify, heappop, heapreplace

from elastisim_py.scheduling.policies.entry import Entry
from elastisim_py.scheduling.policies.resizes import Resize, Shares


class NodeByNode(Resize):
    """Moves one node at a time, from where it is worth least to where it is worth most."""

    def worth(self, entry: Entry, size: int) -> float:
        """What the job's node number `size` is worth to it. It must not rise with the size."""
        raise NotImplementedError

    def is_worth_moving(self, gain: float, loss: float) -> bool:
        return gain > loss

    def start_sizes(self, entry: Entry) -> tuple[int, int]:
        """A job that cannot be grown later starts at up to its preferred size."""
        return entry.least, entry.least if entry.is_malleable else entry.preferred

    def take(self, spare: Shares, amount: int) -> Shares:
        return _Bids(self, spare, -1).first(amount)

    def give(self, room: Shares, amount: int) -> Shares:
        return _Bids(self, room, +1).first(amount)

    def trades(
        self, entries: Collection[Entry], on_the_way: int
    ) -> tuple[Shares, Collection[Entry]]:
        room = {e: gap for e in entries if (gap := e.most - len(e.nodes)) > 0}
        if sum(room.values()) <= on_the_way:
            return {}, ()
        takers = _Bids(self, room, +1)
        takers.first(on_the_way)
        givers = _Bids(self, {e: gap for e in entries if (gap := len(e.nodes) - e.least) > 0}, -1)
        while takers and givers and self.is_worth_moving(takers.best, givers.best):
            takers.accept()
            givers.accept()
        return givers.accepted, takers.accepted


class _Bids:
    """The jobs' next nodes by falling worth (`way` +1), or their last ones by rising worth (-1)."""

    def __init__(self, resize: NodeByNode, limits: Shares, way: int) -> None:
        self.accepted: Counter[Entry] = Counter()
        self._worth, self._limits, self._way = resize.worth, limits, way
        self._heap = [self._bid(entry, 0) for entry, limit in limits.items() if limit]
        heapify(self._heap)

    def _bid(self, entry: Entry, moved: int) -> tuple[float, int, Entry]:
        size = len(entry.nodes) + (moved + 1 if self._way > 0 else -moved)
        return -self._way * self._worth(entry, size), entry.id, entry

    def __bool__(self) -> bool:
        return bool(self._heap)

    @property
    def best(self) -> float:
        return -self._way * self._heap[0][0]

    def accept(self) -> None:
        entry = self._heap[0][2]
        moved = self.accepted[entry] = self.accepted[entry] + 1
        if moved < self._limits[entry]:
            heapreplace(self._heap, self._bid(entry, moved))
        else:
            heappop(self._heap)

    def first(self, amount: int) -> Shares:
        for _ in range(amount):
            if not self._heap:
                break
            self.accept()
        return self.accepted


@dataclass
class Average(NodeByNode):
    def worth(self, entry: Entry, size: int) -> float:
        """Minus the level half-way through the node, on which giving and taking agree."""
        least, most = entry.job.num_nodes_min or 0, entry.job.num_nodes_max or 0
        return -(size - 0.5 - least) / (most - least)
