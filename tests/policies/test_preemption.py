"""Policies that pre-empt, and all policies on nodes that fail."""

import itertools
import random
from collections import defaultdict

import pytest
from support.inputs import GPUS, PFS_LINKS, flexible, idle, known, model, phase, platform_xml
from support.policy_scenarios import PARTITIONS, WINDOWS, mixed_platform, random_jobs

from elastisim_py import InputError
from elastisim_py.model.site_rules import expand_hosts
from elastisim_py.scheduling.policies import make_policy


def job(nodes, seconds, submit=0, priority=0, **more):
    more.setdefault("attributes", {"priority": priority})
    return known(nodes, seconds, submit, walltime=seconds + 100, **more)


def stays(results, number):
    rows = results.attempts[results.attempts["Job"] == number]
    return [tuple(row) for row in rows[["Start", "End", "Outcome"]].values]


@pytest.mark.parametrize("start", ["fcfs", "first_fit", "easy", "conservative"])
@pytest.mark.parametrize(
    ("mode", "victim"),
    [
        ("requeue", [(0, 30, "requeued"), (80, 187, "completed")]),
        ("checkpoint", [(0, 35, "requeued"), (85, 162, "completed")]),
        ("checkpoint,notice=2", [(0, 32, "requeued"), (82, 189, "completed")]),
        ("suspend", [(0, 30, "suspended"), (80, 150, "completed")]),
        ("cancel", [(0, 30, "cancelled")]),
    ],
)
def test_each_mode(run, start, mode, victim):
    jobs = [job(4, 100, checkpoint={"cost": 5, "restart": 7}), job(3, 50, 30, priority=1)]
    results = run(jobs, None, f"{start}:preempt=priority,preempt_mode={mode}")
    assert stays(results, 0) == victim
    assert stays(results, 1) == [(victim[0][1], victim[0][1] + 50, "completed")]


@pytest.mark.parametrize(
    ("wanted", "victims"), [(1, [2]), (2, [1, 2]), (3, [0]), (4, [0, 2]), (6, [])]
)
def test_the_lowest_and_youngest_go_and_no_more_than_needed(run, wanted, victims):
    jobs = [job(3, 100, priority=1), job(1, 100, 1), job(1, 100, 2), job(1, 100, 3, priority=2)]
    jobs.append(job(wanted, 10, 10, priority=2))
    attempts = run(jobs, platform_xml(6), "easy:preempt=priority").attempts
    assert sorted(attempts["Job"][attempts["Outcome"] == "requeued"]) == victims


def test_a_job_may_be_exempt(run):
    jobs = [job(4, 100, attributes={"preemptible": "false"}), job(1, 10, 5, priority=9)]
    assert stays(run(jobs, None, "easy:preempt=priority"), 1) == [(100, 110, "completed")]


def test_by_partition(run):
    partitions = [{"name": "low"}, {"name": "high", "nodes": "n[2-3]", "priority": 5}]
    jobs = [job(2, 100, submit, attributes={"partition": "low"}) for submit in (0, 0)]
    jobs.append(job(1, 10, 5, attributes={"partition": "high"}))
    results = run(jobs, None, "easy:preempt=partition", partitions=partitions)
    assert list(results.job_statistics["End Time"]) == [100, 115, 15]


def test_the_nodes_of_a_suspended_job_are_kept_for_it(run):
    jobs = [job(4, 100), job(1, 50, 10, priority=1), job(1, 500, 20), job(1, 5, 30, priority=1)]
    results = run(jobs, None, "first_fit:preempt=priority,preempt_mode=suspend")
    assert list(results.job_statistics["Start Time"]) == [0, 10, 150, 30]


@pytest.mark.parametrize(("mode", "start"), [("suspend", 100), ("requeue", 5)])
def test_a_suspension_frees_no_memory(run, mode, start):
    resources = {"cores": 1, "memory": "6GiB"}
    jobs = [job(1, 100, resources=resources), job(1, 10, 5, priority=1, resources=resources)]
    platform = platform_xml(1, {"memory": "8GiB"}, core=4)
    results = run(jobs, platform, f"easy:preempt=priority,preempt_mode={mode}")
    assert results.job_statistics["Start Time"][1] == start


@pytest.mark.parametrize(
    ("options", "first", "second"),
    [
        ("", [(0, 120), (180, 1090)], [(120, 170)]),
        (",round=25", [(0, 100), (150, 1080)], [(100, 150)]),
        (",gate=none", [(0, 100), (150, 1080)], [(100, 150)]),
        (",gate=none,preempt_mode=suspend", [(0, 100), (150, 1050)], [(100, 150)]),
    ],
)
def test_tiresias_demotes_a_job_after_its_gpu_seconds(run, options, first, second):
    more = {"checkpoint": {"restart": 30}, "resources": {"total": {"gpus": 6}}}
    jobs = [known(None, 1000, **more), known(None, 50, 10, **more)]
    results = run(jobs, platform_xml(2, GPUS), f"tiresias:threshold=600{options}")
    assert [stay[:2] for stay in stays(results, 0)] == first
    assert [stay[:2] for stay in stays(results, 1)] == second


@pytest.mark.parametrize("connect", [str, make_policy], ids=["built in", "over the protocol"])
@pytest.mark.parametrize(("free_for", "start"), [(189, 199), (192, 2)])
def test_exact_estimates_include_checkpoints(run, connect, free_for, start):
    checkpoint = {"interval": 10, "cost": 10}  # 190 s in all
    jobs = [known(3, free_for), known(4, 10, 1), known(1, 100, 2, checkpoint=checkpoint)]
    results = run(jobs, None, connect("easy:estimates=exact"))
    assert list(results.job_statistics["Start Time"]) == [0, free_for, start]


@pytest.mark.parametrize("connect", [str, make_policy], ids=["built in", "over the protocol"])
def test_exact_estimates_include_a_restart(run, connect, tmp_path):
    (tmp_path / "trace.csv").write_text("node,start,end\n3,5,5\n")
    jobs = [known(3, 120), known(4, 10, 1), known(1, 100, 2, checkpoint={"restart": 30})]
    failures = {"trace": str(tmp_path / "trace.csv")}
    results = run(jobs, None, connect("easy:estimates=exact"), failures=failures)
    assert stays(results, 2) == [(2, 5, "node_failure"), (130, 260, "completed")]


def test_a_prediction_does_not_take_the_rest_of_a_requeued_job_for_all_of_it(run):
    user = {"attributes": {"user": "a"}}
    jobs = [job(4, 100, checkpoint={"interval": 10}, **user), job(4, 5, 95, priority=1)]
    jobs += [job(3, 20, 200), job(4, 10, 201), job(1, 500, 202, **user)]
    results = run(jobs, None, "easy:estimates=predicted,last_jobs=1,preempt=priority")
    assert list(results.job_statistics["Start Time"]) == [0, 95, 200, 220, 230]


def test_bad_options_and_priorities(run):
    with pytest.raises(InputError, match="preempt_mode=pause is none of requeue"):
        make_policy("easy:preempt=priority,preempt_mode=pause")
    with pytest.raises(InputError, match="that belongs to preempt="):
        make_policy("easy:preempt_mode=suspend")
    results = run([job(1, 10, priority="high")], None, "easy:preempt=priority")
    assert "'priority' is 'high', not a number" in results.rejections["Reason"][0]


def test_a_job_shrinks_when_it_loses_a_node_and_grows_after_the_repair(run, tmp_path):
    (tmp_path / "trace.csv").write_text("node,start,end\nn1,35,50\n")
    steps = model(phase(idle("12 / num_nodes"), iterations=30))
    jobs = [flexible(2, 4, steps, num_nodes_pref=4, on_failure="shrink")]
    jobs[0]["checkpoint"] = {"interval": 30, "restart": 2}
    results = run(jobs, None, "malleable_pref", failures={"trace": str(tmp_path / "trace.csv")})
    # Ten steps are saved; after the restart, four take 4 s each, and sixteen 3 s.
    assert stays(results, 0) == [
        (0, 35, "node_failure"),
        (35, 53, "resized"),
        (53, 101, "completed"),
    ]


def random_outages(rng):
    for _ in range(rng.choice([0, 10, 40])):
        start, state = rng.randrange(1500), rng.choice(["down", "down", "draining"])
        yield f"n{rng.randrange(12)}", start, start + rng.choice([1, 20, 150]), state


def assert_sound(results, jobs, outages):
    assert results.summary["metrics"]["unfinished"] == 0
    by_node = defaultdict(list)
    for number, start, end, names in results.attempts[["Job", "Start", "End", "Node list"]].values:
        gpus = jobs[number].get("resources", {}).get("gpus", 4)
        for name in expand_hosts(names):
            by_node[name] += [(start, gpus), (end, -gpus)] if start < end else []
            for node, since, until, state in outages:
                assert not (node == name and state == "down" and start < until and since < end)
    for changes in by_node.values():
        assert max(itertools.accumulate(gpus for _, gpus in sorted(changes)), default=0) <= 4


@pytest.mark.parametrize("seed", range(24))
def test_any_mix_of_parts_with_interruptions(run, tmp_path, seed):
    rng = random.Random(seed)
    jobs, shares = random_jobs(rng)[:35], rng.random() < 0.5
    for each in jobs:
        each["attributes"]["priority"] = rng.choice([0, 0, 1, 2])
        each["checkpoint"] = rng.choice([None, {"interval": 25, "cost": 2, "restart": 3}, {}])
        can_shrink = each["type"] in ("malleable", "adaptive")
        each["on_failure"] = rng.choice(["requeue", "fail", *["shrink"] * 3 * can_shrink])
        if shares and rng.random() < 0.8:
            for key in [key for key in each if "gpus" in key]:
                del each[key]
            each["resources"] = {"gpus": rng.choice([0.5, 1, 2, 3]), "licence": 1}
    options = {
        "order": ["arrival", "shortest_first", "multifactor", "attained_service,threshold=100"],
        "start": ["fcfs", "first_fit", "easy", "conservative"],
        "resize": ["none", "min", "pref", "average", "progress"],
        "placement": ["lowest_ids", "fewest_switches", "spread"],
        "gate": ["none", "none", "rounds,round=10"],
        "preempt": ["priority", "priority", "partition", "order"],
        "preempt_mode": ["requeue", "suspend", "suspend", "cancel", "checkpoint"],
    }
    chosen = [f"{part}={rng.choice(options[part])}" for part in options]
    policy = "easy:" + ",".join(chosen[: rng.choice([5, 7, 7, 7])])
    outages = list(random_outages(rng))
    rows = [("node", "start", "end", "state"), *outages]
    (tmp_path / "trace.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    settings = PFS_LINKS | {
        "partitions": rng.choice([[], [PARTITIONS[0] | {"priority": 1}, PARTITIONS[1]]]),
        "maintenance": rng.choice([[], WINDOWS]),
        "cluster_resources": {"licence": 7},
        "schedule_on_scheduling_point": rng.random() < 0.3,
        "schedule_on_reconfiguration": rng.random() < 0.6,
        "min_scheduling_interval": rng.choice([0, 0, 7]),
        "requeue_delay": rng.choice([0, 15]),
    }
    if outages:
        settings["failures"] = {"trace": str(tmp_path / "trace.csv")}
    results = run(jobs, mixed_platform(), policy, **settings)
    assert_sound(results, jobs, outages)
    over_the_wire = run(jobs, mixed_platform(), make_policy(policy), **settings)
    for name, table in results.tables.items():
        assert table.equals(over_the_wire.tables[name]), name
