"""Jobs that hold their nodes for a known time, as those of a log do."""

from __future__ import annotations

import math
from typing import Any

from elastisim_py.formats.application import read_application
from elastisim_py.formats.fields import Fields, as_number
from elastisim_py.formats.findings import Findings
from elastisim_py.model.application import Application
from elastisim_py.model.job import NO_ARGUMENTS, JobSpec, JobType

# A walltime of 0 would be none at all.
_SHORTEST_WALLTIME = 0.001


def idle_task(delay: str | float) -> dict[str, Any]:
    return {"type": "idle", "delay": delay, "pattern": "uniform"}


def application_of(document: dict[str, Any]) -> Application:
    findings = Findings()
    application = read_application(Fields(document, "the built-in model", "", findings))
    findings.raise_errors()
    return application


def replay_job(
    position: int,
    submit_time: float,
    nodes: int,
    run_time: float,
    walltime: float = 0.0,
    gpus_per_node: int = 0,
    attributes: dict[str, str] | None = None,
    name: str = "",
    depends_on: tuple[str, ...] = (),
) -> JobSpec:
    """A rigid job that is never killed. Without a `walltime`, it requests its true run time."""
    walltime = walltime or run_time or _SHORTEST_WALLTIME
    return JobSpec(
        position=position,
        type=JobType.RIGID,
        submit_time=submit_time,
        walltime=walltime,
        kill_after=run_time if run_time > walltime else 0.0,
        num_nodes_min=nodes,
        num_nodes_max=nodes,
        num_gpus_per_node_min=gpus_per_node,
        num_gpus_per_node_max=gpus_per_node,
        work=float(run_time),
        own_arguments=NO_ARGUMENTS,
        attributes=attributes or {},
        name=name,
        depends_on=depends_on,
    )


def run_time_of(job: JobSpec) -> float | None:
    """None unless the job is a rigid replay, be it one from a project that we wrote."""
    if not isinstance(job.work, Application):
        return job.work
    if job.type is JobType.RIGID and job.work.is_duration:
        try:
            return float(job.arguments["run_time"])
        except (KeyError, ValueError):
            pass
    return None


def replayed(job: JobSpec) -> tuple[int, float] | None:
    """The original size and run time of a replay, also after `make_flexible`."""
    if (run_time := run_time_of(job)) is not None:
        return job.num_nodes_min, run_time
    size, run_time = (as_number(job.arguments.get(key)) for key in ("original_nodes", "run_time"))
    return (int(size), run_time) if 0 <= size * run_time < math.inf else None
