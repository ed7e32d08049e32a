"""The tables and the summary."""

import hashlib
import os

import pytest
from support.inputs import (
    GPUS,
    PFS_LINKS,
    ROOT,
    cpu,
    gpu,
    idle,
    io,
    model,
    platform_xml,
    rigid,
    timed,
    traffic,
    write_project,
)
from support.processes import elastisim, summary_in
from support.random_scenarios import Scenario
from support.schedulers import stack_up

from elastisim_py import InputError, compiled, read_results

STORED = ROOT / "tests" / "stored" / "version_1"


def test_the_sampled_tables(run_both):
    tasks = cpu(2e9, "root_only"), traffic(4e9, "ring"), gpu(2e9), io("pfs_write", 1e9)
    job = rigid(2, model(*tasks), 0.5, num_gpus_per_node=1)
    results = run_both(
        [job], platform_xml(props=GPUS), sensing=True, sensing_interval=2, **PFS_LINKS
    )
    assert list(results.cpu_utilization["Time"]) == [0, 2, 4, 6, 8]
    assert results.cpu_utilization.iloc[1].tolist() == pytest.approx([2, 1, 0, 0, 0])
    assert list(results.gpu_utilization["n1"]) == [0, 0, 0, 0.25, 0]
    assert list(results.network_activity["Utilization"]) == pytest.approx([0, 0, 4 / 8, 0, 1 / 8])
    assert results.pfs_utilization.iloc[4].tolist() == pytest.approx([8, 0, 1e9, 0, 1])


def test_a_sample_shows_the_state_just_before_its_instant(run_both):
    results = run_both([rigid(1, model(cpu(2e9), idle(1)))], sensing=True, sensing_interval=1)
    assert list(results.cpu_utilization["n0"]) == pytest.approx([0, 1, 1, 0])


def test_the_node_table_under_oversubscription(run):
    jobs = [timed(1, 5), timed(1, 1, 2)]
    rows = run(jobs, platform_xml(1), stack_up, allow_oversubscription=True).node_utilization
    assert rows[["Time", "State", "Running jobs"]].values.tolist() == [
        [0, "free", "none"],
        [0, "allocated", "0"],
        [2, "allocated", "0;1"],
        [3, "allocated", "0"],
        [5, "free", "none"],
    ]


def test_the_summary(tmp_path):
    write_project(tmp_path, [timed(4, 10, 5), timed(2, 99, 5, walltime=10)], scheduler="fcfs")
    printed = elastisim("configuration.json", cwd=tmp_path).stdout
    summary = summary_in(tmp_path / "results")
    assert (summary["format_version"], summary["complete"]) == (1, True)
    digest = hashlib.sha256((tmp_path / "jobs.json").read_bytes()).hexdigest()
    assert summary["inputs"]["jobs.json"] == f"sha256:{digest}"
    assert summary["settings"]["schedule_on_job_submit"] is True
    expected = {"jobs": 2, "completed": 1, "killed": 1, "makespan": 20, "mean_wait_time": 5}
    expected |= {"mean_turnaround_time": 15, "node_utilization": 0.75}
    assert summary["metrics"].items() >= expected.items()
    assert "2 (1 completed, 1 killed)" in printed
    assert "75.0%" in printed


@pytest.mark.parametrize("seed", [1, 2, 4])
def test_the_same_inputs_give_the_same_bytes(tmp_path, seed):
    scenario = Scenario(seed)
    jobs = [job | {"arguments": {"factor": 1}} for job in scenario.jobs]
    settings = scenario.settings | {"sensing": True, "log_task_times": True}
    write_project(tmp_path, jobs, scenario.platform, scheduler="malleable_average", **settings)
    for out in "12":
        environment = os.environ | {"PYTHONHASHSEED": out}
        elastisim("configuration.json", "--out", out, cwd=tmp_path, env=environment)
    first, second = ({f.name: f.read_bytes() for f in (tmp_path / out).iterdir()} for out in "12")
    assert len(first) == 13
    assert first == second


def test_names_stay_text(run, tmp_path):
    names = ["=cmd()", 'a,"b"\nc', "'-quoted", "NA", "", "größe"]
    job = rigid(1, model(*(idle(1, name=name) for name in names)))
    assert list(run([job], log_task_times=True, out=tmp_path).task_times["Task"]) == names
    assert "1,0,n0,'=cmd(),1\n" in (tmp_path / "task_times.csv").read_text()


def test_configured_paths_are_used_and_their_folders_made(tmp_path):
    paths = {"job_statistics": "a/b/jobs.csv", "node_utilization": os.devnull}
    write_project(tmp_path, [timed(1, 1)], **paths)
    assert elastisim("configuration.json", cwd=tmp_path).returncode == 0
    assert list(read_results(tmp_path / "a" / "b").job_statistics["End Time"]) == [1]
    assert not os.path.isfile(os.devnull)


def test_results_and_inputs_of_format_version_1_still_open(tmp_path):
    stored = read_results(STORED / "results")
    assert list(stored.job_statistics["Status"]) == ["completed", "killed", "rejected"]
    elastisim(STORED / "configuration.yaml", "--out", tmp_path)
    again = read_results(tmp_path)
    assert stored.tables.keys() <= again.tables.keys()
    for name, table in stored.tables.items():
        assert table.round(9).equals(again.tables[name].round(9)), name


def test_a_summary_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="cannot read version 99"):
        read_results(tmp_path)


@pytest.mark.skipif(not compiled.is_in_use(), reason="the core is not compiled here")
@pytest.mark.parametrize("policy", ["conservative", "malleable_average:order=multifactor"])
def test_compiled_and_plain_python_give_the_same_bytes(tmp_path, policy):
    scenario = Scenario(1)
    jobs = [job | {"arguments": {"factor": 1}} for job in scenario.jobs]
    settings = scenario.settings | {"sensing": True, "log_task_times": True}
    write_project(tmp_path, jobs, scenario.platform, scheduler=policy, **settings)
    for out, pure in (("compiled", ""), ("plain", "1")):
        environment = os.environ | {"ELASTISIM_PURE_PYTHON": pure}
        elastisim("configuration.json", "--out", out, cwd=tmp_path, env=environment)
    assert len(list((tmp_path / "plain").iterdir())) > 10
    for path in (tmp_path / "plain").iterdir():
        assert path.read_bytes() == (tmp_path / "compiled" / path.name).read_bytes()
