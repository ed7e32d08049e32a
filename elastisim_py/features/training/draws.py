"""The sizes, lengths and arrivals of training jobs: from a log, or from a stand-in for one."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from elastisim_py.formats.fields import Fields
from elastisim_py.formats.logs import read_log
from elastisim_py.model.errors import InputError
from elastisim_py.workloads.distributions import Floats, weighted
from elastisim_py.workloads.generators import Context
from elastisim_py.workloads.workload import Workload

STAND_IN = "a generated stand-in, not a real trace"

_MOST_JOBS = 1_000_000
# Rounded from Microsoft's Philly trace (Jeon et al., USENIX ATC 2019), as Pollux filtered it.
_STAND_IN_GPUS = {1: 93.2, 2: 2.2, 4: 2.3, 8: 2.0, 16: 0.2, 32: 0.1}
_STAND_IN_NARROW, _STAND_IN_WIDE = (6.7, 2.0), (9.3, 2.8)  # log(run time), under and from 4 GPUs
_STAND_IN_LONGEST = 4.6e6


class Draw(NamedTuple):
    """In the order of submission."""

    submit: Floats
    gpus: Floats
    run_time: Floats


class Source(NamedTuple):
    """The keys that all specs of training jobs have."""

    jobs: int
    nodes: int
    gpus_per_node: int
    load: float
    max_run_time: float
    log: Path | None

    @staticmethod
    def read(spec: Fields, context: Context, gpus_per_node: int) -> Source:
        """`gpus_per_node` is the default."""
        count = spec.integer("jobs", 400, least=1)
        if count > _MOST_JOBS:
            spec.refuse(f"the limit is {_MOST_JOBS:,}", "jobs")
        nodes = spec.integer("nodes", 64, least=1)
        per_node = spec.integer("gpus_per_node", gpus_per_node, least=1)
        return Source(
            count,
            context.nodes or nodes,
            context.gpus_per_node or per_node,
            spec.number("load", 0.9, least=1e-6),
            spec.number("max_run_time", math.inf, least=1),
            find(spec, "log", context) if spec.has("log") else None,
        )

    def draw(self, most_gpus: int, rng: np.random.Generator, context: Context) -> Draw:
        if self.log:
            drawn = _from_log(self.log, self.jobs, most_gpus, rng, context)
        else:
            drawn = _stand_in(self.jobs, most_gpus, rng)
        return drawn._replace(run_time=drawn.run_time.clip(max=self.max_run_time))

    def arrivals(self, draw: Draw, node_seconds: float) -> Floats:
        """The submit times, stretched so that so much work meets the `load`."""
        span = node_seconds / (self.nodes * self.load)
        since_first: Floats = draw.submit - draw.submit[0]
        return since_first * (span / since_first[-1]) if since_first[-1] else since_first

    def name(self, network: str, job: int) -> str:
        return f"{'' if self.log else 'stand-in-'}{network}-{job}"

    def workload(self, entries: list[dict[str, Any]], context: Context) -> Workload:
        origin, notes = {"drawn_from": str(self.log)}, []
        if not self.log:
            origin = {"source": f"{context.source} ({STAND_IN})"}
            notes.append(f"the jobs are {STAND_IN}; name a `log` to draw from one")
        if not entries[-1]["submit_time"]:
            notes.append("all jobs arrive at once, so `load` has no effect")
        workload = context.workload_of(entries, self.nodes, self.gpus_per_node)
        return structs.replace(workload, origin=origin, notes=tuple(notes))


def find(spec: Fields, key: str, context: Context, default: str | None = None) -> Path | None:
    """The file that a key names."""
    name = spec.text(key, default)
    return context.files.find(name, context.path, spec.place(key))


def _from_log(
    path: Path, count: int, most_gpus: int, rng: np.random.Generator, context: Context
) -> Draw:
    jobs = read_log(path).jobs
    context.files.add_hash(path)
    jobs = jobs[jobs["gpus"].between(1, most_gpus) & (jobs["run_time"] > 0)]
    if len(jobs) < count:
        found = f"{len(jobs):,} ran on 1 to {most_gpus} GPUs"
        raise InputError(f"{path}: {count:,} jobs are to be drawn, but {found}")
    drawn = jobs.iloc[np.sort(rng.choice(len(jobs), count, replace=False))]
    return Draw(*drawn[["submit", "gpus", "run_time"]].to_numpy(float).T)


def _stand_in(count: int, most_gpus: int, rng: np.random.Generator) -> Draw:
    shares = {gpus: share for gpus, share in _STAND_IN_GPUS.items() if gpus <= most_gpus}
    gpus = weighted(list(shares), list(shares.values())).sample(rng, count)
    narrow, wide = rng.lognormal(*_STAND_IN_NARROW, count), rng.lognormal(*_STAND_IN_WIDE, count)
    run_time = np.where(gpus < 4, narrow, wide).clip(max=_STAND_IN_LONGEST)
    return Draw(np.sort(rng.random(count)), gpus, run_time)
