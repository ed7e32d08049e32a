"""The room that pre-emption would make on shared nodes."""

from __future__ import annotations

from typing import final

from elastisim_py.model.inventory import Inventory, add, covers, subtract
from elastisim_py.model.nodes import Amounts
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.rooms import FreeRoom, Supply
from elastisim_py.policies.scheduling_pass import Vacancy
from elastisim_py.policies.shared_reservations import need_of, supply_for
from elastisim_py.policies.site import Classes, Site


@final
class SharedVacancy(Vacancy):
    """A waiting job looks at its classes of nodes, and a suspended one at its own nodes."""

    def __init__(
        self,
        job: QueuedJob,
        inventory: Inventory,
        free: FreeRoom,
        cluster: Amounts,
        *,
        suspends: bool,
    ) -> None:
        self._job = job
        self._inventory = inventory
        self._free = free
        self._cluster = cluster.copy()
        self._suspends = suspends
        self._supply = Supply(job.size, job.size, 0) if job.is_suspended else supply_for(job)
        self._then: dict[int, Amounts] = {}  # what would be free, by node
        self._site: Site | None = None
        self._classes: Classes = ()

    def look_at_classes(self, site: Site, classes: Classes) -> None:
        self._site, self._classes = site, classes
        for number in classes:
            tree, position = self._free.trees[number], -1
            while (position := tree.next_with_room(need_of(self._job), position + 1)) >= 0:
                node = tree.nodes[position]
                self._supply.change(0, self._room(node, self._free.on_node[node]))

    def look_at_own(self, node: int, extra: Amounts) -> None:
        then = self._then[node] = self._free.on_node[node].copy()
        add(then, extra)
        self._supply.change(0, self._room(node, then))

    def count(self, victim: QueuedJob, sign: int) -> None:
        change = add if sign > 0 else subtract
        if not self._suspends:
            change(self._cluster, need_of(victim).of_cluster)
        for node, share in victim.shares.items():
            if node not in self._then:
                if self._site is None or self._site.class_of(node) not in self._classes:
                    continue
                self._then[node] = self._free.on_node[node].copy()
            then, freed = self._then[node], share.amounts
            before = self._room(node, then)
            change(then, self._inventory.freed_in_suspension(freed) if self._suspends else freed)
            self._supply.change(before, self._room(node, then))

    def is_enough(self) -> bool:
        job = self._job
        has_its_counts = job.is_suspended or covers(self._cluster, need_of(job).of_cluster)
        return has_its_counts and self._supply.is_enough()

    def _room(self, node: int, free: Amounts) -> int:
        job = self._job
        if job.is_suspended:
            return int(covers(free, self._inventory.freed_in_suspension(job.shares[node].amounts)))
        return need_of(job).room(free)
