"""Conservative backfilling: every waiting job has a reservation, which only ever moves earlier."""

from __future__ import annotations

import math
from dataclasses import dataclass

from elastisim_py.scheduling.policies.entry import Entry
from elastisim_py.scheduling.policies.profile import Profile
from elastisim_py.scheduling.policies.resizes import NoResize
from elastisim_py.scheduling.policies.site import Counts, slack
from elastisim_py.scheduling.policies.starts import Start
from elastisim_py.scheduling.policies.turn import Turn
from elastisim_py.scheduling.policies.waiting import Queue


@dataclass(kw_only=True)
class Conservative(Start):
    """Only the first `depth` jobs are planned, since each early end moves all plans; 0 is all."""

    depth: int = 200
    plans_with_walltimes = True

    def __post_init__(self) -> None:
        self._reserved: dict[Entry, tuple[float, Counts]] = {}
        self._revision = -1

    def start_jobs(self, queue: Queue, turn: Turn, resize: NoResize) -> None:
        former = {entry: slot for entry, slot in self._reserved.items() if entry.key is not None}
        may_move = turn.ledger.revision != self._revision or len(former) < len(self._reserved)
        self._revision, self._reserved = turn.ledger.revision, {}
        profile = self._profile(turn, former)
        is_late = any(start + slack(start) < turn.now for start, _ in former.values())
        is_broken = is_late or profile.is_overbooked  # a job has outlived its estimate
        if is_broken:
            profile = self._profile(turn, {})
        turn.guard = profile
        for entry, (start, counts) in sorted(former.items(), key=lambda item: item[1][0]):
            is_due = start <= turn.now + slack(start)
            if not (is_broken or may_move or is_due or entry.shares_node):
                self._keep(entry, start, counts, turn)
                continue
            if not is_broken:
                profile.release(counts, start, start + entry.estimate)
            self._place(entry, profile, turn)
        for entry in turn.candidates(queue):
            if entry not in former:
                if len(self._reserved) >= self.depth > 0:
                    turn.cluster.notice(
                        f"more than {self.depth} jobs wait, and only those are planned; "
                        "depth=0 plans all"
                    )
                    break
                self._place(entry, profile, turn)
        self._follow_up(turn, resize)

    def _profile(self, turn: Turn, reserved: dict[Entry, tuple[float, Counts]]) -> Profile:
        changes = [(hold.end, hold.counts) for hold in turn.ledger.holds]
        for entry, (start, counts) in reserved.items():
            changes += [(start, [-count for count in counts]), (start + entry.estimate, counts)]
        return Profile(turn.site, turn.now, turn.free, changes)

    def _place(self, entry: Entry, profile: Profile, turn: Turn) -> None:
        if not turn.may_run(entry) or (entry.shares_node and turn.try_join(entry)):
            return
        start, counts = profile.earliest(entry)
        if start == turn.now and turn.try_start(entry):
            return
        if not turn.may_run(entry, later=True):
            return
        profile.commit(counts, start, start + entry.estimate)
        self._keep(entry, start, counts, turn)

    def _keep(self, entry: Entry, start: float, counts: Counts, turn: Turn) -> None:
        self._reserved[entry] = start, counts
        turn.is_blocked = True
        turn.plan_for(entry, start)

    def _follow_up(self, turn: Turn, resize: NoResize) -> None:
        if not self._reserved:
            return
        first = min(self._reserved, key=lambda entry: (self._reserved[entry][0], entry.id))
        start, counts = self._reserved[first]
        # A reservation can be left at a time at which no job is planned to end any more.
        is_at_an_end = any(abs(hold.end - start) <= slack(start) for hold in turn.ledger.holds)
        if not is_at_an_end and turn.now + slack(turn.now) < start < math.inf:
            turn.cluster.wake_at(start)
        assert isinstance(turn.guard, Profile)
        turn.guard.release(counts, start, start + first.estimate)
        resize.make_room(first, turn)
        if first in turn.started:
            del self._reserved[first]
        else:
            turn.guard.commit(counts, start, start + first.estimate)
