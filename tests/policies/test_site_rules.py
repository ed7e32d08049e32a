"""Partitions, maintenance windows, dependencies and shared GPUs."""

import pytest
from support.inputs import GPUS, gpu, idle, model, platform_xml, rigid, star_xml, timed
from support.schedulers import start_narrow

from elastisim_py import InputError, SimulationError

STARTS = ["fcfs", "first_fit", "easy", "conservative"]
HALVES = [{"name": "a", "nodes": "n[0-1]"}, {"name": "b", "nodes": ["n2", "n3"]}]


def starts(results):
    return list(results.job_statistics["Start Time"].fillna(-1))


def nodes_of(results, job):
    rows = results.node_utilization
    return set(rows[[str(job) in jobs.split(";") for jobs in rows["Running jobs"]]]["Node"])


@pytest.mark.parametrize("policy", STARTS)
def test_partitions_have_their_own_nodes_and_do_not_hold_each_other_up(run, policy):
    a, b = ({"attributes": {"partition": name}} for name in "ab")
    jobs = [timed(2, 100, **a), timed(2, 10, 1, **a), timed(2, 500, 2, **b)]
    results = run(jobs, scheduler=policy, partitions=HALVES)
    assert starts(results) == [0, 100, 2]
    assert (nodes_of(results, 1), nodes_of(results, 2)) == ({"n0", "n1"}, {"n2", "n3"})


def test_a_job_goes_to_the_first_partition_that_admits_it_or_is_rejected_with_reasons(run):
    partitions = [HALVES[0] | {"max_walltime": 60}, HALVES[1] | {"min_nodes": 2}]
    unknown = timed(1, 10, attributes={"partition": "c"})
    jobs = [timed(1, 10), timed(2, 100), timed(1, 100), timed(3, 10), unknown]
    results = run(jobs, scheduler="easy", partitions=partitions)
    assert (nodes_of(results, 0), nodes_of(results, 1)) == ({"n0"}, {"n2", "n3"})
    assert list(results.job_statistics["Status"]) == ["completed"] * 2 + ["rejected"] * 3
    assert list(results.rejections["Reason"]) == [
        "a: it asks for 100 s, and the limit is 60 s; "
        "b: it takes at most 1 node(s), and the minimum is 2",
        "a: it needs 3 node(s), and there are fewer; b: it needs 3 node(s), and there are fewer",
        "there is no partition 'c'",
    ]
    assert results.summary["metrics"]["rejected"] == 3


@pytest.mark.parametrize("policy", STARTS)
def test_a_user_at_the_limit_waits_and_lets_others_pass(run, policy):
    jobs = [timed(1, 100, at, attributes={"user": user}) for at, user in enumerate("aaab")]
    partitions = [{"name": "all", "max_running_jobs_per_user": 2}]
    assert starts(run(jobs, scheduler=policy, partitions=partitions)) == [0, 1, 100, 3]


@pytest.mark.parametrize("policy", STARTS)
def test_the_limit_for_each_user_spares_jobs_without_one(run, policy):
    partitions = [{"name": "all", "max_running_jobs_per_user": 1}]
    jobs = [timed(1, 100, at) for at in range(3)]
    assert starts(run(jobs, scheduler=policy, partitions=partitions)) == [0, 1, 2]


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_a_users_reservation_holds_back_only_jobs_that_would_still_run(run, policy):
    mine = {"attributes": {"user": "a"}}
    jobs = [
        timed(2, 100),
        timed(3, 10, 1, **mine),
        timed(1, 500, 2, **mine),
        timed(1, 9, 3, **mine),
    ]
    partitions = [{"name": "all", "max_running_jobs_per_user": 1}]
    assert starts(run(jobs, scheduler=policy, partitions=partitions)) == [0, 100, 110, 3]


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_backfilling_sees_maintenance_coming(run, policy):
    window = [{"nodes": "n[2-3]", "start": 100, "end": 200}]
    jobs = [timed(4, 150), timed(2, 190, 1), timed(2, 90, 2), timed(2, 50, 60)]
    results = run(jobs, scheduler=policy, maintenance=window)
    assert starts(results) == [200, 1, 2, 350]
    assert nodes_of(results, 1) == {"n0", "n1"}


@pytest.mark.parametrize("policy", STARTS)
def test_a_job_may_end_as_a_window_opens_and_start_as_it_closes(run, policy):
    results = run(
        [timed(4, 100), timed(4, 10, 1)], scheduler=policy, maintenance=[{"start": 100, "end": 200}]
    )
    assert starts(results) == [0, 200]


def test_a_long_window_is_not_taken_for_a_stall(run):
    settings = {"scheduling_interval": 1, "max_idle_invocations": 10}
    assert starts(run([timed(1, 1)], maintenance=[{"start": 0, "end": 99}], **settings)) == [99]


@pytest.mark.parametrize("policy", STARTS)
def test_dependencies(run, policy):
    jobs = [
        timed(1, 10, name="early child", depends_on=["late", "first"]),
        timed(1, 100, name="first"),
        timed(1, 100, 1, name="doomed", walltime=5),
        timed(1, 10, 2, name="child", depends_on="doomed"),
        timed(1, 10, 3, depends_on="child"),
        timed(1, 10, 50, depends_on="child"),
        timed(1, 10, 200, name="late"),
    ]
    results = run(jobs, scheduler=policy)
    assert starts(results) == [210, 0, 1, -1, -1, -1, 200]
    assert results.rejections[["Time", "Job"]].values.tolist() == [[6, 3], [6, 4], [50, 5]]


def test_a_scheduler_that_ignores_a_dependency_is_stopped(run):
    jobs = [timed(1, 10, name="a"), timed(1, 10, depends_on="a")]
    with pytest.raises(SimulationError, match="job 1 nodes, but it depends on job 0"):
        run(jobs, scheduler=start_narrow)


@pytest.mark.parametrize(
    ("jobs", "settings", "message"),
    [
        ([timed(1, 1, name="a", depends_on="a")], {}, "in a circle: a"),
        ([timed(1, 1, depends_on="b")], {}, r"jobs\[0\].depends_on: no jobs have the name 'b'"),
        ([], {"partitions": [{"name": "a", "nodes": "n[2-4]"}]}, "no compute node 'n4'"),
        ([], {"partitions": [{"name": "a", "nodes": "n[0-999999999]"}]}, "more nodes than"),
        ([], {"partitions": [{"name": "a", "max_node": 1}]}, "did you mean 'max_nodes'"),
        ([], {"maintenance": [{"start": 5, "end": 5}]}, r"maintenance\[0\]: it must end after"),
    ],
)
def test_bad_rules_are_refused(run, jobs, settings, message):
    with pytest.raises(InputError, match=message):
        run(jobs, **settings)


@pytest.mark.parametrize("policy", STARTS)
def test_jobs_go_to_nodes_that_have_their_gpus(run, policy):
    hosts = [('speed="1Gf"', props, 'bandwidth="1GBps"') for props in (GPUS, {}, {})]
    jobs = [timed(1, 100), timed(1, 100, num_gpus_per_node=2)]
    results = run(jobs, star_xml(hosts), policy)
    assert (nodes_of(results, 0), nodes_of(results, 1)) == ({"n1"}, {"n0"})


@pytest.mark.parametrize("task", [idle(100), gpu(100e9)], ids=["replayed", "computing"])
@pytest.mark.parametrize("policy", STARTS)
def test_four_one_gpu_jobs_share_a_node_and_end_as_if_alone(run, policy, task):
    jobs = [rigid(1, model(task), at, num_gpus_per_node=1, walltime=100) for at in range(5)]
    platform = platform_xml(1, GPUS)
    results = run(jobs, platform, f"{policy}:share_gpus=true", allow_oversubscription=True)
    assert list(results.job_statistics["End Time"]) == [100, 101, 102, 103, 200]


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_joining_a_shared_node_does_not_delay_a_reservation(run, policy):
    one, four = {"num_gpus_per_node": 1}, {"num_gpus_per_node": 4}
    jobs = [timed(1, 100, **one), timed(1, 10, 1, **four), timed(1, 200, 2, **one)]
    jobs.append(timed(1, 90, 3, **one))
    platform = platform_xml(1, GPUS)
    results = run(jobs, platform, f"{policy}:share_gpus=true", allow_oversubscription=True)
    assert starts(results) == [0, 100, 110, 3]


def test_sharing_gpus_needs_oversubscription(run):
    with pytest.raises(SimulationError, match="share_gpus needs the setting allow_oversub"):
        run([timed(1, 1)], scheduler="easy:share_gpus=true")


def test_conservative_keeps_out_of_rolling_maintenance_and_wastes_no_time(run):
    """Each window has nodes of its own. A job alone in the queue starts as early as it can."""
    windows = [{"nodes": f"n{n}", "start": 10 * n + 1, "end": 10 * n + 9} for n in range(20)]
    for size, seconds in [(20, 3), (18, 15), (17, 25), (19, 9.5), (16, 45), (10, 100)]:
        job = timed(size, seconds, walltime=seconds)
        results = run([job], platform_xml(20), "conservative", maintenance=windows)
        earliest = next(
            time
            for time in [0, *(window["end"] for window in windows)]
            if sum(not (w["start"] < time + seconds and time < w["end"]) for w in windows) >= size
        )
        assert list(results.job_statistics["Start Time"]) == [earliest]
