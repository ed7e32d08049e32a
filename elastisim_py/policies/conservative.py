"""Conservative backfilling: every waiting job has a reservation, which only ever moves earlier."""

from __future__ import annotations

import math
from typing import ClassVar

from elastisim_py.model.policy_parts import Conservative
from elastisim_py.policies.backfill import StartRule
from elastisim_py.policies.queue import Queue
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.resize import ResizeRule
from elastisim_py.policies.scheduling_pass import POWER_CAP, SchedulingPass, Slot, Timetable
from elastisim_py.policies.site import slack


class ConservativeRule(StartRule):
    """Only the first `depth` jobs are planned, since each early end moves all plans; 0 is all."""

    plans_with_walltimes: ClassVar[bool] = True

    def __init__(self, options: Conservative) -> None:
        self._depth: int = options.depth
        self._slots: list[Slot] = []
        self._booting: list[QueuedJob] = []
        self._revision = -1

    def start_jobs(self, queue: Queue, this_pass: SchedulingPass, resize: ResizeRule) -> None:
        former = [slot for slot in self._slots if slot.job.key is not None]
        may_move = this_pass.availability.revision != self._revision or len(former) < len(
            self._slots
        )
        self._revision, self._slots = this_pass.availability.revision, []
        timetable = this_pass.timetable(former)
        is_late = any(slot.start + slack(slot.start) < this_pass.now for slot in former)
        is_broken = is_late or timetable.is_overbooked()  # a job has outlived its estimate
        if is_broken:
            timetable = this_pass.timetable([])
        planned = {slot.job for slot in former}
        for job in self._booting:  # its reservation is now
            if job.key is not None and job not in planned:
                planned.add(job)
                self._place(job, timetable, this_pass)
        for slot in sorted(former, key=_start_of):
            is_due = slot.start <= this_pass.now + slack(slot.start)
            if not (is_broken or may_move or is_due):
                self._keep(slot, this_pass)
                continue
            if not is_broken:
                timetable.release(slot)
            self._place(slot.job, timetable, this_pass)
        for job in queue.in_order():
            if job in planned or this_pass.is_at_limit(job):
                continue
            if len(self._slots) >= self._depth > 0:
                this_pass.requests.notice(
                    f"more than {self._depth} jobs wait, and only those are planned; "
                    "depth=0 plans all"
                )
                break
            self._place(job, timetable, this_pass)
        if self._slots:
            self._follow_up(timetable, this_pass, resize)
        self._booting = this_pass.booting.copy()

    def _place(self, job: QueuedJob, timetable: Timetable, this_pass: SchedulingPass) -> None:
        if not this_pass.may_run(job) or this_pass.try_start(job):
            return
        if this_pass.held.get(job) != POWER_CAP and this_pass.may_run(job, later=True):
            slot = timetable.earliest(job)
            if slot.start < math.inf:
                timetable.book(slot)
                self._keep(slot, this_pass)

    def _keep(self, slot: Slot, this_pass: SchedulingPass) -> None:
        self._slots.append(slot)
        this_pass.is_blocked = True
        this_pass.plan_for(slot.job, slot.start)

    def _follow_up(
        self, timetable: Timetable, this_pass: SchedulingPass, resize: ResizeRule
    ) -> None:
        first = min(self._slots, key=_start_and_id)
        start = first.start
        # A reservation can be left at a time at which no job is planned to end any more.
        is_at_an_end = any(
            abs(job.planned_end - start) <= slack(start) for job in this_pass.availability.running
        )
        if not is_at_an_end and this_pass.now + slack(this_pass.now) < start:
            this_pass.requests.wake_at(start)
        timetable.release(first)
        resize.make_room(first.job, this_pass)
        if first.job.is_running:
            self._slots.remove(first)
        else:
            timetable.book(first)


def _start_of(slot: Slot) -> float:
    return slot.start


def _start_and_id(slot: Slot) -> tuple[float, int]:
    return slot.start, slot.job.id
