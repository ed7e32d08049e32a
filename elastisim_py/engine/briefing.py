"""What we tell a scheduler beyond ElastiSim's protocol: the site, and each job's demands."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from elastisim_py.features.accelerators.model import AcceleratorTask
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.locality import localities
from elastisim_py.model.scope import Scope, size_values
from elastisim_py.model.settings import Scenario
from elastisim_py.model.site_rules import select_nodes
from elastisim_py.model.tasks import PfsIo, Resource, Sequence, Task
from elastisim_py.scheduling.protocol import Record


def describe_site(scenario: Scenario) -> Record:
    names = [node.name for node in scenario.platform.nodes]
    settings = scenario.settings.recorded()
    rules = {key: settings.pop(key) for key in ("partitions", "maintenance")}
    if any(rules.values()):
        ids = {name: node for node, name in enumerate(names)}
        for rule in (*rules["partitions"], *rules["maintenance"]):
            rule["nodes"] = select_nodes(rule["nodes"], ids)
    locality = localities(scenario.platform)
    site = {"node_names": names, "locality": locality, "settings": settings, **rules}
    return site | {"accelerator_names": [host.name for host in scenario.accelerators]}


def pfs_bytes(job: JobSpec) -> float | None:
    """All that the job reads and writes."""
    return _demand(job, _moved) if Resource.PFS in job.application.resources else 0.0


def accelerator_time(job: JobSpec) -> float | None:
    """All the service that the job asks of accelerators."""
    return _demand(job, _served) if Resource.ACCELERATOR in job.application.resources else 0.0


def _moved(task: Task, size: int, scope: Scope) -> float:
    return sum(task.size.of(range(size), size, scope)) if isinstance(task, PfsIo) else 0.0


def _served(task: Task, size: int, scope: Scope) -> float:
    return task.delay.of([0], size, scope)[0] if isinstance(task, AcceleratorTask) else 0.0


def _demand(job: JobSpec, measure: Callable[[Task, int, Scope], float]) -> float | None:
    """The sum over all tasks at the job's preferred or least size, if that is known ahead."""
    size = job.num_nodes_pref or job.num_nodes_min
    scope = Scope(job.arguments, size_values(size, job.num_gpus_per_node_max))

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
