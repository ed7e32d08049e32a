"""At which size jobs start, who shrinks for a waiting job, and who grows into free nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from heapq import heapify, heappop, heapreplace
from operator import attrgetter

from elastisim_py.scheduling.policies.entry import Entry
from elastisim_py.scheduling.policies.turn import Turn

Size = Callable[[Entry], int]
Shares = Mapping[Entry, int]

LEAST: Size = attrgetter("least")
PREFERRED: Size = attrgetter("preferred")


@dataclass
class NoResize:
    """A job starts at its preferred size, or without one as wide as it can, and stays so."""

    def start_sizes(self, entry: Entry) -> tuple[int, int]:
        if entry.job.num_nodes_pref:
            return entry.preferred, entry.preferred
        return entry.least, entry.most

    def look(self, turn: Turn) -> None:
        """Called at the start of each call."""

    def make_room(self, entry: Entry, turn: Turn) -> bool:
        """Shrinks others for a job that does not fit. True if it starts now, or will soon."""
        return False

    def use_free_nodes(self, turn: Turn) -> None:
        pass


class Resize(NoResize):
    """What the resizing policies share. They differ in the methods that are left open here."""

    def stages(self, entry: Entry) -> list[tuple[int, Size]]:
        """What to try for a waiting job: a size for it, and the size that others keep."""
        return [(entry.least, LEAST)]

    def take(self, spare: Shares, amount: int) -> Shares:
        """Who gives how many of the nodes that they can spare."""
        raise NotImplementedError

    def give(self, room: Shares, amount: int) -> Shares:
        """Who gets how many of the free nodes."""
        raise NotImplementedError

    def surplus(self, entries: list[Entry], on_the_way: int) -> Shares:
        """Who should shrink for other running jobs, given that some nodes are coming anyway."""
        return {}

    def may_resize(self, entry: Entry, turn: Turn) -> bool:
        return turn.will_stop_again(entry)

    def make_room(self, entry: Entry, turn: Turn) -> bool:
        classes = turn.classes_for(entry)
        for size, floor in self.stages(entry):
            lack = size - turn.supply(classes)
            if lack > 0:
                spare = self._spare(turn, floor, classes, lack)
                if sum(spare.values()) < lack:
                    continue
                for donor, count in self.take(spare, lack).items():
                    turn.shrink(donor, count, classes)
                if turn.try_start(entry):
                    return True
            if not any(turn.ledger.coming[number] for number in classes):
                return False  # nodes are there, but another reservation needs them
            turn.keep_for(entry, size)
            return True
        return False

    def _spare(self, turn: Turn, floor: Size, classes: Sequence[int], lack: int) -> Shares:
        above = {e: extra for e in turn.resizable() if (extra := len(e.nodes) - floor(e)) > 0}
        if sum(above.values()) < lack:
            return {}
        spare = {}
        for entry, extra in above.items():
            own = turn.own_nodes(entry, classes)
            usable = own if self.may_resize(entry, turn) else entry.adding.intersection(own)
            if usable:
                spare[entry] = min(extra, len(usable))
        return spare

    def use_free_nodes(self, turn: Turn) -> None:
        if not turn.is_blocked and not turn.promised:
            self._rebalance(turn)
        while free := sum(turn.free):
            wanting = (e for e in turn.resizable() if len(e.nodes) < e.most and not e.dropping)
            room = {e: n for e in wanting if (n := turn.room_for(e)) and self.may_resize(e, turn)}
            room = {entry: count for entry, count in room.items() if turn.gate.allows(entry)}
            if not sum(turn.grow(entry, count) for entry, count in self.give(room, free).items()):
                break
        if any(turn.free) and any(e.is_malleable and e.size < e.most for e in turn.started):
            turn.cluster.wake_at(turn.now)  # once it runs, it can be grown

    def _rebalance(self, turn: Turn) -> None:
        """Only jobs that can use the same nodes trade them; others would pass them to and fro."""
        groups: dict[tuple[int, ...], list[Entry]] = {}
        for entry in turn.resizable():
            groups.setdefault(tuple(turn.classes_for(entry)), []).append(entry)
        for classes, entries in groups.items():
            if len(entries) > 1 and self.surplus(entries, turn.supply(classes)):
                able = [e for e in entries if self.may_resize(e, turn) and turn.gate.allows(e)]
                for entry, count in self.surplus(able, turn.supply(classes)).items():
                    if count := min(count, len(turn.own_nodes(entry, classes))):
                        turn.shrink(entry, count, classes)


def _in_turn(limits: Shares, amount: int, rank: Callable[[Entry], object]) -> Shares:
    """Each job gets all up to its limit before the next gets any."""
    shares = {}
    for entry in sorted(limits, key=lambda entry: (rank(entry), entry.id)):
        if count := min(limits[entry], amount):
            shares[entry] = count
            amount -= count
    return shares


@dataclass
class Min(Resize):
    def start_sizes(self, entry: Entry) -> tuple[int, int]:
        return entry.least, entry.least

    def take(self, spare: Shares, amount: int) -> Shares:
        return _in_turn(spare, amount, lambda entry: entry.least - entry.size)

    def give(self, room: Shares, amount: int) -> Shares:
        return _in_turn(room, amount, lambda entry: entry.size)


@dataclass
class Pref(Resize):
    def start_sizes(self, entry: Entry) -> tuple[int, int]:
        return entry.least, entry.preferred

    def stages(self, entry: Entry) -> list[tuple[int, Size]]:
        stages = [(entry.preferred, PREFERRED), (entry.least, PREFERRED), (entry.least, LEAST)]
        return list(dict.fromkeys(stages))

    def take(self, spare: Shares, amount: int) -> Shares:
        above = {e: min(count, max(0, e.size - e.preferred)) for e, count in spare.items()}
        return _in_two_rounds(above, spare, amount, lambda entry: entry.preferred - entry.size)

    def give(self, room: Shares, amount: int) -> Shares:
        below = {e: min(count, max(0, e.preferred - e.size)) for e, count in room.items()}
        return _in_two_rounds(below, room, amount, lambda entry: entry.size - entry.preferred)

    def surplus(self, entries: list[Entry], on_the_way: int) -> Shares:
        lack = sum(gap for e in entries if (gap := e.preferred - len(e.nodes)) > 0) - on_the_way
        if lack <= 0:
            return {}
        return self.take({e: e.size - e.preferred for e in entries if e.size > e.preferred}, lack)


def _in_two_rounds(first: Shares, limits: Shares, amount: int, rank: Size) -> Shares:
    shares = Counter(_in_turn(first, amount, rank))
    rest = {entry: count - shares[entry] for entry, count in limits.items()}
    return shares + Counter(_in_turn(rest, amount - shares.total(), rank))


@dataclass
class KeepPref(Pref):
    def start_sizes(self, entry: Entry) -> tuple[int, int]:
        return entry.preferred, entry.preferred

    def stages(self, entry: Entry) -> list[tuple[int, Size]]:
        return [(entry.preferred, PREFERRED)]


class NodeByNode(Resize):
    """Moves one node at a time, from where it is worth least to where it is worth most."""

    def worth(self, entry: Entry, size: int) -> float:
        """What the job's node number `size` is worth to it. It must not rise with the size."""
        raise NotImplementedError

    def is_worth_moving(self, gain: float, loss: float) -> bool:
        return gain > loss

    def start_sizes(self, entry: Entry) -> tuple[int, int]:
        """A job that cannot be grown later starts at up to its preferred size."""
        return entry.least, entry.least if entry.is_malleable else entry.preferred

    def take(self, spare: Shares, amount: int) -> Shares:
        return _Bids(self, spare, -1).first(amount)

    def give(self, room: Shares, amount: int) -> Shares:
        return _Bids(self, room, +1).first(amount)

    def surplus(self, entries: list[Entry], on_the_way: int) -> Shares:
        room = {e: gap for e in entries if (gap := e.most - len(e.nodes)) > 0}
        if sum(room.values()) <= on_the_way:
            return {}
        takers = _Bids(self, room, +1)
        takers.first(on_the_way)
        givers = _Bids(self, {e: gap for e in entries if (gap := len(e.nodes) - e.least) > 0}, -1)
        while takers and givers and self.is_worth_moving(takers.best, givers.best):
            takers.accept()
            givers.accept()
        return givers.accepted


class _Bids:
    """The jobs' next nodes by falling worth (`way` +1), or their last ones by rising worth (-1)."""

    def __init__(self, resize: NodeByNode, limits: Shares, way: int) -> None:
        self.accepted: Counter[Entry] = Counter()
        self._worth, self._limits, self._way = resize.worth, limits, way
        self._heap = [self._bid(entry, 0) for entry, limit in limits.items() if limit]
        heapify(self._heap)

    def _bid(self, entry: Entry, moved: int) -> tuple[float, int, Entry]:
        size = len(entry.nodes) + (moved + 1 if self._way > 0 else -moved)
        return -self._way * self._worth(entry, size), entry.id, entry

    def __bool__(self) -> bool:
        return bool(self._heap)

    @property
    def best(self) -> float:
        return -self._way * self._heap[0][0]

    def accept(self) -> None:
        entry = self._heap[0][2]
        moved = self.accepted[entry] = self.accepted[entry] + 1
        if moved < self._limits[entry]:
            heapreplace(self._heap, self._bid(entry, moved))
        else:
            heappop(self._heap)

    def first(self, amount: int) -> Shares:
        for _ in range(amount):
            if not self._heap:
                break
            self.accept()
        return self.accepted


@dataclass
class Average(NodeByNode):
    def worth(self, entry: Entry, size: int) -> float:
        """Minus the level half-way through the node, so that giving and taking agree on its rank."""
        return -(size - 0.5 - entry.least) / (entry.most - entry.least)
