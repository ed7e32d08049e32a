"""Small schedules of malleable jobs, worked out by hand. Each iteration takes 10 s at any size."""

import pytest
from support.inputs import flexible, idle, model, phase, platform_xml, timed

RESIZING = ["malleable_min", "malleable_pref", "malleable_average", "malleable_keep_pref"]


def malleable(least, preferred, most, submit=0, steps=100, **more):
    application = model(phase(idle(10), iterations=steps))
    return flexible(least, most, application, submit, num_nodes_pref=preferred, **more)


@pytest.fixture
def schedule(run):
    def schedule(policy, jobs, nodes, **settings):
        settings = {"schedule_on_reconfiguration": True} | settings
        return run(jobs, platform_xml(nodes), policy, **settings)

    return schedule


def sizes_at(results, time):
    rows = results.node_utilization
    holders = rows[rows["Time"] <= time].groupby("Node")["Running jobs"].last()
    return [int((holders == str(job)).sum()) for job in results.job_statistics["ID"]]


@pytest.mark.parametrize(
    ("policy", "at_start", "later"),
    [
        ("malleable_min", [2, 1], [2, 10]),
        ("malleable_pref", [4, 3], [9, 3]),
        ("malleable_keep_pref", [4, 3], [9, 3]),
        ("malleable_average", [2, 1], [8, 4]),
    ],
)
def test_start_sizes_and_growth(schedule, policy, at_start, later):
    jobs = [malleable(2, 4, 18), malleable(1, 3, 10)]
    results = schedule(policy, jobs, 12, schedule_on_job_submit=False, scheduling_interval=100)
    assert sizes_at(results, 100) == at_start
    assert sizes_at(results, 500) == later


@pytest.mark.parametrize(
    ("policy", "size", "expected"),
    [
        ("malleable_min", 4, [4, 4, 4]),  # all from the job that is furthest above its minimum
        ("malleable_min", 7, [2, 3, 7]),
        ("malleable_average", 4, [5, 3, 4]),  # levels of 1/2 and 2/3
        ("malleable_pref", 3, [6, 3, 3]),  # down to the preferred sizes first
        ("malleable_pref", 9, [2, 1, 9]),
        ("malleable_keep_pref", 3, [6, 3, 3]),
        ("malleable_keep_pref", 4, [8, 4, 0]),  # it waits, and nobody shrinks in vain
    ],
)
def test_who_shrinks_for_a_waiting_job(schedule, policy, size, expected):
    jobs = [malleable(2, 6, 8), malleable(1, 3, 4), timed(size, 200, 105)]
    results = schedule(policy, jobs, 12)
    assert sizes_at(results, 100) == [8, 4, 0]
    assert sizes_at(results, 150) == expected


@pytest.mark.parametrize("calls", ["schedule_on_reconfiguration", "schedule_on_scheduling_point"])
@pytest.mark.parametrize("policy", RESIZING)
def test_freed_nodes_are_kept_for_the_job_they_were_freed_for(schedule, policy, calls):
    # The donors shrink at 110 and 115. The short job would fit in between, and is first in order.
    donors = [malleable(1, 1, 2), malleable(1, 1, 2, 5)]
    jobs = [*donors, timed(2, 500, 106), timed(1, 2, 107)]
    settings = {"schedule_on_reconfiguration": False, calls: True}
    results = schedule(f"{policy}:order=shortest_first", jobs, 4, **settings)
    assert list(results.job_statistics["Start Time"][2:]) == [115, 615]


@pytest.mark.parametrize("policy", RESIZING)
def test_growth_does_not_delay_the_head(schedule, policy):
    grower = malleable(1, 1, 4, 2, walltime=2000)
    jobs = [timed(5, 100), timed(7, 10, 1), grower]
    results = schedule(policy, jobs, 8)
    assert results.job_statistics["Start Time"][1] == 100
    assert sizes_at(results, 99) == [5, 0, 1]
    assert sizes_at(results, 200) == [0, 0, 4]


def test_pref_takes_from_above_the_preferred_size_for_a_job_below_it(schedule):
    results = schedule("malleable_pref", [malleable(1, 2, 6), malleable(1, 4, 4, 105)], 7)
    assert sizes_at(results, 105) == [6, 1]
    assert sizes_at(results, 200) == [3, 4]


def test_average_levels_running_jobs(schedule):
    results = schedule("malleable_average", [malleable(1, 1, 9), malleable(1, 1, 9, 105)], 10)
    assert sizes_at(results, 200) == [5, 5]
    assert len(results.resizes[results.resizes["Time"].between(200, 900)]) == 0


def test_a_job_in_its_last_iteration_is_not_asked_to_shrink(schedule):
    last = flexible(1, 4, model(phase(idle(10)), phase(idle(1000))))
    results = schedule("malleable_min", [last, malleable(1, 1, 2), timed(1, 10, 105)], 6)
    assert results.job_statistics["Start Time"][2] == 110


def test_the_preferred_size_may_be_an_argument(schedule):
    job = flexible(1, 4, model(idle(10)), 0, "moldable", arguments={"num_nodes_pref": "3"})
    assert sizes_at(schedule("malleable_keep_pref", [job], 4), 0) == [3]


@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative", *RESIZING, "progress_aware"])
def test_evolving_requests_are_answered(schedule, policy):
    asking = phase(idle(10), iterations=3, evolving_request="phase_iteration == 1 ? 4 : 1")
    job = flexible(1, 4, model(asking), 0, "evolving", num_nodes_pref=1)
    assert schedule(policy, [job], 4).resizes.values.tolist() == [[10, 0, 1, 4], [20, 0, 4, 1]]


def test_it_says_when_no_call_will_follow_a_shrink(schedule):
    jobs = [malleable(1, 1, 2, walltime=2000)]
    deaf = schedule("malleable_min", jobs, 2, schedule_on_reconfiguration=False)
    assert "set schedule_on_reconfiguration" in deaf.summary["notices"][0]
    assert not schedule("malleable_min", jobs, 2).summary["notices"]


@pytest.mark.parametrize("cost", [0, 3])
def test_a_job_that_shrank_in_vain_grows_back(schedule, cost):
    application = model(phase(idle(100), iterations=9), on_reconfiguration=phase(idle(cost)))
    jobs = [flexible(1, 4, application, num_nodes_pref=4), timed(4, 20), timed(3, 10, 1)]
    results = schedule("malleable_pref", jobs, 8)
    assert results.resizes.values.tolist() == [[100, 0, 4, 1], [200 + cost, 0, 1, 4]]


def test_levelling_survives_stops_that_coincide(schedule):
    jobs = [malleable(1, 1, 12), malleable(1, 1, 12), malleable(1, 1, 12, 105)]
    results = schedule("malleable_average", jobs, 12, schedule_on_scheduling_point=True)
    assert sizes_at(results, 300) == [4, 4, 4]


def test_no_nodes_are_kept_for_a_shrink_that_cannot_come(schedule):
    fixed = model(phase(idle(10), iterations=100, scheduling_point=False))
    first = flexible(1, 6, fixed, num_nodes_pref=6, walltime=1000)
    results = schedule("malleable_pref", [first, timed(4, 10, 1), timed(2, 50, 2)], 8)
    assert list(results.job_statistics["Start Time"]) == [0, 1000, 2]


def test_shrinking_for_a_later_job_does_not_delay_another_partitions_head(schedule):
    a, b = ({"attributes": {"partition": name}} for name in "ab")
    jobs = [malleable(1, 4, 4, walltime=1000, **a), timed(4, 10, 1, **a), timed(2, 5000, 2, **b)]
    results = schedule("malleable_pref", jobs, 4, partitions=[{"name": "a"}, {"name": "b"}])
    assert list(results.job_statistics["Start Time"]) == [0, 1000, 1010]
