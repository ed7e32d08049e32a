"""Which jobs hold and await each node. Work is done per run of equal nodes, not per node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from elastisim_py.engine.kernel import Kernel
from elastisim_py.model.platform import Platform
from elastisim_py.model.records import Occupancy, Sink, Totals
from elastisim_py.scheduling.protocol import NodeGroup

_FREE = Occupancy()


def _without(jobs: tuple[int, ...], job: int) -> tuple[int, ...]:
    return tuple(other for other in jobs if other != job)


class Nodes:
    def __init__(self, kernel: Kernel, platform: Platform, sink: Sink, totals: Totals) -> None:
        self._kernel = kernel
        self._sink = sink
        self._totals = totals
        self.count = len(platform.nodes)
        self._occupancy = [_FREE] * self.count
        kinds = {host.hardware: None for host in platform.nodes}
        idle = {kind: (kind.type, (0,) * kind.num_gpus) for kind in kinds}
        self._idle = [idle[host.hardware] for host in platform.nodes]
        self._shown = self._idle.copy()
        self._is_plain = len(set(idle.values())) == 1 and not platform.nodes[0].hardware.num_gpus
        self._busy_gpus: dict[int, tuple[int, ...]] = {}
        self._changed = dict.fromkeys(range(self.count))
        self._busy = 0
        self._counted_until = 0.0
        sink.nodes_changed(0.0, range(self.count), _FREE)

    def take(self, job: int, nodes: Sequence[int]) -> None:
        self._change(nodes, lambda was: Occupancy((*was.running, job), was.expected), log=True)

    def leave(self, job: int, nodes: Sequence[int]) -> None:
        self._change(
            nodes, lambda was: Occupancy(_without(was.running, job), was.expected), log=True
        )

    def expect(self, job: int, nodes: Sequence[int]) -> None:
        self._change(nodes, lambda was: Occupancy(was.running, (*was.expected, job)), log=False)

    def expect_no_more(self, job: int, nodes: Sequence[int]) -> None:
        self._change(
            nodes, lambda was: Occupancy(was.running, _without(was.expected, job)), log=False
        )

    def first_conflict(self, job: int, nodes: Iterable[int]) -> tuple[int, Occupancy] | None:
        """A node that another job holds or has reserved."""
        for occupancy, group in groupby(nodes, self._occupancy.__getitem__):
            if not {job}.issuperset(occupancy.running + occupancy.expected):
                return next(group), occupancy
        return None

    def count_busy_time(self) -> None:
        now = self._kernel.now
        self._totals.busy_node_seconds += self._busy * (now - self._counted_until)
        self._counted_until = now

    def _change(
        self, nodes: Sequence[int], change: Callable[[Occupancy], Occupancy], *, log: bool
    ) -> None:
        if not nodes:
            return
        if log:
            self.count_busy_time()
        occupancy = self._occupancy
        for was, group in groupby(nodes, occupancy.__getitem__):
            alike, becomes = list(group), change(was)
            for node in alike:
                occupancy[node] = becomes
            self._busy += len(alike) * (bool(becomes.running) - bool(was.running))
            if log:
                self._sink.nodes_changed(self._kernel.now, alike, becomes)
            if log or becomes.state is not was.state:
                self._changed.update(dict.fromkeys(alike))

    def show_gpus(self, busy: dict[int, tuple[int, ...]]) -> None:
        """`busy` has the GPU states of the nodes on which any is at work."""
        for node in self._busy_gpus.keys() - busy.keys():
            self._shown[node] = self._idle[node]
            self._changed[node] = None
        for node, states in busy.items():
            if self._busy_gpus.get(node) != states:
                self._shown[node] = (self._idle[node][0], states)
                self._changed[node] = None
        self._busy_gpus = busy

    def take_changes(self) -> list[NodeGroup]:
        groups = []
        for occupancy, alike in groupby(self._changed, self._occupancy.__getitem__):
            parts = [(self._shown[0], alike)] if self._is_plain else None
            for (node_type, gpus), ids in parts or groupby(alike, self._shown.__getitem__):
                groups.append(
                    NodeGroup(list(ids), node_type, occupancy.state, occupancy.running, gpus)
                )
        self._changed = {}
        return groups
