"""The state of the cluster, and each change that a job can make to it."""

from __future__ import annotations

from typing import final

from elastisim_py.core.events import (
    Eligible,
    Ended,
    Explained,
    JobEvent,
    Observer,
    Reconfigured,
    Resized,
    Started,
    Submitted,
)
from elastisim_py.core.job import UNKNOWN, Attempt, Job, Plan
from elastisim_py.core.nodes import Nodes
from elastisim_py.core.resources import FreeResources
from elastisim_py.model.job import JobState
from elastisim_py.model.nodes import Allocation


@final
class ClusterState:
    """The only books of jobs and nodes. Policies read them; the simulation alone changes them.

    `jobs` has the jobs that are submitted and have not ended, by id. Of those that have ended, only
    the ids of the `failed` ones are kept, so that memory does not grow with a log's length.
    `resources` is None if all jobs hold whole nodes.
    """

    def __init__(self, nodes: Nodes, resources: FreeResources | None = None) -> None:
        self.nodes = nodes
        self.resources = resources
        self.jobs: dict[int, Job] = {}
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
        self._count_busy_time(now)
        self.nodes.take(job.id, allocation.nodes)
        self.running += 1
        job.state, job.start_time = JobState.RUNNING, now
        job.allocation = job.first_allocation = allocation
        job.attempt = Attempt(1, allocation, now)
        self._book(job)
        self._emit(Started(job))

    def plan(self, job: Job, plan: Plan) -> None:
        """Reserves nodes for the next stop of a job that has no plan."""
        job.plan = plan
        self.nodes.reserve(job.id, plan)
        self._book(job)
        if job.state is JobState.RUNNING:
            job.state = JobState.PENDING_RECONFIGURATION

    def drop_plan(self, job: Job) -> None:
        if job.plan is not None:
            self.nodes.cancel_reservation(job.id, job.plan)
            job.plan = None
            self._book(job)
            if job.state is JobState.PENDING_RECONFIGURATION:
                job.state = JobState.RUNNING

    def resize(self, job: Job, plan: Plan, now: float) -> Resized:
        """Carries out the plan of a job that stands at a stop."""
        self._count_busy_time(now)
        left = self._end_attempt(job, "resized", now)
        self.drop_plan(job)
        self.nodes.take(job.id, plan.added)
        self.nodes.leave(job.id, plan.dropped)
        job.state, job.resizing_since = JobState.IN_RECONFIGURATION, now
        job.allocation = plan.allocation
        job.attempt = Attempt(left.number + 1, plan.allocation, now)
        self._book(job)
        event = Resized(job, left, plan.kept_spans)
        self._emit(event)
        return event

    def end_reconfiguration(self, job: Job) -> None:
        if job.state is JobState.IN_RECONFIGURATION:
            job.state = JobState.RUNNING if job.plan is None else JobState.PENDING_RECONFIGURATION
            self._emit(Reconfigured(job))

    def end_resizing(self, job: Job, now: float) -> None:
        """The job is through with both `on_reconfiguration` and `on_expansion`."""
        if job.resizing_since != UNKNOWN:
            job.resize_time += now - job.resizing_since
            job.resizing_since = UNKNOWN

    def end(self, job: Job, outcome: str, now: float) -> Ended:
        if job.attempt is not None:
            self._count_busy_time(now)
            self._end_attempt(job, outcome, now)
            self.drop_plan(job)
            self.nodes.leave(job.id, job.allocation.nodes)
            if self.resources is not None:
                self.resources.release(job)
            self.running -= 1
        job.outcome, job.end_time = outcome, now
        del self.jobs[job.id]
        if self._children:
            for child in self._children.pop(job.id, ()):
                if child.state is JobState.PENDING and outcome == "completed":
                    child.ready_time = max(child.ready_time, now)
        if outcome == "completed":
            job.state = JobState.COMPLETED
        else:
            job.state = JobState.KILLED
            self.failed.add(job.id)
        event = Ended(job)
        self._emit(event)
        return event

    def _end_attempt(self, job: Job, outcome: str, now: float) -> Attempt:
        attempt = job.attempt
        assert attempt is not None
        attempt.end, attempt.outcome = now, outcome
        allocation, seconds = attempt.allocation, now - attempt.start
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
