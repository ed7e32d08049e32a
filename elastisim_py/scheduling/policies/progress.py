"""Resizing by measured progress."""

from __future__ import annotations

from dataclasses import dataclass

from elastisim_py.scheduling.policies.entry import Entry
from elastisim_py.scheduling.policies.node_by_node import NodeByNode
from elastisim_py.scheduling.policies.resizes import Shares
from elastisim_py.scheduling.policies.site import slack
from elastisim_py.scheduling.policies.turn import Turn

_WORTH_A_MOVE = 1.25


class _Curve:
    """Amdahl's law through a job's iteration times at its two latest sizes."""

    def __init__(self) -> None:
        self.serial_share = 0.0  # until a second size is measured, a job is given the benefit
        self._times: dict[int, float] = {}

    def learn(self, seconds: float, nodes: int) -> None:
        self._times.pop(nodes, None)
        self._times = {**dict(list(self._times.items())[-1:]), nodes: seconds}
        if len(self._times) == 2:
            (few, slow), (many, fast) = sorted(self._times.items())
            parallel = max(0.0, (slow - fast) / (1 / few - 1 / many))
            serial = max(0.0, fast - parallel / many)
            self.serial_share = serial / (serial + parallel) if parallel else 1.0

    def time(self, nodes: int) -> float:
        """Relative to one node."""
        return self.serial_share + (1 - self.serial_share) / nodes


@dataclass(kw_only=True)
class ByProgress(NodeByNode):
    """A node is worth the speed that it adds, where 1 is a node of the job at its least size."""

    min_gain: float = 0.05
    spare_seconds: float = 60.0
    progress_interval: float = 60.0

    def __post_init__(self) -> None:
        if self.progress_interval <= 0:
            raise ValueError("progress_interval must be above 0")
        self._curves: dict[Entry, _Curve] = {}
        self._next_look = 0.0

    def worth(self, entry: Entry, size: int) -> float:
        curve = self._curves.get(entry) or _Curve()
        gain = 1 / curve.time(size) - 1 / curve.time(size - 1)
        # Rounded, so that noise in the last digits decides nothing; equals are then levelled.
        return round(gain * entry.least * curve.time(entry.least), 6) - 1e-12 * size

    def is_worth_moving(self, gain: float, loss: float) -> bool:
        return gain >= self.min_gain and gain > _WORTH_A_MOVE * loss

    def may_resize(self, entry: Entry, turn: Turn) -> bool:
        job, measured = entry.job, entry.job.measured_iteration
        left = job.total_phase_count - job.completed_phases
        is_about_to_finish = measured is not None and left * measured[0] < self.spare_seconds
        return turn.will_stop_again(entry) and not is_about_to_finish

    def give(self, room: Shares, amount: int) -> Shares:
        useful = {}
        for entry, count in room.items():
            sizes = range(entry.size + 1, entry.size + count + 1)
            poor = (n for n, size in enumerate(sizes) if self.worth(entry, size) < self.min_gain)
            useful[entry] = next(poor, count)
        return super().give(useful, amount)

    def look(self, turn: Turn) -> None:
        running = turn.ledger.malleable.values()
        self._curves = {entry: self._curves.get(entry) or _Curve() for entry in running}
        for entry, curve in self._curves.items():
            if measured := entry.job.measured_iteration:
                curve.learn(*measured)

    def use_free_nodes(self, turn: Turn) -> None:
        if turn.now + slack(turn.now) >= self._next_look:
            self._next_look, self._owes_balance = turn.now + self.progress_interval, True
        super().use_free_nodes(turn)
        if turn.ledger.malleable:
            turn.cluster.wake_at(self._next_look)
