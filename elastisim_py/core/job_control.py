"""Starts, resizes, interrupts and ends jobs: in the books, and in their executions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Final, final

from elastisim_py.core.events import Ended, Interrupted, JobEvent, PfsLoad, Resized
from elastisim_py.core.job import Execution, Job, Plan
from elastisim_py.core.kernel import Callback, Kernel, Priority
from elastisim_py.core.state import ClusterState
from elastisim_py.core.timed_run import TimedRun
from elastisim_py.core.totals import Totals
from elastisim_py.model.errors import SimulationError
from elastisim_py.model.nodes import Allocation, NodeList
from elastisim_py.model.platform import Platform
from elastisim_py.model.power import slowdown_on
from elastisim_py.model.settings import Settings

_MOST_FUTILE_ATTEMPTS: Final = 10_000


class Applications:
    """What runs the jobs' applications on the machine. `execution` has the one implementation."""

    def prepare(self, job: Job, added: NodeList | None) -> Execution:
        """The job's work on its present allocation. After a resize, it has the `added` nodes."""
        raise NotImplementedError

    def forget(self, job: Job) -> None:
        """The job's run is over."""

    def pfs_load(self) -> PfsLoad:
        raise NotImplementedError


@final
class JobControl:
    """Carries out checked commands, and `report`s the jobs that leave their nodes without one."""

    def __init__(
        self,
        kernel: Kernel,
        state: ClusterState,
        totals: Totals,
        platform: Platform,
        settings: Settings,
        report: Callable[[JobEvent], None],
    ) -> None:
        self.applications = Applications()
        self._kernel = kernel
        self._state = state
        self._totals = totals
        self._platform = platform
        self._settings = settings
        self._report = report
        # Without shortcuts, and for the rows of its task, a known run time is an application too.
        self._uses_timers: bool = settings.shortcuts and not settings.log_task_times
        self._grace_period: float = settings.job_kill_grace_period
        self._complete: Callable[[Job], None] = self.complete

    def start(self, job: Job, allocation: Allocation) -> None:
        walltime: float = job.spec.walltime
        job.slowdown = 1.0
        if walltime:
            allowed = max(walltime, job.spec.kill_after)
            job.deadline = self._kernel.now + allowed + self._grace_period
        self._run(job, allocation)

    def _run(self, job: Job, allocation: Allocation) -> None:
        self._state.start(job, allocation, self._kernel.now)
        self._follow_frequency(job)
        work, resources = job.spec.work, self._state.resources
        if isinstance(work, float) and self._uses_timers and not job.runtime_arguments:
            if resources is not None:
                work /= resources.inventory.speed_of(job.spec, allocation.nodes)
            job.execution = TimedRun(self._kernel, job, work, self._complete)
            self._totals.timers += 1
        else:
            job.execution = self.applications.prepare(job, None)
        job.execution.begin()
        self.watch_walltime(job)

    def watch_walltime(self, job: Job) -> None:
        """Must follow whatever moves a running job's known end."""
        if job.walltime_timer is None and job.deadline < _execution_of(job).known_end():
            kill = partial(self._kill_at_walltime, job)
            job.walltime_timer = self._kernel.defer_at(
                job.deadline, Priority.WALLTIME, kill, job.id
            )

    # Stops and resizes.

    def defer(self, priority: int, job: Job, action: Callback) -> None:
        """Puts on the agenda something for a job that stands still until it is done."""
        checked = partial(self.if_running, job, _execution_of(job), action)
        self._kernel.defer(priority, checked, job.id)

    def if_running(self, job: Job, execution: Execution | None, action: Callback) -> None:
        """Another event of this instant may have paused the job, or ended that execution."""
        if execution is None or job.execution is not execution:
            return
        if job.is_suspended or execution.writes_checkpoint():
            job.held_back = action
        else:
            action()

    def release(self, job: Job) -> None:
        """Does what a suspension or a checkpoint has held back."""
        action, job.held_back = job.held_back, None
        if action is not None:
            self.defer(Priority.DEFERRED_RECONFIGURATION, job, action)

    def plan(self, job: Job, plan: Plan) -> None:
        self._state.plan(job, plan)
        _execution_of(job).interrupt(new_arguments=False)

    def let_go_on(self, job: Job) -> None:
        """For a job at a stop."""
        if job.plan is None:
            _execution_of(job).go_on()
        else:
            self.resize(job, job.plan)
            self.begin(job)

    def resize(self, job: Job, plan: Plan) -> Resized:
        """`begin` must follow."""
        job.observe_progress()
        _execution_of(job).end()
        event = self._state.resize(job, plan, self._kernel.now)
        self._totals.reconfigurations += 1
        has_new_deadline = self._follow_frequency(job)
        job.execution = self.applications.prepare(job, plan.added)
        if has_new_deadline:
            self.watch_walltime(job)
        return event

    def begin(self, job: Job) -> None:
        _execution_of(job).begin()

    # Frequencies.

    def set_frequency(self, job: Job, frequency: float) -> None:
        if frequency == job.frequency:
            return
        self._state.set_frequency(job, frequency)
        if job.execution is not None:
            self._follow_frequency(job)
            job.execution.change_speed()
            if not job.is_suspended:
                self.watch_walltime(job)

    def _follow_frequency(self, job: Job) -> bool:
        """Returns whether the job's slowdown, and so its deadline, has changed."""
        if job.frequency == 1 and job.slowdown == 1:
            return False
        hosts = self._platform.nodes
        kinds = {hosts[node].hardware.power for node in job.allocation.nodes.numbers()}
        slowdown = slowdown_on(kinds, job.frequency, is_replayed=job.spec.is_replayed)
        if slowdown == job.slowdown:
            return False
        since = job.suspended_since if job.is_suspended else self._kernel.now
        job.deadline = since + (job.deadline - since) * (slowdown / job.slowdown)
        job.slowdown = slowdown
        self._kernel.cancel(job.walltime_timer)
        job.walltime_timer = None
        return True

    # Interruptions.

    def suspend(self, job: Job) -> None:
        job.observe_progress()
        _execution_of(job).suspend()
        self._kernel.cancel(job.walltime_timer)
        job.walltime_timer = None
        left = self._state.suspend(job, self._kernel.now).left
        if left is not None and left.end == left.start:
            self._count_futile_attempt(job)
        else:
            job.open_progress(self._kernel.now).futile_attempts = 0

    def resume(self, job: Job) -> None:
        job.deadline += self._kernel.now - job.suspended_since
        self._state.resume(job, self._kernel.now)
        _execution_of(job).resume()
        self.watch_walltime(job)
        self.release(job)

    def requeue(self, job: Job, outcome: str, delay: float) -> Interrupted:
        self._stop(job)
        event = self._state.requeue(job, outcome, delay, self._kernel.now)
        self._count_futile_attempt(job)
        return event

    def give_notice(self, job: Job, seconds: float, delay: float) -> None:
        """The job leaves when its checkpoint is written, or else when the time is up."""
        if job.has_notice:
            return
        self._state.give_notice(job)
        leave = partial(self._leave_on_notice, job, job.runs, delay)
        leave_now = partial(self._kernel.defer, Priority.NOTICE, leave, job.id)
        writes = _execution_of(job).checkpoint(leave_now)
        self.watch_walltime(job)
        if seconds < math.inf:
            self._kernel.defer_at(self._kernel.now + seconds, Priority.NOTICE, leave, job.id)
        elif not writes:
            leave_now()

    def _leave_on_notice(self, job: Job, run: int, delay: float) -> None:
        if job.has_notice and job.runs == run:
            self._report(self.requeue(job, "requeued", delay))

    def lose_nodes(self, job: Job, lost: NodeList) -> None:
        """Some of the nodes of a running or suspended job have failed."""
        job.failures += 1
        spec, settings = job.spec, self._settings
        if spec.on_failure == "fail" or 0 < settings.max_attempts <= job.failures:
            self._report(self.end(job, "failed", "node_failure"))
            return
        rest = job.allocation.without(lost)
        may_stay = spec.on_failure == "shrink" and not (job.is_suspended or job.has_notice)
        if may_stay and rest.nodes.size >= spec.num_nodes_min:
            self.requeue(job, "node_failure", 0.0)
            self._run(job, rest)
        else:
            self._report(self.requeue(job, "node_failure", settings.requeue_delay))

    def _count_futile_attempt(self, job: Job) -> None:
        progress = job.open_progress(self._kernel.now)
        progress.futile_attempts += 1
        if progress.futile_attempts >= _MOST_FUTILE_ATTEMPTS:
            raise SimulationError(
                f"job {job.id} was interrupted {_MOST_FUTILE_ATTEMPTS:,} times in a row without "
                "getting further; let it checkpoint more often, interrupt it less, or against "
                "failures set max_attempts"
            )

    # Ends.

    def complete(self, job: Job) -> None:
        if job.has_ended:
            return
        execution = job.execution
        if isinstance(execution, TimedRun):
            size = job.allocation.nodes.size
            execution.end()
            job.execution = None
            job.completed_iterations, job.measured_iteration = 1, (execution.length, size)
            self._totals.folded_task_runs += size
        self._report(self.end(job, "completed", "completed"))

    def _kill_at_walltime(self, job: Job) -> None:
        self._report(self.end(job, "killed", "killed"))

    def end(self, job: Job, outcome: str, outcome_of_attempt: str) -> Ended:
        self._stop(job)
        if job.runs:
            self._totals.jobs_run += 1
        return self._state.end(job, outcome, self._kernel.now, outcome_of_attempt)

    def _stop(self, job: Job) -> None:
        self._kernel.cancel(job.walltime_timer)
        job.walltime_timer = job.held_back = None
        if job.execution is not None:
            job.observe_progress()
            job.execution.end()
            job.execution = None
            self.applications.forget(job)


def _execution_of(job: Job) -> Execution:
    assert job.execution is not None
    return job.execution
