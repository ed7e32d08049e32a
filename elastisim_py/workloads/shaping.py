"""Job shaping: a job that no queue admits trades nodes for time, and is not dropped."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from msgspec import structs

from elastisim_py.formats.configuration import read_partitions
from elastisim_py.formats.fields import as_number
from elastisim_py.formats.findings import Findings
from elastisim_py.model.errors import InputError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.site_rules import MOST_HOSTS, Partition
from elastisim_py.model.text import number_text
from elastisim_py.workloads.replay import on_recorded_nodes, run_time_of, with_time_to_save
from elastisim_py.workloads.target import Target
from elastisim_py.workloads.workload import Workload, transformed

_OUTCOMES = {
    "moved": "went to another partition as they are",
    "left": "fit no partition even so, or have no run time to trade",
}


def shape_jobs(
    workload: Workload,
    partitions: Iterable[Mapping[str, Any]] = (),
    *,
    direction: str,
    factor: float = 2.0,
) -> Workload:
    """Divides (`narrow`) or multiplies (`wide`) a job's nodes by `factor` until a queue admits it.

    Its limit and run time change so that nodes x time stays. `partitions` are as in the settings;
    without any, the machine's size is the only limit.
    """
    findings = Findings()
    target = Target(nodes=workload.nodes, partitions=read_partitions(partitions, findings))
    findings.raise_errors()
    return shape_for(workload, target, direction, factor)


def shape_for(workload: Workload, target: Target, direction: str, factor: float) -> Workload:
    if direction not in ("narrow", "wide") or not 1 < factor < math.inf:
        raise InputError("shaping needs the direction narrow or wide, and a factor above 1")
    queues = _Queues(structs.replace(target, nodes=workload.nodes))
    outcomes = [_shape(job, queues, factor, direction) for job in workload.jobs]
    counts = Counter(outcome for _, outcome in outcomes)
    remarks = [f"{counts[key]:,} {text}" for key, text in _OUTCOMES.items() if counts[key]]
    note = "; ".join(
        [f"{counts['shaped']:,} jobs were shaped ({direction}, by {factor:g})", *remarks]
    )
    step = {"shape": direction, "shape_factor": factor}
    step |= {key: counts[key] for key in ("shaped", *_OUTCOMES)}
    return transformed(workload, [job for job, _ in outcomes], step, note)


class _Queues:
    """Admits as the built-in policies do, which this package may not import."""

    def __init__(self, target: Target) -> None:
        self._partitions = target.partitions or (Partition(name=""),)
        self._nodes_with = cache(target.nodes_with)

    def room(self, queue: Partition, job: JobSpec) -> float:
        try:
            equipped = self._nodes_with(job.num_gpus_per_node_min, queue.nodes)
        except ValueError as error:
            raise InputError(f"the nodes of partition '{queue.name}': {error}") from None
        return min(equipped, queue.max_nodes or MOST_HOSTS)

    def widest(self, job: JobSpec) -> float:
        return max(self.room(queue, job) for queue in self._partitions)

    def admitting(self, job: JobSpec) -> list[str]:
        return [
            queue.name
            for queue in self._partitions
            if max(job.num_nodes_min, queue.min_nodes)
            <= min(job.num_nodes_max, self.room(queue, job))
            and (job.walltime or queue.default_walltime or math.inf)
            <= (queue.max_walltime or math.inf)
        ]


def _shape(job: JobSpec, queues: _Queues, factor: float, direction: str) -> tuple[JobSpec, str]:
    own = job.attributes.get("partition")
    if names := queues.admitting(job):
        stays = own is None or own in names or names == [""]
        return (job, "") if stays else (_in(names, job), "moved")
    on_nodes = on_recorded_nodes(job)
    if on_nodes.has_totals:  # it does the same work on any number of nodes
        return job, "left"
    run_time, size, widest = run_time_of(job), on_nodes.num_nodes_min, queues.widest(job)
    while run_time is not None and (size > 1 if direction == "narrow" else size < widest):
        if direction == "narrow":
            size = min(size - 1, math.ceil(size / factor))
        else:
            size = max(size + 1, math.floor(size * factor))
        shaped = _resized(on_nodes, size, run_time)
        if names := queues.admitting(shaped):
            return _in(names, shaped), "shaped"
    return job, "left"


def _in(partitions: list[str], job: JobSpec) -> JobSpec:
    """The job in its own partition if that is among these, or else in the first."""
    if partitions == [""] or job.attributes.get("partition") in partitions:
        return job
    return structs.replace(job, attributes=job.attributes | {"partition": partitions[0]})


def _resized(job: JobSpec, size: int, run_time: float) -> JobSpec:
    was = job.num_nodes_min
    attributes = job.attributes | {"shaped_from": str(was)}
    if (cores := as_number(attributes.get("requested_cores"))) > 0:
        attributes["requested_cores"] = number_text(cores * size / was)
    resized = job.running(
        job.application,
        job.arguments | {"run_time": number_text(run_time * was / size)},
        num_nodes_min=size,
        num_nodes_max=size,
        walltime=job.walltime * was / size,
        kill_after=job.kill_after * was / size,
        attributes=attributes,
    )
    return with_time_to_save(resized, job)
