"""One call of a policy: the moves that its parts can make, and the commands that they come to."""

from __future__ import annotations

import math
from operator import attrgetter
from typing import Final, final

from elastisim_py.core.commands import Command, Resize, Start
from elastisim_py.model.nodes import NO_NODES, Allocation, NodeList, NodeSet
from elastisim_py.policies.availability import Availability
from elastisim_py.policies.gates import Gate
from elastisim_py.policies.placements import Placement
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.requests import Requests
from elastisim_py.policies.site import (
    Classes,
    Counts,
    add_to,
    only_in,
    slack,
    take_in_order,
    total,
)

BY_ID: Final = attrgetter("id")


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
class SchedulingPass:
    """The decisions of one call, and the free nodes that they leave. `begin` starts the next call.

    `asking` is the job that stands at a stop, so that a decision on it takes effect at once.
    `requesting` is that job if it asks for a size. `promised` has the waiting jobs for which others
    shrink. `is_blocked` says that a job has to wait. `is_routine` says that the call tells only of
    a scheduling point or a reconfiguration.
    """

    def __init__(
        self,
        availability: Availability,
        free_nodes: NodeSet,
        placement: Placement,
        gate: Gate,
        requests: Requests,
    ) -> None:
        self.availability = availability
        self.site = availability.site
        self.gate = gate
        self.requests = requests
        self._placement = placement
        self._cluster_free = free_nodes  # the simulation's own, which must not be changed
        self._free_nodes = free_nodes
        self._taken = NO_NODES  # picked last, and still in `_free_nodes`
        self._free: Counts = [0] * len(self.site.classes)
        self._kept: Counts = [0] * len(self.site.classes)

        self.now = 0.0
        self.asking: QueuedJob | None = None
        self.requesting: QueuedJob | None = None
        self.reservations = NO_RESERVATIONS
        self.started: list[QueuedJob] = []
        self.promised: list[QueuedJob] = []
        self.is_blocked = False
        self.is_routine = False
        self._resized: dict[int, QueuedJob] = {}
        self._resizable: list[QueuedJob] | None = None
        self._planned: dict[tuple[str, str], list[float]] = {}

    def begin(self, now: float, asking: QueuedJob | None) -> None:
        self.now, self.asking, self.requesting = now, asking, None
        self.reservations = NO_RESERVATIONS
        self.is_blocked = False
        self._resizable = None
        self._free_nodes, self._taken = self._cluster_free, NO_NODES
        if len(self._free) == 1:
            self._free[0] = self._cluster_free.size
        else:
            self._free = self.site.count(self._cluster_free.in_order())
        if self.promised:
            self.promised, self._kept = [], [0] * len(self._kept)
        if self._planned:
            self._planned = {}

    def finish(self, commands: list[Command]) -> None:
        """Adds the commands for all that was decided, in the order of the jobs' ids."""
        if self._resized:
            for job in sorted(self._resized.values(), key=BY_ID):
                commands.append(Resize(job.job, Allocation(job.nodes, job.job.assigned.gpus)))
            self._resized = {}
        if len(self.started) > 1:
            self.started.sort(key=BY_ID)
        for job in self.started:
            commands.append(Start(job.job, Allocation(job.nodes, job.gpus)))
        self.started.clear()

    # What is there.

    @property
    def free(self) -> Counts:
        """The free nodes that are not kept for a waiting job. Do not change the list."""
        if not self.promised:
            return self._free
        return [max(0, free - self._kept[number]) for number, free in enumerate(self._free)]

    def supply(self, classes: Classes) -> int:
        """The nodes that are free or about to be dropped, and not kept for a waiting job."""
        found = 0
        for number in classes:
            found += self._free[number] + self.availability.coming[number] - self._kept[number]
        return found

    def classes_for(self, job: QueuedJob) -> Classes:
        if not self.site.window_ends:
            return job.classes
        return self.site.usable(job.classes, self.now, self.end_of(job))

    def end_of(self, job: QueuedJob) -> float:
        return self.now + job.estimate if job.hold is None else job.hold.end

    def is_at_limit(self, job: QueuedJob) -> bool:
        """Whether its user runs as many jobs as the partition allows."""
        if not job.running_limit:
            return False
        return self.availability.room_under_limit(job) <= 0

    def may_run(self, job: QueuedJob, *, later: bool = False) -> bool:
        """Jobs that are planned to start before this one would end count for the user's limit."""
        if job.running_limit:
            room = self.availability.room_under_limit(job)
            end = math.inf if later else self.end_of(job) - slack(self.end_of(job))
            for start in self._planned.get(job.account, ()):
                if start < end:
                    room -= 1
            if room <= 0:
                return False
        return self.gate.allows(job)

    # Waiting jobs.

    def plan_for(self, job: QueuedJob, start: float) -> None:
        if job.running_limit:
            self._planned.setdefault(job.account, []).append(start)

    def may_be_promised(self, job: QueuedJob, count: int) -> bool:
        """Whether the job could have so many nodes, were they free, and harm no reservation."""
        offer = only_in([count] * len(self._kept), self.classes_for(job))
        return self.reservations.would_grant(offer, count, self.now, self.end_of(job))

    def keep_for(self, job: QueuedJob, count: int) -> None:
        counts = [0] * len(self._kept)
        for number in self.classes_for(job):
            counts[number] = min(count - total(counts), self.supply((number,)))
            self._kept[number] += counts[number]
        self.reservations.commit(counts, self.now, self.end_of(job))
        self.promised.append(job)
        self.plan_for(job, self.now)

    def try_start(self, job: QueuedJob) -> bool:
        if job.shares_node and self.try_join(job):
            return True
        if total(self._free) < job.start_least:
            return False
        counts = self._grant(job, job.start_most)
        if total(counts) < job.start_least:
            return False
        self._start(job, self._pick(job, counts))
        return True

    def try_join(self, job: QueuedJob) -> bool:
        """Starts a job on the fullest shared node that has enough GPUs left."""
        until, classes, site = self.end_of(job), self.classes_for(job), self.site
        fitting = []
        for node, hold in self.availability.shared.items():
            left = site.gpus[node] - sum([other.gpus for other in hold.jobs])
            if left >= job.gpus and site.class_of(node) in classes:
                fitting.append((left, node))
        for _, node in sorted(fitting):
            hold = self.availability.shared[node]
            if until > hold.end:
                if not total(self.reservations.grant(hold.counts, 1, hold.end, until)):
                    continue
                self.reservations.commit(hold.counts, hold.end, until)
            self._start(job, NodeList([(node, node + 1)], 1))
            return True
        return False

    # Running jobs.

    def resizable(self) -> list[QueuedJob]:
        """The malleable jobs that ran before this call, but for one that asks for a size."""
        if self._resizable is None:
            self._resizable = [
                job
                for job in self.availability.malleable.values()
                if job.job.attempt is not None and job is not self.requesting
            ]
        return self._resizable

    def will_stop_again(self, job: QueuedJob) -> bool:
        if job is self.asking:
            return True
        job.job.observe_progress()
        return job.job.completed_iterations < job.job.iterations.last_scheduling_point

    def room_for(self, job: QueuedJob) -> int:
        """How many nodes the job could be given now."""
        return total(self._grant(job, job.most - job.size))

    def grow(self, job: QueuedJob, wanted: int) -> int:
        """Returns how many nodes it got."""
        counts = self._grant(job, wanted)
        if not total(counts) or not self.gate.allows(job):
            return 0
        nodes = self._pick(job, counts)
        self.availability.grow(job, nodes)
        self.gate.passed(job)
        self._note_resize(job)
        return nodes.size

    def shrink(self, job: QueuedJob, count: int, classes: Classes) -> None:
        """Takes back first what the job has only reserved."""
        reserved = held = NO_NODES
        if job.adding.size:
            adding = NodeSet.of_spans(self.site.among(job.adding, classes).spans)
            reserved = adding.in_order().last(count)
        if reserved.size < count:
            own = self.site.among(job.nodes, classes).without(job.adding)
            held = self._placement.give_up(own, count - reserved.size, job, self.site)
        self.availability.shrink(job, reserved, held)
        self._give_back(reserved)
        self._note_resize(job)

    def pass_stop(self, job: QueuedJob) -> None:
        """Frees what the asking job drops."""
        self._give_back(self.availability.pass_stop(job))

    def _note_resize(self, job: QueuedJob) -> None:
        self._resized[job.id] = job
        if job is self.asking:
            self.pass_stop(job)

    def _grant(self, job: QueuedJob, wanted: int) -> Counts:
        offer = only_in(self.free, self.classes_for(job))
        return self.reservations.grant(offer, wanted, self.now, self.end_of(job))

    def _pick(self, job: QueuedJob, counts: Counts) -> NodeList:
        self.reservations.commit(counts, self.now, self.end_of(job))
        free = self._own_free_nodes() if self._taken.size else self._free_nodes
        nodes = NO_NODES
        for number, count in enumerate(counts):
            if count:
                in_class = free
                if len(counts) > 1:
                    spans = self.site.classes[number].nodes.spans
                    in_class = NodeSet.of_spans(free.select(spans, inside=True).spans)
                nodes = nodes.followed_by(self._placement.choose(in_class, count, job, self.site))
        add_to(self._free, counts, -1)
        self._taken = nodes
        return nodes

    def _give_back(self, nodes: NodeList) -> None:
        if nodes.size:
            self._own_free_nodes().add(nodes)
            add_to(self._free, self.site.count(nodes))

    def _own_free_nodes(self) -> NodeSet:
        """The free nodes, up to date. Most calls start one job at most, and so need no copy."""
        if self._free_nodes is self._cluster_free:
            self._free_nodes = self._cluster_free.copy()
        self._free_nodes.remove(self._taken)
        self._taken = NO_NODES
        return self._free_nodes

    def _start(self, job: QueuedJob, nodes: NodeList) -> None:
        self.availability.start(job, nodes, self.now)
        self.gate.passed(job)
        self.started.append(job)
