"""When jobs start: by hand, against the textbook algorithms, and against queueing theory."""

import math
import random
import statistics

import pytest
from support import textbook
from support.inputs import flexible, idle, model, platform_xml, rigid, timed

from elastisim_py.testing import start_times

ABCD = [(0, 3, 100), (1, 4, 10), (2, 1, 50), (60, 1, 200)]


def starts(results):
    return list(results.job_statistics["Start Time"])


@pytest.mark.parametrize("shift", [0, 1e6, 1e6 + 0.1])
@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("easy", [0, 100, 2, 110]),
        ("conservative", [0, 100, 2, 110]),
        ("fcfs", [0, 100, 110, 110]),
        ("first_fit", [0, 260, 2, 60]),
    ],
)
def test_four_jobs_on_four_nodes(policy, expected, shift):
    jobs = [(submit + shift, size, seconds) for submit, size, seconds in ABCD]
    found = start_times(policy, jobs, nodes=4)
    assert [start - shift for start in found] == pytest.approx(expected, abs=1e-6)


def test_easy_may_delay_the_second_in_line_but_conservative_may_not():
    jobs = [(0, 3, 100), (1, 2, 100), (2, 4, 100), (3, 1, 300)]
    assert start_times("easy", jobs, nodes=4) == [0, 100, 303, 3]
    assert start_times("conservative", jobs, nodes=4) == [0, 100, 200, 300]


def test_a_job_that_ends_just_at_the_reservation_is_backfilled():
    jobs = [(0.1, 3, 0.6), (0.2, 4, 1), (0.3, 1, 0.4)]
    assert start_times("easy", jobs, nodes=4) == pytest.approx([0.1, 0.7, 0.3])


def random_jobs(seed):
    """Times are spread so widely that no two events coincide."""
    rng, time, jobs = random.Random(seed), 0, []
    for _ in range(45):
        time += rng.randint(1, 10**7)
        seconds = rng.randint(1, 4 * 10**7)
        walltime = seconds * rng.choice([1, 1, 2, 5])
        jobs.append((time, rng.choice([1, 1, 2, 3, 5, 8, 12]), seconds, walltime))
    return jobs


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("policy", [textbook.easy, textbook.conservative])
def test_backfilling_equals_the_textbook_and_keeps_its_reservations(run, policy, seed):
    jobs = random_jobs(seed)
    expected, reservations = policy(jobs, 12)
    described = [timed(size, seconds, at, walltime=limit) for at, size, seconds, limit in jobs]
    found = starts(run(described, platform_xml(12), policy.__name__))
    assert found == expected
    assert all(found[job] <= time for job, time in reservations.items())
    assert found != sorted(found)


def test_fcfs_on_one_node_jobs_waits_as_an_mmc_queue(run):
    servers, load, rng = 4, 0.7, random.Random(0)
    offered, time, jobs = servers * load, 0.0, []
    application = model(idle("seconds"))
    for _ in range(20_000):
        time += rng.expovariate(offered)
        jobs.append(rigid(1, application, time, arguments={"seconds": rng.expovariate(1)}))
    waits = list(run(jobs, platform_xml(servers)).job_statistics["Wait Time"])

    queued = offered**servers / math.factorial(servers) / (1 - load)
    erlang_c = queued / (queued + sum(offered**n / math.factorial(n) for n in range(servers)))
    batches = [statistics.fmean(waits[start : start + 1000]) for start in range(0, 20_000, 1000)]
    half_width = 2.093 * statistics.stdev(batches) / math.sqrt(len(batches))  # 95%, Student's t
    assert half_width < 0.07
    assert abs(statistics.fmean(batches) - erlang_c / (servers - offered)) < half_width


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_no_walltime_does_not_mean_zero(run, policy):
    jobs = [timed(3, 100), timed(4, 10, 1), timed(1, 500, 2, walltime=0)]
    results = run([*jobs, timed(1, 500, 3, walltime=0)], scheduler=policy)
    assert starts(results) == [0, 100, 110, 110]
    assert ["no walltime" in notice for notice in results.summary["notices"]] == [True]


@pytest.mark.parametrize("policy", ["easy", "conservative"])
def test_a_job_that_outlives_its_estimate_gets_twice_as_long(run, policy):
    # At t = 50 the first job is planned to end at 80, so 25 s fit before it and 35 s do not.
    first = timed(2, 100, walltime=0, attributes={"estimate": 20})
    jobs = [first, timed(4, 10, 1), timed(1, 35, 50), timed(1, 25, 51)]
    assert starts(run(jobs, scheduler=policy)) == [0, 100, 110, 51]


def test_the_grace_period_counts_in_the_plan(run):
    jobs = [timed(3, 100), timed(4, 10, 1), timed(1, 200, 2, walltime=99)]
    assert starts(run(jobs, scheduler="easy", job_kill_grace_period=50)) == [0, 100, 110]


def test_conservative_says_when_it_plans_only_part_of_the_queue(run):
    jobs = [timed(3, 100), timed(4, 10, 1), timed(4, 10, 2), timed(1, 10, 3)]
    shallow, deep = (run(jobs, scheduler=f"conservative:depth={depth}") for depth in (2, 0))
    assert (starts(shallow)[3], starts(deep)[3]) == (120, 3)
    assert "only those are planned" in shallow.summary["notices"][0]
    assert not deep.summary["notices"]


@pytest.mark.parametrize(("more", "size"), [({}, 3), ({"num_nodes_pref": 2}, 2)])
def test_a_moldable_job_starts_at_its_preferred_size_or_as_wide_as_it_can(run, more, size):
    job = flexible(1, 4, model(idle(12, "all_ranks")), 1, "moldable", **more)
    assert run([timed(1, 100), job], scheduler="easy").job_statistics["Makespan"][1] == 12 / size
