"""Advance reservations: which nodes a job may use for how long."""

from __future__ import annotations

import math
from typing import final

from elastisim_py.features.slurm.model import Reservation, Rules
from elastisim_py.features.slurm.policy.jobs import Entry
from elastisim_py.features.slurm.policy.machine import Machine


@final
class Window:
    """One stretch of a reservation, on the run's clock."""

    def __init__(self, rules: Reservation, machine: Machine, epoch: float) -> None:
        flags: frozenset[str] = rules.flags
        self.name: str = rules.name
        self.start: float = rules.start - epoch
        self.end: float = rules.end - epoch
        self.nodes = machine.named(rules.nodes)
        self.is_maintenance = "MAINT" in flags
        self.overlaps = "OVERLAP" in flags
        self.is_flexible = "FLEX" in flags
        self.is_anywhere = self.is_flexible or "ANY_NODES" in flags


@final
class Reservations:
    """Those that have not ended, in the order of their starts. All are known from the beginning."""

    def __init__(self, rules: Rules, machine: Machine) -> None:
        self._windows = [Window(each, machine, rules.epoch) for each in rules.site.reservations]
        self.names = {window.name for window in self._windows}
        self.next_change = -math.inf

    def advance(self, now: float) -> None:
        """To be called when `next_change` has come."""
        self._windows = [window for window in self._windows if window.end > now]
        edges = [w.start if w.start > now else w.end for w in self._windows]
        self.next_change = min(edges, default=math.inf)

    def named(self, name: str) -> Window | None:
        """The present or next stretch of a reservation."""
        for window in self._windows:
            if window.name == name:
                return window
        return None

    def usable(self, entry: Entry, start: float, seconds: float) -> int:
        """Those of its candidates on which the job may run for so long."""
        nodes = entry.demand.candidates
        if not self._windows:
            return nodes
        own = self.named(entry.job.reservation) if entry.job.reservation else None
        if own is not None:
            if not (own.is_flexible or own.start <= start <= own.end):
                return 0
            if not own.is_anywhere:
                nodes &= own.nodes
        for window in self._windows:
            if window.start >= start + seconds:
                break
            if window.end > start and (own is None or _keeps_out(window, own)):
                nodes &= ~window.nodes
        return nodes

    def obstacle(self, entry: Entry, start: float, seconds: float) -> Window | None:
        """The first to end of those that take nodes from the job."""
        found: Window | None = None
        for window in self._windows:
            if window.start >= start + seconds:
                break
            is_in_the_way = (
                window.end > start
                and window.nodes & entry.nodes
                and window.name != entry.job.reservation
            )
            if is_in_the_way and (found is None or window.end < found.end):
                found = window
        return found

    def first_end_after(self, time: float) -> float:
        """Of any reservation."""
        return min([window.end for window in self._windows if window.end >= time], default=math.inf)

    def first_start_after(self, time: float) -> float:
        """Of any reservation."""
        for window in self._windows:
            if window.start >= time:
                return window.start
        return math.inf


def _keeps_out(window: Window, own: Window) -> bool:
    if window.name == own.name or own.is_maintenance:
        return False
    return window.is_maintenance or not own.overlaps
