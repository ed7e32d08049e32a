"""Takes nodes out of service, and brings them back."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, final

from elastisim_py.core.kernel import Kernel, Priority
from elastisim_py.model.platform import Health


class Outage(NamedTuple):
    """A time in which a node is down or draining. Its `end` may be infinite."""

    node: int
    start: float
    end: float
    health: Health = Health.DOWN


@final
class Outages:
    """Outages may overlap; the worst one counts. `repairs` counts those that are about to end.

    All changes of one instant are reported together: the nodes' new health, and those of them that
    have failed. A node can fail and be repaired at once.
    """

    def __init__(
        self, kernel: Kernel, report: Callable[[dict[int, Health], list[int]], None]
    ) -> None:
        self.repairs = 0
        self.last_repair = 0.0  # the time of the last of them
        self.has_any = False  # past or to come
        self._kernel = kernel
        self._report = report
        self._under_way: dict[int, list[Health]] = {}
        self._changed: set[int] = set()
        self._failed: set[int] = set()

    def follow(self, outages: Iterator[Outage]) -> None:
        """They must come in the order of their starts, and may go on for ever."""
        outage = next(outages, None)
        if outage is not None:
            self.has_any = True
            begin = partial(self._begin, outage, outages)
            self._kernel.defer_at(max(outage.start, self._kernel.now), Priority.OUTAGE, begin)

    def _begin(self, outage: Outage, later: Iterator[Outage]) -> None:
        self._under_way.setdefault(outage.node, []).append(outage.health)
        self._note_change(outage.node)
        if outage.health is Health.DOWN:
            self._failed.add(outage.node)
        if outage.end < math.inf:
            self.repairs += 1
            self.last_repair = max(self.last_repair, outage.end)
            end = partial(self._end, outage)
            self._kernel.defer_at(max(outage.end, self._kernel.now), Priority.OUTAGE, end)
        self.follow(later)

    def _end(self, outage: Outage) -> None:
        self.repairs -= 1
        self._under_way[outage.node].remove(outage.health)
        self._note_change(outage.node)

    def _note_change(self, node: int) -> None:
        if not self._changed:
            self._kernel.defer(Priority.NODE_CHANGE, self._report_changes)
        self._changed.add(node)

    def _report_changes(self) -> None:
        health = {node: self._health_of(node) for node in sorted(self._changed)}
        failed = sorted(self._failed)
        self._changed, self._failed = set(), set()
        self._report(health, failed)

    def _health_of(self, node: int) -> Health:
        for health in reversed(Health):
            if health in self._under_way[node]:
                return health
        return Health.UP
