"""Simulates jobs one at a time, to learn how long each takes with the machine to itself.

That needs SimGrid, which a process can load only once, so it happens in a process of its own.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from importlib.util import find_spec

from elastisim_py.model.errors import ElastisimError, InputError, SetupError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.platform import Platform
from elastisim_py.model.settings import Scenario, Settings

_SETTINGS = Settings(schedule_on_job_submit=True, schedule_on_job_finalize=True)


def times_alone(platform: Platform, flags: tuple[str, ...], jobs: list[JobSpec]) -> list[float]:
    """Each job's run time on the first nodes. `flags` are SimGrid's. Raises `ElastisimError`."""
    if find_spec("simgrid") is None:
        raise SetupError("traffic needs SimGrid. Run `elastisim setup` once to build it")
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps(Scenario(platform, jobs, _SETTINGS, {}, flags)),
        capture_output=True,
        check=False,
    )
    if child.returncode:
        said = child.stderr.decode(errors="replace").strip().splitlines() or ["it was killed"]
        cause = next((line for line in said if "CRITICAL" in line), said[-1])
        raise InputError(f"{platform.source}: traffic cannot be timed on it: {cause}")
    return [float(word) for word in child.stdout.split()[-len(jobs) :]]


def _simulate(scenario: Scenario) -> list[float]:
    from elastisim_py.core.commands import Start
    from elastisim_py.core.job import Job
    from elastisim_py.execution.engine import Engine
    from elastisim_py.formats.table_writer import TableWriter
    from elastisim_py.formats.tables import TABLES
    from elastisim_py.model.nodes import Allocation, NodeList

    engine = Engine(scenario, with_simgrid=True)
    engine.open(TableWriter(dict.fromkeys(TABLES, len), scenario.platform))  # it writes nothing
    simulation, state = engine.simulation, engine.simulation.state
    started: list[Job] = []

    def step_through() -> None:
        while simulation.advance() is not None:
            if not state.running and (job := state.jobs.get(len(started))):
                size = job.spec.num_nodes_min
                simulation.apply([Start(job, Allocation(NodeList([(0, size)], size), 0))])
                started.append(job)

    engine.run(step_through)
    return [job.end_time - job.start_time for job in started]


if __name__ == "__main__":
    try:
        print(*_simulate(pickle.load(sys.stdin.buffer)), flush=True)
    except ElastisimError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # SimGrid's destructors take seconds on a large platform
