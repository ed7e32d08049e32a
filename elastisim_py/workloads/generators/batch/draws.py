"""Random numbers for the jobs of one workload."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from elastisim_py.formats.fields import Fields
from elastisim_py.workloads.distributions import Floats, read_distribution


class Draws(NamedTuple):
    """Each quantity has a stream of its own, so changing one leaves the others as they were."""

    spec: Fields
    seed: int
    jobs: int

    def stream(self, name: str) -> np.random.Generator:
        return np.random.default_rng(list(f"{name} {self.seed}".encode()))

    def column(self, key: str, otherwise: Floats | float | None = None) -> Floats:
        """A value for each job, from the distribution that the spec gives under `key`."""
        if otherwise is None or self.spec.has(key):
            return read_distribution(self.spec, key).sample(self.stream(key), self.jobs)
        return np.full(self.jobs, otherwise, float)


class Basis(NamedTuple):
    """What a preset or a log contributes. The spec's own keys come before it.

    `cycle` has the relative rate of arrivals in each hour, and `gaps` leave it out. A limit of 0
    is the job's run time.
    """

    nodes: int | None = None
    unit: str = "node"
    sizes: Floats | None = None
    run_times: Floats | None = None
    gpus_per_node: Floats | float = 0.0
    limits: Floats | None = None
    users: list[str] | None = None
    gaps: Floats | None = None
    cycle: Floats | None = None
    notes: tuple[str, ...] = ()
