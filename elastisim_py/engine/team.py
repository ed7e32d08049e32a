"""The ranks of a job at work: one coroutine for each cohort, and the barriers between them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from elastisim_py.engine.kernel import Activity, Kernel, Process, Steps
from elastisim_py.engine.machine import Machine
from elastisim_py.engine.operations import Composite, Live, Operation
from elastisim_py.engine.placement import Placement
from elastisim_py.engine.program import Body, ListBody, Rhythm, Step, TaskBody
from elastisim_py.engine.task_log import TaskLog
from elastisim_py.engine.tracks import Fold, Load
from elastisim_py.model.records import Totals
from elastisim_py.model.settings import Settings

AtBarrier = Callable[[], Activity | None]


class Context(NamedTuple):
    """What all jobs of a run share."""

    kernel: Kernel
    machine: Machine
    settings: Settings
    totals: Totals
    task_log: TaskLog | None


class Team:
    def __init__(self, context: Context, placement: Placement) -> None:
        self.context = context
        self.placement = placement
        self.runners = [Runner(self, index) for index in range(len(placement.cohorts))]
        self._processes: list[Process] = []
        self._gate = Activity(context.kernel)
        self._arrived = 0
        self._joint: Activity | None = None

    def spawn(self, steps: Steps) -> None:
        self._processes.append(Process(self.context.kernel, steps))

    def meet(self, then: AtBarrier | None = None) -> Activity:
        """A barrier. The last cohort to arrive calls `then`, and all wait for what that starts."""
        gate = self._gate
        self._arrived += 1
        if self._arrived == len(self.runners):
            self._gate, self._arrived = Activity(gate.kernel), 0
            self._joint = then() if then else None
            if self._joint:
                self._joint.waiters.append(gate.finish)
            else:
                gate.finish()
        return gate

    def start(self, operation: Operation) -> Activity:
        if isinstance(operation, Live):
            return operation.start()
        self.context.totals.timers += 1
        return self.metered(Fold(self.context.kernel, operation))

    def metered(self, fold: Fold) -> Fold:
        if meter := self.context.machine.gpu_meter:
            meter.follow(fold, self.placement.job)
        return fold

    def loads_at(self, time: float) -> list[Load]:
        loads = []
        for activity in self._unfinished():
            if isinstance(activity, Fold):
                loads += activity.repeat.loads_at(time)
            elif isinstance(activity, Composite):
                loads += activity.loads()
        return loads

    def disband(self) -> None:
        """Stops all ranks, and frees whatever they hold."""
        for process in self._processes:
            process.kill()
        for activity in self._unfinished():
            activity.cancel()
        for runner in self.runners:
            runner.close_fold(self.context.kernel.horizon)
        # Without the cycles, the memory is free at once.
        self.runners, self._processes, self._joint = [], [], None

    def _unfinished(self) -> list[Activity]:
        unfinished = [self._joint] if self._joint and not self._joint.done else []
        for runner in self.runners:
            for activity in runner.started:
                if not activity.done:
                    unfinished.append(activity)
        return unfinished


class Runner:
    """Runs one cohort. `started` holds its activities that it has not yet waited for."""

    def __init__(self, team: Team, index: int) -> None:
        self.team = team
        self.index = index
        self.started: list[Activity] = []
        self._context = team.context
        self._nodes = team.placement.cohorts[index].nodes
        self._fold: Fold | None = None

    def await_started(self, kept: int = 0) -> Steps:
        yield from self.started[kept:]
        del self.started[kept:]

    def run_step(self, step: Step) -> Steps:
        kernel, body = self._context.kernel, step.body
        began, left = kernel.now, step.count_
        rhythm = body.rhythm(synchronized=step.synchronized)
        while left:
            if step.synchronized:
                yield self.team.meet()
            if rhythm:
                yield from self.await_fold(self.start_fold(rhythm, left))
                break
            kept = len(self.started)
            yield from self.run_once(body)
            if step.awaits_io and isinstance(body, ListBody):
                yield from self.await_started(kept)
            left -= 1
            if left and not step.synchronized:
                rhythm = body.learn_rhythm()
        if step.name is not None and (log := self._context.task_log):
            job = self.team.placement.job
            log.write(kernel.now, job, self._nodes, step.name, kernel.now - began)

    def run_once(self, body: Body) -> Steps:
        body.enter(self.index, self._context.kernel.now)
        if isinstance(body, ListBody):
            for step in body.steps:
                yield from self.run_step(step)
        elif isinstance(body, TaskBody):
            self._count_run(body.obstacle)
            kept, start = len(self.started), self.team.start
            self.started += map(start, body.action.own[self.index])
            if (joint := body.action.joint) is not None:
                yield self.team.meet(partial(start, joint))
            if not body.asynchronous:
                yield from self.await_started(kept)

    def start_fold(self, rhythm: Rhythm, count: int) -> Fold:
        track, context = rhythm.tracks[self.index], self._context
        fold = self._fold = Fold(context.kernel, track, rhythm.periods[self.index], count)
        self.started.append(self.team.metered(fold))
        context.totals.timers += 1
        if context.task_log and track.logs:
            context.task_log.follow(fold, self.team.placement.job, self._nodes)
        return fold

    def await_fold(self, fold: Fold) -> Steps:
        yield fold
        self.started.pop()
        self.close_fold(math.inf)

    def close_fold(self, until: float) -> None:
        fold, self._fold = self._fold, None
        if fold:
            context, repeat = self._context, fold.repeat
            context.totals.folded_task_runs += repeat.ended_by(until) * repeat.track.task_runs
            if context.task_log:
                context.task_log.close(fold, context.kernel.now, until)

    def _count_run(self, obstacle: str) -> None:
        totals, ranks = self._context.totals, len(self._nodes)
        if obstacle:
            totals.unfolded_task_runs[obstacle] = totals.unfolded_task_runs.get(obstacle, 0) + ranks
        else:
            totals.folded_task_runs += ranks
