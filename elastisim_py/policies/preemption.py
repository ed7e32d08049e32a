"""Lets waiting jobs take the nodes of running jobs of a lower standing, and resumes those."""

from __future__ import annotations

from operator import itemgetter
from typing import Any, Final, final

from elastisim_py.model.policy_parts import PreemptByOrder, Preempting
from elastisim_py.model.text import as_flag
from elastisim_py.policies.orders import Order
from elastisim_py.policies.queue import Queue
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.scheduling_pass import SchedulingPass

_STANDING: Final = itemgetter(0)
_STANDING_AND_AGE: Final = itemgetter(0, 1, 2)


@final
class Preemption:
    """Acts before the rule for starts. A job's *standing* is the better, the lower it is.

    Unless `jobs_may_pass`, a job that must wait keeps later ones from pre-empting on its nodes.
    """

    def __init__(self, options: Preempting, order: Order, *, jobs_may_pass: bool) -> None:
        self._mode: str = options.preempt_mode
        self._notice = float(options.notice)
        self._is_by_order = isinstance(options, PreemptByOrder)
        self._order = order
        self._jobs_may_pass = jobs_may_pass
        # Of one call: the possible victims with the worst last, and the jobs that are on notice.
        self._victims: list[tuple[Any, float, int, QueuedJob]] = []
        self._leaving: list[QueuedJob] = []

    def make_way(self, queue: Queue, this_pass: SchedulingPass) -> None:
        if queue.is_empty and not this_pass.suspended:
            return
        now = this_pass.now
        self._find_victims(this_pass)
        suspended = [(self._standing(job, now), job) for job in this_pass.suspended]
        suspended.sort(key=_STANDING)
        blocked: set[int] = set()
        refused: set[object] = set()
        for job in queue.by_key():
            standing = job.key if self._is_by_order else -job.rank
            while suspended and suspended[0][0] <= standing:
                self._resume(*suspended.pop(0), this_pass)
            if not (suspended or (self._victims and self._victims[-1][0] > standing)):
                break
            shape = job.need, this_pass.classes_for(job), job.start_least
            if shape in refused or blocked.intersection(job.classes) or not this_pass.may_run(job):
                continue
            if not self._place(standing, job, this_pass):
                refused.add(shape)
                if not self._jobs_may_pass:
                    blocked.update(job.partition.classes)
        for standing, job in suspended:
            self._resume(standing, job, this_pass)
        if self._is_by_order:
            this_pass.requests.wake_at(self._order.next_change(this_pass.availability.running, now))

    def _standing(self, job: QueuedJob, now: float) -> Any:
        return (self._order.key(job, now), job.id) if self._is_by_order else -job.rank

    def _find_victims(self, this_pass: SchedulingPass) -> None:
        """Of equals, the one that started last goes first, as it loses least."""
        self._victims, self._leaving = [], []
        for job in this_pass.availability.running:
            # The job that stands at a stop may be about to move.
            is_settled = job.job.attempt is not None and job is not this_pass.asking
            if job.is_leaving:
                self._leaving.append(job)
            elif is_settled and as_flag(job.attributes.get("preemptible")) is not False:
                standing = self._standing(job, this_pass.now)
                self._victims.append((standing, job.job.run_start_time, job.id, job))
        self._victims.sort(key=_STANDING_AND_AGE)

    def _resume(self, standing: Any, job: QueuedJob, this_pass: SchedulingPass) -> None:
        if not (this_pass.may_run(job) and self._place(standing, job, this_pass)):
            this_pass.withhold_for(job)

    def _place(self, standing: Any, job: QueuedJob, this_pass: SchedulingPass) -> bool:
        """True if the job runs now, or will when the jobs on notice have left."""
        if _try_to_run(job, this_pass):
            return True
        if job in this_pass.held:
            return False  # there is room, but no power, or its placement waits for a better place
        classes = this_pass.classes_for(job)
        vacancy = this_pass.vacancy_for(job, classes, suspends=self._mode == "suspend")
        for other in self._leaving:
            vacancy.count(other, 1)
        first = len(self._victims)
        while not vacancy.is_enough():
            if not first or self._victims[first - 1][0] <= standing:
                return False
            first -= 1
            vacancy.count(self._victims[first][3], 1)
        tried, self._victims = self._victims[first:], self._victims[:first]
        victims = []
        for entry in tried:
            victim = entry[3]
            vacancy.count(victim, -1)
            if vacancy.is_enough():
                self._victims.append(entry)
            else:
                vacancy.count(victim, 1)
                victims.append(entry)
        gone = self._leaving + [entry[3] for entry in victims]
        if this_pass.budget is not None and not this_pass.budget.would_admit(job, gone):
            self._victims = sorted(self._victims + victims, key=_STANDING_AND_AGE)
            return False
        for *_, victim in victims:
            this_pass.preempt(victim, self._mode, self._notice)
            if victim.is_leaving:
                self._leaving.append(victim)
        if not _try_to_run(job, this_pass):
            this_pass.closed.update(job.classes)
        return True


def _try_to_run(job: QueuedJob, this_pass: SchedulingPass) -> bool:
    return this_pass.try_resume(job) if job.is_suspended else this_pass.try_start(job)
