"""Carries out a scheduler's reply."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Protocol

from elastisim_py.engine.decisions import Allocation, Referee
from elastisim_py.engine.execution import Supervisor
from elastisim_py.engine.job import Job
from elastisim_py.engine.jobs import Jobs
from elastisim_py.model.job import JobState
from elastisim_py.model.text import as_text
from elastisim_py.scheduling.protocol import Decision, SchedulerError


class Starter(Supervisor, Protocol):
    def job_has_started(self, job: Job) -> None: ...


class Executor:
    def __init__(
        self, jobs: Jobs, referee: Referee, supervisor: Starter, notify: Callable[[str], None]
    ) -> None:
        self._jobs = jobs
        self._referee = referee
        self._supervisor = supervisor
        self._notify = notify
        self._overridden: set[str] = set()

    def carry_out(self, decisions: list[Decision], asking: Job | None) -> None:
        """The job that stands at a stop goes first, so that the nodes it drops can go to others.

        Then come the other resizes, and last the starts and kills, in the order of the reply.
        """
        resizes: dict[Job, Allocation] = {}
        others: dict[Job, Callable[[], None]] = {}
        decided: set[Job] = set()
        for decision in decisions:
            job = self._referee.job_of(decision)
            if job in decided:
                raise SchedulerError(f"the scheduler decided twice on job {job.id} in one reply")
            decided.add(job)
            if decision.kill_flag:
                others[job] = partial(self._kill, job, decision.reject_reason)
                continue
            allocation = self._referee.allocation(job, decision)
            if decision.modified_runtime_args:
                self._set_runtime_arguments(job, decision.runtime_arguments or {})
            if (accelerator := self._referee.accelerator(job, decision)) is not None:
                self._jobs.assign_accelerator(job, accelerator)
            if allocation and job.state is JobState.PENDING:
                others[job] = partial(self._start, job, allocation)
            elif allocation:
                resizes[job] = allocation
                self._jobs.drop_plan(job)
        if asking in others:
            others.pop(asking)()
        elif asking:
            if asking in resizes:
                self._plan(asking, resizes.pop(asking))
            self._let_go_on(asking)
        for job, allocation in resizes.items():
            self._plan(job, allocation)
        for action in others.values():
            action()

    def _let_go_on(self, job: Job) -> None:
        if job.plan is None:
            self._jobs.executions[job.id].resume()
        else:
            self._jobs.reconfigure(job, self._supervisor).begin()

    def _plan(self, job: Job, allocation: Allocation) -> None:
        if plan := job.plan_for(*allocation):
            self._referee.require_available(job, plan.added)
            self._jobs.plan(job, plan)

    def _set_runtime_arguments(self, job: Job, values: dict[str, object]) -> None:
        for name in sorted((values.keys() & job.spec.arguments.keys()) - self._overridden):
            self._overridden.add(name)
            self._notify(f"the runtime argument '{name}' overrides the argument of that name")
        self._jobs.set_runtime_arguments(job, {name: as_text(values[name]) for name in values})

    def _start(self, job: Job, allocation: Allocation) -> None:
        self._referee.require_parents_ended(job)
        self._referee.require_accelerator(job)
        self._referee.require_available(job, allocation.nodes)
        self._jobs.start(job, *allocation, self._supervisor)
        self._supervisor.job_has_started(job)

    def _kill(self, job: Job, reason: str | None) -> None:
        is_rejection = reason is not None and job.state is JobState.PENDING
        self._jobs.end(job, "rejected" if is_rejection else "killed", reason or "")
