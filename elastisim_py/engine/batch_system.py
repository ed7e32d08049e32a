"""Submits jobs, calls the scheduler at the right times, and ends the run."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from elastisim_py.engine.briefing import describe_site
from elastisim_py.engine.decisions import Referee
from elastisim_py.engine.job import Job
from elastisim_py.engine.jobs import Jobs
from elastisim_py.engine.kernel import Event, Timer
from elastisim_py.engine.monitor import Monitor
from elastisim_py.engine.nodes import Nodes
from elastisim_py.engine.replies import Executor
from elastisim_py.engine.team import Context
from elastisim_py.model.errors import SimulationError, listed
from elastisim_py.model.records import Sink
from elastisim_py.model.settings import Scenario
from elastisim_py.scheduling.protocol import (
    INVOKE,
    Changes,
    Invocation,
    InvocationType,
    Record,
    Reply,
    Scheduler,
    SchedulerError,
)

_INTERVAL_TOLERANCE = 1e-3
_END_TRIGGERS = {
    "completed": InvocationType.INVOKE_JOB_COMPLETED,
    "killed": InvocationType.INVOKE_JOB_KILLED,
}


class BatchSystem:
    """A `replies.Starter`, and so an `execution.Supervisor`."""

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
        self._scenario = scenario
        self._forwards_io = scenario.settings.forward_io_information
        self.nodes = Nodes(context.kernel, scenario.platform, sink, context.totals)
        self._jobs = Jobs(context, self.nodes, sink)
        referee = Referee(scenario, self._jobs, self.nodes)
        self._executor = Executor(self._jobs, referee, self, notify)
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
        number = self._jobs.submitted
        job = self._jobs.submit(self._specs[number], self._scenario.dependencies.get(number, ()))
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

    def job_has_started(self, job: Job) -> None:
        if job.spec.walltime:
            allowed = max(job.spec.walltime, job.spec.kill_after)
            limit = self._kernel.now + allowed + self._settings.job_kill_grace_period
            kill = partial(self._end, job, "killed")
            job.walltime_timer = self._kernel.defer_at(limit, Event.WALLTIME, kill, job.id)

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
        self._kernel.defer(event, lambda: handle() if job.end_time is None else None, job.id)

    def _end(self, job: Job, status: str) -> None:
        if job.end_time is None:
            self._jobs.end(job, status)
            if self._settings.schedule_on_job_finalize:
                trigger = _END_TRIGGERS[status]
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
            self._executor.carry_out([], asking)
            return
        header = self._header(trigger, job, request)
        kernel.cancel(self._owed_call)
        self._last_call, self._owed_call = kernel.now, None
        self._context.totals.invocations += 1
        invocation = Invocation(header, self._take_changes, self._jobs.progress_of)
        reply = self._scheduler.invoke(invocation)
        # Calls on the way to a time that the scheduler waits for are no sign of a stall.
        is_waiting = self._wake_up is not None and self._wake_up[0] == reply.wake_at
        self._heed_requests(reply)
        self._executor.carry_out(reply.jobs or [], asking)
        self._idle_calls = self._idle_calls + (not is_waiting) if self._is_idle() else 0
        self._check_for_end()

    def _header(self, trigger: InvocationType, job: Job | None, request: int | None) -> Record:
        header: Record = {
            "code": INVOKE,
            "time": self._kernel.now,
            "invocation_type": trigger.value,
        }
        if job:
            header["job_id"] = job.id
        if request is not None:
            header["evolving_request"] = request
        if self._forwards_io:
            header |= self.monitor.pfs_figures()
        if self._context.machine.uses_accelerators:
            header["accelerators"] = self._context.machine.accelerators.describe()
        if self._last_call is None:
            return {**header, "site": describe_site(self._scenario)}
        return header

    def _heed_requests(self, reply: Reply) -> None:
        for notice in reply.notices:
            self._notify(notice)
        self._forwards_io |= reply.forward_io_information
        self._kernel.cancel(self._wake_up)
        self._wake_up = None
        if reply.wake_at is not None:
            # Without a decision nothing has changed, so a call at this instant would ask again.
            earliest = (
                self._kernel.now if reply.jobs else math.nextafter(self._kernel.horizon, math.inf)
            )
            if not earliest <= reply.wake_at < math.inf:
                raise SchedulerError(
                    f"the scheduler asked for a call at {reply.wake_at} s, not ahead"
                )
            self._wake_up = self._call_at(reply.wake_at)

    def _call_at(self, time: float) -> Timer:
        """A call without a job. An earlier call, even of the same instant, cancels it."""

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
                "the machine is idle, but the scheduler has not started "
                f"job(s) {listed(waiting)}{calls}"
            )
