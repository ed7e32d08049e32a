"""Work whose course is known in advance, and the one timer that stands for all its repetitions.

A `FixedWork` says how long a piece of work takes for one cohort of ranks, what it loads when, and
when its tasks end. A `Fold` runs it `count` times with one timer. Observers read the `FixedWork`,
so looking at a fold never interrupts it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Final, final

from elastisim_py.core.kernel import Activity, Timer
from elastisim_py.model.nodes import NO_NODES, NodeList
from elastisim_py.model.tasks import Resource
from elastisim_py.resources.demands import Demand
from elastisim_py.resources.work_clock import WorkClock


@final
class Load:
    """The busy cores or the busy GPUs of each node, or the summed shares of links.

    A load on links that other jobs could use has its `demand`.
    """

    def __init__(
        self,
        resource: Resource,
        start: float,
        end: float,
        value: float,
        nodes: NodeList = NO_NODES,
        demand: Demand | None = None,
    ) -> None:
        self.resource = resource
        self.start = start
        self.end = end
        self.value = value
        self.nodes = nodes
        self.demand = demand

    def later(self, delay: float) -> Load:
        start, end = self.start + delay, self.end + delay
        return Load(self.resource, start, end, self.value, self.nodes, self.demand)


@final
class TaskEnd:
    """A row for `task_times`, `offset` seconds into a piece of work."""

    def __init__(self, offset: float, name: str, duration: float) -> None:
        self.offset = offset
        self.name = name
        self.duration = duration


@final
class Repeat:
    """`count` runs of `work`, one every `period`. A run may end early and wait for others."""

    def __init__(self, offset: float, period: float, count: int, work: FixedWork) -> None:
        self.offset = offset
        self.period = period
        self.count = count
        self.work = work

    @property
    def last_start(self) -> float:
        return self.offset + (self.count - 1) * self.period

    @property
    def end(self) -> float:
        return self.last_start + self.work.length

    def begun_by(self, time: float) -> int:
        """How many runs have begun. The quotient only proposes; the runs' own times decide."""
        if time < self.offset:
            return 0
        if time >= self.last_start:
            return self.count
        last = int((time - self.offset) / self.period)
        if self.offset + last * self.period > time:
            last -= 1
        elif self.offset + (last + 1) * self.period <= time:
            last += 1
        return last + 1

    def ended_by(self, time: float) -> int:
        return self.begun_by(time - self.work.length)

    def transfers_ended_by(self, time: float) -> int:
        begun, work = self.begun_by(time), self.work
        if not begun or not work.transfers:
            return 0
        time -= self.offset + (begun - 1) * self.period
        ended = (begun - 1) * work.transfers
        if not work.parts:
            return ended + (time >= work.joint_end)
        for part in work.parts:
            if isinstance(part, Repeat):
                ended += part.transfers_ended_by(time)
        return ended

    def task_of(self, transfer: int) -> tuple[float, FixedWork, int]:
        """Of the task with the transfer of that number: its start, its work, the runs before."""
        run, transfer = divmod(transfer, self.work.transfers)
        origin, task_runs = self.offset + run * self.period, run * self.work.task_runs
        for part in self.work.parts:
            if isinstance(part, Repeat):
                if transfer < part.count * part.work.transfers:
                    offset, task, before = part.task_of(transfer)
                    return origin + offset, task, task_runs + before
                transfer -= part.count * part.work.transfers
                task_runs += part.count * part.work.task_runs
        return origin, self.work, task_runs

    def task_at(self, time: float) -> tuple[float, FixedWork, int]:
        """As `task_of`, for the first task that has not ended by then. At the end, `NOTHING`."""
        run = self.ended_by(time)
        origin, task_runs = self.offset + run * self.period, run * self.work.task_runs
        if run < self.count and not self.work.parts:
            return origin, self.work, task_runs
        for part in self.work.parts if run < self.count else ():
            if isinstance(part, Repeat):
                offset, task, before = part.task_at(time - origin)
                task_runs += before
                if task is not NOTHING:
                    return origin + offset, task, task_runs
        return time, NOTHING, task_runs

    def stage_at(self, time: float) -> tuple[int, bool, bool]:
        """How many tasks are over; whether the next has begun, and ended its joint operation."""
        began, task, before = self.task_at(time)
        return before, time >= began, task is NOTHING or time >= began + task.joint_end

    def loads_at(self, time: float) -> list[Load]:
        repeat: Repeat | None = self
        while repeat and (begun := repeat.begun_by(time)):
            time -= repeat.offset + (begun - 1) * repeat.period
            work, repeat = repeat.work, None
            for part in work.parts:
                if part.offset > time:
                    break
                if isinstance(part, Repeat):
                    repeat = part
            if not work.parts:
                return [load for load in work.loads if load.start <= time < load.end]
        return []

    def seconds_of(
        self, resource: Resource, start: float, end: float
    ) -> Iterator[tuple[Load, float]]:
        """The loads on a resource between two times, and how long they last. Loads may recur."""
        first, last = max(1, self.begun_by(start)), self.begun_by(end)
        if last - first > 1:
            for load, seconds in self.work.seconds_of(resource, 0.0, math.inf):
                yield load, seconds * (last - first - 1)
        for run in sorted({first, last}) if last >= first else ():
            origin = self.offset + (run - 1) * self.period
            yield from self.work.seconds_of(resource, start - origin, end - origin)

    def task_ends(self, origin: float = 0.0) -> Iterator[tuple[int, TaskEnd]]:
        """Each end, in order, with the number of the run that it belongs to."""
        for run in range(self.count if self.work.logs else 0):
            start = origin + self.offset + run * self.period
            for part in self.work.parts:
                if isinstance(part, Repeat):
                    yield from ((run, end) for _, end in part.task_ends(start))
                else:
                    yield run, TaskEnd(start + part.offset, part.name, part.duration)


@final
class FixedWork:
    """Work of known length: a task with its `loads`, or `parts` that follow each other.

    `task_runs` counts the iterations of tasks in it; `logs` is whether any `TaskEnd` is in it.
    `transfers` counts its runs of a `JointTransfer`. A task's joint operation ends at `joint_end`.
    An operation does nothing in its `latency`; `skipped` seconds of it were done before a restart.
    """

    def __init__(
        self,
        length: float,
        loads: tuple[Load, ...] = (),
        parts: tuple[Repeat | TaskEnd, ...] = (),
        task_runs: int = 0,
        logs: bool = False,
    ) -> None:
        self.length = length
        self.loads = loads
        self.parts = parts
        self.task_runs = task_runs
        self.logs = logs
        self.transfers = 0
        self.joint_end = 0.0
        self.latency = 0.0
        self.skipped = 0.0

    def part_done(self, elapsed: float) -> tuple[float, float]:
        """Of an operation, as `Activity.part_done`."""
        whole = self.skipped + (self.length - self.latency)
        return self.skipped + max(0.0, elapsed - self.latency), whole

    def rest(self, done: float, length: float) -> FixedWork:
        """What is left of an operation, if that part of it is done."""
        skipped = done * ((self.length - self.latency) / length)
        loads = [
            Load(load.resource, load.start, load.end - skipped, load.value, load.nodes, load.demand)
            for load in self.loads
        ]
        rest = FixedWork(self.length - skipped, tuple(loads))
        rest.latency, rest.skipped = self.latency, skipped
        return rest

    def seconds_of(
        self, resource: Resource, start: float, end: float
    ) -> Iterator[tuple[Load, float]]:
        for load in self.loads:
            if load.resource is resource and start < load.end and load.start < end:
                yield load, min(end, load.end) - max(start, load.start)
        for part in self.parts:
            if isinstance(part, Repeat) and start < part.end and part.offset < end:
                yield from part.seconds_of(resource, start, end)


NOTHING: Final = FixedWork(0.0)


@final
class Cut:
    """Where a fold ends inside a run: at the task with the job's `transfer`, or at a `time`."""

    def __init__(self, transfer: int, time: float) -> None:
        self.transfer = transfer
        self.time = time

    def runs_of(self, part: Repeat, origin: float, transfers: int) -> tuple[int, bool]:
        """How many runs of a part are over at the cut, and whether the next one has begun.

        The part's times count from `origin`, and so many `transfers` come before it.
        """
        if self.transfer < 0:
            ended = part.ended_by(self.time - origin)
            return ended, part.begun_by(self.time - origin) > ended
        if self.transfer - transfers >= part.count * part.work.transfers:
            return part.count, False
        return (self.transfer - transfers) // part.work.transfers, True


@final
class Fold(Activity):
    """Runs of one piece of fixed work, under one timer.

    If it has a `cut`, it ends inside its last run, before the task with the transfer of that
    number; and if it was stopped there, at the time `stopped_at`. It may have `started` in the
    past. All its times are by its `clock`.
    """

    def __init__(
        self, clock: WorkClock, work: FixedWork, started: float, period: float = 0.0, count: int = 1
    ) -> None:
        super().__init__(clock.kernel)
        self.clock = clock
        self.repeat = Repeat(started, period, count, work)
        self.cut = -1
        self.stopped_at = math.inf
        self._timer: Timer | None = None
        self._end = 0.0
        self.watcher: Callable[[bool], None] | None = None  # is told when it stops or goes on
        self._end_at(self.repeat.end)

    def shorten(self, count: int) -> None:
        if count < self.repeat.count:
            self.repeat = Repeat(self.repeat.offset, self.repeat.period, count, self.repeat.work)
            self.cut = -1
            self._end_at(self.repeat.end)

    def cut_before(self, transfer: int) -> None:
        """If that task has begun, the fold ends now."""
        self.shorten(transfer // self.repeat.work.transfers + 1)
        self.cut = transfer
        self._end_at(self.repeat.task_of(transfer)[0])

    def stop(self, time: float) -> None:
        """Ends now, with what is done by a time of the present instant."""
        self.shorten(max(1, self.repeat.begun_by(time)))
        self.cut = -1
        if self.repeat.ended_by(time) < self.repeat.count:
            self.stopped_at = time
        self.cancel()
        self.finish()

    def _end_at(self, time: float) -> None:
        kernel, self._end = self.kernel, time
        kernel.cancel(self._timer)
        if not self.clock.is_paused:
            self._timer = kernel.at(max(self.clock.kernel_time(time), kernel.now), self.finish)

    def finish(self) -> None:
        super().finish()
        self._tell(False)
        self.watcher = None  # without the cycle, the memory is free at once

    def cancel(self) -> None:
        self.kernel.cancel(self._timer)
        self._tell(False)

    def pause(self) -> None:
        self.cancel()

    def resume(self) -> None:
        self._end_at(self._end)
        self._tell(True)

    def _tell(self, runs: bool) -> None:
        if self.watcher is not None:
            self.watcher(runs)

    def part_done(self) -> tuple[float, float]:
        return self.repeat.work.part_done(self.clock.now - self.repeat.offset)
