"""The parts `cap` and `shift`, and any mix of the parts on power."""

import os
import random

import pytest
from support.inputs import cpu, flexible, idle, known, model, phase, platform_xml
from support.policy_scenarios import PARTITIONS, WINDOWS, mixed_platform, random_jobs

from elastisim_py import SimulationError
from elastisim_py.scheduling.policies import make_policy

POWER = {"idle": 100, "busy": 200, "frequencies": [{"frequency": 0.5, "busy": 130}]}
SHARES = [{}, {"resources": {"cores": 1}}]
SEEDS = range(*map(int, os.environ.get("ELASTISIM_TEST_SEEDS", "0:30").split(":")))


def job(nodes, seconds, submit=0, **more):
    return known(nodes, seconds, submit, **{"walltime": seconds} | more)


def capped(*steps):
    return POWER | {"cap": [{"time": time, "watts": watts} for time, watts in steps]}


def column(results, name):
    return list(results.job_statistics[name])


@pytest.mark.parametrize("more", SHARES)
@pytest.mark.parametrize("start", ["fcfs", "first_fit", "easy", "conservative"])
def test_jobs_wait_for_power(run, start, more):
    results = run([job(1, 100, **more) for _ in range(4)], None, start, power=capped((0, 600)))
    assert column(results, "Start Time") == [0, 0, 100, 100]
    assert results.summary["metrics"]["peak_power"] == 600


@pytest.mark.parametrize("more", SHARES)
def test_small_jobs_do_not_starve_a_large_one(run, more):
    jobs = [job(1, 100, **more), job(2, 10, 1, **more), job(1, 150, 2, **more)]
    jobs.append(job(1, 50, 3, **more))
    results = run(jobs, platform_xml(8), "easy", power=capped((0, 1000)))
    assert column(results, "Start Time") == [0, 100, 110, 3]


@pytest.mark.parametrize("more", SHARES)
@pytest.mark.parametrize("start", ["fcfs", "easy"])
@pytest.mark.parametrize("seed", range(3))
def test_a_constant_cap_is_a_smaller_machine(run, seed, start, more):
    rng, jobs = random.Random(seed), []
    for number in range(120):
        seconds, nodes = rng.randint(5, 200), rng.choice([1, 1, 2, 3, 5, 8, 10])
        jobs.append(job(nodes, seconds, 35 * number, walltime=seconds * rng.randint(1, 3), **more))
    under_cap = run(jobs, platform_xml(14), start, power=capped((0, 14 * 100 + 10 * 100)))
    smaller = run(jobs, platform_xml(10), start)
    assert column(under_cap, "Start Time") == column(smaller, "Start Time")


def test_a_job_does_not_run_into_a_lower_cap(run):
    power = capped((0, 800), (50, 500), (200, 800))
    results = run([job(2, 100), job(1, 100), job(1, 40)], None, "easy", power=power)
    assert column(results, "Start Time") == [200, 0, 0]


def test_a_job_that_outlives_its_estimate_is_suspended(run):
    power = capped((0, 800), (50, 500), (200, 800))
    jobs = [job(2, 100, attributes={"estimate": 40}), job(1, 60, 1, attributes={"estimate": 40})]
    results = run(jobs, None, "easy", power=power)
    assert column(results, "End Time") == [250, 61]


def test_a_job_longer_than_any_high_cap_runs_in_pieces(run):
    power = capped((0, 800), (50, 400), (100, 800), (180, 400))
    assert column(run([job(4, 120)], None, "easy", power=power), "End Time") == [170]


def test_jobs_that_no_cap_admits_are_rejected(run):
    jobs = [job(4, 10), job(3, 100), job(3, 100), job(1, 10, 5)]
    results = run(jobs, None, "fcfs", power=capped((0, 700), (100, 500)))
    assert column(results, "Status") == ["rejected", "completed", "rejected", "completed"]
    assert "may draw 800 W, and the cap is 700 W at most" in results.rejections["Reason"][0]


@pytest.mark.parametrize("more", SHARES)
def test_all_jobs_slow_down_for_another(run, more):
    jobs = [job(2, 100, **more), job(2, 10, 20, **more)]
    results = run(jobs, None, "easy:cap=frequency", power=capped((0, 600)))
    assert column(results, "End Time") == pytest.approx([110, 40])
    assert column(results, "Status") == ["completed"] * 2
    assert results.summary["metrics"]["energy"] == pytest.approx(90 * 600 + 20 * 520)


def test_a_malleable_job_shrinks_before_the_cap_falls(run):
    steps = model(phase(cpu("40e9 / num_nodes"), iterations=20))
    power = capped((0, 800), (100, 600), (160, 800))
    jobs = [flexible(1, 4, steps, num_nodes_pref=4)]
    results = run(jobs, None, "malleable_pref:cap=shrink,lead_time=25", power=power)
    assert results.resizes[["Time", "To"]].values.tolist() == [[80, 2], [180, 4]]
    assert "interruptions" not in results.tables


def test_a_malleable_job_shrinks_for_the_power_of_a_waiting_one(run):
    steps = model(phase(cpu("30e9 / num_nodes"), iterations=20))
    jobs = [flexible(1, 3, steps, num_nodes_pref=3), job(2, 10, 15)]
    settings = {"power": capped((0, 1100)), "schedule_on_reconfiguration": True}
    results = run(jobs, platform_xml(8), "malleable_pref:cap=shrink", **settings)
    assert column(results, "Start Time") == [0, 20]


def test_sleeping_nodes_leave_power_to_others(run):
    power = capped((0, 500)) | {"shutdown_time": 5}
    results = run([job(2, 100)], None, "easy:sleep=idle,idle_time=20", power=power)
    assert column(results, "Start Time") == [25]


@pytest.mark.parametrize("more", SHARES)
@pytest.mark.parametrize("start", ["first_fit", "easy"])
def test_small_jobs_do_not_starve_one_that_needs_the_other_nodes_asleep(run, start, more):
    """Six busy nodes take all of the cap. The small jobs overlap, so one would always run."""
    small = [job(1, 100, submit, **more) for submit in range(0, 1000, 60)]
    jobs = [small[0], job(6, 10, 1, **more), *small[1:]]
    policy = f"{start}:sleep=idle,idle_time=20"
    results = run(jobs, platform_xml(8), policy, power=capped((0, 1200)))
    assert column(results, "Start Time")[1] == 100
    assert results.summary["metrics"]["time_above_cap"] == 0


@pytest.mark.parametrize("more", SHARES)
def test_a_boot_and_the_work_after_it_do_not_add_up(run, more):
    power = capped((0, 800)) | {"boot": 180, "boot_time": 30}
    jobs = [job(1, 10, **more), job(4, 10, 100, **more)]
    results = run(jobs, None, "easy:sleep=idle,idle_time=20", power=power)
    assert column(results, "Start Time") == [0, 130]
    assert results.summary["metrics"]["time_above_cap"] == 0


def test_a_job_on_a_part_of_a_node_is_planned_with_that_part_of_its_recorded_watts(run):
    recorded = {"resources": {"cores": 1}, "attributes": {"watts_per_node": 180}}
    jobs = [job(1, 100, **recorded) for _ in range(4)]
    results = run(jobs, platform_xml(1, core=4), "easy", power=capped((0, 160)))
    assert column(results, "Start Time") == [0, 0, 0, 100]
    assert results.summary["metrics"]["peak_power"] == 160


def hours(tmp_path, name, values):
    rows = [f"{3600 * hour},{value}\n" for hour, value in enumerate(values)]
    (tmp_path / f"{name}.csv").write_text("".join([f"time,{name}\n", *rows]))
    return POWER | {name: str(tmp_path / f"{name}.csv")}


@pytest.mark.parametrize(
    ("options", "seconds", "start"),
    [
        ("max_delay=36000", 3600, 4 * 3600),
        ("max_delay=36000", 7200, 3 * 3600),
        ("max_delay=36000", 5400, 3.5 * 3600),
        ("max_delay=5000", 3600, 3600),
        ("max_delay=1800", 3600, 1800),
        ("max_delay=5000,min_saving=0.3", 3600, 0),
    ],
)
def test_a_job_starts_where_its_run_is_cleanest(run, tmp_path, options, seconds, start):
    power = hours(tmp_path, "carbon", [400, 300, 500, 200, 100, 400, 400, 400])
    results = run([job(1, seconds)], None, f"easy:shift=carbon,{options}", power=power)
    assert column(results, "Start Time") == [start]


def test_prices_may_be_negative_and_a_job_may_have_its_own_bound(run, tmp_path):
    power = hours(tmp_path, "price", [-0.01, 0.2, -0.05, 0.1, 0.1]) | {"price_unit": "kWh"}
    jobs = [job(1, 3600), job(1, 3600, attributes={"max_delay": 0})]
    assert column(run(jobs, None, "easy:shift=price", power=power), "Start Time") == [7200, 0]
    with pytest.raises(SimulationError, match=r"shift=carbon needs the setting power\.carbon"):
        run(jobs, None, "easy:shift=carbon", power=power)


@pytest.mark.parametrize(("bound", "regrows"), [(7200, 14400), (900, 12000)])
def test_a_malleable_job_is_small_in_a_dirty_hour(run, tmp_path, bound, regrows):
    power = hours(tmp_path, "carbon", [100, 100, 100, 900, *[100] * 8])
    steps = model(phase(idle("400 / num_nodes"), iterations=200))
    jobs = [flexible(1, 4, steps, 1, num_nodes_pref=4, attributes={"estimate": 20_000})]
    policy = f"malleable_pref:shift=carbon,max_delay={bound}"
    resizes = run(jobs, None, policy, power=power).resizes
    assert resizes[["Time", "To"]].values.tolist() == [[10801, 1], [regrows + 1, 4]]


@pytest.mark.parametrize("mode", ["requeue", "suspend"])
def test_a_job_may_be_preempted_in_the_call_that_shrinks_it(run, tmp_path, mode):
    power = hours(tmp_path, "carbon", [100, 100, 100, 900, *[100] * 8])
    steps = model(phase(idle("400 / num_nodes"), iterations=200))
    jobs = [flexible(1, 4, steps, 1, num_nodes_pref=4, attributes={"estimate": 20_000})]
    jobs.append(job(4, 10, 10800, attributes={"priority": 1, "max_delay": 0}))
    policy = f"malleable_pref:shift=carbon,max_delay=900,preempt=priority,preempt_mode={mode}"
    results = run(jobs, None, policy, power=power)
    assert column(results, "Status") == ["completed"] * 2
    assert column(results, "Start Time")[1] == 10800


def random_power(rng, tmp_path):
    power = POWER | {"off": 10, "boot": rng.choice([50, 250]), "shutdown": rng.choice([50, 130])}
    power |= {"boot_time": rng.choice([0, 20]), "shutdown_time": rng.choice([0, 7])}
    power |= {"gpu_idle": 5, "gpu_busy": 30}
    rows = [f"{100 * step},{rng.uniform(50, 500)}\n" for step in range(400)]
    (tmp_path / "carbon.csv").write_text("".join(["time,carbon\n", *rows]))
    times = [0, *sorted(rng.sample(range(1, 2000), rng.choice([0, 3, 12])))]
    cap = [{"time": time, "watts": rng.choice([1400, 1700, 2000, 3000])} for time in times]
    return power | {"carbon": str(tmp_path / "carbon.csv"), "cap": cap}


# With 49, a job is shrunk and pre-empted in one call; with 98, one could regrow for ever.
@pytest.mark.parametrize("seed", sorted({*SEEDS, 49, 66, 98}))
def test_no_mix_of_parts_exceeds_the_cap(run, tmp_path, seed):
    rng = random.Random(seed)
    jobs, shares = random_jobs(rng, gpus=(0, 0, 2))[:30], rng.random() < 0.5
    for each in jobs:
        each["attributes"]["priority"] = rng.choice([0, 0, 1])
        each["arguments"] = rng.choice([{}, {"run_time": 1}])  # then its idling counts as work
        each["application_model"]["phases"][0]["tasks"][1:] = [cpu(rng.uniform(1e9, 5e9))]
        if shares and rng.random() < 0.8:
            for key in [key for key in each if "gpus" in key]:
                del each[key]
            each["resources"] = rng.choice([{"gpus": 0.5}, {"gpus": 2}, {"cores": 0.5}])
    options = {
        "start": ["fcfs", "first_fit", "easy", "conservative"],
        "resize": ["none", "min", "pref", "average"],
        "placement": ["lowest_ids", "fewest_switches", "spread"],
        "preempt": ["none", "none", "priority", "priority,preempt_mode=suspend"],
        "cap": ["hold", "frequency", "shrink,lead_time=40"],
        "sleep": ["none", "idle,idle_time=0", "idle,idle_time=30"],
        "shift": ["none", "carbon,max_delay=300"],
    }
    policy = "easy:" + ",".join(f"{part}={rng.choice(options[part])}" for part in options)
    settings = {
        "power": random_power(rng, tmp_path),
        "partitions": rng.choice([[], PARTITIONS]),
        "maintenance": rng.choice([[], WINDOWS]),
        "schedule_on_scheduling_point": rng.random() < 0.3,
        "schedule_on_reconfiguration": rng.random() < 0.7,
        "failures": rng.choice([{}, {"mtbf": 5000, "repair": 50}]),
    }
    results = run(jobs, mixed_platform(), policy, **settings)
    metrics = results.summary["metrics"]
    assert metrics["unfinished"] == 0
    assert metrics["peak_power"] <= max(step["watts"] for step in settings["power"]["cap"]) + 1e-6
    assert metrics["time_above_cap"] == 0
    total = results.job_details["Energy"].sum() + metrics["idle_energy"]
    assert total == pytest.approx(metrics["energy"], rel=1e-9)
    if seed % 3 == 0:
        over_the_wire = run(jobs, mixed_platform(), make_policy(policy), **settings)
        assert results.attempts.equals(over_the_wire.attempts)
        assert over_the_wire.summary["metrics"]["energy"] == pytest.approx(metrics["energy"])
