"""Runs the transfers and computations that may contend, as SimGrid would, but sparsely.

A start or an end changes the rates only of the *group* of flows that are connected to it through
constraints. Each group has one timer, for its first end. The same demands always get the same
rates, so those are remembered. Many flows that meet only on one link, as on the way to a file
system, need no solving at all.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from heapq import heappop, heappush
from typing import Final, cast, final

from mypy_extensions import i64

from elastisim_py.core.kernel import Activity, Kernel, Timer
from elastisim_py.resources.demands import Constraint, Demand, RateWatcher, Use, Variable
from elastisim_py.resources.fair_bottleneck import solve

_THROUGH_BELOW: Final = 1e-14  # of a flow, as in SimGrid
_MANY_ON_A_LINK: Final = 8
_MOST_REMEMBERED: Final = 50_000
# Larger groups seldom recur, so they are remembered only if solving costs much more than looking.
_FEW_FLOWS: Final = 5
_MANY_FLOWS: Final = 24
_MANY_CONSTRAINTS: Final = 40
# From this capacity on, the rounding of SimGrid's sums can exceed its threshold for a full
# constraint. The rates then depend on the order in which the flows began.
_ORDER_MATTERS_FROM: Final = 2.0**34

# Gets a demand, its flow's `started`, and whether that has finished or was cancelled.
Ended = Callable[[Demand, float, bool], None]


@final
class Flow(Variable):
    """One run of a demand. `left` is the part of it that was still to do at the time `updated`.

    `started` is only passed on, at its end.
    """

    def __init__(self, solver: FlowSolver, demand: Demand, started: float, left: float) -> None:
        super().__init__(solver.kernel, demand)
        self.solver = solver
        self.started = started
        self.left = left
        self.updated = self.kernel.now
        self.end = math.inf
        self.order: i64 = 0  # among the flows past their latency; 0 before and after
        self.is_cancelled = False
        self.latency: _Latency | None = None  # while it is in that
        self.latency_left = 0.0  # at its pause
        self.group: _Group | None = None
        # Instead of a group: its place on a link that is shared equally.
        self.bottleneck: _Bottleneck | None = None
        self.use: Use | None = None
        self.mark = 0.0
        self.watcher: RateWatcher | None = None

    def cancel(self) -> None:
        self.solver.cancel(self)

    def pause(self) -> None:
        self.solver.pause(self)

    def resume(self) -> None:
        self.solver.move_from(self, self.kernel.now + self.latency_left)

    def part_done(self) -> tuple[float, float]:
        return 1.0 - self.solver.left_of(self), 1.0


@final
class _Group:
    """Flows that were solved together, and the timer for the first of them to end."""

    def __init__(self, solver: FlowSolver, flows: list[Flow], first: Flow) -> None:
        self.solver = solver
        self.flows = flows
        self.first = first
        self.timer: Timer | None = solver.kernel.at(first.end, self.end_first)

    def end_first(self) -> None:
        self.solver.end_flows_of(self)


@final
class _Bottleneck:
    """Flows that meet on one `link` and nowhere else, for as long as all get equal shares of it.

    One counter has the bytes `served` to each, and a flow ends when the counter reaches its mark.
    So a change costs the same however many flows there are.
    """

    def __init__(self, solver: FlowSolver, link: Constraint) -> None:
        self.solver = solver
        self.link = link
        self.share = 0.0  # in bytes/s
        self.end = math.inf  # of the first flow
        self._kernel = solver.kernel
        self._served = 0.0
        self._updated = self._kernel.now
        self._marks: list[tuple[float, int, Flow]] = []  # a heap; some may have left
        self._flows = 0
        self._watched: dict[Flow, RateWatcher] = {}
        self._copies = 0.0
        # The least and the most bytes/s that a flow's other limits have allowed.
        self._least = math.inf
        self._most = 0.0
        self._timer: Timer | None = None

    def served(self) -> float:
        self._served += self.share * (self._kernel.now - self._updated)
        self._updated = self._kernel.now
        return self._served

    def flows(self) -> list[Flow]:
        return [entry[2] for entry in self._marks if entry[2].bottleneck is self]

    def first(self) -> Flow:
        while self._marks[0][2].bottleneck is not self:
            heappop(self._marks)
        return self._marks[0][2]

    def add(self, flow: Flow, use: Use) -> None:
        rate = flow.demand.bound
        for other in flow.demand.limits():
            if other is not use:
                rate = min(rate, 1 / other.seconds)
        self._least = min(self._least, rate * use.weight)
        self._most = max(self._most, rate * use.weight)
        flow.bottleneck, flow.use, flow.rate = self, use, 0.0
        flow.mark = self.served() + flow.left * use.weight
        flow.demand.shared_at = flow.demand.tenant.clock.now
        heappush(self._marks, (flow.mark, flow.order, flow))
        self._flows += 1
        self._copies += use.count
        if flow.watcher is not None:
            self._watched[flow] = flow.watcher

    def remove(self, flow: Flow) -> None:
        assert flow.use is not None
        flow.left = max(0.0, flow.mark - self.served()) / flow.use.weight
        flow.bottleneck, flow.updated = None, self._kernel.now
        self._flows -= 1
        self._copies -= flow.use.count
        if flow.watcher is not None:
            del self._watched[flow]

    def share_equally(self) -> bool:
        """False if the shares are no longer equal, or the flows few."""
        if self._flows < _MANY_ON_A_LINK:
            return False
        share = self.link.capacity / self._copies
        if share > self._least and self._most > self._least * (1 + 1e-14):
            return False
        served = self.served()
        self.share = min(share, self._least)
        self.end = self._kernel.now + max(0.0, self.first().mark - served) / self.share
        self._kernel.cancel(self._timer)
        self._timer = self._kernel.at(self.end, self._end_first)
        for flow, watcher in self._watched.items():
            watcher(rate_of(flow), self._kernel.now)
        return True

    def dissolve(self) -> list[Flow]:
        self._kernel.cancel(self._timer)
        flows = self.flows()
        for flow in flows:
            self.remove(flow)
        return flows

    def _end_first(self) -> None:
        self._served = max(self.served(), self.first().mark)
        ended = []
        while self._flows and self.first().mark <= self._served:
            ended.append(self.first())
            self.remove(ended[-1])
        self.solver.end_flows_on(self, ended)


def _only_meeting(flow: Flow, link: Constraint) -> Use | None:
    """The flow's use of the link, if it meets no other flow anywhere else."""
    found = None
    for use in flow.demand.limits():
        if use.constraint is link:
            found = use
            continue
        for other in use.constraint.uses:
            if len(other.demand.flows) > (1 if other is use else 0):
                return None
    return found


@final
class _Latency:
    """Flows whose latencies end at the same time, so that they are solved together."""

    def __init__(self, solver: FlowSolver, time: float) -> None:
        self.solver = solver
        self.time = time
        self.flows: list[Flow] = []
        solver.kernel.at(time, self.end)

    def end(self) -> None:
        self.time = -1.0
        for flow in self.flows:
            if flow.latency is self:
                flow.latency = None
                self.solver.enter(flow)


@final
class FlowSolver:
    """The flows of a run that are under way, and their rates."""

    def __init__(self, kernel: Kernel, ended: Ended) -> None:
        self.kernel = kernel
        self._ended = ended
        self._groups: dict[_Group, None] = {}
        self._bottlenecks: dict[Constraint, _Bottleneck] = {}
        self._changed: list[Flow] = []
        self._latest_latency: _Latency | None = None
        self._remembered: dict[tuple[int, ...], list[float]] = {}
        self._entries: i64 = 0
        self._visit: i64 = 0

    def move_from(self, flow: Flow, time: float) -> None:
        """If the time is in the past, the flow has been alone since."""
        now = self.kernel.now
        if time > now:
            latency = self._latest_latency
            if latency is None or latency.time != time:
                latency = self._latest_latency = _Latency(self, time)
            latency.flows.append(flow)
            flow.latency = latency
        else:
            if time < now:
                flow.left = max(0.0, flow.left - (now - time) * flow.demand.rate_alone)
            self.enter(flow)

    def enter(self, flow: Flow) -> None:
        if not flow.demand.uses:
            self._ended(flow.demand, flow.started, True)
            flow.finish()
            return
        self._entries += 1
        flow.order, flow.updated = self._entries, self.kernel.now
        flow.demand.flows.append(flow)
        if self._bottlenecks:
            for limit in flow.demand.limits():
                bottleneck = self._bottlenecks.get(limit.constraint)
                if bottleneck is not None and _only_meeting(flow, limit.constraint) is not None:
                    bottleneck.add(flow, limit)
                    self._share_again(bottleneck)
                    return
        self._note_changes([flow])

    def cancel(self, flow: Flow) -> None:
        if flow.is_cancelled:
            return
        flow.is_cancelled = True
        self.pause(flow)
        self._ended(flow.demand, flow.started, False)

    def pause(self, flow: Flow) -> None:
        flow.latency_left = 0.0 if flow.latency is None else flow.latency.time - self.kernel.now
        flow.latency = None
        bottleneck = flow.bottleneck
        if bottleneck is not None:
            bottleneck.remove(flow)
            self._share_again(bottleneck)
        if flow.order:
            self._leave(flow)

    def end_flows_of(self, group: _Group) -> None:
        """The timer decides, not the amount: on a large clock the last bytes can take no time."""
        now = self.kernel.now
        for flow in group.flows:
            if flow is group.first or (flow.end - now) * flow.rate < _THROUGH_BELOW:
                self._leave(flow)
                self._ended(flow.demand, flow.started, True)
                flow.finish()

    def end_flows_on(self, bottleneck: _Bottleneck, flows: list[Flow]) -> None:
        for flow in flows:
            self._leave(flow)
            self._ended(flow.demand, flow.started, True)
            flow.finish()
        self._share_again(bottleneck)

    def left_of(self, activity: Activity) -> float:
        flow = cast(Flow, activity)
        if flow.done and not flow.is_cancelled:
            return 0.0
        if flow.bottleneck is not None and flow.use is not None:
            return max(0.0, flow.mark - flow.bottleneck.served()) / flow.use.weight
        return max(0.0, flow.left - flow.rate * (self.kernel.now - flow.updated))

    def one_finishing_by(self, time: float) -> Activity | None:
        for group in self._groups:
            if group.first.end <= time:
                return group.first
        for bottleneck in self._bottlenecks.values():
            if bottleneck.end <= time:
                return bottleneck.first()
        return None

    def moving(self) -> list[Flow]:
        """The flows that are past their latency."""
        flows = [flow for group in self._groups for flow in group.flows]
        return flows + [flow for each in self._bottlenecks.values() for flow in each.flows()]

    def _leave(self, flow: Flow) -> None:
        flow.left, flow.rate, flow.order = self.left_of(flow), 0.0, 0
        flow.demand.flows.remove(flow)
        if flow.watcher is not None:
            flow.watcher(0.0, self.kernel.now)
        group, flow.group = flow.group, None
        if group is not None and group.timer is not None:
            self._dissolve(group)
            if len(group.flows) > 1:
                self._note_changes(group.flows)

    def _dissolve(self, group: _Group) -> None:
        self.kernel.cancel(group.timer)
        group.timer = None
        del self._groups[group]

    def _share_again(self, bottleneck: _Bottleneck) -> None:
        if not bottleneck.share_equally():
            self._note_changes(self._bottlenecks.pop(bottleneck.link).dissolve())

    def _form_bottleneck(self, flows: list[Flow]) -> bool:
        link = flows[0].limits[0].constraint
        for limit in flows[0].limits:
            if len(limit.constraint.uses) > len(link.uses):
                link = limit.constraint
        if link.is_fat_pipe or any(_only_meeting(flow, link) is None for flow in flows):
            return False
        bottleneck = _Bottleneck(self, link)
        for flow in flows:
            flow.group = None
            bottleneck.add(flow, cast(Use, _only_meeting(flow, link)))
        if bottleneck.share_equally():
            self._bottlenecks[link] = bottleneck
            return True
        bottleneck.dissolve()
        return False

    def _note_changes(self, flows: list[Flow]) -> None:
        if not self._changed:
            self.kernel.ready.append(self._share)
        self._changed.extend(flows)

    def _share(self) -> None:
        changed, self._changed = self._changed, []
        self._visit += 1
        for flow in changed:
            if flow.order and flow.visit != self._visit:
                self._share_around(flow)

    def _share_around(self, seed: Flow) -> None:
        visit, now = self._visit, self.kernel.now
        flows = [seed]
        constraints: list[Constraint] = []
        seed.visit = visit
        for flow in flows:  # grows on the way
            if flow.bottleneck is not None:
                self._bottlenecks.pop(flow.bottleneck.link).dissolve()
            flow.left -= flow.rate * (now - flow.updated)
            flow.updated = now
            group = flow.group
            if group is not None and group.timer is not None:
                self._dissolve(group)
            flow.limits = flow.demand.limits()
            for use in flow.limits:
                constraint = use.constraint
                if constraint.visit != visit:
                    constraint.visit = visit
                    constraints.append(constraint)
                    for other in constraint.uses:
                        if not other.demand.under_way:
                            continue
                        for neighbour in other.demand.flows:
                            if neighbour.visit != visit:
                                neighbour.visit = visit
                                flows.append(cast(Flow, neighbour))
        if len(flows) == 1:
            seed.rate = seed.demand.rate_alone
        elif len(flows) >= 2 * _MANY_ON_A_LINK and self._form_bottleneck(flows):
            return
        else:
            self._set_rates(flows, constraints)
        first = flows[0]
        for flow in flows:
            flow.end = now + flow.left / flow.rate if flow.left > 0 else now
            if flow.end < first.end:
                first = flow
        formed = _Group(self, flows, first)
        self._groups[formed] = None
        for flow in flows:
            flow.group = formed
            if flow.watcher is not None:
                flow.watcher(flow.rate, now)

    def _set_rates(self, flows: list[Flow], constraints: list[Constraint]) -> None:
        is_costly = len(constraints) >= _MANY_CONSTRAINTS
        order_matters, recurs = False, len(flows) <= (_MANY_FLOWS if is_costly else _FEW_FLOWS)
        for constraint in constraints:
            if constraint.capacity >= _ORDER_MATTERS_FROM and len(constraint.uses) > 1:
                order_matters = True
        for flow in flows:
            flow.demand.shared_at = flow.demand.tenant.clock.now
            recurs = recurs and not flow.demand.is_for_one_use
        if order_matters or recurs:
            flows.sort(key=_latest_first if order_matters else _by_demand)
        variables = cast(list[Variable], flows)
        if not recurs:
            solve(variables, constraints)
            return
        key = tuple([flow.demand.number for flow in flows])
        rates = self._remembered.get(key)
        if rates is None:
            solve(variables, constraints)
            if len(self._remembered) == _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = [flow.rate for flow in flows]
        else:
            for index, flow in enumerate(flows):
                flow.rate = rates[index]


def _latest_first(flow: Flow) -> int:
    return -flow.order


def _by_demand(flow: Flow) -> int:
    return flow.demand.number


def rate_of(variable: Variable) -> float:
    flow = cast(Flow, variable)
    if flow.bottleneck is not None and flow.use is not None:
        return flow.bottleneck.share / flow.use.weight
    return flow.rate


def load_on(constraint: Constraint) -> float:
    """The bytes/s or flop/s of the flows that move. Of a fat pipe, those of the fastest."""
    loads = [use.total * rate_of(flow) for use in constraint.uses for flow in use.demand.flows]
    return max(loads, default=0.0) if constraint.is_fat_pipe else math.fsum(loads)
