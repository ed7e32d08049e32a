"""A job's ranks on their nodes, grouped into cohorts that act in step."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import final

from elastisim_py.core.job import Job
from elastisim_py.model.application import Application
from elastisim_py.model.inventory import ALONE
from elastisim_py.model.job import JobSpec
from elastisim_py.model.nodes import Allocation, NodeList
from elastisim_py.model.patterns import Shares
from elastisim_py.model.platform import Host
from elastisim_py.model.scope import Scope, Size
from elastisim_py.model.tasks import Resource
from elastisim_py.resources.demands import Cores, Tenant
from elastisim_py.resources.machine import Machine
from elastisim_py.resources.work_clock import WorkClock


@final
class Cohort:
    """Ranks that do the same at the same time, whatever the amounts. `host` is the first one's.

    Each computes on so many `cores` and `gpus`. `speed` is that of those cores together, at the
    frequency 1.
    """

    def __init__(
        self, ranks: Sequence[int], nodes: NodeList, host: Host, cores: float, gpus: float
    ) -> None:
        self.ranks = ranks
        self.nodes = nodes
        self.host = host
        self.cores = cores
        self.gpus = gpus
        self.speed: float = host.hardware.speed * cores


@final
class RankLayout:
    """Which rank of a job is on which node, and in which cohort.

    `shared` says which resources are not the job's own, and why. `apart`, if given, keeps nodes for
    which it differs in different cohorts.

    `frequency` and `slowdown` are the job's, as far as the ranks have taken them on. They have done
    so `speed_changes` times, last at the time `speed_changed_at` of their clock.
    """

    def __init__(
        self,
        machine: Machine,
        job: Job,
        allocation: Allocation,
        apart: Callable[[int], Hashable] | None = None,
    ) -> None:
        self.machine = machine
        self.job: int = job.id
        self.spec: JobSpec = job.spec
        self.frequency: float = job.frequency
        self.slowdown: float = job.slowdown
        self.speed_changes = 0
        self.speed_changed_at = -1.0
        self.allocation = allocation
        self.nodes = allocation.nodes
        self.size = Size.of(allocation)
        self._hosts: list[Host] = []
        self.tenant = self._new_tenant()
        application: Application = self.spec.application
        self.shared = machine.shared_resources(application, self.nodes, self.tenant)
        self.cohorts = self._form_cohorts(application, apart)

    def _new_tenant(self) -> Tenant:
        tenant, shares = Tenant(self.job, WorkClock(self.machine.kernel)), self.allocation.shares
        if shares is not None:
            tenant.shares_nodes = shares[0].amounts[0] != ALONE
            is_unbooked = self.spec.resources is None
            tenant.oversubscribes = is_unbooked and self.machine.allows_oversubscription
            if self.machine.uses_simgrid:
                for host, share in zip(self.hosts, shares, strict=True):
                    used = share.cores or 1.0
                    has_all = not (share.cores or tenant.shares_nodes)
                    held = float(host.hardware.cores) if has_all else used
                    tenant.cores[host.name] = Cores(held, used)
        return tenant

    def _form_cohorts(
        self, application: Application, apart: Callable[[int], Hashable] | None
    ) -> list[Cohort]:
        machine = self.machine
        # All ranks meet before they communicate, so a shared network alone splits no cohort.
        is_contended = any(
            resource is not Resource.NETWORK and resource in application.resources
            for resource in self.shared
        )
        if is_contended or not machine.shortcuts:
            return self._cohorts_by(range(self.nodes.size))
        columns: list[list[Hashable]] = [
            [shares.role(rank) for rank in range(self.nodes.size)]
            for shares in application.uneven_shares
        ]
        if not machine.is_uniform:
            columns.append([machine.kinds[node] for node in self.nodes.numbers()])
        if self.allocation.shares is not None:
            columns.append([(share.cores, share.gpus) for share in self.allocation.shares])
        if apart is not None:
            columns.append([apart(node) for node in self.nodes.numbers()])
        if columns:
            return self._cohorts_by(list(zip(*columns, strict=True)))
        return [self._cohort(range(self.nodes.size), self.nodes)]

    def _cohorts_by(self, keys: Sequence[Hashable]) -> list[Cohort]:
        groups: dict[Hashable, list[int]] = {}
        for rank, key in enumerate(keys):
            groups.setdefault(key, []).append(rank)
        numbers = self.nodes.numbers()
        return [
            self._cohort(ranks, NodeList.of([numbers[rank] for rank in ranks]))
            for ranks in groups.values()
        ]

    def _cohort(self, ranks: Sequence[int], nodes: NodeList) -> Cohort:
        host, shares = self.machine.hosts[nodes.first], self.allocation.shares
        gpus = float(self.allocation.gpus) if shares is None else shares[ranks[0]].gpus
        return Cohort(ranks, nodes, host, self.cores_of(ranks[0]), gpus)

    def cores_of(self, rank: int) -> float:
        """The cores that a rank computes on: one, unless its job asked for a number."""
        shares = self.allocation.shares
        return 1.0 if shares is None else shares[rank].cores or 1.0

    def speeds(self) -> list[float]:
        """The flop/s of each rank, at the present frequency."""
        return [
            host.hardware.speed * self.cores_of(rank) * self.frequency_on(host)
            for rank, host in enumerate(self.hosts)
        ]

    def frequency_on(self, host: Host) -> float:
        """The part of their speed at which the job's cores on that node run."""
        power = host.hardware.power
        if self.frequency == 1 or power is None:
            return 1.0
        return power.pstate(self.frequency).frequency

    @property
    def hosts(self) -> list[Host]:
        """By rank."""
        if not self._hosts:
            self._hosts = self.machine.hosts_of(self.nodes)
        return self._hosts

    def amounts(self, shares: Shares | None, scope: Scope, by: Resource | None) -> list[float]:
        """What each rank of each cohort gets. A total is divided `by` cores or GPUs, or equally."""
        if shares is None:
            return [0.0] * len(self.cohorts)
        if by is not None and shares.is_total and self.allocation.shares is not None:
            total = shares.of([0], 1, scope)[0]
            if by is Resource.GPU:
                return [total * cohort.gpus / self.size.gpus for cohort in self.cohorts]
            return [total * cohort.cores / self.size.cores for cohort in self.cohorts]
        return shares.of([cohort.ranks[0] for cohort in self.cohorts], self.nodes.size, scope)
