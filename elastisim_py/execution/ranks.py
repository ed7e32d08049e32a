"""The ranks of a job at work: one coroutine for each cohort, and the barriers between them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import final

from elastisim_py.core.kernel import Activity, Kernel, Process, Steps
from elastisim_py.core.totals import Totals
from elastisim_py.execution.extension import Extension
from elastisim_py.execution.layout import RankLayout
from elastisim_py.execution.program import Binder, Body, ListBody, SteadyState, Step, TaskBody
from elastisim_py.execution.task_log import TaskLog
from elastisim_py.execution.tasks import ACTIONS
from elastisim_py.model.scope import Scope
from elastisim_py.model.settings import Settings
from elastisim_py.resources.folding import Fold, Load
from elastisim_py.resources.machine import Machine
from elastisim_py.resources.operations import Operation, SharedWork, TimedWork

AtBarrier = Callable[[], Activity | None]


@final
class Context:
    """What all jobs of a run share."""

    def __init__(
        self,
        machine: Machine,
        settings: Settings,
        totals: Totals,
        extensions: list[Extension],
        task_log: TaskLog | None,
    ) -> None:
        self.kernel: Kernel = machine.kernel
        self.machine = machine
        self.settings = settings
        self.totals = totals
        self.extensions = extensions
        self.task_log = task_log
        self.actions = dict(ACTIONS)
        for extension in extensions:
            self.actions.update(extension.actions())


@final
class RankSet:
    """The ranks of one layout, with their barrier."""

    def __init__(self, context: Context, layout: RankLayout) -> None:
        self.context = context
        self.layout = layout
        self.cohorts = [CohortProcess(self, index) for index in range(len(layout.cohorts))]
        self._processes: list[Process] = []
        self._gate = Activity(context.kernel)
        self._arrived = 0
        self._joint: Activity | None = None

    def binder(self, scope: Scope) -> Binder:
        context = self.context
        return Binder(self.layout, scope, context.actions, logs=context.task_log is not None)

    def spawn(self, steps: Steps) -> None:
        self._processes.append(Process(self.context.kernel, steps))

    def meet(self, then: AtBarrier | None = None) -> Activity:
        """A barrier. The last cohort to arrive calls `then`, and all wait for what that starts."""
        gate = self._gate
        self._arrived += 1
        if self._arrived == len(self.cohorts):
            self._gate, self._arrived = Activity(gate.kernel), 0
            self._joint = then() if then else None
            if self._joint:
                self._joint.waiters.append(gate.finish)
            else:
                gate.finish()
        return gate

    def start(self, operation: Operation) -> Activity:
        if isinstance(operation, SharedWork):
            return operation.start()
        self.context.totals.timers += 1
        return self.announce(Fold(self.context.kernel, operation))

    def announce(self, fold: Fold) -> Fold:
        for extension in self.context.extensions:
            extension.fold_started(fold, self.layout.job)
        return fold

    def loads_at(self, time: float) -> list[Load]:
        loads = []
        for activity in self._unfinished():
            if isinstance(activity, Fold):
                loads += activity.repeat.loads_at(time)
            elif isinstance(activity, TimedWork):
                loads += activity.loads()
        return loads

    def disband(self) -> None:
        """Stops all ranks, and frees whatever they hold."""
        for process in self._processes:
            process.kill()
        for activity in self._unfinished():
            activity.cancel()
        for cohort in self.cohorts:
            cohort.close_fold(self.context.kernel.horizon)
        # Without the cycles, the memory is free at once.
        self.cohorts, self._processes, self._joint = [], [], None

    def _unfinished(self) -> list[Activity]:
        unfinished = [self._joint] if self._joint and not self._joint.done else []
        for cohort in self.cohorts:
            for activity in cohort.started:
                if not activity.done:
                    unfinished.append(activity)
        return unfinished


@final
class CohortProcess:
    """Runs one cohort. `started` holds its activities that it has not yet waited for."""

    def __init__(self, ranks: RankSet, index: int) -> None:
        self.ranks = ranks
        self.index = index
        self.started: list[Activity] = []
        self._context = ranks.context
        self._nodes = ranks.layout.cohorts[index].nodes
        self._fold: Fold | None = None

    def await_started(self, kept: int = 0) -> Steps:
        yield from self.started[kept:]
        del self.started[kept:]

    def run_step(self, step: Step) -> Steps:
        kernel, body = self._context.kernel, step.body
        began, left = kernel.now, step.count
        steady_state = body.steady_state(synchronized=step.synchronized)
        while left:
            if step.synchronized:
                yield self.ranks.meet()
            if steady_state:
                yield from self.await_fold(self.start_fold(steady_state, left))
                break
            kept = len(self.started)
            yield from self.run_once(body)
            if step.awaits_io and isinstance(body, ListBody):
                yield from self.await_started(kept)
            left -= 1
            if left and not step.synchronized:
                steady_state = body.find_steady_state()
        if step.name is not None and (log := self._context.task_log):
            job = self.ranks.layout.job
            log.write(kernel.now, job, self._nodes, step.name, kernel.now - began)

    def run_once(self, body: Body) -> Steps:
        body.enter(self.index, self._context.kernel.now)
        if isinstance(body, ListBody):
            for step in body.steps:
                yield from self.run_step(step)
        elif isinstance(body, TaskBody):
            self._count_run(body.obstacle)
            kept, start = len(self.started), self.ranks.start
            self.started += map(start, body.action.own[self.index])
            if (joint := body.action.joint) is not None:
                yield self.ranks.meet(partial(start, joint))
            if not body.asynchronous:
                yield from self.await_started(kept)

    def start_fold(self, steady_state: SteadyState, count: int) -> Fold:
        work, context = steady_state.works[self.index], self._context
        fold = self._fold = Fold(context.kernel, work, steady_state.periods[self.index], count)
        self.started.append(self.ranks.announce(fold))
        context.totals.timers += 1
        if context.task_log and work.logs:
            context.task_log.follow(fold, self.ranks.layout.job, self._nodes)
        return fold

    def await_fold(self, fold: Fold) -> Steps:
        yield fold
        self.started.pop()
        self.close_fold(math.inf)

    def close_fold(self, until: float) -> None:
        fold, self._fold = self._fold, None
        if fold:
            context, repeat = self._context, fold.repeat
            context.totals.folded_task_runs += repeat.ended_by(until) * repeat.work.task_runs
            if context.task_log:
                context.task_log.close(fold, context.kernel.now, until)

    def _count_run(self, obstacle: str) -> None:
        totals, ranks = self._context.totals, self._nodes.size
        if obstacle:
            totals.unfolded_task_runs[obstacle] = totals.unfolded_task_runs.get(obstacle, 0) + ranks
        else:
            totals.folded_task_runs += ranks
