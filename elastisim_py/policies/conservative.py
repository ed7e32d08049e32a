"""Conservative backfilling: every waiting job has a reservation, which only ever moves earlier."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from operator import itemgetter
from typing import ClassVar, final

from elastisim_py.model.policy_parts import Conservative
from elastisim_py.policies.backfill import StartRule
from elastisim_py.policies.queue import Queue
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.resize import ResizeRule
from elastisim_py.policies.scheduling_pass import Reservations, SchedulingPass
from elastisim_py.policies.site import Counts, Site, add_to, slack, take_in_order, total, total_in


@final
class _Slot:
    """A job's reservation."""

    def __init__(self, job: QueuedJob, start: float, counts: Counts) -> None:
        self.job = job
        self.start = start
        self.counts = counts

    @property
    def end(self) -> float:
        return self.start + self.job.estimate


@final
class _Lasting:
    """The nodes of each class that stay free throughout a job's run, as its start moves later.

    Enough nodes at each step is not all: the job needs the same ones throughout. A class has a
    *bottleneck*, the last step at which it has fewest. Until the start has passed that, its count
    cannot rise, so most classes need no new look.
    """

    def __init__(self, site: Site, times: list[float], free: list[Counts], job: QueuedJob) -> None:
        self.counts = [0] * len(site.classes)  # exact if `is_enough`; otherwise they are bounds
        self._site = site
        self._times = times
        self._free = free
        self._job = job
        self._total = 0
        self._passed = -1
        self._by_bottleneck: dict[int, list[int]] = {-1: list(job.classes)}

    def is_enough(self, first: int, last: int) -> bool:
        """For the steps from `first` to before `last`. Neither may fall from call to call."""
        while self._passed < first:
            for number in self._by_bottleneck.pop(self._passed, ()):
                bottleneck = self._look_at(number, first, last)
                self._by_bottleneck.setdefault(bottleneck, []).append(number)
            self._passed += 1
        for number in self._job.classes:
            if self._total < self._job.start_least:
                return False
            if self.counts[number]:
                self._look_at(number, first, last)
        return self._total >= self._job.start_least

    def _look_at(self, number: int, first: int, last: int) -> int:
        """Updates a class's count, and returns its bottleneck."""
        bottleneck = step = last - 1
        least = self._free[step][number]
        while least > 0 and step > first:
            step -= 1
            if self._free[step][number] < least:
                least, bottleneck = self._free[step][number], step
        start = self._times[first]
        if least > 0 and self._site.is_closed(number, start, start + self._job.estimate):
            least, bottleneck = 0, first
        self._total += max(0, least) - self.counts[number]
        self.counts[number] = max(0, least)
        return bottleneck


@final
class Profile(Reservations):
    """How many nodes of each class are free at each time to come.

    Step `i` begins at `_times[i]`. `_free[i]` has its counts, and `_totals[i]` their sum.
    """

    def __init__(self, this_pass: SchedulingPass, slots: list[_Slot]) -> None:
        self._site = this_pass.site
        changes = [(hold.end, hold.counts, 1) for hold in this_pass.availability.holds]
        for slot in slots:
            changes.append((slot.start, slot.counts, -1))
            changes.append((slot.end, slot.counts, 1))
        for end in this_pass.site.window_ends_after(this_pass.now):
            changes.append((end, [], 0))
        changes.sort(key=itemgetter(0))
        self._times = [this_pass.now]
        self._free = [this_pass.free.copy()]
        for time, counts, sign in changes:
            if time > self._times[-1] + slack(time):
                self._times.append(time)
                self._free.append(self._free[-1].copy())
            add_to(self._free[-1], counts, sign)
        self._totals = [total(counts) for counts in self._free]

    @property
    def is_overbooked(self) -> bool:
        for counts in self._free:
            for count in counts:
                if count < 0:
                    return True
        return False

    def grant(self, offer: Counts, wanted: int, since: float, until: float) -> Counts:
        first = self._index(since)
        last = self._after(first, until)
        lasting = [min(count, self._least(n, first, last)) for n, count in enumerate(offer)]
        return take_in_order(lasting, wanted)

    def would_grant(self, offer: Counts, wanted: int, since: float, until: float) -> bool:
        return True  # freed nodes go by the reservations in any case

    def commit(self, counts: Counts, since: float, until: float) -> None:
        self._change(counts, -1, since, until)

    def release(self, counts: Counts, since: float, until: float) -> None:
        self._change(counts, 1, since, until)

    def earliest(self, job: QueuedJob) -> _Slot:
        """When the job can first start without moving anything, and on which nodes."""
        times, totals, size = self._times, self._totals, job.start_least
        if len(job.classes) < len(self._site.classes):
            totals = [total_in(counts, job.classes) for counts in self._free]
        lasting = _Lasting(self._site, times, self._free, job)
        first = last = 0  # the steps from `first` to before `last` have enough nodes
        while first < len(times):
            end = times[first] + job.estimate
            end -= slack(end)
            while last < len(times) and (last == first or times[last] < end):
                if totals[last] < size:
                    first = last + 1
                    break
                last += 1
            if last < first:
                last = first
            elif lasting.is_enough(first, last):
                return _Slot(job, times[first], take_in_order(lasting.counts, size))
            else:
                first += 1
        return _Slot(job, math.inf, [])

    def _least(self, number: int, first: int, last: int) -> int:
        """The nodes of a class that are free in all of these steps."""
        least = self._free[first][number]
        for step in range(first + 1, last):
            if least <= 0:
                break
            least = min(least, self._free[step][number])
        return max(0, least)

    def _change(self, counts: Counts, sign: int, since: float, until: float) -> None:
        first, last = self._split(since), self._split(until)
        for number, count in enumerate(counts):
            if count:
                for step in range(first, last):
                    self._free[step][number] += sign * count
                    self._totals[step] += sign * count

    def _index(self, time: float) -> int:
        return max(0, bisect_right(self._times, time + slack(time)) - 1)

    def _after(self, first: int, until: float) -> int:
        return max(first + 1, bisect_left(self._times, until - slack(until)))

    def _split(self, time: float) -> int:
        index = self._index(time)
        if time <= self._times[index] + slack(time):
            return index
        self._times.insert(index + 1, time)
        self._free.insert(index + 1, self._free[index].copy())
        self._totals.insert(index + 1, self._totals[index])
        return index + 1


class ConservativeRule(StartRule):
    """Only the first `depth` jobs are planned, since each early end moves all plans; 0 is all."""

    plans_with_walltimes: ClassVar[bool] = True

    def __init__(self, options: Conservative) -> None:
        self._depth: int = options.depth
        self._slots: list[_Slot] = []
        self._revision = -1

    def start_jobs(self, queue: Queue, this_pass: SchedulingPass, resize: ResizeRule) -> None:
        former = [slot for slot in self._slots if slot.job.key is not None]
        may_move = this_pass.availability.revision != self._revision or len(former) < len(
            self._slots
        )
        self._revision, self._slots = this_pass.availability.revision, []
        profile = Profile(this_pass, former)
        is_late = any(slot.start + slack(slot.start) < this_pass.now for slot in former)
        is_broken = is_late or profile.is_overbooked  # a job has outlived its estimate
        if is_broken:
            profile = Profile(this_pass, [])
        this_pass.reservations = profile
        for slot in sorted(former, key=_start_of):
            is_due = slot.start <= this_pass.now + slack(slot.start)
            if not (is_broken or may_move or is_due or slot.job.shares_node):
                self._keep(slot, this_pass)
                continue
            if not is_broken:
                profile.release(slot.counts, slot.start, slot.end)
            self._place(slot.job, profile, this_pass)
        planned = {slot.job for slot in former}
        for job in queue.in_order():
            if job in planned or this_pass.is_at_limit(job):
                continue
            if len(self._slots) >= self._depth > 0:
                this_pass.requests.notice(
                    f"more than {self._depth} jobs wait, and only those are planned; "
                    "depth=0 plans all"
                )
                break
            self._place(job, profile, this_pass)
        if self._slots:
            self._follow_up(profile, this_pass, resize)

    def _place(self, job: QueuedJob, profile: Profile, this_pass: SchedulingPass) -> None:
        if not this_pass.may_run(job) or (job.shares_node and this_pass.try_join(job)):
            return
        slot = profile.earliest(job)
        if slot.start == this_pass.now and this_pass.try_start(job):
            return
        if this_pass.may_run(job, later=True):
            profile.commit(slot.counts, slot.start, slot.end)
            self._keep(slot, this_pass)

    def _keep(self, slot: _Slot, this_pass: SchedulingPass) -> None:
        self._slots.append(slot)
        this_pass.is_blocked = True
        this_pass.plan_for(slot.job, slot.start)

    def _follow_up(self, profile: Profile, this_pass: SchedulingPass, resize: ResizeRule) -> None:
        first = min(self._slots, key=_start_and_id)
        start = first.start
        # A reservation can be left at a time at which no job is planned to end any more.
        is_at_an_end = any(
            abs(hold.end - start) <= slack(start) for hold in this_pass.availability.holds
        )
        if not is_at_an_end and this_pass.now + slack(this_pass.now) < start:
            this_pass.requests.wake_at(start)
        profile.release(first.counts, start, first.end)
        resize.make_room(first.job, this_pass)
        if first.job in this_pass.started:
            self._slots.remove(first)
        else:
            profile.commit(first.counts, start, first.end)


def _start_of(slot: _Slot) -> float:
    return slot.start


def _start_and_id(slot: _Slot) -> tuple[float, int]:
    return slot.start, slot.job.id
