"""Jobs on shared links: folds that another job interrupts, and who was slowed where."""

import random

import pytest
from support.comparison import assert_same_tables
from support.inputs import PFS_LINKS, cpu, idle, io, model, phase, platform_xml, rigid, traffic

BACKBONE = platform_xml(bb_bw="1GBps")
# Two switches of four nodes, with one uplink each.
TREE = platform_xml(8, pfs=None, topology="FAT_TREE", topo_parameters="2;4,2;1,1;1,1")


def send(size):
    """On two nodes, one message of that size."""
    return traffic(2 * size, "gather")


@pytest.mark.parametrize("pattern", ["uniform", "root_only"])
@pytest.mark.parametrize(
    ("arrival", "expected"),
    [(10.5, [200.25, 11.5]), (11.5, [200.5, 12.75]), (11.0, [200.75, 12.5])],
    ids=["while it computes", "in mid-transfer", "as a transfer begins"],
)
def test_a_job_arrives_on_the_link_of_one_that_folds(ends, pattern, arrival, expected):
    # The first job sends in every odd second. The second needs the backbone for 0.75 s.
    folding = rigid(2, model(phase(cpu(1e9, pattern), send(1e9), iterations=100)))
    arriving = rigid(2, model(send(0.75e9)), arrival)
    assert ends([folding, arriving], BACKBONE) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("platform", "step"),
    [
        (platform_xml(8, bb_bw="1GBps"), traffic(6e9, "all_to_all")),
        (platform_xml(8), io("pfs_write", 1e9)),
    ],
    ids=["backbone", "file system"],
)
def test_more_steps_cost_nothing_once_the_neighbour_has_left(run, platform, step):
    def timers_and_unfolded(steps):
        long = rigid(5, model(phase(cpu(1e9), step, iterations=steps)))
        short = rigid(3, model(step), 20.5)
        shortcuts = run([long, short], platform).summary["shortcuts"]
        return shortcuts["timers"], shortcuts["unfolded_task_runs"]

    assert timers_and_unfolded(100) == timers_and_unfolded(10**7)


def test_the_load_on_the_file_system_is_seen_inside_a_fold(run_both):
    job = rigid(2, model(phase(idle(1), io("pfs_write", 0.5e9), iterations=50)))
    sensing = {"sensing": True, "sensing_interval": 0.75}
    written = run_both([job], **sensing, **PFS_LINKS).pfs_utilization["Write"]
    assert list(written[:8]) == pytest.approx([0, 0, 1e9, 0, 0, 1e9, 0, 1e9])


def test_two_jobs_on_a_backbone_each_lose_half_the_time_that_they_share_it(run_both):
    jobs = [rigid(2, model(send(4e9)), submit) for submit in (0, 1)]
    results = run_both(jobs, BACKBONE, log_link_loads=True)
    assert results.summary["contention"]
    lost = results.tables["job_contention"]
    assert list(lost["Lost to other jobs"]) == pytest.approx([3, 3])
    assert list(lost["Lost to placement"]) == [0, 0]
    ((link, *figures),) = results.tables["link_usage"].values.tolist()
    assert link == "room_backbone"
    assert figures == pytest.approx([1e9, 2, 8e9, 1, 1], rel=1e-6)
    loads = results.tables["link_loads"].query("Start <= 3 < End")
    assert list(loads["Job"]) == [0, 1]
    assert list(loads["Utilization"]) == pytest.approx([0.5, 0.5])


def test_a_job_across_two_switches_loses_time_to_its_placement(run_both):
    # A node sends 7 messages of 1 GB, but an uplink carries 16.
    job = rigid(8, model(phase(traffic(56e9, "all_to_all"), iterations=10)))
    results = run_both([job], TREE, log_link_loads=True)
    assert not results.summary["contention"]
    assert results.tables["job_contention"].values.tolist() == [[0, pytest.approx(90), 0]]
    assert list(results.tables["link_usage"]["Bytes"]) == pytest.approx([160e9] * 4)
    assert len(results.tables["link_loads"]) <= 4 * 128


def test_jobs_that_take_turns_on_a_link_are_no_contention(run_both):
    jobs = [rigid(2, model(phase(send(1e9), idle(1), iterations=5)), submit) for submit in (0, 1)]
    assert not run_both(jobs, BACKBONE).summary["contention"]


@pytest.mark.parametrize("pfs", ["3GBps", "30GBps", "100GBps"])
@pytest.mark.parametrize("cluster", [{}, {"sharing_policy": "SHARED"}, {"bb_bw": "40GBps"}])
def test_many_jobs_on_the_file_system_share_it_as_in_simgrid(run, pfs, cluster):
    rng = random.Random(1)

    def job():
        write = io("pfs_write", rng.uniform(1e9, 3e9), asynchronous=rng.random() < 0.05)
        tasks = [idle(rng.uniform(0, 0.3)), write] + [io("pfs_read", 2e8)] * (rng.random() < 0.1)
        walltime = rng.choice([0, 0, rng.uniform(2, 9)])
        application = model(phase(*tasks, iterations=2))
        return rigid(rng.choice([1, 1, 2]), application, rng.uniform(0, 2), walltime=walltime)

    jobs = sorted((job() for _ in range(50)), key=lambda job: job["submit_time"])
    platform = platform_xml(64, pfs=pfs, lat="1us", **cluster)
    settings = {"sensing": True, "sensing_interval": 0.7, "log_link_loads": True} | PFS_LINKS
    assert_same_tables(*(run(jobs, platform, shortcuts=on, **settings) for on in (True, False)))


@pytest.mark.parametrize("way", ["read", "write"])
def test_the_file_systems_link_is_listed_if_only_the_gateway_uses_it(run_both, way):
    tree = platform_xml(8, topology="FAT_TREE", topo_parameters="2;4,2;1,1;1,1")
    results = run_both([rigid(1, model(io(f"pfs_{way}", 1e9)))], tree, log_link_loads=True)
    usage = results.tables["link_usage"]
    assert usage[["Link", "Bytes"]].values.tolist() == [[way, pytest.approx(1e9)]]


def test_ranks_with_unequal_io_each_lose_their_own_time(run_both):
    """Alone they end at 2 and 4 s. The other job's gigabyte delays each by a second."""
    unequal = rigid(2, model(io("pfs_write", [1e9, 3e9], "vector")))
    results = run_both([unequal, rigid(1, model(io("pfs_write", 1e9)))], log_link_loads=True)
    lost = results.tables["job_contention"].sort_values("Job")
    assert list(lost["Lost to other jobs"]) == pytest.approx([1, 2])
