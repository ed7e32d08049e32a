"""A job's phases as one numbered run of iterations."""

from __future__ import annotations

from bisect import bisect_right
from typing import Final, final

from elastisim_py.model.application import DURATION_MODEL, Phase
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.scope import Scope


@final
class IterationIndex:
    """The iterations of all phases, from 0. None after `last_scheduling_point` begins with one."""

    def __init__(self, phases: tuple[Phase, ...], starts: list[int], last_point: int) -> None:
        self._phases = phases
        self._starts = starts
        self.has_points: dict[int, bool] = {}  # for each phase, by its first iteration
        self.total = starts[-1]
        self.last_scheduling_point = last_point

    @staticmethod
    def of(job: JobSpec) -> IterationIndex:
        """Raises `FormulaError`."""
        starts, last_point = [0], 0
        for phase in job.application.phases:
            count = iterations_of(phase, job)
            starts.append(starts[-1] + count)
            if count and job.has_points_in(phase):
                last_point = starts[-1] - 1
        index = IterationIndex(job.application.phases, starts, last_point)
        for first, phase in zip(starts, job.application.phases, strict=False):
            index.has_points[first] = job.has_points_in(phase)
        return index

    def locate(self, index: int) -> tuple[Phase, int, int]:
        """The phase of an iteration, that phase's first iteration, and the one after its last."""
        number = bisect_right(self._starts, index) - 1
        return self._phases[number], self._starts[number], self._starts[number + 1]


ONE_ITERATION: Final = IterationIndex(DURATION_MODEL.phases, [0, 1], 0)


def iterations_of(phase: Phase, job: JobSpec) -> int:
    """Raises `FormulaError`."""
    try:
        return Scope(job.arguments, {}).count(phase.iterations)
    except FormulaError as error:
        raise FormulaError(f"the phase at {phase.place}: {error}") from None
