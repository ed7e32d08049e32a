"""Which nodes are free, held, reserved or out of service."""

from __future__ import annotations

from typing import final

from mypy_extensions import mypyc_attr

from elastisim_py.core.job import Plan
from elastisim_py.model.nodes import NO_NODES, NodeList, NodeSet
from elastisim_py.model.platform import Health, NodeState
from elastisim_py.model.power import PowerState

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

    def health_changed(self, node: int, health: Health) -> None:
        """The node has gone out of service, or come back. Its jobs leave it afterwards."""

    def power_changed(self, nodes: NodeList, state: PowerState) -> None:
        """The nodes have begun or ended a boot or a shutdown."""


class Nodes:
    """The books of a machine on which a node has one job at a time.

    `busy` counts the nodes on which a job runs. `health` has the nodes that are not up; none of
    them is `free`. `health_changes` counts how often that has changed.

    `asleep` has the nodes that are not switched on. They are `free`, but must boot to take a job.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self.free = NodeSet([0, count], count)
        self.busy = 0
        self.health: dict[int, Health] = {}
        self.health_changes = 0
        self.asleep = NodeSet([], 0)
        self.observers: list[NodeObserver] = []
        self._asleep_by_state: dict[PowerState, NodeSet] = {
            state: NodeSet([], 0) for state in PowerState if state is not PowerState.ON
        }
        self._unavailable = NodeSet([], 0)  # the same nodes as in `health`
        self._idle_unavailable = NodeSet([], 0)

    def set_health(self, node: int, health: Health) -> None:
        if health is self.health.get(node, Health.UP):
            return
        one, is_idle = NodeList([(node, node + 1)], 1), self.is_idle(node)
        if is_idle:
            self._claim(one)
        if self.health.pop(node, None) is not None:
            self._unavailable.remove(one)
        if health is not Health.UP:
            self.health[node] = health
            self._unavailable.add(one)
        if is_idle:
            self._release(one)
        self.health_changes += 1
        for observer in self.observers:
            observer.health_changed(node, health)

    def set_power(self, nodes: NodeList, state: PowerState) -> None:
        for former in self.asleep, *self._asleep_by_state.values():
            former.remove(former.select(nodes.spans, inside=True))
        if state is not PowerState.ON:
            self.asleep.add(nodes)
            self._asleep_by_state[state].add(nodes)
        for observer in self.observers:
            observer.power_changed(nodes, state)

    def in_state(self, state: PowerState, nodes: NodeList) -> NodeList:
        """Those of the nodes that are in it."""
        if state is PowerState.ON:
            return self.asleep.select(nodes.spans, inside=False)
        return self._asleep_by_state[state].select(nodes.spans, inside=True)

    def soonest_on(self, nodes: NodeList) -> NodeList:
        """The same nodes, with those first that can be on soonest."""
        ordered = NO_NODES
        for state in PowerState:
            ordered = ordered.followed_by(self.in_state(state, nodes))
        return ordered

    def any_asleep(self, nodes: NodeList) -> bool:
        return self.asleep.size > 0 and self.asleep.select(nodes.spans, inside=True).size > 0

    def is_idle(self, node: int) -> bool:
        """Whether no job holds or expects it, whatever its health."""
        return self.free.has(node) or self._idle_unavailable.has(node)

    def in_service(self, nodes: NodeList) -> NodeList:
        """Those of the nodes that are up."""
        return self._unavailable.select(nodes.spans, inside=False) if self.health else nodes

    def can_give(self, nodes: NodeList) -> bool:
        return self.free.has_all(nodes)

    def take(self, job: int, nodes: NodeList) -> None:
        self._claim(nodes)
        self.busy += nodes.size
        self._tell_of_move(nodes, (job,), ())

    def leave(self, job: int, nodes: NodeList) -> None:
        self._release(nodes)
        self.busy -= nodes.size
        self._tell_of_move(nodes, (), ())

    def reserve(self, job: int, plan: Plan) -> None:
        self._claim(plan.added)
        self._tell_of_reservation(plan.added, (), (job,))

    def cancel_reservation(self, job: int, plan: Plan) -> None:
        self._release(plan.added)
        self._tell_of_reservation(plan.added, (), ())

    def _claim(self, nodes: NodeList) -> None:
        self.free.remove(self.in_service(nodes))
        if self.health:
            self._idle_unavailable.remove(self._unavailable.select(nodes.spans, inside=True))

    def _release(self, nodes: NodeList) -> None:
        self.free.add(self.in_service(nodes))
        if self.health:
            self._idle_unavailable.add(self._unavailable.select(nodes.spans, inside=True))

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
        if self.in_service(nodes).size < nodes.size:
            return False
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
            self._claim(nodes)
        elif not (running or expected):
            self._release(nodes)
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
