"""Reservations on shared nodes: EASY's few, which name no nodes, or a timetable for each node."""

from __future__ import annotations

import math
from bisect import bisect_right
from heapq import heappop, heappush
from typing import Final, final

from elastisim_py.model.inventory import Need, add, covers, subtract
from elastisim_py.model.nodes import Amounts, Share
from elastisim_py.policies.availability import Availability
from elastisim_py.policies.queued_job import NO_SHARES, QueuedJob
from elastisim_py.policies.rooms import FreeRoom, Room, Supply
from elastisim_py.policies.scheduling_pass import Slot, Timetable
from elastisim_py.policies.site import Classes, slack

_CLUSTER: Final = -1  # stands for the cluster's own resources among the nodes


def need_of(job: QueuedJob) -> Need:
    assert job.need is not None
    return job.need


def supply_for(job: QueuedJob) -> Supply:
    """For the least that the job starts on."""
    least = job.start_least
    return Supply(least, job.start_most if job.tasks else least, job.tasks)


class SharedReservations:
    """What waiting jobs were promised, as a limit on what is taken now. Here: nothing."""

    def spares(self, of_cluster: Amounts, until: float) -> bool:
        """Whether so much of the cluster's own may be held until then."""
        return True

    def unreserved(self, need: Need, room: Room, until: float) -> Room | None:
        """The part of a room that no reservation counts on."""
        return room

    def may_promise(self, need: Need, room: Room, until: float) -> bool:
        """The same for a room that shrinking jobs have yet to free."""
        return True

    def add_surplus(
        self, need: Need, rooms: list[Room], found: dict[int, Room], supply: Supply, until: float
    ) -> None:
        """Adds to `found` more of the `rooms`, as far as the reservations can do without."""

    def commit(self, shares: dict[int, Share], of_cluster: Amounts, until: float) -> None:
        """Those are about to be taken."""

    def note_release(self, node: int, share: Share, until: float) -> None:
        """A share that was to be held until then is about to be given back."""


NO_RESERVATIONS: Final = SharedReservations()


@final
class Reservation:
    """The first time from `since` on at which a job fits, as jobs and maintenance windows end.

    Which nodes it will get stays open: it holds as long as their room at that `time` is enough.
    """

    def __init__(
        self,
        job: QueuedJob,
        availability: Availability,
        free: FreeRoom,
        cluster: Amounts,
        since: float,
    ) -> None:
        self.need = need_of(job)
        self.time = since
        self.cluster = cluster.copy()
        self._job = job
        self._site = site = availability.site
        self._free = free
        self._then: dict[int, Amounts] = {}  # where that differs from what is free now
        self._classes: Classes = ()
        self.supply = supply_for(job)
        self._count_rooms(site.usable(job.classes, since, since + job.estimate))

        running, window_end, index = availability.running, site.next_window_end(since), 0
        while index < len(running) and running[index].planned_end <= since:
            self._release(running[index])
            index += 1
        # It may fit now, but for another partition's reservation.
        while not self.holds():
            if index < len(running) and running[index].planned_end <= window_end:
                self.time = running[index].planned_end
                self._release(running[index])
                index += 1
            elif window_end < math.inf:
                self.time, window_end = window_end, site.next_window_end(window_end)
            else:
                self.time = math.inf
                return
            if site.window_ends:
                self._count_rooms(site.usable(job.classes, self.time, self.time + job.estimate))
        while index < len(running) and running[index].planned_end <= self.time + slack(self.time):
            self._release(running[index])
            index += 1

    def holds(self) -> bool:
        return self.supply.is_enough() and covers(self.cluster, self.need.of_cluster)

    def is_crossed(self, until: float) -> bool:
        return self.time + slack(self.time) < until

    def rooms_around(self, node: int, taken: Amounts) -> tuple[int, int]:
        """Its room on a node, before and after another job takes so much."""
        if not self._counts_on(node):
            return 0, 0
        then = self._then.get(node) or self._free.on_node[node]
        before = self.need.room(then)
        if not before:
            return 0, 0
        subtract(then, taken)
        after = self.need.room(then)
        add(then, taken)
        return before, after

    def note_change(self, node: int, amounts: Amounts, until: float, *, takes: bool) -> None:
        """Must come before the same change in what is free now."""
        if self._counts_on(node):
            then = self._own_copy(node)
            if self.is_crossed(until):
                before = self.need.room(then)
                (subtract if takes else add)(then, amounts)
                self.supply.change(before, self.need.room(then))

    def _counts_on(self, node: int) -> bool:
        is_anywhere = len(self._classes) == len(self._site.classes)
        return is_anywhere or self._site.class_of(node) in self._classes

    def _own_copy(self, node: int) -> Amounts:
        then = self._then.get(node)
        if then is None:
            then = self._then[node] = self._free.on_node[node].copy()
        return then

    def _release(self, job: QueuedJob) -> None:
        add(self.cluster, need_of(job).of_cluster)
        for node, share in job.shares.items():
            then = self._own_copy(node)
            before = self.need.room(then)
            add(then, share.amounts)
            after = self.need.room(then)
            if after != before and self._counts_on(node):
                self.supply.change(before, after)

    def _count_rooms(self, classes: Classes) -> None:
        if classes == self._classes:
            return
        self._classes, self.supply = classes, supply_for(self._job)
        for number in classes:
            tree, position = self._free.trees[number], -1
            while (position := tree.next_with_room(self.need, position + 1)) >= 0:
                if tree.nodes[position] not in self._then:
                    self.supply.change(0, self.need.room(self._free.on_node[tree.nodes[position]]))
        for node, then in self._then.items():
            if self._counts_on(node):
                self.supply.change(0, self.need.room(then))


@final
class FirstJobs(SharedReservations):
    """EASY's reservations: one for the first waiting job of each partition."""

    def __init__(self) -> None:
        self.all: list[Reservation] = []

    def spares(self, of_cluster: Amounts, until: float) -> bool:
        for reservation in self.all:
            if reservation.is_crossed(until):
                left = reservation.cluster.copy()
                subtract(left, of_cluster)
                if not covers(left, reservation.need.of_cluster):
                    return False
        return True

    def unreserved(self, need: Need, room: Room, until: float) -> Room | None:
        tasks = room.tasks
        for reservation in self.all:
            while tasks and reservation.is_crossed(until):
                taken = need.share(tasks, room.free).amounts
                before, after = reservation.rooms_around(room.node, taken)
                if after == before:
                    break
                tasks -= 1
        if tasks == room.tasks:
            return room
        return Room(room.node, tasks, room.free) if tasks else None

    def may_promise(self, need: Need, room: Room, until: float) -> bool:
        return self.unreserved(need, room, until) is room

    def add_surplus(
        self, need: Need, rooms: list[Room], found: dict[int, Room], supply: Supply, until: float
    ) -> None:
        crossed = [each for each in self.all if each.is_crossed(until)]
        changes: list[tuple[Supply, int, int]] = []
        for room in rooms if crossed else ():
            if supply.is_all_it_takes():
                break
            had = found[room.node].tasks if room.node in found else 0
            tasks = room.tasks
            if supply.room < supply.tasks:
                tasks = min(tasks, had + supply.tasks - supply.room)
            while tasks > had and not _can_spare(
                crossed, room.node, need.share(tasks, room.free), changes
            ):
                tasks -= 1
            if tasks > had:
                found[room.node] = Room(room.node, tasks, room.free)
                supply.change(had, tasks)
        _undo(changes, 0)

    def commit(self, shares: dict[int, Share], of_cluster: Amounts, until: float) -> None:
        for reservation in self.all:
            if reservation.is_crossed(until):
                subtract(reservation.cluster, of_cluster)
            for node, share in shares.items():
                reservation.note_change(node, share.amounts, until, takes=True)

    def note_release(self, node: int, share: Share, until: float) -> None:
        for reservation in self.all:
            reservation.note_change(node, share.amounts, until, takes=False)


def _can_spare(
    reservations: list[Reservation], node: int, share: Share, changes: list[tuple[Supply, int, int]]
) -> bool:
    """If all hold without the share, their supplies stay that much lower, as `changes` notes."""
    kept = len(changes)
    for reservation in reservations:
        before, after = reservation.rooms_around(node, share.amounts)
        reservation.supply.change(before, after)
        changes.append((reservation.supply, before, after))
        if after != before and not reservation.supply.is_enough():
            _undo(changes, kept)
            return False
    return True


def _undo(changes: list[tuple[Supply, int, int]], kept: int) -> None:
    while len(changes) > kept:
        supply, before, after = changes.pop()
        supply.change(after, before)


@final
class _Steps:
    """What is free on one node from each of the `times` on."""

    def __init__(self, now: float, free: Amounts, releases: list[tuple[float, Amounts]]) -> None:
        self.times = [now]
        self.free = [free.copy()]
        for time, amounts in sorted(releases):
            if time > self.times[-1] + slack(time):
                self.times.append(time)
                self.free.append(self.free[-1].copy())
            add(self.free[-1], amounts)

    def index(self, time: float) -> int:
        after: int = bisect_right(self.times, time + slack(time))
        return max(0, after - 1)

    def lasting(self, since: float, until: float) -> Amounts:
        """What is free throughout."""
        step, end = self.index(since), until - slack(until)
        least = self.free[step].copy()
        while step + 1 < len(self.times) and self.times[step + 1] < end:
            step += 1
            free = self.free[step]
            for index in range(len(least)):
                least[index] = min(least[index], free[index])
        return least

    def change(self, amounts: Amounts, since: float, until: float, *, takes: bool) -> None:
        first = self._split(since)
        for step in range(first, self._split(until)):
            if takes:
                subtract(self.free[step], amounts)
            else:
                add(self.free[step], amounts)

    def _split(self, time: float) -> int:
        index = self.index(time)
        if time <= self.times[index] + slack(time):
            return index
        self.times.insert(index + 1, time)
        self.free.insert(index + 1, self.free[index].copy())
        return index + 1


@final
class NodeTimetable(SharedReservations, Timetable):
    """Each slot has its nodes. A node's steps are worked out when they are first needed."""

    def __init__(
        self,
        availability: Availability,
        free: FreeRoom,
        cluster: Amounts,
        tenants: list[list[QueuedJob]],
        now: float,
    ) -> None:
        self._site = availability.site
        self._free = free
        self._tenants = tenants
        self._now = now
        holders = availability.running if cluster else []
        releases = [(job.planned_end, need_of(job).of_cluster) for job in holders]
        self._steps = {_CLUSTER: _Steps(now, cluster, [each for each in releases if each[1]])}

    def is_overbooked(self) -> bool:
        every = [free for steps in self._steps.values() for free in steps.free]
        return any(free and min(free) < 0 for free in every)

    def spares(self, of_cluster: Amounts, until: float) -> bool:
        return covers(self._steps[_CLUSTER].lasting(self._now, until), of_cluster)

    def unreserved(self, need: Need, room: Room, until: float) -> Room | None:
        steps = self._steps.get(room.node)
        if steps is None:
            return room
        lasting = steps.lasting(self._now, until)
        for index in range(len(lasting)):
            lasting[index] = min(lasting[index], room.free[index])
        tasks = need.room(lasting)
        return Room(room.node, tasks, lasting) if tasks else None

    def commit(self, shares: dict[int, Share], of_cluster: Amounts, until: float) -> None:
        self._change(shares, of_cluster, self._now, until, takes=True)

    def note_release(self, node: int, share: Share, until: float) -> None:
        if node in self._steps:
            self._steps[node].change(share.amounts, self._now, until, takes=False)

    def book(self, slot: Slot) -> None:
        self._change(slot.shares, need_of(slot.job).of_cluster, slot.start, slot.end, takes=True)

    def release(self, slot: Slot) -> None:
        self._change(slot.shares, need_of(slot.job).of_cluster, slot.start, slot.end, takes=False)

    def earliest(self, job: QueuedJob) -> Slot:
        need, supply = need_of(job), supply_for(job)
        nodes = [node for number in job.classes for node in self._free.trees[number].nodes]
        # When each node's room can next rise. It can fall at any time, so it is looked at again.
        looks = [(self._now, place) for place in range(len(nodes))]
        if need.of_cluster:
            for time in self._steps[_CLUSTER].times[1:]:
                heappush(looks, (time, _CLUSTER))
        rooms: dict[int, Room] = {}
        while looks:
            start = looks[0][0]
            while looks and looks[0][0] <= start + slack(start):
                place = heappop(looks)[1]
                if place != _CLUSTER:
                    self._look(job, nodes[place], place, start, rooms, supply)
                    next_look = self._next_look(need, nodes[place], start)
                    if next_look < math.inf:
                        heappush(looks, (next_look, place))
            if not supply.is_enough():
                continue
            if covers(self._steps[_CLUSTER].lasting(start, start + job.estimate), need.of_cluster):
                for place in list(rooms):
                    self._look(job, nodes[place], place, start, rooms, supply)
                if supply.is_enough():
                    in_order = [rooms[place] for place in sorted(rooms)]
                    return Slot(job, start, [], supply.shares_in(in_order, need))
        return Slot(job, math.inf, [], NO_SHARES)

    def _look(
        self,
        job: QueuedJob,
        node: int,
        place: int,
        start: float,
        rooms: dict[int, Room],
        supply: Supply,
    ) -> None:
        need, steps, site, end = (
            need_of(job),
            self._steps_of(node),
            self._site,
            start + job.estimate,
        )
        before = rooms.pop(place).tasks if place in rooms else 0
        tasks = need.room(steps.free[steps.index(start)])
        if tasks and site.window_ends and site.is_closed(site.class_of(node), start, end):
            tasks = 0
        if tasks:
            lasting = steps.lasting(start, end)
            tasks = need.room(lasting)
            if tasks:
                rooms[place] = Room(node, tasks, lasting)
        supply.change(before, tasks)

    def _next_look(self, need: Need, node: int, time: float) -> float:
        steps = self._steps_of(node)
        step = steps.index(time) + 1
        while step < len(steps.times) and not need.room(steps.free[step]):
            step += 1
        next_step = steps.times[step] if step < len(steps.times) else math.inf
        return min(next_step, self._site.next_window_end(time))

    def _steps_of(self, node: int) -> _Steps:
        steps = self._steps.get(node)
        if steps is None:
            releases = [(job.planned_end, job.shares[node].amounts) for job in self._tenants[node]]
            steps = self._steps[node] = _Steps(self._now, self._free.on_node[node], releases)
        return steps

    def _change(
        self,
        shares: dict[int, Share],
        of_cluster: Amounts,
        since: float,
        until: float,
        *,
        takes: bool,
    ) -> None:
        for node, share in shares.items():
            self._steps_of(node).change(share.amounts, since, until, takes=takes)
        if of_cluster:
            self._steps[_CLUSTER].change(of_cluster, since, until, takes=takes)
