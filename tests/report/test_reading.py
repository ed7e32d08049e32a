"""What readers come to a page for, done in Chromium."""

import io
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support.browser import eventually
from support.inputs import ROOT, SHARED, needs_shared
from support.logs_with_waits import write_swf
from support.sweeps import sweep_of

from elastisim_py import simulate
from elastisim_py.analysis.report import write_report
from elastisim_py.cli import main

KTH = SHARED / "data/swf/KTH-SP2-1996-2.1-cln.swf.gz"


def saved_table(chart):
    return pd.read_csv(io.StringIO(chart.save("csv")))


@pytest.fixture(scope="module")
def malleable_report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("malleable")
    simulate(ROOT / "examples/malleable/configuration.yaml", out=folder / "run")
    write_report([folder / "run"], folder / "report.html")
    return folder / "report.html"


@pytest.fixture
def timeline(browser, malleable_report):
    """The chart of nodes, and its bars with their middles."""
    if browser.driver.current_url != malleable_report.as_uri():
        browser.open(malleable_report)
    chart = browser.chart("Nodes over time")
    bars = saved_table(chart).rename(columns={"Start (s)": "start", "End (s)": "end"})
    middles = {"x": (bars["start"] + bars["end"]) / 7200, "y": bars["Node"] + bars["Lanes"] // 2}
    return chart, bars.assign(**middles).query("end - start > 40")


def test_hovering_tells_a_jobs_size_and_its_history(timeline, malleable_report):
    chart, bars = timeline
    resizes = pd.read_csv(malleable_report.parent / "run/resizes.csv").query("Job == 6")
    own = bars.query("Job == 6")
    sizes_told = set()
    for bar in own.itertuples():
        size = [8, *resizes["To"][resizes["Time"] <= bar.x * 3600]][-1]
        assert f"Size here: {size}\nSizes: 8, 26, 18, 10, 18\n" in chart.hover(bar.x, bar.y)
        if size > bar.Lanes:  # the times are then those of only some of its nodes
            nodes = f"on node{bar.Node} to node{bar.Node + bar.Lanes - 1}"
            assert chart.hover(bar.x, bar.y).endswith(nodes)
        sizes_told.add(size)
    assert len(sizes_told) > 1


def test_all_bars_of_the_job_light_up(timeline):
    chart, bars = timeline
    own = bars.query("Job == 6")
    chart.hover(*own[["x", "y"]].iloc[0].tolist())
    assert len(own) > 1
    assert [chart.is_dimmed(bar.x, bar.y) for bar in bars.itertuples()] == list(bars["Job"] != 6)


def test_neighbouring_jobs_differ_in_colour(timeline):
    chart, bars = timeline
    rows = [(bar, tuple(chart.color_at(bar.x, bar.y))) for bar in bars.itertuples()]
    touching = 0
    for (a, color), (b, other) in combinations(rows, 2):
        in_time = min(a.end, b.end) - max(a.start, b.start)
        in_lanes = min(a.Node + a.Lanes, b.Node + b.Lanes) - max(a.Node, b.Node)
        if a.Job != b.Job and min(in_time, in_lanes) == 0 < max(in_time, in_lanes):
            assert color != other
            touching += 1
    assert touching > 50


def test_lanes_are_in_natural_order(browser, tmp_path):
    """ElastiSim lists node10 before node2."""
    names = sorted(f"node{number}" for number in range(16))
    held = {name: "0" if int(name[4:]) < 8 else "none" for name in names}
    rows = [f"0,{name},allocated,{job},{job}" for name, job in held.items()]
    rows += [f"10,{name},free,none,none" for name in names]
    header = "Time,Node,State,Running jobs,Expected jobs"
    (tmp_path / "node_utilization.csv").write_text("\n".join([header, *rows, ""]))
    (tmp_path / "job_statistics.csv").write_text(
        "ID,Type,Submit Time,Start Time,End Time,Wait Time,Makespan,Turnaround Time,Status\n"
        "0,rigid,0,0,10,0,10,10,completed\n"
    )
    write_report([tmp_path], tmp_path / "report.html")
    browser.open(tmp_path / "report.html")
    chart = browser.chart("Nodes over time")
    assert chart.texts(".ytick text") == [f"node{number}" for number in range(16)]
    assert "Node: node0 to node7\n" in chart.hover(5, 3)
    assert chart.hover(5, 10) == ""


def test_a_year_opens_on_its_longest_queue(browser, tmp_path):
    submits = np.arange(8760) * 3600
    waits = np.where(abs(submits - 200 * 86400) < 36000, 50_000, 0)
    write_report([write_swf(tmp_path / "year.swf", submits, waits)], tmp_path / "report.html")
    browser.open(tmp_path / "report.html")
    chart = browser.chart("Cores over time")
    first, last = chart.x_range
    assert first < 200 < last <= first + 35
    chart.figure.find_element("css selector", "[data-whole]").click()
    eventually(lambda: chart.x_range == pytest.approx([0, 365], abs=0.1))


@pytest.fixture
def five_policies(browser, tmp_path):
    """Seeds differ by far more than policies do, and at each load, c is best by 2 to 8 min."""
    gaps = {"a": 8, "b": 2, "c": 0, "d": 4, "e": 6}
    waits = {
        (policy, load): [
            60 * (100 * load + level + gap * noise)
            for level, noise in ((0, 0.9), (40, 1), (80, 1.1))
        ]
        for policy, gap in gaps.items()
        for load in (1, 2)
    }
    axes = [["scheduler"], ["load"]]
    sweep = sweep_of(waits, {"scheduler": "a"}, axes, "mean_wait_time", killed=0, jobs=9)
    sweep.write_report(tmp_path / "report.html")
    browser.open(tmp_path / "report.html")
    yield browser
    assert browser.complaints() == []


def test_a_sweep_opens_with_its_ranking(five_policies):
    page = five_policies
    (answer,) = page.texts("noscript + .answer")
    # 4.303 * 0.2 / sqrt(3) = 0.497
    assert answer == (
        "Averaged over 2 settings of load, c has the lowest mean wait, 3.17 h. Over 3 seeds, the "
        "lead over all others is clear: the next, b, is 120 s behind (1.1%; 95% interval 90 to "
        "150 s)."
    )
    _, *rows = page.table()
    assert [row[1] for row in rows] == list("cbdea")
    assert [row[-1] for row in rows] == ["best", *["clearly worse"] * 4]
    assert page.run("return document.querySelector('table, figure').tagName") == "TABLE"
    assert page.texts("nav a") == page.texts("h2")
    assert all(title.startswith("Mean wait") for title in page.texts("h3"))


def test_a_sweeps_error_bars_stand_apart_and_tell_their_intervals(five_policies):
    chart = five_policies.chart("Mean wait, against the best")
    text = eventually(lambda: chart.hover(8, "a"))
    assert "Difference (min): 895% interval: 6.01 to 9.99" in text.replace("\n", "")
    chart = five_policies.chart("Mean wait")
    bars = chart.figure.find_elements("css selector", ".errorbar path")
    lefts = sorted(bar.rect["x"] for bar in bars)
    assert len(lefts) == 10
    assert min(np.diff(lefts)) > max(bar.rect["width"] for bar in bars)
    looks = five_policies.run(
        "return arguments[0].data.map((trace) => [trace.marker.symbol, trace.line.dash])",
        chart.plot,
    )
    assert [len(set(each)) for each in zip(*looks, strict=True)] == [5, 5]


def test_a_saved_chart_names_its_metric_and_baseline(five_policies):
    chart = five_policies.chart("Mean wait, against the baseline")
    rows = saved_table(chart)
    assert (set(rows["Metric"]), set(rows["Baseline"])) == ({"Mean wait"}, {"scheduler = a"})
    words = " ".join(ElementTree.fromstring(chart.save("svg")).itertext())
    assert "Mean wait, against the baseline" in words
    assert "Baseline: scheduler = a" in words


def test_the_pages_of_features_open_with_their_answers(browser, tmp_path):
    samples = [
        f"{3600 * hour},{job},n,{job},{use}" for job, use in enumerate((75, 25)) for hour in (0, 1)
    ]
    (tmp_path / "gpu.csv").write_text(
        "\n".join(["timestamp,job_id,node,gpu_id,gpu_utilization", *samples, ""])
    )
    (tmp_path / "fork.dot").write_text(
        'digraph { a [size="1e12"]; b [size="1e12"]; c [size="1e12"]; a -> b; a -> c }'
    )
    pages = [
        (
            ["gpu", tmp_path / "gpu.csv"],
            "report.html",
            "idle for 50% of that time. Job '1' wastes most: 75%",
            {"CV", "MAC", "ECDF"},
        ),
        (["scaling", "--times", "1:100,2:50"], "scaling.html", "Beyond 20 accelerators", {"Gamma"}),
        (
            ["graph", tmp_path / "fork.dot"],
            "graphs.html",
            "a speed-up of at most 1.5.",
            {"Critical path"},
        ),
    ]
    for words, name, answer, terms in pages:
        assert main(["analyze", *map(str, words), "--out", str(tmp_path / "out")]) == 0
        browser.open(tmp_path / "out" / name)
        assert answer in browser.texts("noscript + .answer")[0]
        assert terms <= set(browser.texts("dfn"))


@pytest.fixture
def compare(browser, tmp_path):
    """Replays a log twice, into folders of one name, and opens the analysis."""

    def compare(log, before, after):
        folders = [tmp_path / side / "results" for side in ("old", "new")]
        for folder, options in zip(folders, (before, after), strict=True):
            simulate(jobs=log, out=folder, **options)
        assert main(["analyze", "policy", *map(str, folders), "--out", str(tmp_path)]) == 0
        browser.open(tmp_path / "report.html")
        return browser.texts("noscript + .answer")[0]

    return compare


def write_log(path, jobs):
    """Each job is its submission, run time, cores and user."""
    lines = [
        f"{number} {submit} 0 {time} {cores} -1 -1 {cores} {time} -1 1 {user} 1 -1 1 -1 -1 -1\n"
        for number, (submit, time, cores, user) in enumerate(jobs, 1)
    ]
    path.write_text("; MaxProcs: 100\n" + "".join(lines))
    return path


def test_who_gains_and_who_loses(compare, browser, tmp_path):
    # One at a time. In order, they wait 0, 1, 5, 6 and 7 h; shortest first, 0, 4, 1, 2 and 3 h.
    hour = 3600
    jobs = [(0, hour, 60, 1), (1, 4 * hour, 100, 2), *[(1, hour, 60, 1)] * 3]
    policies = ({"scheduler": name} for name in ("easy", "easy:order=shortest_first"))
    answer = compare(write_log(tmp_path / "log.swf", jobs), *policies)
    assert answer == (
        "From easy on 100 cores to easy:order=shortest_first on 100 cores, the mean wait of the "
        "same jobs fell by 47%, from 3.8 h to 2 h. The longest wait fell from 7 h to 4 h."
    )
    assert browser.table("By size")[1:] == [
        ["60", "4", "4.5 h → 1.5 h", "-3 h"],
        ["100", "1", "60 min → 240 min", "+3 h"],
    ]
    assert [row[0] for row in browser.table("The users who gain most")] == ["User", "1"]
    assert [row[0] for row in browser.table("The users who lose most")] == ["User", "2"]
    assert browser.table("In the tail")[-1] == ["longest", "7 h → 4 h", "-3 h"]
    assert {"ECDF", "KS", "Geometry", "p-value"} <= set(browser.texts("dfn"))


@needs_shared
def test_shortest_first_on_kth_lengthens_the_tail(compare, browser):
    answer = compare(KTH, {"scheduler": "easy"}, {"scheduler": "easy:order=shortest_first"})
    assert "fell by 32%" in answer
    assert answer.endswith("But the longest wait rose from 69 h to 154 h.")
    sizes = browser.table("By size")[1:]
    assert [row[0] for row in sizes if row[-1].startswith("+")] == ["65-100"]


def test_a_steep_rise_is_given_as_a_factor(compare, tmp_path):
    # On 100 cores they wait 0, 0, 0, 0 and 10 min; on 25, 0, 10, 20, 30 and 40 min.
    machines = ({"scheduler": "easy", "nodes": cores} for cores in (100, 25))
    answer = compare(write_log(tmp_path / "log.swf", [(0, 600, 25, 1)] * 5), *machines)
    assert "rose by a factor of 10, from 2 min to 20 min" in answer


def test_a_smaller_machine_is_compared_job_by_job(compare, browser, tmp_path):
    # On 100 cores two run at once, and wait 0, 0, 10 and 10 min; on 64, 0, 10, 20 and 30 min.
    jobs = [*[(0, 600, 50, 1)] * 4, (5000, 60, 80, 1), (6000, 60, 90, 1)]
    machines = ({"scheduler": "easy", "nodes": cores} for cores in (100, 64))
    assert compare(write_log(tmp_path / "log.swf", jobs), *machines) == (
        "From easy on 100 cores to easy on 64 cores, the mean wait of the same jobs rose by 200%, "
        "from 5 min to 15 min. The longest wait rose from 10 min to 30 min. This leaves out 2 "
        "jobs of old/results that new/results does not have. Over all jobs of each run, the mean "
        "rose by 350%, from 3.3 min to 15 min."
    )
    assert browser.texts("h2")[0] == "Job by job"
    assert "No change in the waits" not in browser.texts("main")[0]
