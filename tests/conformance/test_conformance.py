"""Results that ElastiSim recorded, and other people's projects."""

import csv
import gzip
import runpy
import shlex
import shutil

import pytest
from support.inputs import CASES, SHARED, needs_shared
from support.processes import COMMAND, elastisim, summary_in

PROJECTS = SHARED / "data" / "elastisim"


def cases(folder):
    found = sorted(folder.glob("*"))
    return pytest.mark.parametrize("case", found or [None], ids=lambda case: case and case.name)


def difference(case, *options, task_times=True):
    check = runpy.run_path(str(CASES.parent / "check.py"))["check"]
    return check(case, shlex.join([*COMMAND, *options]), None, task_times)


@cases(CASES)
def test_a_small_case_agrees(case):
    assert difference(case) is None
    assert difference(case, task_times=False) is None
    assert difference(case, "--no-shortcuts") is None


@needs_shared
@cases(SHARED / "conformance" / "large")
def test_a_large_scenario_agrees(case):
    assert difference(case) is None


@needs_shared
@pytest.mark.parametrize(
    ("configuration", "jobs"),
    [
        ("example/configuration.json", 500),
        ("wagomu/configuration.json", 8),
        ("fulda/main_config/baseline.json", 4),
    ],
)
def test_a_real_project_runs_as_it_is(tmp_path, configuration, jobs):
    result = elastisim(PROJECTS / configuration, "--scheduler", "fcfs", "--out", "o", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert summary_in(tmp_path / "o")["metrics"]["completed"] == jobs
    assert [path.name for path in tmp_path.iterdir()] == ["o"]


@needs_shared
def test_cirrus_equals_its_published_table(tmp_path):
    configuration = PROJECTS / "cirrus" / "configuration.json"
    result = elastisim(configuration, "--scheduler", "fcfs", "--out", tmp_path / "out")
    assert "2024_Q1_CPU-jobs.json.gz" in result.stderr
    with (
        gzip.open(PROJECTS / "cirrus" / "published_job_statistics.csv.gz", "rt") as published,
        (tmp_path / "out" / "job_statistics.csv").open() as simulated,
    ):
        theirs, ours = (
            [float(row[key]) for row in csv.DictReader(file) for key in ("Start Time", "End Time")]
            for file in (published, simulated)
        )
    shutil.rmtree(tmp_path / "out")
    assert len(ours) == 2 * 11_635
    assert ours == theirs
