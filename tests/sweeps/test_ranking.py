"""Which case is best and how sure that is, in numbers, in words, and in tables for a paper."""

import json

import numpy as np
import pytest
from scipy import stats
from support.inputs import ROOT
from support.sweeps import sweep_of

from elastisim_py import InputError, plot
from elastisim_py.analysis.sweeps import Sweep, as_json, as_text
from elastisim_py.cli import main
from elastisim_py.formats.sweeps.folder import Entry, Index, Result

STORED = ROOT / "tests/stored/sweep_version_1"
TWO_KEYS = [["scheduler"], ["load"]]


def answer(*given, **more):
    return as_json(sweep_of(*given, **more))["answer"]


@pytest.mark.parametrize("seed", range(10))
def test_the_ranking_agrees_with_scipys_paired_test(seed):
    rng = np.random.default_rng(seed)
    waits = rng.normal(100, 30, 5) + rng.normal(np.arange(6)[:, None], 2, (6, 5))
    ranking = sweep_of(dict(zip("abcdef", waits.tolist(), strict=True))).ranking()
    order = waits.mean(axis=1).argsort()
    assert list(ranking["policy"]) == ["abcdef"[case] for case in order]
    for row, own in list(zip(ranking.itertuples(), waits[order], strict=True))[1:]:
        test = stats.ttest_rel(own, waits[order[0]])
        assert (row.difference_low, row.difference_high) == pytest.approx(
            test.confidence_interval()
        )
        assert row.verdict == ("worse" if test.pvalue < 0.05 else "unclear")
        assert row.seeds_behind == (own > waits[order[0]]).sum()


def test_more_utilization_ranks_first():
    ranking = sweep_of({"a": [0.5, 0.6], "b": [0.7, 0.801]}, metric="node_utilization").ranking()
    assert ranking[["policy", "verdict"]].to_numpy().tolist() == [["b", "best"], ["a", "worse"]]


def test_a_case_does_not_win_by_failing_on_the_hard_seed():
    ranking = sweep_of({"a": [10, 11, 900], "b": [20, 22, None]}).ranking()
    assert ranking[["policy", "mean", "seeds"]].to_numpy().tolist() == [
        ["a", 10.5, 2],
        ["b", 21, 2],
    ]


def test_settings_are_ranked_apart_and_by_their_mean():
    waits = {("a", 1): [1, 3], ("a", 2): [20, 30], ("b", 1): [3, 5], ("b", 2): [10, 18]}
    sweep = sweep_of(waits, axes=TWO_KEYS)
    assert list(sweep.ranking()["scheduler"]) == list("abba")
    overall = sweep.ranking(overall=True)[["scheduler", "mean", "difference"]]
    assert overall.to_numpy().tolist() == [["b", 9, 0], ["a", 13.5, 4.5]]
    assert as_json(sweep)["caveats"] == ["In 1 setting, b is clearly behind another."]


@pytest.mark.parametrize("loads", [[1], [1, 2]])
def test_a_winner_that_kills_jobs_or_has_a_long_tail_gets_caveats(loads):
    runs = [
        Entry(
            {"scheduler": policy, "load": load},
            seed,
            Result(
                status="done",
                metrics={"mean_wait_time": mean + seed, "max_wait_time": most, "killed": killed},
            ),
        )
        for policy, mean, most, killed in (("a", 10, 900, 3), ("b", 20, 50, 0))
        for load in loads
        for seed in (1, 2)
    ]
    index = Index(simulator="", axes=TWO_KEYS, baseline={}, metrics_window="", runs=runs)
    assert as_text(Sweep(index, None)).splitlines()[-2:] == [
        "Mind that a kills more jobs than another case does.",
        "In greatest wait, a is clearly behind b.",
    ]


def test_a_setting_in_which_a_case_failed_counts_for_none():
    waits = {("a", 1): [1, 3], ("a", 2): [20, 30], ("b", 1): [2, 5], ("b", 2): [None, None]}
    assert answer(waits, axes=TWO_KEYS).startswith(
        "Averaged over 1 setting of load, a has the lowest wait, 2."
    )


@pytest.mark.parametrize(
    ("waits", "words"),
    [
        ({"a": [1], "b": [2]}, "cannot be told from one seed"),
        ({"a": [1, 2], "b": [1, 2]}, "All cases have the same wait, 1.5."),
        ({"a": [1, 1], "b": [2, 2]}, "holds for one workload only"),
        ({"a": [1, 9], "b": [8, 5]}, "2 seeds do not show a clear lead over b."),
        ({"a": [1, 1], "b": [2, 9]}, "although it holds in each seed"),
        ({"a": [1, 2], "b": [1, 2], "c": [9, 10.1]}, "a and b share the lowest wait"),
        ({"a": [None], "b": [None]}, "No run of this sweep is done"),
    ],
)
def test_the_answer_claims_no_more_than_the_seeds_show(waits, words):
    assert words in answer(waits)
    assert answer(waits).count(". ") <= 1


@pytest.mark.parametrize("seed", range(12))
def test_a_sweep_with_failures_and_ties_can_be_shown_in_every_way(seed, tmp_path):
    rng = np.random.default_rng(seed)
    values = [None, 0, 60, 61, 9000][seed % 3 == 0 :]
    seeds, loads = 1 + seed % 4, [[1], [1, 2], ["x", "y"]][rng.integers(3)]
    waits = {
        (policy, load): [values[at] for at in rng.integers(len(values), size=seeds)]
        for policy in "abc"
        for load in loads
    }
    waits["a", loads[0]][0] = 30
    baseline = {"scheduler": "b"} if seed % 2 else None
    sweep = sweep_of(waits, baseline, TWO_KEYS, "mean_wait_time")
    sweep.write_report(tmp_path / "report.html")
    sweep.write_table(tmp_path / "table.tex", by_setting=True)
    json.dumps(as_json(sweep), allow_nan=False)
    assert as_json(sweep)["answer"].count(". ") <= 1
    assert plot(sweep, difference=seed % 4 < 2).axes
    for text in (as_text(sweep), sweep._repr_html_(), (tmp_path / "table.tex").read_text()):
        assert "nan" not in text.lower()


def test_names_stay_text_in_tables_and_notebooks(tmp_path):
    sweep = sweep_of({r"\input{x} 5% a_b&c": [1, 3], "<b>|*x*": [4, 8]})
    for name in ("t.tex", "t.md"):
        sweep.write_table(tmp_path / name, ranking=True)
    latex, markdown = ((tmp_path / name).read_text() for name in ("t.tex", "t.md"))
    assert r"1 & \textbackslash{}input\{x\} 5\% a\_b\&c & 2 $\pm$ 13 &" in latex
    assert len({line.count(" & ") for line in latex.splitlines() if line.endswith(r"\\")}) == 1
    assert r"\<b\>\|\*x\*" in markdown
    assert "&lt;b&gt;|*x*" in sweep._repr_html_()
    assert "<b>|" not in sweep._repr_html_()


def test_the_table_command(tmp_path, capsys):
    assert main(["table", str(STORED), "--metric", "makespan"]) == 0
    header, rule, *rows = (line for line in capsys.readouterr().out.splitlines() if "|" in line)
    assert ("Makespan" in header, set(rule), len(rows)) == (True, set("|-: "), 4)
    assert main(["table", str(STORED), "--ranking", "--out", str(tmp_path / "r.tex")]) == 0
    assert r"1 & easy &" in (tmp_path / "r.tex").read_text()


@pytest.mark.parametrize(
    ("name", "metrics", "message"),
    [
        ("t.csv", (), "FILE.tex for LaTeX"),
        ("t.md", "wiat", "no values of the metric 'wiat'"),
        ("t.md", ["wait", "wait"], "a ranking is by one metric"),
    ],
)
def test_a_wrong_request_for_a_table_writes_nothing(tmp_path, name, metrics, message):
    with pytest.raises(InputError, match=message):
        sweep_of({"a": [1], "b": [2]}).write_table(tmp_path / name, metrics, ranking=True)
    assert not list(tmp_path.iterdir())
