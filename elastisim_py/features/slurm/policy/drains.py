"""When busy nodes were told to drain. The database has only the time at which each was empty."""

from __future__ import annotations

from bisect import bisect_right
from typing import Final, final

from elastisim_py.features.slurm.model import Rules
from elastisim_py.features.slurm.policy.jobs import Run
from elastisim_py.features.slurm.policy.machine import Machine

_SLACK: Final = 5.0  # by which a job may end before the recorded time, and still be the node's last


@final
class Drains:
    """The order came at some time during the node's last job, so the middle of it stands in."""

    def __init__(self, rules: Rules, machine: Machine) -> None:
        events = [e for e in rules.site.node_events if not e.is_down and e.node in machine.numbers]
        events.sort(key=lambda event: event.start)
        self._times: list[float] = [event.start - rules.epoch for event in events]
        self._nodes: list[int] = [machine.numbers[event.node] for event in events]
        self._ordered: dict[int, float] = {}  # by the index of the event

    def begin_under(self, run: Run) -> list[float]:
        """For a run that starts. Returns the times of the orders that it reveals."""
        work = run.job.core.spec.work
        if not (self._times and isinstance(work, float)):
            return []
        found = []
        first = bisect_right(self._times, run.start)
        for index in range(first, bisect_right(self._times, run.start + work + _SLACK)):
            if self._nodes[index] in run.amounts:
                self._ordered[index] = (run.start + self._times[index]) / 2
                found.append(self._ordered[index])
        return found

    def draining(self, now: float) -> int:
        """The nodes that have their order, before their recorded time."""
        nodes = 0
        for index, time in list(self._ordered.items()):
            if self._times[index] <= now:
                del self._ordered[index]
            elif time <= now:
                nodes |= 1 << self._nodes[index]
        return nodes
