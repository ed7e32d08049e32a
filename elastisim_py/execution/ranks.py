"""The ranks of a job at work: one coroutine for each cohort, and the barriers between them.

A job folds its joint transfers while no other job is on their links. When one arrives, all cohorts
cut their folds before the same task: the one with the first transfer that has not ended. All ranks
meet there, so it is a consistent place from which to go on task by task, even if it has begun.

A pause cuts no fold. It stops the ranks' clock, by which folds run, and all other activities.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import final

from elastisim_py.core.kernel import Activity, Kernel, Process, Steps, window
from elastisim_py.core.totals import Totals
from elastisim_py.execution.extension import Extension
from elastisim_py.execution.layout import RankLayout
from elastisim_py.execution.places import NO_PART, Place, least_part, task_in
from elastisim_py.execution.program import Binder, Body, ListBody, SteadyState, Step, TaskBody
from elastisim_py.execution.task_log import TaskLog
from elastisim_py.execution.tasks import ACTIONS
from elastisim_py.model.scope import Scope
from elastisim_py.model.settings import Settings
from elastisim_py.resources.demands import Demand
from elastisim_py.resources.folding import NOTHING, FixedWork, Fold, Load, Repeat
from elastisim_py.resources.machine import Machine
from elastisim_py.resources.operations import JointTransfer, Operation, SharedWork, TimedWork
from elastisim_py.resources.work_clock import WorkClock

AtBarrier = Callable[[], Activity | None]

_SHARED_LINKS = "traffic crosses links that other jobs can reach"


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
        self.clock: WorkClock = layout.tenant.clock
        self.cohorts = [CohortProcess(self, index) for index in range(len(layout.cohorts))]
        self._processes: list[Process] = []
        self._gate = Activity(context.kernel)
        self._arrived = 0
        self.joint: Activity | None = None
        self._withdrawn: list[Demand] = []  # for a pause
        # Joint transfers are numbered as they run.
        self.cut = -1  # the one before which folds must end
        self.latest_arrival = 0.0  # at its task
        self._asked_before = -1
        self._answers: dict[Body, bool] = {}
        layout.tenant.on_arrival = self.cut_folds

    def binder(self, scope: Scope) -> Binder:
        context = self.context
        return Binder(self.layout, scope, context.actions, logs=context.task_log is not None)

    def spawn(self, steps: Steps) -> None:
        process = Process(self.context.kernel, steps)
        if self.clock.is_paused:
            process.pause()
        self._processes.append(process)

    def run(self, step: Step, then: AtBarrier) -> None:
        """For ranks that are idle: all of them run a step, and meet."""
        self._processes = []
        for cohort in self.cohorts:
            self.spawn(self._run_and_meet(cohort, step, then))

    def _run_and_meet(self, cohort: CohortProcess, step: Step, then: AtBarrier) -> Steps:
        yield from cohort.run_step(step)
        yield from cohort.await_started()
        yield self.meet(then)

    def meet(self, then: AtBarrier | None = None) -> Activity:
        """A barrier. The last cohort to arrive calls `then`, and all wait for what that starts."""
        gate = self._gate
        self._arrived += 1
        if self._arrived == len(self.cohorts):
            self._gate, self._arrived = Activity(gate.kernel), 0
            self.joint = then() if then else None
            if self.joint:
                self.joint.waiters.append(gate.finish)
            else:
                gate.finish()
        return gate

    def meet_for(self, joint: Operation | JointTransfer, done: float, length: float) -> Activity:
        if len(self.cohorts) > 1:
            return self.meet(partial(self.start, joint, done, length))
        activity = self.joint = self.start(joint, done, length)
        return activity

    def start(self, operation: Operation | JointTransfer, done: float, length: float) -> Activity:
        """At a restart, so much of the operation's `length` is `done` already."""
        if isinstance(operation, SharedWork):
            return operation.start(1 - done / length)
        if isinstance(operation, JointTransfer):
            return self.context.machine.network.start(operation.demand, 1 - done / length)
        return self.start_fixed(operation.rest(done, length) if done else operation, self.clock.now)

    def start_fixed(self, work: FixedWork, started: float) -> Fold:
        self.context.totals.timers += 1
        return self.announce(Fold(self.clock, work, started))

    def take_over(self, transfer: JointTransfer) -> Activity:
        started = self.clock.kernel_time(self.latest_arrival)
        return self.context.machine.network.take_over(transfer.demand, started)

    def may_fold(self, body: Body, transfer: int) -> bool:
        """Cohorts that ask before the same transfer get the first one's answer."""
        if not body.demands:
            return True
        if len(self.cohorts) == 1:
            return _is_alone(body)
        if transfer != self._asked_before:
            self._asked_before, self._answers = transfer, {}
        if body not in self._answers:
            self._answers[body] = _is_alone(body)
        return self._answers[body]

    def cut_folds(self) -> None:
        """Makes the solver run the next joint transfer, or the rest of the one under way."""
        now = self.context.kernel.now
        if any(cohort.transfers <= self.cut for cohort in self.cohorts):
            return  # the last cut is still ahead
        horizon = self.clock.at(now + window(now))
        self.cut = max([cohort.next_transfer(horizon) for cohort in self.cohorts])
        for cohort in self.cohorts:
            cohort.apply_cut()

    def leave_links(self) -> None:
        """For when the job has no more use for the demands that it has made so far."""
        if self.layout.tenant.demands:
            self.cut_folds()
            self.layout.tenant.withdraw_idle_demands()

    def announce(self, fold: Fold) -> Fold:
        for extension in self.context.extensions:
            extension.fold_started(fold, self.layout.job)
        return fold

    def loads_at(self, time: float) -> list[Load]:
        loads = []
        for activity in () if self.clock.is_paused else self._unfinished():
            if isinstance(activity, Fold):
                loads += activity.repeat.loads_at(self.clock.at(time))
            elif isinstance(activity, TimedWork):
                loads += activity.loads()
        return loads

    def pause(self) -> None:
        """Halts all ranks where they are, and frees whatever they use."""
        kernel, log = self.context.kernel, self.context.task_log
        for process in self._processes:
            process.pause()
        for activity in self._unfinished():
            activity.pause()
            if log and isinstance(activity, Fold):
                log.pause(activity, kernel.now, self.clock.at(kernel.horizon))
        self.clock.pause()
        self._withdrawn = list(self.layout.tenant.demands)
        for demand in self._withdrawn:
            demand.withdraw()

    def resume(self) -> None:
        demands, log = self._withdrawn, self.context.task_log
        self.clock.resume()
        for demand in demands:
            demand.place()
        for activity in self._unfinished():
            activity.resume()
            if log and isinstance(activity, Fold):
                log.resume(activity)
        for process in self._processes:
            process.resume()
        if not all(demand.is_alone() for demand in demands):
            self.cut_folds()
        self._withdrawn = []

    def disband(self) -> None:
        """Stops all ranks, and frees whatever they hold."""
        for process in self._processes:
            process.kill()
        for activity in self._unfinished():
            activity.cancel()
        for cohort in self.cohorts:
            cohort.close_fold(self.clock.at(self.context.kernel.horizon))
        self.layout.tenant.withdraw_idle_demands()
        self.layout.tenant.on_arrival = None
        # Without the cycles, the memory is free at once.
        self.cohorts, self._processes, self.joint = [], [], None

    def _unfinished(self) -> list[Activity]:
        unfinished = [self.joint] if self.joint and not self.joint.done else []
        for cohort in self.cohorts:
            for activity in cohort.started:
                if not activity.done:
                    unfinished.append(activity)
        return unfinished


def _is_alone(body: Body) -> bool:
    for demand in body.demands:
        if not demand.is_placed:
            demand.place()
        if not demand.is_alone():
            return False
    return True


@final
class CohortProcess:
    """Runs one cohort. `started` holds its activities that it has not yet waited for.

    `transfers` counts the joint transfers that it has come to, without those of its present fold.
    `_task_runs` counts likewise the runs of tasks that it has begun since it last `enter`ed a body.
    """

    def __init__(self, ranks: RankSet, index: int) -> None:
        self.ranks = ranks
        self.index = index
        self.started: list[Activity] = []
        self.transfers = 0
        self._context = ranks.context
        self._nodes = ranks.layout.cohorts[index].nodes
        self._clock: WorkClock = ranks.clock
        self._fold: Fold | None = None
        self._iteration = 0
        self._body: ListBody | None = None
        self._task_runs = 0
        self._asynchronous: dict[Activity, Place] = {}  # where each was started

    def enter(self, iteration: int, body: ListBody) -> None:
        """It is about to run that iteration, or a fold from there on."""
        self._iteration, self._body, self._task_runs = iteration, body, 0

    def place(self) -> Place | None:
        """The first run of a task that is not over. None if it has entered no body."""
        if self._body is None:
            return None
        if self._fold is not None:
            places = [self._place_in(self._fold, self._body)]
        else:
            under_way = [
                each for each in (*self.started, self.ranks.joint) if each and not each.done
            ]
            parts = [each.part_done() for each in under_way if each not in self._asynchronous]
            before = self._task_runs - 1 if parts else self._task_runs
            places = [Place(self._iteration, self._body, before, least_part(parts))]
        for activity, start in self._asynchronous.items():
            if not activity.done:
                part = least_part([activity.part_done()])
                places.append(Place(start.iteration, start.body, start.task_runs, part))
        return min(places, key=Place.order)

    def _place_in(self, fold: Fold, body: ListBody) -> Place:
        began, work, before = fold.repeat.task_at(self._clock.at(self._context.kernel.horizon))
        task_runs, part = self._task_runs + before, NO_PART
        if work is not NOTHING:
            task = task_in(body, task_runs % body.task_runs)
            part = least_part(task.parts_done(self.index, work, self._clock.now - began))
        return Place(self._iteration, body, task_runs, part)

    def await_started(self, kept: int = 0) -> Steps:
        started = self.started
        while len(started) > kept:
            yield started[-1]
            started.pop()

    def run_step(self, step: Step) -> Steps:
        return self._run_rest(step, step.count, self._clock.now)

    def run_from(self, body: Body, skipped: int, done: float, length: float) -> Steps:
        """As `run_once`, without the first runs of tasks and a part of the next."""
        if isinstance(body, TaskBody):
            yield from self._run_task(body, done, length)
            return
        assert isinstance(body, ListBody)
        for step in body.steps:
            in_step = step.count * step.body.task_runs
            if skipped < 0:
                yield from self.run_step(step)
            elif skipped >= in_step:
                self._task_runs += in_step
            else:
                over, inside = divmod(skipped, step.body.task_runs)
                self._task_runs += skipped - inside
                began, kept = self._clock.now, len(self.started)
                yield from self.run_from(step.body, inside, done, length)
                if step.awaits_io and isinstance(step.body, ListBody):
                    yield from self.await_started(kept)
                yield from self._run_rest(step, step.count - over - 1, began)
            skipped -= in_step

    def _run_rest(self, step: Step, left: int, began: float) -> Steps:
        kernel, body = self._context.kernel, step.body
        known = steady_state = body.steady_state(synchronized=step.synchronized)
        while left:
            if step.synchronized:
                yield self.ranks.meet()
            if steady_state and self.ranks.may_fold(body, self.transfers):
                fold = self.start_fold(steady_state, left)
                yield fold
                self.end_fold(fold)
                if fold.cut >= 0:
                    yield from self.resume(body, fold.repeat, fold.cut, 0.0)
                left, steady_state = left - fold.repeat.count, known
                continue
            kept = len(self.started)
            yield from self.run_once(body)
            if step.awaits_io and isinstance(body, ListBody):
                yield from self.await_started(kept)
            left -= 1
            if left and not step.synchronized and not known:
                steady_state = body.find_steady_state()
        if step.name is not None and (log := self._context.task_log):
            job = self.ranks.layout.job
            log.write(kernel.now, job, self._nodes, step.name, self._clock.now - began)

    def run_once(self, body: Body) -> Steps:
        body.enter(self.index, self._clock.now)
        if isinstance(body, ListBody):
            started = self.started
            for step in body.steps:
                task = step.plain_task
                if task is None:
                    yield from self.run_step(step)
                    continue
                kept = len(started)
                joint = self._begin_task(task, 0.0, 1.0)
                if joint is not None:
                    yield joint
                while len(started) > kept and not task.asynchronous:
                    yield started[-1]
                    started.pop()
        elif isinstance(body, TaskBody):
            yield from self._run_task(body, 0.0, 1.0)

    def _run_task(self, body: TaskBody, done: float, length: float) -> Steps:
        kept = len(self.started)
        joint = self._begin_task(body, done, length)
        if joint is not None:
            yield joint
        if not body.asynchronous:
            yield from self.await_started(kept)

    def _begin_task(self, body: TaskBody, done: float, length: float) -> Activity | None:
        """Starts the cohort's own operations. Returns what to wait for, if there is a joint one."""
        self._count_run(body.obstacle or (_SHARED_LINKS if body.demands else ""))
        self.transfers += len(body.demands)
        for operation in body.own[self.index]:
            activity = self.ranks.start(operation, done, length)
            self.started.append(activity)
            if body.asynchronous and self._body is not None:
                place = Place(self._iteration, self._body, self._task_runs, NO_PART)
                self._asynchronous[activity] = place
                activity.waiters.append(partial(self._asynchronous.pop, activity))
        self._task_runs += 1
        joint = body.action.joint
        return None if joint is None else self.ranks.meet_for(joint, done, length)

    def resume(self, body: Body, repeat: Repeat, transfer: int, origin: float) -> Steps:
        """Runs the rest of the iteration that has this transfer, from the task that has it on.

        The times of `repeat` count from `origin`.
        """
        run, transfer = divmod(transfer, repeat.work.transfers)
        origin += repeat.offset + run * repeat.period
        body.enter(self.index, origin)
        if isinstance(body, TaskBody):
            yield from self._resume_task(body, min(origin, self._clock.now))
            return
        assert isinstance(body, ListBody)
        parts = iter([part for part in repeat.work.parts if isinstance(part, Repeat)])
        elapsed = 0.0
        for step in body.steps:
            left, began = step.count, origin + elapsed
            while left and transfer >= 0:
                part = next(parts)
                in_part = part.count * part.work.transfers
                if transfer < in_part:
                    yield from self.resume(step.body, part, transfer, origin)
                    left -= transfer // part.work.transfers + 1
                    yield from self._run_rest(step, left, began)
                    left, transfer = 0, -1
                else:
                    left, transfer, elapsed = left - part.count, transfer - in_part, part.end
            if left:
                yield from self.run_step(step)

    def _resume_task(self, body: TaskBody, arrived: float) -> Steps:
        ranks, kept, joint = self.ranks, len(self.started), body.action.joint
        assert isinstance(joint, JointTransfer)
        self._count_run(_SHARED_LINKS)
        self.transfers += 1
        self._task_runs += 1
        for work in body.own[self.index]:
            assert isinstance(work, FixedWork)
            if arrived + work.length > self._clock.now:
                self.started.append(ranks.start_fixed(work, arrived))
        ranks.latest_arrival = max(ranks.latest_arrival, arrived)
        yield ranks.meet(partial(ranks.take_over, joint))
        yield from self.await_started(kept)

    def start_fold(self, steady_state: SteadyState, count: int) -> Fold:
        work, context = steady_state.works[self.index], self._context
        clock, period = self._clock, steady_state.periods[self.index]
        fold = self._fold = Fold(clock, work, clock.now, period, count)
        self.apply_cut()
        self.started.append(self.ranks.announce(fold))
        context.totals.timers += 1
        if context.task_log and work.logs:
            context.task_log.follow(fold, self.ranks.layout.job, self._nodes)
        return fold

    def next_transfer(self, time: float) -> int:
        return self.transfers + (self._fold.repeat.transfers_ended_by(time) if self._fold else 0)

    def apply_cut(self) -> None:
        fold, transfer = self._fold, self.ranks.cut - self.transfers
        if (
            fold
            and not fold.done
            and 0 <= transfer < fold.repeat.count * fold.repeat.work.transfers
        ):
            fold.cut_before(transfer)

    def end_fold(self, fold: Fold) -> None:
        """If the fold was cut, `resume` must follow."""
        self.started.pop()
        if fold.cut < 0:
            self.transfers += fold.repeat.count * fold.repeat.work.transfers
            self._task_runs += fold.repeat.count * fold.repeat.work.task_runs
            self.close_fold(math.inf)
        else:
            self.transfers += fold.cut
            began, task, before = fold.repeat.task_of(fold.cut)
            self._task_runs += before
            self.close_fold(began + task.joint_end / 2)

    def close_fold(self, until: float) -> None:
        fold, self._fold = self._fold, None
        if fold:
            context, repeat = self._context, fold.repeat
            task_runs = repeat.ended_by(until) * repeat.work.task_runs
            context.totals.folded_task_runs += task_runs * self._nodes.size
            if context.task_log:
                context.task_log.close(fold, context.kernel.now, until)

    def _count_run(self, obstacle: str) -> None:
        totals, ranks = self._context.totals, self._nodes.size
        if obstacle:
            totals.unfolded_task_runs[obstacle] = totals.unfolded_task_runs.get(obstacle, 0) + ranks
        else:
            totals.folded_task_runs += ranks
