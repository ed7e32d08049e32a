"""Calibration, and `elastisim validate dl`."""

import json

import numpy as np
import pandas as pd
import pytest
from support.inputs import ROOT, SHARED, needs_shared
from support.processes import elastisim
from training.samples import FULL, steps_csv

from elastisim_py import InputError, simulate
from elastisim_py.features.training.calibration import replay
from elastisim_py.features.training.calibration.fit import fit_parameters
from elastisim_py.features.training.calibration.validation import validate
from elastisim_py.features.training.formats.layouts import Defaults
from elastisim_py.formats.yaml_text import parse_yaml

FIT_NODES = [1, 2, 4, 8]


def test_held_out_rows_change_their_error_and_nothing_else(tmp_path):
    clean = steps_csv(tmp_path / "clean.csv")
    corrupt = steps_csv(tmp_path / "corrupt.csv", slowdown=lambda nodes: 4 if nodes == 3 else 1)
    with corrupt.open("a") as file:
        file.write("\nnet,3,8,4096,0.001,77")
    first = validate(clean, tmp_path / "a", FIT_NODES, Defaults())
    second = validate(corrupt, tmp_path / "b", FIT_NODES, Defaults())

    assert (tmp_path / "a/networks.yaml").read_text() == (tmp_path / "b/networks.yaml").read_text()
    assert first.summary()["held_out"]["mean_error"] < 0.01
    slowed = second.times.query("split == 'held_out' and batch_size < 4096")
    assert list(slowed["error"]) == pytest.approx([0.75] * 9, abs=0.01)


def test_the_reported_times_come_from_the_application_model(tmp_path, monkeypatch):
    model = (ROOT / "workloads/training.yaml").read_text()
    (tmp_path / "workloads").mkdir()
    slower = model.replace("delay: latency", "delay: 5 + latency")
    (tmp_path / "workloads/training.yaml").write_text(slower)
    monkeypatch.setattr(replay, "samples_folder", lambda: tmp_path)
    times = validate(steps_csv(tmp_path / "a.csv"), tmp_path / "out", None, Defaults()).times
    excess = times["simulated_step_time"] - times["real_step_time"]
    assert list(excess) == pytest.approx([5] * 45, abs=0.02)


def test_the_command_writes_a_project_that_gives_its_times(tmp_path):
    name = "=<b>: a/b"
    path = steps_csv(tmp_path / "a.csv", name=name)
    (tmp_path / "training.yaml").write_text("phases: []")
    done = elastisim("validate", "dl", path, "--fit-nodes", "1,2,4,9", "--json", cwd=tmp_path)
    model = json.loads(done.stdout)["models"][name]
    assert (model["held_out"]["nodes"], model["held_out"]["rows"]) == ([3, 8], 18)
    assert len(model["parameters"]) == 10
    assert "nothing was measured on 9 nodes" in done.stderr

    out = tmp_path / "dl_validation"
    times = pd.read_csv(out / "times.csv")
    again = simulate(out / "configuration.yaml").job_statistics["Makespan"]
    assert list(again) == pytest.approx(list(times["simulated_epoch_time"]))
    assert times["steps"][0] == 1250
    assert list(parse_yaml((out / "networks.yaml").read_text())["networks"]) == [name]
    assert name not in (out / "report.html").read_text()


def test_the_command_prints_epochs_and_says_where_they_are_derived(tmp_path):
    (tmp_path / "a.csv").write_text("nodes,batch_size,step_time\n1,10,0.5\n2,10,0.6\n3,10,0.7")
    done = elastisim("validate", "dl", "a.csv", cwd=tmp_path)
    assert "derived from measured steps, for an assumed 100,000 samples" in done.stdout
    assert ["2", "1", "unseen", "3,000"] in [line.split()[:4] for line in done.stdout.splitlines()]
    assert "fewer fitted rows (2) than parameters" in done.stderr


@pytest.mark.parametrize("seed", range(6))
def test_few_rows_of_any_scale_are_met_and_predict_sane_times(seed):
    rng = np.random.default_rng(seed)
    sizes = {"nodes": [1, 2, 4, 16], "gpus_per_node": [1, 4], "batch_size": [8, 128]}
    rows = pd.DataFrame({key: rng.choice(values, 1 + seed) for key, values in sizes.items()})
    scale = 10.0 ** (seed - 2)
    rows["step_time"] = scale * FULL.step_time(*rows.values.T)
    fitted = fit_parameters(rows)
    assert fitted == fit_parameters(rows[::-1])
    assert fitted.step_time(*rows.values.T[:3]) == pytest.approx(rows["step_time"], rel=0.05)
    assert 0.2 < fitted.step_time(8, 2, 32) / (scale * FULL.step_time(8, 2, 32)) < 5


def test_one_disturbed_measurement_does_not_drag_the_fit(tmp_path):
    rows = pd.read_csv(steps_csv(tmp_path / "a.csv"))
    truth = rows["step_time"].copy()
    rows.loc[20, "step_time"] *= 5
    fitted = fit_parameters(rows).step_time(*rows.iloc[:, 1:4].values.T)
    assert fitted == pytest.approx(truth, rel=0.03)


def test_what_cannot_be_calibrated_or_would_be_overwritten_is_refused(tmp_path):
    path = steps_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="names none of its node counts, 1, 2, 3, 4, 8"):
        validate(path, tmp_path / "out", [5], Defaults())
    assert not (tmp_path / "out").exists()
    (tmp_path / "platform.xml").write_text("mine")
    with pytest.raises(InputError, match=r"platform\.xml: it would be overwritten"):
        validate(path, tmp_path, None, Defaults())


@needs_shared
def test_pollux_is_predicted_and_gives_the_shipped_networks(tmp_path):
    result = validate(SHARED / "data/dl/pollux", tmp_path, [1, 2, 4, 8, 16], Defaults())
    summary = result.summary()
    errors = [model["held_out"]["mean_error"] for model in summary["models"].values()]
    assert len(errors) == 6
    assert max(errors) <= 0.15
    assert summary["held_out"]["mean_error"] == pytest.approx(np.mean(errors))
    assert np.mean(errors) <= 0.10
    assert len(result.times) + sum(result.left_out.values()) == 7103
    assert summary["unequal"]["rows"] == 5671
    assert summary["unequal"]["mean_error"] <= 0.08

    shipped = parse_yaml((ROOT / "workloads/t4_networks.yaml").read_text())["networks"]
    for name, network in result.networks.items():
        rows = result.rows_of(name)
        theirs = FULL._replace(**{key: float(shipped[name][key]) for key in FULL._fields})
        times = theirs.step_time(rows["nodes"], rows["gpus_per_node"], rows["batch_size"])
        assert times == pytest.approx(rows["simulated_step_time"], rel=0.02)
        assert shipped[name]["batches"] == network.batches


@needs_shared
def test_the_a100_times_are_predicted(tmp_path):
    summary = validate(SHARED / "data/dl/elasticflow-a100", tmp_path, None, Defaults()).summary()
    assert summary["models"]["vgg16"]["held_out"]["nodes"] == [4]
    assert summary["held_out"]["rows"] == 14
    assert summary["held_out"]["mean_error"] <= 0.10


def test_unequal_rows_are_simulated_apart_and_change_no_other_figure(tmp_path):
    equal = pd.read_csv(steps_csv(tmp_path / "equal.csv"))
    equal["placement"] = equal.pop("gpus_per_node").astype(str) * equal.pop("nodes")
    # Each is as slow as nodes that all have its mean number of GPUs.
    lines = [("net", 32, 2.0, 10000, placement) for placement in ("14", "421", "2212")]
    both = pd.concat([equal, pd.DataFrame(lines, columns=equal.columns)])
    both.to_csv(tmp_path / "both.csv", index=False)
    first, second = (
        validate(tmp_path / f"{name}.csv", tmp_path / name, FIT_NODES, Defaults())
        for name in ("equal", "both")
    )
    assert second.times.equals(first.times)
    assert second.networks == first.networks

    fitted = second.networks["net"].parameters
    sizes = [(2, 5), (3, 7), (4, 7)]
    expected = [float(fitted.step_time(nodes, gpus / nodes, 32)) for nodes, gpus in sizes]
    rows = pd.read_csv(tmp_path / "both/unequal_times.csv")
    assert list(rows["placement"]) == ["1+4", "4+2+1", "2+2+1+2"]
    assert list(rows["steps"]) == [63, 45, 45]
    assert list(rows["simulated_step_time"]) == pytest.approx(expected)
    error = np.mean([abs(time - 2) / 2 for time in expected])
    assert second.summary()["unequal"] == {"mean_error": pytest.approx(error), "rows": 3}


def test_gpus_without_a_placement_are_spread_or_fill_the_nodes(tmp_path):
    rows = "nodes,gpus,batch_size,step_time\n1,1,8,1\n3,8,8,1\n,9,8,1"
    (tmp_path / "a.csv").write_text(rows)
    result = validate(tmp_path / "a.csv", tmp_path / "out", None, Defaults(gpus_per_node=4))
    assert list(result.unequal["placement"]) == ["3+3+2", "4+4+1"]
