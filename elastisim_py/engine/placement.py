"""A job's ranks on their nodes, grouped into cohorts that act in step."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from elastisim_py.engine.machine import Machine
from elastisim_py.model.application import Application
from elastisim_py.model.patterns import Shares
from elastisim_py.model.platform import Host
from elastisim_py.model.scope import Scope
from elastisim_py.model.tasks import Resource


class Cohort(NamedTuple):
    """Ranks that do the same at the same time, whatever the amounts. `host` is the first one's."""

    ranks: Sequence[int]
    nodes: Sequence[int]
    host: Host


class Placement:
    """`apart`, if given, keeps ranks for which it differs in different cohorts."""

    def __init__(
        self,
        machine: Machine,
        job: int,
        application: Application,
        nodes: Sequence[int],
        gpus: int,
        apart: Callable[[int], Hashable] | None = None,
    ) -> None:
        self.machine = machine
        self.job = job
        self.nodes = nodes
        self.gpus = gpus
        self.shared = machine.shared_resources(application, nodes)
        self.cohorts = [
            Cohort(ranks, own := self._nodes_of(ranks), machine.hosts[own[0]])
            for ranks in self._group_ranks(application, apart)
        ]

    def _nodes_of(self, ranks: Sequence[int]) -> Sequence[int]:
        return self.nodes if len(ranks) == len(self.nodes) else [self.nodes[r] for r in ranks]

    def _group_ranks(
        self, application: Application, apart: Callable[[int], Hashable] | None
    ) -> list[Sequence[int]]:
        machine, ranks = self.machine, range(len(self.nodes))
        # Ranks meet for their traffic, so a shared network alone does not part them.
        contended = (application.resources - {Resource.NETWORK}).intersection(self.shared)
        if contended or not machine.shortcuts:
            return [[rank] for rank in ranks]
        keys: list[Callable[[int], Hashable]] = [
            shares.role for shares in application.uneven_shares
        ]
        if not machine.is_uniform and len(set(map(machine.kinds.__getitem__, self.nodes))) > 1:
            keys.append(lambda rank: machine.kinds[self.nodes[rank]])
        if apart:
            keys.append(apart)
        if not keys:
            return [ranks]
        groups: dict[Hashable, list[int]] = {}
        for rank, key in enumerate(zip(*(map(key, ranks) for key in keys), strict=True)):
            groups.setdefault(key, []).append(rank)
        return list(groups.values())

    @cached_property
    def hosts(self) -> list[Host]:
        return list(map(self.machine.hosts.__getitem__, self.nodes))

    def amounts(self, shares: Shares | None, scope: Scope) -> list[float]:
        """What each rank of each cohort gets."""
        if shares is None:
            return [0.0] * len(self.cohorts)
        return shares.of([cohort.ranks[0] for cohort in self.cohorts], len(self.nodes), scope)
