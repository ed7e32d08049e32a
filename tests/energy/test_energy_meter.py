"""What nodes and jobs draw, in cases that are easy to work out."""

import json

import pytest
from support.inputs import (
    GPUS,
    cpu,
    flexible,
    gpu,
    idle,
    known,
    model,
    phase,
    platform_xml,
    rigid,
    sequence,
    traffic,
)
from support.processes import elastisim
from support.schedulers import acting, recording, stack_up, start_narrow

from elastisim_py import read_results, simulate

PLAIN = {"idle": 100, "busy": 200}


def nodes_of(watts, count=1, props=None, **attributes):
    return platform_xml(count, {"wattage_per_state": watts, **(props or {})}, **attributes)


def joules(results):
    """Of each job, and of none."""
    metrics, by_job = results.summary["metrics"], list(results.job_details["Energy"])
    assert sum(by_job) + metrics["idle_energy"] == pytest.approx(metrics["energy"])
    return pytest.approx([*by_job, metrics["idle_energy"]], abs=1e-6)


def rows(results):
    return list(map(tuple, results.power_draw.to_numpy()))


@pytest.mark.parametrize("shares", [{}, {"resources": {"cores": 1}}], ids=["stacked", "shared"])
@pytest.mark.parametrize("work", [cpu(1e10), idle(10) | {"type": "busy_wait"}])
def test_a_node_draws_more_as_its_cores_fill(run_both, shares, work):
    jobs = [rigid(1, model(idle(14)), **({"resources": {"memory": 1}} if shares else {}))]
    jobs += [rigid(1, model(work), submit, **shares) for submit in (1, 2, 3, 4)]
    platform = nodes_of("100:120:200", props={"memory": "1GiB"}, core=4)
    results = run_both(
        jobs, platform, stack_up, allow_oversubscription=not shares, power={"interval": 100}
    )
    assert rows(results)[:5] == [(0, 100), (1, 140), (2, 160), (3, 180), (4, 200)]
    assert results.summary["metrics"]["peak_power"] == 200


@pytest.mark.parametrize("job", [known(2, 4, walltime=3), rigid(2, model(cpu(4e9)), walltime=3)])
def test_a_job_that_is_killed_uses_energy_until_then(run_both, job):
    assert joules(run_both([job], nodes_of("100:203", 2))) == [1218, 0]


def test_switching_a_node_off_keeps_its_joules_and_a_boot_restores_its_speed(run_both):
    power = PLAIN | {"off": 10, "shutdown": 150, "shutdown_time": 2, "boot_time": 5}
    actions = {
        10: lambda jobs, nodes: nodes[0].switch_off(),
        20: lambda jobs, nodes: nodes[0].switch_on(),
    }
    jobs = [rigid(1, model(cpu(1e10)), submit) for submit in (0, 25)]
    scheduler = acting(actions)
    results = run_both(jobs, platform_xml(1), scheduler, power=power | {"interval": 100})
    assert list(results.job_statistics["Makespan"]) == [10, 10]
    assert joules(results) == [2000, 2000, 2 * 150 + 8 * 10 + 5 * 100]
    assert rows(results) == [(0, 200), (10, 150), (12, 10), (20, 100), (25, 200), (35, 100)]
    assert results.summary["metrics"]["boots"] == 1


def test_a_host_of_speed_0_draws_its_busy_watts(run_both):
    jobs = [rigid(1, model(idle(3) | {"type": "busy_wait"}))]
    assert joules(run_both(jobs, nodes_of("100:120:200", 2, speed="0f"))) == [600, 600]


def test_a_node_that_is_down_draws_its_watts_off(run_both, tmp_path):
    (tmp_path / "outages.csv").write_text("node,start,end\nn0,2,6\n")
    failures = {"trace": tmp_path / "outages.csv"}
    results = run_both([known(1, 3)], platform_xml(1), power=PLAIN | {"off": 5}, failures=failures)
    assert joules(results) == [(2 + 3) * 200, 4 * 5]


def test_energy_counts_from_the_first_submission(run_both):
    assert joules(run_both([known(1, 10, submit=1000)], power=PLAIN)) == [2000, 3000]


def test_a_rank_draws_for_computing_but_not_for_waiting(run_both):
    tasks = cpu(2e9, "root_only"), traffic(2e9, "ring_clockwise"), idle(4)
    results = run_both([rigid(2, model(*tasks))], platform_xml(2), power=PLAIN)
    assert joules(results) == [2 * 7 * 100 + 2 * 100, 0]


def test_a_coupled_task_loads_its_cores_in_part_and_not_in_its_latency(run_both):
    task = cpu(1e9, coupled=True, bytes=8e9, communication_pattern="ring_clockwise")
    results = run_both([rigid(2, model(task))], nodes_of("100:120:200", 2, lat="1ms"))
    assert list(results.job_statistics["End Time"]) == pytest.approx([4.002])
    assert joules(results) == [2 * (0.002 * 100 + 4 * (120 + 80 / 4)), 0]


@pytest.mark.parametrize("is_stacked", [False, True])
def test_gpus_draw_while_they_compute(run_both, is_stacked):
    job = rigid(1, model(gpu(4e9), idle(1)), num_gpus_per_node=2)
    power = PLAIN | {"gpu_idle": 10, "gpu_busy": 60}
    results = run_both([job], platform_xml(1, GPUS), power=power, allow_oversubscription=is_stacked)
    assert joules(results) == [3 * (100 + 4 * 10) + 2 * 2 * 50, 0]
    assert results.summary["metrics"]["peak_power"] == 240


def test_a_graphs_vertices_draw_while_they_run_and_not_while_it_is_suspended(run_both, tmp_path):
    (tmp_path / "chain.dot").write_text("digraph {a [size=2e9]; b [size=3e9]; a -> b}")
    job = rigid(2, model({"type": "graph", "graph": str(tmp_path / "chain.dot")}))
    actions = {1: lambda jobs, nodes: jobs[0].suspend(), 4: lambda jobs, nodes: jobs[0].resume()}
    metrics = run_both([job], platform_xml(2), acting(actions), power=PLAIN).summary["metrics"]
    assert metrics["energy"] == pytest.approx(2 * 100 * metrics["makespan"] + 5 * 100)
    assert metrics["idle_energy"] == pytest.approx(3 * 200)


@pytest.mark.parametrize(
    ("more", "watts"),
    [
        ({}, 200 + 2 * 60 + 2 * 10),
        ({"attributes": {"watts_per_node": 321}}, 321),
        ({"attributes": {"cpu_load": 0.5}}, 150 + 2 * 35 + 2 * 10),
        ({"checkpoint": {"interval": 4, "cost": 1}}, 340 * 12 / 10),
        ({"resources": {"cores": 1, "gpus": 2}}, 50 + 2 * 60),
    ],
)
def test_a_replayed_job_is_busy_or_draws_what_was_recorded(run_both, more, watts):
    job = known(1, 10, **({} if "resources" in more else {"num_gpus_per_node": 2}), **more)
    power = PLAIN | {"gpu_idle": 10, "gpu_busy": 60}
    results = run_both([job], platform_xml(1, GPUS, core=4), power=power)
    assert list(results.job_details["Energy"]) == pytest.approx([10 * watts])


def test_replayed_jobs_on_one_node_divide_its_watts(run_both):
    jobs = [known(1, 10), known(1, 4, submit=2)]
    results = run_both(jobs, platform_xml(1), stack_up, power=PLAIN, allow_oversubscription=True)
    assert joules(results) == [6 * 200 + 4 * 100, 4 * 100, 0]


def test_a_job_pays_for_the_idle_watts_of_its_cores_and_its_part_of_the_rise(run_both):
    jobs = [known(1, 10, resources={"cores": cores}) for cores in (1, 3)]
    results = run_both(jobs, nodes_of("80:120:200", core=8))
    assert joules(results) == [10 * (10 + 80 / 4), 10 * (30 + 80 * 3 / 4), 10 * 40]


def test_a_replay_that_was_made_malleable_stays_busy():
    results = simulate(
        jobs=[known(2, 600)],
        nodes=4,
        scheduler="malleable_min",
        settings={"power": PLAIN},
        workload={"malleable": 1},
    )
    assert len(results.resizes)
    assert list(results.job_details["Energy"]) == pytest.approx(
        results.job_details["Node seconds"] * 200
    )


def test_a_replay_is_not_busy_in_its_traffic(run_both):
    tasks = idle("run_time"), traffic(2e9, "ring_clockwise")
    job = rigid(2, model(phase(*tasks, iterations=5)), arguments={"run_time": 3})
    assert joules(run_both([job], platform_xml(2, core=4), power=PLAIN)) == [10 * (600 + 100), 0]


@pytest.mark.parametrize("job", [known(1, 10), rigid(1, model(phase(cpu(1e9), iterations=10)))])
def test_a_lower_frequency_draws_its_own_watts_from_then_on(run_both, job):
    power = PLAIN | {"frequencies": [{"frequency": 0.5, "busy": 130, "idle": 90}]}
    scheduler = acting({2.5: lambda jobs, nodes: jobs[0].set_frequency(0.5)})
    results = run_both([job], platform_xml(2), scheduler, power=power)
    assert joules(results) == [2.5 * 200 + 15 * 130, 17.5 * 100]


def test_the_scheduler_reads_the_present_power(run_both):
    calls = []

    def look(jobs, nodes, system):
        assert system["power"] == system["cluster"].power
        return system["time"], system["power"]

    job = rigid(2, model(phase(cpu(1e9), idle(1), iterations=2)))
    run_both([job], None, recording(calls, look), power=PLAIN, scheduling_interval=0.75)
    assert dict(calls) == {0: 400, 0.75: 600, 1.5: 400, 2.25: 600, 3: 400, 3.75: 400, 4: 400}


@pytest.mark.parametrize(("delay", "peak", "above"), [(0, 400, 50), (0.5, 400, 25), (1, 300, 0)])
def test_the_peak_is_that_of_an_instant(run_both, delay, peak, above):
    pulses = model(phase(cpu(1e9), idle(1), iterations=50))
    jobs, power = [rigid(1, pulses), rigid(1, pulses, delay)], PLAIN | {"cap": 350, "interval": 50}
    metrics = run_both(jobs, platform_xml(2), start_narrow, power=power).summary["metrics"]
    assert (metrics["peak_power"], metrics["time_above_cap"]) == pytest.approx((peak, above))


def test_a_peak_that_is_too_costly_to_find_is_called_a_bound(run):
    pulses = model(phase(cpu(1e9), idle(1), iterations=10**7))
    results = run([rigid(1, pulses), rigid(1, pulses, 1)], platform_xml(2), power=PLAIN)
    assert results.summary["metrics"]["peak_power"] == 400
    assert "between 300 and 400 W" in results.summary["notices"][-1]


@pytest.mark.parametrize("more", [{}, {"resources": {"cores": 2}}], ids=["whole", "shared"])
def test_energy_ends_no_fold(run, more):
    inner = sequence(cpu(2e9), idle(1), iterations=1000)
    job = flexible(2, 2, model(phase(inner, idle(5), iterations=10**6)), 0, "moldable", **more)
    plain = run([job], platform_xml(2, core=2))
    metered = run([job], nodes_of("100:120:200", 2, core=2), power={"carbon": 1})
    assert metered.summary["shortcuts"] == plain.summary["shortcuts"]
    computing = 200 if more else 2 * 160
    assert joules(metered) == [pytest.approx(2e6 * (1000 * (computing + 100) + 500)), 0]
    assert len(metered.power_draw) < 5000


def test_a_run_without_figures_has_nothing_on_energy(run):
    results = run([known(1, 1)])
    assert "power_draw" not in results.tables
    assert "Energy" not in results.job_details
    assert "energy" not in results.summary["metrics"]


def test_the_command_prints_the_figures(tmp_path):
    (tmp_path / "jobs.json").write_text(json.dumps({"jobs": [known(4, 9000)]}))
    (tmp_path / "first.py").write_text(
        "def schedule(jobs, nodes, system):\n"
        "    for job in system['cluster'].pending_jobs:\n"
        "        assert system['power'] == 500\n"
        "        job.assign(nodes[:4])\n"
    )
    keys = PLAIN | {"pue": 1.5, "carbon": 400, "price": -20, "price_unit": "MWh", "cap": "0.8kW"}
    sets = [word for key, value in keys.items() for word in ("--set", f"power.{key}={value}")]
    result = elastisim(
        "run", "--jobs", "jobs.json", "--nodes", 5, "--scheduler", "first.py", *sets, cwd=tmp_path
    )
    printed = " ".join(result.stdout.split())
    assert "Energy 2.25 kWh (8.1 MJ), 11.1% of it idle Peak power 900 W" in printed
    assert "Power cap exceeded for 9,000 s Emissions 1.35 kg CO2e Cost -0.0675" in printed
    assert read_results(tmp_path / "results").summary["metrics"]["facility_energy"] == 12.15e6
