"""What transfers and computations ask of links and CPUs, and who else asks for the same ones.

In SimGrid's `ptask_L07`, a parallel task is one variable, its rate, with a weight on each link and
CPU that it uses. The weights hold while a job keeps its nodes, so they are worked out once, as a
`Demand`, and stay on their constraints from the first use until the job gives the nodes up.

Most constraints can never be the limit. One is *dominated* by another if each of its users is on
the other too, with at least the same part of the capacity. The solver sees only the rest. So a
job's private links come down to one, and so do parallel links with the same users.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Final, NamedTuple, final

from mypy_extensions import i64

from elastisim_py.core.kernel import Activity, Kernel
from elastisim_py.resources.work_clock import WorkClock

Transfer = tuple[int, int, float]  # sender, receiver and bytes
RateWatcher = Callable[[float, float], None]  # gets a flow's rate, and from when it holds

_MANY_USERS: Final = 24  # too many to compare


def solvable(amount: float) -> float:
    """A solver never ends if capacity / amount overflows."""
    return max(amount, 1e-100) if amount else 0.0


@final
class Constraint:
    """A link or a CPU. `capacity` is in bytes/s or flop/s."""

    def __init__(self, name: str, capacity: float, is_fat_pipe: bool) -> None:
        self.name = name
        self.capacity = capacity
        self.is_fat_pipe = is_fat_pipe
        self.is_link = False
        self.is_shared_link = False  # known to be no single node's own
        self.is_counted = False  # in `network_activity`
        self.uses: list[Use] = []
        self.is_dominated = False
        self.user_bits: i64 = 0  # one for each user, though several may have the same
        # The solver's working values.
        self.visit: i64 = 0
        self.remaining = 0.0
        self.share = 0.0
        self.growing = 0.0


@final
class Use:
    """`count` of a demand's copies each put `weight` bytes or flops on a constraint."""

    def __init__(self, demand: Demand, constraint: Constraint, weight: float, count: int) -> None:
        self.demand = demand
        self.constraint = constraint
        self.weight = weight
        self.count = float(count)
        self.total = weight if constraint.is_fat_pipe else weight * count
        self.seconds = self.total / constraint.capacity


class Variable(Activity):
    """One run of a demand, as the solver sees it."""

    def __init__(self, kernel: Kernel, demand: Demand) -> None:
        super().__init__(kernel)
        self.demand = demand
        self.rate = 0.0
        # The solver's working values.
        self.limits: list[Use] = demand.uses
        self.increment = 0.0
        self.is_growing = False
        self.visit: i64 = 0


class Cores(NamedTuple):
    """Of one node: how many a job has, and on how many each of its computations runs."""

    held: float
    used: float


@final
class Tenant:
    """The ranks of a job on one set of nodes, as a user of links.

    `on_arrival` is called when another tenant comes onto one of its constraints. It has `cores`,
    by host, only in a run in which jobs have `resources`. If it `oversubscribes`, it has those in
    common with all others that do.
    """

    def __init__(self, job: int, clock: WorkClock) -> None:
        self.job = job
        self.clock = clock
        self.cores: dict[str, Cores] = {}
        self.shares_nodes = False
        self.oversubscribes = False
        self.demands: dict[Demand, None] = {}
        self.on_arrival: Callable[[], None] | None = None

    def withdraw_idle_demands(self) -> None:
        """They come back when they are next used."""
        for demand in list(self.demands):
            if not demand.under_way:
                demand.withdraw()


@final
class Demand:
    """One parallel task, or `copies` equal ones that start together. A rate of 1 takes a second.

    It waits for `latency`, and then moves at no more than the rate `bound`.
    """

    def __init__(self, tenant: Tenant, number: int, latency: float) -> None:
        self.tenant = tenant
        self.number = number
        self.bit: i64 = 1 << number % 60
        self.latency = latency
        self.bound = math.inf
        self.computing_time = 0.0
        self.core_seconds: list[tuple[str, float]] = []  # by host, if a meter watches
        self.copies = 1
        self.uses: list[Use] = []
        self.rate_alone = math.inf
        self.is_for_one_use = False
        self.for_simgrid: Callable[[], Any] | None = None  # if SimGrid is to run it
        self.is_placed = False
        self.under_way: i64 = 0
        self.flows: list[Variable] = []  # those past their latency
        self.shared_at = -1.0  # by its tenant's clock: when it was last in a group with others

        # The seconds that a run takes with no other job, and how many of them its placement
        # costs. `part_of_job` is the part of the job's ranks that wait for it.
        self.usual_time = 0.0
        self.placement_loss = 0.0
        self.part_of_job = 1.0
        self.has_met_other_jobs = False

        self.is_stale = True
        self._limits: list[Use] = []
        self._is_alone = True

    def add(self, constraint: Constraint, weight: float, count: int = 1) -> None:
        use = Use(self, constraint, weight, count)
        self.uses.append(use)
        self.rate_alone = min(self.rate_alone, constraint.capacity / use.total)

    def limit_to(self, rate: float) -> None:
        self.bound = min(self.bound, rate)
        self.rate_alone = min(self.rate_alone, rate)

    def multiply(self, copies: int, is_own: Callable[[Constraint], bool]) -> None:
        """Each copy has own links like those listed, and shares the others."""
        uses, self.uses, self.copies = self.uses, [], copies
        for use in uses:
            self.add(use.constraint, use.weight, 1 if is_own(use.constraint) else copies)
        self.usual_time = self.latency + self.duration

    @property
    def duration(self) -> float:
        """After the latency, if nothing else runs. Without any link or CPU, SimGrid takes none."""
        return 1 / self.rate_alone if self.uses else 0.0

    @property
    def link_seconds(self) -> float:
        """Bytes / bandwidth, summed over the links that `network_activity` counts."""
        counted = [use for use in self.uses if use.constraint.is_counted]
        return math.fsum([use.seconds * self.copies / use.count for use in counted])

    def limits(self) -> list[Use]:
        """Its uses of the constraints that are not dominated."""
        if self.is_stale:
            self._refresh()
        return self._limits

    def is_alone(self) -> bool:
        """Whether no other tenant is on any of its constraints."""
        if self.is_stale:
            self._refresh()
        return self._is_alone

    def place(self) -> None:
        """Puts it on its constraints, and tells the tenants that are there."""
        tenant = self.tenant
        self.is_placed = self.is_stale = True
        tenant.demands[self] = None
        others: dict[Tenant, None] = {}
        for use in self.uses:
            constraint = use.constraint
            constraint.is_dominated = False
            # A tenant that has company already does not fold, and need not be told.
            if constraint.uses and _has_one_tenant(constraint):
                others[constraint.uses[0].demand.tenant] = None
            for earlier in constraint.uses:
                other = earlier.demand
                other.is_stale = True
                if other.tenant.job != tenant.job:
                    other.has_met_other_jobs = self.has_met_other_jobs = True
            constraint.uses.append(use)
            constraint.user_bits |= self.bit
        if not self.is_for_one_use:
            _mark_dominated(self.uses)
        for neighbour in others:
            if neighbour is not tenant and neighbour.on_arrival is not None:
                neighbour.on_arrival()

    def withdraw(self) -> None:
        """What is dominated stays so when a user leaves."""
        self.is_placed = False
        del self.tenant.demands[self]
        for use in self.uses:
            constraint = use.constraint
            constraint.uses.remove(use)
            constraint.user_bits = 0
            for other in constraint.uses:
                other.demand.is_stale = True
                constraint.user_bits |= other.demand.bit

    def _refresh(self) -> None:
        private: Use | None = None
        candidates: list[Use] = []
        for use in self.uses:
            constraint = use.constraint
            if constraint.is_dominated:
                continue
            if len(constraint.uses) > 1 or constraint.is_fat_pipe or use.count > 1:
                candidates.append(use)
            elif private is None:
                private = use
            elif use.seconds > private.seconds:
                private.constraint.is_dominated, private = True, use
            else:
                constraint.is_dominated = True
        if private is not None:
            candidates.append(private)
        self._limits, self._is_alone = [], True
        for use in candidates:
            constraint = use.constraint
            # Whatever dominates a constraint is used by its first user, too.
            if constraint.uses[0] is use and _is_dominated_by_any(use, candidates):
                constraint.is_dominated = True
                for other in constraint.uses:
                    other.demand.is_stale = True
            else:
                self._limits.append(use)
                self._is_alone = self._is_alone and _has_one_tenant(constraint)
        self.is_stale = False


def start_together(demands: list[Demand], ranks: int) -> None:
    """Notes that a job's `ranks` run these demands side by side, and so slow each other.

    They get equal shares of a link, so a transfer ends when no other has moved more than it has.
    """
    counts: dict[Constraint, dict[float, float]] = {}  # of the transfers of each weight
    for demand in demands:
        for use in demand.uses:
            if not use.constraint.is_fat_pipe:
                by_weight = counts.setdefault(use.constraint, {})
                by_weight[use.weight] = by_weight.get(use.weight, 0.0) + use.count
    for demand in demands:
        longest = demand.duration
        for use in demand.uses:
            moved = 0.0
            for weight, count in counts.get(use.constraint, {}).items():
                moved += count * min(weight, use.weight)
            longest = max(longest, moved / use.constraint.capacity)
        demand.usual_time = demand.latency + longest
        demand.part_of_job = demand.copies / ranks


def _has_one_tenant(constraint: Constraint) -> bool:
    tenant = constraint.uses[0].demand.tenant
    return all(use.demand.tenant is tenant for use in constraint.uses)


def _mark_dominated(uses: list[Use]) -> None:
    """Compares those of the constraints that have the same users. Fat pipes have other rules."""
    tightest: dict[tuple[int, ...], list[Constraint]] = {}
    for use in uses:
        constraint = use.constraint
        if constraint.is_fat_pipe or len(constraint.uses) == 1:
            continue
        users = tuple([each.demand.number for each in constraint.uses])
        rivals = tightest.get(users)
        if rivals is None:
            tightest[users] = [constraint]
        elif any(_dominates(rival, constraint) for rival in rivals):
            constraint.is_dominated = True
        else:
            for rival in rivals:
                rival.is_dominated = _dominates(constraint, rival)
            tightest[users] = [rival for rival in rivals if not rival.is_dominated] + [constraint]


def _is_dominated_by_any(use: Use, others: list[Use]) -> bool:
    constraint = use.constraint
    if constraint.is_fat_pipe or len(constraint.uses) > _MANY_USERS:
        return False
    bits = constraint.user_bits
    for other in others:
        if other.seconds >= use.seconds and other is not use:
            rival = other.constraint
            may_dominate = rival.user_bits & bits == bits and not rival.is_dominated
            if may_dominate and not rival.is_fat_pipe and _dominates(rival, constraint):
                return True
    return False


def _dominates(one: Constraint, other: Constraint) -> bool:
    """Both list their users in the order of arrival."""
    matched = 0
    for ours in one.uses:
        theirs = other.uses[matched]
        if ours.demand is theirs.demand:
            if ours.count != theirs.count or ours.seconds < theirs.seconds:
                return False
            matched += 1
            if matched == len(other.uses):
                return True
    return False
