"""The jobs that wait for nodes, in Slurm's order, and the reason for which each job waits."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from heapq import heappop, heappush
from typing import Final, final

from elastisim_py.core.commands import Command, Explain
from elastisim_py.features.slurm.policy.jobs import PRIORITY, Array, Entry, SlurmJob
from elastisim_py.features.slurm.policy.limits import Limit
from elastisim_py.features.slurm.policy.preemption import Preemption
from elastisim_py.features.slurm.policy.priority import HIGHEST, Priorities

_TASK_LIMIT: Final = "JobArrayTaskLimit"
_HIGHEST_TIER: Final = 1 << 40
_TIE_BITS: Final = 100  # of a key, below the priority


@final
class Queue:
    """An entry for each partition of each job. Of an array, it has at most `most_tasks`."""

    def __init__(self, priorities: Priorities, preemption: Preemption, most_tasks: int) -> None:
        self._priorities = priorities
        self.entries: list[Entry] = []
        self._keys: list[int] = []
        self._preemption = preemption
        self._most_tasks = max(1, most_tasks)
        self._explained: list[SlurmJob] = []

    def add(self, job: SlurmJob) -> None:
        """For a job that is ready."""
        if job.array is None:
            self._insert(job)
        else:
            heappush(job.array.backlog, (job.id, job))
            self._explain_backlog(job, job.array)
            self.refill(job.array)

    def remove(self, job: SlurmJob) -> None:
        """One in an array's backlog stays there, and is passed over."""
        job.is_ready = False
        if job.is_queued:
            job.is_queued = False
            if job.array is not None:
                job.array.queued -= 1
            for entry in job.entries:
                index = bisect_left(self._keys, entry.key)
                del self._keys[index], self.entries[index]

    def refill(self, array: Array) -> None:
        """To be called when one of its tasks has started or ended."""
        while array.backlog and array.queued < self._most_tasks:
            if array.throttle and array.queued + array.running >= array.throttle:
                return
            job = heappop(array.backlog)[1]
            if job.is_ready:
                array.queued += 1
                self._insert(job)

    def keep_throttle(self, array: Array) -> None:
        """To be called when one of its tasks has started out of turn."""
        for entry in self.entries[::-1] if array.throttle else []:
            job = entry.job
            is_too_many = array.queued + array.running > array.throttle
            if is_too_many and job.array is array and job.is_queued:
                self.remove(job)
                job.is_ready = True
                self.add(job)

    def _insert(self, job: SlurmJob) -> None:
        job.is_queued = True
        for entry in job.entries:
            self._priorities.set_first(entry)
            # Pre-emptors come first, then jobs in reservations, and then higher tiers.
            level = 2 * self._preemption.rank(entry) + bool(job.reservation)
            entry.level = -(level * _HIGHEST_TIER + entry.part.tier) * (HIGHEST + 1)
            entry.tie = ((int(job.submit_time * 1000) << 32) + job.id << 16) + entry.part.index
            entry.key = _key(entry)
            index = bisect_left(self._keys, entry.key)
            self._keys.insert(index, entry.key)
            self.entries.insert(index, entry)
        self.explain(job, PRIORITY, "")
        self.limit_on(job.entries[0])

    def sort(self) -> bool:
        """After a calculation of priorities. Says whether the order has changed."""
        is_in_order = True
        for index, entry in enumerate(self.entries):
            self._priorities.update(entry, self._priorities.last_calculation)
            self._keys[index] = entry.key = _key(entry)
            if index and entry.key < self._keys[index - 1]:
                is_in_order = False
        if not is_in_order:
            self.entries.sort(key=_key_of)
            self._keys = [entry.key for entry in self.entries]
        return not is_in_order

    def index_after(self, entry: Entry) -> int:
        """Where to go on after an entry, which may have left."""
        return bisect_right(self._keys, entry.key)

    def limit_on(self, entry: Entry) -> Limit | None:
        """A limit that holds the job back wherever it would run. It becomes the job's reason."""
        rules, job = entry.rules, entry.job
        if not (rules.on_running or rules.on_resources):
            return None
        limit = rules.at_most_jobs() or rules.exceeded_by(
            entry.demand.counts, entry.limit, entry.new_nodes
        )
        if entry is job.entries[0]:
            if limit is not None:
                self.explain(job, limit.reason, limit.detail)
                job.waits_for_limit = True
            elif job.waits_for_limit:
                self.explain(job, PRIORITY, "")
        return limit

    def explain(self, job: SlurmJob, reason: str, detail: str) -> None:
        """Only the last reason that a job gets in a call counts."""
        job.waits_for_limit = False
        if reason != job.reason or detail != job.detail:
            job.reason, job.detail = reason, detail
            self._explained.append(job)

    def explanations(self) -> list[Command]:
        """For the jobs whose reason has changed in this call."""
        commands: list[Command] = []
        for job in self._explained:
            if job.run is None and not job.has_ended and job.told != (job.reason, job.detail):
                job.told = job.reason, job.detail
                commands.append(Explain(job.core, job.reason, job.detail))
        self._explained = []
        return commands

    def explanation_for_boot(self, job: SlurmJob) -> Command:
        """In Slurm, that is a state and not a reason."""
        job.told = "Configuring", "its nodes boot"
        job.reason, job.detail = job.told
        return Explain(job.core, job.reason, job.detail)

    def _explain_backlog(self, job: SlurmJob, array: Array) -> None:
        if array.throttle:
            self.explain(job, _TASK_LIMIT, f"%{array.throttle}")
        else:
            self.explain(job, PRIORITY, "")


def _key(entry: Entry) -> int:
    return (entry.level - entry.priority << _TIE_BITS) + entry.tie


def _key_of(entry: Entry) -> int:
    return entry.key
