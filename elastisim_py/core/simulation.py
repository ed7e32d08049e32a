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
    Requeue,
    Resize,
    Resume,
    SetFrequency,
    SetPower,
    Start,
    Suspend,
    WakeAt,
    WatchIo,
)
from elastisim_py.core.events import (
    AtStop,
    DecisionPoint,
    Ended,
    Event,
    JobEvent,
    Requeued,
    Resized,
    Wake,
)
from elastisim_py.core.job import Execution, Job
from elastisim_py.core.job_control import JobControl
from elastisim_py.core.kernel import Kernel, Priority, Timer
from elastisim_py.core.nodes import Nodes, SharedNodes
from elastisim_py.core.outages import Outages
from elastisim_py.core.power import PowerControl
from elastisim_py.core.resources import FreeResources
from elastisim_py.core.state import ClusterState
from elastisim_py.core.totals import Totals
from elastisim_py.core.validation import Validator, refusal
from elastisim_py.model.demand import pfs_bytes
from elastisim_py.model.errors import SchedulerError, SimulationError, listed
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.iterations import IterationIndex
from elastisim_py.model.job import JobSpec, JobState
from elastisim_py.model.nodes import NodeList, NodeSet
from elastisim_py.model.platform import Health, Platform
from elastisim_py.model.settings import Scenario, Settings

_INTERVAL_TOLERANCE: Final = 1e-3
_WAKE: Final = Wake()


@final
class Simulation:
    """Submits the jobs, stops where the scheduler is to be called, and carries out its commands."""

    def __init__(self, scenario: Scenario) -> None:
        settings = scenario.settings
        self.kernel = Kernel()
        self.state = _empty_state(scenario)
        self.totals = Totals()
        self.jobs = JobControl(
            self.kernel, self.state, self.totals, scenario.platform, settings, self._job_has_left
        )
        self._power = PowerControl(self.kernel, self.state.nodes, scenario.platform, self._switched)
        self.outages = Outages(self.kernel, self._change_nodes)
        self._platform: Platform = scenario.platform
        self._settings: Settings = settings
        self._specs: list[JobSpec] = scenario.jobs
        self._dependencies: dict[int, tuple[int, ...]] = scenario.dependencies
        self._validator = Validator(scenario.platform, self.state)
        self._watches_io: bool = settings.forward_io_information
        self._least_interval: float = settings.min_scheduling_interval - _INTERVAL_TOLERANCE

        self._submissions = len(scenario.jobs)
        self._point: DecisionPoint | None = None  # the one that awaits its commands
        self._is_over = False
        self._last_call = -math.inf
        self._owed_call: Timer | None = None
        self._wake_up: Timer | None = None
        self._idle_calls = 0
        self._awaited_repair = 0.0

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

        What frees nodes goes first, so that others can have them: boots, kills, suspensions and
        requeues, then a job that stands at a stop. Other resizes follow, then the starts and
        resumptions in the order given, and last the shutdowns.
        """
        point, self._point = self._point, None
        if point is None:
            raise RuntimeError("commands answer a decision point; call advance() first")
        cause = point.cause
        standing = cause.job.execution if isinstance(cause, (AtStop, Resized)) else None
        starts: list[Start | Resume] = []
        resizes: list[Resize] = []
        shutdowns: list[SetPower] = []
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
                if isinstance(command, (Start, Resume)):
                    starts.append(command)
                elif isinstance(command, Resize):
                    resizes.append(command)
                elif isinstance(command, SetPower) and not command.on:
                    shutdowns.append(command)
                else:
                    self._apply_at_once(command)
        # Calls on the way to a time that the scheduler waits for are no sign of a stall.
        is_waiting = self._wake_up is not None and self._wake_up[0] == wake_at
        self._set_wake_up(wake_at, has_decided)

        if resizes or isinstance(cause, AtStop):
            self._resize(resizes, cause.job if isinstance(cause, AtStop) else None, standing)
        for start in starts:
            if isinstance(start, Start):
                start.job.partition = start.partition
                self.jobs.start(start.job, self._validator.allocation_of(start))
            else:
                self._validator.check_resume(start.job)
                self.jobs.resume(start.job)
        for shutdown in shutdowns:
            self._validator.check_power(shutdown)
            self._power.switch_off(shutdown.nodes)
        if isinstance(cause, Resized):
            self.jobs.if_running(cause.job, standing, partial(self.jobs.begin, cause.job))

        if not self._is_idle():
            self._idle_calls = 0
        elif not (is_waiting or self.outages.repairs):
            self._idle_calls += 1
        self._check_for_end()

    @property
    def num_jobs(self) -> int:
        """Those that have been submitted, and those that will be."""
        return self._submissions

    def end_submissions(self) -> None:
        """No more jobs arrive. It is for a copy that looks ahead."""
        self._submissions = self.state.submitted

    # What a running application reports.

    def job_has_stopped(self, job: Job, request: int | None) -> None:
        """The job waits at a scheduling point, or with an evolving request."""
        if request is None and not self._settings.schedule_on_scheduling_point:
            carry_out = partial(self._resize_at_stop, job)
            self.jobs.defer(Priority.DEFERRED_RECONFIGURATION, job, carry_out)
        else:
            self._defer_call(job, AtStop(job, request))

    def job_is_through(self, job: Job) -> None:
        self.kernel.defer(Priority.JOB_END, partial(self.jobs.complete, job), job.id)

    # Submissions and calls.

    def _await_submission(self) -> None:
        if self.state.submitted < self._submissions:
            time = self._specs[self.state.submitted].submit_time
            self.kernel.defer_at(time, Priority.SUBMISSION, self._submit, self.state.submitted)

    def _submit(self) -> None:
        number = self.state.submitted
        if number == self._submissions:
            return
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

    def _await_restart(self, job: Job) -> None:
        """To a scheduler, a job that was requeued is like one that is submitted."""
        time = max(self.kernel.now, job.eligible_time)
        release = partial(self._release_again, job, job.runs)
        self.kernel.defer_at(time, Priority.SUBMISSION, release, job.id)

    def _release_again(self, job: Job, run: int) -> None:
        if job.state is JobState.PENDING and job.runs == run:
            if not job.is_eligible:
                self.state.make_eligible(job)
            if self._settings.schedule_on_job_submit:
                self._call(Requeued(job))
            self._check_for_end()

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
        self.jobs.defer(Priority.STOP_CALL, job, partial(self._call, cause))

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
            self._point.pfs = self.jobs.applications.pfs_load()
        kernel.pause()

    def _put_off_call(self, cause: Event) -> None:
        if self._owed_call is None or self._owed_call[0] <= self.kernel.now:
            due = self._last_call + self._settings.min_scheduling_interval
            self._owed_call = self._call_at(due)
        if isinstance(cause, AtStop):
            self.jobs.let_go_on(cause.job)
        elif isinstance(cause, Resized):
            self.jobs.begin(cause.job)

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
        if isinstance(command, SetPower):
            self._validator.check_power(command)
            self._power.switch_on(command.nodes)
            return
        if not isinstance(command, Kill | Reject | Adjust | Suspend | Requeue | SetFrequency):
            raise TypeError(f"{command!r} is no command")
        job = command.job
        if job.has_ended:
            raise refusal(job, "a command, but it has ended")
        if isinstance(command, Adjust):
            command.carry_out()
        elif isinstance(command, SetFrequency):
            self._validator.check_frequency(command)
            self.jobs.set_frequency(job, command.frequency)
        elif isinstance(command, Suspend):
            self._validator.check_running(job, "a suspension")
            self.jobs.suspend(job)
        elif isinstance(command, Requeue):
            self._validator.check_requeue(command)
            if command.notice and not job.is_suspended:
                self.jobs.give_notice(job, command.notice, command.delay)
            else:
                self.jobs.requeue(job, "requeued", command.delay)
                self._await_restart(job)
        elif isinstance(command, Reject) and not job.runs:
            job.reason = command.reason
            self.jobs.end(job, "rejected", "")
        else:
            is_preempted = isinstance(command, Kill) and command.preempted
            self.jobs.end(job, "killed", "cancelled" if is_preempted else "killed")

    def _resize(
        self, resizes: list[Resize], at_stop: Job | None, standing: Execution | None
    ) -> None:
        for resize in resizes:
            self._validator.check_resize(resize.job, resize.allocation)
            self.state.drop_plan(resize.job)
        if at_stop is not None:
            for resize in resizes:
                if resize.job is at_stop:
                    self._plan(resize)
            self.jobs.if_running(at_stop, standing, partial(self.jobs.let_go_on, at_stop))
        for resize in resizes:
            if resize.job is not at_stop:
                self._plan(resize)

    def _plan(self, resize: Resize) -> None:
        job = resize.job
        self.state.drop_plan(job)  # of several resizes of one job, the last counts
        if not resize.allocation.equals(job.allocation):
            self.jobs.plan(job, self._validator.plan_of(resize))

    def _resize_at_stop(self, job: Job) -> None:
        """For a stop at which the scheduler is not called before the resize, but perhaps after."""
        if job.plan is not None and self._settings.schedule_on_reconfiguration:
            self._defer_call(job, self.jobs.resize(job, job.plan))
        else:
            self.jobs.let_go_on(job)

    # What happens without a command.

    def _job_has_left(self, event: JobEvent) -> None:
        """It has ended, or was requeued."""
        job, cause = event.job, event if isinstance(event, Ended) else _WAKE
        if not job.has_ended:
            self._await_restart(job)
        if self._settings.schedule_on_job_finalize:
            self.kernel.defer(Priority.END_CALL, partial(self._call, cause), job.id)
        self._check_for_end()

    def _change_nodes(self, health: dict[int, Health], failed: list[int]) -> None:
        state, books = self.state, self.state.nodes
        leaving: dict[int, Health] = {n: new for n, new in health.items() if new is not Health.UP}
        leaving.update(dict.fromkeys(failed, Health.DOWN))
        for node, new in leaving.items():
            books.set_health(node, new)
        if leaving:
            self._strike_jobs(NodeSet.of_spans(NodeList.of(failed).spans))
        for node, new in health.items():
            books.set_health(node, new)
        if state.jobs and self._settings.schedule_on_job_finalize:
            self.kernel.defer(Priority.END_CALL, partial(self._call, _WAKE), state.submitted)
        if self._is_idle():
            self._count_idle_change()
        self._check_for_end()

    def _count_idle_change(self) -> None:
        """Failures that go on for ever must not hide a stall, nor make a long repair look like one.

        So they count, but halfway to the limit the count waits for the repairs under way.
        """
        if 2 * self._idle_calls < self._settings.max_idle_invocations:
            self._awaited_repair = self.outages.last_repair
        elif self.kernel.now <= self._awaited_repair:
            return
        self._idle_calls += 1

    def _switched(self) -> None:
        """A boot or a shutdown is over. Several of one instant are one call."""
        self.kernel.cancel(self._owed_call)
        self._owed_call = self._call_at(self.kernel.now)

    def _strike_jobs(self, failed: NodeSet) -> None:
        state = self.state
        for number in sorted(state.placed):
            job = state.placed[number]
            lost = failed.select(job.allocation.nodes.spans, inside=True)
            if lost.size:
                self.jobs.lose_nodes(job, lost)
            elif job.plan and state.nodes.in_service(job.plan.added).size < job.plan.added.size:
                state.void_plan(job)

    # The end of the run.

    def _is_idle(self) -> bool:
        """Whether only the scheduler can make anything happen."""
        state = self.state
        if state.running or state.submitted < self._submissions:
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
            will_call |= self.outages.repairs > 0 or self._power.under_way > 0
            if will_call and not 0 < settings.max_idle_invocations <= self._idle_calls:
                return
            calls = f" in {self._idle_calls} calls (see max_idle_invocations)" if will_call else ""
            started = "started or resumed" if self.state.placed else "started"
            raise SimulationError(
                f"the machine is idle, but the scheduler has not {started} "
                f"job(s) {listed(waiting)}{calls}{self._outages_in_words()}"
            )

    def _outages_in_words(self) -> str:
        names = [self._platform.nodes[node].name for node in sorted(self.state.nodes.health)]
        if not names:
            asleep = self.state.nodes.asleep.size
            return f"; {asleep} node(s) are switched off" if asleep else ""
        for_good = "" if self.outages.repairs else " for good"
        return f"; out of service{for_good}: {listed(names)}"


def _empty_state(scenario: Scenario) -> ClusterState:
    count, inventory = len(scenario.platform.nodes), scenario.inventory
    is_oversubscribed: bool = scenario.settings.allow_oversubscription
    if inventory is None:
        return ClusterState(SharedNodes(count) if is_oversubscribed else Nodes(count))
    resources = FreeResources(inventory, oversubscription=is_oversubscribed)
    return ClusterState(SharedNodes(count), resources)


Decide = Callable[[DecisionPoint], Iterable[Command]]
