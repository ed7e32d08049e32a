"""The metrics, against cases worked by hand and against the engine's own figures."""

import re

import pytest
from support.inputs import (
    GPUS,
    ROOT,
    SHARED,
    flexible,
    idle,
    model,
    needs_shared,
    phase,
    platform_xml,
    rigid,
    timed,
)

from elastisim_py import InputError, simulate
from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.analysis.metrics import METRICS, metrics

# Submit, wait, run time, processors, status and user. Times count from 2024-01-01 00:00 UTC, which
# is 01:00 in Berlin.
JOBS = [(0, 0, 100, 2, 1, 1), (10, 90, 5, 4, 0, 2), (50, 55, 95, 1, 1, 1), (100, 5, 20, 3, 1, 2)]
HEADER = "; MaxProcs: 4\n; UnixStartTime: 1704067200\n; TimeZoneString: Europe/Berlin\n"


def write_log(path, jobs=JOBS, header=HEADER):
    rows = (
        f"{n} {submit} {wait} {run} {size} -1 -1 {size} 200 -1 {status} {user} 1 -1 1 -1 -1 -1\n"
        for n, (submit, wait, run, size, status, user) in enumerate(jobs, 1)
    )
    path.write_text(header + "".join(rows))
    return read_job_table(path)


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "jobs.swf")


def test_metrics_of_a_log(log):
    slowdowns = [1, 95 / 10, 150 / 95, 25 / 20]
    one, two = (slowdowns[0] + slowdowns[2]) / 2, (slowdowns[1] + slowdowns[3]) / 2
    assert metrics(log) == pytest.approx(
        {
            "jobs": 4,
            "completed": 3,
            "failed": 1,
            "killed": None,
            "rejected": None,
            "unfinished": 0,
            "makespan": 200,
            "node_utilization": (200 + 20 + 95 + 60) / (4 * 200),
            "gpu_utilization": None,
            "mean_wait_time": 37.5,
            "median_wait_time": 30,
            "p95_wait_time": 55 + 0.85 * 35,
            "max_wait_time": 90,
            "mean_turnaround_time": 92.5,
            "median_turnaround_time": 97.5,
            "p95_turnaround_time": 100 + 0.85 * 50,
            "max_turnaround_time": 150,
            "mean_bounded_slowdown": sum(slowdowns) / 4,
            "median_bounded_slowdown": (1.25 + 150 / 95) / 2,
            "p95_bounded_slowdown": 0.15 * 150 / 95 + 0.85 * 9.5,
            "max_bounded_slowdown": 9.5,
            "mean_run_time": 55,
            "reconfigurations": 0,
            "resize_time": 0,
            "resize_share": 0,
            "user_fairness": (one + two) ** 2 / (2 * (one**2 + two**2)),
        }
    )


@pytest.mark.parametrize(
    "window",
    [
        "30..90",
        " 30s .. 1.5min ",
        "30%..90%",
        "+30..-10",
        "2024-01-01T01:00:30..2024-01-01 01:01:30",
        "2024-01-01T00:00:30Z..1 Jan 2024 01:01:30",
    ],
)
def test_a_window_counts_its_jobs_and_all_work_done_in_it(log, window):
    found = metrics(log, window)
    assert (found["jobs"], found["mean_wait_time"], found["makespan"]) == (1, 55, 150)
    assert found["node_utilization"] == pytest.approx(0.5)  # the first job, from before the window


def test_the_ends_of_a_window(log):
    windows = ["10..100", "10..", "..100%", "..", "-1..", "500.."]
    assert [metrics(log, window)["jobs"] for window in windows] == [2, 3, 4, 4, 1, 0]
    assert metrics(log, "..100%")["node_utilization"] == pytest.approx(0.5)
    assert metrics(log, "..1w") == metrics(log)


def test_a_figure_of_nothing_is_none(log):
    found = metrics(log, "500..600")
    assert {key for key, value in found.items() if value} == set()
    assert found["mean_wait_time"] is found["node_utilization"] is found["makespan"] is None


@pytest.mark.parametrize(
    "window",
    [
        "5",
        "1..2..3",
        "1...2",
        "9..3",
        "3..3",
        "90%..10%",
        "..150%",
        "a..b",
        "1,5..",
        "nan..",
        "--5..",
    ],
)
def test_a_bad_window_is_refused(log, window):
    with pytest.raises(InputError, match=r"^window: "):
        metrics(log, window)


def test_a_log_counts_its_timeouts_its_running_jobs_and_the_rows_left_out(tmp_path):
    path = tmp_path / "sacct.txt"
    path.write_text(
        "JobID|Submit|Start|End|NNodes|State\n"
        "1|2024-01-01T00:00:00|2024-01-01T00:01:00|2024-01-01T01:01:00|1|TIMEOUT\n"
        "2|2024-01-01T00:00:00|None|2024-01-01T00:05:00|1|CANCELLED by 7\n"
        "3|2024-01-01T00:00:00|2024-01-01T00:01:00|2024-01-01T01:01:00|1|RUNNING\n"
    )
    log = read_job_table(path)
    assert [metrics(log)[key] for key in ("jobs", "killed", "failed", "unfinished")] == [2, 1, 0, 1]
    assert re.fullmatch(r"rows of the log that count in no figure: .*start.* \(1\)", log.notes[-1])


def test_what_a_log_does_not_say_is_none(tmp_path):
    log = write_log(tmp_path / "bare.swf", [(0, -1, 100, 2, -1, -1)], "; MaxProcs: 4\n")
    found = metrics(log)
    assert found["mean_wait_time"] is found["user_fairness"] is found["completed"] is None
    assert found["node_utilization"] == 0.5
    with pytest.raises(InputError, match="has no dates"):
        metrics(log, "2024-01-01..")


def test_resizes_their_cost_and_gpus(run, tmp_path):
    def grow(jobs, nodes, system):
        for job in jobs:
            if job.state.name == "PENDING":
                job.assign(nodes[:1])
                job.assign_num_gpus_per_node(2)
            elif len(job.assigned_nodes) == 1:
                job.assign(nodes[1:3])

    application = model(phase(idle(10), iterations=2), on_reconfiguration=phase(idle(5)))
    job = flexible(1, 3, application, num_gpus_per_node_min=2, num_gpus_per_node_max=2)
    machine = platform_xml(props=GPUS)
    run([job], machine, grow, out=tmp_path / "run", schedule_on_scheduling_point=True)
    table = read_job_table(tmp_path / "run")
    found = metrics(table)
    assert (found["reconfigurations"], found["resize_time"], found["resize_share"]) == (1, 5, 0.2)
    assert found["node_utilization"] == pytest.approx((10 + 3 * 15) / (4 * 25))
    assert found["gpu_utilization"] == pytest.approx(2 * (10 + 3 * 15) / (16 * 25))
    assert metrics(table, "5..15")["node_utilization"] == pytest.approx((5 + 3 * 5) / 40)
    assert metrics(table, "5..15")["gpu_utilization"] == pytest.approx((5 + 3 * 5) / 80)


def test_a_shared_node_counts_once(run, tmp_path):
    def share(jobs, nodes, system):
        for job in jobs:
            if job.state.name == "PENDING":
                job.assign(nodes[:2])

    run([timed(2, 10), timed(2, 10, 5)], None, share, tmp_path / "run", allow_oversubscription=True)
    assert metrics(read_job_table(tmp_path / "run"))["node_utilization"] == 0.5


def test_killed_and_rejected_jobs_agree_with_the_summary(run, tmp_path):
    jobs = [
        timed(4, 30),
        rigid(2, model(idle(50)), 1, walltime=20),
        timed(1, 500, 2),
        timed(3, 5, 3),
    ]
    partitions = [{"name": "all", "max_walltime": 100}]
    summary = run(jobs, out=tmp_path / "run", partitions=partitions).summary["metrics"]
    found = metrics(read_job_table(tmp_path / "run"))
    assert (found["killed"], found["rejected"], found["mean_wait_time"]) == (1, 1, (29 + 47) / 3)
    del summary["invocations"]
    assert {key: found[key] for key in summary} == pytest.approx(summary)


def test_results_of_version_1():
    table = read_job_table(ROOT / "tests/stored/version_1/results")
    assert table.jobs["size"].tolist()[:2] == [1, 1]
    assert table.jobs["node_seconds"].tolist()[:2] == [17, 6]
    found = metrics(table)
    assert found["node_utilization"] == pytest.approx(23 / 52)
    assert (found["reconfigurations"], found["resize_time"], found["rejected"]) == (1, None, 1)


def test_each_metric_is_documented():
    text = (ROOT / "docs/metrics.md").read_text()
    assert [key for key in METRICS if f"`{key}`" not in text] == []


@needs_shared
def test_utilization_of_a_real_log():
    """The Parallel Workloads Archive lists the NASA iPSC/860 with 46.6%."""
    log = read_job_table(SHARED / "data/swf/NASA-iPSC-1993-3.1-cln.swf.gz")
    assert metrics(log)["node_utilization"] == pytest.approx(0.466, abs=5e-4)


def test_a_log_of_gpus_and_its_replay_agree(tmp_path):
    path = tmp_path / "jobs.csv"
    path.write_text("job_id,submit_time,duration,num_gpus\n1,0,100,2\n2,50,150,4\n")
    simulate(jobs=path, nodes=8, scheduler="fcfs", out=tmp_path / "run")
    run = read_job_table(tmp_path / "run")
    assert metrics(run)["gpu_utilization"] == pytest.approx((200 + 600) / (8 * 200))
    assert run.jobs["gpu_seconds"].tolist() == read_job_table(path).jobs["gpu_seconds"].tolist()
    assert run.jobs["limit"].isna().all()
