"""Jobs that hold their nodes for a known time, as those of a log do."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

from msgspec import structs

from elastisim_py.formats.application import read_application
from elastisim_py.formats.fields import Fields, as_number
from elastisim_py.formats.findings import Findings
from elastisim_py.model.application import Application
from elastisim_py.model.job import NO_ARGUMENTS, RIGID, JobSpec, JobType
from elastisim_py.model.request import CORES, GPUS, Request, named
from elastisim_py.model.text import number_text

# A walltime of 0 would be none at all.
_SHORTEST_WALLTIME = 0.001
_KILL_MARGIN = 1.001  # for rounding
NEVER = 1e9  # seconds: the `kill_after` of a job whose delays nobody knows ahead


class Stage(NamedTuple):
    """A stretch of a resized job's run at one size."""

    size: int
    seconds: float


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
    eligible_time: float | None = None,
    resources: Request | None = None,
    most_nodes: int = 0,
) -> JobSpec:
    """A rigid job that is never killed. Without a `walltime`, it requests its true run time."""
    walltime = walltime or run_time or _SHORTEST_WALLTIME
    job = JobSpec(
        position=position,
        type=RIGID,
        submit_time=submit_time,
        walltime=walltime,
        kill_after=run_time if run_time > walltime else 0.0,
        num_nodes_min=nodes,
        num_nodes_max=most_nodes or nodes,
        num_gpus_per_node_min=gpus_per_node,
        num_gpus_per_node_max=gpus_per_node,
        work=float(run_time),
        own_arguments=NO_ARGUMENTS,
        attributes=attributes or {},
        name=name,
        depends_on=depends_on,
        eligible_time=eligible_time,
    )
    # With a 16th keyword, CPython would build a dict for each of those calls.
    return job if resources is None else structs.replace(job, resources=resources)


def on_each(totals: dict[str, float], nodes: int) -> dict[str, float]:
    """Equal parts. Those of cores are rounded down to thousandths, and others up to a whole."""
    parts = {name: total / nodes for name, total in totals.items()}
    for name, part in parts.items():
        if name == CORES or (name == GPUS and totals[name] < 1):
            parts[name] = max(1, math.floor(part * 1000 + 1e-6)) / 1000
        else:
            parts[name] = math.ceil(part)
    return parts


def evenly_on(nodes: int, request: Request) -> Request:
    """A request without totals, for so many nodes."""
    amounts = dict(request.amounts) | on_each(dict(request.totals), nodes)
    return structs.replace(request, amounts=named(amounts), totals=(), tasks=0)


def on_recorded_nodes(job: JobSpec) -> JobSpec:
    """A log's job with totals as one that has an equal part on each of the nodes that it had."""
    if job.resources is None or not job.resources.tasks:
        return job
    nodes = as_number(job.attributes.get("recorded_nodes"))
    if job.num_nodes_min == job.num_nodes_max and "original_id" in job.attributes:
        nodes = job.num_nodes_min
    if not job.num_nodes_min <= nodes <= job.num_nodes_max:
        return job
    request = evenly_on(int(nodes), job.resources)
    gpus = math.ceil(dict(request.amounts).get(GPUS, 0))
    return structs.replace(
        job,
        resources=request,
        num_nodes_min=int(nodes),
        num_nodes_max=int(nodes),
        num_gpus_per_node_min=gpus,
        num_gpus_per_node_max=gpus,
    )


def in_stages(job: JobSpec, stages: list[Stage]) -> JobSpec:
    """A replay that asks for these sizes in turn. On other sizes, it does the same work."""
    sizes = [stage.size for stage in stages]
    arguments = {"run_time": number_text(sum(stage.seconds for stage in stages))}
    for number, stage in enumerate(stages, 1):
        arguments[f"nodes_{number}"] = str(stage.size)
        arguments[f"seconds_{number}"] = number_text(stage.seconds)
    narrowest_run = sum(stage.size * stage.seconds for stage in stages) / min(sizes)
    return job.running(
        _staged_application(len(stages)),
        arguments,
        type=JobType.EVOLVING,
        num_nodes_min=min(sizes),
        num_nodes_max=max(sizes),
        num_nodes_pref=sizes[0],
        kill_after=narrowest_run * _KILL_MARGIN,
    )


@cache
def _staged_application(count: int) -> Application:
    phases = [
        {
            "evolving_request": f"nodes_{number}",
            "tasks": [idle_task(f"seconds_{number} * (nodes_{number} / num_nodes)")],
        }
        for number in range(1, count + 1)
    ]
    return application_of({"phases": phases})


def stages_of(job: JobSpec) -> list[Stage]:
    """What `in_stages` was given, also for a project that we wrote. Empty for any other job."""
    stages: list[Stage] = []
    arguments = job.arguments if job.type is JobType.EVOLVING else {}
    while "run_time" in arguments and f"nodes_{(number := len(stages) + 1)}" in arguments:
        size, seconds = (as_number(arguments.get(f"{n}_{number}")) for n in ("nodes", "seconds"))
        if not (size >= 1 and 0 <= size * seconds < math.inf):
            return []
        stages.append(Stage(int(size), seconds))
    return stages


def run_time_of(job: JobSpec) -> float | None:
    """None unless the job is a rigid replay, be it one from a project that we wrote."""
    if not isinstance(job.work, Application):
        return job.work
    if job.type is RIGID and job.work.is_duration:
        try:
            return float(job.arguments["run_time"])
        except (KeyError, ValueError):
            pass
    return None


def is_doomed(job: JobSpec) -> bool:
    """Whether it is a rigid replay that its walltime will end."""
    length = run_time_of(job) or 0.0
    if job.checkpoint:
        length += job.checkpoint.time_in(length)
    return job.walltime > 0 and max(job.walltime, job.kill_after) < length


def with_time_to_save(job: JobSpec, original: JobSpec) -> JobSpec:
    """A transformed job that its checkpoints and restarts do not get killed.

    Its limit is taken for work alone. A job that was to be killed before stays so.
    """
    checkpoint = job.checkpoint
    if checkpoint is None or not job.walltime or is_doomed(original):
        return job
    work = max(job.walltime, job.kill_after)
    # One more checkpoint may be written on notice.
    allowed = work + checkpoint.time_in(work) + checkpoint.cost + checkpoint.restart
    has_phases = job.application.on_checkpoint or job.application.on_restart
    return structs.replace(job, kill_after=max(allowed, NEVER) if has_phases else allowed)


def replayed(job: JobSpec) -> tuple[float, float] | None:
    """The original mean size and run time of a replay, also after `make_flexible`."""
    if (run_time := run_time_of(job)) is not None:
        return job.num_nodes_min, run_time
    if run_time := sum(stage.seconds for stage in stages_of(job)):
        return sum(stage.size * stage.seconds for stage in stages_of(job)) / run_time, run_time
    size, run_time = (as_number(job.arguments.get(key)) for key in ("original_nodes", "run_time"))
    return (int(size), run_time) if 0 <= size * run_time < math.inf else None
