"""A user's functions as parts, the baselines, and the reasons that policies give for a wait."""

import math
import random

import pytest
from support.inputs import (
    PFS_LINKS,
    SHARED,
    flexible,
    idle,
    known,
    model,
    phase,
    platform_xml,
    timed,
)
from support.policy_scenarios import PARTITIONS, WINDOWS, mixed_platform, random_jobs

from elastisim_py import SimulationError, simulate
from elastisim_py.scheduling.policies import (
    Arrival,
    Conservative,
    Easy,
    Fcfs,
    FirstFit,
    Policy,
    make_policy,
)
from elastisim_py.testing import check_policy, start_times

KTH = SHARED / "data" / "published-schedules" / "KTH-SP2-sc15-filtered.swf.gz"


def starts(results):
    return list(results.job_statistics["Start Time"])


def wfp3(job, now):
    return -(((now - job.submit_time) / job.walltime) ** 3) * job.num_nodes


@pytest.mark.parametrize("policy", [Policy(order=wfp3), "easy:order=wfp3"])
def test_an_order_may_change_with_time(policy):
    assert start_times(policy, [(0, 4, 100), (1, 4, 1000), (2, 4, 10)], nodes=4) == [0, 110, 100]


def test_an_order_with_a_default_argument_is_not_given_the_time():
    policy = Policy(order=lambda job, sign=-1: sign * job.walltime)
    assert start_times(policy, [(0, 4, 100), (1, 4, 10), (2, 4, 50)], nodes=4) == [0, 150, 100]


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("widest_first", [0, 150, 100, 110]),
        ("smallest_area", [0, 110, 100, 1110]),
        # 3 * 3 + 870 * 1, 1 * 4 + 870 * 1.004, and 1.6 * 4 + 870 * 1.009
        ("f1", [0, 110, 100, 1110]),
    ],
)
def test_the_baseline_orders(order, expected):
    jobs = [(0, 4, 100), (10, 3, 1000), (10.1, 4, 10), (10.2, 4, 40)]
    if order == "smallest_area":
        jobs[3] = 10.2, 4, 800
    assert start_times(f"fcfs:order={order}", jobs, nodes=4) == expected


def test_the_shortest_is_backfilled_first():
    jobs = [(0, 3, 100), (0, 1, 10), (1, 4, 10), (2, 1, 80), (3, 1, 20)]
    assert start_times("easy", jobs, nodes=4) == [0, 0, 100, 10, 110]
    assert start_times("easy:backfill=shortest_first", jobs, nodes=4) == [0, 0, 100, 110, 10]


@pytest.mark.parametrize(
    ("policy", "start"),
    [
        ("easy", 110),
        ("easy:estimates=exact", 2),
        ("easy:estimates=exact,estimate_factor=1.5", 2),
        (Policy(estimates=lambda job: 5 if job.identifier == 2 else job.walltime), 2),
    ],
)
def test_estimates_decide_what_is_backfilled(run, policy, start):
    jobs = [
        known(3, 100, walltime=100),
        known(4, 10, 1, walltime=10),
        known(1, 50, 2, walltime=500),
    ]
    assert starts(run(jobs, None, policy))[2] == start


def test_a_prediction_is_the_mean_of_the_last_two_and_grows_in_steps(run):
    seen, policy = {}, make_policy("easy_plus_plus")

    def schedule(jobs, nodes, system):
        policy(jobs, nodes, system)
        seen[system["time"]] = list(policy.reservations.values())

    more = {"walltime": 1000, "attributes": {"user": "a"}}
    jobs = [known(1, seconds, **more) for seconds in (5, 10, 30)] + [known(4, 900, 100, **more)]
    jobs += [known(4, 1, submit, **more) for submit in (110, 130, 200, 450)]
    run(jobs, None, schedule)
    assert [seen[time] for time in (110, 130, 200, 450)] == [[120], [180], [420], [1020]]


@pytest.mark.skipif(not KTH.exists(), reason="../shared/data is not here")
@pytest.mark.parametrize(
    ("policy", "published"),
    [
        ("easy", 92.58),
        ("easy:estimates=exact", 71.72),
        ("easy:estimate_factor=2", 79.93),
        ("easy:backfill=shortest_first", 69.41),
        ("easy:backfill=shortest_first,estimates=exact", 49.85),
        ("easy_plus_plus", 63.50),
    ],
)
def test_the_published_slowdowns_on_kth(policy, published):
    """Gaussier, Glesser, Reis and Trystram, SC 2015."""
    results = simulate(jobs=KTH, scheduler=policy, settings={"log_node_utilization": False})
    table = results.job_statistics
    slowdowns = table["Turnaround Time"] / table["Makespan"].clip(lower=10)
    assert slowdowns.clip(lower=1).mean() == pytest.approx(published, rel=0.005)


@pytest.mark.parametrize("start", [Fcfs(), FirstFit(), Easy(), Conservative()])
def test_admit_sees_the_jobs_that_start_in_the_same_call(start):
    policy = Policy(start=start, admit=lambda job, now, running: len(running) < 2)
    jobs = [(0, 4, 10), (1, 1, 20), (1, 1, 30), (1, 1, 5)]
    assert start_times(policy, jobs, nodes=4) == [0, 10, 10, 30]


def test_admit_sees_their_nodes():
    def two_nodes_in_all(job, now, running):
        assert all(len(other.assigned_node_ids) == other.num_nodes for other in running)
        return job.num_nodes + sum(len(other.assigned_nodes) for other in running) <= 2

    jobs = [(0, 2, 10), (1, 1, 10), (1, 1, 10), (1, 1, 10)]
    assert start_times(Policy(admit=two_nodes_in_all), jobs, nodes=4) == [0, 10, 10, 20]


@pytest.mark.parametrize(
    ("order", "notice"),
    [(lambda job, now=0: -now, "taken only once"), (lambda job, now: None, "returns None")],
)
def test_an_order_that_comes_to_arrival_by_mistake_gets_a_note(run, order, notice):
    assert notice in run([timed(1, 1)], None, Policy(order=order)).summary["notices"][-1]


def side_by_side(job, free, count):
    free = sorted(free, key=lambda node: node.position)
    for first, last in zip(free, free[count - 1 :], strict=False):
        if last.position - first.position == count - 1:
            return free[free.index(first) :][:count]
    return None


@pytest.mark.parametrize("start", [Fcfs(), FirstFit(), Easy(), Conservative()])
@pytest.mark.parametrize("more", [{}, {"resources": {"cores": 1}}])
def test_a_placement_may_wait_for_a_better_place(run, start, more):
    jobs = [timed(1, seconds, **more) for seconds in (10, 50, 10, 90)] + [timed(2, 5, 1, **more)]
    policy = Policy(start=start, placement=side_by_side)
    results = run(jobs, None, policy, log_wait_reasons=True)
    assert starts(results)[4] == 50
    assert list(results.tables["wait_reasons"].iloc[-1][["Start", "Reason"]]) == [10, "Placement"]


def equal_parts(running, waiting, free):
    jobs = running + waiting
    return {job: 4 // len(jobs) for job in jobs}


def test_a_resize_rule_may_be_a_function(run):
    steps = model(phase(idle("4 / num_nodes"), iterations=20))
    jobs = [flexible(1, 4, steps), flexible(1, 4, steps, 4.5)]
    results = run(jobs, None, Policy(resize=equal_parts), schedule_on_reconfiguration=True)
    # Five steps on four nodes, and fifteen on two; the other has five steps left then.
    assert list(results.resizes.values.tolist()) == [[5, 0, 4, 2], [37, 1, 2, 4]]
    assert list(results.job_statistics["End Time"]) == [35, 41]


@pytest.mark.parametrize("seed", range(3))
def test_functions_for_all_parts_pass_the_check(seed):
    rng = random.Random(seed)
    policy = Policy(
        order=lambda job, now: job.submit_time - now % 7 * job.walltime,
        estimates=lambda job: job.walltime / 3,
        admit=lambda job, now, running: len(running) < 3,
        placement=lambda job, free, count: free[:count] if len(free) != 5 else None,
        resize=lambda running, waiting, free: {job: rng.randint(0, 9) for job in running + waiting},
    )
    assert check_policy(policy, seed=seed).summary["metrics"]["unfinished"] == 0


def test_attained_service_can_be_read_and_a_script_may_keep_its_own(run):
    seen, policy = {}, make_policy("malleable_min")

    def schedule(jobs, nodes, system):
        seen[system["time"]] = jobs[0].attained_service
        if system["time"] == 30:
            jobs[0].attained_service = "mine"
        policy(jobs, nodes, system)

    jobs = [flexible(1, 4, model(phase(idle(10), iterations=5)))]
    run(jobs, None, schedule, scheduling_interval=15)
    assert (seen[0], seen[15], seen[30], seen[45]) == (0, 10 + 4 * 5, 10 + 4 * 20, "mine")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"order": Easy()}, r"write start=Easy\(\)"),
        ({"order": Arrival}, r"write order=Arrival\(\)"),
        ({"start": "easy"}, "start must be a part such as .*make_policy takes names"),
        ({"gate": lambda job: True}, "a function goes to admit"),
        ({"admit": 3}, "admit must be a function, not 3"),
        ({"order": lambda: 0}, r"must take \(job\) or \(job, now\), not \(\)"),
        ({"admit": lambda job, running: True}, r"\(job, now, running\), not \(job, running\)"),
        ({"resize": lambda waiting, running, free: {}}, r"must take \(running, waiting, free\)"),
        ({"resize": lambda job: 0}, r"must take \(running, waiting, free\), not \(job\)"),
    ],
)
def test_a_part_of_the_wrong_kind(given, message):
    with pytest.raises(TypeError, match=message):
        Policy(**given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"order": lambda job, now: (0, math.nan)}, "cannot be sorted"),
        ({"placement": lambda job, free, count: free[0]}, "a list of nodes or None"),
        ({"admit": lambda job: None}, "admit must return True or False"),
        ({"estimates": lambda job: "long"}, "must be some seconds, not 'long'"),
        ({"placement": lambda job, free, count: [0]}, "must return 1 of the free nodes"),
        ({"resize": lambda running, waiting, free: [1]}, "a dictionary of jobs and sizes"),
        ({"resize": lambda running, waiting, free: {0: 1}}, "not a job that it got"),
        ({"resize": lambda running, waiting, free: {waiting[0]: 0.5}}, "not a whole number"),
    ],
)
def test_a_wrong_answer(run, given, message):
    with pytest.raises((ValueError, SimulationError), match=message):
        run([timed(1, 1)], None, Policy(**given))


def reasons(results, job):
    table = results.tables["wait_reasons"].fillna("")
    return table[table["Job"] == job][["Start", "End", "Reason", "Detail"]].values.tolist()


@pytest.mark.parametrize(("policy", "reason"), [("easy", "Reservation"), ("fcfs", "Priority")])
def test_the_reasons_name_the_job_in_the_way(run, policy, reason):
    jobs = [timed(3, 100, name="a"), timed(4, 50, 1), timed(1, 500, 2)]
    jobs += [timed(1, 5, 3, depends_on="a", eligible_time=120)]
    results = run(jobs, None, policy, log_wait_reasons=True)
    assert reasons(results, 1) == [[1, 100, "Resources", "job 0"]]
    assert reasons(results, 2) == [[2, 100, reason, "job 1"], [100, 150, "Resources", "job 1"]]
    assert reasons(results, 3) == [
        [3, 100, "Dependency", "job 0"],
        [100, 120, "BeginTime", ""],
        [120, 150, "Resources", "job 1"],
    ]


@pytest.mark.parametrize("more", [{}, {"resources": {"cores": 1}}])
def test_a_reservation_that_leaves_room_is_not_named(run, more):
    # Job 2 follows job 0 at 50 s, and leaves the idle node alone. Job 3 needs it at 100 s.
    jobs = [(2, 50), (1, 100), (2, 50, 1), (4, 10, 2), (1, 500, 3)]
    jobs = [timed(*job, **more) for job in jobs]
    results = run(jobs, None, "conservative", log_wait_reasons=True)
    assert reasons(results, 4)[0] == [3, 100, "Reservation", "job 3"]


def test_a_job_beyond_the_depth_is_not_held_by_a_reservation(run):
    jobs = [timed(3, 50), timed(2, 50, 1), timed(1, 500, 2)]
    results = run(jobs, None, "conservative:depth=1", log_wait_reasons=True)
    assert reasons(results, 2) == [[2, 50, "Priority", "job 1"]]


def test_a_job_that_waits_for_its_placement_is_in_the_way(run):
    jobs = [timed(1, seconds) for seconds in (10, 50, 10, 90)] + [timed(2, 5, 1), timed(1, 5, 2)]
    results = run(jobs, None, Policy(start=Fcfs(), placement=side_by_side), log_wait_reasons=True)
    assert reasons(results, 5)[-1] == [10, 50, "Priority", "job 4"]


def test_the_job_that_shrinks_is_named(run):
    wide = flexible(1, 3, model(phase(idle(10), iterations=50)), num_nodes_pref=3, walltime=900)
    jobs = [timed(1, 100), wide, timed(1, 5, 2)]
    settings = {"log_wait_reasons": True, "schedule_on_reconfiguration": True}
    results = run(jobs, None, "malleable_pref", **settings)
    assert reasons(results, 2) == [[2, 10, "Resources", "job 1"]]


def test_a_window_that_leaves_room_is_not_named(run):
    windows = [{"nodes": "n0", "start": 20, "end": 30}, {"start": 50, "end": 60}]
    results = run([timed(2, 100)], None, "easy", log_wait_reasons=True, maintenance=windows)
    assert reasons(results, 0) == [[0, 60, "Maintenance", "from 50 s"]]


def test_the_reasons_name_limits_and_windows(run):
    settings = {
        "partitions": [{"name": "batch", "max_running_jobs_per_user": 1}],
        "maintenance": [{"start": 50, "end": 60}],
    }
    jobs = [timed(1, 30, attributes={"user": "a"})] * 2
    assert reasons(run(jobs, platform_xml(), "easy", log_wait_reasons=True, **settings), 1) == [
        [0, 30, "UserLimit", "max_running_jobs_per_user of batch"],
        [30, 60, "Maintenance", "from 50 s"],
    ]


@pytest.mark.parametrize("seed", range(20))
def test_the_parts_of_a_wait_add_up_to_it_and_change_nothing(run, seed):
    rng = random.Random(seed)
    jobs, shares = random_jobs(rng, gpus=(0, 0, 1, 2, 4))[:35], rng.random() < 0.4
    options = {
        "order": ["arrival", "wfp3", "f1", "multifactor"],
        "start": ["fcfs", "first_fit", "easy", "easy,backfill=shortest_first", "conservative"],
        "resize": ["none", "min", "average"],
        "estimates": ["walltime", "predicted"],
        "gate": ["none", "io", "rounds"],
        "share_gpus": [shares],
    }
    policy = "easy:" + ",".join(f"{part}={rng.choice(options[part])}" for part in options)
    settings = PFS_LINKS | {
        "partitions": rng.choice([[], PARTITIONS]),
        "maintenance": rng.choice([[], WINDOWS]),
        "allow_oversubscription": shares,
        "schedule_on_reconfiguration": True,
    }
    results = run(jobs, mixed_platform(), policy, log_wait_reasons=True, **settings)
    table, started = (
        results.tables["wait_reasons"],
        results.job_statistics.query("`Start Time` >= 0"),
    )
    sums = (table["End"] - table["Start"]).groupby(table["Job"]).sum()
    assert list(sums.reindex(started["ID"], fill_value=0)) == pytest.approx(started["Wait Time"])
    assert "Unexplained" not in set(table["Reason"])
    if seed % 2:
        other = run(jobs, mixed_platform(), make_policy(policy), log_wait_reasons=True, **settings)
        assert table.equals(other.tables["wait_reasons"])
    else:
        other = run(jobs, mixed_platform(), policy, **settings)
    assert results.attempts.equals(other.attempts)
