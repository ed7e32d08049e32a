"""How long each task type takes, from the closed forms in docs/timing.md."""

import pytest
from support.inputs import (
    DISKS,
    GPUS,
    STRIPES,
    cpu,
    flexible,
    gpu,
    idle,
    io,
    model,
    phase,
    platform_xml,
    rigid,
    sequence,
    star_xml,
    traffic,
)
from support.schedulers import stack_up

from elastisim_py import SimulationError


def durations(results, task):
    rows = results.task_times
    return list(rows[rows["Task"] == task].sort_values("Node")["Duration"])


def test_shares(run_both):
    expected = {
        "uniform": [6, 6, 6, 6, 6],
        "all_ranks": [1.2] * 5,
        "TOTAL": [1.2] * 5,
        "root_only": [6, 0, 0, 0, 0],
        "even_ranks": [2, 0, 2, 0, 2],
        "odd_ranks": [0, 3, 0, 3, 0],
    }
    tasks = [cpu(6e9, pattern, name=pattern) for pattern in expected]
    tasks.append(cpu([0, 1e9, 0, 0, 2e9], "vector", name="vector"))
    results = run_both([rigid(5, model(*tasks))], platform_xml(5), log_task_times=True)
    for name, times in (expected | {"vector": [0, 1, 0, 0, 2]}).items():
        assert durations(results, name) == pytest.approx(times), name


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [(4, [3, 9, 9, 3, 3, 3, 24]), (2, [6, 6, 6, 6, 6, 6, 24]), (1, [0] * 7)],
)
def test_traffic_takes_as_long_as_its_fullest_link(run_both, nodes, expected):
    patterns = ["all_to_all", "gather", "scatter", "ring", "ring_clockwise"]
    patterns += ["ring_counter_clockwise", "master_worker"]
    tasks = [traffic(12e9, pattern, name=pattern) for pattern in patterns]
    results = run_both([rigid(nodes, model(*tasks))], log_task_times=True)
    assert [durations(results, pattern)[0] for pattern in patterns] == pytest.approx(expected)


def test_a_matrix_has_senders_in_rows(ends):
    hosts = [('speed="1Gf"', {}, f'bandwidth="{speed}GBps"') for speed in (1, 4, 4)]
    matrix = [0, 1e9, 0, 0, 0, 8e9, 0, 0, 0]
    assert ends([rigid(3, model(traffic(matrix, "matrix")))], star_xml(hosts)) == pytest.approx(
        [2.25]
    )


def test_latency_is_paid_once_and_bounds_the_rate(ends):
    # Two links of 50 ms allow 4 MiB / (2 x 0.1 s) on each pair.
    job = rigid(2, model(traffic(2 * 4194304 * 10, "ring_clockwise")))
    assert ends([job], platform_xml(lat="50ms")) == pytest.approx([0.1 + 2])


def test_a_simgrid_option_in_the_platform_holds_with_shortcuts_too(ends):
    option = '<config><prop id="network/TCP-gamma" value="8388608"/></config><zone id="site"'
    platform = platform_xml(lat="50ms").replace('<zone id="site"', option)
    job = rigid(2, model(traffic(2 * 4194304 * 10, "ring_clockwise")))
    assert ends([job], platform) == pytest.approx([0.1 + 1])


@pytest.mark.parametrize(("coupled", "expected"), [(False, [3, 2]), (True, [3, 3])])
def test_computation_overlaps_traffic(run_both, coupled, expected):
    task = cpu(3e9, "root_only", name="t", coupled=coupled) | traffic(4e9, "ring")
    results = run_both([rigid(2, model(task))], log_task_times=True)
    assert durations(results, "t") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("nodes", "gpus", "task", "seconds"),
    [
        (1, 4, gpu(8e9), 2),
        (1, 4, traffic(12e9, "all_to_all", "gpu"), 2),
        (1, 4, traffic(12e9, "ring_clockwise", "gpu"), 3),
        (1, 2, traffic(12e9, "ring_clockwise", "gpu"), 12),
        (2, 4, traffic(56e9, "all_to_all", "gpu"), 16),
        (2, 1, traffic(12e9, "gather", "gpu"), 6),
        (1, 4, gpu(20e9) | traffic(12e9, "ring", "gpu"), 5),
    ],
)
def test_gpu_tasks(ends, nodes, gpus, task, seconds):
    job = rigid(nodes, model(task), num_gpus_per_node=gpus)
    assert ends([job], platform_xml(props=GPUS)) == pytest.approx([seconds])


def test_oversubscribed_cpus_are_shared_and_gpus_queue(ends):
    jobs = [rigid(1, model(cpu(2e9)))] * 2 + [rigid(1, model(gpu(12e9)), num_gpus_per_node=3)] * 2
    found = ends(jobs, platform_xml(props=GPUS), stack_up, allow_oversubscription=True)
    assert found == pytest.approx([4, 4, 4, 8])


def test_file_system_links_are_shared_per_rank(ends):
    jobs = [rigid(3, model(io("pfs_read", 1e9))), rigid(1, model(io("pfs_read", 3e9)))]
    assert ends(jobs) == pytest.approx([4, 6])


def test_bytes_are_split_over_a_nodes_targets(ends):
    servers = "".join(
        f"""<host id="{name}" speed="0f"><prop id="pfs_host" value="true"/></host>
        <link id="{name}l" bandwidth="1GBps"/>
        <route src="{name}" dst="switch"><link_ctn id="{name}l"/></route>"""
        for name in "abc"
    )
    hosts = [
        ('speed="1Gf"', props, 'bandwidth="10GBps"') for props in ({}, {"pfs_targets": "a; b"})
    ]
    jobs = [
        rigid(1, model(io("pfs_write", 6e9), idle(50))),
        rigid(1, model(idle(9), io("pfs_read", 6e9))),
    ]
    assert ends(jobs, star_xml(hosts, servers)) == pytest.approx([52, 12])


def test_a_disks_reads_and_writes_share_the_greater_bandwidth(ends):
    # Each gets 1 GB/s until the write is through; the read then gets its 2 GB/s.
    job = rigid(1, model(io("bb_write", 2e9, asynchronous=True), io("bb_read", 6e9)))
    assert ends([job], platform_xml(props=DISKS)) == pytest.approx([4])


@pytest.mark.parametrize(("props", "seconds"), [({}, 3), ({"flops_per_byte": "5f"}, 5)])
def test_wide_striping(ends, props, seconds):
    job = rigid(4, model(io("bb_write", 4e9, "root_only")))
    assert ends([job], platform_xml(props=STRIPES | props)) == pytest.approx([seconds])


WRITE = io("pfs_write", 3e9, asynchronous=True)


@pytest.mark.parametrize(
    ("application", "seconds"),
    [
        (model(phase(WRITE, idle(1)), phase(idle(1))), 4),
        (model(phase(WRITE, idle(1)), phase(idle(1), barrier=False)), 3),
        (model(sequence(WRITE, idle(1)), idle(1)), 4),
        (model(idle(1), on_init=phase(WRITE, idle(2), iterations=2)), 7),
    ],
    ids=["barrier", "end of job", "end of sequence", "end of on_init"],
)
def test_where_async_io_is_awaited(ends, application, seconds):
    assert ends([rigid(1, application)]) == pytest.approx([seconds])


@pytest.mark.parametrize(("more", "seconds"), [({}, 3), ({"synchronized": True}, 6)])
def test_ranks_drift_unless_they_meet(ends, more, seconds):
    tasks = idle(1, "even_ranks", **more), idle(1, "odd_ranks", **more)
    assert ends([rigid(2, model(phase(*tasks, iterations=3, barrier=False)))]) == [seconds]


def test_counts_are_truncated(ends):
    job = rigid(1, model(phase(idle(1, iterations=2.9), iterations="n / 2")), arguments={"n": 7})
    assert ends([job]) == [6]


def test_ten_flops_at_a_late_time(run_both):
    jobs = [rigid(2, model(phase(cpu(10), io("pfs_read", 1), iterations=3)), 1e7)]
    row = run_both(jobs, platform_xml(speed="100Gf")).job_statistics.iloc[0]
    assert (row["Status"], row["Wait Time"]) == ("completed", 0)
    assert 0 <= row["Makespan"] < 1e-7


def test_nodes_of_speed_zero_can_do_all_but_compute(run_both):
    platform = platform_xml(props=GPUS, speed="0Gf")
    tasks = gpu(1e9), idle(1), idle(1) | {"type": "busy_wait"}, traffic(2e9, "ring"), cpu(0)
    job = rigid(2, model(*tasks), num_gpus_per_node=1)
    results = run_both([job], platform, sensing=True, sensing_interval=0.7)
    assert results.job_statistics["End Time"][0] == pytest.approx(4)
    assert results.cpu_utilization["n0"].max() == 0
    with pytest.raises(SimulationError, match=r"job 0 .* task 'sum' .* n0 has the speed 0"):
        run_both([rigid(1, model(cpu(1, name="sum")))], platform)


def test_a_speed_profile_is_followed(ends, tmp_path):
    (tmp_path / "speed.txt").write_text("0 1\n12 0.5\n")
    platform = star_xml([('speed="1Gf" speed_file="speed.txt"', {}, 'bandwidth="1GBps"')])
    assert ends([rigid(1, model(phase(cpu(1e9), iterations=4)), 10)], platform) == [16]


@pytest.mark.parametrize("routing", ["Full", "Floyd"])
def test_traffic_without_a_route_is_an_error_not_free(run_both, routing):
    hosts = '<host id="a" speed="1Gf"/><host id="b" speed="1Gf"/>'
    platform = f'<platform version="4.1"><zone id="z" routing="{routing}">{hosts}</zone></platform>'
    with pytest.raises(SimulationError, match="there is no route from a to b"):
        run_both([rigid(2, model(traffic(1e9, "ring")))], platform)


@pytest.mark.parametrize("formula", ["4 - num_nodes * 3", "1 / (num_nodes - 2)"])
def test_a_bad_amount_names_its_job_and_task(run_both, formula):
    jobs = [rigid(1, model(idle(1))), flexible(2, 2, model(sequence(cpu(formula, name="solve"))))]
    with pytest.raises(SimulationError, match=r"job 1 on 2 node.*task 'solve'.*flops"):
        run_both(jobs)


def test_a_vanishing_amount_takes_no_time(ends):
    assert ends([rigid(2, model(cpu(1e-300), traffic(1e-300, "ring")))]) == pytest.approx([0])


def test_a_torus_may_stand_directly_in_the_platform(ends):
    cluster = 'id="c" radical="0-3" speed="1Gf" bw="1GBps" lat="0s" topology="TORUS"'
    platform = f'<platform><cluster {cluster} topo_parameters="4"/></platform>'
    assert ends([rigid(4, model(traffic(8e9, "ring_clockwise")))], platform) == pytest.approx([2])


NESTED = """<platform><zone id="world" routing="Full">
  <zone id="site" routing="Full">
    <cluster id="a" prefix="a" radical="0" speed="1Gf" bw="8GBps" lat="0s" router_id="ra"/>
    <zone id="door" routing="Full"><router id="gate"/></zone>
    <link id="inner" bandwidth="1GBps" latency="1us"/>
    <zoneRoute src="a" dst="door" gw_src="ra" gw_dst="gate"><link_ctn id="inner"/></zoneRoute>
  </zone>
  <cluster id="b" prefix="b" radical="0" speed="1Gf" bw="8GBps" lat="0s" router_id="rb"/>
  <link id="outer" bandwidth="0.6GBps" latency="2us" sharing_policy="SPLITDUPLEX"/>
  <zoneRoute src="site" dst="b" gw_src="gate" gw_dst="rb">
    <link_ctn id="outer" direction="UP"/></zoneRoute>
</zone></platform>"""


def test_a_gateway_may_lie_in_another_inner_zone(ends):
    # Both directions share the inner link. The outer one would take 3.3 s, were they to share it.
    job = rigid(2, model(traffic(2e9, "ring")))
    assert ends([job], NESTED) == pytest.approx([2 + 3e-6], abs=1e-9)
    with pytest.raises(SimulationError, match="no route from a0 to b0"):
        ends([job], NESTED.replace("Full", "Floyd", 1))
