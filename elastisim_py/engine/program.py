"""Tasks bound to one placement and one set of values, and the rhythm in which they repeat.

A `Body` is one iteration of something: of a task, a sequence or a phase. If all of it is private,
it can be *traced*: given when each cohort enters, closed forms say when each leaves. Iterations
fold as soon as they are known to repeat in one `Rhythm`, which holds

- at once, if each starts with a barrier, or if the cohorts never meet in it;
- otherwise, from the first iteration that delays all cohorts equally. Ranks that have met once can
  tell, since they then know when all of them entered.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from elastisim_py.engine.machine import SHORTCUTS_OFF
from elastisim_py.engine.operations import Action, CannotRunError, Live
from elastisim_py.engine.placement import Placement
from elastisim_py.engine.task_types import action_of
from elastisim_py.engine.tracks import Load, Repeat, TaskEnd, Track
from elastisim_py.model import tasks
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.scope import Scope

_EQUAL_WITHIN = 1e-13
_MOST_UNSTEADY_ITERATIONS = 4


class Rhythm(NamedTuple):
    """For each cohort, its track and the time from one start to the next."""

    tracks: list[Track]
    periods: list[float]


class Body:
    """`obstacle`, if not empty, is why it is not private. `meets` is whether it has a barrier."""

    def __init__(self, cohorts: int, obstacle: str, meets: bool) -> None:
        self.obstacle = obstacle
        self.meets = meets and cohorts > 1
        self._entries = [0.0] * cohorts
        self._known: dict[bool, Rhythm | None] = {}
        self._learnt: Rhythm | None = None
        self._learners = 0

    def trace(self, entries: Sequence[float]) -> list[Track] | None:
        """Each cohort's track, from its own entry. None if a loop in it finds no rhythm."""
        raise NotImplementedError

    def rhythm(self, *, synchronized: bool) -> Rhythm | None:
        """The rhythm, if it is known before any iteration has run."""
        if self.obstacle or (self.meets and not synchronized):
            return None
        if synchronized not in self._known:
            tracks = self.trace([0.0] * len(self._entries))
            periods = [track.length for track in tracks or ()]
            if synchronized and tracks:
                periods = [max(periods)] * len(periods)
            self._known[synchronized] = Rhythm(tracks, periods) if tracks else None
        return self._known[synchronized]

    def enter(self, cohort: int, time: float) -> None:
        self._entries[cohort] = time

    def learn_rhythm(self) -> Rhythm | None:
        """Every cohort asks after the same unfolded iteration, and gets the first one's answer."""
        if self.obstacle or not self.meets:
            return None
        if not self._learners:
            first = min(self._entries)
            entries = [entry - first for entry in self._entries]
            tracks = self.trace(entries)
            exits = [
                entry + track.length for entry, track in zip(entries, tracks or (), strict=False)
            ]
            self._learnt = _if_steady(self.trace(exits)) if tracks else None
            self._learners = len(entries)
        self._learners -= 1
        return self._learnt


def _if_steady(tracks: list[Track] | None) -> Rhythm | None:
    if not tracks:
        return None
    lengths = [track.length for track in tracks]
    period = max(lengths)
    is_steady = period - min(lengths) <= _EQUAL_WITHIN * period
    return Rhythm(tracks, [period] * len(tracks)) if is_steady else None


class Step(NamedTuple):
    """`count_` iterations of `body`. A step without a `name` writes no row in `task_times`."""

    body: Body
    count_: int
    name: str | None = None
    synchronized: bool = False
    awaits_io: bool = True


class TaskBody(Body):
    def __init__(self, action: Action, placement: Placement, *, asynchronous: bool) -> None:
        operations = [*(operation for own in action.own for operation in own), action.joint]
        obstacle = next((live.reason for live in operations if isinstance(live, Live)), "")
        if not placement.machine.shortcuts:
            obstacle = SHORTCUTS_OFF
        super().__init__(len(placement.cohorts), obstacle, action.joint is not None)
        self.action = action
        self.asynchronous = asynchronous
        self._cohorts = placement.cohorts

    def trace(self, entries: Sequence[float]) -> list[Track]:
        joint, release = self.action.joint, max(entries)
        tracks = []
        for index, own in enumerate(self.action.own):
            length = 0.0
            loads: tuple[Load, ...] = ()
            for track in own:
                assert isinstance(track, Track)
                length, loads = max(length, track.length), loads + track.loads
            if isinstance(joint, Track):
                wait = release - entries[index]
                length = max(length, wait + joint.length)
                if not index:  # the joint loads count once
                    loads += tuple(load.later(wait) for load in joint.loads)
            tracks.append(Track(length, loads, (), len(self._cohorts[index].ranks)))
        return tracks


class ListBody(Body):
    def __init__(self, steps: list[Step], placement: Placement) -> None:
        obstacle = next((step.body.obstacle for step in steps if step.body.obstacle), "")
        meets = any(step.synchronized or step.body.meets for step in steps)
        super().__init__(len(placement.cohorts), obstacle, meets)
        self.steps = steps

    def trace(self, entries: Sequence[float]) -> list[Track] | None:
        builders = [_TrackBuilder(entry) for entry in entries]
        for step in self.steps:
            began = [builder.elapsed for builder in builders]
            if not _trace_step(step, builders):
                return None
            if step.name is not None:
                for builder, start in zip(builders, began, strict=True):
                    builder.end_task(step.name, start)
        return [builder.track() for builder in builders]


class _TrackBuilder:
    def __init__(self, entry: float) -> None:
        self.entry = entry
        self.elapsed = 0.0
        self._parts: list[Repeat | TaskEnd] = []
        self._task_runs = 0
        self._logs = False

    def repeat(self, track: Track, period: float, count: int) -> None:
        part = Repeat(self.elapsed, period, count, track)
        self._parts.append(part)
        self.elapsed = part.end
        self._task_runs += count * track.task_runs

    def end_task(self, name: str, start: float) -> None:
        self._parts.append(TaskEnd(self.elapsed, name, self.elapsed - start))
        self._logs = True

    def track(self) -> Track:
        return Track(self.elapsed, (), tuple(self._parts), self._task_runs, self._logs)


def _trace_step(step: Step, builders: list[_TrackBuilder]) -> bool:
    if step.synchronized:
        release = max(builder.entry + builder.elapsed for builder in builders)
        for builder in builders:
            builder.elapsed = max(builder.elapsed, release - builder.entry)
    left = step.count_
    rhythm = step.body.rhythm(synchronized=step.synchronized)
    while rhythm is None and left:
        if step.synchronized or step.count_ - left == _MOST_UNSTEADY_ITERATIONS:
            return False
        clocks = [builder.entry + builder.elapsed for builder in builders]
        first = min(clocks)
        tracks = step.body.trace([clock - first for clock in clocks])
        if tracks is None:
            return False
        if (rhythm := _if_steady(tracks)) is None:
            left -= 1
            for builder, track in zip(builders, tracks, strict=True):
                builder.repeat(track, track.length, 1)
    if rhythm:
        for builder, track, period in zip(builders, *rhythm, strict=True):
            builder.repeat(track, period, left)
    return True


class Binder:
    """Evaluates the formulas of tasks for one placement. Names go along only if they are logged."""

    def __init__(self, placement: Placement, scope: Scope, *, logs: bool) -> None:
        self._placement = placement
        self._scope = scope
        self._logs = logs

    def bind(self, listed: Sequence[tasks.Task]) -> ListBody:
        return ListBody([step for task in listed if (step := self._step(task))], self._placement)

    def _step(self, task: tasks.Task) -> Step | None:
        try:
            count = self._scope.count(task.iterations)
            if not count:
                return None
            body: Body
            if isinstance(task, tasks.Sequence):
                body = self.bind(task.tasks)
            else:
                action = action_of(task, self._placement, self._scope)
                body = TaskBody(action, self._placement, asynchronous=task.asynchronous)
        except (FormulaError, CannotRunError) as error:
            raise BindError(f"{task.label}: {error}") from None
        return Step(body, count, task.name if self._logs else None, task.synchronized)


class BindError(Exception):
    """A task or phase cannot run as the job is configured. The catcher adds the job."""
