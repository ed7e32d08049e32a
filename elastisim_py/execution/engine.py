"""A simulation together with the machine that its applications run on, and with the features."""

from __future__ import annotations

from collections.abc import Callable
from typing import final

from elastisim_py.core.events import PfsLoad
from elastisim_py.core.job import Execution, Job
from elastisim_py.core.job_control import Applications
from elastisim_py.core.simulation import Simulation
from elastisim_py.execution.application import ApplicationRun
from elastisim_py.execution.extension import Extension, JobColumns
from elastisim_py.execution.monitor import Monitor
from elastisim_py.execution.ranks import Context
from elastisim_py.execution.task_log import TaskLog
from elastisim_py.model.features import features
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.records import Sink
from elastisim_py.model.settings import Scenario
from elastisim_py.resources.machine import Machine, needs_simgrid


def uses_simgrid(scenario: Scenario) -> bool:
    """Whether a run loads SimGrid, which a process can do only once."""
    return needs_simgrid(scenario) or any(each.needs_routes() for each in _extensions(scenario))


def _extensions(scenario: Scenario) -> list[Extension]:
    made = (feature.load(feature.engine)(scenario) for feature in features() if feature.engine)
    return [extension for extension in made if extension is not None]


@final
class Engine(Applications):
    """Runs the applications of a `simulation`. Making one may fail with an `InputError`."""

    def __init__(self, scenario: Scenario, *, with_simgrid: bool) -> None:
        self.simulation = Simulation(scenario)
        self.extensions = _extensions(scenario)
        self.uses_simgrid = with_simgrid
        self._settings = scenario.settings
        self._machine = Machine(self.simulation.kernel, scenario, uses_simgrid=with_simgrid)
        self._running: dict[int, ApplicationRun] = {}

    def job_columns(self) -> JobColumns:
        return {k: v for each in self.extensions for k, v in each.job_columns().items()}

    def open(self, sink: Sink) -> None:
        """Must be called once, before the first step."""
        simulation, settings, machine = self.simulation, self._settings, self._machine
        task_log = TaskLog(sink) if settings.log_task_times else None
        self._sink = sink
        self._context = Context(machine, settings, simulation.totals, self.extensions, task_log)
        self.monitor = Monitor(self._context, self._running)
        for extension in self.extensions:
            extension.attach(machine, sink)
            if (observer := extension.node_observer()) is not None:
                simulation.state.nodes.observers.append(observer)
            simulation.outages.follow(extension.outages())
        simulation.jobs.applications = self
        simulation.state.observers += [each for each in self.extensions if each.observes]

    def run(self, step_through: Callable[[], None]) -> None:
        """Calls a function that steps the simulation; inside SimGrid's actor, if there is one."""
        context = self._context

        def main() -> None:
            if context.settings.sensing:
                self.monitor.start_sampling(self._sink)
            step_through()

        if context.machine.uses_simgrid:
            context.machine.simgrid.run(main)
        else:
            main()

    def prepare(self, job: Job, added: NodeList | None) -> Execution:
        run = ApplicationRun(self._context, self.simulation, job, self._running.get(job.id), added)
        self._running[job.id] = run
        return run

    def pfs_load(self) -> PfsLoad:
        return self.monitor.pfs_load()

    @property
    def had_contention(self) -> bool:
        """Whether any job was slowed by another on a link or a CPU."""
        return self._machine.uses_simgrid and bool(self._machine.network.time_lost)

    def forget(self, job: Job) -> None:
        self._running.pop(job.id, None)

    def close(self) -> dict[str, object]:
        """Ends the run, also after a failure. Returns the observers' figures for the summary."""
        if self._context.task_log is not None:
            self._context.task_log.catch_up(self._context.kernel.now)
        figures: dict[str, object] = {}
        for observer in self.simulation.state.observers:
            figures.update(observer.close())
        return figures
