"""The resizing policies that settle one job before the next: min, pref and keep_pref."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from elastisim_py.scheduling.policies.entry import Entry
from elastisim_py.scheduling.policies.resizes import LEAST, PREFERRED, Resize, Shares, Size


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
