"""The results of runs with pre-emption, checkpoints and failures, against closed forms."""

import csv
import json
import random

import pandas as pd
import pytest
from support.inputs import known, platform_xml

from elastisim_py import SimulationError, plot, read_results, read_sweep, simulate
from elastisim_py.analysis.export import export
from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.analysis.metrics import INTERRUPTION_METRICS, metrics
from elastisim_py.analysis.policy_change.job_by_job import match_jobs
from elastisim_py.analysis.report import write_report
from elastisim_py.analysis.report.interruptions import marks_of
from elastisim_py.analysis.report.nodes import held_lanes
from elastisim_py.analysis.report.over_time import queue_lengths
from elastisim_py.analysis.sweeps.wording import caveats
from elastisim_py.cli import main
from elastisim_py.cli.printing import print_summary
from elastisim_py.formats.logs import LogOptions

GIB = 2**30
NEW_TABLES = {"interruptions", "job_progress", "node_outages"}
CHECKPOINT = {"interval": 30, "cost": 5, "restart": 10}


def job(nodes, seconds, submit=0, priority=0, **more):
    return known(nodes, seconds, submit, walltime=1000, attributes={"priority": priority}, **more)


# The second takes one of the first's nodes from 50 s to 70 s.
TWO_JOBS = [job(2, 100), job(1, 20, 50, priority=1)]
SAVING = [job(2, 100, checkpoint=CHECKPOINT), TWO_JOBS[1]]


@pytest.fixture
def run(tmp_path):
    """`outages` are rows of a trace: node, start, end and state."""

    def run(jobs, mode=None, outages=(), nodes=2, out="out", scheduler="easy", **settings):
        platform = tmp_path / "platform.xml"
        platform.write_text(platform_xml(nodes, {"memory": "8GiB"}, core=4))
        if outages:
            trace = tmp_path / "trace.csv"
            trace.write_text("\n".join(["node,start,end,state", *outages]))
            settings["failures"] = {"trace": str(trace)}
        if mode:
            scheduler = f"easy:preempt=priority,preempt_mode={mode}"
        folder = tmp_path / out
        results = simulate(
            jobs=jobs, platform=platform, scheduler=scheduler, settings=settings, out=folder
        )
        return results, read_job_table(folder)

    return run


def assert_figures(results, table, **expected):
    """The run's own sums, and the analysis of its tables, must both give them."""
    for figures in (results.summary["metrics"], metrics(table), metrics(table, "0..")):
        assert {key: figures[key] for key in expected} == pytest.approx(expected)


def rows(table):
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


def comparison_of(tmp_path, *names):
    return write_report([tmp_path / name for name in names], tmp_path / "report.html").comparison


def test_an_undisturbed_run_has_zeros_and_no_further_tables(run, tmp_path):
    run(TWO_JOBS, "requeue")
    results, table = run(TWO_JOBS)
    zeros = dict.fromkeys(INTERRUPTION_METRICS.keys() - {"goodput"}, 0)
    assert_figures(results, table, goodput=220 / 240, failed=0, **zeros)
    files = {path.stem for path in (tmp_path / "out").iterdir()}
    assert files == {*results.tables, "summary"} and not files & NEW_TABLES
    comparison_of(tmp_path, "out")
    assert "Goodput" not in (tmp_path / "report.html").read_text()


def test_a_suspension_is_neither_wait_nor_run_time(run, tmp_path):
    results, table = run(TWO_JOBS, "suspend")
    assert rows(results.interruptions) == [[0, 1, 50, 70, "suspended", ""]]
    assert rows(results.job_progress) == [[0, 100, 1, 0, 0, 0, 0, 0]]
    times = {"mean_wait_time": 0, "mean_run_time": 60, "mean_turnaround_time": 70}
    use = {"node_utilization": 220 / 240, "goodput": 220 / 240}
    assert_figures(results, table, preemptions=1, mean_interrupted_time=10, **times, **use)
    assert metrics(table)["max_bounded_slowdown"] == 1.2
    assert metrics(table, "50..70")["node_utilization"] == 0.5
    queue = queue_lengths(comparison_of(tmp_path, "out"))[1][0]
    assert queue.to_dict() == {0: 0, 50: 1, 70: 0}


def test_a_requeue_loses_the_work_since_the_checkpoint(run, capsys):
    # It saves from 30 to 35 s, loses 15 s, restarts from 70 to 80 s, and has 70 + 2 x 5 s to go.
    results, table = run(SAVING, "requeue")
    assert rows(results.job_progress) == [[0, 140, 1, 0, 3, 30, 30, 20]]
    costs = {"lost_work": 30, "checkpoint_time": 30, "restart_time": 20}
    assert_figures(results, table, node_utilization=300 / 320, goodput=220 / 320, **costs)
    assert metrics(table)["max_bounded_slowdown"] == pytest.approx(1.6)
    assert metrics(table, "50..70")["goodput"] == 0.5
    print_summary(results.summary, "out", None)
    printed = " ".join(capsys.readouterr().out.split())
    assert "Pre-emptions 1 Goodput 68.8% lost work 30 node-s checkpoints 30 node-s" in printed
    assert "68.8%" in results._repr_html_()


def test_a_cancelled_job_loses_its_work(run):
    results, table = run(TWO_JOBS, "cancel")
    assert_figures(results, table, killed=1, preemptions=1, lost_work=100, goodput=20 / 140)
    assert metrics(table)["max_bounded_slowdown"] == 1


def test_failures_and_the_nodes_that_were_out_of_service(run, tmp_path):
    jobs = [job(1, 100), job(1, 100, on_failure="fail")]
    outages = ["n2,5,20,draining", "n2,20,1000,down", "n0,40,50,down", "n1,45,60,down"]
    results, table = run(jobs, outages=outages, nodes=3)
    assert list(results.job_statistics["Status"]) == ["completed", "failed"]
    assert rows(results.interruptions) == [[0, 1, 40, 50, "node_failure", ""]]
    assert rows(results.node_outages) == [
        ["n2", 5, 20, "draining"],
        ["n0", 40, 50, "down"],
        ["n1", 45, 60, "down"],
        ["n2", 20, None, "down"],
    ]
    counts = {"failed": 1, "killed": 0, "failures": 2, "node_failures": 3, "preemptions": 0}
    assert_figures(results, table, lost_work=85, goodput=100 / 450, **counts)
    assert metrics(table, "30..44")["node_failures"] == 1
    assert set(results.node_utilization["State"]) == {"free", "allocated"}

    side = comparison_of(tmp_path, "out").sides[0]
    marks = {
        kind.name: sorted(rows(kind.rows[["lane", "start", "end"]]))
        for kind in marks_of(side, *held_lanes(side))
    }
    assert marks == {
        "the node is down": [[0, 40, 50], [1, 45, 60], [2, 20, 150]],
        "the node is draining": [[2, 5, 20]],
        "a job loses a node": [[0, 0, 40], [1, 0, 45]],
    }
    page = (tmp_path / "report.html").read_text()
    assert "Not all completed: 1 failed." in page and "the goodput is 22.2%" in page
    plot([tmp_path / "out"], metric="schedule", out=tmp_path / "schedule.svg")


def test_a_run_that_could_have_outages_has_their_table(run):
    results, _ = run(TWO_JOBS, outages=["n0,5000,5001,down"])
    assert results.node_outages.empty


def test_a_suspended_job_keeps_its_memory_until_its_node_fails(run):
    jobs = [
        job(1, 100, resources={"cores": 4, "memory": 2 * GIB}),
        job(1, 20, 50, priority=1, resources={"cores": 2, "memory": GIB}),
    ]
    results, table = run(jobs, "suspend", nodes=1)
    assert json.loads(results.interruptions["Kept"][0]) == {"memory": 2 * GIB}
    memory = {"memory_utilization": (2 * 120 + 20) / 960, "memory_stranded": 5 * 20 / 960}
    assert_figures(results, table, cores_utilization=440 / 480, cores_stranded=40 / 480, **memory)

    # Both start again at 80 s, one after the other. What is down is not stranded.
    results, table = run(jobs, "suspend", ["n0,60,80,down"], nodes=1)
    own = results.interruptions.query("Job == 0")
    assert rows(own[["Start", "End", "Cause"]]) == [
        [50, 60, "suspended"],
        [60, 100, "node_failure"],
    ]
    memory = {"memory_utilization": (2 * 160 + 30) / 1600, "memory_stranded": (50 + 140) / 1600}
    assert_figures(results, table, cores_stranded=2 * 30 / 800, lost_work=60, **memory)


def test_a_run_that_stops_early_counts_the_interruptions_of_unfinished_jobs(run, tmp_path):
    with pytest.raises(SimulationError):
        run([job(2, 100), job(1, 10, 40)], outages=["n0,40,,down"], max_idle_invocations=5)
    results = read_results(tmp_path / "out")
    assert rows(results.interruptions) == [[0, 1, 40, None, "node_failure", ""]]
    assert metrics(read_job_table(tmp_path / "out"))["lost_work"] == 80
    comparison_of(tmp_path, "out")


def test_without_its_tables_a_run_does_not_seem_undisturbed(run, tmp_path):
    run(SAVING, "requeue")
    for name in ("attempts", "job_progress", "interruptions"):
        (tmp_path / "out" / f"{name}.csv").unlink()
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    kept = {name: file for name, file in summary["tables"].items() if name[:5] != "attem"}
    (tmp_path / "out/summary.json").write_text(json.dumps(summary | {"tables": kept}))
    side = comparison_of(tmp_path, "out").sides[0]
    assert side.metrics["goodput"] == pytest.approx(220 / 320)
    assert metrics(side.table, "0..100")["goodput"] is None
    assert "are not all here" in side.table.notes[0]


def test_exports(run, tmp_path):
    run(SAVING, "requeue")
    export(tmp_path / "out", LogOptions(), "swf", tmp_path / "jobs.swf")
    lines = (tmp_path / "jobs.swf").read_text().splitlines()
    assert {"; Preemption: Double", "; MaxJobs: 2", "; MaxRecords: 4"} <= set(lines)
    fields = [line.split() for line in lines if line[0] != ";"]
    assert [" ".join([*row[:5], row[10]]) for row in fields] == [
        "1 0 0 140 2 1",
        "1 0 0 50 2 2",
        "1 -1 20 90 2 3",
        "2 50 0 20 1 1",
    ]
    assert list(read_job_table(tmp_path / "jobs.swf").jobs["run_time"]) == [140, 20]

    export(tmp_path / "out", LogOptions(), "evalys", tmp_path / "jobs.csv")
    keys = ("job_id", "submission_time", "starting_time", "finish_time", "allocated_resources")
    with (tmp_path / "jobs.csv").open() as file:
        parts = [" ".join(row[key] for key in keys) for row in csv.DictReader(file)]
    assert parts == ["0 0 0 50 0-1", "0 50 70 160 0-1", "1 50 50 70 0"]


def test_job_by_job_the_turnaround_has_the_interruptions(run):
    _, before = run(TWO_JOBS, out="before")
    _, after = run(TWO_JOBS, "suspend", out="after")
    pairs = match_jobs(before, after).pairs
    assert rows(pairs[["wait_change", "turnaround_change"]]) == [[0, 20], [-50, -50]]


def test_a_sweep_has_no_gaps_and_warns_of_waits(tmp_path):
    (tmp_path / "jobs.json").write_text(json.dumps({"jobs": TWO_JOBS}))
    policies = ["easy", "easy:preempt=priority"]
    spec = {"jobs": "jobs.json", "nodes": 2, "vary": {"scheduler": policies}, "keep": []}
    (tmp_path / "sweep.json").write_text(json.dumps(spec))
    assert main(["sweep", str(tmp_path / "sweep.json"), "--out", str(tmp_path / "study")]) == 0
    sweep = read_sweep(tmp_path / "study")
    figures = sweep.runs[["preemptions", "lost_work", "failed", "goodput"]].to_numpy().ravel()
    assert list(figures) == pytest.approx([0, 0, 0, 220 / 240, 1, 100, 0, 220 / 340])
    assert sweep.ranking("goodput")["scheduler"][0] == "easy"
    assert any("a wait ends at the first start" in text for text in caveats(sweep))


@pytest.mark.parametrize("seed", range(6))
def test_the_goodput_is_the_work_that_was_asked_for(run, tmp_path, seed):
    draw, jobs, work = random.Random(seed), [], 0
    for submit in range(0, 600, 20):
        nodes, seconds = draw.randint(1, 3), draw.uniform(5, 90)
        more = {"checkpoint": CHECKPOINT} if draw.random() < 0.5 else {}
        if seed % 2:
            more["resources"] = {"cores": draw.randint(2, 4), "memory": draw.randint(1, 3) * GIB}
        jobs.append(job(nodes, seconds, submit, draw.randrange(3), **more))
        work += nodes * seconds
    mode = ("suspend", "requeue", "checkpoint")[seed // 2]
    results, table = run(jobs, mode, nodes=4, failures={"mtbf": 900, "repair": 30, "seed": seed})
    summary = results.summary["metrics"]
    assert summary["preemptions"] and summary["failures"] and summary["completed"] == len(jobs)
    share = work / results.job_details["Node seconds"].sum()
    assert summary["goodput"] == pytest.approx(summary["node_utilization"] * share)
    common = summary.keys() & metrics(table).keys()
    assert_figures(results, table, **{key: summary[key] for key in common})

    # Attempts and interruptions fill each job's time from its first start to its last end.
    periods = pd.concat([results.attempts, results.interruptions])
    lengths = (periods["End"] - periods["Start"]).groupby(periods["Job"]).sum()
    assert list(lengths) == pytest.approx(list(results.job_statistics["Makespan"]))
    export(tmp_path / "out", LogOptions(), "evalys", tmp_path / "jobs.csv")
    parts = pd.read_csv(tmp_path / "jobs.csv").groupby("job_id")["execution_time"].sum()
    assert list(parts) == pytest.approx(list(table.jobs["run_time"]))
    export(tmp_path / "out", LogOptions(), "swf", tmp_path / "jobs.swf")
    again = read_job_table(tmp_path / "jobs.swf").jobs
    assert list(again["run_time"]) == pytest.approx(list(table.jobs["run_time"]))
