"""What a user's scheduler gets from a run, and what it adds to the results."""

import json
import math
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.inputs import ROOT, known, timed, write_project
from support.processes import PATIENCE, elastisim, finish, launch, summary_in
from support.schedulers import start_narrow
from support.sweeps import FCFS, JOBS, write_spec

from elastisim_py import InputError, SimulationError, read_results, simulate, sweep
from elastisim_py.adapters.elastisim.client import Client
from elastisim_py.analysis.report import write_report
from elastisim_py.experiments.sweep.attempts import Terms
from elastisim_py.experiments.sweep.run_bundle import pack, unpack
from elastisim_py.experiments.sweep.store import Store
from elastisim_py.model.scheduler_names import split_script
from elastisim_py.project.request import Request

TELLING = (
    FCFS
    + """
    import json
    seen = {"options": system["options"], "seed": system["seed"]}
    (system["folder"] / "seen.json").write_text(json.dumps(seen))
    threshold = float(system["options"].get("threshold", 0))
    system["cluster"].record("scaled", threshold * system["seed"])
"""
)
ON_A_WORKER = """
import pathlib, pickle
from elastisim_py.experiments.sweep.run_bundle import run_bundle
file = pathlib.Path("bundle")
file.write_bytes(pickle.dumps(run_bundle(*pickle.loads(file.read_bytes()))))
"""


def seen_in(folder):
    return json.loads(Path(folder, "scheduler_files", "seen.json").read_text())


@pytest.fixture
def project(tmp_path):
    (tmp_path / "mine.py").write_text(TELLING)
    return write_project(tmp_path, JOBS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("las.py", ("las.py", "")),
        ("LAS.PY:a=1,b=2", ("LAS.PY", "a=1,b=2")),
        ("runs/12:30/las.py", ("runs/12:30/las.py", "")),
        ("runs/12:30/las.py:a=1", ("runs/12:30/las.py", "a=1")),
        ("old.py:v2/las.py", ("old.py:v2/las.py", "")),
        ("old.py:v2.py", ("old.py:v2.py", "")),
        ("las.py:model=nets/a.py", ("las.py", "model=nets/a.py")),
        ("easy:depth=3", None),
    ],
)
def test_a_scripts_path_ends_where_its_options_begin(text, expected):
    assert split_script(text) == expected


@pytest.mark.parametrize("flags", [[], ["--in-process"]])
def test_a_script_gets_options_the_seed_and_a_folder(project, tmp_path, flags):
    words = "--scheduler", "mine.py:threshold=600,treshold=a=b", "--seed", 3, *flags
    result = elastisim("run", project, *words, cwd=tmp_path)
    options = {"threshold": "600", "treshold": "a=b"}
    assert seen_in(tmp_path / "results") == {"options": options, "seed": 3}
    assert result.stderr.count("never names the option") == result.stderr.count("'treshold'") == 1
    summary = summary_in(tmp_path / "results")
    assert summary["scheduler"] == "mine.py:threshold=600,treshold=a=b"
    assert summary["recorded"]["scaled"] == 1800


def test_the_options_of_a_served_script_override_the_configured_ones(project, tmp_path):
    write_project(tmp_path, JOBS, scheduler_options={"threshold": 1, "other": True})
    url = f"ipc://{tmp_path}/s"
    served = launch("schedule", "mine.py:threshold=2", "--url", url, "--timeout", 100, cwd=tmp_path)
    result = elastisim("run", project, "--url", url, "--seed", 4, "--out", "o", cwd=tmp_path)
    assert (finish(served)[0], result.returncode) == (0, 0)
    assert seen_in(tmp_path / "o") == {"options": {"threshold": "2", "other": "true"}, "seed": 4}
    assert read_results(tmp_path / "o").metrics["scaled"] == 8


def test_options_without_a_value_are_refused(project, tmp_path):
    with pytest.raises(InputError, match="expected key=value, found 'threshold'"):
        simulate(project, scheduler=f"{tmp_path}/mine.py:threshold")


def test_a_sweep_varies_options_and_keeps_each_runs_files(tmp_path):
    vary = {"scheduler.threshold": [10, 20]}
    spec = write_spec(tmp_path / "a", scheduler="mine.py:json=x", vary=vary, seeds=[1, 3], keep=[])
    (tmp_path / "a/mine.py").write_text(TELLING)
    study = sweep(spec, tmp_path / "a/out", workers=1)
    assert [seen_in(folder) for folder in study.runs["folder"]] == [
        {"options": {"json": "x", "threshold": threshold}, "seed": seed}
        for threshold in ("10", "20")
        for seed in (1, 3)
    ]
    assert list(study.runs["scaled"]) == [10, 30, 20, 60]
    assert list(study.ranking("scaled")["mean"]) == [20, 40]

    shutil.copytree(tmp_path / "a", tmp_path / "b")
    moved = sweep(tmp_path / "b/sweep.json", tmp_path / "b/out", workers=1)
    stamps = [
        [Path(folder, "summary.json").stat().st_mtime_ns for folder in each.runs["folder"]]
        for each in (study, moved)
    ]
    assert stamps[0] == stamps[1]


def test_a_schedulers_files_come_back_from_a_cluster(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    request = Request(configuration=project, scheduler="mine.py:threshold=5")
    terms, store = Terms("", None, [], 0), Store(tmp_path / "out")
    bundle = tmp_path / "bundle"
    bundle.write_bytes(pickle.dumps((pack(request, terms, store), terms)))
    subprocess.run([sys.executable, "-c", ON_A_WORKER], check=True, timeout=PATIENCE)
    result = unpack(pickle.loads(bundle.read_bytes()), store).result
    assert seen_in(store.folder / result.folder) == {"options": {"threshold": "5"}, "seed": 0}


def recording(name, value=None):
    def schedule(jobs, nodes, system):
        waiting = len(system["cluster"].pending_jobs)
        start_narrow(jobs, nodes, system)
        waiting -= sum(job.modified for job in system["cluster"].pending_jobs)
        system["cluster"].record(name, waiting if value is None else value)

    return schedule


def test_a_recorded_series_gives_a_table_three_metrics_and_a_chart(run, tmp_path):
    name = '=<b>"queue", now'
    results = run(
        [timed(4, 100), timed(4, 50), timed(4, 50)], None, recording(name), tmp_path / "o"
    )
    series = results.scheduler_records.drop_duplicates("Time", keep="last")
    assert series.values.tolist() == [[0, name, 2], [100, name, 1], [150, name, 0], [200, name, 0]]
    # By Little's law, the mean length of the queue is the sum of the waits over the makespan.
    assert [results.metrics[name + end] for end in ("", ".mean", ".max")] == [0, 250 / 200, 2]
    assert ",\"'=<b>" in (tmp_path / "o/scheduler_records.csv").read_text()
    assert not (tmp_path / "o/scheduler_files").exists()
    write_report([tmp_path / "o"], tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "<h3>=&lt;b&gt;&quot;queue&quot;, now</h3>" in page
    assert "<td>0</td><td>1.25</td><td>2</td>" in page

    run([timed(4, 100)], out=tmp_path / "o")
    assert not (tmp_path / "o/scheduler_records.csv").exists()


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("makespan", 1, SimulationError, "'makespan', but the results have a figure of that name"),
        ("seed", 1, SimulationError, "a figure of that name"),
        ("cores_utilization", 1, SimulationError, "the endings"),
        ("a.mean", 1, SimulationError, "the endings"),
        ("a\nb", 1, SimulationError, "printable"),
        ("", 1, SimulationError, "printable"),
        (7, 1, TypeError, "the name must be a text"),
        ("a", "1", TypeError, "must be a number, not '1'"),
        ("a", [1], TypeError, "must be a number"),
        ("a", math.nan, ValueError, "must be finite"),
    ],
)
def test_a_wrong_record_gets_a_message(run, name, value, error, message):
    with pytest.raises(error, match=message):
        run(JOBS, None, recording(name, value))


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([["a", "nan"]], "must be a finite number"),
        ([["a", "many"]], r"\$.records\[0\]\[1\]"),
        ([[f"job{number}", 1] for number in range(101)], "may have 100 names"),
    ],
)
def test_records_from_another_client_are_checked(run, monkeypatch, records, message):
    reply = json.dumps({"code": 0xFFEC4401, "jobs": [], "records": records}).encode()
    monkeypatch.setattr(Client, "answer", lambda *_: reply)
    with pytest.raises(SimulationError, match=message):
        run(JOBS, None, start_narrow)


def test_a_jobs_own_attributes_reach_a_table(run):
    jobs = [
        timed(1, 1, 5, attributes={"user": "a", "qos": "=high", "deadline": 7}),
        timed(1, 1, attributes={"class": "x,y"}),
    ]
    rows = [[0, "class", "x,y"], [1, "qos", "=high"], [1, "deadline", "7"]]
    assert run(jobs).job_attributes.values.tolist() == rows
    assert "job_attributes" not in simulate(jobs=ROOT / "workloads/sacct.txt").tables


def test_results_have_all_metrics_after_their_folder_is_gone(run):
    def fresh():
        return run(
            [*JOBS, timed(1, 1, attributes={"partition": "none"})], partitions=[{"name": "p"}]
        )

    results, parsed = fresh(), pickle.loads(pickle.dumps(fresh()))
    keys = "max_wait_time", "median_wait_time", "mean_bounded_slowdown", "rejected"
    assert [results.metrics[key] for key in keys] == pytest.approx([110, 100, 15.2 / 3, 1])
    assert parsed.metrics == results.metrics


def test_stored_results_have_all_metrics():
    results = read_results(ROOT / "tests/stored/version_1/results")
    for key in ("mean_wait_time", "node_utilization"):
        assert results.metrics[key] == pytest.approx(results.summary["metrics"][key])


def test_the_example_script_follows_its_threshold(tmp_path):
    project = write_project(tmp_path, [known(4, 1000), known(4, 10, 30)])
    script, out = ROOT / "schedulers/las.py", tmp_path / "o"
    results = simulate(project, scheduler=f"{script}:threshold=600", out=out)
    # The first job has had 600 node-seconds at 150 s.
    assert list(results.job_statistics["End Time"]) == [1010, 160]
    assert (out / "scheduler_files/suspensions.txt").read_text() == "150.0 0 1\n"
    assert results.metrics["suspensions"] == 1
