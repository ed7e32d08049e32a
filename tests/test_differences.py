"""Inputs on which ElastiSim hangs, crashes or errs; docs/compatibility.md lists them.

The kills among them are in test_kills.py.
"""

import pytest
from support.inputs import (
    GPUS,
    PFS_LINKS,
    cpu,
    flexible,
    gpu,
    idle,
    io,
    model,
    phase,
    platform_xml,
    rigid,
    timed,
)
from support.schedulers import acting, recording, start_narrow

from elastisim_py import SimulationError, read_results


def test_an_event_within_the_minimum_interval_is_followed_by_one_call(run_both):
    jobs = [flexible(1, 1, model(phase(idle(1), iterations=5))), timed(1, 50, 2), timed(1, 50, 3)]
    calls = []
    scheduler = recording(
        calls, lambda j, n, system: (system["time"], system["invocation_type"].value)
    )
    settings = {"min_scheduling_interval": 10, "schedule_on_scheduling_point": True}
    results = run_both(jobs, scheduler=scheduler, **settings)
    assert list(results.job_statistics["End Time"]) == [5, 60, 60]
    assert calls == [(0, 1), (10, 0), (60, 2)]


@pytest.mark.parametrize("interval", [0, 10])
def test_jobs_that_are_never_started_end_the_run(run, tmp_path, interval):
    def start_only_the_first(jobs, nodes, system):
        start_narrow(jobs[:1], nodes, system)

    with pytest.raises(SimulationError, match=r"has not started job\(s\) 1, 2"):
        settings = {"scheduling_interval": interval, "max_idle_invocations": 50}
        run([timed(1, 5)] * 3, scheduler=start_only_the_first, out=tmp_path, **settings)
    results = read_results(tmp_path)
    assert list(results.job_statistics["End Time"]) == [5]
    assert not results.summary["complete"]


def test_names_match_whole_and_values_keep_their_precision(ends):
    arguments = {"size": 2, "model_size": 30, "tiny": 1e-9, "num_nodes_pref": 1}
    job = rigid(
        1, model(idle("size + model_size + tiny * 1e11 + num_nodes_pref")), arguments=arguments
    )
    assert ends([job]) == pytest.approx([133])


@pytest.mark.parametrize("request_", ["wanted", 3])
def test_a_request_may_name_an_argument_or_be_a_number(run_both, request_):
    application = model(phase(idle(1), iterations=3, evolving_request=request_))
    job = flexible(1, 4, application, 0, "evolving", arguments={"wanted": 3}, num_nodes_pref=1)
    assert run_both([job]).resizes.values.tolist() == [[1, 0, 1, 3]]


def set_pace(value):
    return lambda jobs, nodes: jobs[0].update_runtime_argument("pace", value)


@pytest.mark.parametrize("kind", ["rigid", "malleable"])
def test_a_runtime_argument_holds_from_the_next_iteration(ends, kind):
    job = flexible(1, 1, model(phase(idle("pace"), iterations=5)), 0, kind, num_nodes=1)

    def start(jobs, nodes):
        set_pace(10)(jobs, nodes)
        jobs[0].assign(nodes[0])

    assert ends([job], scheduler=acting({0: start, 15: set_pace(1)})) == [23]


def test_ranks_that_have_drifted_take_a_runtime_argument_at_the_same_iteration(ends):
    # At t = 2.5 the quick rank is in its third iteration, so the first three keep the old pace.
    tasks = idle("pace"), idle("3 * pace", "root_only")
    job = rigid(2, model(phase(*tasks, iterations=5, barrier=False)), arguments={"pace": 1})
    assert ends([job], scheduler=acting({2.5: set_pace(2)})) == [3 * 4 + 2 * 8]


def test_a_new_gpu_count_alone_is_a_reconfiguration(run_both):
    application = model(phase(gpu(4e9), iterations=2), on_reconfiguration=phase(idle(10)))
    job = flexible(1, 1, application, num_gpus_per_node_min=1, num_gpus_per_node_max=4)
    fewer = acting({0.5: lambda jobs, nodes: jobs[0].assign_num_gpus_per_node(1)})
    results = run_both([job], platform_xml(props=GPUS), fewer)
    assert results.job_statistics["End Time"][0] == pytest.approx(1 + 10 + 4)


def test_a_fractional_walltime(ends):
    assert ends([timed(1, 100, walltime=90.5)]) == [90.5]


def test_a_resize_decided_during_on_init_holds_until_the_first_stop(run_both):
    job = flexible(1, 2, model(phase(idle(10), iterations=2), on_init=phase(idle(5))))
    grow = acting({1: lambda jobs, nodes: jobs[0].assign(nodes[1])})
    assert list(run_both([job], scheduler=grow).resizes["Time"]) == [15]


def test_on_expansion_does_not_run_on_a_shrink(ends):
    job = flexible(
        1, 2, model(phase(idle(1), iterations=2), on_expansion=phase(idle(9, "root_only")))
    )
    actions = {
        0: lambda j, nodes: j[0].assign(nodes[:2]),
        0.5: lambda j, nodes: j[0].remove(nodes[1]),
    }
    assert ends([job], scheduler=acting(actions)) == [2]


def test_no_iterations_and_no_tasks_are_skipped(run_both):
    skipped = idle(99, name="skipped", iterations=0)
    phases = phase(idle(99), iterations=0), phase(), phase(skipped, idle(1, name="run"))
    jobs = [flexible(1, 1, model(*phases)), rigid(1, model(phase())), rigid(1, model())]
    results = run_both(jobs, log_task_times=True, schedule_on_scheduling_point=True)
    assert list(results.job_statistics["End Time"]) == [1, 0, 0]
    assert list(results.task_times["Task"]) == ["run"]


def test_a_large_clock_keeps_its_digits(run_both):
    jobs = [rigid(4, model(cpu(0.25e9)), 12_345_678.123 + 0.1 * n) for n in range(3)]
    table = run_both(jobs).job_statistics
    assert table["Submit Time"][0] == table["Start Time"][0] == 12_345_678.123
    assert list(table["Wait Time"]) == pytest.approx([0, 0.15, 0.3], abs=1e-8)


def test_progress_gpu_states_and_pfs_figures_are_current(run_both):
    application = model(phase(gpu(4e9), io("pfs_write", 2e9), iterations=2))
    calls = []

    def look(jobs, nodes, system):
        busy = [gpu.state.value for gpu in nodes[0].gpus]
        return jobs[0].completed_phases, busy, round(system["pfs_write_utilization"])

    settings = {"scheduling_interval": 2, "forward_io_information": True, **PFS_LINKS}
    job = rigid(1, application, num_gpus_per_node=2)
    run_both([job], platform_xml(props=GPUS), recording(calls, look), **settings)
    assert calls[1:5] == [
        (0, [0] * 4, 1e9),
        (1, [1, 1, 0, 0], 0),
        (1, [0] * 4, 1e9),
        (2, [0] * 4, 0),
    ]


def test_assigned_nodes_are_in_rank_order_and_runtime_arguments_belong_to_one_job(run):
    def start(jobs, nodes):
        jobs[0].assign([nodes[3], nodes[1], nodes[2]])
        jobs[0].update_runtime_argument("mine", 1)

    def look(jobs, nodes):
        seen.append([node.identifier for node in jobs[0].assigned_nodes[:2]])
        seen.extend(job.runtime_arguments for job in jobs)

    seen = []
    run([timed(3, 5), timed(1, 5, 1)], scheduler=acting({0: start, 2: look}))
    assert seen == [[3, 1], {"mine": "1"}, {}]
