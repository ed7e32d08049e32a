"""One simulation, from its inputs to its last record."""

from __future__ import annotations

from collections.abc import Callable

from elastisim_py.engine.batch_system import BatchSystem
from elastisim_py.engine.kernel import Kernel
from elastisim_py.engine.machine import Machine
from elastisim_py.engine.task_log import TaskLog
from elastisim_py.engine.team import Context
from elastisim_py.model.records import Sink, Totals
from elastisim_py.model.settings import Scenario
from elastisim_py.scheduling.protocol import Scheduler


class Simulation:
    """Making one loads the platform, which may fail with an `InputError`. One per process."""

    def __init__(self, scenario: Scenario, *, force_simgrid: bool = False) -> None:
        self.totals = Totals()
        self._scenario = scenario
        self._kernel = Kernel()
        self._machine = Machine(self._kernel, scenario, force_simgrid=force_simgrid)

    @property
    def now(self) -> float:
        return self._kernel.now

    def run(self, scheduler: Scheduler, sink: Sink, notify: Callable[[str], None]) -> None:
        kernel, settings = self._kernel, self._scenario.settings
        self._machine.sink = sink
        task_log = TaskLog(sink) if settings.log_task_times else None
        context = Context(kernel, self._machine, settings, self.totals, task_log)
        batch_system = BatchSystem(context, self._scenario, scheduler, sink, notify)

        def main() -> None:
            if settings.sensing:
                batch_system.monitor.start_sampling(sink)
            batch_system.open()
            kernel.run()

        try:
            if self._machine.uses_simgrid:
                self._machine.simgrid.run(main)
            else:
                main()
        finally:
            self.totals.simulated_time = kernel.now
            batch_system.nodes.count_busy_time()
            if self._machine.uses_accelerators:
                span = max(0.0, kernel.now - self._scenario.jobs[0].submit_time)
                self.totals.task_metrics |= self._machine.accelerators.close(span)
            if task_log:
                task_log.catch_up(kernel.now)
