"""The three aware policies: what each does, and that it gains on its example."""

import pytest
from support.inputs import (
    PFS_LINKS,
    ROOT,
    cpu,
    flexible,
    io,
    model,
    phase,
    platform_xml,
    rigid,
    timed,
)

from elastisim_py import simulate
from elastisim_py.scheduling.policies import Policy, make_policy

TREE = platform_xml(16, pfs=None, topology="FAT_TREE", topo_parameters="2;4,4;1,1;1,1")


@pytest.mark.parametrize(
    ("aware", "unaware", "gain"),
    [
        ("topology_aware", "malleable_pref", 0.1),
        ("io_aware", "malleable_pref", 0.5),
        ("progress_aware", "malleable_average", 0.05),
    ],
)
def test_the_example_shows_a_gain(aware, unaware, gain):
    example = ROOT / "examples" / aware / "configuration.yaml"
    better, worse = (simulate(example, scheduler=name).summary for name in (aware, unaware))
    turnarounds = [summary["metrics"]["mean_turnaround_time"] for summary in (better, worse)]
    assert turnarounds[0] < (1 - gain) * turnarounds[1]


def leaves_of(results, job, time):
    rows = results.node_utilization
    holders = rows[rows["Time"] <= time].groupby("Node")["Running jobs"].last()
    return sorted(int(node[1:]) // 4 for node in holders.index[holders == str(job)])


def test_jobs_go_under_the_fewest_switches_and_into_the_tightest_gap(run):
    results = run([timed(size, 100) for size in (3, 2, 1, 6)], TREE, "topology_aware")
    leaves = [leaves_of(results, job, 0) for job in range(4)]
    assert [len(set(own)) for own in leaves] == [1, 1, 1, 2]
    assert leaves[2][0] == leaves[0][0]
    assert leaves[1][0] in leaves[3]


def test_a_job_grows_under_its_own_switch_first(run):
    grower = flexible(2, 4, model(phase(cpu(1e9), iterations=50)), 1, num_nodes_pref=2)
    results = run([timed(3, 100), grower], TREE, "topology_aware")
    leaves = leaves_of(results, 1, 20)
    assert (len(leaves), len(set(leaves))) == (4, 1)


def test_a_function_as_the_placement(run):
    policy = Policy(placement=lambda job, free, count: free[-count:])
    rows = run([timed(1, 1)], scheduler=policy).node_utilization
    assert list(rows[rows["State"] == "allocated"]["Node"]) == ["n3"]


def test_a_heavy_job_waits_for_the_file_system_while_a_light_one_passes(run):
    heavy = model(io("pfs_write", 98e9))
    jobs = [rigid(1, heavy), rigid(1, heavy), timed(1, 10)]
    starts = run(jobs, scheduler="io_aware", **PFS_LINKS).job_statistics["Start Time"]
    assert list(starts) == pytest.approx([0, 98, 0])
    patient = run(jobs, scheduler="io_aware:max_hold=20", **PFS_LINKS).job_statistics["Start Time"]
    assert list(patient) == pytest.approx([0, 20, 0])


def test_a_heavy_job_does_not_grow_while_the_file_system_is_saturated(run):
    steps = model(phase(io("pfs_write", 1e9, "all_ranks"), iterations=50))
    for policy, resizes in (("io_aware", 0), ("malleable_pref", 1)):
        job = flexible(1, 4, steps, num_nodes_pref=1)
        assert len(run([job], scheduler=policy, **PFS_LINKS).resizes) == resizes


def test_io_aware_says_when_it_cannot_see_the_file_system(run):
    assert "pfs_read_links" in run([timed(1, 1)], scheduler="io_aware").summary["notices"][0]


def scaling(serial, steps, submit=0):
    step = cpu(f"20e9 * ({serial} + {1 - serial} / num_nodes)")
    return flexible(1, 8, model(phase(step, iterations=steps)), submit)


def test_nodes_move_to_the_job_that_is_measured_to_gain(run):
    jobs = [scaling(0.9, 100), scaling(0, 300)]
    resizes = run(jobs, platform_xml(8), "progress_aware", schedule_on_reconfiguration=True).resizes
    assert resizes[resizes["Time"] < 500].groupby("Job")["To"].last().to_dict() == {0: 1, 1: 7}


def test_a_job_about_to_finish_is_spared(run):
    jobs = [scaling(0, 41), timed(4, 10, 81)]  # it ends at 20 + 40 * 2.5 s
    for option, start in (("spare_seconds=60", 120), ("spare_seconds=0", 82.5)):
        policy = f"progress_aware:{option}"
        results = run(jobs, platform_xml(8), policy, schedule_on_reconfiguration=True)
        assert results.job_statistics["Start Time"][1] == start


def test_progress_is_heeded_between_frequent_calls_too(run):
    jobs = [scaling(0.9, 100), scaling(0, 300)]
    results = run(jobs, platform_xml(8), "progress_aware", schedule_on_scheduling_point=True)
    resizes = results.resizes
    assert resizes[resizes["Time"] < 500].groupby("Job")["To"].last().to_dict() == {0: 1, 1: 7}


def test_time_in_the_queue_does_not_use_up_the_hold(run):
    heavy = rigid(1, model(io("pfs_write", 98e9)))
    results = run([timed(4, 4000), heavy, heavy], scheduler="io_aware", **PFS_LINKS)
    assert list(results.job_statistics["Start Time"]) == pytest.approx([0, 4000, 4098])


@pytest.mark.parametrize("policy", ["fcfs", "conservative", "malleable_min", "topology_aware"])
@pytest.mark.parametrize("behind_protocol", [False, True])
def test_placement_follows_the_natural_order_of_names(run, policy, behind_protocol):
    schedule = make_policy(policy)
    scheduler = (lambda *given: schedule(*given)) if behind_protocol else policy
    results = run([timed(4, 10), timed(8, 10)], platform_xml(12), scheduler)
    assert list(results.attempts["Node list"]) == ["n[0-3]", "n[4-11]"]
