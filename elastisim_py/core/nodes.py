"""Which nodes are free, held or reserved."""

from __future__ import annotations

from typing import final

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


@final
class SharedNodes(Nodes):
    """The books of a machine on which any number of jobs may be on a node."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._running: list[JobIds] = [()] * count
        self._expected: list[JobIds] = [()] * count

    def can_give(self, nodes: NodeList) -> bool:
        return all(start >= 0 and stop <= self.count for start, stop in nodes.spans)

    def take(self, job: int, nodes: NodeList) -> None:
        for alike in self._groups(nodes):
            self._change(alike, (*self._running[alike.first], job), self._expected[alike.first])

    def leave(self, job: int, nodes: NodeList) -> None:
        for alike in self._groups(nodes):
            running = _without(self._running[alike.first], job)
            self._change(alike, running, self._expected[alike.first])

    def reserve(self, job: int, plan: Plan) -> None:
        """The job also expects the nodes that it keeps, as other jobs' rows of a table show."""
        for alike in self._groups(plan.allocation.nodes):
            self._change(alike, self._running[alike.first], (*self._expected[alike.first], job))

    def cancel_reservation(self, job: int, plan: Plan) -> None:
        for alike in self._groups(plan.allocation.nodes):
            expected = _without(self._expected[alike.first], job)
            self._change(alike, self._running[alike.first], expected)

    def _groups(self, nodes: NodeList) -> list[NodeList]:
        """Runs of nodes with the same jobs."""
        if nodes.size == 1:
            return [nodes]
        running, expected = self._running, self._expected
        groups: list[list[int]] = []
        last = -1
        for node in nodes.numbers():
            if last < 0 or running[node] != running[last] or expected[node] != expected[last]:
                groups.append([])
            groups[-1].append(node)
            last = node
        return [NodeList.of(group) for group in groups]

    def _change(self, nodes: NodeList, running: JobIds, expected: JobIds) -> None:
        ran, was_expected = self._running[nodes.first], self._expected[nodes.first]
        for start, stop in nodes.spans:
            for node in range(start, stop):
                self._running[node], self._expected[node] = running, expected
        if not (ran or was_expected):
            self.free.remove(nodes)
        elif not (running or expected):
            self.free.add(nodes)
        if len(ran) == len(running):
            self._tell_of_reservation(nodes, running, expected)
            return
        if not ran:
            self.busy += nodes.size
        elif not running:
            self.busy -= nodes.size
        self._tell_of_move(nodes, running, expected)


def _without(jobs: JobIds, job: int) -> JobIds:
    index = jobs.index(job)
    return jobs[:index] + jobs[index + 1 :]
