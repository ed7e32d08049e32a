"""Which nodes are free, and until when the others are planned to be held."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Sequence
from itertools import count, filterfalse
from operator import attrgetter

from elastisim_py.scheduling.policies.entry import Entry
from elastisim_py.scheduling.policies.site import Counts, Site, slack


class Hold:
    """Nodes that come free together: one job's, or one node that `entries` share."""

    def __init__(self, number: int, counts: Counts) -> None:
        self.number = number
        self.end = -1.0
        self.counts = counts
        self.ends: dict[Entry, float] = {}


_BY_END = attrgetter("end", "number")


class Ledger:
    """`holds` is sorted by end. `coming` counts the nodes that shrinking jobs are about to drop.

    `revision` rises whenever nodes come free, or are held, other than as planned.
    """

    def __init__(self, site: Site) -> None:
        self.site = site
        self.free = [node_class.nodes.copy() for node_class in site.classes]
        self.coming = [0] * len(site.classes)
        self.holds: list[Hold] = []
        self.hold_of: dict[Entry, Hold] = {}
        self.malleable: dict[int, Entry] = {}
        self.shared: dict[int, Hold] = {}
        self.running: Counter[tuple[str, str]] = Counter()
        self.at_limit: set[tuple[str, str]] = set()
        self.revision = 0
        self._numbers = count()

    def start(self, entry: Entry, nodes: list[int], now: float) -> None:
        """A job that shares may start on a node that others hold already."""
        entry.nodes = nodes
        hold = self.shared.get(nodes[0]) if entry.shares_node else None
        if hold is None:
            self._take(nodes)
            hold = Hold(next(self._numbers), self.site.count(nodes))
        if entry.shares_node:
            self.shared[nodes[0]] = hold
        if entry.is_malleable:
            self.malleable[entry.id] = entry
        self.hold_of[entry] = hold
        self.running[entry.account] += 1
        if self.running[entry.account] == entry.partition.max_running_jobs_per_user:
            self.at_limit.add(entry.account)
        hold.ends[entry] = now + entry.estimate
        self._settle(hold)

    def end(self, entry: Entry, now: float) -> None:
        hold = self.hold_of.pop(entry)
        self.revision += abs(hold.ends.pop(entry) - now) > slack(now)
        self.malleable.pop(entry.id, None)
        self.running[entry.account] -= 1
        self.at_limit.discard(entry.account)
        self._settle(hold)
        if not hold.ends:
            self._drop(entry)
            self._give_back(entry.nodes)
            self.shared.pop(entry.nodes[0], None)

    def grow(self, entry: Entry, nodes: list[int]) -> None:
        self._take(nodes)
        entry.nodes += nodes
        entry.adding.update(nodes)
        self._recount(entry)

    def shrink(self, entry: Entry, nodes: list[int]) -> None:
        """Nodes that were only reserved are free at once."""
        gone = set(nodes)
        entry.nodes = list(filterfalse(gone.__contains__, entry.nodes))
        held = [node for node in nodes if node not in entry.adding]
        self._give_back(sorted(gone & entry.adding))
        self.revision += len(held) < len(nodes)
        entry.adding -= gone
        entry.dropping += held
        self.coming = [a + b for a, b in zip(self.coming, self.site.count(held), strict=True)]
        self._recount(entry)

    def pass_stop(self, entry: Entry) -> None:
        """The job has, or at this call gets, what was decided for it."""
        entry.adding = set()
        if entry.dropping:
            self._drop(entry)
            self._recount(entry)
            self.revision += 1

    def extend_overdue(self, now: float) -> None:
        """A job that outlives its estimate gets twice as long, up to its walltime."""
        due = now + slack(now)
        while self.holds and self.holds[0].end <= due:
            hold = self.holds[0]
            for entry, end in hold.ends.items():
                start = end - entry.estimate
                while start + entry.estimate <= due:
                    doubled = 2 * entry.estimate
                    is_capped = due < start + entry.limit < start + doubled
                    entry.estimate = entry.limit if is_capped else doubled
                hold.ends[entry] = start + entry.estimate
            self._settle(hold)
            self.revision += 1

    def _settle(self, hold: Hold) -> None:
        if hold.end >= 0:
            del self.holds[bisect_left(self.holds, _BY_END(hold), key=_BY_END)]
        if hold.ends:
            hold.end = max(hold.ends.values())
            insort(self.holds, hold, key=_BY_END)

    def _recount(self, entry: Entry) -> None:
        self.hold_of[entry].counts = self.site.count(entry.nodes + entry.dropping)

    def _drop(self, entry: Entry) -> None:
        dropped = self.site.count(entry.dropping)
        self.coming = [a - b for a, b in zip(self.coming, dropped, strict=True)]
        self._give_back(entry.dropping)
        entry.dropping = []

    def _by_class(self, nodes: Sequence[int]) -> list[tuple[list[int], list[int]]]:
        """Each class's free list, with its part of `nodes` in order."""
        if len(self.free) == 1:
            return [(self.free[0], sorted(nodes))] if nodes else []
        parts: dict[int, list[int]] = {}
        for node in sorted(nodes):
            parts.setdefault(self.site.class_of[node], []).append(node)
        return [(self.free[number], part) for number, part in parts.items()]

    def _take(self, nodes: Sequence[int]) -> None:
        for free, part in self._by_class(nodes):
            low, high = bisect_left(free, part[0]), bisect_right(free, part[-1])
            is_run = high - low == len(part)
            free[low:high] = [] if is_run else sorted(set(free[low:high]).difference(part))

    def _give_back(self, nodes: Sequence[int]) -> None:
        for free, part in self._by_class(nodes):
            low, high = bisect_left(free, part[0]), bisect_right(free, part[-1])
            free[low:high] = sorted(free[low:high] + part) if low < high else part
