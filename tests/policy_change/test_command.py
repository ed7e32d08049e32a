"""`elastisim analyze policy`, from files to its JSON, text and folder."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.inputs import SHARED, needs_shared, timed
from support.logs_with_waits import queue_waits, write_swf

from elastisim_py import simulate
from elastisim_py.cli import main

STOCKHOLM = "; UnixStartTime: 1704067200\n; TimeZoneString: Europe/Stockholm\n"


@pytest.fixture
def analyze(tmp_path, capsys):
    def analyze(*words, status=0):
        words = ["analyze", "policy", *map(str, words), "--json", "--out", str(tmp_path / "out")]
        assert main(words) == status
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return analyze


def test_every_test_is_scipys_on_the_trimmed_periods(tmp_path, analyze):
    rng = np.random.default_rng(0)
    submit = np.sort(rng.choice(np.arange(1, 100_000), 3000, replace=False))
    submit[[0, -1]] = 0, 100_000
    wait, cores, limit = rng.integers(1, [[5000], [65], [9000]], (3, 3000))
    log = write_swf(tmp_path / "log.swf", submit, wait, cores, limit + 60)
    found = analyze(log, "--change-at", 60_000)

    jobs = pd.DataFrame({"submit": submit, "qwt": wait, "geo": cores * (limit + 60)})
    before, after = jobs.query("20000 <= submit < 60000"), jobs.query("submit >= 60000")
    scenarios = {
        "cp": (before, after),
        "ncp1": (before.query("submit < 40000"), before.query("submit >= 40000")),
        "ncp2": (after.query("submit < 80000"), after.query("submit >= 80000")),
    }
    for scenario, parts in scenarios.items():
        for measure in ("iat", "geo", "qwt"):
            first, second = (p.assign(iat=p["submit"].diff())[measure].dropna() for p in parts)
            for name, test in found["ks"][scenario][measure].items():
                expected = stats.ks_2samp(first, second, name.replace("_", "-"), method="asymp")
                assert test["statistic"] == pytest.approx(expected.statistic)
                assert test["p_value"] == pytest.approx(expected.pvalue, abs=0.02)
            assert found["quartiles"][scenario][measure]["second"]["q3"] == second.quantile(0.75)
    assert list(found["ks"]["cp"]["qwt"]) == ["two_sided", "less", "greater"]
    correlation = stats.spearmanr(after["geo"], after["qwt"]).statistic
    assert found["spearman"]["second"]["geo_qwt"] == pytest.approx(correlation)
    assert [(p["start"], p["end"]) for p in found["periods"].values()] == [(2e4, 6e4), (6e4, 1e5)]
    assert (found["verdicts"]["qwt"]["finding"], found["cohorts"]) == ("none", None)
    assert found["conclusions"][0].startswith("No change in the waits")


def test_a_planted_crossing_splits_the_cohorts(tmp_path, analyze):
    submit, wait = queue_waits(1, 20_000)
    planted = np.where(submit < 1e6, wait, 300 * (wait / 300) ** 0.4)
    found = analyze(write_swf(tmp_path / "log.swf", submit, planted), "--change-at", "1000000")
    verdict, cohorts = found["verdicts"]["qwt"], found["cohorts"]
    assert verdict["finding"] == "changed"
    assert verdict["crossings"] == [cohorts["split"]] == [pytest.approx(300, rel=0.15)]
    directions = [cohorts[name]["verdicts"]["qwt"]["direction"] for name in ("short", "long")]
    assert directions == ["higher", "lower"]
    jobs = [cohorts[name]["quartiles"]["cp"]["qwt"]["first"]["jobs"] for name in ("short", "long")]
    assert sum(jobs) == found["periods"]["first"]["jobs"]
    assert "became longer, and those above it shorter" in found["conclusions"][0]
    assert json.loads((tmp_path / "out" / "analysis.json").read_text()) == found
    assert len(pd.read_csv(tmp_path / "out" / "ks.csv")) == 81
    assert "Cohort of long waits" in (tmp_path / "out" / "report.html").read_text()


def test_a_projects_ratio_is_of_its_medians(tmp_path, analyze):
    groups = [1, 1, 1, 2, 2, 3, 1, 1, 2, 2, 2, 4, 4]
    waits = [10, 20, 90, 0, 0, 5, 50, 70, 1, 2, 3, 5, 5]
    limits = [600] * 6 + [300] * 7
    log = write_swf(tmp_path / "log.swf", np.arange(13) * 10, waits, 2, limits, groups)
    found = analyze(log, "--change-at", 60)
    assert found["projects_by"] == "account"
    assert {project["name"]: project["ratios"] for project in found["projects"]} == {
        "1": {"iat": 1, "geo": 0.5, "qwt": 3},
        "2": {"iat": 1, "geo": 0.5, "qwt": None},
    }
    assert found["verdicts"]["qwt"]["finding"] == "too_few_jobs"


@pytest.mark.parametrize("time", ["2024-01-02", "2024-01-01T23:00Z", "82800", "23h"])
def test_a_date_is_in_the_logs_zone(tmp_path, analyze, time):
    log = write_swf(tmp_path / "log.swf", np.arange(9) * 20_000, 5, header=STOCKHOLM)
    assert analyze(log, "--change-at", time)["periods"]["second"]["start"] == 82_800


@pytest.mark.parametrize(
    ("submits", "spans"),
    [(np.arange(200, 241, 8), [(60, 100), (200, 240)]), (np.arange(3, 44, 8), [(0, 40), (3, 43)])],
    ids=["one after the other", "at the same time"],
)
def test_the_longer_of_two_logs_is_trimmed(tmp_path, analyze, submits, spans):
    first = write_swf(tmp_path / "first.swf", np.arange(0, 101, 10), 5)
    found = analyze(first, write_swf(tmp_path / "second.swf", submits, 5))
    assert [(period["start"], period["end"]) for period in found["periods"].values()] == spans
    assert found["job_by_job"] is None


def test_a_window_leaves_out_a_straggler(tmp_path, analyze):
    log = write_swf(tmp_path / "log.swf", [0, *range(900, 1200)], 5)
    found = analyze(log, "--change-at", 1000, "--window", "900..")
    assert [(p["start"], p["jobs"]) for p in found["periods"].values()] == [(900, 100), (1000, 101)]


def test_a_window_takes_the_same_jobs_of_a_log_and_its_replay(tmp_path, analyze):
    log = write_swf(tmp_path / "log.swf", 1000 + np.arange(100) * 10, 5, cores=4)
    options = {"unit": "node", "cores_per_node": 4, "window": "1100.."}
    simulate(jobs=log, nodes=16, workload=options, scheduler="fcfs", out=tmp_path / "replay")
    found = analyze(log, tmp_path / "replay", "--window", "1200..1500")
    periods = [(p["start"], p["end"], p["jobs"]) for p in found["periods"].values()]
    assert periods == [(1200, 1490, 30), (100, 390, 30)]
    assert (found["job_by_job"]["shorter"], found["job_by_job"]["other_size"]) == (30, None)


def test_the_conclusions_count_the_rows_that_are_left_out(tmp_path, analyze):
    log = write_swf(tmp_path / "log.swf", np.arange(100), 5)
    log.write_text(log.read_text() + "101 7 30 -1 -1 -1 -1 1 600 -1 5 1 1 -1 1 -1 -1 -1\n")
    last = analyze(log, "--change-at", 50)["conclusions"][-1]
    assert last.endswith("rows of the log that count in no figure: run time -1 (1).")


def test_two_runs_are_compared_job_by_job(tmp_path, run, analyze):
    jobs = [timed(3, 100), timed(4, 100, submit=1), timed(1, 50, submit=2), timed(1, 999, submit=3)]
    run(jobs, out=tmp_path / "fcfs")
    run(
        jobs,
        scheduler="easy",
        out=tmp_path / "easy",
        partitions=[{"name": "p", "max_walltime": 500}],
    )
    found = analyze(tmp_path / "fcfs", tmp_path / "easy")
    changes = found["job_by_job"]
    counts = [
        changes[key] for key in ("jobs", "shorter", "longer", "same", "started_only_in_first")
    ]
    assert counts == [4, 1, 0, 2, 1]
    assert changes["wait_change"]["mean"] == -198 / 3
    assert list(pd.read_csv(tmp_path / "out" / "job_by_job.csv")["wait_change"][:3]) == [0, 0, -198]
    assert "leave out 0 jobs of the first period and 1 of the second" in found["conclusions"][-1]


def test_a_change_in_the_workload_is_not_put_down_to_the_policy(tmp_path, capsys):
    submit, wait = queue_waits(2, 2000, load=0.5)
    is_after = submit >= 1e5
    log = write_swf(tmp_path / "log.swf", submit, wait + 500 * is_after, 1 + 3 * is_after)
    words = ["analyze", "policy", str(log), "--change-at", "100000", "--out", str(tmp_path)]
    assert main(words) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "The waits changed: they became longer." in text
    assert "job geometries (larger)" in text
    assert "cannot be put down to the policy alone" in text


def test_without_limits_there_is_no_geometry_and_a_cohort_may_be_empty(tmp_path, analyze):
    log = write_swf(tmp_path / "log.swf", np.arange(100), 7, limits=-1)
    found = analyze(log, "--change-at", 50, "--split-at", 3)
    unknown = {"statistic": None, "p_value": None}
    assert found["ks"]["cp"]["geo"]["less"] == unknown
    assert found["cohorts"]["short"]["ks"]["cp"]["qwt"]["less"] == unknown
    assert "geometry is unknown" in found["conclusions"][-1]


@pytest.mark.parametrize(
    ("words", "waits", "message"),
    [
        ([], 5, "give either"),
        (["other.swf", "--change-at", "5"], 5, "give either"),
        (["--change-at", "500"], 5, "between the first submission, at 0 s, and the last, at 99 s"),
        (["--change-at", "2024-01-01"], 5, "has no dates"),
        (["--change-at", "soon"], 5, "--change-at: expected"),
        (["--change-at", "50", "--split-at", "nan"], 5, "--split-at: expected"),
        (["--change-at", "50", "--window", "200.."], 5, "no job was submitted in the window"),
        (["--change-at", "50"], -1, "no job with a known wait"),
    ],
)
def test_bad_input_gets_a_message(tmp_path, analyze, words, waits, message):
    log = write_swf(tmp_path / "log.swf", np.arange(100), waits)
    assert message in analyze(log, *words, status=2)["errors"][0]
    assert not (tmp_path / "out").exists()


@needs_shared
def test_the_middle_of_kths_log_shows_no_change(analyze):
    found = analyze(SHARED / "data/swf/KTH-SP2-1996-2.1-cln.swf.gz", "--change-at", "50%")
    assert found["ks"]["cp"]["qwt"]["two_sided"]["p_value"] < 1e-9
    assert found["verdicts"]["qwt"]["finding"] == "none"


def test_jobs_that_all_come_at_once_have_a_geometry_in_nodes(tmp_path, run, analyze):
    run([timed(3, 100), timed(4, 100), timed(1, 50)], out=tmp_path / "run")
    found = analyze(tmp_path / "run", tmp_path / "run")
    assert (found["geometry_unit"], found["job_by_job"]["same"]) == ("node", 3)
    assert found["quartiles"]["cp"]["geo"]["first"]["mean"] == 250


def test_a_shifted_clock_and_its_rounding_are_no_change(tmp_path, analyze):
    logs = [
        write_swf(tmp_path / f"{start}.swf", start + np.arange(200) / 10, np.arange(200) % 7)
        for start in (0, 1.7e9)
    ]
    found = analyze(*logs)
    assert found["job_by_job"]["same"] == found["periods"]["second"]["jobs"] == 200
    assert found["ks"]["cp"]["iat"]["two_sided"]["statistic"] == 0


def test_the_waits_by_size_user_and_percentile_are_written(tmp_path, analyze):
    cores, users = np.tile([1, 1, 8, 8], 50), np.tile([1, 2], 100)
    waits = np.where(np.arange(200) < 100, 100, 10 * cores**2 + users)
    analyze(
        write_swf(tmp_path / "log.swf", range(200), waits, cores, users=users), "--change-at", 99.5
    )
    by_size, by_user, tail = (
        pd.read_csv(tmp_path / f"out/waits_by_{key}.csv", index_col=key)
        for key in ("size", "user", "percentile")
    )
    assert by_size["change"].to_dict() == {1: -88.5, 8: 541.5}
    assert by_user["second"].to_dict() == {1: 326, 2: 327}
    assert tail.loc[100].tolist() == [100, 642, 542]


def test_jobs_that_one_log_lacks_are_counted_within_the_window(tmp_path, analyze):
    whole = write_swf(tmp_path / "whole.swf", np.arange(100), 5)
    part = write_swf(tmp_path / "part.swf", np.arange(80), 7)
    for logs, counts in (((whole, part), [10, 0]), ((part, whole), [0, 10])):
        changes = analyze(*logs, "--window", "50..90")["job_by_job"]
        assert [changes[key] for key in ("jobs", "only_in_first", "only_in_second")] == [
            30,
            *counts,
        ]
