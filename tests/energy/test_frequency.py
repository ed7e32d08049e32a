"""A job's frequency changes the speed of its work at once. The times are worked out by hand."""

import math

import pytest
from pytest import approx
from support.graphs import graph_task
from support.inputs import (
    GPUS,
    STRIPES,
    cpu,
    flexible,
    gpu,
    idle,
    io,
    known,
    model,
    phase,
    platform_xml,
    rigid,
    sequence,
    star_xml,
    traffic,
)
from support.schedulers import acting, stack_up, start_narrow

STEPS = [{"frequency": 0.5, "busy": 150}, {"frequency": 0.25, "busy": 120}]
POWER = {"idle": 100, "busy": 200, "frequencies": STEPS}


def to(frequency):
    return lambda jobs, nodes: jobs[0].set_frequency(frequency)


def suspend(jobs, nodes):
    jobs[0].suspend()


def resume(jobs, nodes):
    jobs[0].resume()


@pytest.fixture
def end(ends):
    """Of one job, with a decision at each of some times."""

    def end(job, actions, platform=None, **power):
        return ends([job], platform, acting(actions), power=POWER | power)[0]

    return end


TEN_SECONDS = {
    "replayed": known(2, 10),
    "one task": rigid(2, model(cpu(10e9))),
    "iterations": rigid(2, model(phase(cpu(0.4e9), iterations=25))),
    "nested loops": rigid(2, model(sequence(cpu(0.4e9, iterations=5), iterations=5))),
    "one rank": rigid(2, model(phase(cpu(0.4e9, "root_only"), iterations=25))),
    "on_init": rigid(2, model(cpu(1e9), on_init=phase(cpu(1e9), iterations=9))),
}


@pytest.mark.parametrize("job", TEN_SECONDS.values(), ids=TEN_SECONDS)
def test_work_under_way_changes_its_speed(end, job):
    # 3 s of work, then 2 in 4 s, then 0.5 in 2 s, and the last 4.5 at full speed.
    assert end(job, {3: to(0.5), 7: to(0.25), 9: to(1)}) == approx(13.5)


@pytest.mark.parametrize("name", ["replayed", "nested loops"])
def test_a_suspended_job_resumes_at_its_new_frequency(end, name):
    assert end(TEN_SECONDS[name], {3: suspend, 4: to(0.5), 5: resume}) == approx(5 + 14)


@pytest.mark.parametrize("name", ["replayed", "nested loops"])
def test_a_job_starts_at_the_frequency_that_it_was_given(ends, name):
    def schedule(jobs, nodes, system):
        start_narrow(jobs, nodes, system)
        if not system["time"]:
            jobs[0].set_frequency(0.3)  # the nodes take the next lower that they have

    assert ends([TEN_SECONDS[name]], None, schedule, power=POWER) == approx([40])


@pytest.mark.parametrize("name", ["replayed", "nested loops"])
@pytest.mark.parametrize(
    ("changed", "expected"),
    # 19 s of work with 4 checkpoints; and from inside the first one, 16 s with 3.
    [(1, 19 + 4), (4.5, 16 + 3)],
)
def test_checkpoints_keep_their_interval_and_cost(end, name, changed, expected):
    job = TEN_SECONDS[name] | {"checkpoint": {"interval": 4, "cost": 1}}
    assert end(job, {changed: to(0.5)}) == approx(expected)


@pytest.mark.parametrize("name", ["replayed", "nested loops"])
def test_a_checkpoint_saves_work_and_not_time(end, name):
    # By t = 4 it has done 3 s of work. It starts again at 6, with 7 s left.
    job = TEN_SECONDS[name] | {"checkpoint": {"interval": 4}}
    actions = {2: to(0.5), 5: to(1), 6: lambda jobs, nodes: jobs[0].requeue()}
    assert end(job, actions) == approx(13)


def test_the_computing_of_a_checkpoint_is_slowed_too(end):
    job = rigid(1, model(cpu(5e9), on_checkpoint=phase(cpu(2e9))), checkpoint={"interval": 4})
    assert end(job, {5: to(0.5)}) == approx(4 + (1 + 2) + 2)


@pytest.mark.parametrize("name", ["replayed", "iterations"])
def test_what_is_left_of_the_walltime_stretches(end, name):
    assert end(TEN_SECONDS[name] | {"walltime": 8}, {2: to(0.5)}) == approx(2 + 12)


def test_only_the_cpu_bound_part_of_a_replayed_job_is_slowed(end):
    assert end(known(1, 10), {2: to(0.5)}, cpu_bound=0.25) == approx(2 + 8 * 1.25)


def test_a_replayed_job_idles_as_long_as_ever_outside_its_phases(end):
    job = known(1, 10)
    job["application_model"]["on_init"] = phase(idle(4))
    assert end(job, {1: to(0.5)}) == approx(4 + 20)


def test_all_but_computing_keeps_its_time(end):
    tasks = idle(1), idle(1) | {"type": "busy_wait"}, gpu(1e9), io("pfs_read", 0.5e9)
    job = rigid(2, model(*tasks, traffic(2e9, "ring_clockwise")), num_gpus_per_node=1)
    changes = {second + 0.5: to(0.25 if second % 2 else 0.5) for second in range(5)}
    assert end(job, changes, platform_xml(props=GPUS)) == approx(5)


def exchange(flops, **more):
    """Two ranks that each send for 2 s, after a latency of 0.2 s."""
    return cpu(flops, bytes=4e3, communication_pattern="ring_clockwise", **more)


@pytest.mark.parametrize("links", [{}, {"bb_bw": "1GBps"}], ids=["crossbar", "backbone"])
@pytest.mark.parametrize(
    ("task", "changed", "expected"),
    [
        (exchange(1e9), 0.5, 3 * 2.2),
        (exchange(2e9), 1, 3 + 2 * 4),
        (exchange(2e9, coupled=True), 1.2, 1.2 + 2 + 2 * 4.2),
        (exchange(2e9, coupled=True), 0.05, 3 * 4.2),
        (exchange(1e9, coupled=True), 1.2, 3 * 2.2),
    ],
    ids=["hidden", "longer than the bytes", "coupled", "in the latency", "bound by the bytes"],
)
def test_computing_beside_communication(end, links, task, changed, expected):
    job = rigid(2, model(phase(task, iterations=3)))
    platform = platform_xml(bw="1kBps", lat="0.1s", **links)
    assert end(job, {changed: to(0.5)}, platform) == approx(expected)


def test_a_coupled_transfer_keeps_its_tcp_window(end):
    # The window allows 2**22 bytes in twice the latency of 0.5 s.
    task = cpu(1e9, bytes=8 * 2**22, communication_pattern="ring_clockwise", coupled=True)
    assert end(rigid(2, model(task)), {1: to(0.5)}, platform_xml(lat="0.25s")) == approx(4.5)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_flops_of_striping_are_slowed(end, asynchronous):
    job = rigid(2, model(io("bb_write", 2e9, "root_only", asynchronous)))
    platform = platform_xml(props=STRIPES | {"flops_per_byte": "4f"})
    assert end(job, {0.5: to(0.5)}, platform) == approx(0.5 + 7)


def test_each_node_takes_its_own_next_lower_speed(end):
    watts = {"wattage_per_state": "100:200,100:150"}
    speeds = ["1Gf,0.5Gf", "4Gf,0.8Gf"]
    platform = star_xml([(f'speed="{each}"', watts, 'bandwidth="1GBps"') for each in speeds])
    # At t = 0.5 the first has 3.5 Gflop left, for 7 s. Then the second is the slower, with 5 s.
    work = phase(cpu(4e9)), phase(cpu([0, 4e9], "vector"))
    job = rigid(2, model(*work))
    assert end(job, {0.5: to(0.5)}, platform, frequencies=[]) == approx(0.5 + 7 + 5)


def test_jobs_on_one_node_keep_their_own_frequencies(ends):
    jobs = [rigid(1, model(cpu(4e9)), resources={"cores": 1})] * 2
    scheduler = acting({1: to(0.5)}, stack_up)
    assert ends(jobs, platform_xml(core=2), scheduler, power=POWER) == approx([7, 4])


def test_a_resize_is_slowed_and_the_frequency_outlasts_it(end):
    resizing = {"on_reconfiguration": phase(cpu(2e9)), "on_expansion": phase(cpu(1e9))}
    job = flexible(1, 2, model(phase(cpu(1e9), iterations=3), **resizing))
    actions = {0.5: lambda jobs, nodes: jobs[0].assign(nodes[1]), 2: to(0.5), 5: to(0.25)}
    assert end(job, actions) == approx(1 + (1 + 2) + (1 + 2) + 2 * 4)


@pytest.mark.parametrize("placement", ["static", "work_stealing"])
@pytest.mark.parametrize(("unit", "size", "expected"), [("flops", 2e9, 5.5), ("work", 2, 4)])
def test_a_graph_is_slowed_if_its_work_is_flops(end, placement, unit, size, expected):
    vertices = [{"id": "a", unit: size}, {"id": "b", unit: size, "parents": ["a"]}]
    job = rigid(1, model(graph_task({"vertices": vertices}, placement)))
    assert end(job, {0.5: to(0.5), 3.5: to(1)}) == approx(expected)


DRIFTING = cpu(2e9, "root_only"), traffic(2e8, "ring_clockwise"), cpu([0, 1e9], "vector")


@pytest.mark.parametrize("barrier", [True, False])
def test_a_job_folds_again_after_a_change(run, barrier):
    def timers(count):
        job = rigid(2, model(phase(*DRIFTING, iterations=count, barrier=barrier)))
        results = run([job], None, acting({20: to(0.5), 40.3: to(1)}), power=POWER)
        assert results.summary["shortcuts"]["fold_breaks"] == {"the job's frequency changed": 2}
        return results.summary["shortcuts"]["timers"]

    assert timers(10**7) == timers(100)


def test_ranks_agree_on_a_barrier_at_the_very_end_of_the_instant(run):
    """Their sums round differently, so for one rank it can be inside and for the other not."""
    tasks = cpu([0.7e9, 0.1e9], "vector"), cpu([0.1e9, 0.3e9], "vector", synchronized=True)
    job = rigid(2, model(phase(*tasks, iterations=1000, barrier=False)))
    barrier = 0.7 + 0.8 * 700
    at_the_end = (barrier - 1e-9) / (1 + 1e-12)
    times = [at_the_end + ulps * math.ulp(barrier) for ulps in range(-6, 7)]

    def schedule(jobs, nodes, system):
        start_narrow(jobs, nodes, system)
        if system["time"] == 0:
            system["cluster"].wake_at(time)
        elif system["time"] == time:
            jobs[0].set_frequency(0.5)

    for time in times:
        results = run([job], platform_xml(pfs=None), schedule, power=POWER)
        assert results.job_statistics["End Time"][0] == approx(time + 2 * (800.2 - time))
