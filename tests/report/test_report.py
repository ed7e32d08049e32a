"""`elastisim report` on each kind of input, judged by the data that its charts hold."""

import base64
import gzip
import html
import json
import re
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from support.inputs import (
    CASES,
    PFS_LINKS,
    ROOT,
    cpu,
    io,
    model,
    rigid,
    timed,
)
from support.processes import elastisim

from elastisim_py import InputError, SimulationError, simulate, sweep
from elastisim_py.analysis.pages import duration, ecdfs, number
from elastisim_py.analysis.report import nodes, over_time, write_report
from elastisim_py.formats.logs import LogOptions
from elastisim_py.formats.windows import Window

STORED = ROOT / "tests/stored/version_1/results"
# On two processors, first come first served would start these after 0, 90, 80 and 0 s.
LOG = """; MaxProcs: 2
; UnixStartTime: 1704067200
11 1000  5 100 2 -1 -1 2 100 -1 1 1 1 -1 1 -1 -1 -1
12 1010 95  50 1 -1 -1 1  50 -1 1 2 1 -1 1 -1 -1 -1
13 1020 99  30 1 -1 -1 1  30 -1 1 1 1 -1 1 -1 -1 -1
14 2000  1  10 2 -1 -1 2  10 -1 1 2 1 -1 1 -1 -1 -1
"""


def charts_in(path):
    """The data of each chart, by its title."""
    charts = {}
    for title, packed in re.findall(r'<h3>(.*?)</h3>.*?"text/plain">(.*?)<', path.read_text()):
        head, _, body = gzip.decompress(base64.b64decode(packed)).partition(b"\n")
        chart, data, stream = json.loads(head), {}, BytesIO(body)
        for column in chart["columns"]:
            is_new, planes = (
                np.frombuffer(stream.read(size), np.uint8)
                for size in (-(-chart["rows"] // 8), 8 * column["changes"])
            )
            places = np.unpackbits(is_new, count=chart["rows"], bitorder="little").cumsum() - 1
            values = pd.Series(planes.reshape(8, -1).T.copy().view("<f8").ravel()[places])
            texts = column["texts"]
            data[column["name"]] = values if texts is None else values.map(dict(enumerate(texts)))
        charts[html.unescape(title)] = pd.DataFrame(data)
    return charts


def rows(chart, *columns):
    return chart[list(columns) or chart.columns[-2:]].to_numpy().tolist()


@pytest.fixture
def charts(tmp_path):
    def charts(*inputs, window=None):
        write_report(inputs, tmp_path / "report.html", window and Window(window))
        return charts_in(tmp_path / "report.html")

    return charts


def test_the_charts_of_a_run(run, charts, tmp_path):
    work = model(cpu(10e9, name="solve"), io("pfs_write", 10e9, "root_only", name="save"))
    jobs = [rigid(4, work), timed(1, 10, 5), timed(2, 10, 10)]
    sensing = {"sensing": True, "sensing_interval": 4, "log_task_times": True}
    run(jobs, out=tmp_path / "run", **sensing, **PFS_LINKS)
    found = charts(tmp_path / "run")
    bars = rows(found["Nodes over time"], "Job", "Start (s)", "End (s)", "Node", "Lanes")
    assert bars == [[0, 0, 20, 0, 4], [1, 20, 30, 0, 1], [2, 20, 30, 1, 2]]
    assert rows(found["Utilization"]) == [[0, 100], [20, 75], [30, 75]]
    assert rows(found["Queue length"]) == [[0, 0], [5, 1], [10, 2], [20, 0], [30, 0]]
    assert rows(found["Distribution of waits"], "Wait (s)", "Share of jobs") == [
        [0, 1 / 3],
        [10, 2 / 3],
        [15, 1],
    ]
    assert dict(rows(found["CPU load"]))[8] == 100
    written = dict(rows(found["Writing to the file system"]))
    assert (written[8], written[12]) == pytest.approx((0, 1))
    assert dict(rows(found["Network load"]))[12] > 0
    assert "GPU load" not in found
    tasks = dict(rows(found["By task"], "Task", "Node time (node s)"))
    assert tasks == pytest.approx({"solve": 40, "save": 10, "(no named task)": 60})
    states = found["From submission to end"].set_index(["Job size (nodes)", "State"])
    assert states.loc["1"].squeeze().to_dict() == {"running": 10, "waiting": 15}


def test_a_window_cuts_the_charts(charts):
    found = charts(STORED, window="8..22")
    assert rows(found["Utilization"]) == [[8, 100], [11, 0], [20, 50], [22, 50]]
    assert rows(found["From submission to end"]) == [["running", 6], ["waiting", 0]]
    assert charts(STORED, window="12..15").keys() >= {"Utilization"}
    assert charts(STORED, window="100..200") == {}


def test_many_steps_become_means_with_the_same_area(charts, monkeypatch):
    monkeypatch.setattr(over_time, "MOST_STEPS", 2)
    steps = rows(charts(STORED)["Utilization (means over 13 s)"])
    assert np.allclose(steps, [[0, 100 * 17 / 26], [13, 100 * 6 / 26], [26, 100 * 6 / 26]])


def test_of_too_many_bars_each_job_keeps_its_largest(charts, monkeypatch, tmp_path):
    monkeypatch.setattr(nodes, "MOST_BARS", 2)
    assert rows(charts(STORED)["Nodes over time"], "Job", "End (s)") == [[0, 11], [1, 26]]
    assert (
        "2 of 2 jobs and 73.9%" in (tmp_path / "report.html").read_text()
    )  # 17 of 23 node seconds


def test_long_names_cannot_swell_the_page(run, charts, monkeypatch, tmp_path):
    monkeypatch.setattr(nodes, "MOST_BYTES", 20_000)
    rng = np.random.default_rng(1)
    run([timed(1, 1 + n, name=rng.bytes(1000).hex()) for n in range(40)], out=tmp_path / "run")
    shown = charts(tmp_path / "run")["Nodes over time"]["Job"].tolist()
    assert 8 < len(shown) < 15
    assert shown == list(range(40 - len(shown), 40))


def test_a_log_is_cut_like_the_replay_of_its_window(tmp_path):
    log = tmp_path / "jobs.swf"
    log.write_text(LOG)
    simulate(jobs=log, scheduler="fcfs", workload={"window": "2024-01-01T00:16:55.."}, out=tmp_path)
    run, real = write_report([tmp_path, log], tmp_path / "x.html").comparison.sides
    assert real.jobs["submit"].tolist() == run.jobs["submit"].tolist() == [0, 0, 5, 985]
    assert real.jobs["wait"].tolist() == run.jobs["recorded_wait"].tolist() == [0, 90, 99, 1]
    assert real.jobs["run_time"].tolist() == [90, 50, 30, 10]


def test_runs_of_one_name_are_told_apart(run, charts, tmp_path):
    for policy in ("fcfs", "easy"):
        jobs = [timed(3, 10), timed(4, 10, 1), timed(1, 5, 2)]
        run(jobs, scheduler=policy, out=tmp_path / policy / "results")
    found = charts(tmp_path / "fcfs/results", tmp_path / "easy/results")
    longest = found["Distribution of waits"].groupby("Source")["Wait (s)"].max()
    assert longest.to_dict() == {"fcfs/results": 18, "easy/results": 9}
    assert "Nodes over time: easy/results" in found


def test_a_replay_beside_its_log(tmp_path):
    (tmp_path / "jobs.swf").write_text(LOG)
    simulate(jobs=tmp_path / "jobs.swf", scheduler="fcfs", out=tmp_path / "run")
    (tmp_path / "jobs.swf").write_text(LOG + LOG.splitlines()[-1].replace("14 2000", "15 9000"))
    done = elastisim("report", "run", "jobs.swf", "--json", cwd=tmp_path)
    run, log = json.loads(done.stdout)["inputs"]
    assert [side["metrics"]["mean_wait_time"] for side in (run, log)] == [42.5, 50]
    assert "only the 4 of its 5 jobs" in done.stderr
    found = charts_in(tmp_path / "report.html")
    pairs = [["11", 5, 0], ["12", 95, 90], ["13", 99, 80], ["14", 1, 0]]
    assert found["Job by job: run"].to_numpy().tolist() == pairs
    simulated, real = (
        found[f"Cores over time: {name}"]["Start (s)"] for name in ("run", "jobs.swf")
    )
    assert (real - simulated).tolist() == [5, 5, 19, 1]


def test_a_log_without_a_machine_borrows_that_of_its_replay(tmp_path):
    log = tmp_path / "jobs.csv"
    log.write_text("id,submit,wait,run_time,nodes,cores\n1,0,0,9,1,4\n2,2,0,8,2,8\n3,5,0,5,1,4\n")
    simulate(jobs=log, nodes=5, scheduler="fcfs", workload={"unit": "node"}, out=tmp_path / "run")

    def beside(unit):
        inputs = [tmp_path / "run", log]
        return write_report(inputs, tmp_path / "x.html", None, LogOptions(unit=unit))[0].sides[1]

    assert beside("node").metrics["node_utilization"] == pytest.approx((9 + 16 + 5) / 50)
    by_core = beside("core")
    assert by_core.metrics["node_utilization"] is None
    assert by_core.table.notes[-1].endswith("give --unit node")


def test_a_log_of_dates_counts_from_its_first_submission(charts, tmp_path):
    log = tmp_path / "jobs.csv"
    jobs = "1,2024-03-01T08:00:00,0,10,1\n2,2024-03-01T08:00:30,5,10,1\n"
    log.write_text(f"id,submit,wait,run_time,nodes\n{jobs}")
    assert charts(log)["Nodes over time"]["Start (s)"].tolist() == [0, 35]
    for window in ("20..", "2024-03-01T08:00:20.."):
        assert charts(log, window=window)["Nodes over time"]["Start (s)"].tolist() == [35]


def test_a_sweep_is_drawn(tmp_path):
    spec = {"jobs": [timed(2, 10), timed(2, 10)], "scheduler": "fcfs", "vary": {"nodes": [2, 4]}}
    sweep(spec, tmp_path / "sweep", workers=1)
    report = write_report([tmp_path / "sweep"], tmp_path / "x.html")
    table = json.loads(json.dumps(report.as_json(), allow_nan=False))["sweeps"][0]["table"]
    assert [row["mean"] for row in table if row["metric"] == "makespan"] == [20, 10]
    assert any(title.startswith("Makespan") for title in charts_in(tmp_path / "x.html"))
    with pytest.raises(InputError, match="metrics_window"):
        write_report([tmp_path / "sweep"], tmp_path / "x.html", Window("1.."))


def test_a_run_that_stopped_early_says_so(run, charts, tmp_path):
    def start_the_first(jobs, nodes, system):
        for job in jobs:
            if job.identifier == 0 and job.state.name == "PENDING":
                job.assign(nodes[0])

    with pytest.raises(SimulationError):
        run([timed(1, 10), timed(1, 10)], scheduler=start_the_first, out=tmp_path / "run")
    (side,) = write_report([tmp_path / "run"], tmp_path / "x.html").comparison.sides
    assert [side.metrics[key] for key in ("jobs", "unfinished", "node_utilization")] == [2, 1, 0.25]
    headline, _ = (tmp_path / "x.html").read_text().split(">Over time<")
    for text in ("stopped early", "leave out unfinished jobs (1)", "Unfinished jobs"):
        assert text in headline


@pytest.mark.parametrize("jobs", [[], [timed(1, 500)]], ids=["none", "rejected"])
def test_a_run_in_which_nothing_ran(run, charts, tmp_path, jobs):
    run(jobs, out=tmp_path / "run", partitions=[{"name": "all", "max_walltime": 100}])
    assert charts(tmp_path / "run") == {}
    assert "Nodes over time: results" in charts(tmp_path / "run", STORED)


def test_the_command_prints_the_headline_and_repeats_its_bytes(tmp_path):
    done = elastisim("report", STORED, "--out", "pages/one.html", cwd=tmp_path)
    assert re.search(r"Node utilization +44.2%\n", done.stdout)
    write_report([STORED], tmp_path / "two.html")
    assert (tmp_path / "pages/one.html").read_bytes() == (tmp_path / "two.html").read_bytes()


def test_bad_input_costs_no_file(tmp_path):
    for name in ("old.html", "jobs.swf"):
        (tmp_path / name).write_text(LOG)
    for inputs, out, message in [
        ([tmp_path / "absent"], "old.html", "there is no such file"),
        ([STORED.parent], "old.html", "try .*results"),
        ([STORED], "jobs.swf", "exists and is no page"),
        ([STORED], "jobs.swf/page.html", "cannot be written"),
    ]:
        with pytest.raises(InputError, match=message):
            write_report(inputs, tmp_path / out)
    assert [path.read_text() for path in tmp_path.iterdir()] == [LOG, LOG]


def test_results_of_elastisim_with_sensing(charts):
    folder = CASES / "sensing/expected"
    found = charts(folder)
    cpus = pd.read_csv(folder / "cpu_utilization.csv.gz", index_col="Time")
    assert found["CPU load"].iloc[:, -1].max() == pytest.approx(100 * cpus.mean(axis=1).max())
    assert found.keys() >= {"Nodes over time", "GPU load", "Network load", "By task"}


def test_a_thinned_ecdf_is_exact_at_its_points():
    values = pd.Series(np.random.default_rng(1).lognormal(size=20_000).round(3))
    points = ecdfs(pd.DataFrame({"x": values}), "x").data
    assert 500 < len(points) <= 1001
    assert points["Share of jobs"].tolist() == [(values <= x).mean() for x in points["x"]]
    assert points["x"].iloc[[0, -1]].tolist() == [values.min(), values.max()]


def test_an_ecdf_of_zeros_is_still_a_line():
    data = pd.DataFrame({"x": [0, 0, 2, 8], "policy": ["b", "b", "a", "a"]})
    b, a = ecdfs(data, "x", by="policy", log_x=True).figure.data
    assert (b.name, b.x, b.y) == ("b", (2, 8), (1, 1))
    assert (a.x, a.y) == ((2, 2, 8, 8), (0, 0.5, 1, 1))


def test_quantities():
    assert [number(v) for v in (0.123456, 999.99, 123456.7)] == ["0.1235", "1000", "123,457"]
    assert [duration(v) for v in (0, 2e-5, 150, 5400, 864000)] == [
        *("0 s", "20 µs", "150 s", "90 min", "10 d")
    ]
