"""A job's application on one allocation: from a start or a resize to the next resize or the end."""

from __future__ import annotations

from typing import final

from elastisim_py.core.job import Execution, Job
from elastisim_py.core.kernel import Activity, Callback, Steps
from elastisim_py.core.progress import ON_INIT, Position
from elastisim_py.core.simulation import Simulation
from elastisim_py.execution.checkpoints import Checkpoints, Saving
from elastisim_py.execution.frequency import follow_frequency
from elastisim_py.execution.layout import RankLayout
from elastisim_py.execution.phase_walk import PhaseWalk, Stops
from elastisim_py.execution.places import Place, is_inside, start_in
from elastisim_py.execution.program import BindError, ListBody, Step
from elastisim_py.execution.ranks import AtBarrier, CohortProcess, Context, RankSet
from elastisim_py.model.application import Application, Phase
from elastisim_py.model.errors import SimulationError
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.iterations import iterations_of
from elastisim_py.model.nodes import Allocation, NodeList
from elastisim_py.model.scope import Scope, Size
from elastisim_py.resources.folding import Load


@final
class ApplicationRun(Execution, Stops, Saving):
    """Runs a job from the iteration `position` on.

    After a resize, it is told the run `before` and the `added` nodes. Otherwise it begins at
    the job's last checkpoint.
    """

    def __init__(
        self,
        context: Context,
        simulation: Simulation,
        job: Job,
        before: ApplicationRun | None,
        added: NodeList | None,
    ) -> None:
        saved = job.progress.saved if before is None and job.progress is not None else None
        self._start = saved or Position(
            ON_INIT if before is None else before.position, (), 0.0, 1.0
        )
        self.position: int = max(0, self._start.iteration)
        # A job often returns to a size, whose formulas are then worked out.
        self._scopes: dict[Size, Scope] = {} if before is None else before._scopes
        self._context = context
        self._simulation = simulation
        self._job = job
        self._halt: Activity | None = None
        self._application: Application = job.spec.application
        self._opening: Phase | None = self._application.on_reconfiguration
        if added is None:
            self._opening = self._application.on_init if self._start.iteration == ON_INIT else None

        # The ranks on new nodes run on_expansion among themselves.
        self._newcomers: RankSet | None = None
        self._expansions: list[Activity] = []
        self._expansion_of: dict[int, int] = {}  # a new node's cohort, if no barrier follows
        if added is not None and added.size and self._application.on_expansion:
            self._gather_newcomers(added)
        apart = self._expansion_of.get if self._expansion_of else None
        layout = RankLayout(context.machine, job, job.allocation, apart)
        self._ranks = RankSet(context, layout)
        self._walk: PhaseWalk | None = PhaseWalk(
            self._ranks, job.spec, job.iterations, self.position, self._scope_of(layout), self
        )

        # While the ranks above are paused, these run on_checkpoint and on_restart.
        self._writers: RankSet | None = None
        self._written: dict[str, Step | None] = {}  # by the phase's place
        self._is_working = True
        self._checkpoints: Checkpoints | None = None
        if before is not None and before._checkpoints is not None:
            self._checkpoints = before._checkpoints
            self._checkpoints.continue_in(self)
        elif job.spec.checkpoint or self._application.on_checkpoint or self._application.on_restart:
            self._checkpoints = Checkpoints(simulation, job, self)

    def _gather_newcomers(self, nodes: NodeList) -> None:
        job, context = self._job, self._context
        allocation = Allocation(nodes, job.allocation.gpus)
        if job.allocation.shares is not None:
            shares = dict(zip(job.allocation.nodes.numbers(), job.allocation.shares, strict=True))
            allocation.shares = [shares[node] for node in nodes.numbers()]
        layout = RankLayout(context.machine, job, allocation)
        self._newcomers = RankSet(context, layout)
        # Without a barrier after on_expansion, each rank goes on when it is through with it.
        if not job.iterations.locate(self.position)[0].barrier:
            for index, cohort in enumerate(layout.cohorts):
                self._expansion_of.update(dict.fromkeys(cohort.nodes.numbers(), index))

    def begin(self) -> None:
        opening = self._bind_once(self._opening, self._ranks)
        if self._checkpoints is not None:
            self._checkpoints.begin()
        body = None if opening is None else ListBody([opening], self._ranks.layout)
        for cohort in self._ranks.cohorts:
            self._ranks.spawn(self._run(cohort, body))

    def go_on(self) -> None:
        if self._halt is not None:
            self._halt.finish()

    def suspend(self) -> None:
        for ranks in self._ranks_in_turn():
            ranks.pause()
        if self._checkpoints is not None:
            self._checkpoints.pause()

    def resume(self) -> None:
        for ranks in self._ranks_in_turn():
            ranks.resume()
        self.change_speed()
        if self._checkpoints is not None:
            self._checkpoints.resume()

    def change_speed(self) -> None:
        for ranks in self._all_ranks():
            follow_frequency(ranks, self._job)

    def checkpoint(self, then: Callback) -> bool:
        return self._checkpoints is not None and self._checkpoints.write_last(then)

    def writes_checkpoint(self) -> bool:
        return not self._is_working

    def end(self) -> None:
        for ranks in self._all_ranks():
            ranks.disband()
        if self._checkpoints is not None:
            self._checkpoints.leave_run()
        machine = self._context.machine
        if machine.uses_simgrid and machine.network.own_cores is not None:
            machine.network.own_cores.release(self._ranks.layout.tenant)
        self._walk = None  # without the cycle, the memory is free at once

    def interrupt(self, *, new_arguments: bool) -> None:
        scope = None
        if new_arguments:
            self._scopes.clear()
            self._written.clear()
            self._ranks.leave_links()
            scope = self._scope_of(self._ranks.layout)
        self._phase_walk().interrupt(self._ranks.clock.at(self._context.kernel.horizon), scope)

    def progress(self) -> tuple[int, float | None]:
        return self._phase_walk().progress(self._ranks.clock.at(self._context.kernel.horizon))

    def loads_at(self, time: float) -> list[Load]:
        return [load for ranks in self._all_ranks() for load in ranks.loads_at(time)]

    @property
    def allocation(self) -> Allocation:
        return self._ranks.layout.allocation

    @property
    def has_decision(self) -> bool:
        return self._job.plan is not None

    def stop(self, index: int, request: int | None) -> Activity:
        self.position = index
        halt = self._halt = Activity(self._context.kernel)
        self._simulation.job_has_stopped(self._job, request)
        return halt

    def pause_work(self) -> None:
        for ranks in self._ranks_in_turn():
            ranks.pause()
        self._is_working = False

    def resume_work(self) -> None:
        if self._writers is not None:
            self._writers.layout.tenant.withdraw_idle_demands()
        self._is_working = True
        for ranks in self._ranks_in_turn():
            ranks.resume()
        self.change_speed()

    def run_phase(self, phase: Phase, then: AtBarrier) -> None:
        job, context = self._job, self._context
        if self._writers is None:
            layout = RankLayout(context.machine, job, job.allocation)
            self._writers = RankSet(context, layout)
        if phase.place not in self._written:
            self._written[phase.place] = self._bind_once(phase, self._writers)
        step = self._written[phase.place]
        if step is None:
            then()
        else:
            self._writers.run(step, then)

    def hindmost(self) -> Position:
        if self._halt is not None and not self._halt.done:
            return Position(self.position, (), 0.0, 1.0)
        places = [cohort.place() for cohort in self._ranks.cohorts]
        known = [place for place in places if place is not None]
        return min(known, key=Place.order).position() if len(known) == len(places) else self._start

    def _all_ranks(self) -> list[RankSet]:
        return [ranks for ranks in (self._ranks, self._newcomers, self._writers) if ranks]

    def _ranks_in_turn(self) -> list[RankSet]:
        """Those that run, unless the job is suspended."""
        return [
            ranks for ranks in self._all_ranks() if (ranks is self._writers) != self._is_working
        ]

    def _phase_walk(self) -> PhaseWalk:
        assert self._walk is not None
        return self._walk

    def _scope_of(self, layout: RankLayout) -> Scope:
        size = layout.size
        scope = self._scopes.get(size)
        if scope is None:
            scope = self._scopes[size] = Scope(self._job.all_arguments(), size.values())
        return scope

    def _bind_once(self, phase: Phase | None, ranks: RankSet) -> Step | None:
        if phase is None:
            return None
        try:
            count = iterations_of(phase, self._job.spec)
            if not count:
                return None
            body = ranks.binder(self._scope_of(ranks.layout)).bind(phase.tasks)
        except (BindError, FormulaError) as error:
            raise self._failure(error) from None
        return Step(body, count, awaits_io=False)

    def _run(self, cohort: CohortProcess, opening: ListBody | None) -> Steps:
        ranks, start = self._ranks, self._start
        if opening is not None:
            if start.iteration == ON_INIT:
                cohort.enter(ON_INIT, opening)
            if is_inside(start):
                yield from cohort.run_from(opening, *start_in(opening, start))
            else:
                yield from cohort.run_step(opening.steps[0])
            yield from cohort.await_started()
        yield ranks.meet(self._end_opening)
        node = ranks.layout.cohorts[cohort.index].nodes.first
        if not self._expansion_of:
            yield from self._expansions
        elif node in self._expansion_of:
            yield self._expansions[self._expansion_of[node]]
        try:
            restart = start if start.iteration != ON_INIT and is_inside(start) else None
            yield from self._phase_walk().walk(cohort, restart)
        except BindError as error:
            raise self._failure(error) from None
        yield from cohort.await_started()
        yield ranks.meet(self._end_last_phase)

    def _end_opening(self) -> None:
        self._simulation.state.end_reconfiguration(self._job)
        self._ranks.layout.tenant.withdraw_idle_demands()
        newcomers = self._newcomers
        if newcomers is not None:
            step = self._bind_once(self._application.on_expansion, newcomers)
            for cohort in newcomers.cohorts:
                expansion = Activity(self._context.kernel)
                self._expansions.append(expansion)
                newcomers.spawn(self._expand(newcomers, cohort, step, expansion))
        else:
            self._end_resizing()

    def _expand(
        self, newcomers: RankSet, cohort: CohortProcess, step: Step | None, expansion: Activity
    ) -> Steps:
        if step is not None:
            yield from cohort.run_step(step)
            yield from cohort.await_started()
        expansion.finish()
        yield newcomers.meet(self._end_resizing)

    def _end_resizing(self) -> None:
        if self._newcomers is not None:
            self._newcomers.layout.tenant.withdraw_idle_demands()
        self._simulation.state.end_resizing(self._job, self._context.kernel.now)

    def _end_last_phase(self) -> None:
        self._simulation.job_is_through(self._job)

    def _failure(self, error: Exception) -> SimulationError:
        job = self._job
        return SimulationError(f"job {job.id} on {job.allocation.nodes.size} node(s), {error}")
