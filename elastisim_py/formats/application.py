"""Application models: phases, tasks and their formulas."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

from elastisim_py.formats.fields import Fields, as_number, shown
from elastisim_py.formats.files import InputFiles
from elastisim_py.model.application import EVENT_PHASES, Application, Phase
from elastisim_py.model.formula import Formula, FormulaError
from elastisim_py.model.patterns import SharePattern, Shares, Traffic, TrafficPattern
from elastisim_py.model.task_types import TASK_TYPES
from elastisim_py.model.tasks import Task

MAX_SEQUENCE_DEPTH = 32

_Reader = TypeVar("_Reader")
_ONE = Formula("1")
_SHARE_PATTERNS = {pattern.value: pattern for pattern in SharePattern}
_TRAFFIC_PATTERNS = {pattern.value: pattern for pattern in TrafficPattern}


class ModelFiles:
    """The files that the application models of one project may name."""

    def __init__(self, files: InputFiles) -> None:
        self._files = files
        self._readers: dict[object, Any] = {}

    def reader(self, kind: Callable[[InputFiles], _Reader]) -> _Reader:
        """The project's one reader of this kind, which can remember what it has read."""
        if kind not in self._readers:
            self._readers[kind] = kind(self._files)
        return cast(_Reader, self._readers[kind])


def read_application(document: Fields, files: ModelFiles | None = None) -> Application:
    """The model in a document. Its faults go to the document's findings."""
    fields = ModelFields(document.values, document.file, document.path, document.findings)
    files = files or ModelFiles(InputFiles(document.findings))
    phases = [_read_phase(phase, files) for _, phase in fields.children("phases", required=True)]
    once = {key: _read_phase(phase, files) for key in EVENT_PHASES if (phase := fields.child(key))}
    fields.allow("name")
    fields.note_unknown_keys()
    return Application(document.values, tuple(phase for phase in phases if phase.tasks), **once)


def _read_phase(fields: ModelFields, files: ModelFiles) -> Phase:
    fields.files = files
    has_request = fields.get("evolving_request") not in (None, "")
    phase = Phase(
        place=fields.place(),
        tasks=fields.tasks("tasks"),
        iterations=fields.iterations(),
        barrier=fields.flag("barrier", True),
        scheduling_point=fields.flag("scheduling_point", True),
        evolving_request=fields.formula("evolving_request") if has_request else None,
    )
    fields.allow("name")
    fields.note_unknown_keys()
    return phase


def _read_task(fields: ModelFields, files: ModelFiles) -> Task | None:
    fields.files = files
    task_type = fields.choice("type", TASK_TYPES)
    if task_type is None:
        return None
    fields.allow("computation_pattern", "communication_pattern")
    task = task_type(
        name=fields.text("name", ""),
        place=fields.place(),
        iterations=fields.iterations(),
        synchronized=fields.flag("synchronized", False),
        **task_type.read(fields),
    )
    fields.note_unknown_keys()
    return task


class ModelFields(Fields):
    """A phase or a task in a file. It implements `model.tasks.TaskFields`."""

    __slots__ = ("files",)
    files: ModelFiles

    def formula(self, key: str) -> Formula:
        value = self.require(key)
        if isinstance(value, str):
            try:
                return Formula(value)
            except FormulaError as error:
                self.refuse(f"cannot read the formula {shown(value)}: {error}", key)
        elif 0 <= (number := as_number(value)) < math.inf:
            return Formula(repr(number))
        elif value is not None:
            self.refuse(f"expected a formula or a number of at least 0, found {shown(value)}", key)
        return _ONE

    def iterations(self) -> Formula:
        return self.formula("iterations") if self.has("iterations") else _ONE

    def shares(self, key: str, pattern_key: str) -> Shares:
        pattern = self.choice(pattern_key, _SHARE_PATTERNS) or SharePattern.UNIFORM
        if pattern is SharePattern.VECTOR:
            return Shares(key, pattern, listed=self._numbers(key))
        return Shares(key, pattern, self.formula(key))

    def traffic(self, key: str, pattern_key: str) -> Traffic:
        pattern = self.choice(pattern_key, _TRAFFIC_PATTERNS) or TrafficPattern.RING
        if pattern is TrafficPattern.MATRIX:
            return Traffic(pattern, listed=self._numbers(key))
        return Traffic(pattern, self.formula(key))

    def tasks(self, key: str) -> tuple[Task, ...]:
        if self.path.count("tasks[") > MAX_SEQUENCE_DEPTH:
            self.findings.error(self.file, f"sequences nest more than {MAX_SEQUENCE_DEPTH} deep")
            return ()
        tasks = (_read_task(fields, self.files) for _, fields in self.children(key, required=True))
        return tuple(task for task in tasks if task)

    def _numbers(self, key: str) -> tuple[float, ...]:
        values = self.sequence(key, required=True)
        numbers = tuple(map(as_number, values))
        for index, number in enumerate(numbers):
            if not 0 <= number < math.inf:
                cause = f"expected a number of at least 0, found {shown(values[index])}"
                self.refuse(cause, f"{key}[{index}]")
        return numbers
