"""The clock, timers and coroutines, and the order of simultaneous events.

Two kinds of things happen. *Progress* (a task ends, a barrier opens) happens at its exact time,
from a timer or from SimGrid. All else (a job ends, the scheduler is called) goes on an agenda. The
agenda waits until all progress within `window(now)` has happened, and is then worked off in a fixed
order. So no tie is decided by when a timer was made or how it rounded, both of which folding
changes.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from heapq import heapify, heappop, heappush
from typing import Any, Final, Protocol, final

from mypy_extensions import mypyc_attr

from elastisim_py.model.errors import SimulationError

Callback = Callable[[], object]
# Time, sequence number, callback, priority and job; a list, so that it can be cancelled in place.
Timer = list[Any]
_FEW_TIMERS: Final = 256


def window(time: float) -> float:
    """Events this close to each other are one instant."""
    return 1e-9 + 1e-12 * time


@final
class Priority:
    """The order in which things happen within an instant. Within one kind, it is by job id."""

    PROGRESS: Final = 0
    GPU_CLAIM: Final = 1
    JOB_END: Final = 2
    CHECKPOINT: Final = 3
    WALLTIME: Final = 4
    NOTICE: Final = 5
    OUTAGE: Final = 6
    NODE_CHANGE: Final = 7
    DEFERRED_RECONFIGURATION: Final = 8
    STOP_CALL: Final = 9
    END_CALL: Final = 10
    SUBMISSION: Final = 11
    PERIODIC_CALL: Final = 12
    REQUESTED_CALL: Final = 13
    AFTER_ALL_CALLS: Final = 14
    STALL_CHECK: Final = 15


@mypyc_attr(allow_interpreted_subclasses=True)
class Activity:
    """Something that coroutines can wait for."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.done = False
        self.waiters: list[Callback] = []

    def finish(self) -> None:
        self.done = True
        self.kernel.ready.extend(self.waiters)
        self.waiters.clear()

    def cancel(self) -> None:
        """Gives up, at once, whatever the unfinished activity holds. It may be paused."""

    def pause(self) -> None:
        """As `cancel`, but it keeps what it has done."""

    def resume(self) -> None:
        """Goes on after `pause`, with just what is left."""

    def part_done(self) -> tuple[float, float]:
        """So much of so much. It is nothing for what can only be begun again from its start."""
        return 0.0, 1.0


Steps = Iterator[Activity]


@final
class Process:
    """A coroutine that yields the activities it waits for."""

    __slots__ = ("_is_due", "_is_paused", "_kernel", "_steps")

    def __init__(self, kernel: Kernel, steps: Steps) -> None:
        self._kernel = kernel
        self._steps = steps
        self._is_paused = self._is_due = False
        kernel.ready.append(self._go_on)

    def _go_on(self) -> None:
        if self._is_paused:
            self._is_due = True
            return
        for activity in self._steps:
            if not activity.done:
                activity.waiters.append(self._go_on)
                return

    def pause(self) -> None:
        self._is_paused = True

    def resume(self) -> None:
        if self._is_due:
            self._kernel.ready.append(self._go_on)
        self._is_paused = self._is_due = False

    def kill(self) -> None:
        self._steps = iter(())


class Solver(Protocol):
    """What works out the activities that contend: SimGrid."""

    @property
    def is_busy(self) -> bool: ...

    def advance(self, until: float) -> float:
        """Runs to `until` or to the first end of an activity, and returns the time reached."""

    def may_finish_by(self, time: float) -> bool: ...


@final
class Kernel:
    """The event loop. `horizon` is the end of the present instant, while the agenda is worked."""

    def __init__(self) -> None:
        self.now = 0.0
        self.horizon = -1.0
        self.ready: deque[Callback] = deque()
        self.solver: Solver | None = None
        self._timers: list[Timer] = []
        self._agenda: list[tuple[int, int, int, Timer]] = []
        self._most_timers = _FEW_TIMERS
        self._sequence = 0
        self._solver_settled = False
        self._paused = False

    def at(self, time: float, callback: Callback) -> Timer:
        """Calls back at exactly that time."""
        return self.defer_at(time, Priority.PROGRESS, callback, 0)

    def defer_at(self, time: float, priority: int, callback: Callback, job: int = 0) -> Timer:
        """Puts a call on the agenda of the instant of that time."""
        if not time < math.inf:
            raise SimulationError("the simulated time overflows")
        self._sequence += 1
        timer: Timer = [time, self._sequence, callback, priority, job]
        heappush(self._timers, timer)
        if len(self._timers) > self._most_timers:
            self._drop_cancelled_timers()
        return timer

    def _drop_cancelled_timers(self) -> None:
        """Each resize cancels one that is far ahead, and a large heap is slow."""
        self._timers[:] = [timer for timer in self._timers if timer[2] is not None]
        heapify(self._timers)
        self._most_timers = 2 * len(self._timers) + _FEW_TIMERS

    def defer(self, priority: int, callback: Callback, job: int = 0) -> None:
        """Puts a call on the agenda of the present instant."""
        self._put_on_agenda([self.now, 0, callback, priority, job])

    def _put_on_agenda(self, timer: Timer) -> None:
        if self.now > self.horizon:
            self.horizon = self.now + window(self.now)
            self._solver_settled = False
        self._sequence += 1
        heappush(self._agenda, (timer[3], timer[4], self._sequence, timer))

    @staticmethod
    def cancel(timer: Timer | None) -> None:
        if timer is not None:
            timer[2] = None

    def pause(self) -> None:
        """Makes `run` return after the call under way."""
        self._paused = True

    def run(self) -> None:
        ready, timers, agenda, solver = self.ready, self._timers, self._agenda, self.solver
        self._paused = False
        while not self._paused:
            while ready:
                ready.popleft()()
            while timers and timers[0][2] is None:
                heappop(timers)
            due: float = timers[0][0] if timers else math.inf
            if agenda and due > self.horizon:
                if self._solver_settled or solver is None or not solver.may_finish_by(self.horizon):
                    self._solver_settled = True
                    callback = heappop(agenda)[3][2]
                    if callback is not None:
                        callback()
                    continue
                self.now = max(self.now, solver.advance(self.horizon))
                self._solver_settled = self.now >= self.horizon
                continue
            if due > self.now:
                if solver is not None and solver.is_busy:
                    self.now = max(self.now, solver.advance(due))
                    if self.now < due:
                        continue
                elif not timers:
                    raise SimulationError("nothing is left that could let the jobs go on")
                self.now = due
            timer = heappop(timers)
            if timer[3] == Priority.PROGRESS:
                callback, timer[2] = timer[2], None  # or it would keep its owner in a cycle
                callback()
            else:
                self._put_on_agenda(timer)
