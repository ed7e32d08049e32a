"""What can be done for the jobs that a site's rules refuse: cap their limits, or shape them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

from msgspec import structs

from elastisim_py.features.slurm.policy.admission import Admission, Refusal
from elastisim_py.model.errors import InputError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.request import named
from elastisim_py.model.text import counted, number_text
from elastisim_py.workloads.options import WorkloadOptions
from elastisim_py.workloads.replay import run_time_of
from elastisim_py.workloads.workload import Workload, transformed

_LEAST_CAP = 60.0


def with_refused_jobs_fitted(
    workload: Workload, admission: Admission, options: WorkloadOptions
) -> Workload:
    """Notes the jobs that stay refused. One that never ran in the record is left as it is."""
    if options.shape and not 1 < options.shape_factor < math.inf:
        raise InputError("shaping needs a factor above 1")
    jobs, fitted, reasons = [], Counter[str](), Counter[str]()
    for job in workload.jobs:
        answer = admission.entries(job)
        is_exempt = "cancelled_after" in job.attributes or "running_on" in job.attributes
        if isinstance(answer, Refusal) and not is_exempt:
            for how, other in _alternatives(job, admission, options):
                if not isinstance(admission.entries(other), Refusal):
                    job = other
                    fitted[how] += 1
                    break
            else:
                reasons[answer.reason] += 1
        jobs.append(job)
    notes = []
    if fitted["shaped"]:
        shaped = counted(fitted["shaped"], "job")
        notes.append(f"shaped ({options.shape}, by {options.shape_factor:g}): {shaped}")
    if fitted["capped"]:
        capped = counted(fitted["capped"], "job")
        notes.append(f"capped: the time limits of {capped}; one that needs longer is killed")
    if reasons:
        causes = ", ".join(f"{reason} {count:,}" for reason, count in reasons.most_common())
        advice = "" if options.shape or options.caps_limits else "; see --refused cap and --shape"
        refused = f"{counted(reasons.total(), 'job')} ({causes})"
        notes.append(f"warning: the rules refuse {refused}, which no mean wait includes{advice}")
    if not (options.shape or options.caps_limits):
        return structs.replace(workload, notes=(*workload.notes, *notes))
    step = {"refused": "cap"} if options.caps_limits else {}
    shaping = (
        {"shape": options.shape, "shape_factor": options.shape_factor} if options.shape else {}
    )
    return transformed(workload, jobs, {**step, **shaping, **fitted}, *notes)


def _alternatives(
    job: JobSpec, admission: Admission, options: WorkloadOptions
) -> Iterator[tuple[str, JobSpec]]:
    """Shaping loses no work, so it comes first."""
    shapes = list(_shapes(job, options, admission.machine.count)) if options.shape else []
    yield from (("shaped", shaped) for shaped in shapes)
    for each in [job, *shapes] if options.caps_limits else ():
        for name in admission.partitions_of(each):
            if (
                longest := admission.longest_time(each, name)
            ) < each.walltime and longest >= _LEAST_CAP:
                attributes = each.attributes | {"capped_from": number_text(each.walltime)}
                yield (
                    "capped",
                    structs.replace(each, walltime=longest, kill_after=0.0, attributes=attributes),
                )


def _shapes(job: JobSpec, options: WorkloadOptions, nodes: int) -> Iterator[JobSpec]:
    """The job on ever fewer or more nodes or tasks, with the same product of size and time."""
    request, run_time = job.resources, run_time_of(job)
    was = size = request.tasks if request and request.tasks else job.num_nodes_min
    most = (
        nodes * math.ceil(was / job.num_nodes_min)
        if job.num_nodes_min == job.num_nodes_max
        else was * nodes
    )
    while run_time is not None and (size > 1 if options.shape == "narrow" else size < most):
        if options.shape == "narrow":
            size = min(size - 1, math.ceil(size / options.shape_factor))
        else:
            size = max(size + 1, math.floor(size * options.shape_factor))
        scale, resources = size / was, request
        if request and request.tasks:
            totals = {name: amount * size / was for name, amount in request.totals}
            resources = structs.replace(request, totals=named(totals), tasks=size)
        attributes = job.attributes | {"shaped_from": str(job.num_nodes_min)}
        if cores := attributes.get("requested_cores"):
            attributes["requested_cores"] = number_text(float(cores) * scale)
        is_free = job.num_nodes_min == 1 < job.num_nodes_max and job.has_totals
        yield job.running(
            job.application,
            job.arguments | {"run_time": number_text(run_time / scale)},
            num_nodes_min=1 if is_free else math.ceil(job.num_nodes_min * size / was),
            num_nodes_max=math.ceil(job.num_nodes_max * size / was),
            walltime=job.walltime / scale,
            kill_after=job.kill_after / scale,
            resources=resources,
            attributes=attributes,
        )
