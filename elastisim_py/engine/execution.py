"""The life of a running job: its start, its reconfigurations and its end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from elastisim_py.engine.itinerary import iterations_of
from elastisim_py.engine.job import Job
from elastisim_py.engine.kernel import Activity, Steps
from elastisim_py.engine.phase_walk import PhaseWalk
from elastisim_py.engine.placement import Placement
from elastisim_py.engine.program import Binder, BindError, Step
from elastisim_py.engine.team import Context, Runner, Team
from elastisim_py.engine.tracks import Load
from elastisim_py.model.application import Phase
from elastisim_py.model.errors import SimulationError
from elastisim_py.model.scope import Scope, size_values


class Supervisor(Protocol):
    """The batch system, as a running job sees it."""

    def job_is_ready(self, job: Job) -> None: ...
    def job_has_stopped(self, job: Job, request: int | None) -> None: ...
    def job_is_through(self, job: Job) -> None: ...


class Execution:
    """Runs a job on one set of nodes.

    A reconfiguration starts another execution at `position`, and tells it which nodes it `added`.
    """

    def __init__(
        self,
        context: Context,
        job: Job,
        supervisor: Supervisor,
        position: int = 0,
        added: Sequence[int] | None = None,
    ) -> None:
        self.position = position
        self._context = context
        self._job = job
        self._supervisor = supervisor
        self._halt: Activity | None = None
        application = job.spec.application
        self._opening = application.on_init if added is None else application.on_reconfiguration

        self._newcomers: Team | None = None
        self._arrival: dict[int, int] = {}
        if added and application.on_expansion:
            self._gather_newcomers(added)
        self._team = self._form_team(job.nodes, apart=bool(self._arrival))
        self._walk = PhaseWalk(
            self._team, job.spec, job.itinerary, position, job.all_arguments(), self
        )
        self._expanded: list[Activity] = []

    def _gather_newcomers(self, nodes: Sequence[int]) -> None:
        self._newcomers = self._form_team(nodes, apart=False)
        # Without a barrier after on_expansion, each rank goes on when it is through with it.
        if not self._job.itinerary.locate(self.position)[0].barrier:
            cohorts = enumerate(self._newcomers.placement.cohorts)
            self._arrival = {node: index for index, cohort in cohorts for node in cohort.nodes}

    def _form_team(self, nodes: Sequence[int], *, apart: bool) -> Team:
        job, arrival = self._job, self._arrival
        key = (lambda rank: arrival.get(nodes[rank])) if apart else None
        application = job.spec.application
        placement = Placement(self._context.machine, job.id, application, nodes, job.gpus, key)
        return Team(self._context, placement)

    def begin(self) -> None:
        try:
            opening = self._bind_once(self._opening, self._team)
        except BindError as error:
            raise self._failure(error) from None
        for runner in self._team.runners:
            self._team.spawn(self._live(runner, opening))

    def resume(self) -> None:
        if self._halt:
            self._halt.finish()

    def end(self) -> None:
        for team in filter(None, (self._team, self._newcomers)):
            team.disband()
        del self._walk

    def interrupt(self, *, new_arguments: bool) -> None:
        arguments = self._job.all_arguments() if new_arguments else None
        self._walk.interrupt(self._context.kernel.horizon, arguments)

    def progress(self, time: float) -> tuple[int, float | None]:
        return self._walk.progress(time)

    def loads_at(self, time: float) -> list[Load]:
        loads = self._team.loads_at(time)
        return loads + self._newcomers.loads_at(time) if self._newcomers else loads

    @property
    def has_decision(self) -> bool:
        return self._job.plan is not None

    def stop(self, index: int, request: int | None) -> Activity:
        self.position = index
        self._halt = Activity(self._context.kernel)
        self._supervisor.job_has_stopped(self._job, request)
        return self._halt

    def _bind_once(self, phase: Phase | None, team: Team) -> Step | None:
        if phase is None or not (count := iterations_of(phase, self._job.spec)):
            return None
        placement = team.placement
        scope = Scope(self._job.all_arguments(), size_values(len(placement.nodes), placement.gpus))
        binder = Binder(placement, scope, logs=self._context.task_log is not None)
        return Step(binder.bind(phase.tasks), count, awaits_io=False)

    def _live(self, runner: Runner, opening: Step | None) -> Steps:
        try:
            yield from _run_once(runner, opening)
            yield self._team.meet(self._get_going)
            if not self._arrival:
                yield from self._expanded
            elif (node := self._team.placement.cohorts[runner.index].nodes[0]) in self._arrival:
                yield self._expanded[self._arrival[node]]
            yield from self._walk.walk(runner)
        except BindError as error:
            raise self._failure(error) from None
        yield from runner.await_started()
        yield self._team.meet(lambda: self._supervisor.job_is_through(self._job))

    def _get_going(self) -> None:
        self._supervisor.job_is_ready(self._job)
        if team := self._newcomers:
            expansion = self._bind_once(self._job.spec.application.on_expansion, team)
            self._expanded = [Activity(self._context.kernel) for _ in team.runners]
            for runner, through in zip(team.runners, self._expanded, strict=True):
                team.spawn(_run_once(runner, expansion, through))

    def _failure(self, error: BindError) -> SimulationError:
        return SimulationError(f"job {self._job.id} on {len(self._job.nodes)} node(s), {error}")


def _run_once(runner: Runner, step: Step | None, through: Activity | None = None) -> Steps:
    if step:
        yield from runner.run_step(step)
        yield from runner.await_started()
    if through:
        through.finish()
