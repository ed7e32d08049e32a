"""The queue, and the jobs that wait outside it for others to complete."""

from __future__ import annotations

from bisect import bisect_left, insort
from operator import attrgetter
from typing import Final, final

from elastisim_py.policies.orders import Order
from elastisim_py.policies.queued_job import QueuedJob

_KEY: Final = attrgetter("key")


@final
class Queue:
    """The jobs that may start. `promised` has those for which others shrink; they go first.

    If it `has_ranks`, the order counts only among jobs of one rank.
    """

    def __init__(self, order: Order, *, has_ranks: bool) -> None:
        self._has_ranks = has_ranks
        self.promised: list[QueuedJob] = []
        self._order = order
        self._jobs: list[QueuedJob] = []

    @property
    def is_empty(self) -> bool:
        return not self._jobs

    def in_order(self) -> list[QueuedJob]:
        """Do not change the list."""
        if not self.promised:
            return self._jobs
        promised = set(self.promised)
        return self.promised + [job for job in self._jobs if job not in promised]

    def by_key(self) -> list[QueuedJob]:
        """Do not change the list."""
        return self._jobs

    def add(self, job: QueuedJob, now: float) -> None:
        job.key = self._key(job, now)
        if self._jobs and job.key < self._jobs[-1].key:
            insort(self._jobs, job, key=_KEY)
        else:
            self._jobs.append(job)

    def discard(self, job: QueuedJob) -> None:
        if job.key is None:
            return
        if job is self._jobs[-1]:
            self._jobs.pop()
        else:
            self._jobs.pop(bisect_left(self._jobs, job.key, key=_KEY))
        job.key = None
        if self.promised and job in self.promised:
            self.promised = [other for other in self.promised if other is not job]

    def refresh(self, now: float) -> None:
        if self._order.changes_with_time or (len(self._jobs) > 1 and self._order.is_stale(now)):
            for job in self._jobs:
                job.key = self._key(job, now)
            self._jobs.sort(key=_KEY)

    def _key(self, job: QueuedJob, now: float) -> object:
        if self._has_ranks:
            return -job.rank, self._order.key(job, now), job.id
        return self._order.key(job, now), job.id


@final
class Dependencies:
    """The jobs that wait for others, by the ids of those."""

    def __init__(self) -> None:
        self._unmet: dict[int, set[int]] = {}
        self._children: dict[int, list[QueuedJob]] = {}

    def is_waiting(self, job: QueuedJob) -> bool:
        return bool(self._unmet) and job.id in self._unmet

    def first_parent(self, job: QueuedJob) -> int:
        """Of those that it still waits for."""
        return min(self._unmet[job.id])

    def add(self, job: QueuedJob, parents: set[int]) -> None:
        self._unmet[job.id] = parents
        for parent in parents:
            self._children.setdefault(parent, []).append(job)

    def complete(self, parent: int) -> list[QueuedJob]:
        """Returns the jobs that waited for `parent`, whether or not they wait for others too."""
        children = [job for job in self._children.pop(parent, ()) if job.id in self._unmet]
        for job in children:
            self._unmet[job.id].discard(parent)
            if not self._unmet[job.id]:
                del self._unmet[job.id]
        return children

    def fail(self, parent: int) -> list[tuple[QueuedJob, int]]:
        """Returns all jobs that can now never run, each with the job that is to blame."""
        self._unmet.pop(parent, None)
        failed, doomed = [parent], []
        for cause in failed:
            for job in self._children.pop(cause, ()):
                if self._unmet.pop(job.id, None):
                    doomed.append((job, cause))
                    failed.append(job.id)
        return doomed
