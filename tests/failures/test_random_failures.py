"""Random failures, against closed forms; and the ends of runs that cannot go on."""

import json
from itertools import islice, takewhile

import numpy as np
import pytest
import yaml
from scipy import stats
from support.failures import job, segment_time
from support.inputs import ROOT, timed
from support.processes import elastisim

from elastisim_py import InputError, SimulationError, read_workload, simulate, sweep, write_project
from elastisim_py.features.failures.outages import random_outages
from elastisim_py.features.failures.settings import Failures


@pytest.mark.parametrize(
    ("nodes", "downtime"), [(1, {"repair": 60}), (4, {"requeue_delay": 60})], ids=str
)
def test_a_checkpointed_segment_takes_the_time_of_the_closed_form(nodes, downtime):
    segments, jobs = 500, 40
    checkpoint = {"interval": 3600, "cost": 300, "restart": 600}
    # The last second of work makes the last segment end with a checkpoint too.
    entries = [job(nodes, 3600 * segments + 1, checkpoint=checkpoint)] * jobs
    failures = {"mtbf": 21600 * nodes, "seed": 1} | downtime
    # On its own nodes, a job of one node waits for the repair.
    partitions = [
        {"name": str(n), "nodes": [f"node[{n * nodes}-{n * nodes + nodes - 1}]"]}
        for n in range(jobs)
    ]
    entries = [entry | {"attributes": {"partition": str(n)}} for n, entry in enumerate(entries)]
    settings = {"failures": failures, "partitions": partitions, "log_node_utilization": False}
    results = simulate(jobs=entries, nodes=jobs * nodes, settings=settings)
    means = results.job_statistics["End Time"] / segments
    assert segment_time(21600, 3600, 300, 600, 60) == pytest.approx(4406.9, abs=0.05)
    assert means.sem() < 13
    assert means.mean() == pytest.approx(4406.9, abs=3 * means.sem())


def test_the_example_finds_the_optimal_interval(tmp_path):
    spec = yaml.safe_load((ROOT / "examples" / "checkpoint_interval" / "sweep.yaml").read_text())
    spec |= {"vary": {"workload.checkpoint_interval": [2100, 3400, 5400]}, "seeds": 1}
    times = sweep(spec, tmp_path).runs.set_index("workload.checkpoint_interval")["makespan"]
    assert times.idxmin() == 3400
    for interval, time in times.items():
        expected = 36e6 / interval * segment_time(21600, interval, 300, 600, 60)
        assert time == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("shape", [0.6, 1, 2])
def test_gaps_are_weibull_with_the_stated_mean_and_count_from_the_repair(shape):
    outages = list(islice(random_outages(Failures(mtbf=100.0, repair=40.0, shape=shape), 1), 20000))
    starts, ends = np.array([outage[1:3] for outage in outages]).T
    gaps = starts[1:] - ends[:-1]
    assert ends - starts == pytest.approx(40)
    assert gaps.mean() == pytest.approx(100, abs=3 * stats.sem(gaps))
    scale = 100 / stats.weibull_min(shape).mean()
    assert stats.kstest(gaps, stats.weibull_min(shape, scale=scale).cdf).pvalue > 0.01


@pytest.mark.parametrize("shape", [0.6, 3])
def test_the_rate_of_failures_is_the_same_from_the_start(shape):
    outages = random_outages(Failures(mtbf=100.0, shape=shape), 40_000)
    early = sum(1 for _ in takewhile(lambda outage: outage.start < 10, outages))
    assert early == pytest.approx(4000, rel=0.06)


def test_a_node_fails_alike_on_a_larger_machine():
    def first_of_node_1(nodes, seed):
        outages = random_outages(Failures(mtbf=100.0, seed=seed), nodes)
        return list(islice((outage for outage in outages if outage.node == 1), 5))

    assert first_of_node_1(2, 7) == first_of_node_1(50, 7) != first_of_node_1(2, 8)


def failure_times(jobs, scheduler="fcfs", failures=None, **more):
    settings = {"failures": {"mtbf": 4000} | (failures or {})}
    attempts = simulate(jobs=jobs, nodes=4, scheduler=scheduler, settings=settings, **more).attempts
    ends = attempts.loc[attempts["Outcome"] == "node_failure", "End"]
    return sorted(set(ends[ends < 20_000]))


def test_a_seed_gives_the_same_failures_under_every_policy_and_workload():
    saves = {"checkpoint": {"interval": 100}}
    wide, narrow = [job(4, 20_000, **saves)], [job(1, 20_000, **saves)] * 4
    times = failure_times(wide, failures={"seed": 3})
    assert len(times) > 10
    assert times == failure_times(narrow, "easy", {"seed": 3}, workload={"seed": 9})
    assert times == failure_times(wide, workload={"seed": 3}) != failure_times(wide)


def test_a_project_keeps_the_seed_of_its_failures(tmp_path):
    (tmp_path / "log.csv").write_text("submit,run_time,nodes\n0,100,1\n")
    options = "--nodes", 1, "--seed", 5, "--set", 'failures={"mtbf": "1h"}'
    assert elastisim("import", "log.csv", "--out", "p", *options, cwd=tmp_path).returncode == 0
    settings = simulate(tmp_path / "p" / "configuration.yaml").summary["settings"]
    assert settings["failures"] == {"mtbf": 3600, "seed": 5}


def test_keys_of_the_requeue_may_stand_inside_failures():
    inside = {"failures": {"mtbf": 10, "requeue_delay": "2min", "max_attempts": 3}}
    outside = {"failures": {"mtbf": 10}, "requeue_delay": 120, "max_attempts": 3}
    one, other = (simulate(jobs=[job(1, 1e6)], nodes=1, settings=s) for s in (inside, outside))
    assert one.summary == other.summary
    assert list(one.attempts["Start"][1:]) == list(one.attempts["End"][:2] + 120)
    assert len(one.attempts) == 3


def test_a_run_without_failures_does_not_mention_them():
    assert "failures" not in simulate(jobs=[timed(1, 1)], nodes=1).summary["settings"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"failures": {"mtbf": 0}}, "failures.mtbf: it must be at least"),
        ({"failures": {"mtbf": "a year"}}, "failures.mtbf: expected seconds, or a time such as"),
        ({"failures": {"mtbf": 9, "repair": -1}}, "failures.repair: expected seconds"),
        ({"failures": {"mtbf": 9, "shape": 0}}, "failures.shape: it must be from 0.1"),
        ({"failures": {"mttf": 9}}, "did you mean 'mtbf'"),
        ({"failures": {"repair": 9}}, "need 'mtbf'"),
        ({"failures": {"system": 9}}, "need 'trace'"),
        ({"failures": {"trace": "none.csv"}}, "failures.trace: there is no file 'none.csv'"),
        ({"failures": 9}, "failures: expected a mapping"),
        ({"failures": {"max_attempts": 2}, "max_attempts": 3}, "says otherwise"),
    ],
)
def test_a_bad_setting_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        simulate(jobs=[timed(1, 1)], nodes=1, settings=settings)


def with_trace(tmp_path, rows, jobs, scheduler="fcfs", failures=None, **settings):
    (trace := tmp_path / "trace.csv").write_text(f"node,start,end,state\n{rows}")
    settings["failures"] = {"trace": str(trace)} | (failures or {})
    return simulate(jobs=jobs, nodes=2, scheduler=scheduler, settings=settings)


POLICIES = ["fcfs", "easy", "conservative", "tiresias"]


@pytest.mark.parametrize("scheduler", POLICIES)
@pytest.mark.parametrize("state", ["down", "draining"])
@pytest.mark.parametrize("more", [{}, {"scheduling_interval": 10}, {"failures": {"mtbf": 500}}])
def test_a_machine_that_can_never_run_a_job_ends_the_run(tmp_path, scheduler, state, more):
    jobs = [job(2, 100, submit=10)]
    with pytest.raises(SimulationError, match=r"job\(s\) 0.*out of service.*node1"):
        with_trace(tmp_path, f"node1,5,,{state}", jobs, scheduler, max_idle_invocations=50, **more)


@pytest.mark.parametrize("scheduler", POLICIES)
@pytest.mark.parametrize("more", [{}, {"scheduling_interval": 10}])
def test_waiting_for_a_repair_is_no_stall(tmp_path, scheduler, more):
    rows, jobs = "node1,5,6000,down", [job(2, 100)]
    results = with_trace(tmp_path, rows, jobs, scheduler, max_idle_invocations=5, **more)
    assert list(results.job_statistics["End Time"]) == [6100]


@pytest.mark.parametrize("scheduler", POLICIES)
def test_other_failures_do_not_make_a_long_repair_a_stall(tmp_path, scheduler):
    short = [f"node0,{time},{time + 1},down" for time in range(10, 5000, 10)]
    rows = "\n".join(["node1,0,5990,down", *short])
    results = with_trace(tmp_path, rows, [job(2, 100)], scheduler, max_idle_invocations=50)
    assert list(results.job_statistics["End Time"]) == [6100 if scheduler == "tiresias" else 6090]


def test_a_job_that_never_gets_through_ends_the_run():
    with pytest.raises(SimulationError, match=r"job 0 was interrupted .* without getting further"):
        simulate(jobs=[job(1, 1e6)], nodes=1, settings={"failures": {"mtbf": 10}})


def test_a_project_and_a_sweep_find_the_trace_from_anywhere(tmp_path, monkeypatch):
    (study := tmp_path / "study").mkdir()
    (study / "jobs.json").write_text(json.dumps({"jobs": [job(1, 100)]}))
    for name, end in ("a", 70), ("b", 90):
        (study / f"{name}.csv").write_text(f"node,start,end\nnode0,50,{end}\n")
    spec = {"jobs": "jobs.json", "nodes": 1, "settings": {"failures": {"trace": "a.csv"}}}
    spec["vary"] = {"settings.failures.trace": ["a.csv", "b.csv"]}
    (study / "sweep.json").write_text(json.dumps(spec))
    monkeypatch.chdir(tmp_path)
    assert list(sweep(study / "sweep.json", "out").runs["makespan"]) == [170, 190]
    (study / "b.csv").write_text("node,start,end\nnode0,50,99\n")
    assert list(sweep(study / "sweep.json", "out").runs["makespan"]) == [170, 199]

    workload = read_workload(study / "jobs.json", nodes=1)
    write_project(workload, "project", settings={"failures": {"trace": "study/a.csv"}})
    (study / "a.csv").unlink()
    results = simulate(tmp_path / "project" / "configuration.yaml")
    assert list(results.job_statistics["End Time"]) == [170]
    assert any(name.endswith("failures_trace.csv") for name in results.summary["inputs"])
