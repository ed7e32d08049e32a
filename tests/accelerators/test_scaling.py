"""`elastisim analyze scaling`, against closed forms and sweeps whose drain times are known."""

import json
import math

import pandas as pd
import pytest
from scipy.optimize import brentq
from support.accelerators import alternating, call, star
from support.inputs import idle, model, phase, rigid

from elastisim_py.cli.arguments import parse_arguments
from elastisim_py.experiments.sweep import sweep
from elastisim_py.features.accelerators.analysis import law
from elastisim_py.model.errors import InputError


@pytest.fixture
def analyze(tmp_path, capsys):
    def analyze(*words, as_json=True):
        options = ["--out", tmp_path / "out", *["--json"] * as_json]
        arguments = parse_arguments(["analyze", "scaling", *map(str, [*words, *options])])
        assert arguments.main(arguments) == 0
        printed = capsys.readouterr().out
        return json.loads(printed, parse_constant=pytest.fail) if as_json else printed

    return analyze


def test_two_measured_times_give_the_law(analyze, tmp_path):
    result = analyze("--times", "1:100,2:60", "--epsilon", 0.1, "--counts", "4,1000")
    assert result["gamma"] == pytest.approx(0.8)
    assert result["drain_time"] == pytest.approx({"1": 100, "2": 60, "4": 40, "1000": 20.08})
    assert result["speedup"]["4"] == pytest.approx(2.5)
    assert result["diminishing_returns"] == pytest.approx((math.sqrt(7.4) - 1) / 0.4)
    assert result["mean_z_score"] is None
    assert list(pd.read_csv(tmp_path / "out/predictions.csv")["accelerators"]) == [1, 2, 4, 1000]
    assert "Gamma                0.8\n" in analyze("--times", "1:100,2:60", as_json=False)


@pytest.mark.parametrize("gamma", [1e-3, 0.3, 0.8, 1 - 1e-14, 1])
@pytest.mark.parametrize("epsilon", [1e-4, 0.05, 2])
def test_at_the_point_of_diminishing_returns_one_more_gains_epsilon(gamma, epsilon):
    def excess(k):
        return (1 - gamma + gamma / k) / (1 - gamma + gamma / (k + 1)) - 1 - epsilon

    root = brentq(excess, 1e-9, 1e9, xtol=1e-14)
    assert law.diminishing_returns(gamma, epsilon) == pytest.approx(root, rel=1e-8)


@pytest.mark.parametrize(
    ("two", "gamma", "eight", "limit", "note"),
    [
        (50, 1, 8, 20, ""),
        (40, 1.2, 8, 20, "above 1"),
        (100, 0, 1, 0, ""),
        (120, -0.4, 1, 0, "below 0"),
    ],
)
def test_gamma_at_and_beyond_its_ends(analyze, two, gamma, eight, limit, note):
    result = analyze("--times", f"1:100,2:{two}")
    figures = result["gamma"], result["speedup"]["8"], result["diminishing_returns"]
    assert figures == pytest.approx((gamma, eight, limit))
    assert [note in text for text in result["notes"]] == [True] * bool(note)


def test_replications_give_z_scores(analyze):
    result = analyze("--times", "1:99,1:101,2:60,2:60,4:41,4:43,4:45")
    assert result["z_score"] == pytest.approx({"1": 0, "4": (40 - 43) / 2})
    assert result["mean_z_score"] == pytest.approx(-0.75)


def test_few_replications_that_nearly_agree_swamp_no_mean(analyze):
    times = "1:99,1:101,2:59,2:61,4:41,4:43,4:45,8:31.999,8:32,8:32.001"
    result = analyze("--times", times)
    assert result["z_score"]["8"] == pytest.approx((30 - 32) / 0.001)
    assert result["mean_z_score"] is None
    groups = {each["value"]: (each["mean"], each["worst_error"]) for each in result["z_scores"]}
    assert groups[4] == pytest.approx((-1.5, 3 / 43))
    assert groups[8] == (None, pytest.approx(2 / 32))
    assert groups[""] == (None, pytest.approx(3 / 43))
    assert any("1 of 4 z-scores are beyond 10" in note for note in result["notes"])
    assert "7.0%" in analyze("--times", times, as_json=False)


def test_a_huge_z_score_of_many_replications_counts(analyze):
    result = analyze("--times", "1:100,2:60" + ",4:49.9,4:50.1" * 5)
    assert result["mean_z_score"] == pytest.approx(-10 / (0.1 * math.sqrt(10 / 9)))


def test_z_scores_of_the_fitted_counts_alone_get_a_note(analyze):
    assert "do not test it" in analyze("--times", "1:99,1:101,2:59,2:61")["notes"][-1]


def test_a_mix_is_the_weighted_sum_of_its_parts(analyze):
    result = analyze("--mix", "3:0.9,1:0.5", "--times", "1:100")
    assert (result["gamma"], result["drain_time"]["2"]) == pytest.approx((0.8, 60))
    assert analyze("--mix", "1:0.5")["drain_time"] == {}
    assert analyze("--mix", "1:1.2,1:0.6")["gamma"] == pytest.approx(0.9)
    beyond = analyze("--mix", "1:1.4,1:0.8")
    assert (beyond["gamma"], beyond["speedup"]["8"]) == pytest.approx((1.1, 8))


@pytest.mark.parametrize(
    ("mode", "lower", "upper", "above"),
    [("multi_tenant", 6, 2 + 8 + 1.5 * 6, 2), ("exclusive", (1 + 2 + 28) / 2, 1.5 * 15.5, 1)],
)
def test_bounds_from_a_table_of_jobs(analyze, tmp_path, mode, lower, upper, above):
    table = tmp_path / "jobs.csv"
    text = "startup_time;Service Time;classical time\r\n1;2,5;3\r\n2;4;8\r\n4;5,5;5\r\n"
    table.write_text(text, "utf-8-sig")
    result = analyze("--times", "1:29,2:24", "--job-times", table, "--mode", mode)
    bounds = [result[key]["2"] for key in ("longest_job", "lower_bound", "upper_estimate")]
    assert bounds == pytest.approx([14.5, lower, upper])
    assert f"{above} of 2 drain times are above" in result["notes"][0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give either"),
        ("somewhere --times 1:2,2:1", "give either"),
        ("somewhere", "no sweep's folder"),
        ("--times 1:100,4:40", "one and two accelerators"),
        ("--times 1:100,2", "expected COUNT:SECONDS"),
        ("--times 1:100,2:nan", "expected COUNT:SECONDS"),
        ("--times 1:100,2:0", "seconds"),
        ("--times 1:inf,2:1", "seconds"),
        ("--times 1:100,2.5:60", "whole count"),
        ("--times 1:2,2:1 --epsilon 0", "--epsilon"),
        ("--times 1:2,2:1 --epsilon nan", "--epsilon"),
        ("--times 1:2,2:1 --counts 0-4", "--counts"),
        ("--times 1:2,2:1 --counts 1-999999", "the limit"),
        ("--times 1:2,2:1 --job-times nowhere.csv", "nowhere.csv"),
        ("--mix 0:0.5", "no part has a share"),
    ],
)
def test_bad_input_is_refused(analyze, words, message):
    with pytest.raises(InputError, match=message):
        analyze(*words.split())


def run_sweep(folder, jobs, vary, **more):
    (folder / "platform.xml").write_text(star(8, 4))
    (folder / "jobs.json").write_text(json.dumps(jobs))
    spec = {"platform": folder / "platform.xml", "jobs": folder / "jobs.json", "vary": vary}
    assert not sweep(spec | more, folder / "sweep", workers=1).failures
    return folder / "sweep"


def test_a_sweep_of_equal_jobs(analyze, tmp_path):
    # Exclusive: 3 s of start-up, then 5 s for each job in turn. Shared: see test_sharing.py.
    vary = {
        "use": {m: {"settings.accelerator_mode": m} for m in ("multi_tenant", "exclusive")},
        "size": {f"{k} of them": {"settings.num_accelerators": k} for k in (1, 2, 4)},
    }
    result = analyze(run_sweep(tmp_path, {"jobs": [alternating(3, 1, 2)] * 4}, vary))
    shared, exclusive = result["series"]
    assert exclusive["labels"] == {"use": "exclusive"}
    assert exclusive["measured_drain_time"] == {"1": 23, "2": 13, "4": 8}
    assert exclusive["gamma"] == pytest.approx(20 / 23)
    assert exclusive["drain_time"]["4"] == pytest.approx(8)
    assert [exclusive["lower_bound"][k] for k in "124"] == [23, 13, 8]
    assert shared["speedup_over_baseline"] == pytest.approx(
        {"1": 23 / 11, "2": 23 / 9, "4": 23 / 8}
    )
    assert (shared["lower_bound"]["2"], shared["upper_estimate"]["2"]) == (4, 6 + 1.5 * 4)
    assert (shared["lower_bound"]["8"], shared["longest_job"]["8"]) == (1, 8)


def test_the_bounds_count_jobs_that_use_no_accelerator(analyze, tmp_path):
    others = [rigid(1, model(phase(idle(seconds)))) for seconds in (1, 50)]
    vary = {
        "settings.accelerator_mode": ["multi_tenant", "exclusive"],
        "settings.num_accelerators": [1, 2],
    }
    folder = run_sweep(tmp_path, {"jobs": [*[alternating(3, 1, 2)] * 2, *others]}, vary)
    shared, exclusive = analyze(folder)["series"]
    assert (shared["longest_job"]["2"], shared["upper_estimate"]["2"]) == (50, 50 + 1.5 * 2)
    assert (exclusive["longest_job"]["8"], exclusive["lower_bound"]["1"]) == (50, 3 + 5 + 5)


def test_a_sweep_predicts_a_mix_from_its_parts(analyze, tmp_path):
    kinds = {
        "busy": {"application_model": model(call("task_time"))},
        "slow": {"application_model": model(phase(idle(8), call("task_time")))},
    }
    spec = {"generator": "accelerator_mix", "task_time": 1, "sizes": [1], "applications": kinds}
    mixes = ["busy", "slow", {"busy": 3, "slow": 1}]
    vary = {"workload.parameters.mix": mixes, "settings.num_accelerators": [1, 2]}
    busy, slow, mixed = analyze(run_sweep(tmp_path, spec, vary))["series"]
    assert (busy["gamma"], slow["gamma"]) == (1, 0.5)  # 8 and 4 s; 16 and 12 s
    assert mixed["gamma"] == mixed["gamma_from_parts"] == pytest.approx(0.875)
    assert mixed["measured_drain_time"]["1"] == 10


def test_a_sweep_without_two_accelerators_is_refused(analyze, tmp_path):
    folder = run_sweep(
        tmp_path, {"jobs": [alternating(1, 1, 1)]}, {"settings.num_accelerators": [1, 4]}
    )
    with pytest.raises(InputError, match="needs runs with one and with two"):
        analyze(folder)
