"""Reading graphs: right values from good files, and a clear message from bad ones."""

import gzip
import json
import re
from pathlib import Path

import pytest
from pytest import approx
from support.graphs import dag, graph_task, tree
from support.inputs import ROOT, SHARED, model, needs_shared, rigid, write_project

from elastisim_py import InputError, simulate
from elastisim_py.features.graphs.formats import is_graph
from elastisim_py.features.graphs.formats.reader import read_graph_file
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings

STG = "3\n0 0 0\n1 2 1 0\n2 5 1 0\n3 1 2 1 2\n4 0 1 3\n# CP Length : 6\n"
DOT = 'digraph G {\n a [size="2e9"];\n a -> b [size=7];\n}\n'


def workflow(run_time=3):
    tasks = [
        {"id": "a", "children": ["b"], "inputFiles": ["raw"], "outputFiles": ["x", "y", "log"]},
        {"id": "b", "parents": [], "inputFiles": ["x", "y", "raw"]},
    ]
    files = [
        {"id": n, "sizeInBytes": s} for n, s in {"raw": 1, "x": 20, "y": 300, "log": 9}.items()
    ]
    runs = [{"id": "b", "runtimeInSeconds": run_time}, {"id": "a", "runtimeInSeconds": 2}]
    parts = {"specification": {"tasks": tasks, "files": files}, "execution": {"tasks": runs}}
    return {"schemaVersion": "1.5", "workflow": parts}


@pytest.fixture
def read(tmp_path):
    def read(content, name="graph.json"):
        content = json.dumps(content) if isinstance(content, dict) else content
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_file(tmp_path / name)

    return read


def read_file(path):
    files = InputFiles(Findings())
    graph = read_graph_file(path, files)
    files.findings.raise_errors()
    return graph


def work(graph):
    return {step.vertex: step.work for step in graph.steps}


def edges(graph):
    steps = graph.steps
    return {steps[at].vertex + step.vertex: size for step in steps for at, size in step.inputs}


def test_wfformat_edges_carry_the_files_that_pass_along_them(read):
    def file(link):
        return [{"name": "x", "link": link, "sizeInBytes": 320}]

    older = [
        {"name": "a", "runtimeInSeconds": 2, "files": file("Output")},
        {"name": "b", "runtimeInSeconds": 3, "files": file("input"), "parents": ["a"]},
    ]
    for graph in map(read, [workflow(), {"workflow": {"tasks": older}}]):
        assert (work(graph), edges(graph)) == ({"a": 2, "b": 3}, {"ab": 320})


@pytest.mark.parametrize(("version", "key"), [("1.0", "jobs"), ("1.2", "jobs"), ("1.3", "tasks")])
def test_wfformat_before_1_4_runs_as_one_job(tmp_path, read, caplog, version, key):
    def task(name, seconds, link, *parents):
        files = [{"name": "x", "link": link, "size": 320}]
        return {"name": name, "runtime": seconds, "files": files, "parents": parents}

    tasks = [task("a", 10, "output"), task("b", 5, "input", "a")]
    graph = read({"schemaVersion": version, "workflow": {"makespan": 20, key: tasks}})
    assert (work(graph), edges(graph)) == ({"a": 10, "b": 5}, {"ab": 320})
    results = simulate(jobs=tmp_path / "graph.json", nodes=1)
    assert list(results.job_statistics["End Time"]) == [15]
    assert "is read as bytes" in " ".join(caplog.messages)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (STG, "g.stg"),
        (STG, "g.txt"),
        ("\ufeff\n" + STG.replace("\n", "\r\n").replace(" ", "\t"), "G.STG"),
        (gzip.compress(STG.encode()), "g.stg.gz"),
    ],
)
def test_stg_as_it_is_saved(read, content, name):
    graph = read(content, name)
    assert (graph.vertices, graph.work, graph.critical_work, graph.total_bytes) == (5, 8, 6, 0)


def test_stg_with_communication_costs(read):
    graph = read("1\n0 0 0\n1 4 1\n 0 0\n2 0 2\n 0 3\n 1 7\n", "g.stg")
    assert edges(graph) == {"01": 0, "02": 3, "12": 7}


def test_dot_has_defaults_subgraphs_chains_and_comments(read):
    text = """/* a -> z */ DiGraph "my graph" {
        rankdir=LR; graph [size="7,7"]  // a -> y
        a [label="x -> \\"y\\"]", size=1.5e+3]
        a -> b -> c [size="10"]; a -> d [size=-1]; a:port -> e
        subgraph s { node [size=4]; edge [size=2]; f -> g; a }
        {f g} -> h [size=5] [color=red]; "h" [size=9, label=<<b>h</b>>]
        b -> c [size=1]
    }"""
    graph = read(text, "g.gv")
    assert work(graph) == dict.fromkeys("bcde", 0) | {"a": 1500, "f": 4, "g": 4, "h": 9}
    assert edges(graph) == {"ab": 10, "bc": 11, "ad": 0, "ae": 0, "fg": 2, "fh": 5, "gh": 5}
    assert graph.in_flops


def test_a_dot_comment_ends_with_any_line_end(read):
    assert work(read("digraph { // c\r a [size=1] # c\r b\r}", "g.dot")) == {"a": 1, "b": 0}


def test_a_trees_footprints_count_all_four_values(read):
    graph = read(tree([4, 3], init=15, aggregate=5, descriptor=100, result=1))
    assert (graph.vertices, graph.work, graph.critical_work) == (17, 340, 60)
    assert graph.total_bytes == 17 * 101


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (dag(z=(1, "c"), a=(1, "c"), b=(1, "a"), c=(1, "b")), "g.json", "cycle: c -> a -> b -> c"),
        (dag(a=(1, "a")), "g.json", "cycle: a -> a"),
        (dag(load=1, b=(1, "lod")), "g.json", "'b' has the unknown parent 'lod'; did you mean"),
        (dag(a=-2), "g.json", "vertex 'a' has negative work: -2"),
        (dag(a=1, b=(1, {"a": -1})), "g.json", "vertex 'b' has negative bytes from 'a'"),
        (dag(a="soon"), "g.json", "expected a number as its work, found 'soon'"),
        (dag(a=1e308, b=1e308), "g.json", "too many to add up"),
        (dag(), "g.json", "but this has 0"),
        (dag(a=1) | {"format_version": 2}, "g.json", "version 2 needs a newer"),
        (dag(a=1) | {"edges": []}, "g.json", "each vertex names its 'parents'"),
        (dag(a=1) | {"placement": "central"}, "g.json", "'placement' belongs to a graph task"),
        (tree([1]) | {"result": 5}, "g.json", "'result' belongs to each vertex"),
        (json.dumps(workflow()).replace('"b", "run', '"a", "run'), "g.json", "two run times"),
        (tree([1], aggregate=-1), "g.json", "vertex 'r' has negative work (aggregate)"),
        ("vertices: [{id: a, wrok: 1}]", "g.yaml", "unknown key 'wrok'; did you mean 'work'"),
        ("vertices: [{id: a}, {id: a}]", "g.yaml", "two vertices named 'a'"),
        ("vertices: [{id: a, init: 1}, {id: b}]", "g.yaml", "one root, but 'a', 'b' have no"),
        ("vertices: [{id: a, parent: b}, {id: b, parent: a}]", "g.yaml", "cycle: a -> b -> a"),
        ("vertices: [{id: a, init: 1, work: 1}]", "g.yaml", "'init' belongs to a tree"),
        ("vertices: [{id: a, flops: 1}, {id: b, work: 1}]", "g.yaml", "or all of them 'flops'"),
        ("vertices: [a]", "g.yaml", "vertices[0]: expected a mapping with an 'id'"),
        (workflow(-3), "g.json", "vertex 'b' has negative work"),
        (workflow(None), "g.json", "vertex 'b': expected a number as its work"),
        (STG.replace("2 5", "2 -5"), "g.stg", "g.stg:4:1: vertex '2' has negative work"),
        (STG.replace("2 1 2\n", "2 1 9\n"), "g.stg", "vertex '3' has the unknown parent '9'"),
        (STG.replace("2 1 2\n", "2 1\n"), "g.stg", "announces 2 predecessors, but lists 1"),
        (STG.replace("4 0 1 3", ""), "g.stg", "announces 3 tasks and two dummies, but has 4"),
        (STG.partition("3 1 2")[0], "g.stg", "announces 3 tasks and two dummies, but has 3"),
        ("", "g.stg", "expected the number of tasks"),
        (DOT.replace("2e9", "-2"), "g.dot", "g.dot:2:14: vertex 'a' has negative work"),
        (DOT.replace("7", "-7"), "g.dot", "vertex 'b' has negative bytes from 'a'"),
        (DOT.replace("}", "b -> a }"), "g.dot", "cycle: a -> b -> a"),
        (DOT.replace("b [", "b-1 ["), "g.dot", "g.dot:3:8: a name with a '-' needs quotes"),
        (DOT.replace("}", ""), "g.dot", "found the end of the file"),
        ("graph { a -- b }", "g.dot", "expected 'digraph', found 'graph'"),
        ("digraph " + "{" * 5000, "g.dot", "nest more than 32 deep"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_fault_is_named(read, content, name, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        read(content, name)
    assert name in str(caught.value)


def test_a_long_cycle_makes_a_short_message(read):
    with pytest.raises(InputError, match=r"\(4990 more\)") as caught:
        read(dag(**{f"v{n}": (1, f"v{(n + 1) % 5000}") for n in range(5000)}))
    assert len(str(caught.value)) < 400


def test_only_graphs_are_taken_for_graphs():
    graphs = {"a.txt": STG, "a": DOT, "a.json": json.dumps(workflow()), "a.yaml": "vertices: []"}
    graphs["b.json"] = json.dumps(dag(generator=1, jobs=(1, {"generator": 1})))
    assert all(is_graph(Path(name), text) for name, text in graphs.items())
    others = {
        "jobs.json": json.dumps({"jobs": [rigid(1, model(graph_task(dag(a=1))))]}),
        "spec.yaml": "shape: random\nvertices: 5\ngenerator: graph_stream",
        "log.csv": "id,workflow: x\n1,2",
        "log.swf": "; digraph {\n1 0 0 5 1",
    }
    others |= {path.name: path.read_text() for path in (ROOT / "workloads").iterdir()}
    assert [name for name, text in others.items() if is_graph(Path(name), text)] == []


def test_a_graph_file_is_found_beside_its_model_and_hashed(tmp_path):
    jobs = [rigid(2, model(graph_task("g.stg"))), rigid(1, model(graph_task("g.dot")))]
    configuration = write_project(tmp_path, jobs)
    with pytest.raises(InputError, match=r"tasks\[0\].graph: there is no file 'g.stg'"):
        simulate(configuration)
    (tmp_path / "g.stg").write_text(STG)
    (tmp_path / "g.dot").write_text(DOT)
    results = simulate(configuration)
    assert list(results.job_statistics["End Time"]) == approx([6, 2])
    assert str(tmp_path / "g.stg") in json.dumps(results.summary)


@needs_shared
@pytest.mark.parametrize(
    ("name", "vertices", "links"),
    [
        ("montage-chameleon-2mass-005d-001.json", 58, 114),
        ("epigenomics-chameleon-hep-1seq-100k-001.json", 41, 48),
        ("blast-chameleon-small-001.json", 43, 120),
        ("bacass-dirt02-001.json", 11, 14),
        ("robot.stg", 88 + 2, 131 + 4),
        ("simgrid-dag.dot", 12, 11),
    ],
)
def test_real_graphs_have_their_published_sizes(name, vertices, links):
    graph = read_file(SHARED / "data" / "dags" / name)
    assert (graph.vertices, sum(len(step.inputs) for step in graph.steps)) == (vertices, links)
