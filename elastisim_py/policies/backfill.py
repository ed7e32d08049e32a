"""Which waiting jobs start: in order, wherever they fit, or by EASY backfilling."""

from __future__ import annotations

import math
from typing import ClassVar, final

from elastisim_py.policies.queue import Queue
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.resize import ResizeRule
from elastisim_py.policies.scheduling_pass import NO_RESERVATIONS, Reservations, SchedulingPass
from elastisim_py.policies.site import (
    Classes,
    Counts,
    Partition,
    add_to,
    only_in,
    slack,
    take_in_order,
    total,
    total_in,
)


class StartRule:
    """Goes through the queue."""

    plans_with_walltimes: ClassVar[bool] = False

    def start_jobs(self, queue: Queue, this_pass: SchedulingPass, resize: ResizeRule) -> None:
        """The reservations that it leaves in the pass also limit the growth of running jobs."""
        raise NotImplementedError


@final
class _Blockade(Reservations):
    """Closes the classes on which a job waits to all later jobs."""

    def __init__(self, classes: int) -> None:
        self.open = set(range(classes))

    def grant(self, offer: Counts, wanted: int, since: float, until: float) -> Counts:
        return take_in_order(only_in(offer, tuple(self.open)), wanted)


class FcfsRule(StartRule):
    """A job that must wait holds up all later jobs on the nodes of its partition."""

    def start_jobs(self, queue: Queue, this_pass: SchedulingPass, resize: ResizeRule) -> None:
        blockade = _Blockade(len(this_pass.site.classes))
        for job in queue.in_order():
            if blockade.open.isdisjoint(job.classes) or not this_pass.may_run(job):
                continue
            if not (this_pass.try_start(job) or resize.make_room(job, this_pass)):
                this_pass.is_blocked, this_pass.reservations = True, blockade
                blockade.open.difference_update(job.partition.classes)
                if not blockade.open:
                    break
        this_pass.reservations = NO_RESERVATIONS


class FirstFitRule(StartRule):
    """Starts every job that fits, in order, and reserves nothing."""

    def start_jobs(self, queue: Queue, this_pass: SchedulingPass, resize: ResizeRule) -> None:
        room = total(this_pass.free)
        for job in queue.in_order():
            if this_pass.is_blocked and job.start_least > room and not job.shares_node:
                if not (room or this_pass.availability.shared):
                    break
            elif this_pass.may_run(job):
                if not this_pass.try_start(job) and not this_pass.is_blocked:
                    this_pass.is_blocked = not resize.make_room(job, this_pass)
                room = total(this_pass.free)


@final
class _Reservation:
    """At `time`, the `classes` have enough nodes for a partition's first job, and `extra` more."""

    def __init__(self, partition: Partition, time: float, classes: Classes, extra: int) -> None:
        self.partition = partition
        self.time = time
        self.classes = classes
        self.extra = extra

    def is_crossed(self, since: float, until: float) -> bool:
        return since <= self.time + slack(self.time) < until


@final
class _FirstJobs(Reservations):
    """EASY's reservations: one for the first waiting job of each partition."""

    def __init__(self) -> None:
        self.all: list[_Reservation] = []

    def has_one_in(self, partition: Partition) -> bool:
        return any(reservation.partition is partition for reservation in self.all)

    def grant(self, offer: Counts, wanted: int, since: float, until: float) -> Counts:
        crossed = [each for each in self.all if each.is_crossed(since, until)]
        if not crossed:
            return take_in_order(offer, wanted)
        # Nodes that no reservation counts on go first, which leaves the extra ones for others.
        unreserved = offer.copy()
        for reservation in crossed:
            for number in reservation.classes:
                unreserved[number] = 0
        granted = take_in_order(unreserved, wanted)
        for number in range(len(offer)):
            count = min(offer[number] - unreserved[number], wanted - total(granted))
            for reservation in crossed:
                if count and number in reservation.classes:
                    count = min(count, reservation.extra - total_in(granted, reservation.classes))
            granted[number] += count
        return granted

    def commit(self, counts: Counts, since: float, until: float) -> None:
        for reservation in self.all:
            if reservation.is_crossed(since, until):
                reservation.extra -= total_in(counts, reservation.classes)


class EasyRule(StartRule):
    """The first waiting job of each partition gets a reservation. Others may pass if it holds."""

    plans_with_walltimes: ClassVar[bool] = True

    def start_jobs(self, queue: Queue, this_pass: SchedulingPass, resize: ResizeRule) -> None:
        reservations = _FirstJobs()
        # For a quick look: the free nodes, how many may be held for long, and how long the others.
        room = extra = total(this_pass.free)
        gap = math.inf
        for job in queue.in_order():
            if reservations.has_one_in(job.partition):
                size = job.start_least
                is_hopeless = size > room or (size > extra and job.estimate > gap)
                if is_hopeless and not job.shares_node:
                    continue
                if not (this_pass.may_run(job) and this_pass.try_start(job)):
                    continue
            elif not this_pass.may_run(job):
                continue
            elif not (this_pass.try_start(job) or resize.make_room(job, this_pass)):
                this_pass.is_blocked, this_pass.reservations = True, reservations
                reservations.all.append(_reserve(job, this_pass))
                this_pass.plan_for(job, reservations.all[-1].time)
            room = extra = total(this_pass.free)
            for reservation in reservations.all:
                if len(reservation.classes) == len(this_pass.site.classes):
                    extra = reservation.extra
                    gap = reservation.time + 2 * slack(reservation.time) - this_pass.now
                    break
            is_full = not (room or this_pass.availability.shared)
            if is_full and len(reservations.all) == len(this_pass.site.partitions):
                break


def _reserve(job: QueuedJob, this_pass: SchedulingPass) -> _Reservation:
    """The first planned end, of a job or a maintenance window, after which the job fits."""
    site, holds, counts = this_pass.site, this_pass.availability.holds, this_pass.free.copy()
    time, window_end, index = this_pass.now, site.next_window_end(this_pass.now), 0
    classes = site.usable(job.classes, time, time + job.estimate)
    # It may fit now, but for another partition's reservation.
    while total_in(counts, classes) < job.start_least:
        if index < len(holds) and holds[index].end <= window_end:
            time = holds[index].end
            add_to(counts, holds[index].counts)
            index += 1
        elif window_end < math.inf:
            time, window_end = window_end, site.next_window_end(window_end)
        else:
            return _Reservation(job.partition, math.inf, classes, 0)
        classes = site.usable(job.classes, time, time + job.estimate)
    while index < len(holds) and holds[index].end <= time + slack(time):
        add_to(counts, holds[index].counts)
        index += 1
    return _Reservation(job.partition, time, classes, total_in(counts, classes) - job.start_least)
