"""A call of a policy on a machine where every job holds whole nodes."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import final

from elastisim_py.core.commands import Resize, Start
from elastisim_py.model.nodes import NO_NODES, Allocation, NodeList, NodeSet
from elastisim_py.model.platform import Health
from elastisim_py.model.power import PowerState
from elastisim_py.policies.availability import Availability
from elastisim_py.policies.gates import Gate
from elastisim_py.policies.placements import Placement
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.requests import Requests
from elastisim_py.policies.scheduling_pass import (
    PLACEMENT,
    Donors,
    SchedulingPass,
    Slot,
    Timetable,
    Vacancy,
)
from elastisim_py.policies.site import Classes, Counts, add_to, only_in, slack, total, total_in
from elastisim_py.policies.whole_reservations import (
    NO_RESERVATIONS,
    FirstJobs,
    Profile,
    Reservation,
    reserve,
)


@final
class WholeNodePass(SchedulingPass):
    """Plans with the number of free nodes in each class."""

    def __init__(
        self,
        availability: Availability,
        placement: Placement,
        gate: Gate,
        requests: Requests,
    ) -> None:
        super().__init__(availability, placement, gate, requests)
        free_nodes = availability.books.free
        self._cluster_free = free_nodes  # the simulation's own, which must not be changed
        self._free_nodes = free_nodes
        self._taken = NO_NODES  # picked last, and still in `_free_nodes`
        self._free: Counts = [0] * len(self.site.classes)
        self._kept: Counts = [0] * len(self.site.classes)
        self._reservations = NO_RESERVATIONS
        # For a quick look: the nodes that jobs can have, and a reservation that counts on all.
        self._room = 0
        self._widest: Reservation | None = None
        self._gap = math.inf

    def begin(self, now: float, asking: QueuedJob | None) -> None:
        if self.promised:
            self._kept = [0] * len(self._kept)
        super().begin(now, asking)
        self._reservations, self._widest = NO_RESERVATIONS, None
        self._free_nodes, self._taken = self._cluster_free, NO_NODES
        self._room = self._cluster_free.size
        if len(self._free) == 1:
            self._free[0] = self._room
        else:
            self._free = self.site.count(self._cluster_free.in_order())

    def is_full(self) -> bool:
        return not self._room

    def is_hopeless(self, job: QueuedJob) -> bool:
        size, widest = job.start_least, self._widest
        if size > self._room:
            return True
        return widest is not None and size > widest.extra and job.estimate > self._gap

    def _try_start(self, job: QueuedJob) -> bool:
        if self._room < job.start_least:
            return False
        counts = self._grant(job, job.start_most, self._unkept())
        if total(counts) < job.start_least:
            return False
        if self.budget is not None or self.availability.books.asleep.size:
            counts = self._with_power(job, total(counts))
            if total(counts) < job.start_least:
                return False
        return self._start(job, self._pick(job, counts))

    def _with_power(self, job: QueuedJob, size: int) -> Counts:
        """Up to so many nodes, under the cap. The job waits for a boot only if it gets more so."""
        most = self._most_under_cap(job, size, size)
        if most < job.start_least:
            self.hold_for_power(job)
            return []
        counts = self._grant(job, most, self._awake())
        if total(counts) < most:
            self._expect_boot(job)
            least = self._grant(job, job.start_least, self._unkept())
            powered = self.site.count(self._powered(self._own_free_nodes().in_order()))
            awake = sum([min(count, powered[number]) for number, count in enumerate(least)])
            most = self._most_under_cap(job, size, awake)
            after_boot = self._grant(job, most, self._unkept())
            if total(after_boot) > total(counts):
                counts = after_boot
            else:
                job.boot_delay = 0.0
        if max(most, total(counts)) < job.start_least:
            self.hold_for_power(job)
        return counts

    def _awake(self) -> Counts:
        books = self.availability.books
        if not books.asleep.size:
            return self._unkept()
        on = self.site.count(books.in_state(PowerState.ON, self._own_free_nodes().in_order()))
        return [min(on[number], free) for number, free in enumerate(self._unkept())]

    def reserve(self, job: QueuedJob) -> None:
        reservations = self._reservations
        if not isinstance(reservations, FirstJobs):
            reservations = self._reservations = FirstJobs()
        reservation = reserve(job, self.availability, self._unkept(), self._earliest_under_cap(job))
        reservations.all.append(reservation)
        self.plan_for(job, reservation.time)
        if self._widest is None and len(reservation.classes) == len(self._free):
            self._widest = reservation
            self._gap = reservation.time + 2 * slack(reservation.time) - self.now

    def fits(self, job: QueuedJob) -> bool:
        size = job.start_least
        return size <= self._room and size <= total_in(self._unkept(), self.classes_for(job))

    def fits_until(self, job: QueuedJob, until: float) -> bool:
        size, offer = job.start_least, only_in(self._unkept(), self.classes_for(job))
        return total(self._reservations.grant(offer, size, self.now, until)) >= size

    def timetable(self, slots: list[Slot]) -> Timetable:
        profile = self._reservations = Profile(self.availability, self._unkept(), self.now, slots)
        return profile

    def may_be_promised(self, job: QueuedJob, size: int) -> bool:
        offer = only_in([size] * len(self._kept), self.classes_for(job))
        return self._reservations.would_grant(offer, size, self.now, self.end_of(job))

    def will_fit(self, job: QueuedJob, size: int) -> bool:
        return self._supply(self.classes_for(job)) >= size

    def shrink_for(self, job: QueuedJob, size: int, donors: Donors) -> bool:
        classes, spare = self.classes_for(job), donors.spare
        lack = size - self._supply(classes)
        checked: set[QueuedJob] = set()
        while sum(spare.values()) >= lack:
            given = donors.take(spare, lack)
            if checked.issuperset(given):
                for donor, count in given.items():
                    self.shrink(donor, count, self.site.among(donor.nodes, classes))
                return True
            for donor in given.keys() - checked:
                usable = self.site.among(donors.nodes_of(donor), classes)
                spare[donor] = min(spare[donor], usable.size)
            checked.update(given)
        return False

    def keep_for(self, job: QueuedJob, size: int) -> None:
        counts = [0] * len(self._kept)
        for number in self.classes_for(job):
            counts[number] = min(size - total(counts), self._supply((number,)))
            self._kept[number] += counts[number]
        self._reservations.commit(counts, self.now, self.end_of(job))
        super().keep_for(job, size)
        self._room = total(self._unkept())

    def vacancy_for(self, job: QueuedJob, classes: Classes, *, suspends: bool) -> Vacancy:
        if not job.is_suspended:
            return _AnyNodes(classes, job.start_least - total_in(self._free, classes))
        books = self.availability.books
        in_service = books.in_service(job.nodes)
        lack = job.size - self._free_among(in_service).size
        for node in job.nodes.without(in_service).numbers():
            is_resumed_on = any(
                node in other.nodes.numbers() for other in self.availability.running
            )
            if books.health[node] is Health.DRAINING and not is_resumed_on:
                lack -= 1
        return _OwnNodes(NodeSet.of_spans(in_service.spans), lack)

    def withhold_for(self, job: QueuedJob) -> None:
        nodes = self._free_among(job.nodes)
        self._own_free_nodes().remove(nodes)
        add_to(self._free, self.site.count(nodes), -1)
        self._room -= nodes.size

    def _take_again(self, job: QueuedJob) -> None:
        self.withhold_for(job)
        self.end_suspension(job)

    def _free_among(self, nodes: NodeList) -> NodeList:
        return self._own_free_nodes().select(nodes.spans, inside=True)

    def free_for(self, jobs: Collection[QueuedJob]) -> int:
        return self._room

    def on_the_way(self, jobs: Collection[QueuedJob]) -> int:
        return self._supply(self.classes_for(next(iter(jobs))))

    def _room_for(self, job: QueuedJob, wanted: int, *, boots: bool) -> int:
        return total(self._grant(job, wanted, self._unkept() if boots else self._awake()))

    def _unkept(self) -> Counts:
        """The free nodes that are not kept for a waiting job. Do not change the list."""
        if not self.promised:
            return self._free
        return [max(0, free - self._kept[number]) for number, free in enumerate(self._free)]

    def _supply(self, classes: Classes) -> int:
        """The nodes that are free or about to be dropped, and not kept for a waiting job."""
        found = 0
        for number in classes:
            found += self._free[number] + self.availability.coming[number] - self._kept[number]
        return found

    def _grant(self, job: QueuedJob, wanted: int, free: Counts) -> Counts:
        offer = only_in(free, self.classes_for(job))
        return self._reservations.grant(offer, wanted, self.now, self.end_of(job))

    def _take_more(self, job: QueuedJob, wanted: int) -> NodeList:
        counts = self._grant(job, wanted, self._awake())
        if total(counts) < wanted and self.availability.books.asleep.size:
            counts = self._grant(job, wanted, self._unkept())
        return self._pick(job, counts) if total(counts) and self.gate.allows(job) else NO_NODES

    def _pick(self, job: QueuedJob, counts: Counts) -> NodeList:
        free = self._own_free_nodes() if self._taken.size else self._free_nodes
        nodes = NO_NODES
        for number, count in enumerate(counts):
            if count:
                in_class = free
                if len(counts) > 1:
                    spans = self.site.classes[number].nodes.spans
                    in_class = NodeSet.of_spans(free.select(spans, inside=True).spans)
                chosen = self._choose(in_class, count, job)
                if not chosen.size:
                    self._hold(job, PLACEMENT)
                    return NO_NODES
                nodes = nodes.followed_by(chosen)
        self._reservations.commit(counts, self.now, self.end_of(job))
        add_to(self._free, counts, -1)
        self._room -= nodes.size
        self._taken = nodes
        return nodes

    def _choose(self, free: NodeSet, count: int, job: QueuedJob) -> NodeList:
        """The placement sees only the nodes that are on."""
        books = self.availability.books
        if books.asleep.size:
            awake = books.in_state(PowerState.ON, free.in_order())
            if awake.size < count:
                return NodeList.of(books.soonest_on(free.in_order()).numbers()[:count])
            free = NodeSet.of_spans(awake.spans)
        return self.placement.choose(free, count, job, self.site)

    def _give_back(self, job: QueuedJob, nodes: NodeList) -> None:
        nodes = self.availability.books.in_service(nodes)
        if nodes.size:
            self._own_free_nodes().add(nodes)
            add_to(self._free, self.site.count(nodes))
            self._room = total(self._unkept())

    def _own_free_nodes(self) -> NodeSet:
        """The free nodes, up to date. Most calls start one job at most, and so need no copy."""
        if self._free_nodes is self._cluster_free:
            self._free_nodes = self._cluster_free.copy()
        self._free_nodes.remove(self._taken)
        self._taken = NO_NODES
        return self._free_nodes

    def _start_command(self, job: QueuedJob) -> Start:
        return Start(job.job, Allocation(job.nodes, job.gpus))

    def _resize_command(self, job: QueuedJob) -> Resize:
        return Resize(job.job, Allocation(job.nodes, job.job.assigned.gpus))


@final
class _AnyNodes(Vacancy):
    """For a waiting job, which has a `lack` of nodes of some classes."""

    def __init__(self, classes: Classes, lack: int) -> None:
        self._classes = classes
        self._lack = lack

    def count(self, victim: QueuedJob, sign: int) -> None:
        self._lack -= sign * total_in(victim.counts, self._classes)

    def is_enough(self) -> bool:
        return self._lack <= 0


@final
class _OwnNodes(Vacancy):
    """For a suspended job, which has a `lack` of those very nodes."""

    def __init__(self, nodes: NodeSet, lack: int) -> None:
        self._nodes = nodes
        self._lack = lack

    def count(self, victim: QueuedJob, sign: int) -> None:
        held = victim.nodes.followed_by(victim.dropping)
        self._lack -= sign * self._nodes.select(held.spans, inside=True).size

    def is_enough(self) -> bool:
        return self._lack <= 0
