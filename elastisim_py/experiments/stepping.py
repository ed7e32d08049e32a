"""The loop of a run."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import Final, final

from elastisim_py.core.simulation import Decide, Simulation

_REPORT_INTERVAL: Final = 0.1


@final
class Stepper:
    """Steps a simulation to its end, and measures how much of the time the scheduler takes."""

    def __init__(self, simulation: Simulation, report: Callable[[], None]) -> None:
        self._simulation = simulation
        self._report = report
        self.seconds = 0.0
        self.scheduler_seconds = 0.0

    def run(self, decide: Decide) -> None:
        simulation = self._simulation
        began: float = perf_counter()
        reported = began
        while (point := simulation.advance()) is not None:
            called: float = perf_counter()
            commands = decide(point)
            now: float = perf_counter()
            simulation.apply(commands)
            self.seconds = now - began
            self.scheduler_seconds += now - called
            if now > reported + _REPORT_INTERVAL:
                reported = now
                self._report()  # being plain Python, this also lets Ctrl-C through
        self.seconds = perf_counter() - began
