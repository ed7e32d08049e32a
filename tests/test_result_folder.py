"""A result folder changes as a whole, and only if there is something to keep."""

import fcntl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support.inputs import model, rigid, timed, traffic, write_project
from support.processes import elastisim, finish, launch, wait_until
from support.schedulers import acting

from elastisim_py import InputError, SimulationError, read_results, simulate

JOBS = [timed(1, 5), timed(1, 50, 10)]
# Runs the command, and stops at one of its renames: for good, or with an error.
STOPPED_AT_RENAME = """
import itertools, os, pathlib, sys
from elastisim_py.cli import main

renames, replace = itertools.count(), pathlib.Path.replace

def stopping(path, target):
    if next(renames) == int(sys.argv[1]):
        if sys.argv[2] == "kill":
            os.kill(os.getpid(), 9)
        raise OSError(5, "Input/output error")
    return replace(path, target)

pathlib.Path.replace = stopping
sys.exit(main(["run", "configuration.json", "--scheduler", "fcfs"]))
"""
BUSY_SCRIPT = """
import fcntl, pathlib
from elastisim_python import JobState

held = open("held", "w")
fcntl.flock(held, fcntl.LOCK_EX)

def schedule(jobs, nodes, system):
    if system["time"] == 10:
        pathlib.Path("reached").touch()
        while True:
            pass
    for job in jobs:
        if job.state == JobState.PENDING:
            job.assign(nodes[: job.num_nodes])
"""


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def out(tmp_path):
    simulate(jobs=[timed(2, 7)], nodes=4, scheduler="fcfs", out=tmp_path / "results")
    return tmp_path / "results"


@pytest.mark.parametrize(
    ("schedule", "raised"),
    [
        (lambda *_: 1 / 0, ZeroDivisionError),
        (lambda *_: sys.exit(3), SystemExit),
        (lambda *_: None, SimulationError),
        (acting({1: lambda j, n: [j[0].kill(), j[1].assign(n[:2])]}), SimulationError),
    ],
)
def test_a_scheduler_that_achieves_nothing_costs_no_earlier_result(out, schedule, raised):
    before = contents(out)
    settings = {"schedule_on_job_submit": False, "scheduling_interval": 1}
    settings["max_idle_invocations"] = 3
    with pytest.raises(raised):
        simulate(jobs=[timed(1, 5)] * 2, nodes=4, scheduler=schedule, settings=settings, out=out)
    assert contents(out) == before


def test_a_scheduler_that_never_comes_costs_no_earlier_result(tmp_path, out):
    before = contents(out)
    write_project(tmp_path, JOBS, zmq_url="ipc://s", scheduler_timeout=0.1)
    result = elastisim("configuration.json", cwd=tmp_path)
    assert result.returncode == 1
    assert "the earlier results are untouched" in result.stderr
    assert contents(out) == before


@pytest.mark.parametrize("how", ["error", "kill"])
@pytest.mark.parametrize("rename", [0, 4, 9, 13])
def test_a_failure_among_the_renames_never_mixes_two_runs(tmp_path, out, rename, how):
    before = contents(out)
    write_project(tmp_path, JOBS)
    command = [sys.executable, "-c", STOPPED_AT_RENAME, str(rename), how]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode in (1, -9)
    if how == "kill":
        assert rename == 0 or not (out / "summary.json").exists()
        with pytest.raises(ZeroDivisionError):  # any later run puts the earlier results back
            simulate(jobs=JOBS, nodes=4, scheduler=lambda *_: 1 / 0, out=out)
    assert contents(out) == before


def test_tables_of_the_run_before_go_and_the_users_files_stay(tmp_path):
    (tmp_path / "notes.csv").write_text("mine")
    simulate(jobs=JOBS, nodes=4, scheduler="fcfs", settings={"log_task_times": True}, out=tmp_path)
    settings = {"log_node_utilization": False}
    simulate(jobs=JOBS, nodes=4, scheduler="fcfs", settings=settings, out=tmp_path)
    left = {path.stem for path in tmp_path.iterdir()}
    assert left == {"notes", "summary", *read_results(tmp_path).tables}
    assert not left & {"task_times", "node_utilization"}


def test_threads_that_write_to_one_folder_take_turns(out):
    def run(count):
        with suppress(InputError):  # it may read the folder back while another run replaces it
            simulate(jobs=[timed(1, 5)] * count, nodes=4, scheduler="fcfs", out=out)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(1, 13)))
    results = read_results(out)
    assert (
        len(results.job_statistics) == len(results.attempts) == results.summary["metrics"]["jobs"]
    )
    assert not [path for path in out.iterdir() if path.name.startswith(".")]


@pytest.mark.parametrize("first", [timed(1, 5), rigid(2, model(traffic(1e6, "all_to_all")))])
def test_a_killed_simulator_leaves_no_script_and_the_next_run_tidies_up(tmp_path, out, first):
    before = contents(out)
    write_project(tmp_path, [first, JOBS[1]])
    (tmp_path / "busy.py").write_text(BUSY_SCRIPT)
    simulator = launch("configuration.json", "--scheduler", "busy.py", cwd=tmp_path)
    wait_until((tmp_path / "reached").exists)
    simulator.kill()
    finish(simulator)  # it returns when all who hold its output have ended
    with (tmp_path / "held").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert {name: contents(out)[name] for name in before} == before
    assert elastisim("configuration.json", "--scheduler", "fcfs", cwd=tmp_path).returncode == 0
    assert contents(out).keys() == before.keys()
