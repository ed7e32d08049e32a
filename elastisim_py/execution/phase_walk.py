"""A job's way through the phases, from its start or a reconfiguration to the next one or the end.

Iterations fold until the phase ends or something may happen between two of them. When the scheduler
decides something, the folds are shortened to the first iteration that no rank has begun. New
runtime arguments hold from that same iteration, so all ranks agree on them however far they have
drifted.
"""

from __future__ import annotations

import math
from functools import partial

from mypy_extensions import trait

from elastisim_py.core.kernel import Activity, Steps
from elastisim_py.core.progress import Position
from elastisim_py.execution.places import start_in
from elastisim_py.execution.program import BindError, Body, ListBody, SteadyState
from elastisim_py.execution.ranks import AtBarrier, CohortProcess, RankSet
from elastisim_py.model.application import Phase
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.iterations import IterationIndex
from elastisim_py.model.job import JobSpec
from elastisim_py.model.scope import Scope
from elastisim_py.resources.folding import Fold

_MOST_REQUESTS_FORESEEN = 4096


@trait
class Stops:
    """What a `PhaseWalk` asks and tells between two iterations."""

    @property
    def has_decision(self) -> bool:
        """Whether a reconfiguration waits for the next stop."""
        raise NotImplementedError

    def stop(self, index: int, request: int | None) -> Activity:
        """Halts the job before an iteration, until the activity ends or the ranks are stopped."""
        raise NotImplementedError


class _Bindings:
    """The phases under one set of arguments, each bound when it is first reached."""

    def __init__(self, ranks: RankSet, scope: Scope) -> None:
        self.scope = scope
        self._binder = ranks.binder(scope)
        self._bodies: dict[int, ListBody] = {}

    def body(self, phase: Phase, first: int) -> ListBody:
        """`first` is the phase's first iteration."""
        body = self._bodies.get(first)
        if body is None:
            body = self._bodies[first] = self._binder.bind(phase.tasks)
        return body


class _Position:
    """Where a cohort is: before or in iteration `index`, or in a fold that began with it."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.fold: Fold | None = None
        self.duration = math.inf  # of its latest iteration


class PhaseWalk:
    """Leads each cohort of a `RankSet` through the iterations."""

    def __init__(
        self,
        ranks: RankSet,
        job: JobSpec,
        iterations: IterationIndex,
        first: int,
        scope: Scope,
        stops: Stops,
    ) -> None:
        self._ranks = ranks
        self._job = job
        self._iterations = iterations
        self._stops = stops
        self._settings = ranks.context.settings
        self._totals = ranks.context.totals
        self._bindings = [(first, _Bindings(ranks, scope))]
        self._positions = [_Position(first) for _ in ranks.cohorts]
        self._begun = first
        self._asking = (-1, 0)

    def progress(self, time: float) -> tuple[int, float | None]:
        """The iterations that all ranks have behind them, and how long the slowest took for one."""
        completed, longest = self._iterations.total, 0.0
        for at in self._positions:
            ended = at.fold.repeat.ended_by(time) if at.fold else 0
            completed = min(completed, at.index + ended)
            longest = max(longest, at.fold.repeat.work.length if at.fold and ended else at.duration)
        return completed, longest if longest < math.inf else None

    def interrupt(self, time: float, scope: Scope | None) -> None:
        """Ends the folds with the iterations under way; a new `scope` holds after those."""
        unbegun, hindmost, has_folds = self._begun, self._iterations.total, False
        for at in self._positions:
            hindmost = min(hindmost, at.index)
            if at.fold is not None:
                unbegun, has_folds = max(unbegun, at.index + at.fold.repeat.begun_by(time)), True
        for at in self._positions:
            if at.fold is not None:
                at.fold.shorten(unbegun - at.index)
        if has_folds:
            self._totals.note_fold_break("the scheduler decided on the job")
        bindings = self._bindings
        bound = bindings[-1][1] if scope is None else _Bindings(self._ranks, scope)
        if bindings[-1][0] == unbegun:
            bindings.pop()
        bindings.append((unbegun, bound))
        while len(bindings) > 1 and bindings[1][0] <= hindmost:
            del bindings[0]

    def walk(self, cohort: CohortProcess, restart: Position | None) -> Steps:
        """A `restart` is a place inside the first iteration."""
        at, resumed, clock = self._positions[cohort.index], True, self._ranks.clock
        learnt: tuple[Body, SteadyState | None] | None = None
        while at.index < self._iterations.total:
            phase, first, end = self._iterations.locate(at.index)
            has_points = self._iterations.has_points.get(first, False)
            stop = None if resumed else self._stop_before(at.index, phase, has_points)
            resumed = False
            has_met = phase.barrier or stop is not None
            if has_met:
                yield from cohort.await_started()
                yield self._ranks.meet(stop)
            bound, limit = self._bindings_at(at.index)
            body = bound.body(phase, first)
            self._begun = max(self._begun, at.index + 1)
            cohort.enter(at.index, body)
            if restart is not None:
                yield from cohort.run_from(body, *start_in(body, restart))
                at.index, restart = at.index + 1, None
                continue

            always_meets = phase.barrier or has_points
            if always_meets:
                is_aligned = has_met or len(self._positions) == 1
                steady_state = body.steady_state(synchronized=True) if is_aligned else None
            elif learnt and learnt[0] is body and not has_met:
                steady_state = learnt[1]
            else:
                steady_state = body.steady_state(synchronized=False)
            learnt = None
            if steady_state and self._ranks.may_fold(body, cohort.transfers):
                count = self._foldable(at.index, min(end, limit), phase, has_points)
                at.fold = fold = cohort.start_fold(steady_state, count)
                yield fold
                cut = cohort.end_fold(fold)
                repeat, at.fold = fold.repeat, None
                self._begun = max(self._begun, at.index + repeat.count)
                if cut is None:
                    at.index, at.duration = at.index + repeat.count, repeat.work.length
                    continue
                if repeat.count > 1:
                    at.index, at.duration = at.index + repeat.count - 1, repeat.work.length
                yield from cohort.resume(body, repeat.work, repeat.last_start, cut)
                at.index, at.duration = at.index + 1, clock.now - repeat.last_start
            else:
                began = clock.now
                yield from cohort.run_once(body)
                at.index, at.duration = at.index + 1, clock.now - began
                if body.meets and not always_meets:
                    learnt = body, body.find_steady_state(self._ranks.meetings)

    def _bindings_at(self, index: int) -> tuple[_Bindings, int]:
        """An iteration's bindings, and the iteration before which a fold from there must end."""
        limit = self._iterations.total
        for first, bound in reversed(self._bindings):
            if first <= index:
                return bound, limit
            limit = first
        raise AssertionError("bindings were dropped too early")

    def _stop_before(self, index: int, phase: Phase, has_points: bool) -> AtBarrier | None:
        if has_points:
            return partial(self._at_scheduling_point, index)
        if self._job.request_in(phase) and (phase.barrier or self._asks(index)):
            return partial(self._at_request, index)
        return None

    def _at_scheduling_point(self, index: int) -> Activity | None:
        if self._settings.schedule_on_scheduling_point or self._stops.has_decision:
            return self._stops.stop(index, None)
        return None

    def _at_request(self, index: int) -> Activity | None:
        return self._stops.stop(index, self._asking[1]) if self._asks(index) else None

    def _asks(self, index: int) -> bool:
        """The first rank that finds a request binds the others, whatever arguments come after."""
        if self._asking[0] != index:
            request = self._request(index)
            if request == len(self._ranks.layout.nodes):
                return False
            self._asking = index, request
        return True

    def _request(self, index: int) -> int:
        phase, first, _ = self._iterations.locate(index)
        bound, formula = self._bindings_at(index)[0].scope, phase.evolving_request
        assert formula is not None
        least, most = self._job.num_nodes_min, self._job.num_nodes_max
        values = {"num_nodes_min": least, "num_nodes_max": most, "phase_iteration": index - first}
        scope = Scope(
            bound.arguments, {**bound.built_in, **{k: float(v) for k, v in values.items()}}
        )
        try:
            request = int(scope.finite(formula, "evolving_request"))
        except FormulaError as error:
            raise BindError(f"the phase at {phase.place}: {error}") from None
        if not (least <= request <= most or self._settings.clip_evolving_requests):
            raise BindError(
                f"the phase at {phase.place} requests {request} nodes, outside the job's bounds of "
                f"{least} to {most}, and clip_evolving_requests is off"
            )
        return max(least, min(request, most))

    def _foldable(self, index: int, end: int, phase: Phase, has_points: bool) -> int:
        """How many iterations from `index` can run without a stop between them."""
        if has_points and self._settings.schedule_on_scheduling_point:
            self._totals.note_fold_break("the scheduler is called at each scheduling point")
            return 1
        if has_points and self._stops.has_decision:
            return 1
        if not (formula := self._job.request_in(phase)):
            return end - index
        # An argument may be a formula, and name phase_iteration in its turn.
        texts = [formula.text, *self._bindings_at(index)[0].scope.arguments.values()]
        varies = any("phase_iteration" in text for text in texts)
        last = min(end, index + (_MOST_REQUESTS_FORESEEN if varies else 2))
        stop = next(filter(self._may_ask, range(index + 1, last)), None)
        if stop is not None:
            self._totals.note_fold_break("the job makes an evolving request")
        return (stop or (last if varies else end)) - index

    def _may_ask(self, index: int) -> bool:
        try:
            return self._request(index) != len(self._ranks.layout.nodes)
        except BindError:
            return True  # it is raised again when the job gets there
