"""The mix of job types."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
from msgspec import structs

from elastisim_py.model.application import Application
from elastisim_py.model.errors import InputError
from elastisim_py.model.job import JobSpec, JobType
from elastisim_py.workloads.elasticity import make_flexible
from elastisim_py.workloads.generators.batch.draws import Draws
from elastisim_py.workloads.replay import application_of
from elastisim_py.workloads.workload import Workload

_SCALING_KEYS = (
    *("min_factor", "max_factor", "preferred_factor", "serial_fraction", "efficiency"),
    *("point_interval", "resize_cost"),
)


def mix_types(workload: Workload, draws: Draws) -> Workload:
    """Jobs that make requests start out as malleable ones, whose scaling they keep."""
    spec = draws.spec
    shares = _read_shares(draws)
    scaling: dict[str, Any] = {key: spec.number(key) for key in _SCALING_KEYS if spec.has(key)}
    evolving, adaptive = shares[JobType.EVOLVING], shares[JobType.ADAPTIVE]
    resizable = shares[JobType.MALLEABLE] + evolving + adaptive
    try:
        mixed = make_flexible(
            workload,
            malleable=resizable,
            moldable=shares[JobType.MOLDABLE],
            seed=draws.seed,
            **scaling,
        )
    except InputError as error:
        for problem in error.problems:
            spec.refuse(problem)
        return workload
    jobs, rng = mixed.jobs, draws.stream("types")
    malleable = [job.position for job in jobs if job.type is JobType.MALLEABLE]
    counts = np.diff(np.round(np.array([0, evolving, evolving + adaptive]) * len(jobs)))
    types = [JobType.EVOLVING] * int(counts[0]) + [JobType.ADAPTIVE] * int(counts[1])
    with_request = cache(_with_request)
    for position, job_type in zip(rng.permutation(malleable), types, strict=False):
        job = jobs[position]
        wanted = rng.integers(job.num_nodes_min, job.num_nodes_max, endpoint=True)
        jobs[position] = _requesting(job, job_type, with_request(job.application), int(wanted))
    return structs.replace(workload, jobs=jobs)


def _read_shares(draws: Draws) -> dict[JobType, float]:
    fields = draws.spec.child("types")
    if fields is None:
        return dict.fromkeys(JobType, 0.0)
    shares = {job_type: fields.number(job_type.name.lower(), 0.0) for job_type in JobType}
    total = sum(shares.values())
    if total > 1 + 1e-9 or (fields.has("rigid") and not math.isclose(total, 1)):
        fields.refuse(f"the shares add up to {total:g}, not to 1")
        return dict.fromkeys(JobType, 0.0)
    fields.refuse_unknown_keys(fields.values)
    return shares


def _with_request(malleable: Application) -> Application:
    """The same steps, with a request before the one in the middle."""
    (phase,) = malleable.document["phases"]
    phases = [
        phase | {"iterations": "steps_before"},
        phase | {"iterations": 1, "evolving_request": "later_nodes"},
        phase | {"iterations": "steps - steps_before - 1"},
    ]
    return application_of({**malleable.document, "phases": phases})


def _requesting(job: JobSpec, job_type: JobType, model: Application, nodes: int) -> JobSpec:
    before = int(job.arguments["steps"]) // 2
    arguments = job.arguments | {"steps_before": str(before), "later_nodes": str(nodes)}
    return job.running(model, arguments, type=job_type)
