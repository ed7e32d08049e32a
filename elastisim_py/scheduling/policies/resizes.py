"""At which size jobs start, who shrinks for a waiting job, and who grows into free nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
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

    rebalances = True

    def stages(self, entry: Entry) -> list[tuple[int, Size]]:
        """What to try for a waiting job: a size for it, and the size that others keep."""
        return [(entry.least, LEAST)]

    def take(self, spare: Shares, amount: int) -> Shares:
        """Who gives how many of the nodes that they can spare."""
        raise NotImplementedError

    def give(self, room: Shares, amount: int) -> Shares:
        """Who gets how many of the free nodes."""
        raise NotImplementedError

    def trades(
        self, entries: Collection[Entry], on_the_way: int
    ) -> tuple[Shares, Collection[Entry]]:
        """Who should shrink for which running jobs, given that some nodes are coming anyway."""
        raise NotImplementedError

    def may_resize(self, entry: Entry, turn: Turn) -> bool:
        return turn.will_stop_again(entry)

    def make_room(self, entry: Entry, turn: Turn) -> bool:
        classes = turn.classes_for(entry)
        for size, floor in self.stages(entry):
            lack = size - turn.supply(classes)
            if lack > 0:
                shares = self._donations(turn, floor, classes, lack)
                if not shares:
                    continue
                for donor, count in shares.items():
                    turn.shrink(donor, count, classes)
                if turn.try_start(entry):
                    return True
            if not any(turn.ledger.coming[number] for number in classes):
                return False  # nodes are there, but another reservation needs them
            turn.keep_for(entry, size)
            return True
        return False

    def _donations(self, turn: Turn, floor: Size, classes: Sequence[int], lack: int) -> Shares:
        """Empty unless the whole lack can be made up."""
        spare = {e: extra for e in turn.resizable() if (extra := len(e.nodes) - floor(e)) > 0}
        checked: set[Entry] = set()
        while sum(spare.values()) >= lack:
            shares = self.take(spare, lack)
            if checked.issuperset(shares):
                return shares
            for entry in shares.keys() - checked:  # only the chosen, since a check is not free
                own = turn.own_nodes(entry, classes)
                usable = own if self.may_resize(entry, turn) else entry.adding.intersection(own)
                spare[entry] = min(spare[entry], len(usable))
            checked.update(shares)
        return {}

    def use_free_nodes(self, turn: Turn) -> None:
        may_trade = self.rebalances and not (turn.is_blocked or turn.promised)
        if may_trade and (turn.started or not turn.follows_a_stop):
            self._rebalance(turn)
        if any(turn.free):
            self._grow(turn)
        is_narrow = any(entry.is_malleable and entry.size < entry.most for entry in turn.started)
        if is_narrow and (may_trade or any(turn.free)):
            turn.cluster.wake_at(turn.now)  # once it runs, it can be grown

    def _grow(self, turn: Turn) -> None:
        growing = (e for e in turn.resizable() if not e.dropping)
        room = {e: gap for e in growing if (gap := e.most - len(e.nodes)) > 0}
        is_exact = False
        while shares := self.give(room, sum(turn.free)):
            if self._drop_unable(room, shares, turn):
                continue
            # Most often each job can have what it is offered; if not, all are asked what they can.
            if not is_exact and any(turn.room_for(e) < count for e, count in shares.items()):
                room, is_exact = {e: count for e in room if (count := turn.room_for(e))}, True
                continue
            if all(turn.grow(entry, count) == count for entry, count in shares.items()):
                return
            able = (entry for entry in room if entry.size < entry.most)
            room, is_exact = {entry: entry.most - entry.size for entry in able}, False

    def _drop_unable(self, pool: dict[Entry, int], chosen: Iterable[Entry], turn: Turn) -> bool:
        unable = [e for e in chosen if not (self.may_resize(e, turn) and turn.gate.allows(e))]
        for entry in unable:
            del pool[entry]
        return bool(unable)

    def _rebalance(self, turn: Turn) -> None:
        """Only jobs that can use the same nodes trade them; others would pass them to and fro."""
        groups: dict[Sequence[int], dict[Entry, int]] = {}
        for entry in turn.resizable():
            groups.setdefault(turn.classes_for(entry), {})[entry] = 0
        for classes, entries in groups.items():
            while len(entries) > 1:
                givers, takers = self.trades(entries, turn.supply(classes))
                if not givers or not self._drop_unable(entries, {*givers, *takers}, turn):
                    for entry, count in givers.items():
                        if count := min(count, len(turn.own_nodes(entry, classes))):
                            turn.shrink(entry, count, classes)
                    break


def _in_turn(limits: Shares, amount: int, rank: Callable[[Entry], object]) -> Shares:
    """Each job gets all up to its limit before the next gets any."""
    shares = {}
    for entry in sorted(limits if amount else (), key=lambda entry: (rank(entry), entry.id)):
        if not amount:
            break
        if count := min(limits[entry], amount):
            shares[entry] = count
            amount -= count
    return shares


@dataclass
class Min(Resize):
    rebalances = False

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

    def trades(
        self, entries: Collection[Entry], on_the_way: int
    ) -> tuple[Shares, Collection[Entry]]:
        below = {e: gap for e in entries if (gap := e.preferred - len(e.nodes)) > 0}
        lack = sum(below.values()) - on_the_way
        if lack <= 0:
            return {}, ()
        above = {e: gap for e in entries if (gap := len(e.nodes) - e.preferred) > 0}
        return self.take(above, lack), below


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

    def trades(
        self, entries: Collection[Entry], on_the_way: int
    ) -> tuple[Shares, Collection[Entry]]:
        room = {e: gap for e in entries if (gap := e.most - len(e.nodes)) > 0}
        if sum(room.values()) <= on_the_way:
            return {}, ()
        takers = _Bids(self, room, +1)
        takers.first(on_the_way)
        givers = _Bids(self, {e: gap for e in entries if (gap := len(e.nodes) - e.least) > 0}, -1)
        while takers and givers and self.is_worth_moving(takers.best, givers.best):
            takers.accept()
            givers.accept()
        return givers.accepted, takers.accepted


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
        """Minus the level half-way through the node, on which giving and taking agree."""
        least, most = entry.job.num_nodes_min or 0, entry.job.num_nodes_max or 0
        return -(size - 0.5 - least) / (most - least)
