"""Which nodes are free, held or reserved."""

from __future__ import annotations

from itertools import groupby
from typing import Final, NamedTuple, final

from mypy_extensions import mypyc_attr

from elastisim_py.core.job import Plan
from elastisim_py.model.nodes import NodeList, NodeSet
from elastisim_py.model.platform import NodeState

JobIds = tuple[int, ...]


def state_of(running: JobIds, expected: JobIds) -> NodeState:
    if running:
        return NodeState.ALLOCATED
    return NodeState.RESERVED if expected else NodeState.FREE


@mypyc_attr(allow_interpreted_subclasses=True)
class NodeObserver:
    """Follows which jobs run on each node, and which expect it at their next stop."""

    def nodes_moved(self, nodes: NodeList, running: JobIds, expected: JobIds) -> None:
        """A job has taken or left these nodes."""

    def nodes_reserved(self, nodes: NodeList, running: JobIds, expected: JobIds) -> None:
        """A reservation of these nodes has begun or ended."""


class Nodes:
    """The books of a machine on which a node has one job at a time.

    `busy` counts the nodes on which a job runs. A node that is neither free nor busy is reserved.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self.free = NodeSet([0, count], count)
        self.busy = 0
        self.observers: list[NodeObserver] = []

    def can_give(self, nodes: NodeList) -> bool:
        return self.free.has_all(nodes)

    def take(self, job: int, nodes: NodeList) -> None:
        self.free.remove(nodes)
        self.busy += nodes.size
        self._tell_of_move(nodes, (job,), ())

    def leave(self, job: int, nodes: NodeList) -> None:
        self.free.add(nodes)
        self.busy -= nodes.size
        self._tell_of_move(nodes, (), ())

    def reserve(self, job: int, plan: Plan) -> None:
        self.free.remove(plan.added)
        self._tell_of_reservation(plan.added, (), (job,))

    def cancel_reservation(self, job: int, plan: Plan) -> None:
        self.free.add(plan.added)
        self._tell_of_reservation(plan.added, (), ())

    def _tell_of_move(self, nodes: NodeList, running: JobIds, expected: JobIds) -> None:
        if nodes.size:
            for observer in self.observers:
                observer.nodes_moved(nodes, running, expected)

    def _tell_of_reservation(self, nodes: NodeList, running: JobIds, expected: JobIds) -> None:
        if nodes.size:
            for observer in self.observers:
                observer.nodes_reserved(nodes, running, expected)


class _Occupancy(NamedTuple):
    running: JobIds
    expected: JobIds


_UNUSED: Final = _Occupancy((), ())


@final
class OversubscribedNodes(Nodes):
    """The books of a machine on which any number of jobs may hold a node."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._occupancy = [_UNUSED] * count

    def can_give(self, nodes: NodeList) -> bool:
        return all(start >= 0 and stop <= self.count for start, stop in nodes.spans)

    def take(self, job: int, nodes: NodeList) -> None:
        for was, alike in self._groups(nodes):
            self._change(alike, was, _Occupancy((*was.running, job), was.expected))

    def leave(self, job: int, nodes: NodeList) -> None:
        for was, alike in self._groups(nodes):
            self._change(alike, was, _Occupancy(_without(was.running, job), was.expected))

    def reserve(self, job: int, plan: Plan) -> None:
        """The job also expects the nodes that it keeps, as other jobs' rows of a table show."""
        for was, alike in self._groups(plan.allocation.nodes):
            self._change(alike, was, _Occupancy(was.running, (*was.expected, job)))

    def cancel_reservation(self, job: int, plan: Plan) -> None:
        for was, alike in self._groups(plan.allocation.nodes):
            self._change(alike, was, _Occupancy(was.running, _without(was.expected, job)))

    def _groups(self, nodes: NodeList) -> list[tuple[_Occupancy, NodeList]]:
        groups = groupby(nodes.numbers(), self._occupancy.__getitem__)
        return [(occupancy, NodeList.of(alike)) for occupancy, alike in groups]

    def _change(self, nodes: NodeList, was: _Occupancy, becomes: _Occupancy) -> None:
        for start, stop in nodes.spans:
            self._occupancy[start:stop] = [becomes] * (stop - start)
        if was == _UNUSED:
            self.free.remove(nodes)
        elif becomes == _UNUSED:
            self.free.add(nodes)
        if was.running == becomes.running:
            self._tell_of_reservation(nodes, becomes.running, becomes.expected)
            return
        if not was.running:
            self.busy += nodes.size
        elif not becomes.running:
            self.busy -= nodes.size
        self._tell_of_move(nodes, becomes.running, becomes.expected)


def _without(jobs: JobIds, job: int) -> JobIds:
    return tuple(other for other in jobs if other != job)
