"""Helpers for testing a scheduler of your own."""

from __future__ import annotations

import random
from collections.abc import Iterable
from typing import Any

from elastisim_py.adapters.elastisim.client import Schedule
from elastisim_py.analysis.results import Results
from elastisim_py.experiments.simulate import simulate
from elastisim_py.project.loading import FilePath

__all__ = ["check_policy", "start_times"]

_NODES = 16
_JOBS = 60
_FLEXIBLE_TYPES = ("moldable", "malleable", "malleable", "evolving", "adaptive")
_FAILURES = {"mtbf": 2000, "repair": 60}
_CHECKPOINT = {"interval": 20, "cost": 1, "restart": 1}
_STEP = {"type": "idle", "delay": "work / num_nodes", "pattern": "uniform"}


def start_times(
    scheduler: FilePath | Schedule, jobs: Iterable[tuple[float, int, float]], *, nodes: int
) -> list[float]:
    """When rigid jobs start, in the order given.

    Each job is (submit time, nodes, seconds), and its walltime is exact.
    """
    listed = list(jobs)
    described = [
        {"type": "rigid", "submit_time": submit, "num_nodes": size, "walltime": seconds}
        | {"application_model": {"phases": [{"tasks": [_STEP | {"delay": seconds}]}]}}
        for submit, size, seconds in listed
    ]
    starts = simulate(jobs=described, nodes=nodes, scheduler=scheduler).job_statistics["Start Time"]
    by_id = sorted(range(len(listed)), key=lambda index: listed[index][0])
    return [float(start) for _, start in sorted(zip(by_id, starts, strict=True))]


def check_policy(
    scheduler: FilePath | Schedule, *, seed: int = 0, failures: bool = False
) -> Results:
    """Runs a scheduler on a crowded random workload of all five job types.

    Raises `SimulationError` if it books a node twice, gives a job a size outside its bounds, or
    leaves a job waiting for ever. With `failures`, nodes break and are repaired, and the jobs
    write checkpoints.
    """
    rng = random.Random(seed)
    jobs = [_random_job(rng) for _ in range(_JOBS)]
    settings = {}
    if failures:
        jobs = [_with_checkpoints(job, rng) for job in jobs]
        settings["failures"] = _FAILURES | {"seed": rng.randrange(2**32)}
    return simulate(jobs=jobs, nodes=_NODES, scheduler=scheduler, settings=settings)


def _with_checkpoints(job: dict[str, Any], rng: random.Random) -> dict[str, Any]:
    """They are so short that the walltime still suffices."""
    can_shrink = job["type"] in ("malleable", "adaptive")
    on_failure = rng.choice(("requeue", "requeue", "fail", "shrink" if can_shrink else "requeue"))
    return job | {"checkpoint": _CHECKPOINT, "on_failure": on_failure}


def _random_job(rng: random.Random) -> dict[str, Any]:
    least, preferred, most = sorted(rng.randint(1, _NODES) for _ in range(3))
    steps, work = rng.randint(1, 12), preferred * rng.uniform(1, 20)
    job: dict[str, Any] = {"type": rng.choice(("rigid", "rigid", *_FLEXIBLE_TYPES))}
    if job["type"] == "rigid":
        job["num_nodes"] = least = preferred
    else:
        job |= {"num_nodes_min": least, "num_nodes_pref": preferred, "num_nodes_max": most}
    request = "num_nodes + (phase_iteration % 2 ? 2 : -2)"
    phases = [{"iterations": steps, "tasks": [_STEP], "evolving_request": request}]
    return job | {
        "submit_time": rng.uniform(0, 30 * _JOBS),
        "walltime": steps * work / least * rng.uniform(1.1, 3),
        "application_model": {"phases": phases},
        "arguments": {"work": work},
        "attributes": {"user": f"user{rng.randrange(4)}"},
    }
