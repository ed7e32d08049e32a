"""A call of a policy on a machine where jobs share nodes."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Final, final

from elastisim_py.core.commands import GpuIds, Resize, Start
from elastisim_py.model.inventory import ALONE, Inventory, add, covers, subtract
from elastisim_py.model.nodes import NO_NODES, Allocation, Amounts, NodeList, Share
from elastisim_py.model.platform import Health
from elastisim_py.policies.availability import Availability
from elastisim_py.policies.gates import Gate
from elastisim_py.policies.placements import Placement
from elastisim_py.policies.queued_job import NO_SHARES, QueuedJob
from elastisim_py.policies.requests import Requests
from elastisim_py.policies.rooms import FreeRoom, Room, Supply
from elastisim_py.policies.scheduling_pass import (
    PLACEMENT,
    Donors,
    SchedulingPass,
    Slot,
    Timetable,
    Vacancy,
)
from elastisim_py.policies.shared_reservations import (
    NO_RESERVATIONS,
    FirstJobs,
    NodeTimetable,
    Reservation,
    SharedReservations,
    need_of,
)
from elastisim_py.policies.shared_vacancy import SharedVacancy
from elastisim_py.policies.site import Classes, slack

_OUT_OF_SERVICE: Final = [2 * ALONE]  # leaves no tenancy, whichever jobs leave


@final
class SharedNodePass(SchedulingPass):
    """Plans with what is free on each node, and of the cluster's own resources."""

    def __init__(
        self,
        availability: Availability,
        placement: Placement,
        gate: Gate,
        requests: Requests,
        inventory: Inventory,
    ) -> None:
        super().__init__(availability, placement, gate, requests)
        self._inventory = inventory
        self._free = FreeRoom(self.site, inventory.capacities)
        self._cluster: Amounts = inventory.cluster.copy()
        self._tenants: list[list[QueuedJob]] = [[] for _ in range(self.site.size)]
        self._kept: list[tuple[QueuedJob, dict[int, Share]]] = []
        self._withheld: list[tuple[int, Amounts]] = []  # by node, for suspended jobs
        self._out_of_service: set[int] = set()
        self._reservations = NO_RESERVATIONS
        self._unplanned: list[QueuedJob] = []  # they are reserved for once another job fits

        # By shape: jobs that would end after that time were refused, in that round. A round lasts
        # until more room is made.
        self._shapes: dict[object, int] = {}
        self._refused_after: list[float] = []
        self._refused_in: list[int] = []
        self._round = 0

    def has_ended(self, job: QueuedJob, now: float) -> None:
        super().has_ended(job, now)
        for node, share in job.shares.items():
            self._leave(job, node, share)
        job.shares = NO_SHARES
        add(self._cluster, need_of(job).of_cluster)

    def has_passed_stop(self, job: QueuedJob) -> None:
        self.pass_stop(job)

    def has_lost_nodes(self, job: QueuedJob, left: NodeList, now: float) -> None:
        super().has_lost_nodes(job, left, now)
        for node in job.shares.keys() - set(left.numbers()):
            self._leave(job, node, job.shares.pop(node))

    def has_changed_health(self) -> None:
        super().has_changed_health()
        before, self._out_of_service = self._out_of_service, set(self.availability.books.health)
        for node in self._out_of_service - before:
            self._free.take(node, _OUT_OF_SERVICE)
        for node in before - self._out_of_service:
            self._free.give_back(node, _OUT_OF_SERVICE)

    def end_suspension(self, job: QueuedJob) -> None:
        super().end_suspension(job)
        for node, share in job.shares.items():
            self._free.give_back(node, self._inventory.kept_in_suspension(share.amounts))
        job.shares = NO_SHARES
        add(self._cluster, need_of(job).of_cluster)

    def usage_of(self, job: QueuedJob) -> float:
        return math.fsum([self._inventory.part_of_node(n, job.shares[n]) for n in job.nodes])

    def begin(self, now: float, asking: QueuedJob | None) -> None:
        super().begin(now, asking)
        self._reservations = NO_RESERVATIONS
        self._unplanned.clear()
        self._round += 1
        while self._withheld:
            self._free.give_back(*self._withheld.pop())
        while self._kept:
            job, shares = self._kept.pop()
            add(self._cluster, need_of(job).of_cluster)
            for node, share in shares.items():
                self._free.give_back(node, share.amounts)

    # Starts and reservations.

    def is_full(self) -> bool:
        return False

    def is_hopeless(self, job: QueuedJob) -> bool:
        shape = job.shape
        if shape < 0 or self._refused_in[shape] != self._round:
            return False
        return self.now + job.estimate >= self._refused_after[shape]

    def _try_start(self, job: QueuedJob) -> bool:
        need, until = need_of(job), self.end_of(job)
        if need.of_cluster and not self._cluster_has(need.of_cluster, until):
            return False
        supply = Supply(job.start_least, job.start_most, need.tasks)
        rooms = self._find(job, supply, until, boots=self.availability.books.asleep.size > 0)
        if not supply.is_enough():
            self._note_refusal(job, until)
            return False
        if self.budget is not None or self.availability.books.asleep.size:
            rooms, supply = self._with_power(job)
            if not supply.is_enough():
                return False
        job.shares = {}
        return self._start(job, self._take(job, rooms, supply, need.of_cluster))

    def _with_power(self, job: QueuedJob) -> tuple[list[Room], Supply]:
        """Its rooms under the cap. The job waits for a boot only if it gets more so."""
        rooms, supply = self._under_cap(job, boots=False)
        if supply.is_all_it_takes() or not self.availability.books.asleep.size:
            return rooms, supply
        self._expect_boot(job)
        more_rooms, more = self._under_cap(job, boots=True)
        gains = not supply.is_enough() or min(more.nodes, more.most) > supply.nodes
        of_cluster = need_of(job).of_cluster
        if gains and (not of_cluster or self._cluster_has(of_cluster, self.end_of(job))):
            return more_rooms, more
        job.boot_delay = 0.0
        return rooms, supply

    def _under_cap(self, job: QueuedJob, *, boots: bool) -> tuple[list[Room], Supply]:
        awake, until = job.start_most, self.end_of(job)
        if boots and self.budget is not None:
            rooms = self._find(job, Supply(job.start_least, awake, job.tasks), until, boots=True)
            awake = self._powered(NodeList.of([room.node for room in rooms])).size
        most = self._most_under_cap(job, job.start_most, awake)
        supply = Supply(job.start_least, most, job.tasks)
        if most < job.start_least:
            self.hold_for_power(job)
            return [], supply
        return self._find(job, supply, until, boots=boots), supply

    def reserve(self, job: QueuedJob) -> None:
        self._unplanned.append(job)
        if job.running_limit or self.budget is not None:
            self._planned_reservations()

    def fits(self, job: QueuedJob) -> bool:
        if self.is_hopeless(job) or not covers(self._cluster, need_of(job).of_cluster):
            return False
        fits = self.fits_until(job, self.end_of(job))
        if not fits:
            self._note_refusal(job, self.end_of(job))
        return fits

    def fits_until(self, job: QueuedJob, until: float) -> bool:
        need = need_of(job)
        if need.of_cluster and not self._cluster_has(need.of_cluster, until):
            return False
        supply = Supply(job.start_least, job.start_most, need.tasks)
        self._find(job, supply, until, boots=self.availability.books.asleep.size > 0)
        return supply.is_enough()

    def reservations(self) -> list[tuple[QueuedJob, float]]:
        self._planned_reservations()
        return super().reservations()

    def timetable(self, slots: list[Slot]) -> Timetable:
        timetable = NodeTimetable(
            self.availability, self._free, self._cluster, self._tenants, self.now
        )
        self._reservations = timetable
        for slot in slots:
            timetable.book(slot)
        return timetable

    def _planned_reservations(self) -> SharedReservations:
        for job in self._unplanned:
            first_jobs = self._reservations
            if not isinstance(first_jobs, FirstJobs):
                first_jobs = self._reservations = FirstJobs()
            since = self._earliest_under_cap(job)
            reservation = Reservation(job, self.availability, self._free, self._cluster, since)
            first_jobs.all.append(reservation)
            self.plan_for(job, reservation.time)
        self._unplanned.clear()
        return self._reservations

    def _cluster_has(self, wanted: Amounts, until: float) -> bool:
        return covers(self._cluster, wanted) and self._planned_reservations().spares(wanted, until)

    def _find(self, job: QueuedJob, supply: Supply, until: float, *, boots: bool) -> list[Room]:
        """The rooms that the job may choose from, which it counts in `supply`.

        Those on sleeping nodes are among them only if it `boots`.
        """
        asleep = self.availability.books.asleep
        need, free = need_of(job), self._free
        found: list[Room] = []
        reserved: list[Room] = []
        for number in self.classes_for(job):
            tree, position = free.trees[number], -1
            while (position := tree.next_with_room(need, position + 1)) >= 0:
                node = tree.nodes[position]
                if node in job.shares or (asleep.size and not boots and asleep.has(node)):
                    continue
                room = Room(node, need.room(free.on_node[node]), free.on_node[node])
                part = self._planned_reservations().unreserved(need, room, until)
                if part is not room:
                    reserved.append(room)
                if part is not None:
                    found.append(part)
                    supply.change(0, part.tasks)
                    if self.placement.takes_the_first and not boots and supply.is_all_it_takes():
                        return found
        if reserved and not supply.is_all_it_takes():
            self.placement.sort(reserved, need)
            by_node = {room.node: room for room in found}
            self._reservations.add_surplus(need, reserved, by_node, supply, until)
            found = list(by_node.values())
        return found

    def _take(
        self, job: QueuedJob, rooms: list[Room], supply: Supply, of_cluster: Amounts
    ) -> NodeList:
        need, placement = need_of(job), self.placement
        books = self.availability.books
        if books.asleep.size and any(books.asleep.has(room.node) for room in rooms):
            by_node = {room.node: room for room in rooms}
            rooms = [by_node[node] for node in books.soonest_on(NodeList.of(by_node)).numbers()]
        elif not placement.takes_the_first:
            placement.sort(rooms, need)
            rooms = placement.arrange(rooms, supply.count_to_take(rooms), job, self.site)
            if not rooms:
                self._hold(job, PLACEMENT)
                return NO_NODES
        shares = supply.shares_in(rooms, need)
        self._commit(shares, of_cluster, self.end_of(job))
        for node, share in shares.items():
            job.shares[node] = share
            self._tenants[node].append(job)
        return NodeList.of(shares)

    def _commit(self, shares: dict[int, Share], of_cluster: Amounts, until: float) -> None:
        self._planned_reservations().commit(shares, of_cluster, until)
        subtract(self._cluster, of_cluster)
        for node, share in shares.items():
            self._free.take(node, share.amounts)

    def _note_refusal(self, job: QueuedJob, until: float) -> None:
        if job.shape < 0:
            key = job.need, job.classes, job.start_least, job.start_most
            job.shape = self._shapes.setdefault(key, len(self._shapes))
            if job.shape == len(self._refused_in):
                self._refused_in.append(0)
                self._refused_after.append(0.0)
        reservations = self._reservations
        if not (self.site.window_ends or isinstance(reservations, NodeTimetable)):
            # All that matters of its end is which reservations lie before it.
            last_crossed = -math.inf
            if isinstance(reservations, FirstJobs):
                for each in reservations.all:
                    if each.is_crossed(until):
                        last_crossed = max(last_crossed, each.time + 2 * slack(each.time))
            until = min(until, last_crossed)
        self._refused_in[job.shape], self._refused_after[job.shape] = self._round, until

    # Making room for a waiting job.

    def may_be_promised(self, job: QueuedJob, size: int) -> bool:
        of_cluster = need_of(job).of_cluster
        return not of_cluster or self._cluster_has(of_cluster, self.end_of(job))

    def will_fit(self, job: QueuedJob, size: int) -> bool:
        return _supply_in(self._prospects(job), job, size).is_enough()

    def shrink_for(self, job: QueuedJob, size: int, donors: Donors) -> bool:
        if not donors.spare:
            return False
        rooms, classes = self._prospects(job), self.classes_for(job)
        supply = _supply_in(rooms, job, size)
        untried = {
            donor: self.site.among(donors.nodes_of(donor), classes) for donor in donors.spare
        }
        drops: dict[QueuedJob, list[int]] = {donor: [] for donor in donors.spare}
        amount = 0
        while not supply.is_enough():
            limits = {
                donor: min(spare, len(drops[donor]) + untried[donor].size)
                for donor, spare in donors.spare.items()
            }
            if all(limit == len(drops[donor]) for donor, limit in limits.items()):
                return False
            amount += max(1, size - supply.nodes)
            for donor, count in donors.take(limits, amount).items():
                while len(drops[donor]) < count and untried[donor].size and not supply.is_enough():
                    tried = self.placement.give_up(untried[donor], 1, donor, self.site)
                    untried[donor] = untried[donor].without(tried)
                    node = tried.first
                    others = [
                        other
                        for other in self._tenants[node]
                        if other in drops
                        and len(drops[other]) < donors.spare[other]
                        and node in untried[other].numbers()
                    ]
                    for other in self._vacate(job, node, [donor, *others], rooms, supply, drops):
                        drops[other].append(node)
                        untried[other] = untried[other].without(tried)
        for donor, nodes in drops.items():
            if nodes:
                self.shrink(donor, len(nodes), NodeList.of(nodes))
        return True

    def _vacate(
        self,
        job: QueuedJob,
        node: int,
        able: list[QueuedJob],
        rooms: dict[int, Room],
        supply: Supply,
        drops: dict[QueuedJob, list[int]],
    ) -> list[QueuedJob]:
        """The first of the `able` jobs whose leaving gives the job more room there, if any do."""
        need, free = need_of(job), self._once_dropped(node)
        for tenant in self._tenants[node]:
            if node in drops.get(tenant, ()):
                add(free, tenant.shares[node].amounts)
        before = rooms[node].tasks if node in rooms else 0
        for count, donor in enumerate(able, 1):
            add(free, donor.shares[node].amounts)
            room = Room(node, need.room(free), free)
            if room.tasks > before and self._may_promise(job, room):
                rooms[node] = room
                supply.change(before, room.tasks)
                return able[:count]
        return []

    def keep_for(self, job: QueuedJob, size: int) -> None:
        need, rooms = need_of(job), self._prospects(job)
        supply = _supply_in(rooms, job, size)
        if supply.is_enough():
            shares = supply.shares_in(list(rooms.values()), need)
            self._commit(shares, need.of_cluster, self.end_of(job))
            self._kept.append((job, shares))
        super().keep_for(job, size)

    def _prospects(self, job: QueuedJob) -> dict[int, Room]:
        """By node, the job's rooms once the shrinking jobs have dropped their nodes."""
        need, classes = need_of(job), self.classes_for(job)
        nodes: list[int] = []
        for number in classes:
            tree, position = self._free.trees[number], -1
            while (position := tree.next_with_room(need, position + 1)) >= 0:
                nodes.append(tree.nodes[position])
        for other in self.availability.malleable.values():
            nodes += self.site.among(other.dropping, classes).numbers()
        rooms = {}
        for node in nodes:
            free = self._once_dropped(node)
            room = Room(node, need.room(free), free)
            if room.tasks and self._may_promise(job, room):
                rooms[node] = room
        return rooms

    def _may_promise(self, job: QueuedJob, room: Room) -> bool:
        return self._planned_reservations().may_promise(need_of(job), room, self.end_of(job))

    def _once_dropped(self, node: int) -> Amounts:
        free = self._free.on_node[node].copy()
        for tenant in self._tenants[node]:
            if tenant.dropping.size and node in tenant.dropping.numbers():
                add(free, tenant.shares[node].amounts)
        return free

    # Pre-emption.

    def vacancy_for(self, job: QueuedJob, classes: Classes, *, suspends: bool) -> Vacancy:
        vacancy = SharedVacancy(job, self._inventory, self._free, self._cluster, suspends=suspends)
        if not job.is_suspended:
            vacancy.look_at_classes(self.site, classes)
            return vacancy
        for node in job.shares:
            drains = self.availability.books.health.get(node) is Health.DRAINING
            vacancy.look_at_own(node, _OUT_OF_SERVICE if drains else [])
        return vacancy

    def withhold_for(self, job: QueuedJob) -> None:
        for node, share in job.shares.items():
            amounts = self._inventory.freed_in_suspension(share.amounts)
            self._free.take(node, amounts)
            self._withheld.append((node, amounts))

    def _suspend(self, job: QueuedJob) -> None:
        shares = {node: job.shares[node] for node in job.job.allocation.nodes.numbers()}
        super()._suspend(job)
        job.shares = shares
        subtract(self._cluster, need_of(job).of_cluster)
        for node, share in shares.items():
            self._free.take(node, self._inventory.kept_in_suspension(share.amounts))

    def _take_again(self, job: QueuedJob) -> None:
        shares = job.shares
        self.end_suspension(job)
        self._commit(shares, need_of(job).of_cluster, self.now + job.time_left)
        job.shares = shares
        for node in shares:
            self._tenants[node].append(job)

    # Running jobs.

    def free_for(self, jobs: Collection[QueuedJob]) -> int:
        return max([self.room_for(job) for job in jobs], default=0)

    def on_the_way(self, jobs: Collection[QueuedJob]) -> int:
        nodes = self._prospects(next(iter(jobs)))
        return sum([any(node not in job.shares for job in jobs) for node in nodes])

    def useful_to(self, takers: Collection[QueuedJob], job: QueuedJob) -> NodeList:
        nodes = super().useful_to(takers, job).numbers()
        return NodeList.of([n for n in nodes if any(n not in taker.shares for taker in takers)])

    def _room_for(self, job: QueuedJob, wanted: int, *, boots: bool) -> int:
        return min(wanted, len(self._more_for(job, wanted, boots=boots)[0]))

    def _take_more(self, job: QueuedJob, wanted: int) -> NodeList:
        rooms, supply = self._more_for(job, wanted, boots=True)
        return self._take(job, rooms, supply, []) if rooms and self.gate.allows(job) else NO_NODES

    def _more_for(self, job: QueuedJob, wanted: int, *, boots: bool) -> tuple[list[Room], Supply]:
        supply = Supply(1, wanted, 0)
        rooms = self._find(job, supply, self.end_of(job), boots=False) if wanted else []
        if boots and len(rooms) < wanted and self.availability.books.asleep.size:
            supply = Supply(1, wanted, 0)
            rooms = self._find(job, supply, self.end_of(job), boots=True)
        return rooms, supply

    def _empty_among(self, freed: NodeList) -> NodeList:
        return NodeList.of([node for node in freed.numbers() if not self._tenants[node]])

    def _set_aside(self, job: QueuedJob, nodes: NodeList) -> None:
        for node in nodes.numbers():
            self._withheld.append((node, job.shares.pop(node).amounts))
            self._tenants[node].remove(job)

    def _give_back(self, job: QueuedJob, nodes: NodeList) -> None:
        self._round += 1
        for node in nodes.numbers():
            self._reservations.note_release(node, job.shares[node], job.planned_end)
            self._leave(job, node, job.shares.pop(node))

    def _leave(self, job: QueuedJob, node: int, share: Share) -> None:
        self._free.give_back(node, share.amounts)
        self._tenants[node].remove(job)

    def _start_command(self, job: QueuedJob) -> Start:
        tasks = [share.tasks for share in job.shares.values()] if job.tasks else None
        return Start(job.job, Allocation(job.nodes, job.gpus), tasks, self._gpu_ids(job))

    def _resize_command(self, job: QueuedJob) -> Resize:
        return Resize(job.job, Allocation(job.nodes, job.job.assigned.gpus), self._gpu_ids(job))

    def _gpu_ids(self, job: QueuedJob) -> GpuIds | None:
        if not self._inventory.splits_gpus:
            return None
        return [need_of(job).gpu_ids(job.shares[node]) for node in job.nodes]


def _supply_in(rooms: dict[int, Room], job: QueuedJob, size: int) -> Supply:
    supply = Supply(job.least, job.most, job.tasks) if job.tasks else Supply(size, size, 0)
    for room in rooms.values():
        supply.change(0, room.tasks)
    return supply
