"""An episode of the environment: a simulation that stops wherever the agent has a choice."""

from __future__ import annotations

from struct import Struct
from typing import Final, NamedTuple, final

from elastisim_py.core.events import Ended, JobEvent, Submitted
from elastisim_py.core.job import Job
from elastisim_py.execution.engine import Engine
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.records import Sample
from elastisim_py.model.settings import Scenario
from elastisim_py.model.site_info import SiteInfo
from elastisim_py.model.tables import Cell, Table
from elastisim_py.policies.agent import AgentScheduler, Setup, Snapshot
from elastisim_py.recording.headline import Headline

ENDED: Final = {
    "id": "q",
    "submit_time": "d",
    "start_time": "d",
    "end_time": "d",
    "node_seconds": "d",
    "bounded_slowdown": "d",
}
_pack_ended: Final = Struct("".join(ENDED.values())).pack
_SLOWDOWN_BOUND: Final = 10.0


class Step(NamedTuple):
    """What has come of an action. `ended` has packed rows. `metrics` is None until the end."""

    snapshot: Snapshot
    ended: bytes
    slowdown: float
    notices: list[str]
    metrics: dict[str, object] | None


@final
class Episode:
    """`begin` and `act` run on to the agent's next choice. They raise `SimulationError`."""

    def __init__(self, scenario: Scenario, setup: Setup, *, with_simgrid: bool) -> None:
        self.engine = Engine(scenario, with_simgrid=with_simgrid)
        self.engine.open(_NoFiles())
        self._simulation = simulation = self.engine.simulation
        simulation.state.observers.insert(0, Headline(scenario, simulation, None))
        self._notices: list[str] = []
        for extension in self.engine.extensions:
            self._notices += extension.notices()
        info = SiteInfo.of(scenario)
        self._agent = AgentScheduler(setup, simulation.state, info, self._notify)
        self._ended: list[bytes] = []
        self._last_step: Step | None = None

        # A job's slowdown is known only at its end. Until then, it grows as its estimate says.
        self._rates: dict[int, float] = {}
        self._rate = 0.0
        self._accrued = 0.0
        self._accrued_until = 0.0
        self._slowdown = 0.0  # of the jobs that have run and ended
        self._jobs_run = 0

    def begin(self) -> Step:
        return self._run_to_choice()

    def act(self, action: int) -> Step:
        if self._last_step is not None:
            return self._last_step  # the episode has had no choice at all
        commands = self._agent.act(action)
        if commands is None:
            return self._step(self._agent.snapshot(), None)
        self._simulation.apply(commands)
        return self._run_to_choice()

    def end_submissions(self) -> None:
        self._simulation.end_submissions()

    def _run_to_choice(self) -> Step:
        simulation, agent = self._simulation, self._agent
        while (point := simulation.advance()) is not None:
            commands = agent.begin(point)
            self._follow(point.events, point.time)
            if commands is None:
                return self._step(agent.snapshot(), None)
            simulation.apply(commands)
        self._follow(simulation.state.take_events(), simulation.kernel.now)
        metrics = self.engine.close()
        if self._jobs_run:
            metrics["mean_bounded_slowdown"] = self._slowdown / self._jobs_run
        self._last_step = self._step(agent.last_snapshot(simulation.kernel.now), metrics)
        return self._last_step

    def _step(self, snapshot: Snapshot, metrics: dict[str, object] | None) -> Step:
        ended, notices = b"".join(self._ended), self._notices
        self._ended, self._notices = [], []
        return Step(snapshot, ended, self._slowdown + self._accrued, notices, metrics)

    def _notify(self, text: str) -> None:
        self._notices.append(text)

    def _follow(self, events: list[JobEvent], now: float) -> None:
        self._accrued += self._rate * (now - self._accrued_until)
        self._accrued_until = now
        for event in events:
            job = event.job
            if isinstance(event, Submitted):
                queued = self._agent.scheduler.queued(job.id)
                if queued is not None:
                    self._rates[job.id] = 1 / max(queued.estimate, _SLOWDOWN_BOUND)
                    self._accrue(self._rates[job.id], now - job.submit_time)
            elif isinstance(event, Ended):
                self._accrue(-self._rates.pop(job.id, 0.0), now - job.submit_time)
                if job.runs:
                    self._count_end(job)
        if not self._rates:
            self._rate = self._accrued = 0.0  # so that rounding does not add up

    def _accrue(self, rate: float, seconds: float) -> None:
        self._rate += rate
        self._accrued += rate * seconds

    def _count_end(self, job: Job) -> None:
        slowdown = _bounded_slowdown(job)
        self._slowdown += slowdown
        self._jobs_run += 1
        times = job.submit_time, job.start_time, job.end_time
        self._ended.append(_pack_ended(job.id, *times, job.node_seconds, slowdown))


def _bounded_slowdown(job: Job) -> float:
    """As docs/metrics.md defines it."""
    work, progress = job.run_time, job.progress
    if progress is not None and job.outcome == "completed" and job.node_seconds:
        spent = progress.lost_work + progress.checkpoint_time + progress.restart_time
        work *= 1 - spent / job.node_seconds
    return max(1.0, (job.end_time - job.submit_time) / max(work, _SLOWDOWN_BOUND))


@final
class _NoFiles:
    """A sink that keeps nothing."""

    def add_row(self, table: Table, *cells: Cell) -> None:
        pass

    def sampled(self, sample: Sample) -> None:
        pass

    def task_ended(
        self, time: float, job: int, nodes: NodeList, task: str, duration: float
    ) -> None:
        pass
