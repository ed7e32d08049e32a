"""Checks the names in a job's formulas.

A name that nothing defines may be a runtime argument that the scheduler will set. It is an error
only if that cannot be, or if it is one slip of the finger away from a name that is defined.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from elastisim_py.formats.findings import Findings
from elastisim_py.model.application import Application
from elastisim_py.model.errors import did_you_mean
from elastisim_py.model.formula import Formula, FormulaError
from elastisim_py.model.job import MAKES_REQUESTS, JobSpec
from elastisim_py.model.scope import REQUEST_NAMES, SIZE_NAMES, Scope, parse_argument


class NameCheck:
    def __init__(
        self, findings: Findings, declared: Collection[str], *, may_be_set_later: bool
    ) -> None:
        self._findings = findings
        self._declared = set(declared) if may_be_set_later else set()
        self._may_be_set_later = may_be_set_later
        self._used: dict[tuple[Application, bool, tuple[str, ...]], list[str]] = {}

    def check(self, job: JobSpec, source: str) -> None:
        key = job.application, job.type in MAKES_REQUESTS, tuple(job.arguments)
        if key not in self._used:
            self._used[key] = self._check_model(job, f"jobs[{job.position}]")
        for name in self._used[key]:
            try:
                float(job.arguments[name])
            except ValueError:
                self._check_text(job, name, f"{source}: jobs[{job.position}].arguments.{name}")
        try:
            for phase in job.application.all_phases:
                if phase.iterations.names <= job.arguments.keys():
                    Scope(job.arguments, {}).count(phase.iterations)
        except FormulaError as error:
            self._findings.error(f"{source}: jobs[{job.position}]", f"a phase's {error}")

    def _check_model(self, job: JobSpec, example: str) -> list[str]:
        """Returns the arguments that the model's formulas name."""
        used: set[str] = set()
        for phase in job.application.all_phases:
            for name in sorted(phase.iterations.names - job.arguments.keys()):
                cause = f"a phase's iterations can name only arguments, and '{name}' is none"
                self._findings.error(phase.place, cause + did_you_mean(name, job.arguments))
        for place, formula, built_in in _formulas(job):
            used |= formula.names
            known = {*job.arguments, *built_in, *self._declared}
            for name in sorted(formula.names - known):
                self._report(place, name, known, example)
        return sorted(used.intersection(job.arguments))

    def _check_text(self, job: JobSpec, argument: str, place: str) -> None:
        text = job.arguments[argument]
        try:
            names = parse_argument(text).names
        except FormulaError:
            self._findings.error(place, f"a formula names it, but {text!r} is not a number")
            return
        known = {*job.arguments, *REQUEST_NAMES, *self._declared}
        for name in sorted(names - known):
            self._report(place, name, known, f"jobs[{job.position}]")

    def _report(self, place: str, name: str, known: set[str], example: str) -> None:
        hint = did_you_mean(name, sorted(known))
        unknown = f"'{name}' is not an argument of {example}"
        if name in REQUEST_NAMES:
            self._findings.error(place, f"only an evolving_request can name '{name}'")
        elif not self._may_be_set_later:
            self._findings.error(place, unknown + hint)
        elif any(_is_slip(name, other) for other in known):
            remedy = " (If the scheduler sets it, list it in the setting 'runtime_arguments'.)"
            self._findings.error(place, unknown + hint + remedy)
        else:
            self._findings.note(
                place, f"'{name}' is no argument, so the scheduler must set it{hint}"
            )


def _formulas(job: JobSpec) -> Iterator[tuple[str, Formula, frozenset[str]]]:
    for task in job.application.tasks:
        yield from ((task.place, formula, SIZE_NAMES) for formula in task.formulas())
    for phase in job.application.phases if job.type in MAKES_REQUESTS else ():
        if phase.evolving_request:
            yield f"{phase.place}.evolving_request", phase.evolving_request, REQUEST_NAMES


def _is_slip(name: str, known: str) -> bool:
    """One letter more, fewer, changed or moved. `size2` beside `size1` is no slip."""
    if min(len(name), len(known)) < 3 or re.sub(r"\d", "", name) == re.sub(r"\d", "", known):
        return False
    return not _with_one_dropped(name.lower()).isdisjoint(_with_one_dropped(known.lower()))


def _with_one_dropped(word: str) -> set[str]:
    return {word[:index] + word[index + 1 :] for index in range(min(len(word), 100) + 1)} | {word}
