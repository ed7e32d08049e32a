"""Result folders without a summary, as ElastiSim writes them and as people save them again."""

import gzip
import random
from collections import Counter

import pandas as pd
import pytest
from support.inputs import CASES, SHARED, needs_shared

from elastisim_py import InputError
from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.analysis.metrics import metrics
from elastisim_py.analysis.node_intervals import read_node_intervals
from elastisim_py.analysis.report.stacking import stacked
from elastisim_py.analysis.report.time_spent import task_seconds
from elastisim_py.formats import table_reader

STATISTICS = """ID,Type,Submit Time,Start Time,End Time,Wait Time,Makespan,Turnaround Time,Status
0,malleable,0,0,20,-9.09495e-13,20,20,completed
1,rigid,2.5,10,20,7.5,10,17.5,killed
"""
NODE_HEADER = "Time,Node,State,Running jobs,Expected jobs\n"
NODES = f"""{NODE_HEADER}0,a,free,none,none
0,b,free,none,none
0,c,free,none,none
0,a,allocated,0,none
0,b,allocated,0,none
10,b,free,none,none
10,b,allocated,1,none
20,a,free,none,none
20,b,free,none,none
"""
SAVED = {
    "plain": str.encode,
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "utf-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "title and capitals": lambda text: f"Run 7\n\n{text.upper()}\n".encode(),
    "with an index": lambda text: "".join(f"x,{row}" for row in text.splitlines(True)).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "one.csv").write_text(STATISTICS)
    (tmp_path / "two.txt").write_text(NODES)
    (tmp_path / "picture.png").write_bytes(b"\x89PNG\0\0")
    return tmp_path


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_tables_are_known_by_their_headers(folder, save):
    (folder / "one.csv").write_bytes(save(STATISTICS))
    (folder / "two.txt").write_bytes(save(NODES))
    table = read_job_table(folder)
    columns = ["wait", "size", "node_seconds", "resizes"]
    assert table.jobs[columns].to_numpy().tolist() == [[0, 2, 30, 1], [7.5, 1, 10, 0]]
    assert metrics(table)["node_utilization"] == pytest.approx(40 / 60)
    assert metrics(table)["killed"] == 1


def test_two_runs_in_one_folder_are_not_mixed(folder):
    (folder / "three.csv").write_text(STATISTICS)
    with pytest.raises(InputError, match=r"several job_statistics tables \(one.csv, three.csv\)"):
        read_job_table(folder)
    found = metrics(read_job_table(folder / "three.csv"))
    assert (found["mean_wait_time"], found["node_utilization"]) == (3.75, None)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("one.csv", STATISTICS.replace("2.5", "soon"), r"one.csv:3: .*soon"),
        ("one.csv", STATISTICS.replace("2.5", "nan"), r"one.csv:3: Submit Time: expected a number"),
        ("one.csv", STATISTICS.replace("\n1,", "\n0,"), "job 0 has more than one row"),
        ("one.csv", STATISTICS[:-20], r"one.csv:3: "),
        ("one.csv", STATISTICS.replace("killed", "gone"), "job 1 is neither completed"),
        ("one.csv", "", "neither summary.json nor job statistics"),
        ("two.txt", NODES.replace("allocated,1", "allocated,x"), "two.txt: expected job ids"),
        ("summary.json", '{"format_version": 1}', "is not the summary of a run"),
        ("summary.json", '{"format_version": 99}', "cannot read version 99"),
    ],
)
def test_a_broken_table_is_named(folder, name, text, message):
    (folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_job_table(folder)


def test_the_slow_reader_goes_on_where_the_fast_one_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(table_reader, "BLOCK_BYTES", 128)
    rows = [f"{time},a,free,none,none\n" for time in range(60)]
    rows.insert(40, NODE_HEADER)  # as after joining two files
    (tmp_path / "nodes").write_text(NODE_HEADER + "".join(rows))
    pieces = table_reader.table_pieces(tmp_path / "nodes", "node_utilization", {"Time": float})
    assert [time for piece in pieces for time in piece["Time"].to_pylist()] == list(range(60))


def per_node(held):
    return Counter(
        (job, node, start, end)
        for job, start, end, first, count in held.itertuples(index=False)
        for node in range(first, first + count)
    )


@pytest.mark.parametrize("seed", range(8))
def test_node_intervals_are_those_that_were_written(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(table_reader, "BLOCK_BYTES", 512)
    rng, nodes, may_share = random.Random(seed), range(12), seed % 2
    rows = [f"0,n{node},free,none,none\n" for node in nodes]
    since, expected, busy = [{} for _ in nodes], Counter(), 0
    for time in range(1, 81):
        busy += sum(map(bool, since))
        job, first = rng.randrange(5), rng.randrange(10)
        for node in rng.sample(nodes[first : first + 4], 3):
            if job in since[node]:
                expected[job, node, since[node].pop(job), time] += 1
            elif may_share or not since[node]:
                since[node][job] = time
            else:
                continue
            rows.append(f"{time},n{node},x,{';'.join(map(str, since[node])) or 'none'},none\n")
    expected.update((job, node, start, 80) for node in nodes for job, start in since[node].items())
    (tmp_path / "nodes").write_text(NODE_HEADER + "".join(rows) + "80,other,free,none,none\n")
    found = read_node_intervals(tmp_path / "nodes")
    assert per_node(found.jobs) == expected
    assert len(found.jobs) < len(expected)
    assert ((found.busy["end"] - found.busy["start"]) * found.busy["size"]).sum() == busy


@pytest.mark.parametrize("capacity", [None, 16, 200])
def test_stacked_jobs_have_their_size_and_never_overlap(capacity):
    rng = random.Random(1)
    starts = [rng.randrange(100) for _ in range(150)]
    rows = [(n, s, s + rng.randint(1, 9), rng.randint(1, 8)) for n, s in enumerate(starts)]
    jobs = pd.DataFrame(rows, columns=["id", "start", "end", "size"])
    held = stacked(jobs, capacity)
    assert held.groupby("job")["count"].sum().tolist() == jobs["size"].tolist()
    cells = Counter((node, t) for _, node, a, b in per_node(held) for t in range(a, b))
    assert max(cells.values()) == 1
    peak = max(Counter(time for _, time in cells).values())
    assert (held["first"] + held["count"]).max() <= max(peak, capacity or 0)


@pytest.mark.parametrize("block", [64, 1 << 20])
def test_a_sequence_does_not_count_its_tasks_again(tmp_path, monkeypatch, block):
    monkeypatch.setattr(table_reader, "BLOCK_BYTES", block)
    ends = [(3, "a", 3), (5, "b", 2), (8, "a", 3), (10, "b", 2), (11, "loop", 11), (15, "'=c", 4)]
    rows = [f"{t},{job},n0,{task},{d}\n" for t, task, d in ends for job in (0, 1, 2)]
    (tmp_path / "tasks").write_text("Time,Job,Node,Task,Duration\n" + "".join(rows))
    seconds = task_seconds(tmp_path / "tasks", pd.DataFrame({"id": [0, 1], "end": 15.0}))
    assert seconds.to_dict() == {"a": 12, "b": 8, "loop": 2, "=c": 8}


@needs_shared
def test_the_published_results_of_elastisim():
    path = SHARED / "data/elastisim/cirrus/published_job_statistics.csv.gz"
    waits = pd.read_csv(path)["Wait Time"]
    found = metrics(read_job_table(path.parent))
    assert (found["jobs"], found["node_utilization"]) == (len(waits), None)
    assert found["mean_wait_time"] == pytest.approx(waits.mean())


@pytest.mark.parametrize("case", ["malleable_handover", "everything_greedy", "cpu_oversubscribed"])
def test_the_tables_of_elastisim_agree_with_each_other(case):
    expected = CASES / case / "expected"
    table = read_job_table(expected)
    ends = table.node_intervals.jobs.groupby("job").agg({"start": "min", "end": "max"})
    assert ends.to_numpy() == pytest.approx(table.jobs[["start", "end"]].to_numpy())
    held = table.holdings
    seconds = ((held["end"] - held["start"]) * held["size"]).groupby(held["id"]).sum()
    assert seconds.tolist() == pytest.approx(table.jobs["node_seconds"].tolist())
