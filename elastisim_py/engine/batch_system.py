"""Submits jobs, calls the scheduler at the right times, and carries out what it decides."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from elastisim_py.engine.decisions import Referee
from elastisim_py.engine.job import Job
from elastisim_py.engine.jobs import Jobs
from elastisim_py.engine.kernel import Event, Timer
from elastisim_py.engine.monitor import Monitor
from elastisim_py.engine.nodes import Nodes
from elastisim_py.engine.team import Context
from elastisim_py.model.errors import SimulationError, listed
from elastisim_py.model.job import JobState
from elastisim_py.model.records import Sink
from elastisim_py.model.scope import as_text
from elastisim_py.model.settings import Scenario
from elastisim_py.scheduling.protocol import (
    INVOKE,
    Changes,
    Decision,
    Invocation,
    InvocationType,
    Record,
    Scheduler,
    SchedulerError,
)

_INTERVAL_TOLERANCE = 1e-3


class BatchSystem:
    """An `execution.Supervisor`."""

    def __init__(
        self,
        context: Context,
        scenario: Scenario,
        scheduler: Scheduler,
        sink: Sink,
        notify: Callable[[str], None],
    ) -> None:
        self._context = context
        self._kernel, self._settings = context.kernel, context.settings
        self._specs = scenario.jobs
        self._scheduler = scheduler
        self._notify = notify
        self._overridden: set[str] = set()
        self.nodes = Nodes(context.kernel, scenario.platform, sink, context.totals)
        self._jobs = Jobs(context, self.nodes, sink)
        self._referee = Referee(scenario, self._jobs, self.nodes)
        self.monitor = Monitor(context, self._jobs.executions)
        self._last_call: float | None = None
        self._owed_call: Timer | None = None
        self._wake_up: Timer | None = None
        self._idle_calls = 0

    def open(self) -> None:
        self._await_submission()
        if self._settings.scheduling_interval:
            self._await_tick(1)
        self._check_for_end()

    def _await_submission(self) -> None:
        if self._jobs.submitted < len(self._specs):
            time = self._specs[self._jobs.submitted].submit_time
            self._kernel.defer_at(time, Event.SUBMISSION, self._submit)

    def _submit(self) -> None:
        job = self._jobs.submit(self._specs[self._jobs.submitted])
        self._await_submission()
        if self._settings.schedule_on_job_submit:
            self._invoke(InvocationType.INVOKE_JOB_SUBMIT, job)

    def _await_tick(self, number: int) -> None:
        time = number * self._settings.scheduling_interval
        self._kernel.defer_at(time, Event.PERIODIC_CALL, partial(self._tick, number))

    def _tick(self, number: int) -> None:
        self._await_tick(number + 1)
        if not self._is_too_soon():
            self._invoke(InvocationType.INVOKE_PERIODIC)

    def job_is_ready(self, job: Job) -> None:
        self._jobs.mark_ready(job)

    def job_is_through(self, job: Job) -> None:
        self._kernel.defer(Event.JOB_END, partial(self._end, job, "completed"), job.id)

    def job_has_stopped(self, job: Job, request: int | None) -> None:
        if request is None and not self._settings.schedule_on_scheduling_point:
            event, handle = Event.DEFERRED_RECONFIGURATION, partial(self._reconfigure, job)
        else:
            event, handle = Event.STOP_CALL, partial(self._call_at_stop, job, request)
        self._defer_for(job, event, handle)

    def _defer_for(self, job: Job, event: Event, handle: Callable[[], None]) -> None:
        """An earlier event of the same instant may yet kill the job."""
        self._kernel.defer(event, lambda: job.end_time is None and handle(), job.id)

    def _end(self, job: Job, status: str) -> None:
        if job.end_time is None:
            self._jobs.end(job, status)
            if self._settings.schedule_on_job_finalize:
                completed = status == "completed"
                trigger = InvocationType(2 if completed else 3)
                self._kernel.defer(Event.END_CALL, partial(self._invoke, trigger, job), job.id)
            self._check_for_end()

    def _reconfigure(self, job: Job) -> None:
        execution = self._jobs.reconfigure(job, self)

        def call_and_begin() -> None:
            self._invoke(InvocationType.INVOKE_RECONFIGURATION, job)
            if job.end_time is None:
                execution.begin()

        if self._settings.schedule_on_reconfiguration:
            self._defer_for(job, Event.STOP_CALL, call_and_begin)
        else:
            execution.begin()

    def _call_at_stop(self, job: Job, request: int | None) -> None:
        if request is None:
            self._invoke(InvocationType.INVOKE_SCHEDULING_POINT, job, asking=job)
        else:
            self._invoke(InvocationType.INVOKE_EVOLVING_REQUEST, job, asking=job, request=request)

    def _is_too_soon(self) -> bool:
        least = self._settings.min_scheduling_interval - _INTERVAL_TOLERANCE
        return self._last_call is not None and self._kernel.now - self._last_call < least

    def _invoke(
        self,
        trigger: InvocationType,
        job: Job | None = None,
        asking: Job | None = None,
        request: int | None = None,
    ) -> None:
        kernel = self._kernel
        if self._last_call is not None and self._is_too_soon():
            if not self._owed_call:
                self._owed_call = self._call_at(
                    self._last_call + self._settings.min_scheduling_interval
                )
            self._carry_out([], asking)
            return
        kernel.cancel(self._owed_call)
        self._last_call, self._owed_call = kernel.now, None
        self._context.totals.invocations += 1
        header: Record = {"code": INVOKE, "time": kernel.now, "invocation_type": trigger.value}
        if job:
            header["job_id"] = job.id
        if request is not None:
            header["evolving_request"] = request
        if self._settings.forward_io_information:
            header |= self.monitor.pfs_figures()
        reply = self._scheduler.invoke(Invocation(header, self._take_changes))
        for notice in reply.notices:
            self._notify(notice)
        kernel.cancel(self._wake_up)
        self._wake_up = None if reply.wake_at is None else self._wake_at(reply.wake_at)
        self._carry_out(reply.jobs or [], asking)
        self._idle_calls = 0 if reply.jobs else self._idle_calls + self._is_idle()
        self._check_for_end()

    def _wake_at(self, time: float) -> Timer:
        if not time > self._kernel.horizon:
            raise SchedulerError(f"the scheduler asked for a call at {time} s, which is not ahead")
        return self._call_at(time)

    def _call_at(self, time: float) -> Timer:
        """A call without a job, unless another call of that instant comes first and so cancels it."""

        def call() -> None:
            if timer[2]:
                self._kernel.cancel(timer)
                self._invoke(InvocationType.INVOKE_PERIODIC)

        timer = self._kernel.defer_at(time, Event.REQUESTED_CALL, call)
        return timer

    def _take_changes(self, observe: bool) -> Changes:
        if observe:
            self._jobs.observe_progress()
            self.nodes.show_gpus(self.monitor.busy_gpus(self._kernel.horizon))
        return Changes(self._jobs.take_changes(), self.nodes.take_changes())

    def _carry_out(self, decisions: list[Decision], asking: Job | None) -> None:
        """Resizes are planned first, then the asking job goes on, then starts and kills follow."""
        jobs, referee = self._jobs, self._referee
        later: list[Callable[[], None]] = []
        decided: set[int] = set()
        for decision in decisions:
            job = referee.job_of(decision)
            if job.id in decided:
                raise SchedulerError(f"the scheduler decided twice on job {job.id} in one reply")
            decided.add(job.id)
            if decision.kill_flag:
                later.append(partial(self._kill, job, decision.reject_reason))
                if job is asking:
                    later.pop()()
                continue
            allocation = referee.allocation(job, decision)
            if decision.modified_runtime_args:
                self._set_runtime_arguments(job, decision.runtime_arguments or {})
            if allocation and job.state is JobState.PENDING:
                later.append(partial(self._start, job, *allocation))
            elif allocation:
                referee.require_available(job, allocation.nodes)
                jobs.plan(job, *allocation)
        if asking and asking.end_time is None:
            if asking.next_nodes is None:
                jobs.executions[asking.id].resume()
            else:
                jobs.reconfigure(asking, self).begin()
        for action in later:
            action()

    def _set_runtime_arguments(self, job: Job, values: dict[str, object]) -> None:
        for name in sorted((values.keys() & job.spec.arguments.keys()) - self._overridden):
            self._overridden.add(name)
            self._notify(f"the runtime argument '{name}' overrides the argument of that name")
        self._jobs.set_runtime_arguments(job, {name: as_text(values[name]) for name in values})

    def _start(self, job: Job, nodes: list[int], gpus: int) -> None:
        self._referee.require_available(job, nodes)
        self._jobs.start(job, nodes, gpus, self)
        if job.spec.walltime:
            limit = self._kernel.now + job.spec.walltime + self._settings.job_kill_grace_period
            kill = partial(self._end, job, "killed")
            job.walltime_timer = self._kernel.defer_at(limit, Event.WALLTIME, kill, job.id)

    def _kill(self, job: Job, reason: str | None) -> None:
        is_rejection = reason is not None and job.state is JobState.PENDING
        self._jobs.end(job, "rejected" if is_rejection else "killed", reason or "")

    def _is_idle(self) -> bool:
        """Whether only the scheduler can make anything happen."""
        return self._jobs.submitted == len(self._specs) and not self._jobs.executions

    def _check_for_end(self) -> None:
        if self._is_idle():
            self._kernel.defer(Event.STALL_CHECK, self._end_if_through)

    def _end_if_through(self) -> None:
        waiting, settings = self._jobs.unfinished, self._settings
        if not waiting:
            self._kernel.stop()
        elif self._is_idle():
            will_call = settings.scheduling_interval or self._owed_call or self._wake_up
            if will_call and not 0 < settings.max_idle_invocations <= self._idle_calls:
                return
            calls = f" in {self._idle_calls} calls (see max_idle_invocations)" if will_call else ""
            raise SimulationError(
                f"the machine is idle, but the scheduler has not started job(s) {listed(waiting)}{calls}"
            )
