"""The resizing policies that move one node at a time: average and progress."""

from __future__ import annotations

from collections.abc import Collection
from heapq import heapify, heappop, heapreplace
from typing import final

from elastisim_py.model.policy_parts import ByProgress
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.resize import Resizing, Shares
from elastisim_py.policies.scheduling_pass import SchedulingPass
from elastisim_py.policies.site import slack

_WORTH_A_MOVE = 1.25


class NodeByNode(Resizing):
    """Moves one node at a time, from where it is worth least to where it is worth most."""

    def worth(self, job: QueuedJob, size: int) -> float:
        """What the job's node number `size` is worth to it. It must not rise with the size."""
        raise NotImplementedError

    def is_worth_moving(self, gain: float, loss: float) -> bool:
        return gain > loss

    def start_sizes(self, job: QueuedJob) -> tuple[int, int]:
        """A job that cannot be grown later starts at up to its preferred size."""
        return job.least, job.least if job.is_malleable else job.preferred

    def take(self, spare: Shares, amount: int) -> Shares:
        return _Bids(self, spare, -1).first(amount)

    def give(self, room: Shares, amount: int) -> Shares:
        return _Bids(self, room, +1).first(amount)

    def trades(
        self, jobs: Collection[QueuedJob], on_the_way: int
    ) -> tuple[Shares, Collection[QueuedJob]]:
        room = {job: gap for job in jobs if (gap := job.most - job.size) > 0}
        if sum(room.values()) <= on_the_way:
            return {}, ()
        takers = _Bids(self, room, +1)
        takers.first(on_the_way)
        givers = _Bids(self, {job: gap for job in jobs if (gap := job.size - job.least) > 0}, -1)
        while takers and givers and self.is_worth_moving(takers.best, givers.best):
            takers.accept()
            givers.accept()
        return givers.accepted, takers.accepted


@final
class _Bids:
    """The jobs' next nodes by falling worth (`way` +1), or their last ones by rising worth (-1)."""

    def __init__(self, resize: NodeByNode, limits: Shares, way: int) -> None:
        self.accepted: dict[QueuedJob, int] = {}
        self._resize = resize
        self._limits = limits
        self._way = way
        self._heap = [self._bid(job, 0) for job, limit in limits.items() if limit]
        heapify(self._heap)

    def _bid(self, job: QueuedJob, moved: int) -> tuple[float, int, QueuedJob]:
        size = job.size + (moved + 1 if self._way > 0 else -moved)
        return -self._way * self._resize.worth(job, size), job.id, job

    def __bool__(self) -> bool:
        return bool(self._heap)

    @property
    def best(self) -> float:
        return -self._way * self._heap[0][0]

    def accept(self) -> None:
        job = self._heap[0][2]
        moved = self.accepted[job] = self.accepted.get(job, 0) + 1
        if moved < self._limits[job]:
            heapreplace(self._heap, self._bid(job, moved))
        else:
            heappop(self._heap)

    def first(self, amount: int) -> Shares:
        for _ in range(amount):
            if not self._heap:
                break
            self.accept()
        return self.accepted


class AverageRule(NodeByNode):
    """Levels (size - min) / (max - min) over the jobs."""

    def worth(self, job: QueuedJob, size: int) -> float:
        """Minus the level half-way through the node, on which giving and taking agree."""
        least, most = job.stated_least, job.stated_most
        return -(size - 0.5 - least) / (most - least)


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


class ProgressRule(NodeByNode):
    """Gives each node to the job that it speeds up most, by the jobs' measured progress."""

    def __init__(self, options: ByProgress) -> None:
        self._min_gain = float(options.min_gain)
        self._spare_seconds = float(options.spare_seconds)
        self._progress_interval = float(options.progress_interval)
        self._curves: dict[QueuedJob, _Curve] = {}
        self._next_look = 0.0

    def worth(self, job: QueuedJob, size: int) -> float:
        """The speed that the node adds. On average, a node of the job's least size adds 1."""
        curve = self._curves.get(job) or _Curve()
        gain = 1 / curve.time(size) - 1 / curve.time(size - 1)
        # Rounded, so that noise in the last digits decides nothing; equals are then levelled.
        return round(gain * job.least * curve.time(job.least), 6) - 1e-12 * size

    def is_worth_moving(self, gain: float, loss: float) -> bool:
        return gain >= self._min_gain and gain > _WORTH_A_MOVE * loss

    def may_resize(self, job: QueuedJob, this_pass: SchedulingPass) -> bool:
        job.job.observe_progress()
        measured = job.job.measured_iteration
        left = job.job.iterations.total - job.job.completed_iterations
        is_about_to_finish = measured is not None and left * measured[0] < self._spare_seconds
        return this_pass.will_stop_again(job) and not is_about_to_finish

    def give(self, room: Shares, amount: int) -> Shares:
        useful = {}
        for job, count in room.items():
            sizes = range(job.size + 1, job.size + count + 1)
            poor = (n for n, size in enumerate(sizes) if self.worth(job, size) < self._min_gain)
            useful[job] = next(poor, count)
        return super().give(useful, amount)

    def look(self, this_pass: SchedulingPass) -> None:
        running = this_pass.availability.malleable.values()
        self._curves = {job: self._curves.get(job) or _Curve() for job in running}
        for job, curve in self._curves.items():
            job.job.observe_progress()
            if measured := job.job.measured_iteration:
                curve.learn(*measured)

    def use_free_nodes(self, this_pass: SchedulingPass) -> None:
        if this_pass.now + slack(this_pass.now) >= self._next_look:
            self._next_look, self._owes_balance = this_pass.now + self._progress_interval, True
        super().use_free_nodes(this_pass)
        if this_pass.availability.malleable:
            this_pass.requests.wake_at(self._next_look)
