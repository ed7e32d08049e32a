"""The resizing policies that settle one job before the next: min, pref and keep_pref."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from typing import ClassVar

from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.resize import Resizing, Shares, Size, least_size, preferred_size


def _in_turn(limits: Shares, amount: int, rank: Callable[[QueuedJob], object]) -> Shares:
    """Each job gets all up to its limit before the next gets any."""
    shares = {}
    for job in sorted(limits if amount else (), key=lambda job: (rank(job), job.id)):
        if not amount:
            break
        if count := min(limits[job], amount):
            shares[job] = count
            amount -= count
    return shares


class MinRule(Resizing):
    """Starts jobs at their minimum, and grows the narrowest first."""

    rebalances: ClassVar[bool] = False

    def start_sizes(self, job: QueuedJob) -> tuple[int, int]:
        return job.least, job.least

    def take(self, spare: Shares, amount: int) -> Shares:
        return _in_turn(spare, amount, lambda job: job.least - job.size)

    def give(self, room: Shares, amount: int) -> Shares:
        return _in_turn(room, amount, lambda job: job.size)


class PrefRule(Resizing):
    """Aims at the preferred size, and goes below it only to start a job."""

    def start_sizes(self, job: QueuedJob) -> tuple[int, int]:
        return job.least, job.preferred

    def stages(self, job: QueuedJob) -> list[tuple[int, Size]]:
        stages = [
            (job.preferred, preferred_size),
            (job.least, preferred_size),
            (job.least, least_size),
        ]
        return list(dict.fromkeys(stages))

    def take(self, spare: Shares, amount: int) -> Shares:
        above = {job: min(count, max(0, job.size - job.preferred)) for job, count in spare.items()}
        return _in_two_rounds(above, spare, amount, lambda job: job.preferred - job.size)

    def give(self, room: Shares, amount: int) -> Shares:
        below = {job: min(count, max(0, job.preferred - job.size)) for job, count in room.items()}
        return _in_two_rounds(below, room, amount, lambda job: job.size - job.preferred)

    def trades(
        self, jobs: Collection[QueuedJob], on_the_way: int
    ) -> tuple[Shares, Collection[QueuedJob]]:
        below = {job: gap for job in jobs if (gap := job.preferred - job.size) > 0}
        lack = sum(below.values()) - on_the_way
        if lack <= 0:
            return {}, ()
        above = {job: gap for job in jobs if (gap := job.size - job.preferred) > 0}
        return self.take(above, lack), below


def _in_two_rounds(first: Shares, limits: Shares, amount: int, rank: Size) -> Shares:
    shares = Counter(_in_turn(first, amount, rank))
    rest = {job: count - shares[job] for job, count in limits.items()}
    return shares + Counter(_in_turn(rest, amount - shares.total(), rank))


class KeepPrefRule(PrefRule):
    """Starts jobs only at their preferred size, and takes only what lies above it."""

    def start_sizes(self, job: QueuedJob) -> tuple[int, int]:
        return job.preferred, job.preferred

    def stages(self, job: QueuedJob) -> list[tuple[int, Size]]:
        return [(job.preferred, preferred_size)]
