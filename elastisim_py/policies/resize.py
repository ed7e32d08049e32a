"""At which size jobs start, who shrinks for a waiting job, and who grows into free nodes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import ClassVar

from elastisim_py.model.nodes import NodeList
from elastisim_py.model.policy_parts import SizedBy
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.scheduling_pass import BY_ID, Donors, SchedulingPass
from elastisim_py.policies.site import total_in

Size = Callable[[QueuedJob], int]
Shares = dict[QueuedJob, int]


def least_size(job: QueuedJob) -> int:
    return job.least


def preferred_size(job: QueuedJob) -> int:
    return job.preferred


class ResizeRule:
    """Sizes the jobs."""

    def start_sizes(self, job: QueuedJob) -> tuple[int, int]:
        """The least and the most nodes that a job with a range of sizes starts on."""
        raise NotImplementedError

    def look(self, this_pass: SchedulingPass) -> None:
        """Called at the start of each call."""

    def prepare(self, waiting: list[QueuedJob], this_pass: SchedulingPass) -> None:
        """Called just before the waiting jobs have their turn."""

    def make_room(self, job: QueuedJob, this_pass: SchedulingPass) -> bool:
        """Shrinks others for a job that does not fit. True if it starts now, or will soon."""
        return False

    def use_free_nodes(self, this_pass: SchedulingPass) -> None:
        """Called when the waiting jobs have had their turn."""


class NoResizeRule(ResizeRule):
    """A job starts at its preferred size, or without one as wide as it can, and stays so."""

    def start_sizes(self, job: QueuedJob) -> tuple[int, int]:
        if job.has_preference:
            return job.preferred, job.preferred
        return job.least, job.most


class FunctionRule(NoResizeRule):
    """Asks a function for sizes. Jobs shrink to them at once, and grow where there is room."""

    def __init__(self, options: SizedBy) -> None:
        self._function: Callable[[list[int], list[int], int], dict[int, int]] = options.function
        self._to_grow: Shares = {}

    def prepare(self, waiting: list[QueuedJob], this_pass: SchedulingPass) -> None:
        running = [job for job in this_pass.resizable() if this_pass.will_stop_again(job)]
        running.sort(key=BY_ID)
        free = this_pass.availability.books.free.size
        sizes = self._function([job.id for job in running], [job.id for job in waiting], free)
        self._to_grow = {}
        for job in running + waiting:
            if job.id not in sizes or job.tasks:
                continue
            size = max(job.least, min(sizes[job.id], job.most))
            if not job.is_running:
                job.start_least, job.start_most, job.shape = size, size, -1
            elif size < job.size:
                this_pass.shrink(job, job.size - size, job.nodes)
            elif size > job.size:
                self._to_grow[job] = size

    def use_free_nodes(self, this_pass: SchedulingPass) -> None:
        for job, size in self._to_grow.items():
            if job.is_running and not (job.dropping.size or job.is_leaving):
                this_pass.grow(job, size - job.size)
        if any(job.is_malleable for job in this_pass.started):
            this_pass.requests.wake_at(this_pass.now)  # once it runs, it can be resized


class Resizing(ResizeRule):
    """What the resizing policies share. They differ in the methods that are left open here."""

    rebalances: ClassVar[bool] = True
    _owes_balance = False

    def stages(self, job: QueuedJob) -> list[tuple[int, Size]]:
        """What to try for a waiting job: a size for it, and the size that others keep."""
        return [(job.least, least_size)]

    def take(self, spare: Shares, amount: int) -> Shares:
        """Who gives how many of the nodes that they can spare."""
        raise NotImplementedError

    def give(self, room: Shares, amount: int) -> Shares:
        """Who gets how many of the free nodes."""
        raise NotImplementedError

    def trades(
        self, jobs: Collection[QueuedJob], on_the_way: int
    ) -> tuple[Shares, Collection[QueuedJob]]:
        """Who should shrink for which running jobs, given that some nodes are coming anyway."""
        raise NotImplementedError

    def may_resize(self, job: QueuedJob, this_pass: SchedulingPass) -> bool:
        return this_pass.will_stop_again(job)

    def make_room(self, job: QueuedJob, this_pass: SchedulingPass) -> bool:
        for size, floor in self.stages(job):
            if not this_pass.may_be_promised(job, size):
                continue
            if not this_pass.will_fit(job, size):
                if not this_pass.shrink_for(job, size, _Donors(self, this_pass, floor)):
                    continue
                if this_pass.try_start(job):
                    return True
            if not total_in(this_pass.availability.coming, this_pass.classes_for(job)):
                return False  # nodes are there, but another reservation needs them
            this_pass.keep_for(job, size)
            return True
        return False

    def use_free_nodes(self, this_pass: SchedulingPass) -> None:
        may_trade = self.rebalances and not (this_pass.is_blocked or this_pass.promised)
        # Routine calls can be very many, and change no balance; but one may replace a wake-up.
        self._owes_balance |= bool(this_pass.started) or not this_pass.is_routine
        if may_trade and self._owes_balance:
            self._rebalance(this_pass)
            self._owes_balance = bool(this_pass.started)
        if this_pass.availability.malleable and not this_pass.is_full():
            self._grow(this_pass)
        is_narrow = any(job.is_malleable and job.size < job.most for job in this_pass.started)
        if is_narrow and (may_trade or not this_pass.is_full()):
            this_pass.requests.wake_at(this_pass.now)  # once it runs, it can be grown

    def _grow(self, this_pass: SchedulingPass) -> None:
        growing = (job for job in this_pass.resizable() if not job.dropping.size)
        room = {job: gap for job in growing if (gap := job.most - job.size) > 0}
        is_exact = False
        while shares := self.give(room, free := this_pass.free_for(room)):
            if self._drop_unable(room, shares, this_pass):
                continue
            # Most often each job can have what it is offered; if not, all are asked what they can.
            if not is_exact and any(
                this_pass.room_for(job) < count for job, count in shares.items()
            ):
                room, is_exact = (
                    {job: count for job in room if (count := this_pass.room_for(job))},
                    True,
                )
                continue
            has_all = all(this_pass.grow(job, count) == count for job, count in shares.items())
            if has_all and (sum(shares.values()) < free or this_pass.is_full()):
                return
            able = (job for job in room if job.size < job.most and job not in this_pass.held)
            room, is_exact = {job: job.most - job.size for job in able}, False

    def _drop_unable(
        self,
        candidates: dict[QueuedJob, int],
        chosen: Iterable[QueuedJob],
        this_pass: SchedulingPass,
    ) -> bool:
        unable = [
            job
            for job in chosen
            if not (self.may_resize(job, this_pass) and this_pass.gate.allows(job))
        ]
        for job in unable:
            del candidates[job]
        return bool(unable)

    def _rebalance(self, this_pass: SchedulingPass) -> None:
        """Only jobs that can use the same nodes trade them; others would pass them to and fro."""
        groups: dict[object, dict[QueuedJob, int]] = {}
        for job in this_pass.resizable():
            groups.setdefault((this_pass.classes_for(job), job.need), {})[job] = 0
        for jobs in groups.values():
            while len(jobs) > 1:
                givers, takers = self.trades(jobs, this_pass.on_the_way(jobs))
                if not givers or not self._drop_unable(jobs, {*givers, *takers}, this_pass):
                    for job, count in givers.items():
                        useful = this_pass.useful_to(takers, job)
                        if useful.size:
                            this_pass.shrink(job, min(count, useful.size), useful)
                    break


class _Donors(Donors):
    def __init__(self, rule: Resizing, this_pass: SchedulingPass, floor: Size) -> None:
        self._rule = rule
        self._pass = this_pass
        self.spare = {
            job: extra for job in this_pass.resizable() if (extra := job.size - floor(job)) > 0
        }

    def take(self, spare: Shares, amount: int) -> Shares:
        return self._rule.take(spare, amount)

    def nodes_of(self, job: QueuedJob) -> NodeList:
        return job.nodes if self._rule.may_resize(job, self._pass) else job.adding
