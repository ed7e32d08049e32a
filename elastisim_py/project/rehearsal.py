"""Evaluates the formulas of each job at the ends of its range of sizes, without running it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from elastisim_py.formats.findings import Findings
from elastisim_py.model.demand import size_on
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.job import JobSpec, JobType
from elastisim_py.model.patterns import Shares
from elastisim_py.model.scope import SIZE_NAMES, Scope
from elastisim_py.model.tasks import Sequence, Task
from elastisim_py.project.loading import Project


def rehearse(project: Project, *, rigid: bool) -> list[str]:
    """Raises `InputError` for the jobs of one size, or gives notes on those whose size is open."""
    findings = Findings()
    report = findings.error if rigid else findings.note
    for number, job in enumerate(project.scenario.jobs):
        if isinstance(job.work, float):
            continue
        if (job.type is JobType.RIGID and job.num_nodes_min == job.num_nodes_max) != rigid:
            continue
        for nodes in {job.num_nodes_min, job.num_nodes_max}:
            scope = Scope(job.arguments, size_on(job, nodes).values())
            for phase in job.application.all_phases:
                for fault in (
                    _faults(phase.tasks, job, scope) if scope.count(phase.iterations) else ()
                ):
                    place = f"{project.jobs_source}: jobs[{job.position}]"
                    report(place, f"job {number} on {nodes} node(s), {fault}")
    findings.raise_errors()
    return findings.notes


def _faults(tasks: Iterable[Task], job: JobSpec, scope: Scope) -> Iterator[str]:
    for task in tasks:
        if not all(formula.names <= SIZE_NAMES.union(job.arguments) for formula in task.formulas()):
            continue
        try:
            if not scope.count(task.iterations):
                continue
            for spread in task.spreads():
                if spread.amount:
                    scope.amount(
                        spread.amount, spread.field if isinstance(spread, Shares) else "bytes"
                    )
        except FormulaError as error:
            yield f"{task.label}: {error}"
        if isinstance(task, Sequence):
            yield from _faults(task.tasks, job, scope)
