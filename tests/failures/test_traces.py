"""Traces of failures and SimGrid's state profiles, as the outages that a run gets from them."""

import gzip
import json
import math
from itertools import islice

import pandas as pd
import pytest
from support.inputs import (
    SHARED,
    cpu,
    idle,
    io,
    model,
    platform_xml,
    rigid,
    star_xml,
    timed,
    traffic,
)

from elastisim_py import InputError, read_workload, simulate, write_project
from elastisim_py.features.failures.outages import for_scenario
from elastisim_py.project.loading import Request, load_project

DAY = 86400


def load(most=None, **request):
    """The outages, as (node, start, end, state), and the notes."""
    project = load_project(Request(**{"jobs": [timed(1, 1)]} | request), lambda _: True)
    extension = for_scenario(project.scenario)
    outages = islice(extension.outages(), most) if extension else ()
    return [(*outage[:3], outage.health.value) for outage in outages], "\n".join(project.notes)


@pytest.fixture
def replay(tmp_path):
    def replay(text, nodes=4, request=None, **failures):
        path = tmp_path / "trace"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        settings = {"failures": {"trace": str(path)} | failures}
        return load(nodes=nodes, settings=settings, **request or {})

    return replay


PLAIN = "node,start,end,state\nnode2,7200,,draining\nnode1,60,5460,down\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        gzip.compress(PLAIN.encode()),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        "Faults\n\nHost;Start time;Duration;State\nnode1;60,0;5400;\nnode2;7200;inf;DRAIN\n",
        "node start duration state\n1 1min 1.5h down\n2 2h never draining\n",
        "node\tstart\tduration\tstate\nnode1\t60\t01:30:00\t\nnode2\t7200\t\tdraining\n",
        "node,start,end,state\n1,2024-03-01 00:01,2024-03-01 01:31,\n2,1 Mar 2024 2:00,,draining\n",
    ],
)
def test_a_plain_table_in_its_spellings(replay, text):
    assert replay(text)[0] == [(1, 60, 5460, "down"), (2, 7200, math.inf, "draining")]


def test_eight_digits_are_seconds(replay):
    assert replay("node,start,duration\n0,20240301,1\n")[0] == [(0, 20240301, 20240302, "down")]


def test_a_parquet_table_with_a_host_list(replay):
    table = pd.DataFrame({"node": ["node[1,3]"], "start": [5.5], "duration": [0]})
    assert replay(table.to_parquet())[0] == [(1, 5.5, 5.5, "down"), (3, 5.5, 5.5, "down")]


def test_dates_are_on_the_clock_and_in_the_zone_of_the_log(replay, tmp_path):
    (log := tmp_path / "log.csv").write_text("submit,run_time,nodes\n2024-03-01 12:00,9,1\n")
    rows = [
        "node0,2024-03-01 10:00,2024-03-01 11:00",
        "node1,2024-03-01 11:00,2024-03-01 13:00",
        "node2,2024-03-01T11:30Z,",
    ]
    request = {"jobs": log, "workload": {"timezone": "Europe/Berlin"}}
    outages, notes = replay("\n".join(["node,start,end", *rows]), request=request)
    assert outages == [(1, 0, 3600, "down"), (2, 1800, math.inf, "down")]
    assert "1 of its 3 outages are over before the run begins" in notes


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("node9,1,2,", "no compute node 'node9'"),
        ("4,1,2,", "no compute node '4'"),
        ("node[1-,1,2,", "expected a host list"),
        (",1,2,", "each row needs a node"),
        ("node1,,2,", "each row needs a start"),
        ("node1,-1,2,", "start is '-1', not a time"),
        ("node1,soon,2,", "start is 'soon', not a time"),
        ("node1,1,1e999,", "end is '1e999', not a time"),
        ("node1,5,2,", "before the start"),
        ("node1,1,2,broken", "neither down nor draining"),
        ("node1,1,2,down,9", "this row has 5 cells"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(replay, row, words):
    with pytest.raises(InputError, match=f"trace:4: .*{words}"):
        replay(f"node,start,end,state\nnode0,1,2,down\n\n{row}\n")


@pytest.mark.parametrize(
    ("odd", "usual"), [("about 3600", "10"), ("2024-03-14", "10"), ("10", "2024-03-14")]
)
def test_an_odd_first_row_is_the_one_that_is_refused(replay, odd, usual):
    with pytest.raises(InputError, match=f"trace:2: start is '{odd}'"):
        replay(f"node,start,duration\nnode0,{odd},5\nnode1,{usual},5\nnode2,{usual},5\n")


def event(node, day, kind):
    return {"node_id": node, "event_time": day, "event_type": f"fault_{kind}", "about": {"a": "{"}}


def events_text(*events):
    return "[\n" + ",\n".join(json.dumps(event(*each)) for each in events) + "\n]"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("node,start\nnode0,1\n", "trace:1: expected the columns node, start, and end or duration"),
        ("node,start,end,duration\n0,1,5,9\n", "trace:2: duration is '9', unlike end - start"),
        ("", "trace: the file is empty"),
        (b"\x1f\x8bbroken", "trace: is a broken gzip file"),
        ('[\n{"node_id": }]', "trace:2:13: broken JSON"),
        ('{"a": 1}', "trace:1: expected a list"),
        (events_text(("a", 1, "start"), ("b", 2, "end")), "trace:3: a fault of 'b' ends, but none"),
        (events_text(("a", 1, "start"), ("a", "x", "end")), "trace:3: event_time: expected a num"),
    ],
)
def test_a_bad_file_is_refused(replay, text, words):
    with pytest.raises(InputError, match=words):
        replay(text)


def test_events_count_days_and_spread_over_the_traced_cluster(replay):
    text = events_text(("b", 1, "start"), ("a", 2, "start"), ("b", 3, "end"), ("c", 4, "start"))
    a, b, c = (2 * DAY, math.inf, "down"), (DAY, 3 * DAY, "down"), (4 * DAY, math.inf, "down")
    assert replay(text, nodes=6, trace_nodes=6)[0] == [(2, *b), (0, *a), (4, *c)]
    outages, notes = replay(text, nodes=4, trace_nodes=6)
    assert outages == [(2, *b), (0, *a)]
    assert "stands for 4 of its 6 nodes, which have 2 of its 3 outages" in notes
    assert "none that never failed" in replay(text, nodes=3)[1]
    assert replay(text, nodes=2, trace_start="2.5d")[0][1] == (1, 0, DAY / 2, "down")
    with pytest.raises(InputError, match="trace_nodes: it is 2, but the trace names 3"):
        replay(text, trace_nodes=2)


def test_los_alamos_counts_minutes_and_puts_the_month_first(replay):
    text = "System,nodes,nodenumz,Prob Started,Prob Fixed,Down Time\n"
    text += "7,4,3,2/3/2004 0:10,2/3/2004 0:15,5\n7,4,0,2/1/2004 1:00,2/1/2004 1:01,1\n"
    text += "8,4,1,1/1/2004 0:00,1/1/2004 0:01,1\n"
    later = (3, 2 * DAY + 600, 2 * DAY + 900, "down")
    assert replay(text, system=7)[0] == [(0, 3600, 3660, "down"), later]
    assert replay(text, system=7, trace_start="2004-02-03")[0] == [(3, 600, 900, "down")]
    with pytest.raises(InputError, match=r"set failures\.system to one of its 7, 8"):
        replay(text)


def published(name, nodes, **failures):
    if not (path := SHARED / "data" / "failures" / name).exists():
        pytest.skip(f"{name} is not here")
    return load(nodes=nodes, settings={"failures": {"trace": str(path)} | failures})[0]


def test_infinitehbd_has_its_published_downtime():
    outages = published("infinitehbd-fault_trace.json.gz", 400, trace_nodes=400)
    down, until = 0.0, {}
    for node, start, end, _ in outages:
        down += max(0, end - max(start, until.get(node, 0)))
        until[node] = max(end, until.get(node, 0))
    assert (len(outages), len(until)) == (584, 231)
    assert down / (400 * 349 * DAY) == pytest.approx(0.0231, abs=0.00005)


@pytest.mark.parametrize(("system", "nodes", "rows"), [(18, 1024, 3997), (14, 128, 125)])
def test_all_rows_of_a_system_of_los_alamos_are_replayed(system, nodes, rows):
    assert len(published("lanl-1996-2005.csv.gz", nodes, system=system)) == rows


def hosts(first="", link="", extra=""):
    return star_xml(
        [
            (f'speed="1Gf" {first}', {}, f'bandwidth="1GBps" {link}'),
            ('speed="1Gf"', {}, 'bandwidth="1GBps"'),
        ],
        extra,
    )


@pytest.fixture
def profile(tmp_path):
    def profile(text, platform=None):
        (tmp_path / "state.txt").write_text(text)
        (path := tmp_path / "p.xml").write_text(platform or hosts('state_file="state.txt"'))
        outages, notes = load(3, platform=path)
        return [outage[:3] for outage in outages], notes

    return profile


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("# a remark\n0 1\n2 0\n3 0\n5 1\n9 0\n", [(2, 5), (9, math.inf)]),
        ("PERIODICITY 10\n2 0\n5 1\n", [(2, 5), (12, 15), (22, 25)]),
        ("2 0\n5 1\nLOOPAFTER 1\n", [(2, 5), (8, 11), (14, 17)]),
        ("PERIODICITY 10\n1 1\n8 0\n", [(8, 11), (18, 21), (28, 31)]),
        ("PERIODICITY 10\n8 0\n", [(8, math.inf)]),
        ("PERIODICITY 10\n8 1\n", []),
    ],
)
def test_a_state_file(profile, text, times):
    assert profile(text)[0] == [(0, *pair) for pair in times]


INLINE = (
    '<trace id="t" periodicity="10">\n2 0\n5 1\n</trace><trace_connect trace="t" element="n1"/>'
)


def test_a_connected_trace(profile):
    assert profile("", hosts(extra=INLINE))[0] == [(1, 2, 5), (1, 12, 15), (1, 22, 25)]
    with pytest.raises(InputError, match="there is no host 'n9'"):
        profile("", hosts(extra=INLINE.replace("n1", "n9")))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 1\n2 off\n", "2: expected a time and 0 or 1"),
        ("5 0\n2 1\n", "2: the times must not fall"),
        ("PERIODICITY 3\n5 0\n", "1: the period is 3 s, but must be at least 5 s"),
        ("STOCHASTIC\nEXP 1 DET 0\n", "1: for random failures, use the setting"),
    ],
)
def test_a_bad_profile_is_refused_with_its_line(profile, text, words):
    with pytest.raises(InputError, match=f"state.txt:{words}"):
        profile(text)


@pytest.mark.parametrize("task", [idle(9), cpu(9e9), traffic(9e9, "ring_clockwise")])
def test_a_profile_makes_a_job_start_again(run_both, tmp_path, task):
    (tmp_path / "state.txt").write_text("0 1\n2 0\n5 1\n")
    alone = run_both([rigid(2, model(task))], hosts()).job_statistics["End Time"][0]
    results = run_both([rigid(2, model(task))], hosts('state_file="state.txt"'))
    assert list(results.attempts["End"]) == pytest.approx([2, 5 + alone])


def test_a_project_keeps_its_profiles(tmp_path, monkeypatch):
    (tmp_path / "state.txt").write_text("2 0\n5 1\n")
    (tmp_path / "speed.txt").write_text("0 0.5\n")
    (tmp_path / "p.xml").write_text(hosts('state_file="state.txt" speed_file="speed.txt"'))
    (tmp_path / "jobs.json").write_text(json.dumps({"jobs": [rigid(2, model(cpu(9e9)))]}))
    monkeypatch.chdir(tmp_path)
    write_project(read_workload("jobs.json"), "a/b", platform="p.xml")
    monkeypatch.chdir("a")
    assert list(simulate("b/configuration.yaml").attempts["End"]) == pytest.approx([2, 23])


def test_the_state_of_a_storage_host_is_ignored_with_a_note(run, tmp_path, caplog):
    (tmp_path / "state.txt").write_text("0.5 0\n")
    platform = platform_xml().replace("<host id", '<host state_file="state.txt" id')
    results = run([rigid(1, model(io("pfs_read", 1e9)))], platform)
    assert list(results.job_statistics["End Time"]) == pytest.approx([1])
    assert "only compute nodes fail" in caplog.text


def test_the_state_of_a_link_is_ignored_with_a_note(run, tmp_path, caplog):
    (tmp_path / "state.txt").write_text("2 0\n")
    jobs = [rigid(2, model(traffic(9e9, "ring")))]
    results = run(jobs, hosts(link='state_file="state.txt"'))
    assert results.job_statistics.equals(run(jobs, hosts()).job_statistics)
    assert "only compute nodes fail" in caplog.text
