"""One call of a policy: the moves that its parts can make, each booked and passed to the job."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from elastisim_py.scheduling import Cluster, JobState
from elastisim_py.scheduling.policies.entry import Entry
from elastisim_py.scheduling.policies.gates import Gate
from elastisim_py.scheduling.policies.ledger import Ledger
from elastisim_py.scheduling.policies.placements import LowestIds
from elastisim_py.scheduling.policies.site import Counts, slack, take_in_order


class Guard:
    """Protects reservations from whatever else takes nodes. This one has none to protect."""

    def grant(self, offer: Counts, wanted: int, since: float, until: float) -> Counts:
        """Up to `wanted` of the offered nodes, which may be held between the two times."""
        return take_in_order(offer, wanted)

    def would_grant(self, offer: Counts, wanted: int, since: float, until: float) -> bool:
        """The same for nodes that shrinking jobs have yet to free."""
        return sum(self.grant(offer, wanted, since, until)) == wanted

    def commit(self, counts: Counts, since: float, until: float) -> None:
        """Those nodes are now taken."""


class Turn:
    """`asking` is the job that stands at a stop, so that a decision on it takes effect at once.

    `requesting` is that job if it asks for a size. `is_blocked` says that a job has to wait.
    `is_routine` says that the call tells only of a scheduling point or a reconfiguration.
    """

    def __init__(
        self,
        now: float,
        cluster: Cluster,
        ledger: Ledger,
        placement: LowestIds,
        gate: Gate,
        asking: Entry | None,
    ) -> None:
        self.now = now
        self.cluster = cluster
        self.ledger = ledger
        self.site = ledger.site
        self.gate = gate
        self.asking = asking
        self.guard = Guard()
        self.started: list[Entry] = []
        self.promised: list[Entry] = []
        self.is_blocked = False
        self.is_routine = False
        self.requesting: Entry | None = None
        self._placement = placement
        self._resizable: list[Entry] | None = None
        self._kept = [0] * len(ledger.free)
        self._planned: dict[tuple[str, str], list[float]] = {}

    @property
    def free(self) -> Counts:
        """The free nodes that are not kept for a waiting job."""
        if not self.promised:
            return list(map(len, self.ledger.free))
        pairs = zip(self.ledger.free, self._kept, strict=True)
        return [max(0, len(free) - kept) for free, kept in pairs]

    def supply(self, classes: Sequence[int]) -> int:
        """The nodes that are free or about to be dropped, and not kept for a waiting job."""
        ledger = self.ledger
        return sum(len(ledger.free[c]) + ledger.coming[c] - self._kept[c] for c in classes)

    def classes_for(self, entry: Entry) -> Sequence[int]:
        if not self.site.window_ends:
            return entry.classes
        return self.site.usable(entry.classes, self.now, self.end_of(entry))

    def end_of(self, entry: Entry) -> float:
        hold = self.ledger.hold_of.get(entry)
        return hold.end if hold else self.now + entry.estimate

    def candidates(self, queue: Iterable[Entry]) -> Iterable[Entry]:
        """The queue without the users at their limit, whose jobs can be most of it."""
        full = self.ledger.at_limit
        has_limits = any(partition.max_running_jobs_per_user for partition in self.site.partitions)
        return (entry for entry in queue if entry.account not in full) if has_limits else queue

    def may_run(self, entry: Entry, *, later: bool = False) -> bool:
        """Jobs that are planned to start before this one would end count for the user's limit."""
        if limit := entry.partition.max_running_jobs_per_user:
            end = math.inf if later else self.end_of(entry) - slack(self.end_of(entry))
            planned = sum(start < end for start in self._planned.get(entry.account, ()))
            if self.ledger.running[entry.account] + planned >= limit:
                return False
        return self.gate.allows(entry)

    def plan_for(self, entry: Entry, start: float) -> None:
        self._planned.setdefault(entry.account, []).append(start)

    def may_be_promised(self, entry: Entry, count: int) -> bool:
        """Whether the job could have so many nodes, were they free, and harm no reservation."""
        classes = self.classes_for(entry)
        offer = [count * (number in classes) for number in range(len(self._kept))]
        return self.guard.would_grant(offer, count, self.now, self.end_of(entry))

    def keep_for(self, entry: Entry, count: int) -> None:
        counts = [0] * len(self._kept)
        for number in self.classes_for(entry):
            counts[number] = min(count - sum(counts), self.supply([number]))
            self._kept[number] += counts[number]
        self.guard.commit(counts, self.now, self.end_of(entry))
        self.promised.append(entry)
        self.plan_for(entry, self.now)

    def try_start(self, entry: Entry) -> bool:
        if entry.shares_node and self.try_join(entry):
            return True
        counts = self._grant(entry, entry.start_most)
        if sum(counts) < entry.start_least:
            return False
        self._start(entry, self._pick(entry, counts))
        return True

    def try_join(self, entry: Entry) -> bool:
        """Starts a job on the fullest shared node that has enough GPUs left."""
        until, classes, site = self.end_of(entry), self.classes_for(entry), self.site
        fitting = []
        for node, hold in self.ledger.shared.items():
            left = site.nodes[node].num_gpus - sum(other.gpus for other in hold.ends)
            if left >= entry.gpus and site.class_of[node] in classes:
                fitting.append((left, node))
        for _, node in sorted(fitting):
            hold = self.ledger.shared[node]
            if until > hold.end:
                if not any(self.guard.grant(hold.counts, 1, hold.end, until)):
                    continue
                self.guard.commit(hold.counts, hold.end, until)
            self._start(entry, [node])
            return True
        return False

    def room_for(self, entry: Entry) -> int:
        """How many nodes the job could be given now."""
        return sum(self._grant(entry, entry.most - entry.size))

    def grow(self, entry: Entry, wanted: int) -> int:
        """Returns how many nodes it got."""
        counts = self._grant(entry, wanted)
        if not any(counts) or not self.gate.allows(entry):
            return 0
        nodes = self._pick(entry, counts)
        self.ledger.grow(entry, nodes)
        entry.job.assign(map(self.site.nodes.__getitem__, nodes))
        self.gate.passed(entry)
        self._note_resize(entry)
        return len(nodes)

    def own_nodes(self, entry: Entry, classes: Sequence[int]) -> list[int]:
        if len(classes) == len(self.site.classes):
            return entry.nodes
        return [node for node in entry.nodes if self.site.class_of[node] in classes]

    def shrink(self, entry: Entry, count: int, classes: Sequence[int]) -> None:
        """Takes back first what the job has only reserved."""
        own = self.own_nodes(entry, classes)
        nodes = sorted(entry.adding.intersection(own), reverse=True)[:count] if entry.adding else []
        if len(nodes) < count:
            held = [node for node in own if node not in entry.adding] if entry.adding else own
            nodes += self._placement.give_up(held, count - len(nodes), entry, self.site.nodes)
        self.ledger.shrink(entry, nodes)
        entry.job.remove(map(self.site.nodes.__getitem__, nodes))
        self._note_resize(entry)

    def will_stop_again(self, entry: Entry) -> bool:
        job = entry.job
        return entry is self.asking or job.completed_phases < job.last_scheduling_point

    def resizable(self) -> list[Entry]:
        """The malleable jobs that ran before this call, but for one that asks for a size."""
        if self._resizable is None:
            running, pending = self.ledger.malleable.values(), JobState.PENDING
            self._resizable = [
                e for e in running if e.job.state is not pending and e is not self.requesting
            ]
        return self._resizable

    def _note_resize(self, entry: Entry) -> None:
        if entry is self.asking:
            self.ledger.pass_stop(entry)
        elif entry.job.state is JobState.IN_RECONFIGURATION:
            entry.replanned_at = entry.job.completed_phases

    def _grant(self, entry: Entry, wanted: int) -> Counts:
        offer, classes = self.free, self.classes_for(entry)
        if len(classes) < len(offer):
            offer = [count * (number in classes) for number, count in enumerate(offer)]
        return self.guard.grant(offer, wanted, self.now, self.end_of(entry))

    def _pick(self, entry: Entry, counts: Counts) -> list[int]:
        self.guard.commit(counts, self.now, self.end_of(entry))
        nodes: list[int] = []
        for free, count in zip(self.ledger.free, counts, strict=True):
            nodes += self._placement.choose(free, count, entry, self.site.nodes) if count else ()
        return nodes

    def _start(self, entry: Entry, nodes: list[int]) -> None:
        self.ledger.start(entry, nodes, self.now)
        entry.job.assign(map(self.site.nodes.__getitem__, nodes))
        entry.job.assign_num_gpus_per_node(entry.gpus)
        self.gate.passed(entry)
        self.started.append(entry)
