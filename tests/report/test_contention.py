"""The report's section on contention, and the advice on jitter."""

import csv
import io

import pytest
from support.inputs import model, rigid
from support.processes import elastisim

from elastisim_py import simulate, sweep

# One link of 1 GB/s joins all nodes. Job 0 needs it for 100 s and job 1 for 28 s, so they share it
# for 56 s, each loses 28 s to the other, and the run ends at 128 s.
BACKBONE = """<platform version="4.1"><cluster id="c" prefix="n" radical="0-3" speed="1Tf"
    bw="10GBps" lat="0s" bb_bw="1GBps" bb_lat="0s"/></platform>"""


def sending(gigabytes):
    task = {"type": "cpu", "bytes": gigabytes * 1e9, "communication_pattern": "all_to_all"}
    return rigid(2, model(task))


def report_on(folder, jobs, browser):
    (folder / "p.xml").write_text(BACKBONE)
    settings = {"log_link_loads": True}
    simulate(jobs=jobs, platform=folder / "p.xml", settings=settings, out=folder / "run")
    assert elastisim("report", "run", "--out", "page.html", cwd=folder).returncode == 0
    browser.open(folder / "page.html")
    assert not browser.complaints()
    return " ".join(browser.texts("p"))


def test_the_report_says_who_was_slowed_and_where(tmp_path, browser):
    text = report_on(tmp_path, [sending(100), sending(28)], browser)
    # Under one switch they would take 5 and 1.4 s, and they ran for 128 and 56 s.
    assert "66.1% was lost to placement, and 30.4% was lost to other jobs" in text
    assert "c_backbone, carried 2 jobs, at a mean load of 100.0%" in text
    assert "`workload: {jitter: 0.001}`" in text
    assert browser.table("The busiest links")[1][-1] == "job 0 (78%) and job 1 (22%)"
    (title,) = [each for each in browser.texts("h3") if each.startswith("The busiest links")]
    links = browser.chart(title)
    assert "job 0: 50.0%job 1: 50.0%" in links.hover(21, "c_backbone")
    saved = csv.DictReader(io.StringIO(browser.chart("The lost time of each job").save("csv")))
    assert [float(row["Lost to other jobs (s)"]) for row in saved] == pytest.approx([28, 28])
    assert "The jobs on the busiest link" in "".join(
        p.extract_text() for p in browser.print_on_a4()
    )


def test_the_report_on_jobs_without_traffic_says_so(tmp_path, browser):
    text = report_on(
        tmp_path, [rigid(2, model({"type": "idle", "delay": 5, "pattern": "uniform"}))], browser
    )
    assert "No job lost time" in text and "No traffic crossed" in text
    assert "jitter" not in text


def test_a_contended_run_advises_jitter_whose_seeds_then_differ(tmp_path):
    (tmp_path / "log").write_text("submit,run_time,nodes\n" + "0,100,16\n" * 2)
    words = ["run", "--jobs", "log", "--nodes", "32", "--out", "run"]
    assert "--jitter" in elastisim(*words, "--io", "0.5", cwd=tmp_path).stderr
    assert "--jitter" not in elastisim(*words, "--io", "0.5", "--jitter", "1", cwd=tmp_path).stderr
    assert "--jitter" not in elastisim(*words, cwd=tmp_path).stderr

    spec = {"jobs": str(tmp_path / "log"), "nodes": 32, "seeds": 2}
    plain = sweep(spec | {"workload": {"io": 0.5}}, tmp_path / "plain")
    moved = sweep(spec | {"workload": {"io": 0.5, "jitter": 1}}, tmp_path / "moved")
    assert [study.runs["mean_run_time"].nunique() for study in (plain, moved)] == [1, 2]
    assert ["jitter" in "".join(study.notes) for study in (plain, moved)] == [True, False]
