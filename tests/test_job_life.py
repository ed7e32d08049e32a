"""Starts, reconfigurations, requests and ends."""

import pytest
from support.inputs import GPUS, cpu, flexible, gpu, idle, model, phase, platform_xml, rigid, timed
from support.schedulers import acting, recording, start_narrow

from elastisim_py import SimulationError
from elastisim_py.scheduling import InvocationType, JobState, NodeState


def steps(count=4, **more):
    """Each takes 12 s on one node."""
    return model(phase(idle(12, "all_ranks", name="step"), iterations=count), **more)


def grow(jobs, nodes):
    jobs[0].assign(nodes[1:3])


def test_a_reconfiguration_runs_its_phases_in_order(run_both):
    application = steps(
        2,
        on_init=phase(idle(1, name="init")),
        on_reconfiguration=phase(idle("num_nodes", name="move")),
        on_expansion=phase(idle("10 * num_nodes", "root_only", name="join")),
    )
    results = run_both(
        [flexible(1, 3, application)], scheduler=acting({5: grow}), log_task_times=True
    )
    rows = results.task_times.sort_values(["Time", "Node"], kind="stable")
    assert rows[["Time", "Node", "Task"]].values.tolist() == [
        *([1, "n0", "init"], [13, "n0", "step"]),
        *([16, "n0", "move"], [16, "n1", "move"], [16, "n2", "move"], [16, "n2", "join"]),
        *([36, "n1", "join"], [40, "n0", "step"], [40, "n1", "step"], [40, "n2", "step"]),
    ]
    assert results.resizes.values.tolist() == [[13, 0, 1, 3]]


def test_a_decision_reserves_until_the_stop_and_the_states_follow(run_both):
    calls = []

    def look(jobs, nodes, system):
        return system["time"], jobs[0].state.value, [node.state.value for node in nodes]

    job = flexible(1, 3, steps(on_reconfiguration=phase(idle(6))))
    run_both([job], scheduler=recording(calls, look, acting({5: grow})), scheduling_interval=5)
    assert calls[2:5] == [(10, 5, [1, 2, 2, 0]), (15, 6, [1, 1, 1, 0]), (20, 4, [1, 1, 1, 0])]


def test_the_present_nodes_cancel_a_decision_and_a_reordering_is_one(run_both):
    undo = acting({5: grow, 6: lambda jobs, nodes: jobs[0].remove(nodes[1:3])})
    assert run_both([flexible(1, 3, steps())], scheduler=undo).resizes.empty

    def rotate(jobs, nodes):
        jobs[0].remove(nodes[0])
        jobs[0].assign(nodes[0])

    results = run_both([flexible(2, 2, steps())], scheduler=acting({5: rotate}))
    assert results.resizes.values.tolist() == [[6, 0, 2, 2]]


def test_a_decision_during_a_reconfiguration_waits_for_the_next_stop(run_both):
    job = flexible(1, 4, steps(on_reconfiguration=phase(idle(6))))
    twice = acting({5: grow, 15: lambda jobs, nodes: jobs[0].assign(nodes[3])})
    assert list(run_both([job], scheduler=twice).resizes["Time"]) == [12, 22]


def test_a_phase_without_scheduling_points_defers_a_decision(run_both):
    application = model(phase(idle(10), iterations=3, scheduling_point=False), phase(idle(10)))
    results = run_both([flexible(1, 3, application)], scheduler=acting({5: grow}))
    assert list(results.resizes["Time"]) == [30]


def test_one_reply_hands_nodes_from_the_asking_job_to_another(run_both):
    def hand_over(jobs, nodes, system):
        if system["invocation_type"] is not InvocationType.INVOKE_SCHEDULING_POINT:
            return jobs[0].state is JobState.PENDING and jobs[0].assign(nodes)
        jobs[0].remove(nodes[1:])
        return jobs[1].state is JobState.PENDING and jobs[1].assign(nodes[1:])

    jobs = [flexible(1, 4, steps(2)), timed(3, 1, 1)]
    results = run_both(jobs, scheduler=hand_over, schedule_on_scheduling_point=True)
    assert list(results.job_statistics["End Time"]) == [15, 4]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [1, 0, 2]),
        ({"schedule_on_reconfiguration": True}, [1, 0, 6, 2]),
        (
            {"schedule_on_reconfiguration": True, "schedule_on_scheduling_point": True},
            [1, 0, 4, 4, 2],
        ),
    ],
)
def test_which_calls_are_made(run_both, settings, expected):
    calls = []
    scheduler = recording(
        calls, lambda j, n, system: system["invocation_type"].value, acting({5: grow})
    )
    run_both([flexible(1, 3, steps(3))], scheduler=scheduler, **settings)
    assert calls == expected


def test_a_request_is_clipped_or_an_error(run_both):
    job = flexible(2, 3, model(phase(idle(1), iterations=2, evolving_request="9.9")), 0, "evolving")
    calls = []
    run_both([job], scheduler=recording(calls, lambda j, n, system: system.get("evolving_request")))
    assert calls == [None, 3, None]
    with pytest.raises(SimulationError, match=r"job 0 .* requests 9 nodes, outside"):
        run_both([job], scheduler=start_narrow, clip_evolving_requests=False)


@pytest.mark.parametrize("start", [0, 0.1, 1e6 + 0.1])
def test_a_job_that_ends_exactly_at_its_walltime_completes(run_both, start):
    job = rigid(2, model(phase(cpu(1e8), iterations=30)), start, walltime=3)
    assert run_both([job]).job_statistics["Status"][0] == "completed"


def test_the_grace_period_extends_the_walltime(run_both):
    results = run_both([timed(1, 100, walltime=10)], job_kill_grace_period=2.5)
    assert results.job_statistics[["End Time", "Status"]].values.tolist() == [[12.5, "killed"]]


def test_ids_follow_a_stable_sort_by_submit_time(run):
    jobs = [timed(1, seconds, submit) for submit, seconds in [(5, 1), (0, 2), (5, 3), (1, 4)]]
    assert list(run(jobs).job_statistics["Makespan"]) == [2, 4, 1, 3]


def test_an_empty_job_list(run_both):
    results = run_both([], scheduler=start_narrow, scheduling_interval=1)
    assert results.job_statistics.empty
    assert results.summary["complete"]
    assert results.summary["metrics"]["mean_wait_time"] is None


def test_the_order_of_events_at_one_instant(run_both):
    jobs = [
        timed(1, 99, walltime=10),
        timed(1, 10),
        flexible(1, 1, model(phase(idle(10), iterations=2))),
    ]
    calls = []

    def look(jobs, nodes, system):
        free = sum(node.state is NodeState.FREE for node in nodes)
        return system["time"], system["invocation_type"].value, system.get("job_id"), free

    settings = {"scheduling_interval": 10, "schedule_on_scheduling_point": True}
    run_both([*jobs, timed(4, 1, 10)], scheduler=recording(calls, look), **settings)
    at_ten = [call[1:] for call in calls if call[0] == 10]
    assert at_ten == [(4, 2, 3), (3, 0, 3), (2, 1, 3), (1, 3, 3), (0, None, 3)]


def test_a_moldable_job_keeps_the_gpus_it_is_given(ends):
    bounds = {"num_gpus_per_node_min": 1, "num_gpus_per_node_max": 2}
    job = flexible(1, 1, model(gpu(8e9)), 0, "MOLDABLE", **bounds)
    assert ends([job], platform_xml(props=GPUS)) == [4]


@pytest.mark.parametrize("barrier", [True, False])
def test_resize_time_counts_reconfiguration_and_expansion(run_both, barrier):
    steps = phase(idle(10), iterations=3, barrier=barrier)
    application = model(steps, on_reconfiguration=phase(idle(2)), on_expansion=phase(idle(7)))
    results = run_both(
        [flexible(1, 3, application)], None, acting({5: lambda j, n: j[0].assign(n[1:3])})
    )
    assert list(results.job_details["Resize time"]) == [9]
    assert results.attempts.values.tolist() == [
        [0, 1, 0, 10, 1, 0, "n0", "resized"],
        [0, 2, 10, 39, 3, 0, "n[0-2]", "completed"],
    ]


@pytest.mark.parametrize("victim", [0, 1])
def test_the_nodes_of_a_killed_job_can_go_to_another_in_the_same_reply(run, victim):
    def schedule(jobs, nodes, system):
        if system["time"] == 1:
            jobs[victim].assign(nodes)
            system["cluster"].wake_at(5)
        elif system["time"] == 5:
            jobs[victim].kill()
            jobs[1 - victim].assign(nodes)

    ends = run([timed(4, 20), timed(4, 20, 1)], None, schedule).job_statistics["End Time"]
    assert (ends[victim], ends[1 - victim]) == (5, 25)


def test_a_script_that_starts_a_job_before_it_is_eligible_is_told_so(run):
    results = run([timed(1, 5, eligible_time=30)], None, start_narrow)
    assert list(results.job_statistics["Start Time"]) == [30]
    assert "before their eligible_time" in results.summary["notices"][-1]
