"""Tasks bound to one layout and one set of values, and the steady state in which they repeat.

A `Body` is one iteration of something: of a task, a sequence or a phase. If all of it is private,
it can be *traced*: given when each cohort enters, closed forms say when each leaves. Iterations
fold as soon as they are known to have reached a `SteadyState`, which holds

- at once, if each starts with a barrier, or if the cohorts never meet in it;
- otherwise, from the first iteration that delays all cohorts equally. Ranks that have met once can
  tell, since they then know when all of them entered.

A `JointTransfer` is traced as if the job were alone on its links. Whoever folds it must check that.

After a change of the job's frequency, a body takes on the new speed when it is next used.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import final

from elastisim_py.execution.extension import ActionMaker
from elastisim_py.execution.layout import RankLayout
from elastisim_py.model import tasks
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.scope import Scope
from elastisim_py.resources.demands import Demand
from elastisim_py.resources.folding import FixedWork, Load, Repeat, TaskEnd
from elastisim_py.resources.machine import SHORTCUTS_OFF
from elastisim_py.resources.operations import (
    Action,
    CannotRunError,
    JointTransfer,
    Operation,
    SharedWork,
)

_EQUAL_WITHIN = 1e-13
_MOST_UNSTEADY_ITERATIONS = 4


@final
class SteadyState:
    """For each cohort, its work and the time from one start to the next."""

    def __init__(self, works: list[FixedWork], periods: list[float]) -> None:
        self.works = works
        self.periods = periods


class Body:
    """`obstacle`, if not empty, is why it is not private. `meets` is whether it has a barrier.

    `demands` are those of its joint transfers. `task_runs` counts the iterations of tasks in it.
    """

    def __init__(
        self, layout: RankLayout, obstacle: str, meets: bool, demands: list[Demand], task_runs: int
    ) -> None:
        cohorts = len(layout.cohorts)
        self.task_runs = task_runs
        self.demands = demands
        self.obstacle = obstacle
        self.meets = meets and cohorts > 1
        self._entries = [0.0] * cohorts
        self._known: dict[bool, SteadyState | None] = {}
        self._learnt: SteadyState | None = None
        self._learnt_after = -1  # meetings
        self._layout = layout
        self._speed_changes = layout.speed_changes

    def update_speed(self) -> None:
        """Forgets all that held only at an earlier frequency."""
        if self._speed_changes != self._layout.speed_changes:
            self._speed_changes = self._layout.speed_changes
            self._known, self._learnt = {}, None
            self._remake()

    def _remake(self) -> None:
        raise NotImplementedError

    def trace(self, entries: Sequence[float]) -> list[FixedWork] | None:
        """Each cohort's work, from its own entry. None if a loop in it finds no steady state."""
        raise NotImplementedError

    def steady_state(self, *, synchronized: bool) -> SteadyState | None:
        """The steady state, if it is known before any iteration has run."""
        if self.obstacle or (self.meets and not synchronized):
            return None
        self.update_speed()
        if synchronized not in self._known:
            works = self.trace([0.0] * len(self._entries))
            periods = [work.length for work in works or ()]
            if synchronized and works:
                periods = [max(periods)] * len(periods)
            self._known[synchronized] = SteadyState(works, periods) if works else None
        return self._known[synchronized]

    def enter(self, cohort: int, time: float) -> None:
        self._entries[cohort] = time

    def find_steady_state(self, meetings: int) -> SteadyState | None:
        """Cohorts ask after an unfolded iteration, and all get the first one's answer.

        The number of the ranks' `meetings` so far tells one iteration from the next.
        """
        if self.obstacle or not self.meets:
            return None
        self.update_speed()
        if meetings != self._learnt_after:
            first = min(self._entries)
            entries = [entry - first for entry in self._entries]
            is_alone = all(demand.shared_at < first for demand in self.demands)
            is_as_traced = is_alone and self._layout.speed_changed_at < first
            works = self.trace(entries) if is_as_traced else None
            exits = [entry + work.length for entry, work in zip(entries, works or (), strict=False)]
            self._learnt = _if_steady(self.trace(exits)) if works else None
            self._learnt_after = meetings
        return self._learnt

    def learn_nothing(self, meetings: int) -> None:
        """In place of `find_steady_state`, for a cohort that ran part of the iteration folded."""
        self._learnt, self._learnt_after = None, meetings


def _if_steady(works: list[FixedWork] | None) -> SteadyState | None:
    if not works:
        return None
    lengths = [work.length for work in works]
    period = max(lengths)
    is_steady = period - min(lengths) <= _EQUAL_WITHIN * period
    return SteadyState(works, [period] * len(works)) if is_steady else None


@final
class Step:
    """`count` iterations of `body`. A step without a `name` writes no row in `task_times`.

    `index` is its task's place in the model's list, which may have others that run no times.
    """

    def __init__(
        self,
        body: Body,
        count: int,
        name: str | None = None,
        synchronized: bool = False,
        awaits_io: bool = True,
        index: int = 0,
    ) -> None:
        self.index = index
        self.body = body
        self.count = count
        self.name = name
        self.synchronized = synchronized
        self.awaits_io = awaits_io
        # Most steps are just one run of a task, which needs no loop.
        is_plain = count == 1 and name is None and not synchronized
        self.plain_task = body if is_plain and isinstance(body, TaskBody) else None


class TaskBody(Body):
    def __init__(self, action: Action, layout: RankLayout, *, asynchronous: bool) -> None:
        operations = [*(operation for own in action.own for operation in own), action.joint]
        obstacle = next((work.reason for work in operations if isinstance(work, SharedWork)), "")
        if not layout.machine.shortcuts:
            obstacle = SHORTCUTS_OFF
        super().__init__(layout, obstacle, action.joint is not None, [], 1)
        self.asynchronous = asynchronous
        self._make_action = action.remake
        self._take(action)

    def _take(self, action: Action) -> None:
        self.action = action
        self.own = action.own
        if isinstance(action.joint, JointTransfer):
            self.demands = [action.joint.demand]
            least = action.joint.alone.length
            self.own = [[work for work in own if _matters(work, least)] for own in action.own]

    def _remake(self) -> None:
        if self._make_action is not None:
            self._take(self._make_action())

    def trace(self, entries: Sequence[float]) -> list[FixedWork]:
        joint, release = self.action.joint, max(entries)
        if isinstance(joint, JointTransfer):
            joint = joint.alone
        works = []
        for index, own in enumerate(self.action.own):
            length = 0.0
            loads: tuple[Load, ...] = ()
            for work in own:
                assert isinstance(work, FixedWork)
                length, loads = max(length, work.length), loads + work.loads
            if isinstance(joint, FixedWork):
                wait = release - entries[index]
                length = max(length, wait + joint.length)
                if not index:  # the joint loads count once
                    loads += tuple(load.later(wait) for load in joint.loads)
            works.append(FixedWork(length, loads, (), 1))
            if isinstance(joint, FixedWork):
                works[-1].transfers, works[-1].joint_end = len(self.demands), wait + joint.length
        return works

    def parts_done(
        self, cohort: int, traced: FixedWork, elapsed: float
    ) -> list[tuple[float, float]]:
        """Of each operation, so long into a run that `trace` has given."""
        own, joint = self.action.own[cohort], self.action.joint
        parts = [work.part_done(elapsed) for work in own if isinstance(work, FixedWork)]
        if isinstance(joint, JointTransfer):
            joint = joint.alone
        if isinstance(joint, FixedWork):
            parts.append(joint.part_done(elapsed - (traced.joint_end - joint.length)))
        return parts


def _matters(work: Operation, least: float) -> bool:
    """Whether anything shows of work that runs beside a transfer of at `least` that length."""
    return not isinstance(work, FixedWork) or bool(work.loads) or work.length > least


class ListBody(Body):
    def __init__(self, steps: list[Step], layout: RankLayout) -> None:
        obstacle = next((step.body.obstacle for step in steps if step.body.obstacle), "")
        meets = any(step.synchronized or step.body.meets for step in steps)
        demands = [demand for step in steps for demand in step.body.demands]
        task_runs = sum([step.count * step.body.task_runs for step in steps])
        super().__init__(layout, obstacle, meets, demands, task_runs)
        self.steps = steps

    def _remake(self) -> None:
        for step in self.steps:
            step.body.update_speed()
        self.demands = [demand for step in self.steps for demand in step.body.demands]

    def trace(self, entries: Sequence[float]) -> list[FixedWork] | None:
        builders = [_WorkBuilder(entry) for entry in entries]
        for step in self.steps:
            began = [builder.elapsed for builder in builders]
            if not _trace_step(step, builders):
                return None
            if step.name is not None:
                for builder, start in zip(builders, began, strict=True):
                    builder.end_task(step.name, start)
        return [builder.work() for builder in builders]


class _WorkBuilder:
    def __init__(self, entry: float) -> None:
        self.entry = entry
        self.elapsed = 0.0
        self._parts: list[Repeat | TaskEnd] = []
        self._task_runs = 0
        self._transfers = 0
        self._logs = False

    def repeat(self, work: FixedWork, period: float, count: int) -> None:
        part = Repeat(self.elapsed, period, count, work)
        self._parts.append(part)
        self.elapsed = part.end
        self._task_runs += count * work.task_runs
        self._transfers += count * work.transfers

    def end_task(self, name: str, start: float) -> None:
        self._parts.append(TaskEnd(self.elapsed, name, self.elapsed - start))
        self._logs = True

    def work(self) -> FixedWork:
        work = FixedWork(self.elapsed, (), tuple(self._parts), self._task_runs, self._logs)
        work.transfers = self._transfers
        return work


def _trace_step(step: Step, builders: list[_WorkBuilder]) -> bool:
    if step.synchronized:
        release = max(builder.entry + builder.elapsed for builder in builders)
        for builder in builders:
            builder.elapsed = max(builder.elapsed, release - builder.entry)
    left = step.count
    steady_state = step.body.steady_state(synchronized=step.synchronized)
    while steady_state is None and left:
        if step.synchronized or step.count - left == _MOST_UNSTEADY_ITERATIONS:
            return False
        clocks = [builder.entry + builder.elapsed for builder in builders]
        first = min(clocks)
        works = step.body.trace([clock - first for clock in clocks])
        if works is None:
            return False
        if (steady_state := _if_steady(works)) is None:
            left -= 1
            for builder, work in zip(builders, works, strict=True):
                builder.repeat(work, work.length, 1)
    if steady_state:
        for index, builder in enumerate(builders):
            builder.repeat(steady_state.works[index], steady_state.periods[index], left)
    return True


class Binder:
    """Evaluates the formulas of tasks for one layout. Names go along only if they are logged."""

    def __init__(
        self,
        layout: RankLayout,
        scope: Scope,
        actions: Mapping[type[tasks.Task], ActionMaker],
        *,
        logs: bool,
    ) -> None:
        self._actions = actions
        self._layout = layout
        self._scope = scope
        self._logs = logs

    def bind(self, listed: Sequence[tasks.Task]) -> ListBody:
        steps = [step for index, task in enumerate(listed) if (step := self._step(task, index))]
        return ListBody(steps, self._layout)

    def _step(self, task: tasks.Task, index: int) -> Step | None:
        try:
            count = self._scope.count(task.iterations)
            if not count:
                return None
            body: Body
            if isinstance(task, tasks.Sequence):
                body = self.bind(task.tasks)
            else:
                action = self._actions[type(task)](task, self._layout, self._scope)
                body = TaskBody(action, self._layout, asynchronous=task.asynchronous)
        except (FormulaError, CannotRunError) as error:
            raise BindError(f"{task.label}: {error}") from None
        return Step(body, count, task.name if self._logs else None, task.synchronized, index=index)


class BindError(Exception):
    """A task or phase cannot run as the job is configured. Whoever catches it names the job."""
