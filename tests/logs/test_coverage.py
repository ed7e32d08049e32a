"""The period that an extract covers, and the outages that a log shows."""

import json
import random

import pytest
from support.logs import sacct, warnings
from support.processes import elastisim

from elastisim_py import (
    InputError,
    cut_window,
    read_results,
    read_workload,
    scale_load,
    simulate,
    sweep,
    write_project,
)
from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.analysis.policy_change.analysis import analyze_change, analyze_two
from elastisim_py.formats.windows import Window

DAY = 86400
HEADER = "JobID|Submit|Start|End|NNodes"


def history(seed):
    """Submit, start, end and size of 30 days of jobs, of which a few stay for days."""
    rng, time, jobs = random.Random(seed), 0, []
    while (time := time + 1 + int(rng.expovariate(1 / 900))) < 30 * DAY:
        start = time + int(rng.expovariate(1 / (3 * DAY if rng.random() < 0.02 else 60)))
        jobs.append((time, start, start + 1 + int(rng.expovariate(1 / 3600)), rng.randint(1, 4)))
    return jobs


def log_of(jobs):
    return sacct(HEADER, *("|".join(map(str, (n, *job))) for n, job in enumerate(jobs, 1)))


@pytest.mark.parametrize("seed", range(5))
def test_an_extract_covers_its_window_and_has_the_load_of_that(read, seed):
    jobs = [job for job in history(seed) if job[2] > 20 * DAY and job[0] < 23 * DAY]
    workload = read(log_of(jobs), nodes=20)
    start, end = (time + jobs[0][0] for time in workload.origin["covered"])
    assert (start, end) == pytest.approx((20 * DAY, 23 * DAY), abs=2 * 3600)
    assert "extract" in warnings(workload)
    work = sum((end - start) * size for submit, start, end, size in jobs if submit >= 20 * DAY)
    scaled = scale_load(workload, load=work / (20 * 3 * DAY))
    assert scaled.origin["transformations"][0]["load_factor"] == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("seed", range(20))
def test_a_whole_log_is_no_extract(read, seed):
    jobs = history(seed)[: 3 + seed**2]
    assert "covered" not in read(log_of(jobs)).origin


def test_long_waits_at_the_beginning_make_no_extract_if_no_submissions_are_missing(read):
    jobs = [(time, max(time, 5000), max(time, 5000) + 60, 1) for time in range(0, 20_000, 50)]
    assert "covered" not in read(log_of(jobs)).origin


def test_a_log_of_ended_jobs_does_not_cover_its_last_hours(read):
    jobs = [
        (time, time, time + (36000 if time % 1200 else 60), 1) for time in range(0, 5 * DAY, 600)
    ]
    workload = read(log_of([job for job in jobs if job[2] <= 4 * DAY]))
    assert workload.origin["covered"] == pytest.approx([0, 4 * DAY - 36000], abs=1200)


def test_the_covered_period_follows_the_clock_into_projects_and_reports(read, tmp_path):
    workload = read(log_of([(0, 40, 43, 1), *[(40, 40, 43, 1)] * 3]), nodes=4)
    assert "only 3 s of its 43 s" in warnings(workload) and "is 100%" in warnings(workload)
    assert cut_window(workload, "30..").origin["covered"] == [10, 13]
    assert not cut_window(workload, "40..43").origin["covered"]
    assert scale_load(workload, factor=2).origin["covered"] == [20, 21.5]
    write_project(workload, tmp_path / "project")
    simulate(tmp_path / "project" / "configuration.yaml", out=tmp_path / "run")

    def utilizations(*options):
        words = ["report", "run", "log", "--out", "page.html", "--json", *options]
        inputs = json.loads(elastisim(*words, cwd=tmp_path).stdout)["inputs"]
        return [side["metrics"]["node_utilization"] for side in inputs]

    assert utilizations() == pytest.approx([0.75, 1])  # the replay does not hold the old job
    assert utilizations("--window", "0..") == pytest.approx([12 / 172] * 2)


def test_runs_sweeps_and_changes_of_policy_go_by_the_covered_period(tmp_path):
    jobs = [job for job in history(0) if job[2] > 20 * DAY and job[0] < 23 * DAY]
    (tmp_path / "log").write_text(log_of(jobs))
    printed = elastisim("run", "--jobs", "log", "--nodes", "20", "--out", "run", cwd=tmp_path)
    summary = read_results(tmp_path / "run").summary
    start, end = summary["workload"]["covered"]
    inside = sum(start <= job[0] - jobs[0][0] <= end for job in jobs)
    assert inside < len(jobs)

    study = sweep({"jobs": str(tmp_path / "log"), "nodes": 20}, tmp_path / "study", workers=1)
    assert study.runs["jobs"][0] == inside
    utilization = study.runs["node_utilization"][0]
    assert summary["metrics"]["covered_node_utilization"] == pytest.approx(utilization)
    assert f"{utilization:.1%} in the covered period" in printed.stdout

    tables = [read_job_table(tmp_path / name) for name in ("log", "run")]
    assert len(analyze_two(*tables, None, None).overall.periods[0].jobs) == inside
    assert len(analyze_two(*tables, Window("0.."), None).overall.periods[0].jobs) == len(jobs)
    with pytest.raises(InputError, match="Without --window"):
        analyze_change(tables[1], str(start / 2), None, None)


def test_jobs_that_are_too_wide_are_counted_in_the_window(tmp_path):
    rows = "0,10,1", "5,10,9", "100,10,1", "110,10,9", "120,60,1"
    (tmp_path / "log").write_text("\n".join(["submit,run_time,nodes", *rows]))

    def notices(window):
        results = simulate(jobs=tmp_path / "log", nodes=4, workload={"window": window})
        return "".join(results.summary["notices"])

    assert "1 job, with 56% of the work in the window" in notices("50..")
    assert "wider" not in notices("50..105")


# The machine is empty from 100 to 5000, and a job is ready from 1000. Later gaps are no outages:
# nobody waits in the first, the second is short, and the job in the third is held.
OUTAGE = sacct(
    "JobID|Submit|Eligible|Start|End|NNodes",
    "1|0|0|0|100|1",
    "2|1000|1000|5000|5100|1",
    "3|9000|9000|9000|9100|1",
    "4|9000|9000|9160|9200|1",
    "5|9200|20000|20000|20100|1",
)


def test_recorded_outages_become_maintenance_windows(read, tmp_path):
    workload = read(OUTAGE, outages="recorded")
    assert workload.origin["outages"] == [[1000, 5000]]
    assert any("1000..5000 s" in note for note in workload.notes)
    write_project(workload, tmp_path / "project")
    for results in (simulate(jobs=workload), simulate(tmp_path / "project" / "configuration.yaml")):
        assert results.job_statistics["Start Time"][1] == 5000
        assert len(results.summary["settings"]["maintenance"]) == 1
    assert simulate(jobs=read(OUTAGE)).job_statistics["Start Time"][1] == 1000
    assert cut_window(workload, "2000..").origin["outages"] == [[0, 3000]]
    with pytest.raises(InputError, match="needs a log"):
        read_workload(tmp_path / "project" / "jobs.json", outages="recorded")
    with pytest.raises(InputError, match="needs starts or waits"):
        read("submit,run_time,nodes\n0,1,1\n", outages="recorded")


def test_warnings_come_before_other_notes_and_skips_before_repairs(tmp_path):
    text = "JobID|Submit|Start|ElapsedRaw|NNodes|Timelimit|User\n1|0|0|9|1|1:00|zoë\n"
    (tmp_path / "log").write_bytes(f"{text}2|0|0|9|1||x\n3|0|0|9|7||x\n".encode("cp1252"))
    told = elastisim("run", "--jobs", "log", "--nodes", "2", "--out", "a", cwd=tmp_path).stderr
    places = [told.index(word) for word in ("skipped 1:", "repaired 1:", "warning", "UTF-8")]
    assert places == sorted(places)


@pytest.mark.parametrize(("count", "outages"), [(2, 1), (200, 0)])
def test_the_empty_machine_after_a_long_logs_last_submission_is_no_outage(read, count, outages):
    jobs = [(10 * n, 10 * n, 10 * n + 1000, 1) for n in range(count)]
    late = (10 * count, 50_000, 50_010, 1)
    assert len(read(log_of([*jobs, late]), outages="recorded").origin["outages"]) == outages
