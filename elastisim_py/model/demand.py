"""What a job will ask of a resource in all, as far as that is known at its submission."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from elastisim_py.model.formula import FormulaError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.request import CORES, GPUS
from elastisim_py.model.scope import Scope, Size
from elastisim_py.model.tasks import PfsIo, Resource, Sequence, Task


def size_on(job: JobSpec, nodes: int) -> Size:
    """The job's size on so many nodes, with its most GPUs, and its tasks spread evenly."""
    request, gpus = job.resources, float(job.num_gpus_per_node_max)
    if request is None:
        return Size(nodes, gpus, nodes * gpus, float(nodes))
    amounts, totals = dict(request.amounts), dict(request.totals)
    cores = totals.get(CORES) or nodes * (amounts.get(CORES) or 1.0)
    if GPUS in totals:
        most = math.ceil(request.tasks / nodes) * totals[GPUS] / request.tasks
        return Size(nodes, most, totals[GPUS], cores)
    gpus = amounts.get(GPUS, gpus)
    return Size(nodes, gpus, nodes * gpus, cores)


def pfs_bytes(job: JobSpec) -> float | None:
    """All that the job reads and writes."""
    return demand(job, _moved) if Resource.PFS in job.application.resources else 0.0


def _moved(task: Task, size: int, scope: Scope) -> float:
    return sum(task.size.of(range(size), size, scope)) if isinstance(task, PfsIo) else 0.0


def demand(job: JobSpec, measure: Callable[[Task, int, Scope], float]) -> float | None:
    """The sum over all tasks at the job's preferred or least size, if that is known ahead."""
    size = job.num_nodes_pref or job.num_nodes_min
    scope = Scope(job.arguments, size_on(job, size).values())

    def sum_over(tasks: Iterable[Task]) -> float:
        total = 0.0
        for task in tasks:
            each = (
                sum_over(task.tasks) if isinstance(task, Sequence) else measure(task, size, scope)
            )
            total += each and scope.count(task.iterations) * each
        return total

    phases = filter(None, (job.application.on_init, *job.application.phases))
    try:
        return sum(scope.count(phase.iterations) * sum_over(phase.tasks) for phase in phases)
    except (FormulaError, OverflowError):
        return None
