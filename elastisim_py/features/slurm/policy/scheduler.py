"""The policy `slurm`: follows each job from its submission to its end, and runs the passes."""

from __future__ import annotations

import math
from heapq import heappop, heappush
from typing import Final, final

from elastisim_py.core.commands import Command, Kill, Reject, Requeue, WakeAt
from elastisim_py.core.events import DecisionPoint, Eligible, Ended, Interrupted, Submitted
from elastisim_py.core.job import Job
from elastisim_py.core.state import ClusterState
from elastisim_py.features.slurm.model import Rules
from elastisim_py.features.slurm.policy.admission import Admission, Refusal
from elastisim_py.features.slurm.policy.backfill import Backfill
from elastisim_py.features.slurm.policy.cycles import COMPLETING, Cycles
from elastisim_py.features.slurm.policy.dependencies import Dependencies
from elastisim_py.features.slurm.policy.dispatch import Dispatcher
from elastisim_py.features.slurm.policy.drains import Drains
from elastisim_py.features.slurm.policy.jobs import Array, Entry, Run, SlurmJob, figure
from elastisim_py.features.slurm.policy.machine import Machine
from elastisim_py.features.slurm.policy.main_pass import MainPass
from elastisim_py.features.slurm.policy.masks import mask_of
from elastisim_py.features.slurm.policy.power_saving import PowerSaving
from elastisim_py.features.slurm.policy.preemption import REQUEUE, Preemption
from elastisim_py.features.slurm.policy.priority import Priorities
from elastisim_py.features.slurm.policy.queue import Queue
from elastisim_py.features.slurm.policy.reservations import Reservations
from elastisim_py.features.slurm.policy.vacancy import Vacancy
from elastisim_py.model.inventory import Inventory
from elastisim_py.model.job import JobSpec, JobState
from elastisim_py.model.settings import Scenario

NEVER_SATISFIED: Final = "DependencyNeverSatisfied"
_MESSAGE_TIMEOUT: Final = 10.0
_TIMEOUT_DELAY: Final = 60.0  # a recorded job has up to this long between its limit and its end
_MOST_IDLE_CALCULATIONS: Final = 4000  # for which a job may wait for usage to decay


@final
class SlurmScheduler:
    """Decides as slurmctld would. Its own books are the plans that Slurm keeps beside the state."""

    def __init__(self, rules: Rules, scenario: Scenario, state: ClusterState) -> None:
        site, configuration = rules.site, rules.site.configuration
        hardware = [node.hardware for node in scenario.platform.nodes]
        inventory = scenario.inventory or Inventory(hardware, {}, splits_gpus=False)
        self._machine = machine = Machine(configuration, scenario.platform, inventory)
        self._state = state
        self._specs: list[JobSpec] = scenario.jobs
        self._begin: float = rules.begin
        self._requeue_delay: float = configuration.requeue_delay
        self._kill_wait: float = configuration.kill_wait
        self._kills_invalid: bool = configuration.parameters.kill_invalid_depend
        controller_start: float = (
            rules.begin if site.controller_start is None else site.controller_start - rules.epoch
        )
        if controller_start > rules.begin + 1:  # it was restarted, so its earlier rhythm is unknown
            controller_start = rules.begin
        self.admission = Admission(site, machine)
        self.priorities = Priorities(rules, self.admission, controller_start)
        vacancy = Vacancy.of_the_present(machine)
        self._preemption = Preemption(configuration, vacancy)
        self.queue = Queue(
            self.priorities, self._preemption, configuration.parameters.bf_max_job_array_resv
        )
        self._reservations = Reservations(rules, machine)
        self._dependencies = Dependencies(scenario.jobs, scenario.dependencies)
        self._power = PowerSaving(configuration, machine, rules.begin)
        self._dispatcher = Dispatcher(
            self.admission,
            vacancy,
            self._preemption,
            self.priorities,
            self.queue,
            self._power,
            state.nodes,
            self._allocated,
            self._started,
            self._preempt,
        )
        self._main_pass = MainPass(
            configuration.parameters, machine, self.queue, self._dispatcher, self._reservations
        )
        self._backfill = Backfill(
            rules,
            machine,
            self.queue,
            self._dispatcher,
            self._preemption,
            self._reservations,
            scenario.settings.shortcuts,
        )
        self._cycles = Cycles(configuration, controller_start)
        lasting = [e for e in site.node_events if e.end == math.inf and e.node in machine.numbers]
        self._out_for_good = {machine.numbers[event.node] for event in lasting}

        self._now = 0.0
        self._jobs: dict[int, SlurmJob] = {}
        self._arrays: dict[tuple[str, float], Array] = {}
        self._to_review: list[SlurmJob] = []
        self._alarms: list[tuple[float, int]] = []  # a heap of times at which to look at a job
        self._health_changes = 0
        self._out_of_service = 0
        self._drains = Drains(rules, machine)
        self._idle_calculations = 0

    def decide(self, point: DecisionPoint) -> list[Command]:
        """Takes in what has happened, and runs the passes that are due."""
        now = self._now = self._dispatcher.now = point.time
        commands = self._dispatcher.commands = []
        if self.queue.entries:
            self._cycles.was_busy(now)
        else:
            self._cycles.pass_without_jobs(now)
        self._follow_the_clock()
        for event in point.events:
            job = self._jobs.get(event.job.id)
            if isinstance(event, Submitted):
                self._submit(event.job)
            elif job is None:
                continue
            elif isinstance(event, Ended):
                self._complete(job)
            elif isinstance(event, Eligible):
                self._release(job)
            elif (
                isinstance(event, Interrupted)
                and job.run is not None
                and event.job.state is JobState.PENDING
            ):
                self._back_to_the_queue(job, job.run)
        while self._alarms and self._alarms[0][0] <= now:
            job = self._jobs.get(heappop(self._alarms)[1])
            if job is not None:
                self._look_at(job)
        if self._dispatcher.configuring:
            self._follow_boots()
        self._review_jobs()
        # Jobs that are submitted together, as an array's tasks are, meet the same pass.
        submitted = self._state.submitted
        if submitted < len(self._specs) and self._specs[submitted].submit_time <= now:
            self._finish_call()
            return commands + self.queue.explanations()
        wake_up = self._run_passes()
        if self._power.is_on:
            wake_up = min(wake_up, self._power.next_scan())
        if wake_up < math.inf:
            commands.append(WakeAt(max(wake_up, now + 1e-6 + 1e-11 * now)))
        return commands + self.queue.explanations()

    def _follow_the_clock(self) -> None:
        now, priorities, nodes = self._now, self.priorities, self._state.nodes
        if now >= priorities.next_calculation:
            priorities.calculate(now, self._dispatcher.vacancy.runs)
            if self.queue.sort() or priorities.moves_limits():
                self._changed()
        if now >= self._reservations.next_change:
            self._reservations.advance(now)
            self._to_review += [job for job in self._jobs.values() if job.reservation]
            self._changed()
        if nodes.health_changes != self._health_changes:
            self._health_changes = nodes.health_changes
            self._out_of_service = mask_of(nodes.health)
        up = self._machine.all & ~self._out_of_service & ~self._drains.draining(now)
        if self._power.is_on:
            self._dispatcher.commands += self._power.scan(now, up & self._dispatcher.vacancy.empty)
            up &= ~self._power.powering_down
        if up != self._dispatcher.up:
            self._dispatcher.up = up
            self._cycles.request_main_pass(now)
            self._changed()

    def _follow_boots(self) -> None:
        """Slurm notices only at its periodic check that a job's nodes have booted."""
        dispatcher = self._dispatcher
        for run in [run for run in dispatcher.configuring if run.nodes & self._out_of_service]:
            self._back_to_the_queue(run.job, run)
        if self._cycles.next_check(self._now) <= self._now and dispatcher.start_booted_jobs():
            self._changed()

    def _finish_call(self) -> None:
        for run in self._dispatcher.finish_call():
            if self._machine.is_linear:
                heappush(self._alarms, (self._last_moment(run), run.job.id))
            self._changed()

    def _changed(self) -> None:
        self._cycles.something_changed(max(self._now, self._begin))
        self._cycles.was_busy(self._now)

    def _run_passes(self) -> float:
        """Returns when to be called again."""
        now, cycles = self._now, self._cycles
        while True:
            while now >= self._begin and cycles.next() <= now:
                if min(cycles.main, cycles.full) <= now:
                    is_full = cycles.full <= now
                    cycles.main = math.inf
                    if is_full:
                        cycles.full_pass_ran()
                    if not self._main_pass.run(is_full):
                        cycles.look_again(now)
                else:
                    cycles.backfill_ran()
                    valid_until = self._backfill.run()
                    cycles.was_busy(valid_until if valid_until < math.inf else now)
                    cycles.backfill_from(valid_until)
                    cycles.was_busy(now)
                self._review_jobs()
            self._finish_call()
            wake_up = self._next_time()
            if wake_up < math.inf or not self._give_up_a_job():
                return wake_up

    def _next_time(self) -> float:
        while self._alarms and self._alarms[0][1] not in self._jobs:
            heappop(self._alarms)
        if not self._jobs:
            return math.inf
        time = min(self._reservations.next_change, self._alarms[0][0] if self._alarms else math.inf)
        if self._dispatcher.configuring:
            time = min(time, self._cycles.next_check(self._now + 1e-3))
        if not self.queue.entries:
            return time
        priorities, state = self.priorities, self._state
        if self._dispatcher.vacancy.runs or state.submitted < len(self._specs):
            self._idle_calculations = 0
            is_useful = priorities.moves_limits() or (
                priorities.can_change() and len(self.queue.entries) > 1
            )
        else:
            self._idle_calculations += 1
            is_useful = (
                priorities.moves_limits() and self._idle_calculations < _MOST_IDLE_CALCULATIONS
            )
        time = min(time, priorities.next_calculation if is_useful else math.inf)
        return min(time, max(self._begin, self._cycles.next()))

    def _give_up_a_job(self) -> bool:
        """When nothing will happen any more, the queue's jobs would wait for ever."""
        is_over = self._state.submitted == len(self._specs) and not self._dispatcher.vacancy.runs
        if not (is_over and self.queue.entries) or self._power.powering_down:
            return False
        if not self._out_for_good.issuperset(self._state.nodes.health):
            return False
        if not all(
            job.core.is_eligible and job.requeued_until <= self._now for job in self._jobs.values()
        ):
            return False
        job = self.queue.entries[0].job
        self._reject(job, job.reason, job.detail)
        self._cycles.nodes_were_freed(self._now, False)
        self._review_jobs()
        return True

    # From the submission to the queue.

    def _submit(self, core: Job) -> None:
        job = self._jobs[core.id] = SlurmJob(core)
        spec = core.spec
        attributes: dict[str, str] = spec.attributes
        if job.reservation not in self._reservations.names:
            job.reservation = ""
        job.is_held = "held" in attributes and not core.is_eligible
        self._dependencies.submitted(job)
        self._cycles.request_main_pass(self._now)
        self._changed()
        self._join_array(job)
        if job.cancel_time < math.inf:
            heappush(self._alarms, (job.cancel_time, job.id))
        answer = self.admission.entries(spec)
        if isinstance(answer, Refusal):
            self._refuse(job, answer)
            return
        for limit in answer[0].rules.of_kind("submitted"):
            if limit.group.submitted >= limit.most and not _was_running(spec):
                self._reject(job, limit.reason, limit.detail)
                return
        self._admit(job, answer)

    def _admit(self, job: SlurmJob, entries: list[Entry]) -> None:
        job.entries = entries
        for entry in entries:
            entry.job = job
        for group in entries[0].rules.groups:
            group.submitted += 1
        self._to_review.append(job)

    def _join_array(self, job: SlurmJob) -> None:
        """Its tasks have one priority under priority/basic."""
        number, _, task = job.label.partition("_")
        if not task:
            job.basic_priority = self.priorities.new_basic_priority()
            return
        key = number, job.submit_time
        if key not in self._arrays:
            throttle = int(figure(job.core.spec, "array_throttle"))
            self._arrays[key] = Array(throttle, self.priorities.new_basic_priority())
        job.array = self._arrays[key]
        job.basic_priority = job.array.basic_priority

    def _refuse(self, job: SlurmJob, refusal: Refusal) -> None:
        """One that its user cancelled in the record waits until then, as it did there."""
        entry = self.admission.without_rules(job.core.spec) if _was_running(job.core.spec) else None
        if entry is not None:
            self._admit(job, [entry])
        elif job.cancel_time < math.inf and not refusal.is_denied:
            self.queue.explain(job, refusal.reason, refusal.detail)
        else:
            self._reject(job, refusal.reason, refusal.detail)

    def _release(self, job: SlurmJob) -> None:
        if job.is_held:
            job.is_held = False
            job.basic_priority = self.priorities.new_basic_priority()
            self._cycles.request_main_pass(self._now)
        self._to_review.append(job)

    def _review_jobs(self) -> None:
        """A job's end can decide on a whole chain of others."""
        while self._to_review:
            jobs, self._to_review = self._to_review, []
            for job in jobs:
                if job.entries and job.run is None and not job.has_ended:
                    self._review(job)

    def _review(self, job: SlurmJob) -> None:
        """Puts a pending job into the queue, or says what keeps it out."""
        core, now, queue = job.core, self._now, self.queue
        attributes: dict[str, str] = core.spec.attributes
        is_eligible = core.is_eligible and job.requeued_until <= now
        verdict = self._dependencies.judge(job)
        window = self._reservations.named(job.reservation) if job.reservation else None
        if job.is_held:
            queue.explain(job, attributes["held"], "")
        elif verdict is not None and verdict.is_never:
            self._never_satisfied(job, verdict.detail)
        elif verdict is not None and verdict.time > now:
            queue.explain(job, "Dependency", verdict.detail)
            if verdict.time < math.inf:
                heappush(self._alarms, (verdict.time, job.id))
        elif not is_eligible:
            queue.explain(
                job,
                "BeforePeriod"
                if _was_running(core.spec)
                else attributes.get("delayed", "BeginTime"),
                "",
            )
        elif not core.runs and _was_running(core.spec) and self._put_back_on_its_nodes(job):
            return
        elif job.reservation and (
            window is None or not (window.is_flexible or window.start <= now)
        ):
            self._leave_queue(job)
            queue.explain(job, "Reservation", job.reservation)
            if window is None and job.cancel_time == math.inf:
                self._reject(job, "ReservationDeleted", f"reservation {job.reservation} has ended")
        elif not job.is_ready:
            job.is_ready, job.ready_time = True, now
            self.priorities.begin_accrual(job, now)
            queue.add(job)
            self._changed()

    def _put_back_on_its_nodes(self, job: SlurmJob) -> bool:
        recorded = self._machine.listed(job.core.spec.attributes.get("running_on", ""))
        entry = job.entries[0]
        return self._dispatcher.place(entry, recorded) or self._dispatcher.place(entry, entry.nodes)

    def _never_satisfied(self, job: SlurmJob, detail: str) -> None:
        wish: str = job.core.spec.attributes.get("kill_on_invalid_dependency", "")
        is_killed = wish == "yes" or (self._kills_invalid and wish != "no")
        if is_killed or job.cancel_time == math.inf:
            self._reject(job, NEVER_SATISFIED, detail)
        else:
            self.queue.explain(job, NEVER_SATISFIED, detail)

    def _leave_queue(self, job: SlurmJob) -> None:
        self.queue.remove(job)
        self.priorities.end_accrual(job, self._now)
        if job.array is not None:
            self.queue.refill(job.array)

    # From the start to the end.

    def _allocated(self, run: Run) -> None:
        if run.job.array is not None:
            run.job.array.running += 1
        self._leave_queue(run.job)
        self._changed()

    def _started(self, run: Run) -> None:
        job, entry = run.job, run.entry
        if not job.core.runs:
            self._to_review += self._dependencies.started(job, self._now)
        if run.end - run.start < job.core.spec.walltime or not job.core.spec.walltime:
            run.is_timed = entry.has_limit
            if run.is_timed:
                heappush(self._alarms, (run.end + _TIMEOUT_DELAY, job.id))
        for time in self._drains.begin_under(run):
            heappush(self._alarms, (time, job.id))
        if run.mode and self._preemption.exempt_time(entry):
            heappush(self._alarms, (self._now + self._preemption.exempt_time(entry), job.id))

    def _last_moment(self, run: Run) -> float:
        """For a job that select/linear has suspended: it is killed at a check after its limit."""
        return self._cycles.next_check(max(run.end, self._now))

    def _complete(self, job: SlurmJob) -> None:
        """Its nodes are not free at once, so a job submitted in the same second misses them."""
        run = job.run
        if run is None or run.suspended_at < math.inf:
            self._end(job, False)
            return
        run.ended_at, run.mode = self._now, ""
        self._preemption.forget()
        self._cycles.job_is_completing(self._now)
        heappush(self._alarms, (self._now + COMPLETING, job.id))

    def _look_at(self, job: SlurmJob) -> None:
        """A time has come that may matter to the job."""
        run, now = job.run, self._now
        if run is not None and run.ended_at < math.inf:
            if run.ended_at + COMPLETING <= now:
                self._end(job, job.core.outcome == "completed")
        elif job.cancel_time <= now:
            self._kill(job, False)
        elif run is None:
            self._to_review.append(job)
            self._changed()
        elif run.is_leaving and run.end <= now:
            self._evict(run)
        elif (
            self._machine.is_linear
            and run.was_suspended
            and run.suspended_at == math.inf
            and self._last_moment(run) <= now
        ):
            self._kill(job, True)
        elif run.is_timed and run.suspended_at == math.inf and run.end + _TIMEOUT_DELAY <= now:
            self._kill(job, False)
        elif run.is_timed:
            heappush(self._alarms, (max(now, run.end) + _TIMEOUT_DELAY, job.id))
        else:
            self._changed()

    def _preempt(self, victim: Run, entry: Entry) -> None:
        """The pre-empting job starts in a later pass, and until then chooses no further victims."""
        grace = self._preemption.grace_time(victim.entry)
        entry.job.preempts_from = self._now + self._kill_wait + _MESSAGE_TIMEOUT
        heappush(self._alarms, (entry.job.preempts_from, entry.job.id))
        if not grace:
            self._evict(victim)
        elif not victim.is_leaving:
            victim.is_leaving = True
            self._dispatcher.move_end(victim, min(victim.end, self._now + grace))
            heappush(self._alarms, (max(victim.end, self._now), victim.job.id))

    def _evict(self, run: Run) -> None:
        job = run.job
        if run.mode == REQUEUE and job.core.spec.on_failure != "fail":
            self._dispatcher.commands.append(Requeue(job.core, 0.0, self._requeue_delay))
            job.requeued_until = self._now + self._requeue_delay
            self._back_to_the_queue(job, run)
        else:
            self._kill(job, True)

    def _back_to_the_queue(self, job: SlurmJob, run: Run) -> None:
        self._leave_nodes(job, run)
        job.submit_time = self._now
        self._to_review.append(job)

    def _leave_nodes(self, job: SlurmJob, run: Run) -> None:
        self._dispatcher.release(run)
        if job.array is not None:
            job.array.running -= 1
            self.queue.refill(job.array)
        self._cycles.nodes_were_freed(self._now, run.ended_at < math.inf)

    def _kill(self, job: SlurmJob, is_preempted: bool) -> None:
        self._dispatcher.commands.append(Kill(job.core, is_preempted))
        self._end(job, False)

    def _reject(self, job: SlurmJob, reason: str, detail: str) -> None:
        self._dispatcher.commands.append(
            Reject(job.core, f"{reason} ({detail})" if detail else reason)
        )
        self._end(job, False)

    def _end(self, job: SlurmJob, has_completed: bool) -> None:
        del self._jobs[job.id]
        job.has_ended = True
        if job.run is not None:
            self._leave_nodes(job, job.run)
        if job.entries:
            self._leave_queue(job)
            for group in job.entries[0].rules.groups:
                group.submitted -= 1
        is_ok = has_completed and "recorded_failure" not in job.core.spec.attributes
        self._to_review += self._dependencies.ended(job, is_ok, job.core.runs > 0, self._now)
        job.entries = []
        self._changed()


def _was_running(spec: JobSpec) -> bool:
    """When the period began, or the window that was cut from it."""
    return "running_on" in spec.attributes or spec.attributes.get("carried_over") == "running"
