"""Where jobs ran, by the table `attempts`, against a simple account of each node."""

import json
import random
from collections import Counter

import pandas as pd
import pytest
from support.inputs import CASES

from elastisim_py import InputError, read_results, simulate
from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.analysis.node_intervals import read_node_intervals
from elastisim_py.analysis.report import write_report
from elastisim_py.analysis.result_folder import find_results
from elastisim_py.cli import main

NAMES = [f"n{number}" for number in range(12)]
HEADERS = {
    "job_statistics": (
        "ID,Type,Submit Time,Start Time,End Time,Wait Time,Makespan,Turnaround Time,Status"
    ),
    "attempts": "Job,Attempt,Start,End,Nodes,GPUs per node,Node list,Outcome",
    "node_utilization": "Time,Node,State,Running jobs,Expected jobs",
}
ONE_JOB = ["0,malleable,0,0,30,0,30,30,completed"]
GROWING = ['0,1,0,10,2,0,"n[10,2]",resized', '0,2,10,30,4,0,"n[9-11,2]",completed']


def write_run(folder, *, shared=False, node_names="n[0-11]", **tables):
    folder.mkdir(exist_ok=True)
    tables.setdefault("job_statistics", ONE_JOB)
    for name, rows in tables.items():
        (folder / f"{name}.csv").write_text("\n".join([HEADERS[name], *rows, ""]))
    summary = {"format_version": 1, "complete": True, "metrics": {}, "nodes": len(NAMES)}
    summary |= {"node_names": node_names, "settings": {"allow_oversubscription": shared}}
    summary["tables"] = {name: f"{name}.csv" for name in tables}
    (folder / "summary.json").write_text(json.dumps(summary))
    return find_results(folder)


def random_run(rng, shared):
    """The rows of both tables, and the seconds that nodes were busy."""
    held, since, attempts, busy = {}, {}, [], 0
    occupancy = [f"0,{name},free,none,none" for name in sorted(NAMES)]
    for time in range(1, 70):
        busy += len(set().union(*held.values()))
        job = rng.randrange(5) if time < 65 else time - 65
        if before := held.pop(job, []):
            nodes = ",".join(NAMES[node] for node in before)
            if rng.random() < 0.5:
                before.sort()
                nodes = f"n[{','.join(map(str, before))}]"
            if before == list(range(before[0], before[-1] + 1)):
                nodes = f"n[{before[0]}-{before[-1]}]"
            attempts.append(f'{job},1,{since[job]},{time},{len(before)},0,"{nodes}",resized')
        free = [n for n in range(12) if shared or not any(n in nodes for nodes in held.values())]
        first = rng.randrange(12)
        after = free[first : first + rng.randrange(6)] if time < 65 else []
        held[job], since[job] = rng.sample(after, len(after)), time
        for node in set(before) ^ set(after):
            running = ";".join(str(other) for other in held if node in held[other])
            occupancy.append(f"{time},{NAMES[node]},x,{running or 'none'},none")
    return attempts, occupancy, busy


def node_seconds(rows):
    return Counter(
        (job, node, time)
        for job, start, end, first, count in rows.itertuples(index=False)
        for node in range(first, first + count)
        for time in range(int(start), int(end))
    )


@pytest.mark.parametrize("seed", range(8))
def test_both_tables_tell_the_same_of_a_run(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("elastisim_py.analysis.node_intervals._JOBS_IN_PIECE", 1 + seed)
    shared = bool(seed % 2)
    attempts, occupancy, busy = random_run(random.Random(seed), shared)
    new = write_run(tmp_path / "new", shared=shared, attempts=attempts).read_node_intervals()
    old = write_run(tmp_path / "old", node_utilization=occupancy).read_node_intervals()
    assert new.names == old.names == NAMES
    assert new.jobs.to_numpy().tolist() == old.jobs.to_numpy().tolist()
    written = read_results(tmp_path / "new").attempts
    assert (
        node_seconds(new.jobs).total()
        == ((written["End"] - written["Start"]) * written["Nodes"]).sum()
    )
    assert ((new.busy["end"] - new.busy["start"]) * new.busy["size"]).sum() == busy


def test_an_export_needs_no_node_utilization(tmp_path):
    write_run(tmp_path / "run", attempts=GROWING)
    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "jobs.csv")]) == 0
    assert list(pd.read_csv(tmp_path / "jobs.csv")["allocated_resources"]) == ["2 10", "2 9-11"]
    assert read_job_table(tmp_path / "run").jobs["node_seconds"].tolist() == [2 * 10 + 4 * 20]


@pytest.mark.parametrize("end", ["", "-1"])
def test_an_attempt_that_never_ended_lasts_to_the_latest_time(tmp_path, end):
    run = write_run(tmp_path, attempts=[*GROWING, f"1,1,5,{end},1,0,n0,running"])
    assert run.read_node_intervals().jobs.iloc[-1].tolist() == [1, 5, 30, 0, 1]


def test_a_run_in_which_nothing_started(tmp_path):
    found = write_run(tmp_path, shared=True, attempts=[]).read_node_intervals()
    assert (found.names, len(found.jobs), len(found.busy)) == (NAMES, 0, 0)


@pytest.mark.parametrize("nodes", ["n12", "n[3-40]", "n[5-2]", "n[a-b]", ""])
def test_a_wrong_node_list_is_named(tmp_path, nodes):
    run = write_run(tmp_path, attempts=[f"0,1,0,1,1,0,{nodes},completed"])
    with pytest.raises(InputError, match=r"attempts\.csv: Node list: .* no list of this run's"):
        run.read_node_intervals()


def test_node_names_must_fit_the_machine(tmp_path):
    run = write_run(tmp_path, node_names="n[0-999999999999]", attempts=GROWING)
    with pytest.raises(InputError, match="no list of 12 nodes"):
        run.read_node_intervals()


@pytest.mark.parametrize("case", ["everything_greedy", "malleable_grow", "walltime"])
def test_a_simulated_run_needs_no_node_utilization(tmp_path, case):
    given = {"configuration": CASES / case / "configuration.json", "scheduler": "malleable_min"}
    simulate(**given, out=tmp_path / "on")
    lean = simulate(**given, out=tmp_path / "off", settings={"log_node_utilization": False})
    assert "node_utilization" not in lean.tables
    expected = read_node_intervals(tmp_path / "on" / "node_utilization.csv")
    found = read_job_table(tmp_path / "off").node_intervals
    assert found.names == expected.names
    assert found.jobs.to_numpy().tolist() == expected.jobs.to_numpy().tolist()
    write_report([tmp_path / "off"], tmp_path / "report.html")
    assert "not shown where they ran" not in (tmp_path / "report.html").read_text()
