"""A job's phases as one numbered run of iterations."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate, pairwise

from elastisim_py.engine.program import BindError
from elastisim_py.model.application import Phase
from elastisim_py.model.formula import FormulaError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.scope import Scope


class Itinerary:
    __slots__ = ("_phases", "_starts", "last_scheduling_point", "total")

    def __init__(self, job: JobSpec) -> None:
        self._phases = job.application.phases
        self._starts = [0, *accumulate(iterations_of(phase, job) for phase in self._phases)]
        self.total = self._starts[-1]
        spans = zip(self._phases, pairwise(self._starts), strict=True)
        ends = (
            end - 1 for phase, (first, end) in spans if first < end and job.has_points_in(phase)
        )
        self.last_scheduling_point = max(ends, default=0)

    def locate(self, index: int) -> tuple[Phase, int, int]:
        """The phase of an iteration, that phase's first iteration, and the one after its last."""
        number = bisect_right(self._starts, index) - 1
        return self._phases[number], self._starts[number], self._starts[number + 1]


def iterations_of(phase: Phase, job: JobSpec) -> int:
    try:
        return Scope(job.arguments, {}).count(phase.iterations)
    except FormulaError as error:
        raise BindError(f"the phase at {phase.place}: {error}") from None
