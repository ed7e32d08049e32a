"""How many nodes of each class are free at each time to come."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import itemgetter

from elastisim_py.scheduling.policies.entry import Entry
from elastisim_py.scheduling.policies.site import Counts, Site, slack, take_in_order
from elastisim_py.scheduling.policies.turn import Guard


class Profile(Guard):
    """`changes` are the times at which nodes come free or, if negative, are taken."""

    def __init__(
        self, site: Site, now: float, free: Counts, changes: Iterable[tuple[float, Counts]]
    ) -> None:
        self._site = site
        self._times, steps = [now], [free]
        window_ends = ((end, [0] * len(free)) for end in site.window_ends_after(now))
        for time, change in sorted([*changes, *window_ends], key=itemgetter(0)):
            if time > self._times[-1] + slack(time):
                self._times.append(time)
                steps.append(change)
            else:
                steps[-1] = [a + b for a, b in zip(steps[-1], change, strict=True)]
        self._free = [list(accumulate(column)) for column in zip(*steps, strict=True)]

    @property
    def is_overbooked(self) -> bool:
        return any(min(free) < 0 for free in self._free)

    def grant(self, offer: Counts, wanted: int, since: float, until: float) -> Counts:
        first = self._index(since)
        lasting = [min(free[first : self._after(first, until)]) for free in self._free]
        return take_in_order(list(map(min, offer, lasting)), wanted)

    def would_grant(self, offer: Counts, wanted: int, since: float, until: float) -> bool:
        return True  # freed nodes go by the reservations in any case

    def commit(self, counts: Counts, since: float, until: float) -> None:
        first, last = self._split(since), self._split(until)
        for free, count in zip(self._free, counts, strict=True):
            if count:
                free[first:last] = [left - count for left in free[first:last]]

    def release(self, counts: Counts, since: float, until: float) -> None:
        self.commit([-count for count in counts], since, until)

    def earliest(self, entry: Entry) -> tuple[float, Counts]:
        """When the job can first start without moving anything, and on which nodes."""
        times, size = self._times, entry.start_least
        totals = self._totals(entry.classes)
        first = 0
        while first < len(times):
            if totals[first] < size:
                first += 1
                continue
            start = times[first]
            last = self._after(first, start + entry.estimate)
            if min(totals[first:last]) < size:
                first = next(i for i in range(last - 1, first, -1) if totals[i] < size) + 1
                continue
            usable = self._site.usable(entry.classes, start, start + entry.estimate)
            offer = [min(f[first:last]) if c in usable else 0 for c, f in enumerate(self._free)]
            if sum(offer) >= size:
                return start, take_in_order(offer, size)
            first += 1
        return math.inf, []

    def _totals(self, classes: Sequence[int]) -> list[int]:
        if len(classes) == 1:
            return self._free[classes[0]]
        return list(map(sum, zip(*(self._free[number] for number in classes), strict=True)))

    def _index(self, time: float) -> int:
        return max(0, bisect_right(self._times, time + slack(time)) - 1)

    def _after(self, first: int, until: float) -> int:
        return max(first + 1, bisect_left(self._times, until - slack(until)))

    def _split(self, time: float) -> int:
        index = self._index(time)
        if time <= self._times[index] + slack(time):
            return index
        self._times.insert(index + 1, time)
        for free in self._free:
            free.insert(index + 1, free[index])
        return index + 1
