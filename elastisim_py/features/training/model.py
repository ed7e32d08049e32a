"""The parameters of `workloads/training.yaml`, and its step time in closed form.

The closed form serves searches, which need thousands of values. A test holds it to the simulator.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The machine of `--nodes N`. Times tell only the ratios of amounts to speeds, so any would serve.
GPU_SPEED = 15e12
GPU_LINK_BANDWIDTH = 50e9
NETWORK_BANDWIDTH = 12.5e9
ROUTE_LATENCY = 20e-6

LINK_RATIO = GPU_LINK_BANDWIDTH / NETWORK_BANDWIDTH


class Parameters(NamedTuple):
    """What calibration finds for one network. The application model says what each means."""

    sample_flops: float
    update_flops: float
    host_contention: float
    jitter: float
    overlap: float
    local_bytes: float
    gradient_bytes: float
    link_contention: float
    connections: float
    latency: float

    def step_time(
        self, nodes: ArrayLike, gpus_per_node: ArrayLike, batch_size: ArrayLike
    ) -> NDArray[np.float64]:
        n, g = np.asarray(nodes, float), np.asarray(gpus_per_node, float)
        slowdown = 1 + self.host_contention * (1 - 1 / g) + self.jitter * np.sqrt(np.log(n * g))
        passes = np.asarray(batch_size, float) * self.sample_flops * slowdown / GPU_SPEED

        inside = self.local_bytes * (1 - 1 / g) / GPU_LINK_BANDWIDTH
        sent = 2 * self.gradient_bytes * np.maximum(n - 1, self.connections) / n
        between = sent * g**self.link_contention / NETWORK_BANDWIDTH
        ring = np.maximum(inside, between)
        all_reduce = np.where(n == 1, inside, ring + ROUTE_LATENCY * (ring > 0))

        overlapped = np.maximum(self.overlap * passes, all_reduce)
        rest = self.latency * np.log2(n) + self.update_flops / GPU_SPEED
        return np.asarray((1 - self.overlap) * passes + overlapped + rest)


class Network(NamedTuple):
    """A calibrated network: all that a job needs to say but its epochs."""

    parameters: Parameters
    batch_size: float
    batches: float
    training_bytes: float = 0.0
    validation_bytes: float = 0.0
    link_ratio: float = LINK_RATIO

    def arguments(self) -> dict[str, float]:
        sizes = self._asdict()
        del sizes["parameters"]
        return sizes | self.parameters._asdict()

    def epoch_time(self, nodes: ArrayLike, gpus_per_node: ArrayLike) -> NDArray[np.float64]:
        steps = np.ceil(self.batches / np.multiply(nodes, gpus_per_node))
        return np.asarray(steps * self.parameters.step_time(nodes, gpus_per_node, self.batch_size))
