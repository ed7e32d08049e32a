"""The queue, and the jobs that wait outside it for others to complete."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter

from elastisim_py.scheduling import Job, JobState
from elastisim_py.scheduling.policies.entry import Entry
from elastisim_py.scheduling.policies.orders import Order

_KEY = attrgetter("key")


class Queue:
    """`promised` holds the jobs for which others are shrinking. They go first, whatever comes."""

    def __init__(self, order: Order) -> None:
        self.promised: list[Entry] = []
        self._order = order
        self._entries: list[Entry] = []

    def __bool__(self) -> bool:
        return bool(self._entries)

    def __iter__(self) -> Iterator[Entry]:
        if not self.promised:
            return iter(self._entries)
        promised = set(self.promised)
        return chain(self.promised, (entry for entry in self._entries if entry not in promised))

    def add(self, entry: Entry, now: float) -> None:
        entry.key = self._order.key(entry, now), entry.id
        insort(self._entries, entry, key=_KEY)

    def discard(self, entry: Entry) -> None:
        if entry.key is not None:
            del self._entries[bisect_left(self._entries, entry.key, key=_KEY)]
            entry.key = None
        if entry in self.promised:
            self.promised.remove(entry)

    def refresh(self, now: float) -> None:
        if len(self._entries) > 1 and self._order.is_stale(now):
            key = self._order.key
            for entry in self._entries:
                entry.key = key(entry, now), entry.id
            self._entries.sort(key=_KEY)


class Dependencies:
    """A job may run when all that it depends on have completed. If one fails, it is rejected."""

    def __init__(self) -> None:
        self._unmet: dict[int, set[int]] = {}
        self._children: dict[int, list[Job]] = {}

    def holds_back(self, job: Job, jobs: Sequence[Job]) -> bool:
        """Whether a new job must wait, or has been rejected."""
        known = [jobs[parent] for parent in job.depends_on if parent < len(jobs)]
        for parent in known:
            if parent.state is JobState.KILLED or parent.kill_flag:
                job.reject(_reason(parent))
                return True
        completed = (parent.identifier for parent in known if parent.state is JobState.COMPLETED)
        unmet = set(job.depends_on).difference(completed)
        for identifier in unmet:
            self._children.setdefault(identifier, []).append(job)
        if unmet:
            self._unmet[job.identifier] = unmet
        return bool(unmet)

    def release(self, parent: Job) -> list[Job]:
        """The jobs that only waited for `parent` to complete."""
        ready = []
        for job in self._children.pop(parent.identifier, ()):
            if unmet := self._unmet.get(job.identifier):
                unmet.discard(parent.identifier)
                if not unmet:
                    del self._unmet[job.identifier]
                    ready.append(job)
        return ready

    def fail(self, parent: Job) -> None:
        """Rejects all that depends on `parent`, at once: no call follows a rejection."""
        self._unmet.pop(parent.identifier, None)
        failed = [parent]
        for cause in failed:
            for job in self._children.pop(cause.identifier, ()):
                if self._unmet.pop(job.identifier, None) and job.state is JobState.PENDING:
                    job.reject(_reason(cause))
                    failed.append(job)


def _reason(parent: Job) -> str:
    return f"it depends on job {parent.identifier}, which did not complete"
