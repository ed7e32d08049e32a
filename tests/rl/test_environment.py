"""The Gymnasium environment, against the built-in policies, hand-made schedules and a paper."""

import random
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import textbook
from support.agents import crowd, erratic, first_open, play
from support.inputs import (
    PFS_LINKS,
    ROOT,
    SHARED,
    flexible,
    idle,
    io,
    known,
    model,
    needs_shared,
    phase,
    platform_xml,
    rigid,
)
from support.policy_scenarios import PARTITIONS, WINDOWS, mixed_platform, random_jobs
from support.processes import elastisim
from support.shared_scenarios import SharedScenario

from elastisim_py import InputError, SimulationError, read_results, read_sweep, simulate
from elastisim_py.rl import AgentPolicy, SchedulingEnv

GENERATED = ROOT / "workloads" / "generated.yaml"
FAILURES = {"failures": {"mtbf": 4000, "repair": 50, "seed": 1}}


def times_of(act, **arguments):
    """The start and end of each job of a whole workload, and the last `info`."""
    times = {}

    def note_ends(before, after, ended):
        times.update({job["id"]: (job["start_time"], job["end_time"]) for job in ended})
        return 0

    with SchedulingEnv(**arguments, episode_jobs=None, reward=note_ends) as env:
        _, info = play(env, partial(act, env), env.reset(seed=0)[0])
    return [times[job] for job in sorted(times)], info


def oldest(env, observation, mask):
    return first_open(observation, mask)


def shortest(env, observation, mask):
    return env.view.waiting["estimate"].argmin()


def simulated_times(results):
    jobs = results.job_statistics.sort_values("ID").query("`Start Time` >= 0")
    return list(zip(jobs["Start Time"], jobs["End Time"], strict=True))


def written(tmp_path, platform):
    (tmp_path / "platform.xml").write_text(platform)
    return tmp_path / "platform.xml"


@pytest.fixture
def contended(tmp_path):
    """Two jobs that write 4 GB each at 1 GB/s, and one that waits."""
    jobs = [rigid(2, model(io("pfs_write", 4e9, "all_ranks")))] * 2 + [known(4, 1)]
    return {"jobs": jobs, "platform": written(tmp_path, platform_xml()), "settings": PFS_LINKS}


@pytest.mark.parametrize("resize_slots", [0, 4])
def test_gymnasiums_checker(resize_slots):
    env = SchedulingEnv(jobs=GENERATED, episode_jobs=40, resize_slots=resize_slots)
    check_env(env, skip_render_check=True)


def test_gymnasiums_checker_with_simgrid(contended):
    with SchedulingEnv(**contended, episode_jobs=2) as env:
        check_env(env, skip_render_check=True)


@pytest.mark.parametrize("uses_simgrid", [False, True])
def test_vector_environments_step_as_single_ones(uses_simgrid, contended):
    inputs = contended if uses_simgrid else {"jobs": crowd(0), "nodes": 8}
    make = partial(SchedulingEnv, **inputs, episode_jobs=3)
    with make() as env:
        alone, info = play(env, first_open, env.reset(seed=6)[0])
    for kind in gymnasium.vector.SyncVectorEnv, gymnasium.vector.AsyncVectorEnv:
        options = {} if kind is gymnasium.vector.SyncVectorEnv else {"context": "spawn"}
        envs = kind([make, make], **options)
        envs.reset(seed=5)
        steps = [envs.step(np.argmax(envs.call("action_masks"), axis=1)) for _ in range(12)]
        envs.close()
        assert [(step[0][1].tobytes(), step[1][1]) for step in steps[: len(alone)]] == alone
        assert steps[len(alone) - 1][4]["makespan"][1] == info["makespan"]
        assert sum(step[2][1] for step in steps) > 1  # it has begun again by itself


def test_a_schedule_by_hand():
    """The agent lets the machine wait for job 2, although job 1 would fit."""
    jobs = [known(2, 100, walltime=100), known(2, 1000, 1, walltime=1000), known(2, 20, 2)]
    env = SchedulingEnv(jobs=jobs, nodes=4, queue_slots=2, episode_jobs=3)
    env.reset(seed=0)
    seen, total = [], 0.0
    for action in 0, 2, 1, 0:
        view = env.view
        seen.append((view.time, view.busy_nodes, list(view.waiting["id"]), list(view.mask)))
        _, reward, is_over, is_cut, info = env.step(action)
        total += reward
    assert seen == [
        (0, 0, [0], [True, False, False]),
        (1, 2, [1], [True, False, True]),
        (2, 2, [1, 2], [True, True, True]),
        (22, 2, [1], [True, False, True]),
    ]
    assert (is_over, is_cut, info["mean_wait_time"]) == (True, False, 7)
    assert -total == pytest.approx((1 + 1.021 + 1) / 3)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_growing_and_shrinking_by_hand():
    """Ten steps of 80 node-seconds: on 2 nodes, then on 8, and on 4 once the other job waits."""
    steps = model(phase(idle("80 / num_nodes"), iterations=10))
    jobs = [flexible(1, 8, steps, num_nodes_pref=2), known(4, 5, submit=55)]
    pick, wait, grow, shrink = range(4)

    def act(env, observation, mask):
        view = env.view
        if len(view.waiting) and view.waiting["fits"][0]:
            return pick
        if view.time == 0 and mask[grow]:
            return grow
        return shrink if view.time == 55 and view.resizable["nodes"][0] == 8 else wait

    times, info = times_of(act, jobs=jobs, nodes=8, queue_slots=1, resize_slots=1)
    assert times == [(0, 40 + 2 * 10 + 7 * 20), (60, 65)]
    assert info["reconfigurations"] == 2


def test_jobs_contend(contended):
    times, _ = times_of(oldest, **contended)
    assert np.allclose(times, [(0, 8), (0, 8), (8, 9)])


@pytest.mark.parametrize("seed", range(4))
def test_the_oldest_job_under_easy_is_the_textbooks_easy(seed):
    jobs = crowd(seed)
    rows = [
        (job["submit_time"], job["num_nodes"], job["arguments"]["run_time"], job["walltime"])
        for job in jobs
    ]
    times, _ = times_of(oldest, jobs=jobs, nodes=8, scheduler="easy", queue_slots=3)
    assert [start for start, _ in times] == textbook.easy(rows, 8)[0]


@pytest.mark.parametrize("seed", range(3))
def test_picking_the_shortest_is_shortest_first(seed):
    inputs = {"jobs": crowd(seed), "nodes": 8}
    times, _ = times_of(shortest, **inputs, queue_slots=60)
    assert times == simulated_times(simulate(**inputs, scheduler="fcfs:order=shortest_first"))


def scenario(name, tmp_path):
    if name == "malleable":
        return {"jobs": GENERATED, "workload": {"parameters": {"jobs": 60, "load": 1.5}}}
    if name == "failures":
        return {"jobs": crowd(1), "nodes": 9, "settings": FAILURES}
    if name == "rules":
        settings = {"partitions": PARTITIONS, "maintenance": WINDOWS} | PFS_LINKS
        jobs = random_jobs(random.Random(3), gpus=(0, 0, 2))
        return {"jobs": jobs, "platform": written(tmp_path, mixed_platform()), "settings": settings}
    shared = SharedScenario(int(name[-1]))
    jobs = [job | {"arguments": {"factor": 1}} for job in shared.jobs * 3]
    platform = written(tmp_path, shared.platform)
    return {"jobs": jobs, "platform": platform, "settings": shared.settings}


SCENARIOS = ["malleable", "failures", "rules", "shared 1", "shared 5"]


@pytest.mark.parametrize("name", SCENARIOS)
@pytest.mark.parametrize("policy", ["fcfs", "malleable_pref"])
def test_the_first_open_action_is_the_policys_own(name, policy, tmp_path):
    inputs = scenario(name, tmp_path) | {"scheduler": policy}
    times, info = times_of(oldest, **inputs)
    results = simulate(**inputs)
    assert np.allclose(times, simulated_times(results), rtol=1e-12)
    for metric in "mean_wait_time", "mean_bounded_slowdown", "node_utilization":
        assert info[metric] == pytest.approx(results.metrics[metric])


@pytest.mark.parametrize("name", SCENARIOS)
@pytest.mark.parametrize(("policy", "resize_slots"), [("easy", 3), ("malleable_min", 0)])
def test_an_agent_decides_in_a_run_as_in_the_environment(name, policy, resize_slots, tmp_path):
    inputs = scenario(name, tmp_path)
    options = {"scheduler": policy, "queue_slots": 5, "resize_slots": resize_slots}
    seen = []

    def act(observation, mask):
        assert observation in env.observation_space
        seen.append((observation.tobytes(), mask.tobytes()))
        return erratic(observation, mask)

    with SchedulingEnv(**inputs, **options, episode_jobs=None) as env:
        steps, info = play(env, act, env.reset(seed=0)[0])
    in_environment, seen = seen, []
    results = simulate(**inputs, scheduler=env.policy(act))
    assert seen == in_environment
    assert len(seen) >= 9
    assert info["mean_turnaround_time"] == results.summary["metrics"]["mean_turnaround_time"]
    share_run = 1 - info["rejected"] / info["jobs"]
    slowdown = -sum(reward for _, reward in steps) / share_run
    assert slowdown == pytest.approx(results.metrics["mean_bounded_slowdown"])


def test_nodes_that_sleep_and_a_power_cap():
    power = {"idle": 100, "busy": 300, "off": 10, "boot_time": 40, "cap": 3000}
    jobs = [job | {"submit_time": 6 * job["submit_time"]} for job in crowd(0)]
    inputs = {"jobs": jobs, "nodes": 12, "settings": {"power": power}}
    policy = "easy:sleep=idle,idle_time=5"
    times, info = times_of(oldest, **inputs, scheduler=policy)
    results = simulate(**inputs, scheduler=policy)
    assert (
        times == simulated_times(results) != simulated_times(simulate(**inputs, scheduler="easy"))
    )
    assert info["energy"] == results.summary["metrics"]["energy"]
    times, _ = times_of(lambda _, *seen: erratic(*seen), **inputs, scheduler=policy)
    agent = AgentPolicy(erratic, scheduler=policy)
    assert times == simulated_times(simulate(**inputs, scheduler=agent))


def test_an_agent_is_a_script_for_run_and_sweep(tmp_path):
    (tmp_path / "agent.py").write_text(
        "from elastisim_py.rl import AgentPolicy\n"
        "schedule = AgentPolicy(lambda seen, mask: seen[:, 0].nonzero()[0][-1], scheduler='easy')\n"
    )
    (tmp_path / "jobs.yaml").write_text(GENERATED.read_text().replace("jobs: 500", "jobs: 60"))
    (tmp_path / "sweep.yaml").write_text("jobs: jobs.yaml\nvary: {scheduler: [easy, agent.py]}\n")
    env = SchedulingEnv(jobs=tmp_path / "jobs.yaml", scheduler="easy", episode_jobs=60)
    _, info = play(env, lambda seen, _: seen[:, 0].nonzero()[0][-1], env.reset()[0])
    run = "run", "--jobs", "jobs.yaml", "--scheduler", "agent.py", "--out", "run"
    for words in run, ("sweep", "sweep.yaml", "--out", "sweep"):
        result = elastisim(*words, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    wait = read_results(tmp_path / "run").summary["metrics"]["mean_wait_time"]
    assert wait == info["mean_wait_time"]
    assert len(set(read_sweep(tmp_path / "sweep").runs["mean_wait_time"])) == 2


def test_an_agents_waits_are_explained():
    jobs = [known(1, 50), known(1, 10, submit=5)]
    policy = AgentPolicy(lambda _, mask: mask.nonzero()[0][-1])
    results = simulate(jobs=jobs, nodes=2, scheduler=policy, settings={"log_wait_reasons": True})
    assert list(results.wait_reasons["Reason"]) == ["Agent"]


def test_episodes_are_seeded_windows():
    jobs = [job | {"name": f"j{number}"} for number, job in enumerate(crowd(2))]
    jobs[4:] = [job | {"depends_on": f"j{number}"} for number, job in enumerate(jobs[4:])]
    env = SchedulingEnv(jobs=jobs, nodes=8, episode_jobs=10, job_range=range(20, 33))
    firsts = [env.reset(seed=seed)[1]["first_job"] for seed in range(30)]
    assert set(firsts) == {20, 21, 22, 23}
    assert firsts == [env.reset(seed=seed)[1]["first_job"] for seed in range(30)]
    _, info = play(env, first_open, env.reset(options={"first_job": 22})[0])
    window = env.episode_workload()
    assert [job.name for job in window.jobs] == [f"j{number}" for number in range(22, 32)]
    assert [len(job.depends_on) for job in window.jobs] == [0] * 4 + [1] * 6
    assert info["mean_wait_time"] == simulate(jobs=window).summary["metrics"]["mean_wait_time"]


def test_an_observation_and_a_reward_of_ones_own():
    env = SchedulingEnv(
        jobs=crowd(0),
        nodes=8,
        episode_jobs=60,
        observation=lambda view: np.array([view.queue_length]),
        observation_space=gymnasium.spaces.Box(0, 60, (1,), np.int64),
        reward=lambda before, after, ended: (ended["submit_time"] - ended["start_time"]).sum(),
    )
    check_env(env, skip_render_check=True)
    steps, info = play(env, first_open, env.reset()[0])
    assert -sum(reward for _, reward in steps) / 60 == pytest.approx(info["mean_wait_time"])


def test_a_masked_action_leaves_the_call_to_the_policy():
    inputs = {"jobs": crowd(0), "nodes": 8, "scheduler": "easy"}
    times, _ = times_of(lambda *_: 99, **inputs, queue_slots=100)
    assert times == simulated_times(simulate(**inputs))


def test_an_episode_without_a_choice():
    settings = {"partitions": [{"name": "small", "max_nodes": 1}]}
    env = SchedulingEnv(jobs=[known(2, 5)], nodes=2, settings=settings, episode_jobs=1)
    steps, info = play(env, first_open, env.reset()[0])
    assert (len(steps), info["rejected"]) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scheduler": "conservative"}, "start=fcfs, easy or first_fit"),
        ({"scheduler": "tiresias"}, "pre-empts"),
        ({"scheduler": "slurm"}, "made of parts"),
        ({"scheduler": "mine.py"}, "within a built-in policy"),
        ({"scheduler": "malleable_min", "resize_slots": 2}, "resize=none"),
        ({"queue_slots": 0}, "queue_slots"),
        ({"episode_jobs": 0}, "episode_jobs"),
        ({"job_range": range(50, 70)}, r"a part of range\(60\)"),
        ({"observation": len}, "needs an observation_space"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        SchedulingEnv(jobs=crowd(0), nodes=8, **arguments)


def test_bad_calls():
    env = SchedulingEnv(jobs=crowd(0), nodes=8, episode_jobs=10)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    with pytest.raises(InputError, match="only from 0 to 50"):
        env.reset(options={"first_job": 51})
    env.reset()
    with pytest.raises(ValueError, match="from 0 to 32"):
        env.step(-1)


def test_a_childs_error_reaches_the_caller(contended):
    contended["jobs"] = [flexible(1, 4, model(io("pfs_write", "1 - num_nodes")))]
    with (
        SchedulingEnv(**contended, episode_jobs=1) as env,
        pytest.raises(SimulationError, match="job 0"),
    ):
        play(env, first_open, env.reset()[0])


@needs_shared
@pytest.mark.parametrize(("log", "published"), [("256", 7273.77), ("256_new2", 7842.47)])
def test_rlschedulers_score_for_the_oldest_job(log, published):
    path = SHARED / "data" / "published-schedules" / f"lublin_{log}.swf.gz"
    env = SchedulingEnv(jobs=path, nodes=256, episode_jobs=1024, queue_slots=1)
    scores = []
    for first in 1981, 2756, 4299, 8850, 3316, 2714, 5228, 7762, 4022, 7085:
        steps, _ = play(env, lambda *_: 0, env.reset(options={"first_job": first})[0])
        scores.append(-sum(reward for _, reward in steps))
    assert np.mean(scores) == pytest.approx(published, abs=0.005)
