"""At which size jobs start, who shrinks for a waiting job, and who grows into free nodes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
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
    _owes_balance = False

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
            if not turn.may_be_promised(entry, size):
                continue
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
        # Routine calls can be very many, and change no balance; but one may replace a wake-up.
        self._owes_balance |= bool(turn.started) or not turn.is_routine
        if may_trade and self._owes_balance:
            self._rebalance(turn)
            self._owes_balance = bool(turn.started)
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
