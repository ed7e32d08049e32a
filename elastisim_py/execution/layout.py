"""A job's ranks on their nodes, grouped into cohorts that act in step."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import final

from elastisim_py.model.application import Application
from elastisim_py.model.nodes import Allocation, NodeList
from elastisim_py.model.patterns import Shares
from elastisim_py.model.platform import Host
from elastisim_py.model.scope import Scope
from elastisim_py.model.tasks import Resource
from elastisim_py.resources.demands import Tenant
from elastisim_py.resources.machine import Machine


@final
class Cohort:
    """Ranks that do the same at the same time, whatever the amounts. `host` is the first one's."""

    def __init__(self, ranks: Sequence[int], nodes: NodeList, host: Host) -> None:
        self.ranks = ranks
        self.nodes = nodes
        self.host = host


@final
class RankLayout:
    """Which rank of a job is on which node, and in which cohort.

    `shared` says which resources are not the job's own, and why. `apart`, if given, keeps nodes for
    which it differs in different cohorts.
    """

    def __init__(
        self,
        machine: Machine,
        job: int,
        application: Application,
        allocation: Allocation,
        apart: Callable[[int], Hashable] | None = None,
    ) -> None:
        self.machine = machine
        self.job = job
        self.tenant = Tenant(job)
        self.nodes = allocation.nodes
        self.gpus = allocation.gpus
        self.shared = machine.shared_resources(application, self.nodes)
        self._hosts: list[Host] = []
        self.cohorts = self._form_cohorts(application, apart)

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
        if apart is not None:
            columns.append([apart(node) for node in self.nodes.numbers()])
        if columns:
            return self._cohorts_by(list(zip(*columns, strict=True)))
        return [Cohort(range(self.nodes.size), self.nodes, machine.hosts[self.nodes.first])]

    def _cohorts_by(self, keys: Sequence[Hashable]) -> list[Cohort]:
        groups: dict[Hashable, list[int]] = {}
        for rank, key in enumerate(keys):
            groups.setdefault(key, []).append(rank)
        numbers = self.nodes.numbers()
        return [
            Cohort(ranks, NodeList.of([numbers[rank] for rank in ranks]), self.hosts[ranks[0]])
            for ranks in groups.values()
        ]

    @property
    def hosts(self) -> list[Host]:
        """By rank."""
        if not self._hosts:
            self._hosts = self.machine.hosts_of(self.nodes)
        return self._hosts

    def amounts(self, shares: Shares | None, scope: Scope) -> list[float]:
        """What each rank of each cohort gets."""
        if shares is None:
            return [0.0] * len(self.cohorts)
        return shares.of([cohort.ranks[0] for cohort in self.cohorts], self.nodes.size, scope)
