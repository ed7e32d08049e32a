"""The resources of a node in a platform that we generate."""

from __future__ import annotations

from typing import NamedTuple

from elastisim_py.formats.units import size_text
from elastisim_py.model.request import Named, plain_numbers


class NodeKind(NamedTuple):
    """What is 0 or empty is left unstated. `memory` is in bytes."""

    cores: int = 0
    gpus: int = 0
    memory: float = 0.0
    gpu_type: str = ""
    features: tuple[str, ...] = ()
    counts: Named = ()

    def attributes(self) -> dict[str, str]:
        """Those of its `<host>` or `<cluster>`."""
        return {"core": str(self.cores)} if self.cores else {}

    def properties(self) -> dict[str, str]:
        """With assumed speeds for its GPUs."""
        stated = {"memory": size_text(self.memory)} if self.memory else {}
        if self.gpus:
            stated.update(num_gpus=str(self.gpus), flops_per_gpu="15Tf", gpu_to_gpu_bw="50GBps")
        if self.gpus and self.gpu_type:
            stated["gpu_type"] = self.gpu_type
        if self.features:
            stated["features"] = ",".join(self.features)
        return stated | {name: str(count) for name, count in plain_numbers(self.counts).items()}
