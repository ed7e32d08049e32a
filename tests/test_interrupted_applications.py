"""Applications lose or repeat exactly the work that they should, in every kind of task."""

import random

import pytest
from support.accelerators import call, star
from support.comparison import assert_same_tables
from support.contending_tasks import SINGLE_TASKS
from support.graphs import PLACEMENTS, dag, graph_task, on_workers, tree
from support.inputs import (
    DISKS,
    GPUS,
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
    traffic,
)
from support.schedulers import acting, stack_up, start_narrow

# Each takes 10 s alone on two nodes.
CONTENDING = SINGLE_TASKS | {
    "sequence": (sequence(cpu(1e9), sequence(cpu(0.5e9), iterations=3), iterations=4), {}),
}
TASKS = CONTENDING | {
    "idle": (idle(10), {}),
    "gpu": (gpu(10e9), GPUS),
    "uneven": (cpu(10e9, "root_only"), {}),
}
each_task = pytest.mark.parametrize(("task", "props"), TASKS.values(), ids=TASKS)


def doing(task, props, **more):
    return rigid(2, model(task), num_gpus_per_node=int("num_gpus" in props), **more)


def suspend(jobs, nodes):
    jobs[0].suspend()


def resume(jobs, nodes):
    jobs[0].resume()


def requeue(jobs, nodes):
    jobs[0].requeue()


def give_notice(jobs, nodes):
    jobs[0].requeue(notice=True)


def on_own_nodes(jobs, nodes, system):
    for job in system["cluster"].pending_jobs:
        job.assign(nodes[2 * job.identifier :][: job.num_nodes])


def away(start, end, base=start_narrow):
    return acting({start: suspend, end: resume}, base)


# Suspension.


@each_task
def test_a_resumed_job_does_just_what_was_left(run_both, task, props):
    jobs, platform = [doing(task, props, walltime=10.5)], platform_xml(props=props)
    results = run_both(jobs, platform, away(3.25, 50), log_task_times=True)
    assert list(results.job_statistics["End Time"]) == pytest.approx([56.75])
    assert list(results.job_statistics["Status"]) == ["completed"]
    if not task.get("async"):
        assert results.task_times["Duration"].max() == pytest.approx(10)


@pytest.mark.parametrize(("task", "props"), CONTENDING.values(), ids=CONTENDING)
@pytest.mark.parametrize(("action", "end"), [(resume, 37.5), (requeue, 40)])
def test_a_neighbour_speeds_up_at_once(ends, task, props, action, end):
    scheduler = acting({5: suspend, 30: action}, stack_up)
    jobs, platform = [doing(task, props)] * 2, platform_xml(props=props)
    found = ends(jobs, platform, scheduler, allow_oversubscription=True)
    assert found == pytest.approx([end, 12.5])


def test_gpus_pass_to_the_next_in_the_queue(ends):
    jobs = [rigid(1, model(gpu(40e9)), num_gpus_per_node=4)] * 2
    found = ends(jobs, platform_xml(props=GPUS), away(4, 6, stack_up), allow_oversubscription=True)
    assert found == pytest.approx([20, 14])


def test_a_folded_transfer_meets_a_job_that_came_meanwhile(ends):
    # The second has 4 of its 8 GB left at t = 6, and gets half of the link from then on.
    jobs = [rigid(1, model(io("pfs_write", 1e9, iterations=10)))]
    jobs += [rigid(1, model(io("pfs_write", 8e9)), 2)]
    assert ends(jobs, scheduler=away(1.5, 6, on_own_nodes)) == pytest.approx([18.5, 14])


@pytest.mark.parametrize("times", [(0.25, 0.5), (0.25, 20), (1, 20), (5, 20)])
def test_latency_is_paid_once_and_the_window_still_holds(ends, times):
    job = rigid(1, model(io("pfs_read", 10 * 2**21)))  # a window of 4 MiB, each 2 s
    found = ends([job], platform_xml(pfs_latency="1s"), away(*times))
    assert found == pytest.approx([11 + times[1] - times[0]])


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("time", [1e-6, 0.0105, 0.025, 0.04])
def test_a_graph_goes_on_where_it_was(ends, placement, time):
    graph = tree([3, 2], init=0.01, aggregate=0.004, descriptor=2e6, result=3e6)
    jobs = [
        on_workers(
            3, [{"arrival": 0, "graph": graph}, {"arrival": 0.03, "graph": graph}], placement
        )
    ]
    platform = platform_xml(lat="5us")
    (alone,) = ends(jobs, platform)
    assert ends(jobs, platform, away(time, time + 7)) == pytest.approx([alone + 7], rel=1e-10)


@pytest.mark.parametrize("mode", ["multi_tenant", "exclusive"])
def test_an_accelerator_serves_others_meanwhile(run_both, mode):
    jobs = [rigid(1, model(call(10))), rigid(1, model(call(3)), 1)]
    results = run_both(jobs, star(), away(4, 20), accelerator_mode=mode)
    assert list(results.job_statistics["End Time"]) == pytest.approx([26, 7])
    times = results.accelerator_jobs[["Service time", "Queueing time", "Classical time"]]
    assert times.to_numpy().tolist() == [[10, 0, 0], [3, 3, 0]]


def test_the_bytes_of_an_accelerator_call_pause_too(ends):
    job = rigid(1, model(call(2, bytes=4e9, result_bytes=4e9)))
    for time in (1, 5, 8):
        assert ends([job], star(), away(time, time + 10)) == pytest.approx([20])


def test_a_suspended_job_loads_nothing(run_both):
    job = rigid(1, model(phase(cpu(1e9), gpu(1e9), iterations=4)), num_gpus_per_node=1)
    results = run_both(
        [job], platform_xml(props=GPUS), away(3.5, 7.5), sensing=True, sensing_interval=1
    )
    assert list(results.cpu_utilization["n0"][1:12]) == [1, 0, 1, 0, 0, 0, 0, 0, 1, 0, 1]
    samples = results.gpu_samples
    assert samples["sample_seconds"].sum() == pytest.approx(8)
    assert (samples["sample_seconds"] * samples["gpu_utilization"]).sum() == pytest.approx(400)


# Checkpoints.


@each_task
def test_a_requeued_job_repeats_what_came_after_its_checkpoint(ends, task, props):
    job = doing(task, props, checkpoint={"interval": 3, "cost": 0.5, "restart": 2})
    # By t = 8, it has saved 6 s of work. The other 4 s have one more checkpoint.
    assert ends([job], platform_xml(props=props), acting({8: requeue})) == pytest.approx([14.5])


@each_task
def test_notice_saves_all_work(ends, task, props):
    job = doing(task, props, checkpoint={"cost": 0.5, "restart": 2})
    scheduler = acting({3.25: give_notice, 9: give_notice})
    assert ends([job], platform_xml(props=props), scheduler) == pytest.approx([15])


@pytest.mark.parametrize("task", [call(4), graph_task(dag(a=4.0))], ids=["call", "graph"])
def test_calls_and_graphs_are_saved_only_whole(ends, task):
    job = rigid(1, model(task | {"iterations": 3}), checkpoint={"cost": 1})
    assert ends([job], star(), acting({7: give_notice})) == pytest.approx([16])


@pytest.mark.parametrize("task", [call(8), graph_task(dag(a=8.0))], ids=["call", "graph"])
def test_checkpoints_that_save_nothing_new_do_not_hide_lost_work(run_both, task):
    job = rigid(1, model(idle(2), task), checkpoint={"interval": 2})
    results = run_both([job], star(), acting({9: requeue}))
    assert list(results.job_statistics["End Time"]) == pytest.approx([17])
    assert results.summary["metrics"]["lost_work"] == pytest.approx(7)


def test_the_hindmost_rank_counts(ends):
    tasks = idle(4, "root_only"), idle(1)
    job = rigid(2, model(phase(*tasks, iterations=10, barrier=False)), checkpoint={})
    assert ends([job], scheduler=acting({12: give_notice})) == pytest.approx([50])


def test_asynchronous_io_that_is_under_way_is_not_saved(ends):
    job = rigid(1, model(io("pfs_write", 8e9, asynchronous=True), idle(10)), checkpoint={})
    assert ends([job], scheduler=acting({6: give_notice})) == pytest.approx([16])


@pytest.mark.parametrize(
    ("time", "action", "end"),
    [(3, requeue, 17), (3, give_notice, 14), (4, give_notice, 14), (9, give_notice, 14)],
)
def test_on_init_runs_until_it_is_saved(ends, time, action, end):
    job = rigid(1, model(idle(10), on_init=phase(idle(2), iterations=2)), checkpoint={})
    assert ends([job], scheduler=acting({time: action})) == pytest.approx([end])


@pytest.mark.parametrize(
    ("tasks", "end"),
    [
        ([cpu(40e9, "all_ranks")], 10 + 30 / 4),
        ([cpu(1e9, iterations="40 / num_nodes"), idle(5)], 10 + 30 / 4 + 5),
        ([sequence(cpu(1e9), idle(1), iterations="20 / num_nodes")], 10 + 8),
        ([cpu(1e9, iterations="8 / num_nodes"), idle(50)], 10 + 48),
    ],
)
def test_a_job_restarts_on_more_nodes_with_the_same_share_done(ends, tasks, end):
    def schedule(jobs, nodes, system):
        for job in system["cluster"].pending_jobs:
            job.assign(nodes if system["time"] else nodes[:1])

    job = flexible(1, 4, model(*tasks), kind="moldable", checkpoint={})
    assert ends([job], scheduler=acting({10: give_notice}, schedule)) == pytest.approx([end])


def test_checkpoints_contend_for_the_file_system(ends):
    work = model(idle(25), on_checkpoint=phase(io("pfs_write", 2e9)))
    jobs = [rigid(1, work, checkpoint={"interval": 10, "cost": 1})] * 2
    assert ends(jobs[:1]) == pytest.approx([25 + 2 * 3])
    assert ends(jobs) == pytest.approx([25 + 2 * 5] * 2)


def test_phases_alone_let_a_job_checkpoint_on_notice(ends):
    phases = {"on_checkpoint": phase(io("bb_write", 4e9)), "on_restart": phase(io("bb_read", 4e9))}
    job, platform = rigid(2, model(idle(10), **phases)), platform_xml(props=DISKS)
    assert ends([job], platform, acting({3: give_notice})) == pytest.approx([10 + 4 + 2])
    short = acting({3: lambda jobs, nodes: jobs[0].requeue(notice=3.5)})
    assert ends([job], platform, short) == pytest.approx([6.5 + 2 + 10])
    paused = acting({3: give_notice, 4: suspend, 24: resume})
    assert ends([job], platform, paused) == pytest.approx([36])


@pytest.mark.parametrize("network", [{}, {"bb_bw": "9GBps"}], ids=["crossbar", "backbone"])
def test_checkpoints_cut_no_fold(run, network):
    work = model(phase(cpu(0.5e6), traffic(1e6, "ring"), iterations=10**7))
    plain, saving = (
        run([rigid(2, work, **more)], platform_xml(**network))
        for more in ({}, {"checkpoint": {"interval": 999.9995, "cost": 5}})
    )
    assert list(saving.job_statistics["End Time"]) == pytest.approx([10_050])
    assert saving.summary["shortcuts"] == plain.summary["shortcuts"]


@pytest.mark.parametrize("seed", range(12))
def test_a_known_run_time_gives_the_same_as_an_application(run, seed):
    rng = random.Random(seed)

    def times():
        interval = rng.choice([0, 5, 10, 7.3])
        return {"interval": interval, "cost": rng.choice([0, 1, 5]), "restart": rng.choice([0, 5])}

    jobs = [known(rng.randint(1, 2), rng.choice([30, 50, 41.7]), checkpoint=times()) for _ in "abc"]

    def scheduler():
        dice = random.Random(seed)

        def disturb(jobs, nodes):
            job, choice = dice.choice(jobs), dice.choice([None, False, True, 1, 5])
            if job.is_suspended:
                job.resume()
            elif job.state.name == "RUNNING" and choice is not None:
                job.requeue(notice=choice)
            elif job.state.name == "RUNNING":
                job.suspend()

        def resume_all(jobs, nodes):
            for job in jobs:
                if job.is_suspended:
                    job.resume()

        moves = {float(time): disturb for time in dice.sample(range(1, 80), 30)}
        return acting(moves | {80.0: resume_all}, on_own_nodes)

    timed, simulated = (
        run(jobs, platform_xml(6), scheduler(), shortcuts=on) for on in (True, False)
    )
    assert len(timed.attempts) > 3
    assert_same_tables(timed, simulated)


# Resizes.


def growing(checkpoint=None):
    """It grows at t = 4, reconfigures until 6, expands until 9, and ends at 21."""
    phases = {"on_reconfiguration": phase(cpu(2e9)), "on_expansion": phase(io("pfs_read", 3e9))}
    more = {} if checkpoint is None else {"checkpoint": checkpoint}
    return flexible(1, 2, model(phase(idle(4), iterations=4), **phases), **more)


def grow(jobs, nodes):
    jobs[0].assign(nodes[1])


@pytest.mark.parametrize("time", [5, 7], ids=["on_reconfiguration", "on_expansion"])
@pytest.mark.parametrize(("action", "more"), [(requeue, 16), (give_notice, 1 + 12)])
def test_interruptions_in_a_resize(run_both, ends, time, action, more):
    results = run_both([growing()], scheduler=acting({1: grow, time: suspend, 30: resume}))
    assert list(results.job_statistics["End Time"]) == pytest.approx([21 + 30 - time])
    assert list(results.job_details["Resize time"]) == pytest.approx([5])
    scheduler = acting({1: grow, time: action})
    assert ends([growing({"cost": 1})], scheduler=scheduler) == pytest.approx([time + more])


@pytest.mark.parametrize("cause", ["INVOKE_SCHEDULING_POINT", "INVOKE_RECONFIGURATION"])
@pytest.mark.parametrize(("action", "end"), [(suspend, 47), (requeue, 20), (give_notice, 17)])
def test_interruptions_at_a_stop(run_both, cause, action, end):
    left = [action]

    def schedule(jobs, nodes, system):
        if system["invocation_type"].name == cause and left:
            left.pop()(jobs, nodes)
        else:
            start_narrow(jobs, nodes, system)

    at_points = cause == "INVOKE_SCHEDULING_POINT"
    moves = {1: grow} | ({30: resume} if action is suspend else {})
    settings = {"schedule_on_scheduling_point": at_points, "schedule_on_reconfiguration": True}
    results = run_both([growing({"cost": 1})], scheduler=acting(moves, schedule), **settings)
    if at_points and action is suspend:
        end -= 5  # the suspension has made the resize void
    assert list(results.job_statistics["End Time"]) == pytest.approx([end])


def test_a_resize_waits_for_a_checkpoint_and_the_interval_runs_on(run_both):
    results = run_both([growing({"interval": 4, "cost": 1})], scheduler=acting({1: grow}))
    assert list(results.resizes["Time"]) == [5]
    assert list(results.job_statistics["End Time"]) == pytest.approx([21 + 5])
    assert list(results.job_details["Resize time"]) == pytest.approx([5])


def test_a_pause_is_no_part_of_a_measured_iteration(run_both):
    seen = []
    look = {29: lambda jobs, nodes: seen.append(jobs[0].measured_iteration[0])}
    job = flexible(
        1, 2, model(phase(cpu(8e9), iterations=3)), checkpoint={"interval": 5, "cost": 1}
    )
    run_both([job], scheduler=acting({2: suspend, 20: resume} | look))
    assert seen == pytest.approx([8])
