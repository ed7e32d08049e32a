"""`elastisim export`, against files worked out by hand."""

import json
import shutil

import pandas as pd
import pytest
from support.inputs import SHARED, flexible, idle, model, needs_shared, phase, rigid, timed
from support.logs_with_waits import write_swf

from elastisim_py import simulate
from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.cli import main
from elastisim_py.scheduling import JobState

KEPT = ["submit", "wait", "run_time", "size", "limit"]


def export(*words):
    return main(["export", *map(str, words)])


def schedule(jobs, nodes, system):
    """Job 0 grows at t = 10, and job 1 is rejected. The others follow one by one."""
    waiting = [job for job in jobs if job.state is JobState.PENDING]
    if system["time"] == 0:
        jobs[0].assign([nodes[3], nodes[0]])
    elif system["time"] == 5:
        jobs[0].assign(nodes[1:3])
        jobs[1].reject("too wide")
    elif waiting and not system["cluster"].running_jobs:
        waiting[0].assign(nodes[-waiting[0].num_nodes :])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "=run, 1"
    growing = model(phase(idle(10), iterations=3))
    jobs = [
        flexible(2, 4, growing, attributes={"user": "zoe", "queue": "long\nü"}),
        timed(4, 60, submit=5, attributes={"user": "al"}),
        rigid(3, model(idle(99)), 6.5, walltime=20, attributes={"user": "zoe", "account": "7"}),
        rigid(1, model(idle(0)), 7),
    ]
    simulate(jobs=jobs, nodes=4, scheduler=schedule, out=folder)
    return folder


def test_swf_has_the_archives_eighteen_fields(results, tmp_path, capsys):
    assert export(results, "--out", tmp_path / "new" / "jobs.SWF", "--json") == 0
    assert json.loads(capsys.readouterr().out)["format"] == "swf"
    lines = (tmp_path / "new" / "jobs.SWF").read_text("ascii").splitlines()
    assert lines[-4:] == [
        "1 0 0 30 3 -1 -1 2 -1 -1 1 1 -1 -1 1 -1 -1 -1",
        "2 5 -1 -1 -1 -1 -1 4 60 -1 5 2 -1 -1 -1 -1 -1 -1",
        "3 6.5 23.5 20 3 -1 -1 3 20 -1 0 1 7 -1 -1 -1 -1 -1",
        "4 7 43 0 1 -1 -1 1 -1 -1 1 -1 -1 -1 -1 -1 -1 -1",
    ]
    assert all(line.startswith("; ") for line in lines[:-4])
    assert {"; Version: 2.2", "; MaxJobs: 4", "; MaxProcs: 4", r"; Queue: 1 long\n\xfc"} < set(
        lines
    )


def test_swf_reads_back_as_the_jobs_that_ran(run, tmp_path):
    jobs = [timed(1 + n % 4, (n + 1) / 7, submit=n * 1e-5, walltime=9) for n in range(40)]
    run(jobs, out=tmp_path / "run")
    assert export(tmp_path / "run", "--out", tmp_path / "jobs.swf") == 0
    written, read = (read_job_table(tmp_path / name) for name in ("run", "jobs.swf"))
    pd.testing.assert_frame_equal(read.jobs[KEPT], written.jobs[KEPT], rtol=1e-14)
    assert read.capacity == 4
    assert "e-" not in (tmp_path / "jobs.swf").read_text().partition("\n1 ")[2]


def test_evalys_has_a_row_for_each_set_of_nodes(results, tmp_path, capsys):
    assert export(results, "--format", "evalys", "--out", tmp_path / "jobs") == 0
    assert "never started are left out: 1" in capsys.readouterr().err
    assert (tmp_path / "jobs").read_text().replace(',"\'=run, 1",', ",w,").splitlines() == [
        "job_id,workload_name,submission_time,requested_number_of_resources,requested_time,success,"
        "starting_time,execution_time,finish_time,waiting_time,turnaround_time,stretch,"
        "allocated_resources,part",
        "0,w,0,2,-1,1,0,10,10,0,10,1,0 3,0",
        "0,w,10,4,-1,1,10,20,30,0,20,1,0-3,1",
        "2,w,6.5,3,20,0,30,20,50,23.5,43.5,2.175,1-3,0",
        "3,w,7,1,-1,1,50,0,50,43,43,,3,0",
    ]


def test_evalys_rows_add_up_to_each_jobs_node_seconds(tmp_path):
    application = model(phase(idle("40 / num_nodes"), iterations=6))
    jobs = [flexible(1 + n % 2, 3 + n % 5, application, submit=9 * n) for n in range(30)]
    run = simulate(jobs=jobs, nodes=8, scheduler="malleable_average", out=tmp_path)
    assert export(tmp_path, "--out", tmp_path / "jobs.csv") == 0
    rows = pd.read_csv(tmp_path / "jobs.csv", dtype={"allocated_resources": str})
    ranges = rows["allocated_resources"].str.split().explode().str.split("-")
    rows["size"] = ranges.map(lambda ends: int(ends[-1]) - int(ends[0]) + 1).groupby(level=0).sum()
    used = (rows["size"] * rows["execution_time"]).groupby(rows["job_id"]).sum()
    assert rows["part"].max() >= 2
    assert list(used) == pytest.approx(list(run.job_details["Node seconds"]))


def test_what_cannot_be_written_is_refused_and_nothing_is_lost(results, tmp_path, capsys):
    log = write_swf(tmp_path / "log.swf", [0, 1], 5)
    copy = shutil.copytree(results, tmp_path / "copy")
    (copy / "attempts.csv").unlink(missing_ok=True)
    (copy / "node_utilization.csv").write_text("Time,Node,State,Running jobs,Expected jobs\n")
    earlier = tmp_path / "earlier.csv"
    earlier.write_text("kept")
    cases = {
        "give --format": (results, tmp_path / "jobs.txt"),
        "is one of the inputs": (results, results / "job_statistics.csv"),
        "cannot be written": (results, earlier / "jobs.swf"),
        "evalys needs each job's nodes": (log, earlier),
        "has no node of it": (copy, earlier),
        "no such file": (tmp_path / "absent", earlier),
    }
    for message, (source, out) in cases.items():
        assert export(source, "--out", out) == 2
        assert message in capsys.readouterr().err
    assert earlier.read_text() == "kept"


@needs_shared
@pytest.mark.parametrize(
    "name",
    ["swf/CEA-Curie-2011-2.1-cln.first10000.swf.gz", "slurm/sacct/cirrus-2024q1.csv.gz"],
)
def test_a_real_log_keeps_its_jobs_and_dates(tmp_path, name):
    assert export(SHARED / "data" / name, "--out", tmp_path / "jobs.swf") == 0
    log, read = read_job_table(SHARED / "data" / name), read_job_table(tmp_path / "jobs.swf")
    kept = [*KEPT[1:], "user", "account", "queue"]
    pd.testing.assert_frame_equal(read.jobs[kept], log.jobs[kept])
    assert list(read.jobs["submit"] + read.epoch) == list(log.jobs["submit"] + log.epoch)
    assert (read.capacity, read.zone) == (log.capacity, log.zone)
