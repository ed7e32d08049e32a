"""Schedules worked out by hand."""

import pytest
from support.accelerators import alternating, call, star, with_accelerators
from support.inputs import flexible, idle, io, model, phase, platform_xml, rigid
from support.schedulers import acting

from elastisim_py import InputError, SimulationError

EXCLUSIVE = {"accelerator_mode": "exclusive"}


def rows(table, *columns):
    return table[list(columns)].fillna(-1).to_numpy().tolist()


def test_two_jobs_share_one_accelerator(run_both):
    results = run_both([alternating(3, 1, 2)] * 2, star(latency="1ms"))
    assert list(results.job_statistics["End Time"]) == [8, 9]
    served = rows(results.accelerator_requests, "Job", "Arrival", "Start", "End")
    assert served == [[0, 3, 3, 4], [1, 3, 4, 5], [0, 7, 7, 8], [1, 8, 8, 9]]
    times = rows(results.accelerator_jobs, "Queueing time", "Service time", "Held time")
    assert times == [[0, 2, 2], [1, 2, 2]]
    assert rows(results.accelerator_utilization, "Requests", "Utilization") == [[4, 4 / 9]]


def test_two_jobs_hold_one_accelerator_in_turn(run_both):
    results = run_both([alternating(3, 1, 2)] * 2, star(), **EXCLUSIVE)
    assert list(results.job_statistics["End Time"]) == [8, 13]
    assert results.accelerator_jobs.drop(columns="Accelerator").to_dict("list") == {
        "Job": [0, 1],
        "Requests": [2, 2],
        "Startup time": [3, 3],
        "Queueing time": [0, 5],
        "Service time": [2, 2],
        "Classical time": [3, 3],
        "Held time": [5, 5],
    }
    assert rows(results.accelerator_utilization, "Service time", "Held time") == [[4, 10]]


def test_requests_are_served_in_order_of_arrival(run):
    jobs = [alternating(pause, 4, 1) for pause in (3, 1, 2)]
    assert list(run(jobs, star()).job_statistics["End Time"]) == [13, 5, 9]


def test_a_tie_goes_to_the_lower_id_however_the_times_round(ends):
    late = rigid(1, model(idle(0.1), idle(0.2), call(1)))
    assert 0.1 + 0.2 > 0.3
    assert ends([late, alternating(0.3, 1, 1)], star()) == pytest.approx([1.3, 2.3])


def test_a_job_that_an_instant_starts_takes_part_in_its_tie(run):
    jobs = [
        rigid(1, model(idle(2)), name="first"),
        rigid(1, model(call(1)), depends_on="first"),
        alternating(2, 1, 1),
    ]
    assert list(run(jobs, star()).job_statistics["End Time"]) == [2, 3, 4]


@pytest.mark.parametrize(
    ("data", "end"),
    [
        # The accelerator's link carries all of it, and each way has two links of 1 ms.
        ({"bytes": 2e9}, 2.002 + 1 + 2.002),
        ({"bytes": 2e9, "pattern": "uniform", "result_bytes": 0}, 4.002 + 1),
        ({"result_bytes": 0.5e9}, 1 + 1.002),
        ({"bytes": 0}, 1),
    ],
)
def test_the_data_cross_the_routes(run, data, end):
    results = run([rigid(2, model(call(1, **data)))], star(latency="1ms"))
    assert list(results.job_statistics["End Time"]) == pytest.approx([end])


def test_the_ranks_meet_first_and_two_gathers_share_the_link(ends):
    job = rigid(2, model(idle(5, "root_only"), call(1, bytes=1e9)))
    # Both gathers end at 7. The results leave at 8 and 9, each alone on the link.
    assert ends([job, job], star()) == pytest.approx([9, 10])


def test_a_gather_and_a_write_share_the_backbone(ends):
    platform = with_accelerators(platform_xml(bb_bw="1GBps"), 1)
    jobs = [rigid(1, model(io("pfs_write", 1e9))), rigid(1, model(call(1, bytes=1e9)))]
    assert ends(jobs, platform) == pytest.approx([2, 4])


@pytest.mark.parametrize(
    ("mode", "walltime", "second_end", "served"),
    [("multi_tenant", 3, 7, 2), ("exclusive", 3, 7, 2), ("exclusive", 5.5, 9.5, 4)],
)
def test_a_kill_frees_the_accelerator(run, mode, walltime, second_end, served):
    jobs = [alternating(1, 4, 9, walltime=walltime), alternating(2, 4, 1)]
    results = run(jobs, star(), accelerator_mode=mode)
    assert list(results.job_statistics["End Time"]) == [walltime, second_end]
    assert list(results.accelerator_jobs["Service time"]) == [served, 4]


def test_a_kill_takes_a_job_out_of_the_queue_and_off_the_network(run_both):
    jobs = [
        alternating(0, 4, 1),
        alternating(1, 4, 1, walltime=2),
        rigid(1, model(call(1, bytes=9e9)), walltime=1),
        rigid(1, model(idle(2), call(1, bytes=1e9))),
    ]
    results = run_both(jobs, star())
    assert list(results.job_statistics["End Time"]) == pytest.approx([4, 2, 1, 6])
    assert rows(results.accelerator_requests, "Job", "Start", "End")[0] == [1, -1, 2]
    assert list(results.accelerator_jobs["Queueing time"]) == pytest.approx([0, 1, 0, 1])


def test_a_resize_frees_the_accelerator(run_both):
    jobs = [flexible(1, 2, model(phase(idle(3), call(1), iterations=2))), alternating(3.5, 2, 1)]
    scheduler = acting({1: lambda jobs, nodes: jobs[0].assign(nodes[3])})
    results = run_both(jobs, star(), scheduler, **EXCLUSIVE)
    assert list(results.resizes["Time"]) == [4]
    assert list(results.job_statistics["End Time"]) == [8, 6]
    assert list(results.accelerator_jobs["Held time"]) == [2, 2]


def test_a_job_that_is_served_until_its_walltime_completes(run):
    results = run([alternating(0.1, 0.2, 1, walltime=0.3)], star())
    assert list(results.job_statistics["Status"]) == ["completed"]


def test_an_accelerator_runs_no_jobs(run):
    with pytest.raises(InputError, match="needs 5 nodes, but the machine has 4"):
        run([alternating(1, 1, 1, nodes=5)], star(4, 2))


BOTH_ROLES = star().replace("<prop ", '<prop id="pfs_host" value="true"/><prop ')


@pytest.mark.parametrize(
    ("task", "platform", "settings", "message"),
    [
        (call(1), platform_xml(), {}, "no host has accelerator=true"),
        (call(None), star(), {}, "'delay' is missing"),
        (call("0 - 1"), star(), {}, "delay '0 - 1' is -1"),
        (call(1, bytes="sise"), star(), {}, "'sise'"),
        (call(1), star(), {"num_accelerators": 2}, "num_accelerators: it is 2, but .* has 1"),
        (call(1), star(), {"num_accelerators": 0}, "at least 1"),
        (call(1), star(), {"accelerator_mode": "exclusiv"}, "did you mean 'exclusive'"),
        (call(1), BOTH_ROLES, {}, "cannot also have pfs_host"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_bad_input_is_refused(run, task, platform, settings, message):
    with pytest.raises(InputError, match=message):
        run([rigid(1, model(task))], platform, **settings)


def test_data_without_a_route_stop_the_run(run):
    platform = star(1).replace('<route src="n1" dst="switch"><link_ctn id="l1"/></route>', "")
    with pytest.raises(SimulationError, match=r"job 0, .*no route from n0 to n1"):
        run([rigid(1, model(call(1, bytes=1)))], platform)
