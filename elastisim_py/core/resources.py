"""What is free of each resource, on each node and in the cluster."""

from __future__ import annotations

from typing import final

from elastisim_py.core.job import Job
from elastisim_py.model.inventory import Inventory, Need, add, subtract
from elastisim_py.model.nodes import Allocation, Amounts


@final
class FreeResources:
    """The books of a run in which jobs ask for `resources`.

    With `oversubscription`, the jobs that ask for none are not in them.
    """

    def __init__(self, inventory: Inventory, *, oversubscription: bool) -> None:
        self.inventory = inventory
        self.on_node: list[Amounts] = [capacity.copy() for capacity in inventory.capacities]
        self.in_cluster: Amounts = inventory.cluster.copy()
        self._oversubscription = oversubscription
        self._held: dict[int, dict[int, Amounts]] = {}  # by job and node

    def need_of(self, job: Job, gpus: int) -> Need:
        return self.inventory.need(self.inventory.request_of(job.spec), gpus)

    def open_to(self, job: Job, node: int) -> Amounts:
        """What is free on a node, or the job's own. Do not change it."""
        if not self._is_booked(job):
            return self.inventory.capacities[node]
        held = self._held.get(job.id)
        if held is None or node not in held:
            return self.on_node[node]
        amounts = self.on_node[node].copy()
        add(amounts, held[node])
        return amounts

    def book(self, job: Job) -> None:
        """From now on the job holds its allocation, and also what its plan adds.

        A suspended job holds all but its cores and GPUs.
        """
        self.release(job)
        if not self._is_booked(job):
            return
        held = self._held[job.id] = _by_node(job.allocation)
        if job.is_suspended:
            for node, amounts in held.items():
                held[node] = self.inventory.kept_in_suspension(amounts)
        elif job.plan is not None:
            for node, planned in _by_node(job.plan.allocation).items():
                present = held.get(node, planned)
                held[node] = planned if present is planned else list(map(max, present, planned))
        for node, amounts in held.items():
            subtract(self.on_node[node], amounts)
        if self.in_cluster:
            subtract(self.in_cluster, self.need_of(job, 0).of_cluster)

    def release(self, job: Job) -> None:
        held = self._held.pop(job.id, None)
        if held is not None:
            for node, amounts in held.items():
                add(self.on_node[node], amounts)
            if self.in_cluster:
                add(self.in_cluster, self.need_of(job, 0).of_cluster)

    def _is_booked(self, job: Job) -> bool:
        return not self._oversubscription or job.spec.resources is not None


def _by_node(allocation: Allocation) -> dict[int, Amounts]:
    shares = allocation.shares or []
    return {node: shares[rank].amounts for rank, node in enumerate(allocation.nodes.numbers())}
