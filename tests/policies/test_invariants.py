"""What holds for every policy on any workload, judged from the result tables alone."""

import itertools
import random
from collections import defaultdict

import pytest
from support.inputs import (
    PFS_LINKS,
    platform_xml,
    write_project,
)
from support.policy_scenarios import PARTITIONS, WINDOWS, mixed_platform, random_jobs
from support.processes import elastisim, finish, launch

from elastisim_py.scheduling.policies import make_policy
from elastisim_py.testing import check_policy

PRESETS = ["fcfs", "first_fit", "easy", "conservative", "malleable_min", "malleable_pref"]
PRESETS += ["malleable_average", "malleable_keep_pref"]
PRESETS += ["topology_aware", "io_aware", "progress_aware"]


def occupations(results):
    """(start, end, node number, jobs) for each stretch in which a node is in use."""
    for node, rows in results.node_utilization.groupby("Node"):
        changes = zip(rows["Time"], rows["Running jobs"], strict=True)
        for (start, jobs), (end, _) in itertools.pairwise(changes):
            if jobs != "none" and end > start:
                yield start, end, int(node[1:]), [int(job) for job in jobs.split(";")]


def assert_sound(results, jobs, windows=()):
    statistics = results.job_statistics
    assert list(statistics["ID"]) == list(range(len(jobs)))
    changes = defaultdict(lambda: defaultdict(int))
    for start, end, node, holders in occupations(results):
        gpus = [
            jobs[j].get("num_gpus_per_node", jobs[j].get("num_gpus_per_node_max")) for j in holders
        ]
        assert len(holders) == 1 or (all(gpus) and sum(gpus) <= 4)
        for window in windows:
            is_drained = "nodes" not in window or 2 <= node <= 5
            assert not (is_drained and start < window["end"] and window["start"] + 1e-6 < end)
        for job in holders:
            changes[job][start] += 1
            changes[job][end] -= 1
    for number, steps in changes.items():
        job = jobs[number]
        sizes = list(itertools.accumulate(steps[time] for time in sorted(steps)))[:-1]
        assert min(sizes) >= job.get("num_nodes_min", job.get("num_nodes"))
        assert max(sizes) <= job.get("num_nodes_max", job.get("num_nodes"))
        if "depends_on" in job:
            parent = statistics.iloc[int(job["depends_on"][1:])]
            assert parent["Status"] == "completed"
            assert parent["End Time"] <= statistics["Start Time"][number]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("policy", PRESETS)
def test_each_policy_on_a_plain_machine(run, policy, seed):
    jobs = random_jobs(random.Random(seed))
    results = run(
        jobs, platform_xml(12), policy, schedule_on_scheduling_point=bool(seed), **PFS_LINKS
    )
    assert_sound(results, jobs)


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_parts_under_any_rules(run, seed):
    rng = random.Random(seed)
    jobs, shares = random_jobs(rng, gpus=(0, 0, 1, 1, 2, 4)), rng.random() < 0.4
    options = {
        "order": ["arrival", "shortest_first", "multifactor"],
        "start": ["fcfs", "first_fit", "easy", "conservative"],
        "resize": ["none", "min", "pref", "average", "keep_pref", "progress"],
        "placement": ["lowest_ids", "fewest_switches"],
        "gate": ["none", "io"],
        "share_gpus": [shares],
    }
    policy = "easy:" + ",".join(f"{part}={rng.choice(options[part])}" for part in options)
    settings = PFS_LINKS | {
        "partitions": rng.choice([[], PARTITIONS]),
        "maintenance": rng.choice([[], WINDOWS]),
        "allow_oversubscription": shares,
        "schedule_on_scheduling_point": rng.random() < 0.3,
        "schedule_on_reconfiguration": rng.random() < 0.6,
        "min_scheduling_interval": rng.choice([0, 0, 7]),
    }
    results = run(jobs, mixed_platform(), policy, **settings)
    assert_sound(results, jobs, settings["maintenance"])
    over_the_wire = run(jobs, mixed_platform(), make_policy(policy), **settings)
    for name, table in results.tables.items():
        assert table.equals(over_the_wire.tables[name]), name


@pytest.mark.parametrize("policy", PRESETS)
def test_in_process_and_behind_a_socket_give_the_same_bytes(tmp_path, policy):
    jobs = random_jobs(random.Random(3))
    settings = PFS_LINKS | {"maintenance": WINDOWS, "schedule_on_reconfiguration": True}
    write_project(tmp_path, jobs, platform_xml(12), zmq_url="ipc://socket", **settings)
    server = launch("schedule", policy, "--url", "ipc://socket", cwd=tmp_path)
    for words in (["--out", "external"], ["--out", "inside", "--scheduler", policy]):
        assert elastisim("configuration.json", *words, cwd=tmp_path).returncode == 0
    assert finish(server)[0] == 0
    for table in ("job_statistics", "node_utilization", "resizes", "rejections"):
        inside, external = (tmp_path / out / f"{table}.csv" for out in ("inside", "external"))
        assert inside.read_bytes() == external.read_bytes()


@pytest.mark.parametrize("policy", PRESETS)
def test_each_policy_passes_the_helper_that_users_get(policy):
    assert check_policy(policy).summary["metrics"]["completed"] == 60


@pytest.mark.parametrize("policy", PRESETS)
def test_each_policy_passes_that_helper_with_failures(policy):
    metrics = check_policy(policy, failures=True).summary["metrics"]
    assert metrics["completed"] + metrics["failed"] == 60
    assert metrics["failures"] > metrics["failed"]
