"""`cluster.look_ahead`, for a `schedule` function in the simulator's process."""

from __future__ import annotations

import math
import socket
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from elastisim_py.adapters.elastisim.client import Client, Schedule
from elastisim_py.adapters.elastisim.cluster import Forecast
from elastisim_py.adapters.elastisim.script import users_traceback
from elastisim_py.adapters.elastisim.server import ProtocolServer
from elastisim_py.core.events import Ended, JobEvent, Observer
from elastisim_py.core.job import UNKNOWN, Job
from elastisim_py.core.simulation import Simulation
from elastisim_py.experiments.copies import Copy, exit_with_original, fork
from elastisim_py.experiments.pipe import Pipe
from elastisim_py.model.errors import SimulationError


def look_ahead(
    simulation: Simulation,
    server: ProtocolServer,
    client: Client,
    schedule: Schedule,
    until: float,
    arrivals: bool,
) -> dict[int, Forecast]:
    """Must be called while the client's function has its turn."""

    def run_on(folder: str) -> dict[int, Forecast]:
        server.notify = lambda _: None  # the way to the user may be behind another thread's lock
        ends = _Ends()
        simulation.state.observers.append(ends)
        if not arrivals:
            simulation.end_submissions()
        simulation.apply(server.commands_of(client.hand_over(schedule, Path(folder))))
        while (point := simulation.advance()) is not None and point.time <= until:
            simulation.apply(server.decide(point))
        jobs = sorted([*ends.jobs, *simulation.state.jobs.values()], key=lambda job: job.id)
        return {job.id: _forecast(job, until) for job in jobs if job.submit_time <= until}

    with (
        tempfile.TemporaryDirectory(prefix="elastisim-") as folder,
        closing(Copy(*fork(partial(_send_result, partial(run_on, folder))))) as copy,
    ):
        forecasts: dict[int, Forecast] = copy.receive()
        return forecasts


def _send_result(run_on: Callable[[], object], end: socket.socket) -> None:
    exit_with_original(end)
    try:
        result = run_on()
    except SimulationError as error:
        result = SimulationError(f"in the look-ahead, {error}")
    except (Exception, SystemExit) as error:
        result = SimulationError(f"in the look-ahead:\n{users_traceback(error)}")
    Pipe(end).send(result)


class _Ends(Observer):
    def __init__(self) -> None:
        self.jobs: list[Job] = []

    def observe(self, event: JobEvent) -> None:
        if isinstance(event, Ended):
            self.jobs.append(event.job)


def _forecast(job: Job, until: float) -> Forecast:
    """The copy has run on to its first call after `until`."""
    start, end = (t if UNKNOWN < t <= until else math.inf for t in (job.start_time, job.end_time))
    return Forecast(job.submit_time, start, end, job.outcome if end < math.inf else "")
