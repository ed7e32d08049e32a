"""Says why each waiting job waits. docs/explaining.md defines the reasons."""

from __future__ import annotations

from bisect import bisect_left
from typing import Final, final

from elastisim_py.core.commands import Command, Explain
from elastisim_py.model.text import number_text
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.scheduling_pass import BOOTING, PLACEMENT, POWER_CAP, SchedulingPass
from elastisim_py.policies.site import slack

_Reason = tuple[str, str]  # and its detail
_KEEP_THEIR_TURN: Final = (PLACEMENT, POWER_CAP)  # jobs that are held otherwise let others pass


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
            lack = lacks[shape]
            reason, detail = lack or self._hindrance_of(job, queue)
            if lack and job in self._pass.promised:
                detail = self._donor_of(job) or detail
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

    def _donor_of(self, job: QueuedJob) -> str:
        """A job that shrinks for it. Its stop is awaited, not any job's end."""
        site = self._pass.site
        for other in self._pass.availability.running:
            if other.dropping.size and site.among(other.dropping, job.classes).size:
                return f"job {other.id}"
        return ""

    def _hindrance_of(self, job: QueuedJob, queue: list[QueuedJob]) -> _Reason:
        """For a job that would fit."""
        this_pass = self._pass
        held = this_pass.held.get(job)
        if held is not None:
            return held, _limit_of(job) if held == "UserLimit" else ""
        if this_pass.site.window_ends and self._meets_maintenance(job, this_pass.end_of(job)):
            return "Maintenance", f"from {number_text(self._window_in_the_way(job))} s"
        if this_pass.closed.intersection(job.classes):
            leaving = [other.id for other in this_pass.availability.running if other.is_leaving]
            return "Preemption", f"job {leaving[0]}" if leaving else ""
        delayed = self._first_delayed_by(job)
        if delayed is not None:
            return "Reservation", f"job {delayed.id}"
        for other in queue:
            if other is job:
                break
            has_turn = other not in this_pass.held or this_pass.held[other] in _KEEP_THEIR_TURN
            if has_turn and _compete(job, other):
                return "Priority", f"job {other.id}"
        return "Resources", ""

    def _meets_maintenance(self, job: QueuedJob, until: float) -> bool:
        """Whether too few of the free nodes stay open until then."""
        this_pass = self._pass
        usable = this_pass.site.usable(job.classes, this_pass.now, until)
        return not this_pass.vacancy_for(job, usable, suspends=False).is_enough()

    def _window_in_the_way(self, job: QueuedJob) -> float:
        """Its start. An earlier window may close only nodes that the job can do without."""
        now, site = self._pass.now, self._pass.site
        windows = [each for number in job.classes for each in site.classes[number].windows]
        starts = sorted([opens for opens, closes in windows if now + slack(now) < closes])
        passed = bisect_left(starts, True, key=lambda start: self._meets_maintenance(job, start))
        return starts[max(0, passed - 1)]

    def _first_delayed_by(self, job: QueuedJob) -> QueuedJob | None:
        """Earlier reservations may leave room for the job."""
        this_pass, end = self._pass, self._pass.end_of(job)
        starts: dict[float, QueuedJob] = {}
        for other, start in this_pass.reservations():
            if other is not job and start < end and _compete(job, other):
                starts.setdefault(start, other)
        if not starts or (not this_pass.is_hopeless(job) and this_pass.fits_until(job, end)):
            return None
        times = sorted(starts)
        passed = bisect_left(times, True, 1, key=lambda time: not this_pass.fits_until(job, time))
        return starts[times[passed - 1]]


def _limit_of(job: QueuedJob) -> str:
    return f"max_running_jobs_per_user of {job.partition.name}"


def _compete(job: QueuedJob, other: QueuedJob) -> bool:
    return not set(job.classes).isdisjoint(other.partition.classes)
