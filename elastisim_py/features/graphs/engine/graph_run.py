"""One run of a graph task: workers that compute one step at a time, and their messages.

Regular graphs are full of ties, and a placement would magnify any that rounding decided. So all
that ends within an instant is handled together, in the order in which it was started. The kernel's
instant would not do: a year into a run it is 30 µs, which is longer than a vertex may be.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from heapq import heappop, heappush
from itertools import count
from operator import itemgetter
from typing import NamedTuple, Protocol

from elastisim_py.core.kernel import Activity, Callback, Timer
from elastisim_py.execution.layout import RankLayout
from elastisim_py.features.graphs.engine.fabric import Fabric
from elastisim_py.features.graphs.engine.records import Recorder
from elastisim_py.features.graphs.graph import Graph
from elastisim_py.features.graphs.task import GraphTask
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.tasks import Resource
from elastisim_py.resources.demands import Transfer
from elastisim_py.resources.folding import Load
from elastisim_py.resources.operations import TimedWork

# A solver's cost for each event grows with the flows, so a wide fork must not start them all.
MOST_FLOWS_PER_PAIR = 16
_ROUNDING = 4e-15  # of the clock: some 20 of its last digits


class Flight:
    """A graph under way. For each step: how many inputs it lacks, and the rank that runs it."""

    __slots__ = ("graph", "missing", "number", "ranks", "steps_left")

    def __init__(self, number: int, graph: Graph) -> None:
        self.number = number
        self.graph = graph
        self.missing = [len(step.inputs) for step in graph.steps]
        self.ranks = [-1] * len(graph.steps)
        self.steps_left = len(graph.steps)

    def deliver(self, step: int) -> bool:
        """Counts one input, and tells whether it was the last."""
        self.missing[step] -= 1
        return not self.missing[step]


class Placer(Protocol):
    def admit(self, flight: Flight) -> None:
        """Takes a graph that has arrived, and sees to it that `GraphRun.complete` is called."""


class _Message(NamedTuple):
    kind: str
    size: float
    sent: float
    then: Callback


class GraphRun(TimedWork):
    """`workers` are the ranks that compute. `horizon` is the end of the present instant.

    A pause moves all of its times on, even that at which it `began`.
    """

    def __init__(
        self,
        task: GraphTask,
        layout: RankLayout,
        fabric: Fabric,
        recorder: Recorder,
        placer: Callable[[GraphRun], Placer],
    ) -> None:
        machine = layout.machine
        super().__init__(machine.kernel)
        self.task = task
        self.fabric = fabric
        self.workers = range(task.placement.scheduling_nodes, len(layout.nodes))
        self.speeds = layout.speeds()
        self.horizon = self.kernel.now
        self._layout = layout
        self._nodes = layout.nodes.numbers()
        self._network = machine.network
        self._cpu_is_shared = Resource.CPU in layout.shared
        self._recorder = recorder
        self.began = self.kernel.now
        self._paused_at: float | None = None
        self._tickets = count()
        self._due: list[tuple[int, Callback]] = []
        self._timers: dict[int, tuple[float, Callback, Timer]] = {}
        self._times: list[float] = []  # a heap, of those timers
        self._closing: Timer | None = None
        self._in_solver: dict[int, tuple[Activity, Callback]] = {}
        self._timed_ranks: set[int] = set()
        self._in_flops: dict[int, int] = {}  # by rank, the ticket of a step whose work is flops
        self._flops: dict[int, float] = {}  # by rank, those of its step if the solver has that
        self._flows: dict[tuple[int, int], int] = {}
        self._held_back: dict[tuple[int, int], list[_Message]] = {}
        self._unfinished = len(task.arrivals)
        self._placer: Placer | None = placer(self)
        self._expect(0)

    def compute(self, rank: int, flight: Flight, index: int, then: Callback) -> None:
        step, speed, now = flight.graph.steps[index], self.speeds[rank], self.kernel.now
        flight.ranks[index] = rank
        seconds = flight.graph.seconds(step.work, speed)

        def end() -> None:
            self._timed_ranks.discard(rank)
            self._tell_meter([rank], is_busy=False)
            self._in_flops.pop(rank, None)
            flight.steps_left -= 1
            self._recorder.step_ran(flight.number, step, rank, now, self.kernel.now)
            then()

        if self._cpu_is_shared and seconds and speed:
            flops = seconds * speed / self._layout.frequency_on(self._layout.hosts[rank])
            ticket = self._await(self._start_flops(rank, flops), end)
        else:
            self._timed_ranks.add(rank)
            self._tell_meter([rank], is_busy=True)
            ticket = self._at(now + seconds, end)
        if flight.graph.in_flops and seconds:
            self._in_flops[rank] = ticket

    def change_speed(self) -> None:
        """The steps under way go on at the new speed. A static placement keeps its plan."""
        old_speeds, self.speeds, now = self.speeds, self._layout.speeds(), self.kernel.now
        for rank, ticket in self._in_flops.items():
            ratio = old_speeds[rank] / self.speeds[rank]
            if ticket in self._timers:
                time, then, timer = self._timers[ticket]
                self.kernel.cancel(timer)
                self._set_timer(ticket, now + (time - now) * ratio, then)
            elif ticket in self._in_solver:
                flow, then = self._in_solver[ticket]
                flops = self._flops[rank] * self._network.left_of(flow) * ratio
                flow.cancel()
                flow.finish()
                self._follow(ticket, self._start_flops(rank, flops), then)
        self._times = sorted(time for time, _, _ in self._timers.values())

    def send(self, sender: int, receiver: int, size: float, then: Callback, kind: str) -> None:
        """A message without data is a control message. Within a node, none is needed."""
        if sender == receiver:
            then()
            return
        pair = sender, receiver
        kind, size = (kind, size) if size else ("control", self.task.control_bytes)
        message = _Message(kind, size, self.kernel.now, then)
        if self._flows.get(pair, 0) < MOST_FLOWS_PER_PAIR:
            self._start_flow(pair, [message])
        else:
            self._held_back.setdefault(pair, []).append(message)

    def signal(self, sender: int, receiver: int, then: Callback) -> None:
        self.send(sender, receiver, 0.0, then, "control")

    def complete(self, flight: Flight) -> None:
        self._recorder.graph_ended(flight.number, self.kernel.now)
        self._unfinished -= 1
        if not self._unfinished:
            self.cancel()  # control messages may still be under way
            self.finish()

    def cancel(self) -> None:
        self._cancel_timers()
        for activity in self._under_way():
            activity.cancel()
        self._timers, self._in_solver, self._due, self._placer = {}, {}, [], None
        self._recorder.close()

    def pause(self) -> None:
        self._paused_at = self.kernel.now
        self._cancel_timers()
        for activity in self._under_way():
            activity.pause()

    def resume(self) -> None:
        assert self._paused_at is not None
        now = self.kernel.now
        pause, self._paused_at = now - self._paused_at, None
        self.began += pause
        self.horizon += pause
        timers, self._timers, self._times = self._timers, {}, []
        for ticket, (time, then, _) in timers.items():
            self._set_timer(ticket, max(now, time + pause), then)
        for activity in self._under_way():
            activity.resume()
        self._tell_meter(self._timed_ranks, is_busy=True)
        self._try_closing(now)

    def _tell_meter(self, ranks: Iterable[int], *, is_busy: bool) -> None:
        if on_load := self._layout.machine.on_load:
            for rank in ranks:
                cores = self._layout.cores_of(rank) if is_busy else 0.0
                on_load((self, rank), self._layout.job, self._nodes[rank], Resource.CPU, cores)

    def _cancel_timers(self) -> None:
        self._tell_meter(self._timed_ranks, is_busy=False)
        self.kernel.cancel(self._closing)
        for _, _, timer in self._timers.values():
            self.kernel.cancel(timer)

    def _under_way(self) -> list[Activity]:
        return [activity for activity, _ in self._in_solver.values() if not activity.done]

    def loads(self) -> Iterator[Load]:
        layout, now = self._layout, self.kernel.now
        for rank in self._timed_ranks:
            yield Load(
                Resource.CPU, now, now, layout.cores_of(rank), NodeList.of([self._nodes[rank]])
            )

    def _start(
        self, ranks: Sequence[int], transfers: Sequence[Transfer], flops: Sequence[float]
    ) -> Activity:
        hosts = [self._layout.hosts[rank] for rank in ranks]
        demand = self._network.demand(self._layout.tenant, hosts, transfers, flops)
        demand.is_for_one_use = True
        demand.part_of_job = 0.0  # whether any rank waits for it is not known
        return self._network.start(demand)

    def _start_flops(self, rank: int, flops: float) -> Activity:
        self._flops[rank] = flops
        return self._start([rank], (), [flops])

    def _expect(self, number: int) -> None:
        if number < len(self.task.arrivals):
            self._at(self.began + self.task.arrivals[number].time, partial(self._arrive, number))

    def _arrive(self, number: int) -> None:
        assert self._placer is not None
        self._recorder.graph_arrived(number, self.began + self.task.arrivals[number].time)
        self._placer.admit(Flight(number, self.task.arrivals[number].graph))
        self._expect(number + 1)

    def _start_flow(self, pair: tuple[int, int], messages: list[_Message]) -> None:
        self._flows[pair] = self._flows.get(pair, 0) + 1
        activity = self._start(pair, [(0, 1, sum(message.size for message in messages))], ())
        self._await(activity, partial(self._end_flow, pair, messages))

    def _end_flow(self, pair: tuple[int, int], messages: list[_Message]) -> None:
        if others := self._flows.pop(pair) - 1:
            self._flows[pair] = others
        if held_back := self._held_back.pop(pair, None):
            self._start_flow(pair, held_back)
        for kind, size, sent, then in messages:
            if self._placer:
                self._recorder.message_arrived(kind, *pair, size, sent, self.kernel.now)
                then()

    def _at(self, time: float, then: Callback) -> int:
        ticket = next(self._tickets)
        self._set_timer(ticket, time, then)
        return ticket

    def _set_timer(self, ticket: int, time: float, then: Callback) -> None:
        timer = self.kernel.at(time, partial(self._has_ended, ticket, then))
        self._timers[ticket] = time, then, timer
        heappush(self._times, time)

    def _await(self, activity: Activity, then: Callback) -> int:
        ticket = next(self._tickets)
        self._follow(ticket, activity, then)
        return ticket

    def _follow(self, ticket: int, activity: Activity, then: Callback) -> None:
        self._in_solver[ticket] = activity, then
        activity.waiters.append(partial(self._has_ended, ticket, then))

    def _has_ended(self, ticket: int, then: Callback) -> None:
        if self._timers.pop(ticket, None):
            heappop(self._times)
        elif ticket in self._in_solver and self._in_solver[ticket][0].done:
            del self._in_solver[ticket]
        else:
            return  # cancelled, or replaced at a change of speed
        now = self.kernel.now
        if not self._due:
            self.horizon = now + 1e-9 + _ROUNDING * now
        self._due.append((ticket, then))
        self._try_closing(now)

    def _try_closing(self, time: float) -> None:
        self.kernel.cancel(self._closing)
        if self._due and self._paused_at is None:
            self._closing = self.kernel.at(time, self._close_instant)

    def _close_instant(self) -> None:
        """Unless more will end within it, which leads here again."""
        if self._times and self._times[0] <= self.horizon:
            return
        may_wait = self._in_solver and self.kernel.now < self.horizon
        if may_wait and (nearly := self._network.one_finishing_by(self.horizon)):
            nearly.waiters.append(lambda: self._try_closing(self.kernel.now))  # it may be another's
            self._try_closing(self.horizon)
            return
        due, self._due = sorted(self._due, key=itemgetter(0)), []
        for _, then in due:
            if self._placer:
                then()
