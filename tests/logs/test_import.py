"""`elastisim import`, and `run` on a log as it is."""

import json

import pytest
from support.inputs import ROOT, timed
from support.processes import elastisim, summary_in
from support.schedulers import start_narrow

from elastisim_py import (
    InputError,
    SimulationError,
    read_results,
    read_workload,
    simulate,
    write_project,
)
from elastisim_py.formats import documents

LOG = ROOT / "workloads" / "sacct.txt"


def test_an_imported_project_gives_the_results_of_its_log(tmp_path):
    options = ["--nodes", "8", "--malleable", "0.5", "--resize-cost", "5", "--seed", "3"]
    imported = elastisim("import", LOG, "--out", "study", *options, cwd=tmp_path)
    assert "unit: node" in imported.stdout
    assert "skipped 1: cancelled before start (line " in imported.stdout
    rows = json.loads((tmp_path / "study" / "import.json").read_text())["rows"]
    assert rows["read"] == len(LOG.read_text().splitlines()) - 2  # a title and the header

    (tmp_path / "jobs.json").write_text("another project's")
    policy = ["--scheduler", "malleable_pref"]
    elastisim("study/configuration.yaml", *policy, "--out", "a", cwd=tmp_path)
    elastisim("run", "--jobs", LOG, *options, *policy, "--out", "b", cwd=tmp_path)
    first, second = (read_results(tmp_path / out) for out in "ab")
    assert first.summary["metrics"]["reconfigurations"] > 0
    assert all(table.equals(second.tables[name]) for name, table in first.tables.items())
    assert summary_in(tmp_path / "b")["workload"]["rows"] == rows
    details = first.job_details.iloc[0]
    assert details[["Original ID", "User", "Account", "Queue"]].tolist() == [
        "101",
        "user1",
        "climate",
        "batch",
    ]


def test_an_edited_project_is_replaced_only_by_force(tmp_path):
    workload = read_workload(LOG, nodes=8)
    assert write_project(workload, tmp_path) == write_project(workload, tmp_path)
    (tmp_path / "platform.xml").write_text("edited")
    with pytest.raises(InputError, match=r"platform\.xml: it exists and differs"):
        write_project(workload, tmp_path)
    assert (tmp_path / "platform.xml").read_text() == "edited"
    write_project(workload, tmp_path, force=True)
    assert simulate(tmp_path / "configuration.yaml").summary["nodes"] == 8


def test_an_import_never_replaces_its_input(tmp_path):
    (tmp_path / "jobs.json").write_text(text := json.dumps({"jobs": [timed(1, 5)]}))
    result = elastisim("import", "jobs.json", "--nodes", "1", "--out", ".", "--force", cwd=tmp_path)
    assert (result.returncode, (tmp_path / "jobs.json").read_text()) == (2, text)


def test_a_slurm_conf_gives_the_partition_limit(tmp_path):
    (tmp_path / "slurm.conf").write_text(
        "NodeName=n[1-8] CPUs=32 Gres=gpu:4\nPartitionName=batch Nodes=ALL MaxTime=2-0\n"
    )
    results = simulate(jobs=LOG, slurm_conf=tmp_path / "slurm.conf")
    assert results.job_details.set_index("Original ID")["Walltime"]["106"] == 2 * 86400
    assert results.summary["metrics"]["rejected"] == 0


def test_a_large_jobs_file_is_read_like_a_small_one(tmp_path, monkeypatch):
    write_project(read_workload(LOG, nodes=8), tmp_path)
    whole = read_workload(tmp_path / "jobs.json").table()
    monkeypatch.setattr(documents, "_LARGE", 0)
    assert read_workload(tmp_path / "jobs.json").table().equals(whole)
    (tmp_path / "jobs.json").write_text('{"jobs": [{"type": "rigid", "submit_time": 1e999}]}')
    with pytest.raises(InputError, match=r"jobs\[0\]\.submit_time: expected a number"):
        read_workload(tmp_path / "jobs.json")


def test_scripts_replay_a_log_with_dependencies(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("id,submit,run_time,nodes,depends_on\na,0,10,1,\nb,1,10,1,a\nc,2,10,1,\n")
    results = simulate(jobs=log, nodes=3, scheduler=ROOT / "schedulers" / "fcfs.py")
    assert results.job_statistics["Start Time"].tolist() == [0, 10, 2]
    with pytest.raises(SimulationError, match="--dependencies drop"):
        simulate(jobs=log, nodes=3, scheduler=start_narrow)
    results = simulate(jobs=log, nodes=3, scheduler=start_narrow, workload={"dependencies": "drop"})
    assert results.job_statistics["Start Time"].tolist() == [0, 1, 2]


def test_an_imported_project_and_its_results_of_version_1_still_open():
    folder = ROOT / "tests" / "stored" / "import_version_1"
    stored, again = read_results(folder / "results"), simulate(folder / "configuration.yaml")
    assert again.summary["workload"]["epoch"] == 1740988800  # 2025-03-03 08:00
    for name, table in stored.tables.items():
        assert table.round(6).equals(again.tables[name][table.columns].round(6)), name
