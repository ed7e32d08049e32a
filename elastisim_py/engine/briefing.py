"""What we tell a scheduler beyond ElastiSim's protocol: the site, and each job's I/O volume."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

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
    settings: Record = msgspec.json.decode(msgspec.json.encode(scenario.settings))
    rules = {key: settings.pop(key) for key in ("partitions", "maintenance")}
    if any(rules.values()):
        ids = {name: node for node, name in enumerate(names)}
        for rule in (*rules["partitions"], *rules["maintenance"]):
            rule["nodes"] = select_nodes(rule["nodes"], ids)
    locality = localities(scenario.platform)
    return {"node_names": names, "locality": locality, "settings": settings, **rules}


def pfs_bytes(job: JobSpec) -> float | None:
    """All that the job reads and writes at its preferred or least size, if that is known ahead."""
    application = job.application
    if Resource.PFS not in application.resources:
        return 0.0
    size = job.num_nodes_pref or job.num_nodes_min
    scope = Scope(job.arguments, size_values(size, job.num_gpus_per_node_max))
    phases = filter(None, (application.on_init, *application.phases))
    try:
        return sum(scope.count(p.iterations) * _moved(p.tasks, size, scope) for p in phases)
    except (FormulaError, OverflowError):
        return None


def _moved(tasks: Iterable[Task], size: int, scope: Scope) -> float:
    total = 0.0
    for task in tasks:
        if isinstance(task, Sequence):
            total += scope.count(task.iterations) * _moved(task.tasks, size, scope)
        elif isinstance(task, PfsIo):
            total += scope.count(task.iterations) * sum(task.size.of(range(size), size, scope))
    return total
