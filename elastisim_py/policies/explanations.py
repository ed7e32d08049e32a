"""Says why each waiting job waits. docs/explaining.md defines the reasons."""

from __future__ import annotations

from typing import final

from elastisim_py.core.commands import Command, Explain
from elastisim_py.model.text import number_text
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.scheduling_pass import BOOTING, SchedulingPass
from elastisim_py.policies.site import slack

_Reason = tuple[str, str]  # and its detail


@final
class Explainer:
    """Looks at the room that a call has left. It only reads, so it changes no decision."""

    def __init__(self, this_pass: SchedulingPass) -> None:
        self._pass = this_pass
        self._news: dict[int, Explain] = {}

    def say(self, job: QueuedJob, reason: str, detail: str) -> None:
        if job.wait_reason != (reason, detail):
            job.wait_reason = reason, detail
            self._news[job.id] = Explain(job.job, reason, detail)

    def explain(self, queue: list[QueuedJob], commands: list[Command]) -> None:
        lacks: dict[object, _Reason | None] = {}
        for job in queue:
            if job.job.runs:
                continue  # its wait ended at its first start
            if job.is_running:
                self.say(job, BOOTING, "")
                continue
            if self._pass.is_at_limit(job):
                self.say(job, "UserLimit", _limit_of(job))
                continue
            shape = job.need, job.classes, job.start_least
            if shape not in lacks:
                lacks[shape] = self._lack_of(job)
            reason, detail = lacks[shape] or self._hindrance_of(job, queue)
            self.say(job, reason, detail)
        commands += self._news.values()
        self._news = {}

    def _lack_of(self, job: QueuedJob) -> _Reason | None:
        """None if it would fit now."""
        this_pass = self._pass
        vacancy = this_pass.vacancy_for(job, job.classes, suspends=False)
        if vacancy.is_enough():
            return None
        for other in this_pass.availability.running:
            vacancy.count(other, 1)
            if vacancy.is_enough():
                return "Resources", f"job {other.id}"
        if this_pass.availability.books.health:
            return "NodesDown", ""
        holders = this_pass.suspended or this_pass.promised
        return "Resources", f"job {holders[0].id}" if holders else ""

    def _hindrance_of(self, job: QueuedJob, queue: list[QueuedJob]) -> _Reason:
        """For a job that would fit."""
        this_pass = self._pass
        now, end, site = this_pass.now, this_pass.end_of(job), this_pass.site
        held = this_pass.held.get(job)
        if held is not None:
            return held, _limit_of(job) if held == "UserLimit" else ""
        usable = site.usable(job.classes, now, end)
        if not this_pass.vacancy_for(job, usable, suspends=False).is_enough():
            windows = [each for number in job.classes for each in site.classes[number].windows]
            start = min([opens for opens, closes in windows if now + slack(now) < closes])
            return "Maintenance", f"from {number_text(start)} s"
        if this_pass.closed.intersection(job.classes):
            leaving = [other.id for other in this_pass.availability.running if other.is_leaving]
            return "Preemption", f"job {leaving[0]}" if leaving else ""
        for other, start in sorted(this_pass.reservations(), key=lambda entry: entry[1]):
            if other is not job and start < end and _compete(job, other):
                return "Reservation", f"job {other.id}"
        for other in queue:
            if other is job:
                break
            if other not in this_pass.held and _compete(job, other):
                return "Priority", f"job {other.id}"
        return "Resources", ""


def _limit_of(job: QueuedJob) -> str:
    return f"max_running_jobs_per_user of {job.partition.name}"


def _compete(job: QueuedJob, other: QueuedJob) -> bool:
    return not set(job.classes).isdisjoint(other.partition.classes)
