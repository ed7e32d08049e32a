"""The machine that a workload is made ready for."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping

from msgspec import Struct, field

from elastisim_py.model.inventory import Inventory
from elastisim_py.model.platform import Hardware
from elastisim_py.model.request import Request
from elastisim_py.model.site_rules import Partition, expand_hosts

TOO_WIDE = "it needs more than the machine has"


class Target(Struct, frozen=True, kw_only=True):
    """`nodes` is None if the workload is to decide. `gpus` has each node's, by its name.

    It is empty if the machine will get the GPUs that the jobs need. With `narrows_jobs`, a job that
    is wider than the machine is kept, for shaping.

    For shared nodes, `hardware` has each node's, by its name. Without it, `per_node` is what the
    options state of a node. `cluster` has the cluster's own resources.
    """

    nodes: int | None = None
    gpus: Mapping[str, int] = field(default_factory=dict)
    partitions: tuple[Partition, ...] = ()
    narrows_jobs: bool = False
    hardware: Mapping[str, Hardware] = field(default_factory=dict)
    per_node: Mapping[str, float] = field(default_factory=dict)
    cluster: Mapping[str, float] = field(default_factory=dict)
    shares_nodes: bool = True
    counts_memory: bool = True
    node_mtbf: float = 0.0  # 0 if unknown

    @property
    def gpus_per_node(self) -> int | None:
        return max(self.gpus.values(), default=None)

    def nodes_with(self, gpus: float, host_lists: tuple[str, ...] = ()) -> float:
        """How many of the listed nodes, or of all, have so many GPUs. Raises ValueError."""
        names = {name for hosts in host_lists for name in expand_hosts(hosts)} or self.gpus
        if not names:
            return self.nodes or math.inf
        return sum(self.gpus.get(name, gpus) >= gpus for name in names)


def mean_node(counts: Counter[Hardware]) -> dict[str, float]:
    """A machine's resources over its number of nodes. `counts` has the nodes of each kind."""
    totals: dict[str, float] = {}
    for kind, count in counts.items():
        for name, amount in kind.resources().items():
            totals[name] = totals.get(name, 0.0) + amount * count
    return {name: total / counts.total() for name, total in totals.items()}


class Room:
    """What an empty machine can hold. `counts` has its nodes of each kind."""

    def __init__(self, counts: Counter[Hardware], cluster: Mapping[str, float]) -> None:
        self._counts = counts
        self._inventory = Inventory(list(counts), cluster, splits_gpus=True)

    def holds(self, request: Request, least: int, most: int) -> bool:
        """Whether a job fits on some number of nodes within these bounds."""
        nodes = sum(count for _, count in self._rooms(request))
        return max(least, self.fewest_nodes(request)) <= min(most, nodes)

    def fewest_nodes(self, request: Request) -> int:
        """More than the machine has, if that is not enough."""
        nodes, left = 0, request.tasks or 1
        for room, count in self._rooms(request):
            if left <= room * count:
                return nodes + math.ceil(left / room)
            nodes, left = nodes + count, left - room * count
        return self._counts.total() + 1

    def _rooms(self, request: Request) -> list[tuple[int, int]]:
        """The tasks that a node of each kind takes, most first, and the number of such nodes."""
        inventory = self._inventory
        need = inventory.need(request, 0)
        if need.lack_in_cluster(inventory.cluster):
            return []
        kinds = zip(self._counts.items(), inventory.capacities, strict=True)
        rooms = [(need.room(has), count) for (kind, count), has in kinds if not need.mismatch(kind)]
        return sorted((pair for pair in rooms if pair[0]), reverse=True)
