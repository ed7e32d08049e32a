"""Energy in reports, figures and sweeps."""

import csv
import io
import subprocess
import sys

import pytest
from support.inputs import ROOT
from support.processes import elastisim

from elastisim_py import InputError, plot, read_sweep, simulate, sweep

HOUR = 3600
# Ann's job holds both nodes for the first hour, and Bob's one of them for the third.
LOG = "submit,run_time,nodes,user\n0,3600,2,ann\n7200,3600,1,bob\n"
POWER = {"idle": 1000, "busy": 3000, "off": 100, "cap": 7000}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """`awake` uses 6 + 2 + 4 kWh. `asleep` switches off at once, and uses 6 + 0.2 + 3.1 kWh."""
    folder = tmp_path_factory.mktemp("runs")
    (folder / "log.csv").write_text(LOG)
    (folder / "carbon.csv").write_text("time,gCO2e/kWh\n0,100\n3600,500\n7200,200\n10800,900\n")
    settings = {"power": POWER | {"carbon": str(folder / "carbon.csv")}}
    for name, policy in ("awake", "easy"), ("asleep", "easy:sleep=idle,idle_time=0"):
        simulate(
            jobs=folder / "log.csv", nodes=2, scheduler=policy, settings=settings, out=folder / name
        )
    simulate(jobs=folder / "log.csv", nodes=2, scheduler="easy", out=folder / "plain")
    return folder


def opened(browser, folder, *words):
    assert elastisim("report", *words, "--out", "page.html", cwd=folder).returncode == 0
    browser.open(folder / "page.html")
    assert not browser.complaints()
    return " ".join(browser.texts("p"))


def saved(browser, title, column, **where):
    rows = csv.DictReader(io.StringIO(browser.chart(title).save("csv")))
    return [float(row[column]) for row in rows if where.items() <= row.items()]


def test_the_report_on_a_run(runs, browser):
    assert "The nodes used 9.3 kWh, and 3.2% was idle." in opened(browser, runs, "asleep")
    assert saved(browser, "Power over time", "Power (kW)", Source="Drawn") == [6, 0.2, 3.1, 3.1]
    assert saved(browser, "Power over time", "Power (kW)", Source="Power cap") == [7, 7]
    carbon = saved(browser, "Carbon intensity", "Carbon intensity (g CO2e/kWh)")
    assert carbon == [100, 500, 200, 200]
    assert saved(browser, "Nodes that are off, boot or shut down", "Nodes") == [0, 2, 1, 1]
    assert saved(browser, "Energy by user", "Energy (kWh)") == pytest.approx([6, 3])
    assert browser.table("The 2 jobs that used most")[1][-3:] == ["6 kW", "6 kWh", "66.7%"]
    assert "the node is off" in browser.texts(".legendtext")


def test_runs_side_by_side_with_one_that_has_no_figures(runs, browser):
    text = opened(browser, runs, "awake", "plain", "asleep", "log.csv")
    assert "In awake, the nodes used 12 kWh, and 25% was idle." in text
    assert "In asleep, they used 22% less." in text
    assert saved(browser, "Power over time", "Power (kW)", Source="awake") == [6, 2, 4, 4]
    assert "Energy" not in opened(browser, runs, "plain") + " ".join(browser.texts("h2"))


def test_the_analysis_of_a_change_compares_the_energy(runs, browser):
    assert elastisim("analyze", "policy", "awake", "asleep", cwd=runs).returncode == 0
    browser.open(runs / "policy-analysis/report.html")
    rows = browser.table("Of each whole run, whatever the window")
    assert ["Energy", "12 kWh", "9.3 kWh"] in rows
    assert ["Emissions", "2.4 kg CO2e", "1.32 kg CO2e"] in rows


def test_the_figure_of_power(runs):
    power, carbon = plot([runs / "awake", runs / "asleep"], "power", window="0..2h").axes
    drawn = {line.get_label(): list(line.get_ydata()) for line in power.get_lines()}
    assert drawn == {"awake": [6, 2, 2], "asleep": [6, 0.2, 0.2], "Power cap": [7, 7]}
    assert [list(line.get_ydata()) for line in carbon.get_lines()] == [[100, 500, 500]]
    with pytest.raises(InputError, match="no run had power figures"):
        plot(runs / "plain", "power")


def test_a_series_is_not_drawn_beyond_its_end(tmp_path):
    (tmp_path / "log.csv").write_text("submit,run_time,nodes\n0,10800,1\n")
    (tmp_path / "price.csv").write_text("time,price per kWh\n0,0.2\n3600,-0.1\n")
    settings = {"power": POWER | {"price": str(tmp_path / "price.csv")}}
    simulate(jobs=tmp_path / "log.csv", nodes=1, settings=settings, out=tmp_path / "run")
    (line,) = plot(tmp_path / "run", "power").axes[1].get_lines()
    assert list(line.get_ydata()[:3]) == pytest.approx([0.2, -0.1, float("nan")], nan_ok=True)


def test_a_sweep_shows_energy_against_waiting(runs, tmp_path, browser):
    policies = {
        "awake": {"scheduler": "easy"},
        "soon": {"scheduler": "easy:sleep=idle,idle_time=0"},
        "late": {"scheduler": "easy:sleep=idle,idle_time=1800"},
    }
    spec = {"jobs": str(runs / "log.csv"), "nodes": 2, "vary": {"policy": policies}}
    sweep(spec | {"settings": {"power": POWER | {"boot_time": 360}}}, tmp_path / "study")
    # Against 12 kWh: 6 + 0.2 + (0.1 + 0.01 during the boot) + 3.1.
    assert (
        "the lowest case (soon) saves 22% against the case with the shortest wait (awake), and the "
        "mean wait goes from 0 s to 3 min"
    ) in opened(browser, tmp_path, "study")
    title = "Energy against the mean wait"
    assert saved(browser, title, "Energy (kWh)", Case="soon") == pytest.approx([9.41])
    rows = csv.DictReader(io.StringIO(browser.chart(title).save("csv")))
    assert [row["Case"] for row in rows if row["Unbeaten"].lower() == "false"] == ["late"]
    assert {"Idle energy", "Boots"} <= set(browser.texts("h3"))


def test_the_example_on_its_stand_in(tmp_path):
    script = ROOT / "examples/carbon_shifting/study.py"
    command = [sys.executable, script, "--out", tmp_path, "--seeds", "1", "--jobs", "6"]
    done = subprocess.run([*command, "--hours", "3"], capture_output=True, text=True, check=True)
    assert "a stand-in for a real one" in done.stdout
    page = (tmp_path / "report.html").read_text()
    assert "a stand-in for a real one" in page and "Emissions against the mean wait" in page
    runs = read_sweep(tmp_path).runs
    assert (runs["completed"] == 6).all()
    rigid = runs[runs["kind"] == "rigid"].set_index("delay (h)")
    assert rigid["emissions"][24] < rigid["emissions"][0]
    assert rigid["mean_wait_time"][24] > rigid["mean_wait_time"][0]
