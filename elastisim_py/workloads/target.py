"""The machine that a workload is made ready for."""

from __future__ import annotations

import math
from collections.abc import Mapping

from msgspec import Struct, field

from elastisim_py.model.site_rules import Partition, expand_hosts

TOO_WIDE = "it needs more than the machine has"


class Target(Struct, frozen=True, kw_only=True):
    """`nodes` is None if the workload is to decide. `gpus` has each node's, by its name.

    It is empty if the machine will get the GPUs that the jobs need. With `narrows_jobs`, a job that
    is wider than the machine is kept, for shaping.
    """

    nodes: int | None = None
    gpus: Mapping[str, int] = field(default_factory=dict)
    partitions: tuple[Partition, ...] = ()
    narrows_jobs: bool = False

    @property
    def gpus_per_node(self) -> int | None:
        return max(self.gpus.values(), default=None)

    def nodes_with(self, gpus: float, host_lists: tuple[str, ...] = ()) -> float:
        """How many of the listed nodes, or of all, have so many GPUs. Raises ValueError."""
        names = {name for hosts in host_lists for name in expand_hosts(hosts)} or self.gpus
        if not names:
            return self.nodes or math.inf
        return sum(self.gpus.get(name, gpus) >= gpus for name in names)
