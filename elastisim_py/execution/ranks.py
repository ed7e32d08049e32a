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
from elastisim_py.resources.folding import NOTHING, Cut, FixedWork, Fold, Load, Repeat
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
    """The ranks of one layout, with their barrier, which has opened for so many `meetings`.

    `joint` is what the last of those started; if that is an operation, it is that of `joint_task`.
    """

    def __init__(self, context: Context, layout: RankLayout) -> None:
        self.context = context
        self.layout = layout
        self.clock: WorkClock = layout.tenant.clock
        self.cohorts = [CohortProcess(self, index) for index in range(len(layout.cohorts))]
        self._processes: list[Process] = []
        self._gate = Activity(context.kernel)
        self._arrived = 0
        self.meetings = 0
        self.joint: Activity | None = None
        self.joint_task: TaskBody | None = None
        self.is_unfolded = False  # for a change of speed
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
            self.meetings += 1
            self.joint_task = None
            self.joint = then() if then else None
            if self.joint:
                self.joint.waiters.append(gate.finish)
            else:
                gate.finish()
        return gate

    def meet_for(self, task: TaskBody, done: float, length: float) -> Activity:
        if len(self.cohorts) > 1:
            return self.meet(partial(self._start_joint, task, done, length))
        activity = self.joint = self._start_joint(task, done, length)
        return activity

    def _start_joint(self, task: TaskBody, done: float, length: float) -> Activity:
        joint, self.joint_task = task.action.joint, task
        assert joint is not None
        return self.start(joint, done, length)

    def joint_under_way(self) -> Activity | None:
        """Whoever has waited for `joint` asks, since a change of speed may have replaced it."""
        return None if self.joint is None or self.joint.done else self.joint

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

    def take_over(self, task: TaskBody) -> Activity:
        """Goes on with a joint operation that the folds have run since the `latest_arrival`."""
        joint, self.joint_task = task.action.joint, task
        if isinstance(joint, FixedWork):
            return self.start_fixed(joint, self.latest_arrival)
        assert isinstance(joint, JointTransfer)
        started = self.clock.kernel_time(self.latest_arrival)
        return self.context.machine.network.take_over(joint.demand, started)

    def may_fold(self, body: Body, transfer: int) -> bool:
        """Cohorts that ask before the same transfer get the first one's answer."""
        if self.is_unfolded:
            return False
        if not body.demands:
            return True
        if len(self.cohorts) == 1:
            return _is_alone(body)
        if transfer != self._asked_before:
            self._asked_before, self._answers = transfer, {}
        if body not in self._answers:
            self._answers[body] = _is_alone(body)
        return self._answers[body]

    def allow_folds(self) -> None:
        """After `is_unfolded`. The demands may be others now, so no earlier answer holds."""
        self.is_unfolded, self._asked_before = False, -1
        self.layout.tenant.withdraw_idle_demands()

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
        self.cohorts, self._processes, self.joint, self.joint_task = [], [], None, None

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

    `sources` has, by position in `started`, the task and the number of each own operation.
    `transfers` counts the joint transfers that it has come to, without those of its present fold.
    `_task_runs` counts likewise the runs of tasks that it has begun since it last `enter`ed a body.
    """

    def __init__(self, ranks: RankSet, index: int) -> None:
        self.ranks = ranks
        self.index = index
        self.started: list[Activity] = []
        self.sources: dict[int, tuple[TaskBody, int]] = {}
        self.fold: Fold | None = None
        self.transfers = 0
        self._context = ranks.context
        self._nodes = ranks.layout.cohorts[index].nodes
        self._clock: WorkClock = ranks.clock
        # All nodes have power figures, or none; without them no frequency can be set.
        self._has_frequency = ranks.layout.cohorts[index].host.hardware.power is not None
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
        if self.fold is not None:
            places = [self._place_in(self.fold, self._body)]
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
            if started[-1].done:  # or else a change of speed has replaced it
                started.pop()

    def replace(self, position: int, activity: Activity) -> None:
        """Puts another activity in the place of one of `started`."""
        old, self.started[position] = self.started[position], activity
        if old in self._asynchronous:
            self._note_asynchronous(activity, self._asynchronous[old])

    def _note_asynchronous(self, activity: Activity, start: Place) -> None:
        self._asynchronous[activity] = start
        activity.waiters.append(partial(self._asynchronous.pop, activity))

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
        learnt: SteadyState | None = None
        while left:
            if step.synchronized:
                yield self.ranks.meet()
            steady_state, learnt = learnt or body.steady_state(synchronized=step.synchronized), None
            if steady_state and self.ranks.may_fold(body, self.transfers):
                fold = self.start_fold(steady_state, left)
                yield fold
                if cut := self.end_fold(fold):
                    yield from self.resume(body, fold.repeat.work, fold.repeat.last_start, cut)
                left -= fold.repeat.count
                continue
            kept = len(self.started)
            yield from self.run_once(body)
            if step.awaits_io and isinstance(body, ListBody):
                yield from self.await_started(kept)
            left -= 1
            if left and not step.synchronized:
                learnt = body.find_steady_state(self.ranks.meetings)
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
                while joint is not None:
                    yield joint
                    joint = self.ranks.joint_under_way()
                while len(started) > kept and not task.asynchronous:
                    yield started[-1]
                    if started[-1].done:
                        started.pop()
        elif isinstance(body, TaskBody):
            yield from self._run_task(body, 0.0, 1.0)

    def _run_task(self, body: TaskBody, done: float, length: float) -> Steps:
        kept = len(self.started)
        joint = self._begin_task(body, done, length)
        while joint is not None:
            yield joint
            joint = self.ranks.joint_under_way()
        if not body.asynchronous:
            yield from self.await_started(kept)

    def _begin_task(self, body: TaskBody, done: float, length: float) -> Activity | None:
        """Starts the cohort's own operations. Returns what to wait for, if there is a joint one."""
        if self._has_frequency:
            body.update_speed()
            for number in range(len(body.own[self.index])):
                self.sources[len(self.started) + number] = body, number
        self._count_run(body)
        for operation in body.own[self.index]:
            activity = self.ranks.start(operation, done, length)
            self.started.append(activity)
            if body.asynchronous and self._body is not None:
                place = Place(self._iteration, self._body, self._task_runs, NO_PART)
                self._note_asynchronous(activity, place)
        self._task_runs += 1
        return None if body.action.joint is None else self.ranks.meet_for(body, done, length)

    def resume(self, body: Body, work: FixedWork, origin: float, cut: Cut) -> Steps:
        """Runs the rest of the iteration with the cut, which was `work` from the time `origin`."""
        body.enter(self.index, origin)
        if isinstance(body, TaskBody):
            has_joint = body.action.joint is not None and cut.time < origin + work.joint_end
            yield from self._resume_task(body, min(origin, self._clock.now), has_joint)
        elif isinstance(body, ListBody):
            yield from self._resume_steps(body, work, origin, cut)
        body.learn_nothing(self.ranks.meetings)

    def _resume_steps(self, body: ListBody, work: FixedWork, origin: float, cut: Cut) -> Steps:
        parts = iter([part for part in work.parts if isinstance(part, Repeat)])
        elapsed, is_before_cut = 0.0, True
        for step in body.steps:
            if not is_before_cut:
                yield from self.run_step(step)
                continue
            left, began = step.count, origin + elapsed
            while left and is_before_cut:
                part = next(parts)
                ended, is_inside = cut.runs_of(part, origin, self.transfers)
                self._count_folded(part.work, ended)
                left, elapsed, is_before_cut = left - ended, part.end, ended == part.count
                if is_inside:
                    start = origin + (part.offset + ended * part.period)
                    yield from self.resume(step.body, part.work, start, cut)
                    left -= 1
            if not is_before_cut:
                yield from self._run_rest(step, left, began)

    def _resume_task(self, body: TaskBody, arrived: float, has_joint: bool) -> Steps:
        ranks, kept = self.ranks, len(self.started)
        self._count_run(body)
        self._task_runs += 1
        for number, work in enumerate(body.own[self.index]):
            assert isinstance(work, FixedWork)
            if arrived + work.length > self._clock.now:
                self.sources[len(self.started)] = body, number
                self.started.append(ranks.start_fixed(work, arrived))
        if has_joint:
            ranks.latest_arrival = max(ranks.latest_arrival, arrived)
            yield ranks.meet(partial(ranks.take_over, body))
            while joint := ranks.joint_under_way():
                yield joint
        yield from self.await_started(kept)

    def start_fold(self, steady_state: SteadyState, count: int) -> Fold:
        work, context = steady_state.works[self.index], self._context
        clock, period = self._clock, steady_state.periods[self.index]
        fold = self.fold = Fold(clock, work, clock.now, period, count)
        self.apply_cut()
        self.started.append(self.ranks.announce(fold))
        context.totals.timers += 1
        if context.task_log and work.logs:
            context.task_log.follow(fold, self.ranks.layout.job, self._nodes)
        return fold

    def next_transfer(self, time: float) -> int:
        return self.transfers + (self.fold.repeat.transfers_ended_by(time) if self.fold else 0)

    def apply_cut(self) -> None:
        fold, transfer = self.fold, self.ranks.cut - self.transfers
        if (
            fold
            and not fold.done
            and 0 <= transfer < fold.repeat.count * fold.repeat.work.transfers
        ):
            fold.cut_before(transfer)

    def end_fold(self, fold: Fold) -> Cut | None:
        """If the fold has ended inside its last run, `resume` must follow."""
        self.started.pop()
        cut, until = None, fold.stopped_at
        if fold.cut >= 0:
            began, task, _ = fold.repeat.task_of(fold.cut)
            cut, until = Cut(self.transfers + fold.cut, -math.inf), began + task.joint_end / 2
        elif until < math.inf:
            cut = Cut(-1, until)
        self._count_folded(fold.repeat.work, fold.repeat.count - (1 if cut else 0))
        self.close_fold(until)
        return cut

    def close_fold(self, until: float) -> None:
        fold, self.fold = self.fold, None
        if fold:
            context, repeat = self._context, fold.repeat
            task_runs = repeat.ended_by(until) * repeat.work.task_runs
            context.totals.folded_task_runs += task_runs * self._nodes.size
            if context.task_log:
                context.task_log.close(fold, context.kernel.now, until)

    def _count_folded(self, work: FixedWork, runs: int) -> None:
        self.transfers += runs * work.transfers
        self._task_runs += runs * work.task_runs

    def _count_run(self, task: TaskBody) -> None:
        totals, ranks = self._context.totals, self._nodes.size
        self.transfers += len(task.demands)
        if obstacle := task.obstacle or (_SHARED_LINKS if task.demands else ""):
            totals.unfolded_task_runs[obstacle] = totals.unfolded_task_runs.get(obstacle, 0) + ranks
        else:
            totals.folded_task_runs += ranks
