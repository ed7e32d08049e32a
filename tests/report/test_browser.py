"""A report in Chromium: zoom, hover and saving, with names that look like code."""

import csv
import io
import math
from xml.etree import ElementTree

import pandas as pd
import pytest
from support.browser import eventually
from support.inputs import flexible, idle, model, phase, rigid

from elastisim_py import simulate
from elastisim_py.analysis.pages import Page, bars, heat_map, lines, scatter
from elastisim_py.analysis.report import write_report
from elastisim_py.formats.tables import text_cell

NAMES = [
    "<script>",
    "</script><script>document.title = 'ran'</script>",
    "<img src=x onerror=\"document.title = 'ran'\">",
    '<a href="page.html"><b>%{x} &amp; $x$</b></a>',
    '=1+1,"two"',
]
BLUE, INK = [0, 114, 178, 255], [36, 41, 47, 255]


@pytest.fixture(scope="module")
def report_file(tmp_path_factory):
    """Job 0 grows from node 0 to nodes 0 and 1 at 50 s. The others take turns on node 3."""

    def schedule(jobs, nodes, system):
        for job in jobs:
            if job.state.name == "PENDING":
                job.assign(nodes[3 if job.identifier else 0])
            elif job.identifier == 0 and system["time"] == 50:
                job.assign(nodes[1])

    jobs = [flexible(1, 2, model(phase(idle(50, name=NAMES[0]), iterations=2)), name="grows")]
    for index, name in enumerate(NAMES):
        application = model(idle(10, name=name))
        jobs.append(rigid(1, application, 20 * index, name=name, attributes={"user": name}))
    folder = tmp_path_factory.mktemp("<i>run")
    settings = {"schedule_on_scheduling_point": True, "log_task_times": True}
    simulate(jobs=jobs, nodes=4, scheduler=schedule, settings=settings, out=folder / "<i>run")
    write_report([folder / "<i>run"], folder / "report.html")
    return folder / "report.html"


@pytest.fixture
def report(browser, report_file):
    if browser.driver.current_url != report_file.as_uri():
        browser.open(report_file)
        assert browser.requests() == [report_file.as_uri()]
    yield browser
    assert (browser.requests(), browser.complaints()) == ([], [])
    assert browser.driver.title == "Report on <i>run"


def test_hovering_names_the_job(report):
    nodes = report.chart("Nodes over time")
    for index, name in enumerate(NAMES):
        assert nodes.hover(20 * index + 5, 3).startswith(f"Job: {index + 1}\nName: {name}\n")
    assert "Name: grows" in nodes.hover(75, 1)
    assert "From 50 s to 100 s" in nodes.hover(75, 1)
    assert nodes.hover(25, 1) == nodes.hover(15, 3) == ""


def test_a_resize_is_visible(report):
    nodes = report.chart("Nodes over time")
    assert [nodes.color_at(x, 1) for x in (25, 75)] == [[0, 0, 0, 0], BLUE]
    assert nodes.color_at(50, 0) == BLUE
    assert nodes.color_at(50, 1)[:3] == pytest.approx(INK[:3], abs=45)


def test_zooming_moves_the_bars_and_the_other_charts(report):
    nodes = report.chart("Nodes over time")
    nodes.drag((40, 0.8), (60, 3.3))
    assert nodes.x_range == pytest.approx([40, 60], abs=0.2)
    assert [nodes.color_at(x, 1) for x in (49, 51)] == [[0, 0, 0, 0], BLUE]
    assert NAMES[2] in nodes.hover(45, 3)
    assert report.chart("Utilization").x_range == nodes.x_range
    report.chart("Utilization").press("Reset axes")
    eventually(lambda: nodes.x_range == [0, 100])
    report.chart("Nodes over time").press("Reset axes")


def test_saving_as_csv(report):
    rows = list(csv.DictReader(io.StringIO(report.chart("Nodes over time").save("csv"))))
    assert [row["Name"] for row in rows] == ["grows", "grows", *NAMES[:-1], f"'{NAMES[-1]}"]
    assert [rows[1][key] for key in ("Node", "Start (s)", "End (s)")] == ["1", "50", "100"]
    saved = pd.read_csv(io.StringIO(report.chart("Utilization").save("csv")))
    held = saved.set_index("Time (s)")["Held by jobs (%)"]
    assert held[[0, 10, 50, 60]].tolist() == [50, 25, 50, 75]


def test_saving_as_svg(report):
    nodes = ElementTree.fromstring(report.chart("Nodes over time").save("svg"))
    assert "Time (s)" in nodes.itertext()
    paths = nodes.findall("{*}g[@class='bars']/{*}path")
    assert sum(path.get("d").count("M") for path in paths) == 7 + 1  # and the resize's stroke
    tasks = ElementTree.fromstring(report.chart("By task").save("svg"))
    assert set(NAMES) <= set(tasks.itertext())
    assert tasks.findall(".//{*}script") == tasks.findall(".//{*}a") == []


def test_text_stays_text_in_every_kind_of_chart(browser, tmp_path):
    name = NAMES[3]
    texts = [*NAMES, "-1", "''@a", "a\nb"]
    data = pd.DataFrame({"x": range(8), name: [0.1, 1e-300, math.nan, *[2**53] * 5], "by": texts})
    page = Page(name)
    page.table(data)
    page.chart("lines", *lines(data, "x", name, by="by"))
    data = data.assign(**{name: 1.0})[:5]
    page.chart("bars", *bars(data, "by", name))
    page.chart("scatter", *scatter(data, "x", name, label="by"))
    page.chart("map", *heat_map(data.set_index("by"), name))
    page.timeline("lanes", data.assign(start=0, end=9, lane=NAMES), lane_title=name, color_by="by")
    page.write(tmp_path / "page.html")
    browser.open(tmp_path / "page.html")

    assert browser.chart("lines").texts(".legendtext")[:5] == NAMES
    assert browser.chart("bars").texts(".xtick text") == NAMES
    for title in ("map", "lanes"):
        assert sorted(browser.chart(title).texts(".ytick text")) == sorted(NAMES)
    assert browser.chart("lanes").texts(".legendtext, .ytitle") == [*NAMES, name]
    assert eventually(lambda: browser.chart("scatter").hover(3, 1)) == f"{name}x: 3{name}: 1"
    assert eventually(lambda: browser.chart("lines").hover(3, 2**53)).count(name) == 2
    numbers = ["0.1", "1e-300", "", *[str(2**53)] * 5]
    rows = [f"{x},{numbers[x]},{text_cell(text)}\n" for x, text in enumerate(texts)]
    assert browser.chart("lines").save("csv") == f"x,{text_cell(name)},by\n" + "".join(rows)
    assert browser.run("return document.querySelectorAll('main img, main b, a[href]').length") == 0
    assert (browser.driver.title, browser.complaints()) == (name, [])
