"""A simulation that its caller steps, from one decision of the scheduler to the next.

while (point := simulation.advance()) is not None:
    simulation.apply(scheduler.decide(point))
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Final, final

from elastisim_py.core.commands import (
    Adjust,
    Command,
    Explain,
    Kill,
    Reject,
    Resize,
    Start,
    WakeAt,
    WatchIo,
)
from elastisim_py.core.events import AtStop, DecisionPoint, Event, PfsLoad, Resized, Wake
from elastisim_py.core.job import Execution, Job, Plan
from elastisim_py.core.kernel import Kernel, Priority, Timer
from elastisim_py.core.nodes import Nodes, SharedNodes
from elastisim_py.core.resources import FreeResources
from elastisim_py.core.state import ClusterState
from elastisim_py.core.totals import Totals
from elastisim_py.core.validation import Validator, refusal
from elastisim_py.model.demand import pfs_bytes
from elastisim_py.model.errors import SchedulerError, SimulationError, listed
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.iterations import IterationIndex
from elastisim_py.model.job import JobSpec
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.settings import Scenario, Settings

_INTERVAL_TOLERANCE: Final = 1e-3
_WAKE: Final = Wake()


class Applications:
    """What runs the jobs' applications on the machine. `execution` has the one implementation."""

    def prepare(self, job: Job, added: NodeList | None) -> Execution:
        """The job's work on its present allocation. After a resize, it has the `added` nodes."""
        raise NotImplementedError

    def forget(self, job: Job) -> None:
        """The job has ended."""
        raise NotImplementedError

    def pfs_load(self) -> PfsLoad:
        raise NotImplementedError


@final
class Simulation:
    """Submits the jobs, stops where the scheduler is to be called, and carries out its commands."""

    def __init__(self, scenario: Scenario) -> None:
        settings = scenario.settings
        self.kernel = Kernel()
        self.state = _empty_state(scenario)
        self.totals = Totals()
        self.applications = Applications()
        self._settings: Settings = settings
        self._specs: list[JobSpec] = scenario.jobs
        self._dependencies: dict[int, tuple[int, ...]] = scenario.dependencies
        self._validator = Validator(scenario.platform, self.state)
        # Without shortcuts, and for the rows of its task, a known run time is an application too.
        self._uses_timers: bool = settings.shortcuts and not settings.log_task_times
        self._watches_io: bool = settings.forward_io_information
        self._least_interval: float = settings.min_scheduling_interval - _INTERVAL_TOLERANCE

        self._point: DecisionPoint | None = None  # the one that awaits its commands
        self._is_over = False
        self._last_call = -math.inf
        self._owed_call: Timer | None = None
        self._wake_up: Timer | None = None
        self._idle_calls = 0

        self._await_submission()
        if settings.scheduling_interval:
            self._await_tick(1)
        self._check_for_end()

    def advance(self) -> DecisionPoint | None:
        """Runs until the scheduler is to be called. None when all jobs have ended.

        Raises `SimulationError`.
        """
        if self._point is not None:
            self.apply(())
        if not self._is_over:
            self.kernel.run()
        return self._point

    def apply(self, commands: Iterable[Command]) -> None:
        """Carries out all that is decided at one decision point. Raises `SchedulerError`.

        What frees nodes goes first, so that others can have them: kills, then a job that stands at
        a stop. Other resizes follow, and last the starts, in the order given.
        """
        point, self._point = self._point, None
        if point is None:
            raise RuntimeError("commands answer a decision point; call advance() first")
        starts: list[Start] = []
        resizes: list[Resize] = []
        wake_at: float | None = None
        has_decided = False
        for command in commands:
            if isinstance(command, WakeAt):
                wake_at = command.time if wake_at is None else min(wake_at, command.time)
            elif isinstance(command, WatchIo):
                self._watches_io = True
            elif isinstance(command, Explain):
                self.state.explain(command.job, command.reason, command.detail)
            else:
                has_decided = True
                if isinstance(command, Start):
                    starts.append(command)
                elif isinstance(command, Resize):
                    resizes.append(command)
                else:
                    self._apply_at_once(command)
        # Calls on the way to a time that the scheduler waits for are no sign of a stall.
        is_waiting = self._wake_up is not None and self._wake_up[0] == wake_at
        self._set_wake_up(wake_at, has_decided)

        cause = point.cause
        if resizes or isinstance(cause, AtStop):
            self._resize(resizes, cause.job if isinstance(cause, AtStop) else None)
        for start in starts:
            self._start(start)
        if isinstance(cause, Resized):
            self._begin(cause.job)

        if not self._is_idle():
            self._idle_calls = 0
        elif not is_waiting:
            self._idle_calls += 1
        self._check_for_end()

    # What a running application reports.

    def job_has_stopped(self, job: Job, request: int | None) -> None:
        """The job waits at a scheduling point, or with an evolving request."""
        if request is None and not self._settings.schedule_on_scheduling_point:
            carry_out = partial(self._resize_at_stop, job)
            self.kernel.defer(Priority.DEFERRED_RECONFIGURATION, carry_out, job.id)
        else:
            self._defer_call(job, AtStop(job, request))

    def job_is_through(self, job: Job) -> None:
        self.kernel.defer(Priority.JOB_END, partial(self._finish, job, "completed"), job.id)

    # Submissions and calls.

    def _await_submission(self) -> None:
        if self.state.submitted < len(self._specs):
            time = self._specs[self.state.submitted].submit_time
            self.kernel.defer_at(time, Priority.SUBMISSION, self._submit, self.state.submitted)

    def _submit(self) -> None:
        number = self.state.submitted
        spec = self._specs[number]
        job = Job(number, spec, self._dependencies.get(number, ()))
        if not isinstance(spec.work, float):
            try:
                job.iterations = IterationIndex.of(spec)
            except FormulaError as error:
                raise SimulationError(f"job {number}, {error}") from None
            job.pfs_bytes = pfs_bytes(spec)
        if job.eligible_time > self.kernel.now:
            job.is_eligible = False
            release = partial(self._release, job)
            self.kernel.defer_at(job.eligible_time, Priority.SUBMISSION, release, number)
        event = self.state.submit(job)
        self._await_submission()
        if self._settings.schedule_on_job_submit:
            self._call(event)

    def _release(self, job: Job) -> None:
        if not job.has_ended:
            event = self.state.make_eligible(job)
            if self._settings.schedule_on_job_submit:
                self._call(event)

    def _await_tick(self, number: int) -> None:
        time = number * self._settings.scheduling_interval
        self.kernel.defer_at(time, Priority.PERIODIC_CALL, partial(self._tick, number))

    def _tick(self, number: int) -> None:
        self._await_tick(number + 1)
        if not self._is_too_soon():
            self._call(_WAKE)

    def _is_too_soon(self) -> bool:
        return self.kernel.now - self._last_call < self._least_interval

    def _defer_call(self, job: Job, cause: Event) -> None:
        self.kernel.defer(Priority.STOP_CALL, partial(self._call_unless_ended, job, cause), job.id)

    def _call_unless_ended(self, job: Job, cause: Event) -> None:
        """An earlier event of the same instant may have killed the job."""
        if not job.has_ended:
            self._call(cause)

    def _call(self, cause: Event) -> None:
        kernel = self.kernel
        if self._is_too_soon():
            self._put_off_call(cause)
            return
        kernel.cancel(self._owed_call)
        self._last_call, self._owed_call = kernel.now, None
        self.totals.invocations += 1
        self._point = DecisionPoint(kernel.now, cause, self.state.take_events())
        if self._watches_io:
            self._point.pfs = self.applications.pfs_load()
        kernel.pause()

    def _put_off_call(self, cause: Event) -> None:
        if self._owed_call is None:
            due = self._last_call + self._settings.min_scheduling_interval
            self._owed_call = self._call_at(due)
        if isinstance(cause, AtStop):
            self._let_go_on(cause.job)
        elif isinstance(cause, Resized):
            self._begin(cause.job)

    def _call_at(self, time: float) -> Timer:
        return self.kernel.defer_at(time, Priority.REQUESTED_CALL, partial(self._call, _WAKE))

    def _set_wake_up(self, time: float | None, has_decided: bool) -> None:
        kernel = self.kernel
        kernel.cancel(self._wake_up)
        self._wake_up = None
        if time is not None:
            # Without a decision nothing has changed, so a call at this instant would ask again.
            is_ahead = time >= kernel.now if has_decided else time > kernel.horizon
            if not is_ahead or time == math.inf:
                raise SchedulerError(f"the scheduler asked for a call at {time} s, not ahead")
            self._wake_up = self._call_at(time)

    # The commands.

    def _apply_at_once(self, command: Command) -> None:
        if not isinstance(command, Kill | Reject | Adjust):
            raise TypeError(f"{command!r} is no command")
        job = command.job
        if job.has_ended:
            raise refusal(job, "a command, but it has ended")
        if isinstance(command, Adjust):
            command.carry_out()
        elif isinstance(command, Reject) and job.attempt is None:
            job.reason = command.reason
            self._end(job, "rejected")
        else:
            self._end(job, "killed")

    def _start(self, start: Start) -> None:
        kernel, job = self.kernel, start.job
        spec = job.spec
        job.partition = start.partition
        self.state.start(job, self._validator.allocation_of(start), kernel.now)
        work, end = spec.work, math.inf
        if isinstance(work, float) and self._uses_timers and not job.runtime_arguments:
            end = kernel.now + self._run_time(job)
            complete = partial(self._finish, job, "completed")
            job.end_timer = kernel.defer_at(end, Priority.JOB_END, complete, job.id)
            self.totals.timers += 1
        else:
            job.execution = self.applications.prepare(job, None)
            job.execution.begin()
        walltime: float = spec.walltime
        if walltime:
            allowed = max(walltime, spec.kill_after)
            limit = kernel.now + allowed + self._settings.job_kill_grace_period
            if limit < end:
                kill = partial(self._finish, job, "killed")
                job.walltime_timer = kernel.defer_at(limit, Priority.WALLTIME, kill, job.id)

    def _run_time(self, job: Job) -> float:
        """Of a job of known length, on the GPUs that it got."""
        work, resources = job.spec.work, self.state.resources
        assert isinstance(work, float)
        if resources is None:
            return work
        return work / resources.inventory.speed_of(job.spec, job.allocation.nodes)

    def _resize(self, resizes: list[Resize], at_stop: Job | None) -> None:
        for resize in resizes:
            self._validator.check_resize(resize.job, resize.allocation)
            self.state.drop_plan(resize.job)
        if at_stop is not None and not at_stop.has_ended:
            for resize in resizes:
                if resize.job is at_stop:
                    self._plan(resize)
            self._let_go_on(at_stop)
        for resize in resizes:
            if resize.job is not at_stop:
                self._plan(resize)

    def _plan(self, resize: Resize) -> None:
        job = resize.job
        self.state.drop_plan(job)  # of several resizes of one job, the last counts
        if not resize.allocation.equals(job.allocation):
            self.state.plan(job, self._validator.plan_of(resize))
            _execution_of(job).interrupt(new_arguments=False)

    def _let_go_on(self, job: Job) -> None:
        if job.plan is None:
            _execution_of(job).resume()
        else:
            self._carry_out(job, job.plan)
            self._begin(job)

    def _resize_at_stop(self, job: Job) -> None:
        """For a stop at which the scheduler is not called before the resize, but perhaps after."""
        if job.has_ended:
            return
        if job.plan is None:
            _execution_of(job).resume()
        elif self._settings.schedule_on_reconfiguration:
            self._defer_call(job, self._carry_out(job, job.plan))
        else:
            self._let_go_on(job)

    def _carry_out(self, job: Job, plan: Plan) -> Resized:
        job.observe_progress()
        _execution_of(job).end()
        event = self.state.resize(job, plan, self.kernel.now)
        self.totals.reconfigurations += 1
        job.execution = self.applications.prepare(job, plan.added)
        return event

    def _begin(self, job: Job) -> None:
        if not job.has_ended:
            _execution_of(job).begin()

    # The end of a job, and of the run.

    def _finish(self, job: Job, outcome: str) -> None:
        """A job ends by itself or at its walltime."""
        if job.has_ended:
            return
        if job.execution is None and outcome == "completed":
            size = job.allocation.nodes.size
            job.completed_iterations, job.measured_iteration = 1, (self._run_time(job), size)
            self.totals.folded_task_runs += size
        event = self._end(job, outcome)
        if self._settings.schedule_on_job_finalize:
            self.kernel.defer(Priority.END_CALL, partial(self._call, event), job.id)
        self._check_for_end()

    def _end(self, job: Job, outcome: str) -> Event:
        self.kernel.cancel(job.end_timer)
        self.kernel.cancel(job.walltime_timer)
        if job.execution is not None:
            job.observe_progress()
            job.execution.end()
            job.execution = None
            self.applications.forget(job)
        if job.attempt is not None:
            self.totals.jobs_run += 1
        return self.state.end(job, outcome, self.kernel.now)

    def _is_idle(self) -> bool:
        """Whether only the scheduler can make anything happen."""
        state = self.state
        if state.running or state.submitted < len(self._specs):
            return False
        return all(job.is_eligible for job in state.jobs.values())

    def _check_for_end(self) -> None:
        if self._is_idle():
            self.kernel.defer(Priority.STALL_CHECK, self._end_if_through)

    def _end_if_through(self) -> None:
        waiting, settings = self.state.jobs, self._settings
        if not waiting:
            self._is_over = True
            self.kernel.pause()
        elif self._is_idle():
            will_call = bool(settings.scheduling_interval or self._owed_call or self._wake_up)
            if will_call and not 0 < settings.max_idle_invocations <= self._idle_calls:
                return
            calls = f" in {self._idle_calls} calls (see max_idle_invocations)" if will_call else ""
            raise SimulationError(
                "the machine is idle, but the scheduler has not started "
                f"job(s) {listed(waiting)}{calls}"
            )


def _empty_state(scenario: Scenario) -> ClusterState:
    count, inventory = len(scenario.platform.nodes), scenario.inventory
    is_oversubscribed: bool = scenario.settings.allow_oversubscription
    if inventory is None:
        return ClusterState(SharedNodes(count) if is_oversubscribed else Nodes(count))
    resources = FreeResources(inventory, oversubscription=is_oversubscribed)
    return ClusterState(SharedNodes(count), resources)


def _execution_of(job: Job) -> Execution:
    assert job.execution is not None
    return job.execution


Decide = Callable[[DecisionPoint], Iterable[Command]]
