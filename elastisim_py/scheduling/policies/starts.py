"""Which waiting jobs start: in order, wherever they fit, or by EASY backfilling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import merge
from operator import itemgetter

from elastisim_py.scheduling.policies.entry import Entry
from elastisim_py.scheduling.policies.resizes import NoResize
from elastisim_py.scheduling.policies.site import Counts, slack
from elastisim_py.scheduling.policies.turn import Guard, Turn
from elastisim_py.scheduling.policies.waiting import Queue


class Start:
    plans_with_walltimes = False

    def start_jobs(self, queue: Queue, turn: Turn, resize: NoResize) -> None:
        """It may leave a guard in the turn, which then also limits the growth of running jobs."""
        raise NotImplementedError


class _Blockade(Guard):
    def __init__(self) -> None:
        self.classes: set[int] = set()

    def grant(self, offer: Counts, wanted: int, since: float, until: float) -> Counts:
        offer = [count * (number not in self.classes) for number, count in enumerate(offer)]
        return super().grant(offer, wanted, since, until)


@dataclass
class Fcfs(Start):
    """A job that must wait holds up all later jobs on the nodes of its partition."""

    def start_jobs(self, queue: Queue, turn: Turn, resize: NoResize) -> None:
        blockade = _Blockade()
        for entry in turn.candidates(queue):
            if blockade.classes.issuperset(entry.classes) or not turn.may_run(entry):
                continue
            if not (turn.try_start(entry) or resize.make_room(entry, turn)):
                turn.is_blocked, turn.guard = True, blockade
                blockade.classes.update(entry.partition.classes)
                if len(blockade.classes) == len(turn.site.classes):
                    break
        turn.guard = Guard()


@dataclass
class FirstFit(Start):
    """Starts every job that fits, in order, and reserves nothing."""

    def start_jobs(self, queue: Queue, turn: Turn, resize: NoResize) -> None:
        room = sum(turn.free)
        for entry in turn.candidates(queue):
            if turn.is_blocked and entry.start_least > room and not entry.shares_node:
                if not (room or turn.ledger.shared):
                    break
            elif turn.may_run(entry):
                if not turn.try_start(entry) and not turn.is_blocked:
                    turn.is_blocked = not resize.make_room(entry, turn)
                room = sum(turn.free)


class _Reservation:
    """At `time`, the `classes` have enough nodes for a waiting job, and `extra` more."""

    def __init__(self, time: float, classes: Sequence[int], extra: int) -> None:
        self.time = time
        self.classes = classes
        self.extra = extra

    def is_crossed(self, since: float, until: float) -> bool:
        return since <= self.time + slack(self.time) < until


class _Reservations(Guard):
    def __init__(self) -> None:
        self.by_partition: dict[str, _Reservation] = {}

    def grant(self, offer: Counts, wanted: int, since: float, until: float) -> Counts:
        extras = {r: r.extra for r in self.by_partition.values() if r.is_crossed(since, until)}
        granted = [0] * len(offer)
        # Nodes that no reservation counts on go first, which leaves the extra ones for others.
        for number in sorted(range(len(offer)), key=lambda c: any(c in r.classes for r in extras)):
            concerned = [reservation for reservation in extras if number in reservation.classes]
            granted[number] = min(offer[number], wanted, *(extras[r] for r in concerned))
            wanted -= granted[number]
            for reservation in concerned:
                extras[reservation] -= granted[number]
        return granted

    def commit(self, counts: Counts, since: float, until: float) -> None:
        for reservation in self.by_partition.values():
            if reservation.is_crossed(since, until):
                reservation.extra -= sum(counts[number] for number in reservation.classes)


@dataclass
class Easy(Start):
    """The first waiting job of each partition gets a reservation. Others may pass if it holds."""

    plans_with_walltimes = True

    def start_jobs(self, queue: Queue, turn: Turn, resize: NoResize) -> None:
        reservations = _Reservations()
        reserved = reservations.by_partition
        room, extra, gap = _bounds(turn, reservations)
        for entry in turn.candidates(queue):
            if entry.partition.name in reserved:
                size = entry.start_least
                is_hopeless = size > room or (size > extra and entry.estimate > gap)
                if (is_hopeless and not entry.shares_node) or not turn.may_run(entry):
                    continue
                if not turn.try_start(entry):
                    continue
            elif not turn.may_run(entry):
                continue
            elif not (turn.try_start(entry) or resize.make_room(entry, turn)):
                turn.is_blocked, turn.guard = True, reservations
                reservation = reserved[entry.partition.name] = _reserve(entry, turn)
                turn.plan_for(entry, reservation.time)
            room, extra, gap = _bounds(turn, reservations)
            if not (room or turn.ledger.shared) and len(reserved) == len(turn.site.partitions):
                break


def _bounds(turn: Turn, reservations: _Reservations) -> tuple[int, int, float]:
    """The free nodes, how many may be held for long, and how long the others; for a quick look."""
    room = sum(turn.free)
    for reservation in reservations.by_partition.values():
        if len(reservation.classes) == len(turn.site.classes):
            return (
                room,
                reservation.extra,
                reservation.time + 2 * slack(reservation.time) - turn.now,
            )
    return room, room, math.inf


def _reserve(entry: Entry, turn: Turn) -> _Reservation:
    """The first planned end, of a job or a maintenance window, after which the job fits."""
    site, counts = turn.site, turn.free
    nothing = [0] * len(counts)
    releases = merge(
        ((hold.end, hold.counts) for hold in turn.ledger.holds),
        ((end, nothing) for end in site.window_ends_after(turn.now)),
        key=itemgetter(0),
    )
    found, classes = math.inf, site.usable(entry.classes, turn.now, turn.now + entry.estimate)
    if sum(counts[number] for number in classes) >= entry.start_least:
        found = turn.now  # it fits, but for another partition's reservation
    for time, released in releases:
        if time > found + slack(found):
            break
        counts = [free + more for free, more in zip(counts, released, strict=True)]
        if found == math.inf:
            classes = site.usable(entry.classes, time, time + entry.estimate)
            if sum(counts[number] for number in classes) >= entry.start_least:
                found = time
    extra = sum(counts[number] for number in classes) - entry.start_least
    return _Reservation(found, classes, max(0, extra))
