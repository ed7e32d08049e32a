"""The machine that a workload is made ready for."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct, field

from elastisim_py.model.site_rules import Partition

TOO_WIDE = "it needs more than the machine has"


class Target(Struct, frozen=True, kw_only=True):
    """`nodes` is None if the workload is to decide. `gpu_counts` has the nodes by their GPUs.

    It is empty if the machine will get the GPUs that the jobs need. With `narrows_jobs`, a job that
    is wider than the machine is kept, for shaping.
    """

    nodes: int | None = None
    gpu_counts: Mapping[int, int] = field(default_factory=dict)
    partitions: tuple[Partition, ...] = ()
    narrows_jobs: bool = False

    @property
    def gpus_per_node(self) -> int | None:
        return max(self.gpu_counts, default=None)

    def nodes_with(self, gpus: int) -> int:
        return sum(count for has, count in self.gpu_counts.items() if has >= gpus)
