"""The state of the cluster, and each change that a job can make to it."""

from __future__ import annotations

from typing import Final, final

from elastisim_py.core.events import (
    Eligible,
    Ended,
    Explained,
    FrequencyChanged,
    Interrupted,
    JobEvent,
    Observer,
    Reconfigured,
    Replanned,
    Resized,
    Resumed,
    Started,
    Submitted,
)
from elastisim_py.core.job import UNKNOWN, Attempt, Job, Plan
from elastisim_py.core.nodes import Nodes
from elastisim_py.core.resources import FreeResources
from elastisim_py.model.job import COMPLETED, PENDING, RUNNING, JobState
from elastisim_py.model.nodes import Allocation

_LOSES_WORK: Final = ("cancelled", "node_failure")


@final
class ClusterState:
    """The only books of jobs and nodes. Policies read them; the simulation alone changes them.

    `jobs` has the jobs that are submitted and have not ended, by id. Of those that have ended, only
    the ids of the `failed` ones are kept, so that memory does not grow with a log's length.
    `placed` has those that run or are suspended; `running` counts the former.
    `resources` is None if all jobs hold whole nodes.
    """

    def __init__(self, nodes: Nodes, resources: FreeResources | None = None) -> None:
        self.nodes = nodes
        self.resources = resources
        self.jobs: dict[int, Job] = {}
        self.placed: dict[int, Job] = {}
        self.submitted = 0
        self.running = 0
        self.failed: set[int] = set()
        self.observers: list[Observer] = []
        self._events: list[JobEvent] = []
        self._children: dict[int, list[Job]] = {}  # of the jobs that have not ended
        self._busy_node_seconds = 0.0
        self._counted_until = 0.0

    def has_ended(self, job: int) -> bool:
        return job < self.submitted and job not in self.jobs

    def busy_node_seconds(self, now: float) -> float:
        """Of nodes on which at least one job ran."""
        return self._busy_node_seconds + self.nodes.busy * (now - self._counted_until)

    def take_events(self) -> list[JobEvent]:
        """What has happened since this was last called."""
        events, self._events = self._events, []
        return events

    def submit(self, job: Job) -> Submitted:
        self.jobs[job.id] = job
        self.submitted = job.id + 1
        for parent in job.parents:
            if not self.has_ended(parent):
                self._children.setdefault(parent, []).append(job)
        event = Submitted(job)
        self._emit(event)
        return event

    def make_eligible(self, job: Job) -> Eligible:
        job.is_eligible = True
        event = Eligible(job)
        self._emit(event)
        return event

    def explain(self, job: Job, reason: str, detail: str) -> None:
        event = Explained(job, reason, detail)
        for observer in self.observers:
            observer.observe(event)

    def start(self, job: Job, allocation: Allocation, now: float) -> None:
        if not job.runs:
            job.start_time, job.first_allocation = now, allocation
        job.runs += 1
        job.state, job.run_start_time, job.allocation = RUNNING, now, allocation
        self.placed[job.id] = job
        self._take_nodes(job, now)
        self._emit(Started(job))

    def suspend(self, job: Job, now: float) -> Interrupted:
        is_resizing = job.resizing_since != UNKNOWN
        left = self._leave_nodes(job, "suspended", now)
        if is_resizing:
            job.resizing_since = now
        job.suspended_since = now
        job.preemptions += 1
        self._book(job)
        return self._interrupt(job, left)

    def resume(self, job: Job, now: float) -> None:
        job.suspended_time += now - job.suspended_since
        job.suspended_since = UNKNOWN
        if job.resizing_since != UNKNOWN:
            job.resizing_since = now
        self._take_nodes(job, now)
        self._emit(Resumed(job))

    def set_frequency(self, job: Job, frequency: float) -> None:
        job.frequency = frequency
        self._emit(FrequencyChanged(job))

    def give_notice(self, job: Job) -> None:
        job.has_notice = True
        self._emit(Replanned(job))

    def requeue(self, job: Job, outcome: str, delay: float, now: float) -> Interrupted:
        """The job goes back to its last checkpoint."""
        left = self._end_run(job, outcome, now)
        progress = job.open_progress(now)
        progress.roll_back()
        job.completed_iterations = 0 if progress.saved is None else max(0, progress.saved.iteration)
        job.state, job.run_start_time, job.suspended_time = PENDING, UNKNOWN, 0.0
        if delay:
            job.eligible_time, job.is_eligible = now + delay, False
        if outcome == "requeued":
            job.preemptions += 1
        return self._interrupt(job, left)

    def _interrupt(self, job: Job, left: Attempt | None) -> Interrupted:
        job.interruptions += 1
        event = Interrupted(job, left)
        self._emit(event)
        return event

    def plan(self, job: Job, plan: Plan) -> None:
        """Reserves nodes for the next stop of a job that has no plan."""
        job.plan = plan
        self.nodes.reserve(job.id, plan)
        self._book(job)
        if job.state is RUNNING:
            job.state = JobState.PENDING_RECONFIGURATION

    def drop_plan(self, job: Job) -> None:
        if job.plan is not None:
            self.nodes.cancel_reservation(job.id, job.plan)
            job.plan = None
            self._book(job)
            if job.state is JobState.PENDING_RECONFIGURATION:
                job.state = RUNNING

    def void_plan(self, job: Job) -> None:
        """Drops a plan against the scheduler's will."""
        self.drop_plan(job)
        self._emit(Replanned(job))

    def resize(self, job: Job, plan: Plan, now: float) -> Resized:
        """Carries out the plan of a job that stands at a stop."""
        self._count_busy_time(now)
        left = self._end_attempt(job, "resized", now)
        self.drop_plan(job)
        self.nodes.take(job.id, plan.added)
        self.nodes.leave(job.id, plan.dropped)
        job.state, job.resizing_since = JobState.IN_RECONFIGURATION, now
        job.allocation = plan.allocation
        self._begin_attempt(job, now)
        event = Resized(job, left, plan.kept_spans)
        self._emit(event)
        return event

    def end_reconfiguration(self, job: Job) -> None:
        if job.state is JobState.IN_RECONFIGURATION:
            job.state = RUNNING if job.plan is None else JobState.PENDING_RECONFIGURATION
            self._emit(Reconfigured(job))

    def end_resizing(self, job: Job, now: float) -> None:
        """The job is through with both `on_reconfiguration` and `on_expansion`."""
        if job.resizing_since != UNKNOWN:
            job.resize_time += now - job.resizing_since
            job.resizing_since = UNKNOWN

    def end(self, job: Job, outcome: str, now: float, outcome_of_attempt: str = "") -> Ended:
        left = None
        if job.state is not PENDING:
            left = self._end_run(job, outcome_of_attempt or outcome, now)
            if outcome_of_attempt in _LOSES_WORK:
                job.open_progress(now).roll_back()
                if outcome_of_attempt == "cancelled":
                    job.preemptions += 1
        job.outcome, job.end_time = outcome, now
        del self.jobs[job.id]
        if self._children:
            for child in self._children.pop(job.id, ()):
                if child.state is PENDING and outcome == "completed":
                    child.ready_time = max(child.ready_time, now)
        if outcome == "completed":
            job.state = COMPLETED
        else:
            job.state = JobState.KILLED
            self.failed.add(job.id)
        event = Ended(job, left)
        self._emit(event)
        return event

    def _end_run(self, job: Job, outcome: str, now: float) -> Attempt | None:
        left = None if job.attempt is None else self._leave_nodes(job, outcome, now)
        job.suspended_since = job.resizing_since = UNKNOWN
        job.has_notice = False
        del self.placed[job.id]
        if self.resources is not None:
            self.resources.release(job)
        return left

    def _take_nodes(self, job: Job, now: float) -> None:
        self._count_busy_time(now)
        self.nodes.take(job.id, job.allocation.nodes)
        self.running += 1
        self._begin_attempt(job, now)

    def _leave_nodes(self, job: Job, outcome: str, now: float) -> Attempt:
        self._count_busy_time(now)
        left = self._end_attempt(job, outcome, now)
        self.drop_plan(job)
        self.nodes.leave(job.id, job.allocation.nodes)
        self.running -= 1
        return left

    def _begin_attempt(self, job: Job, now: float) -> None:
        job.attempts += 1
        job.attempt = Attempt(job.attempts, job.allocation, now)
        if job.progress is not None:
            job.progress.hold(job.allocation.nodes.size, now)
        self._book(job)

    def _end_attempt(self, job: Job, outcome: str, now: float) -> Attempt:
        attempt = job.attempt
        assert attempt is not None
        attempt.end, attempt.outcome, job.attempt = now, outcome, None
        if job.progress is not None:
            job.progress.hold(0, now)
        allocation, seconds = attempt.allocation, now - attempt.start
        job.run_time += seconds
        job.node_seconds += seconds * allocation.nodes.size
        if allocation.shares is None:
            job.gpu_seconds += seconds * allocation.nodes.size * allocation.gpus
        else:
            job.gpu_seconds += seconds * allocation.total_gpus
        self.end_resizing(job, now)
        return attempt

    def _book(self, job: Job) -> None:
        if self.resources is not None:
            self.resources.book(job)

    def _count_busy_time(self, now: float) -> None:
        self._busy_node_seconds = self.busy_node_seconds(now)
        self._counted_until = now

    def _emit(self, event: JobEvent) -> None:
        self._events.append(event)
        for observer in self.observers:
            observer.observe(event)
