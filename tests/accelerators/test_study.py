"""The example that repeats the paper's experiment."""

import math
import runpy

import pandas as pd
import pytest
from support.inputs import ROOT

STUDY = ROOT / "examples/accelerator_scaling/study.py"


def test_the_full_study_has_all_the_papers_runs():
    spec = runpy.run_path(STUDY)["sweep_spec"](full=True, seeds=None)
    assert math.prod(map(len, spec["vary"].values())) * spec["seeds"] == 2 * 7 * 8 * 2 * 8 * 50


def test_a_corner_of_the_study_runs_from_end_to_end(tmp_path, monkeypatch):
    study = runpy.run_path(STUDY)
    spec = study["sweep_spec"](full=False, seeds=1)
    vary = spec["vary"]
    vary["machine"] = {"dragonfly": vary["machine"]["dragonfly"]}
    vary["mix"] = {"graph": vary["mix"]["graph"]}
    vary |= {"workload.parameters.task_time": [10], "settings.num_accelerators": [1, 2]}
    monkeypatch.setitem(study["main"].__globals__, "sweep_spec", lambda *_: spec)
    monkeypatch.setattr("sys.argv", ["study.py", "--out", str(tmp_path), "--workers", "1"])
    study["main"]()

    points = pd.read_csv(tmp_path / "predictions.csv").query("accelerators == 1")
    # Calls of 10 s dwarf all else, so the accelerator is always busy and sharing gains nothing.
    assert list(points["cumulative_utilization"]) == pytest.approx([1, 1], abs=0.02)
    assert list(points["speedup_over_baseline"]) == pytest.approx([1, 1], abs=0.02)
    assert (points["lower_bound"] <= points["mean_drain_time"] * (1 + 1e-9)).all()
