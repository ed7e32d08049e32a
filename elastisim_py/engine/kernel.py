"""The clock, timers and coroutines, and the order of simultaneous events.

Two kinds of things happen. *Progress* (a task ends, a barrier opens) happens at its exact time,
from a timer or from SimGrid. *Events* (a job ends, the scheduler is called) go on an agenda. The
agenda waits until all progress within `window(now)` has happened, and is then worked off in a fixed
order. So no tie is decided by when a timer was made or how it rounded, both of which folding
changes.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from enum import IntEnum, auto
from heapq import heappop, heappush
from itertools import count
from typing import Any, Protocol

from elastisim_py.model.errors import SimulationError

Callback = Callable[[], object]
Timer = list[Any]  # time, sequence number, callback; a list, so that it can be cancelled in place


def window(time: float) -> float:
    """Events this close to each other are one instant."""
    return 1e-9 + 1e-12 * time


class Event(IntEnum):
    """The kinds of events, in the order that they take within an instant."""

    GPU_CLAIM = auto()
    JOB_END = auto()
    WALLTIME = auto()
    DEFERRED_RECONFIGURATION = auto()
    STOP_CALL = auto()
    END_CALL = auto()
    SUBMISSION = auto()
    PERIODIC_CALL = auto()
    REQUESTED_CALL = auto()
    ACCELERATOR_TURN = auto()
    STALL_CHECK = auto()


class Activity:
    """Something that coroutines can wait for."""

    __slots__ = ("done", "kernel", "waiters")

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.done = False
        self.waiters: list[Callback] = []

    def finish(self) -> None:
        self.done = True
        self.kernel.ready.extend(self.waiters)
        self.waiters.clear()

    def cancel(self) -> None:
        """Gives up, at once, whatever the unfinished activity holds."""


Steps = Iterator[Activity]


class Process:
    """A coroutine that yields the activities it waits for."""

    __slots__ = ("_steps",)

    def __init__(self, kernel: Kernel, steps: Steps) -> None:
        self._steps = steps
        kernel.ready.append(self._resume)

    def _resume(self) -> None:
        for activity in self._steps:
            if not activity.done:
                activity.waiters.append(self._resume)
                return

    def kill(self) -> None:
        self._steps = iter(())


class Solver(Protocol):
    """What works out the activities that contend: SimGrid."""

    @property
    def is_busy(self) -> bool: ...

    def advance(self, until: float) -> float:
        """Runs to `until` or to the first end of an activity, and returns the time reached."""

    def may_finish_by(self, time: float) -> bool: ...


class Kernel:
    """`horizon` is the end of the present instant; it is meaningful while an event is handled."""

    def __init__(self) -> None:
        self.now = 0.0
        self.horizon = -1.0
        self.ready: deque[Callback] = deque()
        self.solver: Solver | None = None
        self._timers: list[Timer] = []
        self._agenda: list[tuple[Event, int, int, int, Callback]] = []
        self._sequence = count()
        self._solver_settled = False
        self._stopped = False

    def at(self, time: float, callback: Callback) -> Timer:
        if not time < math.inf:
            raise SimulationError("the simulated time overflows")
        timer = [time, next(self._sequence), callback]
        heappush(self._timers, timer)
        return timer

    @staticmethod
    def cancel(timer: Timer | None) -> None:
        if timer:
            timer[2] = None

    def defer(self, event: Event, callback: Callback, job: int = 0, rank: int = 0) -> None:
        """Puts an event on the agenda of the present instant."""
        if self.now > self.horizon:
            self.horizon = self.now + window(self.now)
            self._solver_settled = False
        heappush(self._agenda, (event, job, rank, next(self._sequence), callback))

    def defer_at(self, time: float, event: Event, callback: Callback, job: int = 0) -> Timer:
        return self.at(time, lambda: self.defer(event, callback, job))

    def stop(self) -> None:
        self._stopped = True

    def run(self) -> None:
        ready, timers, agenda, solver = self.ready, self._timers, self._agenda, self.solver
        while not self._stopped:
            while ready:
                ready.popleft()()
            while timers and timers[0][2] is None:
                heappop(timers)
            due = timers[0][0] if timers else math.inf
            if agenda and due > self.horizon:
                if self._solver_settled or not (solver and solver.may_finish_by(self.horizon)):
                    self._solver_settled = True
                    heappop(agenda)[-1]()
                    continue
                self.now = max(self.now, solver.advance(self.horizon))
                self._solver_settled = self.now >= self.horizon
                continue
            if due > self.now:
                if solver and solver.is_busy:
                    self.now = max(self.now, solver.advance(due))
                    if self.now < due:
                        continue
                elif not timers:
                    raise SimulationError("nothing is left that could let the jobs go on")
                self.now = due
            heappop(timers)[2]()
