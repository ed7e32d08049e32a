"""Who goes first. One job fills the machine while the others queue."""

import pytest
from support.inputs import timed

from elastisim_py.scheduling.policies import Fcfs, Policy


@pytest.fixture
def order(run):
    def order(scheduler, waiting, first=None, **settings):
        results = run([first or timed(4, 1000), *waiting], scheduler=scheduler, **settings)
        return list(results.job_statistics.sort_values("Start Time")["ID"])[1:]

    return order


def by(user, submit, size=4, **attributes):
    return timed(size, 10, submit, attributes={"user": user, **attributes})


def only(factor, *options):
    factors = ("age", "size", "fairshare", "partition", "qos")
    weights = [f"weight_{name}={int(name == factor)}" for name in factors]
    return "fcfs:" + ",".join(["order=multifactor", *weights, *options])


def test_shortest_first(order):
    waiting = [timed(4, 30, 1), timed(4, 10, 2, walltime=0), timed(4, 20, 3)]
    assert order("fcfs:order=shortest_first", waiting) == [3, 1, 2]


def test_a_function_as_the_order(order):
    policy = Policy(order=lambda job: -job.submit_time, start=Fcfs())
    for _ in range(2):  # one policy can serve several runs
        assert order(policy, [by("a", 1), by("a", 2), by("a", 3)]) == [3, 2, 1]


def test_size(order):
    waiting = [by("a", 1, size=3), by("a", 2, size=4)]
    assert order(only("size"), waiting) == [2, 1]
    assert order(only("size", "favor_small=true"), waiting) == [1, 2]


def test_qos(order):
    waiting = [by("a", 1), by("a", 2, qos="low"), by("a", 3, qos="high")]
    assert order(only("qos", "qos.low=1", "qos.high=5"), waiting) == [3, 2, 1]


def test_partition(order):
    partitions = [{"name": "slow", "priority": 1}, {"name": "fast", "priority": 2}]
    waiting = [by("a", 1, partition="slow"), by("a", 2, partition="fast")]
    assert order(only("partition"), waiting, partitions=partitions) == [2, 1]


@pytest.mark.parametrize(("max_age", "expected"), [(1700, [1, 2]), (1900, [2, 1])])
def test_age_outweighs_qos_after_long_enough(order, max_age, expected):
    # At t = 1000 the ages differ by 900 s, against a QOS factor of 1 at half the weight.
    policy = only("age", "weight_qos=0.5", "qos.high=1", f"max_age={max_age}")
    assert order(policy, [by("a", 1), by("a", 901, qos="high")]) == expected


def test_fair_share_puts_the_heavy_user_last_unless_entitled(order):
    first = timed(4, 1000, attributes={"user": "a"})
    waiting = [by("a", 1), by("b", 2)]
    assert order(only("fairshare"), waiting, first) == [2, 1]
    assert order(only("fairshare", "shares.b=0"), waiting, first) == [1, 2]


@pytest.mark.parametrize(("half_life", "expected"), [(0, [1, 3, 2]), (200, [1, 2, 3])])
def test_old_usage_decays(order, half_life, expected):
    # User a runs for 1000 s, then b for 500 s. With decay, a's use counts 0.17 against b's 0.82.
    first = timed(4, 1000, attributes={"user": "a"})
    waiting = [timed(4, 500, 1, attributes={"user": "b"}), by("a", 1001), by("b", 1002)]
    assert order(only("fairshare", f"half_life={half_life}"), waiting, first) == expected
