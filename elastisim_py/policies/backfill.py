"""Which waiting jobs start: in order, wherever they fit, or by EASY backfilling."""

from __future__ import annotations

from operator import attrgetter
from typing import ClassVar

from elastisim_py.model.policy_parts import Easy
from elastisim_py.policies.queue import Queue
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.resize import ResizeRule
from elastisim_py.policies.scheduling_pass import SchedulingPass
from elastisim_py.policies.site import Partition


class StartRule:
    """Goes through the queue."""

    plans_with_walltimes: ClassVar[bool] = False

    def start_jobs(self, queue: Queue, this_pass: SchedulingPass, resize: ResizeRule) -> None:
        """The reservations that it leaves in the pass also limit the growth of running jobs."""
        raise NotImplementedError


class FcfsRule(StartRule):
    """A job that must wait holds up all later jobs on the nodes of its partition."""

    def start_jobs(self, queue: Queue, this_pass: SchedulingPass, resize: ResizeRule) -> None:
        closed = this_pass.closed
        closed_before = list(closed)
        for job in queue.in_order():
            if closed.issuperset(job.classes) or not this_pass.may_run(job):
                continue
            if not (this_pass.try_start(job) or resize.make_room(job, this_pass)):
                this_pass.is_blocked = True
                closed.update(job.partition.classes)
                if len(closed) == len(this_pass.site.classes):
                    break
        closed.intersection_update(closed_before)


class FirstFitRule(StartRule):
    """Starts every job that fits, in order, and reserves nothing."""

    def start_jobs(self, queue: Queue, this_pass: SchedulingPass, resize: ResizeRule) -> None:
        for job in queue.in_order():
            if this_pass.is_blocked and this_pass.is_hopeless(job):
                if this_pass.is_full():
                    break
                continue
            if not this_pass.may_run(job) or this_pass.try_start(job):
                continue
            if not this_pass.is_blocked:
                this_pass.is_blocked = not resize.make_room(job, this_pass)


class EasyRule(StartRule):
    """The first waiting job of each partition gets a reservation. Others may pass if it holds."""

    plans_with_walltimes: ClassVar[bool] = True

    def __init__(self, options: Easy) -> None:
        self._shortest_first: bool = options.backfill == "shortest_first"

    def start_jobs(self, queue: Queue, this_pass: SchedulingPass, resize: ResizeRule) -> None:
        reserved: list[Partition] = []
        put_off: list[QueuedJob] = []
        for job in queue.in_order():
            if _is_among(job.partition, reserved):
                if this_pass.is_hopeless(job):
                    continue
                if self._shortest_first:
                    put_off.append(job)
                    continue
                if not (this_pass.may_run(job) and this_pass.try_start(job)):
                    continue
            elif not this_pass.may_run(job):
                continue
            elif not (this_pass.try_start(job) or resize.make_room(job, this_pass)):
                this_pass.is_blocked = True
                this_pass.reserve(job)
                reserved.append(job.partition)
            if len(reserved) == len(this_pass.site.partitions) and this_pass.is_full():
                break
        if put_off:
            for job in sorted(put_off, key=attrgetter("estimate")):
                if not this_pass.is_hopeless(job) and this_pass.may_run(job):
                    this_pass.try_start(job)


def _is_among(partition: Partition, partitions: list[Partition]) -> bool:
    """Compiled, this is many times as fast as `in`."""
    return any(other is partition for other in partitions)
