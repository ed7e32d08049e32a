"""Sweeps that really run: their numbers, what they repeat, and what survives a kill."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support.inputs import ROOT, idle, model, rigid
from support.logs_with_waits import write_swf
from support.processes import elastisim, finish, launch, wait_until
from support.sweeps import (
    FCFS,
    JOBS,
    PATIENT,
    living_members,
    stalled_group,
    stamps,
    write_spec,
    write_stalling_script,
)

from elastisim_py import InputError, read_results
from elastisim_py.analysis.sweeps import read_sweep
from elastisim_py.experiments.sweep import sweep
from elastisim_py.project.samples import write_example

POLICIES = {"vary": {"scheduler": ["fcfs", "easy"]}, "baseline": {"scheduler": "fcfs"}}


def test_the_command_writes_tables_and_a_report_and_goes_on_after_failures(tmp_path):
    (tmp_path / "broken.py").write_text("def schedule(*_):\n    print('hm')\n    1 / 0\n")
    vary = {"scheduler": ["fcfs", "easy", "broken.py"]}
    write_spec(tmp_path, **POLICIES | {"vary": vary})
    for simulated, reused in ((2, 0), (0, 2)):
        done = elastisim("sweep", "sweep.json", "--out=out", "--workers=1", "--json", cwd=tmp_path)
        said = json.loads(done.stdout)
        counts = [said[key] for key in ("simulated", "reused", "failed")]
        assert (done.returncode, counts) == (1, [simulated, reused, 1])
        assert "ZeroDivisionError" in done.stderr
    table = pd.read_parquet(tmp_path / "out/table.parquet")
    waits = table[table["metric"] == "mean_wait_time"]
    assert list(waits["mean"][:2]) == pytest.approx([70, 100 / 3])
    assert waits["difference"].iloc[1] == pytest.approx(-110 / 3)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/table.csv"), table, check_dtype=False)
    runs = pd.read_csv(tmp_path / "out/runs.csv")
    assert list(runs["status"]) == ["done", "done", "failed"]
    assert "hm" in (tmp_path / "out" / runs["folder"][2] / "output.txt").read_text()
    assert "ZeroDivisionError" in (tmp_path / "out/report.html").read_text()


def test_only_runs_whose_inputs_changed_are_repeated(tmp_path):
    study = tmp_path / "study"
    variants = {
        "untouched": {},
        "model": {"jobs": "own.json"},
        "module": {"scheduler": "mine.py"},
        "setting": {"settings.job_kill_grace_period": 1},
        "damaged": {"nodes": 5},
    }
    write_spec(study, vary={"what": variants})
    (study / "own.json").write_text(json.dumps({"jobs": [rigid(1, "model.json")]}))
    (study / "model.json").write_text(json.dumps(model(idle(10))))
    (study / "mine.py").write_text("from rules import schedule\n")
    (study / "rules.py").write_text(FCFS)
    first = sweep(study / "sweep.json", study / "out", workers=1)
    before = stamps(first)

    (study / "model.json").write_text(json.dumps(model(idle(20))))
    (study / "rules.py").write_text(FCFS + "# changed\n")
    variants["setting"]["settings.job_kill_grace_period"] = 2
    write_spec(study, vary={"what": variants})
    os.truncate(Path(first.runs["folder"][4], "job_statistics.csv"), 90)
    moved = study.rename(tmp_path / "moved")
    second = sweep(moved / "sweep.json", moved / "out", workers=1)
    assert [a != b for a, b in zip(before, stamps(second), strict=True)] == [False, *[True] * 4]
    assert (first.runs["makespan"][1], second.runs["makespan"][1]) == (10, 20)


def test_seeds_reach_the_generator_and_pair_its_workloads(tmp_path):
    spec = {
        "jobs": ROOT / "workloads/generated.yaml",
        "workload": {"parameters": {"jobs": 40}},
        "vary": {"scheduler": ["fcfs", "easy"]},
        "seeds": [7, 8],
    }
    runs = sweep(spec, tmp_path, workers=1).runs
    submits = [list(read_results(f).job_statistics["Submit Time"]) for f in runs["folder"]]
    assert submits[0] == submits[2] != submits[1] == submits[3]


def test_another_window_is_measured_without_simulating(tmp_path):
    spec = {"jobs": [*JOBS, rigid(4, model(idle(10)), 1000)], "nodes": 4}
    dated = sweep(spec | {"metrics_window": "2024-03-01.."}, tmp_path)
    assert "has no dates" in dated.failures[0]
    before = stamps(dated)
    whole = sweep(spec, tmp_path)
    early = sweep(spec | {"metrics_window": "0..500"}, tmp_path)
    assert (whole.runs["mean_wait_time"][0], early.runs["mean_wait_time"][0]) == (52.5, 70)
    assert stamps(early) == before


def test_fewer_tables_can_be_kept_and_asked_for_again(tmp_path):
    spec = {"jobs": JOBS, "nodes": 4}
    lean = sweep(spec | {"keep": ["resizes"]}, tmp_path)
    (folder,) = lean.runs["folder"]
    assert sorted(os.listdir(folder)) == ["resizes.csv", "run.json", "summary.json"]
    assert (list(read_results(folder).tables), lean.runs["mean_wait_time"][0]) == (["resizes"], 70)
    sweep(spec, tmp_path)
    assert len(read_results(folder).job_statistics) == 3


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill-9", "ctrl-c"])
def test_a_stopped_sweep_leaves_no_process_and_goes_on_later(tmp_path, how):
    spec = write_spec(
        tmp_path, vary={"scheduler": ["easy", "stalling.py", "fcfs"]}, settings=PATIENT
    )
    write_stalling_script(tmp_path, tmp_path)
    out = tmp_path / "out"
    process = launch("sweep", spec, "--out", out, "--workers=1")
    try:
        wait_until(lambda: stalled_group(tmp_path) and (out / "sweep_index.json").exists())
        group = stalled_group(tmp_path)
        with pytest.raises(InputError, match="another sweep is using this folder"):
            sweep(spec, out)
        process.send_signal(how)
    finally:
        status, errors = finish(process)
    assert (status, "Traceback" in errors) == (-9 if how == signal.SIGKILL else 130, False)
    wait_until(lambda: not living_members(group))
    partial = read_sweep(out).runs
    assert list(partial["status"]) == ["done", "missing", "missing"]
    stamp = Path(partial["folder"][0], "summary.json").stat().st_mtime_ns

    (tmp_path / "go").touch()
    result = sweep(spec, out, workers=1)
    assert list(result.runs["mean_wait_time"]) == pytest.approx([100 / 3, 70, 70])
    assert stamps(result)[0] == stamp
    assert len(os.listdir(out / "runs")) == 3


def test_a_run_that_hangs_or_kills_its_runner_fails_alone_and_is_tried_again(tmp_path):
    write_stalling_script(tmp_path, tmp_path)
    (tmp_path / "fatal.py").write_text("import os\nos.kill(os.getpgid(0), 9)\n")
    spec = write_spec(tmp_path, scheduler="stalling.py", run_timeout=0.5)
    assert "run_timeout of 0.5 s" in sweep(spec, tmp_path / "out").runs["error"][0]
    (tmp_path / "go").touch()
    write_spec(tmp_path, vary={"scheduler": ["fatal.py", "stalling.py"]})
    runs = sweep(spec, tmp_path / "out", workers=1).runs
    assert list(runs["status"]) == ["failed", "done"]
    assert "its process died" in runs["error"][0]


def test_a_script_needs_no_main_guard(tmp_path):
    write_spec(tmp_path)
    (tmp_path / "study.py").write_text(
        "from elastisim_py import sweep\n"
        "print(sweep('sweep.json', 'out').runs['mean_wait_time'][0])\n"
    )
    done = subprocess.run(
        [sys.executable, "study.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "70.0\n"


def test_inputs_that_no_run_can_load_cost_no_earlier_result(tmp_path):
    out = shutil.copytree(ROOT / "tests/stored/sweep_version_1", tmp_path / "out")
    before = (out / "table.csv").read_bytes()
    with pytest.raises(InputError, match="did you mean 'sensing'") as raised:
        sweep(write_spec(tmp_path, **POLICIES, settings={"sensin": True}), out, workers=1)
    assert len(raised.value.problems) == 1
    assert (out / "table.csv").read_bytes() == before


def test_files_that_no_sweep_wrote_are_left_alone(tmp_path):
    (tmp_path / "table.csv").write_text("mine")
    with pytest.raises(InputError, match="would overwrite it"):
        sweep(write_spec(tmp_path), tmp_path)
    with pytest.raises(InputError, match="cannot be written"):
        sweep(write_spec(tmp_path), tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == "mine"


def test_jobs_too_wide_for_a_smaller_machine_are_noted(tmp_path):
    log = write_swf(tmp_path / "log.swf", [0, 100, 200], 0, cores=[4, 2, 2])
    spec = {"jobs": str(log), "scheduler": "fcfs", "vary": {"nodes": [4, 2]}}
    study = sweep(spec, tmp_path / "out", workers=1)
    assert study.runs["jobs"].tolist() == [3, 2]
    assert any(note.endswith("more than the machine has (1)") for note in study.notes)


def test_the_example_io_nodes_varies_the_file_system(tmp_path):
    write_example("io_nodes", tmp_path)
    spec = tmp_path / "sweep.yaml"
    spec.write_text(spec.read_text().replace("seeds: 3", "seeds: 1"))
    runs = sweep(spec, tmp_path / "out").runs
    makespans = runs.groupby("platform.PFS_write.bandwidth")["makespan"].mean()
    assert set(runs["status"]) == {"done"}
    assert makespans["15GBps"] > 1.1 * makespans["25GBps"]
