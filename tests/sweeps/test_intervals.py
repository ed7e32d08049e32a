"""The tables, from indexes that no simulation made."""

import math

import numpy as np
import pytest
from scipy import stats
from support.sweeps import sweep_of

from elastisim_py.analysis.sweeps import Sweep
from elastisim_py.formats.sweeps.folder import Entry, Index, Result


def test_an_interval_by_hand():
    (row,) = sweep_of({"a": [10, 12, 14]}).table.itertuples()
    margin = 4.302653 * 2 / math.sqrt(3)  # t(0.975, 2) from a printed table; s = 2
    assert (row.seeds, row.mean) == (3, 12)
    assert [row.mean_low, row.mean_high] == pytest.approx([12 - margin, 12 + margin])


def test_pairing_shows_a_difference_that_the_separate_intervals_hide():
    base, new = sweep_of(
        {"a": [100, 200, 300], "b": [89, 190, 291]}, {"policy": "a"}
    ).table.itertuples()
    assert new.mean_high > base.mean_low
    assert (new.pairs, new.difference, new.relative_difference) == (3, -10, -0.05)
    assert new.difference_high == pytest.approx(-10 + 4.302653 / math.sqrt(3))
    assert base.pairs == 0
    assert math.isnan(base.difference)


def test_rounding_errors_are_no_difference():
    _, new = sweep_of({"a": [0.3, 0.3], "b": [0.1 + 0.2] * 2}, {"policy": "a"}).table.itertuples()
    assert (new.difference_low, new.difference_high) == (0, 0)


@pytest.mark.parametrize("seed", range(20))
def test_intervals_agree_with_scipy_where_runs_have_failed(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.lognormal(5, 1, (2, rng.integers(6, 30)))
    a[rng.integers(len(a))] = b[rng.integers(len(b))] = np.nan
    waits = {k: [None if np.isnan(x) else x for x in v] for k, v in {"a": a, "b": b}.items()}
    _, row = sweep_of(waits, {"policy": "a"}).table.itertuples()
    both = ~np.isnan(a - b)
    alone = stats.ttest_1samp(b[~np.isnan(b)], 0).confidence_interval()
    paired = stats.ttest_rel(b[both], a[both]).confidence_interval()
    assert (row.mean_low, row.mean_high) == pytest.approx(alone)
    assert (row.difference_low, row.difference_high) == pytest.approx(paired)
    assert row.pairs == both.sum()
    assert row.relative_difference == pytest.approx(b[both].mean() / a[both].mean() - 1)


def test_a_baseline_keeps_the_keys_that_it_does_not_name():
    waits = {("a", 1): [10], ("a", 2): [20], ("b", 1): [11], ("b", 2): [25]}
    axes = [["policy"], ["load"]]
    assert list(sweep_of(waits, {"policy": "a"}, axes).table["difference"][2:]) == [1, 5]
    assert list(sweep_of(waits, {"policy": "a", "load": 1}, axes).table["difference"][1:]) == [
        10,
        1,
        15,
    ]


def test_one_seed_gives_no_interval():
    result = sweep_of({"a": [5], "b": [7]}, {"policy": "a"})
    assert result.table.filter(regex="_low|_high").isna().all(axis=None)
    assert result.notes == ["one seed gives no intervals; ask for more with 'seeds'"]


def test_seeds_that_change_nothing_are_noted():
    result = sweep_of({"a": [0.1] * 3, "b": [1, 2, 3]})
    assert list(result.table.loc[0, ["mean_low", "mean", "mean_high"]]) == [0.1] * 3
    assert "seeds change nothing in 1 of 2 cases, such as policy = a" in result.notes[0]
    assert not sweep_of({"b": [1, 2, 3]}).notes


def test_a_case_whose_runs_all_failed_has_no_mean():
    result = sweep_of({"a": [1, 2], "b": [None, None]}, {"policy": "b"})
    assert list(result.table["seeds"]) == [2, 0]
    assert result.table[["difference"]].isna().all(axis=None)
    assert math.isnan(result.table["mean"][1])
    assert result.failures == ["policy = b, seed = 0 (and 1 more): it broke"]
    assert "2 of 4 runs are left out" in result.notes[0]


def test_the_runs_notes_are_counted_by_kind():
    notes = [["3 jobs were cut", "no limits"], ["1,200 jobs were cut"], []]
    runs = [Entry({}, seed, Result(status="done", notes=own)) for seed, own in enumerate(notes)]
    index = Index(simulator="", axes=[], baseline={}, metrics_window="", runs=runs)
    assert Sweep(index, None).notes == [
        "in 2 of 3 runs, with varying numbers: 3 jobs were cut",
        "in 1 of 3 runs: no limits",
    ]
