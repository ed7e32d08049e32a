"""Copies of a simulation: of an environment, and for a `schedule` function."""

import math
import os
import pickle
import random
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import pytest
from gymnasium.error import ResetNeeded
from support.agents import crowd, erratic, first_open, play
from support.inputs import PFS_LINKS, ROOT, io, known, model, platform_xml, rigid
from support.processes import elastisim
from support.schedulers import start_narrow

from elastisim_py import SimulationError, read_results, simulate
from elastisim_py.rl import SchedulingEnv
from elastisim_py.scheduling import Forecast
from elastisim_py.scheduling.policies import Policy, Pref

# Malleable applications under failures: coroutines in their middle, and endless generators.
BUSY = {
    "jobs": ROOT / "workloads" / "generated.yaml",
    "workload": {"parameters": {"jobs": 30, "load": 2}},
    "settings": {"failures": {"mtbf": 2e6, "repair": 600, "seed": 1}, "log_task_times": True},
}
THREE_JOBS = [known(4, 100), known(4, 1000, submit=1), known(4, 10, submit=2)]


def children():
    return set(Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())


def test_a_copy_is_independent_and_has_the_same_future():
    before = children()
    env = SchedulingEnv(**BUSY, scheduler="easy", resize_slots=2, episode_jobs=30)
    observation, _ = env.reset(seed=0)
    for _ in range(40):
        observation = env.step(erratic(observation, env.action_masks()))[0]
    same, other = env.copy(), deepcopy(env)
    second_hand = other.copy()
    others_future = play(other, first_open, observation)
    future = play(env, erratic, observation)
    assert future[1]["reconfigurations"] > 0 < future[1]["failures"]
    assert play(same, erratic, observation) == future != others_future
    assert play(second_hand, erratic, observation) == future
    assert same.reset()[1] == env.reset()[1]
    env.copy()  # and nobody closes it
    assert children() == before


def test_a_copy_without_arrivals():
    env = SchedulingEnv(jobs=THREE_JOBS, nodes=4, episode_jobs=3)
    observation, _ = env.reset()
    with env.copy() as copy:
        info = play(copy.copy(arrivals=False), first_open, observation)[1]
    assert (info["makespan"], info["jobs"], info["unfinished"]) == (100, 1, 0)
    assert play(env, first_open, observation)[1]["makespan"] == 1110


class CountingEnv(SchedulingEnv):
    def __init__(self):
        super().__init__(jobs=THREE_JOBS, nodes=4, episode_jobs=3, reward=self.count)
        self.times = []

    def count(self, before, after, ended):
        self.times.append(after.time)
        return len(self.times)


def test_a_copy_shares_no_state_of_a_reward_or_a_space():
    env = CountingEnv()
    env.reset()
    env.action_space.seed(0)
    with env.copy() as copy:
        drawn = [copy.action_space.sample() for _ in range(5)]
        assert [copy.step(0)[1], copy.step(0)[1]] == [1, 2]
    assert [env.action_space.sample() for _ in range(5)] == drawn
    assert env.step(0)[1] == 1


def test_a_pickle_has_no_episode():
    env = SchedulingEnv(**BUSY, episode_jobs=5)
    observation, _ = env.reset(seed=0)
    other = pickle.loads(pickle.dumps(env))
    with pytest.raises(ResetNeeded):
        other.step(0)
    assert play(other, erratic, other.reset(seed=0)[0]) == play(env, erratic, observation)


def test_a_copy_has_the_same_draws_and_a_folder_of_its_own(tmp_path):
    policy, forecast = Policy(order=lambda job: random.random()), {}

    def writes(jobs, nodes, system):
        with open(system["folder"] / "calls.txt", "a") as file:
            print(system["time"], file=file)
        policy(jobs, nodes, system)

    def schedule(jobs, nodes, system):
        if not forecast:
            forecast.update(system["cluster"].look_ahead(writes))
        writes(jobs, nodes, system)

    results = simulate(jobs=crowd(0), nodes=8, scheduler=schedule, out=tmp_path)
    ends = results.job_statistics.set_index("ID")["End Time"]
    assert {job: each.end_time for job, each in forecast.items()} == dict(ends)
    calls = (tmp_path / "scheduler_files/calls.txt").read_text().splitlines()
    assert len(calls) == results.summary["metrics"]["invocations"]


@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_copy_ends_with_its_original(tmp_path, stop):
    program = f"""
import os, signal, time
from elastisim_py.testing import start_times

def endless(*_):
    os.write(os.open("alive", os.O_WRONLY), b"yes")
    os.kill(os.getppid(), signal.{stop})
    time.sleep(600)

start_times(lambda j, n, system: system["cluster"].look_ahead(endless), [(0, 1, 1)], nodes=1)
"""
    os.mkfifo(tmp_path / "alive")
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, env=environment):
        assert (tmp_path / "alive").read_text() == "yes"  # it is read until the copy has ended


def test_torch_computes_in_a_copy():
    torch = pytest.importorskip("torch", reason="PyTorch is no dependency")
    torch.set_num_threads(2)

    def computes(*call):
        torch.ones(600, 600).sum()
        start_narrow(*call)

    def schedule(*call):
        torch.ones(600, 600).sum()
        call[2]["cluster"].look_ahead(computes)
        start_narrow(*call)

    assert simulate(jobs=THREE_JOBS, nodes=4, scheduler=schedule).metrics["makespan"] == 1110


def test_a_function_foresees_its_run_and_leaves_it_as_it_is(tmp_path):
    policy, forecasts, calls = Policy(resize=Pref()), [], []

    def schedule(jobs, nodes, system):
        calls.append(system["time"])
        if len(calls) % 40 == 1:
            forecasts.append(system["cluster"].look_ahead(policy))
        policy(jobs, nodes, system)

    results = simulate(**BUSY, scheduler=schedule, out=tmp_path / "with")
    simulate(**BUSY, scheduler=lambda *call: policy(*call), out=tmp_path / "without")
    ends = results.job_statistics.set_index("ID")["End Time"]
    assert len(forecasts[0]) == 30 > len(forecasts[-1]) > 0
    for forecast in forecasts:
        assert {job: each.end_time for job, each in forecast.items()} == dict(ends[list(forecast)])
    for table in (tmp_path / "without").glob("*.csv"):
        assert table.read_bytes() == (tmp_path / "with" / table.name).read_bytes()


def test_a_function_tries_another_order():
    sign, seen = 1, {}
    policy = Policy(order=lambda job, now: sign * job.identifier)

    def newest_first(*call):
        nonlocal sign
        sign = -1
        policy(*call)

    def schedule(jobs, nodes, system):
        look_ahead = system["cluster"].look_ahead
        if system["time"] == 1:
            seen["whole"] = look_ahead(newest_first)
            seen["soon"] = look_ahead(newest_first, until=105)
            seen["known"] = look_ahead(newest_first, arrivals=False)
        policy(jobs, nodes, system)

    results = simulate(jobs=THREE_JOBS, nodes=4, scheduler=schedule)
    assert list(results.job_statistics["Start Time"]) == [0, 100, 1100]
    first = Forecast(0, 0, 100, "completed")
    assert seen == {
        "whole": {0: first, 1: (1, 110, 1110, "completed"), 2: (2, 100, 110, "completed")},
        "soon": {0: first, 1: (1, math.inf, math.inf, ""), 2: (2, 100, math.inf, "")},
        "known": {0: first, 1: (1, 100, 1100, "completed")},
    }


def fails(jobs, nodes, system):
    raise KeyError("mine")


def looks_ahead(jobs, nodes, system):
    system["cluster"].look_ahead(looks_ahead)


@pytest.mark.parametrize(
    ("tried", "message"),
    [
        (fails, "KeyError"),
        (looks_ahead, "cannot look ahead itself"),
        (lambda *_: None, "in the look-ahead, the machine is idle"),
        (Policy(), "cannot take over"),
        (lambda *_: os._exit(1), "has died"),
    ],
)
def test_what_goes_wrong_in_the_copy_is_raised(tried, message):
    def schedule(jobs, nodes, system):
        if len(jobs) == 10:
            system["cluster"].look_ahead(tried)
        start_narrow(jobs, nodes, system)

    with pytest.raises(SimulationError, match=message):
        simulate(jobs=crowd(0), nodes=8, scheduler=schedule)


def test_a_simulation_in_simgrid_refuses(tmp_path):
    (tmp_path / "platform.xml").write_text(platform_xml())
    jobs = [rigid(2, model(io("pfs_write", 4e9)))]
    inputs = {"jobs": jobs, "platform": tmp_path / "platform.xml", "settings": PFS_LINKS}
    with pytest.raises(SimulationError, match=r"cannot be copied.*SimGrid"):
        simulate(**inputs, scheduler=looks_ahead)
    with SchedulingEnv(**inputs, episode_jobs=1) as env:
        env.reset()
        with pytest.raises(SimulationError, match=r"cannot be copied.*SimGrid"):
            env.copy()
        assert env.step(0)[2]


def test_a_script_looks_ahead_only_in_process(tmp_path):
    (tmp_path / "seer.py").write_text(
        "from elastisim_py.scheduling.policies import Policy\n"
        "policy = Policy()\n"
        "def tried(jobs, nodes, system):\n"
        "    system['cluster'].notice('in the copy')\n"
        "    policy(jobs, nodes, system)\n"
        "def schedule(jobs, nodes, system):\n"
        "    if len(jobs) == 3:\n"
        "        ends = [job.end_time for job in system['cluster'].look_ahead(tried).values()]\n"
        "        system['cluster'].notice(f'ends at {max(ends)}')\n"
        "    policy(jobs, nodes, system)\n"
    )
    log = ROOT / "workloads" / "sacct.txt"
    words = "run", "--jobs", log, "--scheduler", "seer.py", "--out", "out"
    assert "give --in-process" in elastisim(*words, cwd=tmp_path).stderr
    assert elastisim(*words, "--in-process", cwd=tmp_path).returncode == 0
    results = read_results(tmp_path / "out")
    assert f"ends at {results.job_statistics['End Time'].max()}" in results.summary["notices"]
    assert "in the copy" not in results.summary["notices"]
