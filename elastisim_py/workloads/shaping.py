"""Job shaping: a job that no queue admits trades nodes for time, and is not dropped."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import structs

from elastisim_py.formats.configuration import read_partition
from elastisim_py.formats.fields import Fields, as_number
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.tables import number_cell
from elastisim_py.model.errors import InputError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.site_rules import Partition, expand_hosts
from elastisim_py.workloads.replay import run_time_of
from elastisim_py.workloads.workload import Workload, transformed

DIRECTIONS = ("narrow", "wide")
_OUTCOMES = {
    "moved": "went to another partition as they are",
    "left": "fit no partition even so, or have no run time to trade",
}


def shape_jobs(
    workload: Workload,
    partitions: Iterable[Mapping[str, Any] | Partition] = (),
    *,
    direction: str,
    factor: float = 2.0,
) -> Workload:
    """Divides (`narrow`) or multiplies (`wide`) a job's nodes by `factor` until a queue admits it.

    Its limit and run time change so that nodes x time stays. `partitions` are as in the settings;
    without any, the machine's size is the only limit.
    """
    if direction not in DIRECTIONS or not 1 < factor < math.inf:
        raise InputError("shaping needs the direction narrow or wide, and a factor above 1")
    queues = _queues(partitions, workload.nodes or 0)
    outcomes = [_shape(job, queues, factor, direction) for job in workload.jobs]
    counts = Counter(outcome for _, outcome in outcomes)
    remarks = [f"{counts[key]:,} {text}" for key, text in _OUTCOMES.items() if counts[key]]
    note = "; ".join(
        [f"{counts['shaped']:,} jobs were shaped ({direction}, by {factor:g})", *remarks]
    )
    step = {"shape": direction, "shape_factor": factor}
    step |= {key: counts[key] for key in ("shaped", *_OUTCOMES)}
    return transformed(workload, [job for job, _ in outcomes], step, note)


def _queues(given: Iterable[Mapping[str, Any] | Partition], machine: int) -> list[Partition]:
    """Each with no more `max_nodes` than it has nodes."""
    findings, queues = Findings(), []
    for index, queue in enumerate(given):
        if not isinstance(queue, Partition):
            queue = read_partition(Fields(queue, f"partitions[{index}]", "", findings))
        try:
            members = len({name for hosts in queue.nodes for name in expand_hosts(hosts)})
        except ValueError as error:
            raise InputError(f"partitions[{index}].nodes: {error}") from None
        most = min(filter(None, (queue.max_nodes, members, machine)), default=0)
        queues.append(structs.replace(queue, max_nodes=most))
    findings.raise_errors()
    return queues or [Partition(name="", max_nodes=machine)]


def _admits(queue: Partition, job: JobSpec) -> bool:
    asked = job.walltime or queue.default_walltime
    return (
        job.num_nodes_min <= (queue.max_nodes or math.inf)
        and job.num_nodes_max >= queue.min_nodes
        and (not queue.max_walltime or 0 < asked <= queue.max_walltime)
    )


def _shape(
    job: JobSpec, queues: list[Partition], factor: float, direction: str
) -> tuple[JobSpec, str]:
    own = job.attributes.get("partition")
    if any(_admits(queue, job) for queue in queues if own in (None, queue.name) or not queue.name):
        return job, ""
    free = structs.replace(
        job, attributes={k: v for k, v in job.attributes.items() if k != "partition"}
    )
    if any(_admits(queue, free) for queue in queues):
        return free, "moved"
    run_time, size = run_time_of(job), job.num_nodes_min
    widest = max(queue.max_nodes or 10**9 for queue in queues)
    while run_time is not None and (size > 1 if direction == "narrow" else size < widest):
        if direction == "narrow":
            size = min(size - 1, math.ceil(size / factor))
        else:
            size = max(size + 1, math.floor(size * factor))
        shaped = _resized(free, size, run_time)
        if any(_admits(queue, shaped) for queue in queues):
            return shaped, "shaped"
    return job, "left"


def _resized(job: JobSpec, size: int, run_time: float) -> JobSpec:
    was = job.num_nodes_min
    attributes = job.attributes | {"shaped_from": str(was)}
    if (cores := as_number(attributes.get("requested_cores"))) > 0:
        attributes["requested_cores"] = number_cell(cores * size / was)
    return structs.replace(
        job,
        num_nodes_min=size,
        num_nodes_max=size,
        walltime=job.walltime * was / size,
        kill_after=job.kill_after * was / size,
        arguments=job.arguments | {"run_time": number_cell(run_time * was / size)},
        attributes=attributes,
    )
