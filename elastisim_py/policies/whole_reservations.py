"""Reservations of whole nodes, as counts for each class: EASY's few, or a profile of all."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from operator import itemgetter
from typing import Final, final

from elastisim_py.policies.availability import Availability
from elastisim_py.policies.queued_job import NO_SHARES, QueuedJob
from elastisim_py.policies.scheduling_pass import Slot, Timetable
from elastisim_py.policies.site import (
    Classes,
    Counts,
    Site,
    add_to,
    slack,
    take_in_order,
    total,
    total_in,
)


class Reservations:
    """What waiting jobs were promised, as a limit on whatever else takes nodes. Here: nothing."""

    def grant(self, offer: Counts, wanted: int, since: float, until: float) -> Counts:
        """Up to `wanted` of the offered nodes, which may be held between the two times."""
        return take_in_order(offer, wanted)

    def would_grant(self, offer: Counts, wanted: int, since: float, until: float) -> bool:
        """The same for nodes that shrinking jobs have yet to free."""
        return total(self.grant(offer, wanted, since, until)) == wanted

    def commit(self, counts: Counts, since: float, until: float) -> None:
        """Those nodes are now taken."""


NO_RESERVATIONS: Final = Reservations()


@final
class Reservation:
    """At `time`, the `classes` have enough nodes for a partition's first job, and `extra` more."""

    def __init__(self, time: float, classes: Classes, extra: int) -> None:
        self.time = time
        self.classes = classes
        self.extra = extra

    def is_crossed(self, since: float, until: float) -> bool:
        return since <= self.time + slack(self.time) < until


@final
class FirstJobs(Reservations):
    """EASY's reservations: one for the first waiting job of each partition."""

    def __init__(self) -> None:
        self.all: list[Reservation] = []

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


def reserve(job: QueuedJob, availability: Availability, free: Counts, since: float) -> Reservation:
    """The first time from `since` on at which the job fits, as jobs and maintenance windows end."""
    site, running, counts = availability.site, availability.running, free.copy()
    time, window_end, index = since, site.next_window_end(since), 0
    while index < len(running) and running[index].planned_end <= since:
        add_to(counts, running[index].counts)
        index += 1
    classes = site.usable(job.classes, time, time + job.estimate)
    # It may fit now, but for another partition's reservation.
    while total_in(counts, classes) < job.start_least:
        if index < len(running) and running[index].planned_end <= window_end:
            time = running[index].planned_end
            add_to(counts, running[index].counts)
            index += 1
        elif window_end < math.inf:
            time, window_end = window_end, site.next_window_end(window_end)
        else:
            return Reservation(math.inf, classes, 0)
        classes = site.usable(job.classes, time, time + job.estimate)
    while index < len(running) and running[index].planned_end <= time + slack(time):
        add_to(counts, running[index].counts)
        index += 1
    return Reservation(time, classes, total_in(counts, classes) - job.start_least)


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
class Profile(Reservations, Timetable):
    """How many nodes of each class are free at each time to come.

    Step `i` begins at `_times[i]`. `_free[i]` has its counts, and `_totals[i]` their sum.
    """

    def __init__(
        self, availability: Availability, free: Counts, now: float, slots: list[Slot]
    ) -> None:
        self._site = availability.site
        changes = [(job.planned_end, job.counts, 1) for job in availability.running]
        for slot in slots:
            changes.append((slot.start, slot.counts, -1))
            changes.append((slot.end, slot.counts, 1))
        for end in self._site.window_ends_after(now):
            changes.append((end, [], 0))
        changes.sort(key=itemgetter(0))
        self._times = [now]
        self._free = [free.copy()]
        for time, counts, sign in changes:
            if time > self._times[-1] + slack(time):
                self._times.append(time)
                self._free.append(self._free[-1].copy())
            add_to(self._free[-1], counts, sign)
        self._totals = [total(counts) for counts in self._free]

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

    def book(self, slot: Slot) -> None:
        self._change(slot.counts, -1, slot.start, slot.end)

    def release(self, slot: Slot) -> None:
        self._change(slot.counts, 1, slot.start, slot.end)

    def earliest(self, job: QueuedJob) -> Slot:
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
                return Slot(job, times[first], take_in_order(lasting.counts, size), NO_SHARES)
            else:
                first += 1
        return Slot(job, math.inf, [], NO_SHARES)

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
