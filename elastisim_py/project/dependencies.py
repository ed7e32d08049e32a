"""Turns the names in `depends_on` into job ids, and refuses dependencies that can never be met."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter

from elastisim_py.formats.findings import Findings
from elastisim_py.model.errors import listed
from elastisim_py.model.job import JobSpec


def resolve_dependencies(
    jobs: list[JobSpec], source: str, findings: Findings
) -> dict[int, tuple[int, ...]]:
    """`jobs` is in the order of the ids. Only jobs that depend on others get an entry."""
    dependent = {number: job for number, job in enumerate(jobs) if job.depends_on}
    if not dependent:
        return {}
    named: dict[str, list[int]] = {
        name: [] for job in dependent.values() for name in job.depends_on
    }
    for number, job in enumerate(jobs):
        if job.name and job.name in named:
            named[job.name].append(number)
    parents = {}
    for number, job in dependent.items():
        for name in job.depends_on:
            if len(named[name]) != 1:
                cause = f"{len(named[name]) or 'no'} jobs have the name '{name}'"
                findings.error(f"{source}: jobs[{job.position}].depends_on", cause)
        parents[number] = tuple(sorted({other for name in job.depends_on for other in named[name]}))
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        cycle = listed(jobs[number].name for number in error.args[1][1:])
        findings.error(source, f"these jobs depend on each other in a circle: {cycle}")
    return parents
