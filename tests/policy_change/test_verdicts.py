"""The verdict finds what was planted, and nothing else."""

import math

import numpy as np
import pytest
from scipy import stats
from support.logs_with_waits import queue_waits

from elastisim_py.analysis.policy_change.gap import Gap, Sample
from elastisim_py.analysis.policy_change.statistics import ALTERNATIVES, ks_test
from elastisim_py.analysis.policy_change.verdicts import judge


def spread(values):
    """As a period in which the jobs come at an even pace."""
    return Sample(np.asarray(values, float), (np.arange(len(values)) + 0.5) / len(values))


def lognormal(seed, median, sigma, jobs=4000):
    return spread(np.random.default_rng(seed).lognormal(math.log(median), sigma, jobs))


def test_correlated_waits_fool_the_p_value_but_not_the_verdict():
    small_p_values = alarms = 0
    for seed in range(30):
        first, second = np.split(queue_waits(seed, 6000, load=0.8)[1], 2)
        small_p_values += stats.ks_2samp(first, second).pvalue < 0.05
        verdict = judge(spread(first), spread(second))
        alarms += verdict.finding != "none"
        assert verdict.crossings == ()
    assert small_p_values >= 24
    assert alarms <= 2


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("load", "direction"), [(0.4, "lower"), (0.9, "higher")])
def test_a_change_of_load_is_a_shift_without_a_crossing(seed, load, direction):
    first, second = queue_waits(seed, 8000, 0.7)[1], queue_waits(seed + 9, 8000, load)[1]
    verdict = judge(spread(first), spread(second))
    assert (verdict.finding, verdict.direction, verdict.crossings) == ("changed", direction, ())


@pytest.mark.parametrize("seed", range(5))
def test_two_lognormals_cross_where_their_scores_are_equal(seed):
    # ln(x / 1000) / 2 = ln(x / 2000) / 1 at x = 4000.
    wide, narrow = lognormal(seed, 1000, 2), lognormal(seed + 9, 2000, 1)
    verdict, mirrored = judge(wide, narrow), judge(narrow, wide)
    assert (verdict.finding, verdict.direction) == ("changed", "mixed")
    assert verdict.crossings == mirrored.crossings == (pytest.approx(4000, rel=0.15),)
    assert (verdict.below_main_crossing, mirrored.below_main_crossing) == ("higher", "lower")


def test_the_main_crossing_has_the_highest_peaks_beside_it():
    # The gap is +0.1 from 10, -0.3 from 20, and +0.4 from 30.
    first = np.tile([10] + [30] * 7 + [40] * 2, 80)
    second = np.tile([20] * 4 + [40] * 6, 80)
    verdict = judge(spread(first), spread(second))
    assert (verdict.crossings, verdict.main_crossing) == ((20, 30), 30)
    assert verdict.effect == pytest.approx(0.4)
    assert verdict.below_main_crossing == "lower"


def test_a_gap_no_wider_than_that_between_the_halves_is_no_change():
    first, second = (np.arange(800) + shift for shift in (0, 600))
    verdict = judge(spread(first), spread(second))
    assert (verdict.finding, verdict.effect, verdict.control) == ("none", 0.75, 1)


def test_one_burst_of_long_waits_is_no_change():
    first, second = lognormal(1, 100, 1), lognormal(2, 100, 1)
    burst = Sample(np.r_[second.values, [9e4] * 3000], np.r_[second.positions, [0.3] * 3000])
    assert judge(first, burst).finding == "none"


def test_the_same_jobs_show_an_effect_that_is_below_the_controls():
    waits = queue_waits(3, 3000, load=0.9)[1]
    first, second = spread(waits), spread(waits * 0.9)
    verdict = judge(first, second, paired=True)
    assert (verdict.finding, verdict.direction) == ("changed", "lower")
    assert verdict.effect < verdict.control
    assert judge(first, second).finding == "none"
    assert judge(first, first, paired=True).finding == "none"


@pytest.mark.parametrize(("paired", "deals"), [(False, math.comb(16, 8) / 2), (True, 2**11)])
def test_only_the_true_deal_parts_two_constants(paired, deals):
    gap = Gap(spread([1] * 48), spread([2] * 48), paired=paired)
    assert gap.chance() == pytest.approx(1 / deals)


def test_few_jobs_give_no_verdict():
    assert judge(spread([1] * 19), spread([2] * 99)).finding == "too_few_jobs"
    assert judge(spread([1] * 20), spread([2] * 99)).finding == "changed"


@pytest.mark.filterwarnings("ignore:ks_2samp")
@pytest.mark.parametrize("sizes", [(7, 9), (1, 5), (90, 12), (150, 201), (700, 700), (600, 611)])
@pytest.mark.parametrize("alternative", ALTERNATIVES)
def test_the_tests_are_scipys(sizes, alternative):
    first, second = (lognormal(size + n, 10 + n, 1, size).values for n, size in enumerate(sizes))
    expected = stats.ks_2samp(first, second, alternative.replace("_", "-"))
    test = ks_test(first, second, alternative)
    assert (test.statistic, test.p_value) == pytest.approx(expected[:2], rel=1e-9)
