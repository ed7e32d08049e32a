"""Power figures in platforms and settings, and series in files."""

import gzip
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from support.inputs import GPUS, SHARED, known, needs_shared, platform_xml, star_xml
from support.processes import elastisim

from elastisim_py import InputError, read_results, simulate
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.platform import read_platform
from elastisim_py.model.power import Pstate

KILOWATT = {"idle": 1000, "busy": 1000}  # so that an hour is a kWh
HOUR = 3600
LINK = 'bandwidth="1GBps"'


def power_of(props, **attributes):
    findings = Findings()
    platform = read_platform(platform_xml(1, props, **attributes), "p.xml", None, findings)
    findings.raise_errors()
    assert not platform.nodes[0].hardware.counts
    return platform.nodes[0].hardware.power


@pytest.mark.parametrize(
    ("name", "text", "cores", "watts"),
    [
        ("wattage_per_state", "100:120:200", 4, (100, 120, 200)),
        ("wattage_per_state", " 100 : 200 ", 4, (100, 100, 200)),
        ("watt_per_state", "100:140:200", 4, (100, 120, 200)),
        ("watt_per_state", "100:200", 4, (100, 100, 200)),
        ("watt_per_state", "100:140:200", 1, (100, 200, 200)),
    ],
)
def test_the_watts_of_a_host(name, text, cores, watts):
    assert power_of({name: text}, core=cores).pstates == (Pstate(1, *watts),)


def test_pstates_are_relative_to_the_hosts_own_and_sleep_states_are_none(run):
    watts = {"wattage_per_state": "90:150,95:200,93:170,9:9,80:110,70:120,1:1"}
    speeds = "1Gf,4Gf,2Gf,1e-9f,0.2f,0.01f,0f"
    host = (f'speed="{speeds}" pstate="2"', watts | {"sleep_pstates": "3:4:5"}, LINK)
    power = read_platform(star_xml([host]), "p.xml", None, Findings()).nodes[0].hardware.power
    assert [(each.frequency, each.busy) for each in power.pstates] == [
        (2, 200),
        (1, 170),
        (0.5, 150),
    ]
    assert (power.off, power.shutdown, power.shutdown_time) == (9, 110, 5)
    assert (power.boot, power.boot_time) == (120, 100)


@pytest.mark.parametrize(
    ("props", "message"),
    [
        ({"wattage_per_state": "100"}, "idle:busy or idle:epsilon:busy"),
        ({"wattage_per_state": "100:x"}, "expected watts"),
        ({"wattage_per_state": "1:2,3:4"}, "2 entries, but the host has 1 speed"),
        ({"wattage_per_state": "1:2", "wattage_off": "-1"}, "at least 0"),
        ({"wattage_per_state": "1:2", "sleep_pstates": "1:2"}, "expected three pstates"),
        ({"wattage_per_state": "1:2", "sleep_pstates": "1:2:3"}, "3 is not the index"),
        ({"boot_time": "fast"}, "expected seconds"),
        ({"sleep_pstates": "1:2:3"}, "needs the property 'wattage_per_state'"),
    ],
)
def test_a_wrong_property_stops_only_a_run_that_asks_for_energy(run, props, message):
    """Releases that counted no energy ran such platforms."""
    sound = 'speed="1Gf"', {"wattage_per_state": "1:2"}, LINK
    platform = star_xml([sound, ('speed="1Gf"', props, LINK)])
    summary = run([known(2, 1)], platform).summary
    assert "energy" not in summary["metrics"]
    warning = rf"xml:\d+: <prop .*warning: no energy is counted: .*{message}"
    assert re.search(warning, "\n".join(summary["notices"]))
    with pytest.raises(InputError, match=rf"xml:\d+: <prop .*{message}"):
        run([known(2, 1)], platform, power=KILOWATT)


def test_a_node_without_figures_is_named_unless_the_setting_completes_it(run):
    props = {"wattage_per_state": "10:20", "wattage_gpu_idle": 1, **GPUS}
    platform = star_xml([('speed="1Gf"', props, LINK), ('speed="1Gf"', GPUS, LINK)])
    with pytest.raises(InputError, match="other compute nodes have power figures, but not n1"):
        run([known(2, 1)], platform)
    results = run([known(2, 1)], platform, power={"idle": 100, "busy": 200, "gpu_idle": 10})
    assert results.summary["metrics"]["energy"] == 20 + 4 + 200 + 40


@pytest.mark.parametrize(
    ("power", "message"),
    [
        ({"idle": 100}, "give both 'idle' and 'busy'"),
        ({"idle": 100, "busy": 50}, "busy: it is below 'idle'"),
        ({"cap": 100}, "no node has power figures"),
        (KILOWATT | {"idel": 1}, "did you mean 'idle'"),
        (KILOWATT | {"pue": 0.5}, "pue: "),
        (KILOWATT | {"zone": "Mars"}, "zone: expected a time zone"),
        (KILOWATT | {"carbon": -1}, "carbon: expected a number of at least 0 or a file"),
        (KILOWATT | {"carbon": "none.csv"}, "none.csv"),
        (KILOWATT | {"cap": [{"time": 5, "watts": 1}]}, "first step must have the time 0"),
        (KILOWATT | {"cap": [{"time": 0, "watts": 1}] * 2}, "must rise"),
        (KILOWATT | {"frequencies": [{"frequency": 2400, "busy": 1}]}, "such as 0.8"),
    ],
)
def test_a_wrong_setting_is_named(run, power, message):
    with pytest.raises(InputError, match=message):
        run([known(1, 1)], power=power)


def test_a_wrong_recorded_power_is_named(run):
    with pytest.raises(InputError, match=r"jobs\[0\].attributes.watts_per_node"):
        run([known(1, 1, attributes={"watts_per_node": "much"})], power=KILOWATT)


def test_by_core_a_nodes_watts_are_divided(tmp_path):
    (tmp_path / "log.swf").write_text("; MaxProcs: 8\n1 0 0 10 2 -1 -1 2 10 -1 1 1 1 1 1 1 -1 -1\n")
    given = {"jobs": tmp_path / "log.swf", "settings": {"power.idle": 100, "power.busy": 300}}
    with pytest.raises(InputError, match=r"Give power\.cores_per_node"):
        simulate(**given)
    given["settings"]["power.cores_per_node"] = 4
    assert simulate(**given).summary["metrics"]["energy"] == 10 * (200 + 100)


@pytest.mark.parametrize(
    "log",
    [
        "; MaxNodes: 2\n; MaxProcs: 8\n1 0 0 10 4 -1 -1 4 10 -1 1 1 1 1 1 1 -1 -1\n",
        "JobID|Submit|Start|End|NNodes|AllocCPUS|State\n"
        "1|2024-03-01T02:00:00|2024-03-01T02:00:00|2024-03-01T02:00:10|1|4|COMPLETED\n",
    ],
    ids=["swf", "sacct"],
)
def test_a_log_may_tell_the_cores_of_a_node(tmp_path, log):
    (tmp_path / "log").write_text(log)
    made = elastisim("import", "log", "--nodes", 8, "--unit", "core", "--out", "in", cwd=tmp_path)
    assert made.returncode == 0, made.stderr
    settings = {"power.idle": 100, "power.busy": 300}
    for results in (
        simulate(jobs=tmp_path / "log", nodes=8, workload={"unit": "core"}, settings=settings),
        simulate(tmp_path / "in" / "configuration.yaml", settings=settings),
    ):
        assert results.summary["metrics"]["energy"] == 10 * (300 + 100)
        assert "a node has 4 cores" in "\n".join(results.summary["notices"])


@pytest.fixture
def measure(tmp_path):
    """The figures and notices of a kilowatt for some hours, with a text as one series."""

    def measure(key, text, hours=3, jobs=None, workload=None, **more):
        path = tmp_path / "series.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        power = KILOWATT | {key: path} | more
        jobs = jobs or [known(1, hours * HOUR)]
        summary = simulate(jobs=jobs, nodes=1, settings={"power": power}, workload=workload).summary
        return summary["metrics"], "\n".join(summary["notices"])

    return measure


def hourly(header, values, first="2024-03-01T00:00", form="%Y-%m-%d %H:%M"):
    times = (datetime.fromisoformat(first) + timedelta(hours=n) for n in range(len(values)))
    rows = [f"{time:{form}},{v}" for time, v in zip(times, values, strict=True) if v is not None]
    return "\n".join([header, *rows]) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        "time,carbon\n0,100\n3600,200\n7200,400\n",
        "0,100\n3600,200\n7200,400\n",
        "hour,intensity\n0,100\n1,200\n2,400\n",
        "time value\n0h 100\n60min 200\n2h 400\n",
        "time,kgCO2/kWh\n7200,0.4\n3600,0.2\n0,0.1\n",
        "\ufeffOur grid\r\n\r\nDATE;CO2 (kg/MWh)\r\n30.03.2024 00:00;100,0\r\n"
        "30.03.2024 01:00;200,0\r\n30.03.2024 02:00;400,0\r\n",
        gzip.compress(hourly("Datetime (UTC),g", [100, 200, 400]).encode(), mtime=0),
    ],
    ids=["plain", "no header", "hours", "units", "falling", "spreadsheet", "gzip"],
)
def test_a_series_as_people_save_it(measure, text):
    assert measure("carbon", text)[0]["emissions"] == pytest.approx(0.7)


def test_prices_may_be_negative_and_need_a_unit(measure):
    values = [50, -80, 10]
    assert measure("price", hourly("time,EUR/MWh", values))[0]["cost"] == pytest.approx(-0.02)
    plain = hourly("time,price", values)
    assert measure("price", plain, price_unit="kWh", pue=2)[0]["cost"] == pytest.approx(-40)
    with pytest.raises(InputError, match=r"Set power\.price_unit"):
        measure("price", plain)


def test_prices_as_entsoe_exports_them_on_the_day_that_lacks_an_hour(measure):
    lines = ['"MTU (CET/CEST)","Day-ahead Price [EUR/MWh]","Currency","BZN|DE-LU"']
    for hour, price in enumerate(["100", "-20", "", "30"]):
        period = f"26.03.2023 0{hour}:00 - 26.03.2023 0{hour + 1}:00"
        lines.append(f'"{period}","{price}","{price and "EUR"}"')
    metrics, notices = measure("price", "\n".join(lines), zone="Europe/Berlin")
    assert metrics["cost"] == pytest.approx(0.11)
    assert "gap" not in notices


def test_a_cap_in_a_file_holds_after_its_last_row(measure, tmp_path):
    def first(jobs, nodes, system):
        for job in system["cluster"].pending_jobs:
            job.assign(nodes)

    (tmp_path / "cap.csv").write_text("time,cap (kW)\n0,2\n100,0.5\n")
    power = KILOWATT | {"cap": tmp_path / "cap.csv"}
    results = simulate(jobs=[known(1, 1000)], nodes=1, scheduler=first, settings={"power": power})
    assert results.summary["metrics"]["time_above_cap"] == 900


def test_a_run_that_outlasts_its_series_gets_no_figure(measure):
    metrics, notices = measure("carbon", hourly("time,g", [1, 2]))
    assert metrics["emissions"] is None
    assert "power.carbon is known only up to 7,200 s" in notices


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        (hourly("time,g", [1, 2]), {"start": "2024-02-01"}, "it covers 2024-03-01 00:00 to"),
        (hourly("time,g", [1, 2]), {"start": 20240301}, "may be a date or seconds"),
        (hourly("time,g", [1, 2]), {"start": "2h"}, "it covers"),
        (hourly("time,g", [1, 2]), {"start": "2024-03-01T00:00Z"}, "time zone is unclear"),
        (hourly("time,a,b", ["1,2"] * 3), {}, "set power.carbon_column to one of 'a', 'b'"),
        (hourly("time,g", [1, -2]), {}, "series.csv:3: g is '-2'"),
        ("time,g\n0,1\n5,x\n", {}, "series.csv:3: g is 'x', not a number"),
        ("time,g\n0,1\n5,1\n5,2\n", {}, "series.csv:4: .* the times must rise"),
        ("date,g\n45364.5,1\n45365,2\n", {}, "looks like a spreadsheet's day"),
        ("time,g\n", {}, "series.csv: expected rows"),
        ("just words", {}, "series.csv"),
    ],
)
def test_a_series_that_cannot_serve_is_refused(measure, text, more, message):
    with pytest.raises(InputError, match=message):
        measure("carbon", text, **more)


def test_a_short_gap_is_bridged_and_a_long_one_ends_the_series(measure):
    metrics, notices = measure("carbon", hourly("time,g", [100, None, *[300] * 20]))
    assert metrics["emissions"] == pytest.approx(0.5)
    assert "1 gap of up to 1 h, the first at 2024-03-01 01:00" in notices
    text = hourly("time,g", [100, 100, *[None] * 30, *[300] * 20])
    assert measure("carbon", text)[0]["emissions"] is None


def test_a_log_is_aligned_by_its_dates(measure, tmp_path):
    log = tmp_path / "sacct.txt"
    log.write_text(
        "JobID|Submit|Start|End|NNodes|State\n"
        "1|2024-03-01T02:00:00|2024-03-01T02:00:00|2024-03-01T03:00:00|1|COMPLETED\n"
    )
    values, berlin = [100, 200, 400, 800], {"timezone": "Europe/Berlin"}
    in_utc, unclear = hourly("Time (UTC),g", values), hourly("time,g", values)
    assert measure("carbon", in_utc, jobs=log, workload=berlin)[0]["emissions"] == 0.2
    metrics, notices = measure("carbon", in_utc, jobs=log)
    assert metrics["emissions"] == 0.4
    assert "it names no time zone" in notices
    with pytest.raises(InputError, match="the time zone of its dates is unclear"):
        measure("carbon", unclear, jobs=log)
    metrics, _ = measure("carbon", unclear, jobs=log, workload=berlin, zone="Europe/Berlin")
    assert metrics["emissions"] == 0.4


def test_the_hour_that_the_clocks_repeat_counts_twice(measure):
    rows = [f"2024-10-27 0{hour}:00,{n + 1}000" for n, hour in enumerate([1, 2, 2, 3])]
    text = "\n".join(["time,g", *rows])
    assert measure("carbon", text, hours=4, zone="Europe/Berlin")[0]["emissions"] == 10
    with pytest.raises(InputError, match=r"if the clocks were put back then, set power\.zone"):
        measure("carbon", text)


@needs_shared
@pytest.mark.parametrize(
    ("name", "year", "mean"), [("DE-LU_2023", 2023, 367.0), ("GB_2024", 2024, 162.7)]
)
def test_a_year_of_electricity_maps_gives_its_published_mean(measure, name, year, mean):
    text = (SHARED / "data" / "carbon" / f"{name}_hourly.csv.gz").read_bytes()
    hours = (datetime(year + 1, 1, 1, tzinfo=UTC) - datetime(year, 1, 1, tzinfo=UTC)).days * 24
    over_life = measure("carbon", text, hours)[0]["emissions"]
    assert over_life * 1000 / hours == pytest.approx(mean, abs=0.05)
    assert measure("carbon", text, hours, carbon_column="direct")[0]["emissions"] < over_life


def test_a_project_keeps_its_series_and_a_sweep_shows_the_figures(tmp_path):
    (tmp_path / "jobs.json").write_text(json.dumps({"jobs": [known(1, HOUR)]}))
    (tmp_path / "grid.csv").write_text(hourly("time,g", [100, 200]))
    power = "{idle: 1000, busy: 1000, off: 5, carbon: grid.csv, start: 2024-03-01 01:00:00}"
    (tmp_path / "sweep.yaml").write_text(
        f"jobs: jobs.json\nnodes: 1\nsettings:\n  power: {power}\n"
        "vary:\n  settings.power.busy: [1000, 2000]\n"
    )
    result = elastisim("sweep", "sweep.yaml", "--out", "swept", cwd=tmp_path)
    assert "has the lowest energy, 1 kWh" in result.stdout, result.stderr
    assert re.search(r"2000,emissions,.*\b0\.4\b", (tmp_path / "swept" / "table.csv").read_text())
    sets = "--set", "power=" + json.dumps(KILOWATT | {"carbon": "grid.csv", "start": "1h"})
    made = elastisim("import", "jobs.json", "--nodes", 1, *sets, "--out", "project", cwd=tmp_path)
    assert made.returncode == 0, made.stderr
    (tmp_path / "grid.csv").unlink()
    elastisim("run", "project/configuration.yaml", "--out", "results", cwd=tmp_path)
    assert read_results(tmp_path / "results").summary["metrics"]["emissions"] == 0.2
