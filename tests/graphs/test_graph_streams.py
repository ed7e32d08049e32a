"""The generators, and the analysis of graphs and of streams."""

import json
import math
import re
from collections import Counter
from statistics import fmean, pstdev

import pandas as pd
import pytest
from pytest import approx
from support.graphs import dag, on_workers, tree
from support.inputs import idle, model, platform_xml, rigid
from support.processes import elastisim

from elastisim_py import InputError, analyze_graph, simulate
from elastisim_py.formats.fields import Fields
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.workloads.generators import Context, generate

EXPONENTIAL = {"distribution": "exponential", "mean": 1e-5}


def job_of(seed=1, nodes=11, **spec):
    fields = Fields({"generator": "graph_stream"} | spec, "spec.yaml", "", findings := Findings())
    [job] = generate(fields, Context(seed, nodes, None, None, InputFiles(findings))).jobs
    return job


def arrivals_of(**spec):
    return job_of(**spec).application.tasks[0].arrivals


def test_regular_trees():
    [(_, by_level)] = arrivals_of(shape="regular", children=[4, 3], init=15, aggregate=5, result=2)
    assert (by_level.work, by_level.critical_work, by_level.total_bytes) == (340, 60, 34)
    [(_, binary)] = arrivals_of(shape="regular", children=2, depth=4, init=1)
    assert (binary.vertices, binary.critical_work) == (31, 5)


def test_half_of_a_random_trees_vertices_are_leaves():
    [(_, graph)] = arrivals_of(shape="random", vertices=3000, init=EXPONENTIAL)
    assert Counter(step.part for step in graph.steps)["whole"] == approx(1500, rel=0.04)
    assert graph.work == approx(3000 * 1e-5, rel=0.06)


def test_unbalanced_trees_have_the_mean_size_of_their_branching_process():
    spec = {"root_children": 10, "children": 4, "probability": 0.125, "init": 1}
    drawn = arrivals_of(shape="unbalanced", graphs=400, rate=1, **spec)
    assert fmean(graph.vertices for _, graph in drawn) == approx(1 + 10 / (1 - 0.5), rel=0.07)


def test_layered_dags():
    [(_, graph)] = arrivals_of(shape="layered", layers=5, width=6, parents=3, work=2, bytes=10)
    assert (graph.vertices, graph.critical_work, graph.total_bytes) == (30, 10, 4 * 6 * 3 * 10)


@pytest.mark.parametrize(("placement", "workers"), [("central", 10), ("static", 11)])
def test_arrivals_are_exponential_at_the_load_of_the_workers(placement, workers):
    stream = arrivals_of(graph=dag(a=4), graphs=5000, load=0.5, placement=placement)
    gaps = pd.Series([time for time, _ in stream]).diff().dropna()
    assert [fmean(gaps), pstdev(gaps)] == approx([4 / (0.5 * workers)] * 2, rel=0.04)


def test_the_seed_alone_decides_the_graphs():
    def works(**more):
        spec = {"shape": "random", "vertices": [3, 9], "init": EXPONENTIAL, "graphs": 5, "load": 1}
        return [graph.work for _, graph in arrivals_of(**spec | more)]

    assert works() == works(load=0.2, placement="static", graphs=9)[:5] != works(seed=2)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"graphs": 2}, "either 'load'"),
        ({"graphs": 2, "load": 1, "init": 0}, "give 'rate' instead"),
        ({"childs": 2}, "did you mean 'children'"),
        ({"children": [2, 0.5]}, "expected whole numbers"),
        ({"children": 10, "depth": 40}, "more than the limit"),
        ({"shape": "unbalanced", "children": 4, "probability": 0.25}, "may never end"),
        ({"shape": "bushy"}, "expected one of regular, random"),
        ({"nodes": None}, "'nodes' is missing"),
    ],
)
def test_a_wrong_spec_is_explained(spec, message):
    with pytest.raises(InputError, match=re.escape(message)):
        job_of(**{"shape": "regular", "children": [2], "init": 1} | spec)


@pytest.mark.parametrize("placement", ["central", "static", "work_stealing"])
def test_below_saturation_utilization_is_the_computing_load(run, placement):
    spec = {"shape": "regular", "children": [4, 3], "init": EXPONENTIAL, "descriptor": 1000}
    job = job_of(graphs=150, load=0.5, placement=placement, **spec)
    results = run([rigid(11, job.application.document)], platform_xml(11, lat="250ns"))
    [row] = analyze_graph(results).to_dict("records")
    assert row["node_utilization"] == approx(row["rho_comp"], rel=0.05)
    assert 1 < row["speedup"] < row["max_speedup"]


def test_a_static_stream_keeps_up_although_contention_spoils_its_plan(run):
    spec = {"shape": "regular", "children": [4, 3], "init": EXPONENTIAL, "aggregate": EXPONENTIAL}
    job = job_of(graphs=150, load=0.5, placement="static", descriptor=8000, result=8000, **spec)
    [row] = analyze_graph(run([rigid(11, job.application.document)], platform_xml(11))).itertuples()
    assert row.node_utilization == approx(row.rho_comp, rel=0.05)


def test_the_figures_of_streams_by_hand(run):
    """Each graph takes 1 s to arrive, 2 s of work, and 0.5 s to leave."""
    graph = tree([], init=2, aggregate=0, descriptor=1e9, result=5e8)
    light, heavy = ([{"arrival": n * gap, "graph": graph} for n in range(11)] for gap in (4, 1))
    jobs = [on_workers(2, light, "central"), on_workers(1, heavy, "central")]
    first, second = analyze_graph(run(jobs, platform_xml(5))).to_dict("records")
    expected = {"window_start": 8, "window_end": 40, "arrival_rate": 0.25, "workers": 2}
    expected |= {"f_comp": 2, "f_comm": 1.5e9, "b_eq": 7.5e8, "zeta": 4 / 3}
    expected |= {"rho_comp": 0.25, "rho_comm": 0.1875, "node_utilization": 0.25}
    expected |= {"network_utilization": 0.1875, "scheduler_link_utilization": 11 / 43.5}
    expected |= {"response_time": 3.5, "speedup": 2 / 3.5, "overhead": 0.75}
    assert {key: first[key] for key in expected} == approx(expected, rel=1e-5)
    # Its one worker computes from 1 to 3, 4 to 6 and 7 to 9; the window is from 2 to 10.
    assert (second["rho_comp"], second["node_utilization"]) == approx((2, 5 / 8), rel=1e-5)


def test_the_figures_of_a_single_graph_and_of_a_killed_one(run):
    graph = dag(a=2, b=2, c=2)
    stream = [{"arrival": n, "graph": dag(a=9 if n == 1 else 0.5)} for n in range(3)]
    doomed = [on_workers(2, g) | {"walltime": 3} for g in (dag(a=2, b=9), stream)]
    whole, *killed = analyze_graph(run([on_workers(2, graph), *doomed])).to_dict("records")
    keys = ["max_speedup", "speedup", "overhead", "node_utilization"]
    assert [whole[key] for key in keys] == approx([3, 1.5, 1 / 3, 0.75])
    assert math.isnan(whole["rho_comp"])
    unknown = ["makespan", "response_time", "speedup", "node_utilization", "network_utilization"]
    assert [[key for key in unknown if not math.isnan(row[key])] for row in killed] == [[], []]
    with pytest.raises(InputError, match="no graph task ran"):
        analyze_graph(run([rigid(1, model(idle(1)))]))


def test_a_late_graph_is_drawn_from_its_own_start(run, tmp_path):
    analyze_graph(run([on_workers(1, tree([2]), submit=t) for t in (0, 5000)]), out=tmp_path)
    page = (tmp_path / "graphs.html").read_text(encoding="utf-8")
    assert re.findall(r"<h3>Which vertex ran where: (.*?)</h3>", page) == [
        "job 0, run 0",
        "job 1, run 0, counted from 5,000 s",
    ]


def test_the_command_on_a_graph_and_on_its_run(tmp_path):
    (tmp_path / "tree.json").write_text(json.dumps(tree([4, 3])))

    def printed(*words):
        return json.loads(elastisim(*words, "--json", cwd=tmp_path).stdout)

    machine = "--nodes", "100", "--bandwidth", "8Gbps", "--rate", "1e5"
    row = printed("analyze", "graph", "tree.json", *machine)
    keys = [
        "sequential_time",
        "critical_path",
        "max_speedup",
        "b_eq",
        "zeta",
        "rho_comp",
        "rho_comm",
    ]
    assert [row[key] for key in keys] == approx([340e-6, 60e-6, 17 / 3, 1e8, 10, 0.34, 0.034])
    assert printed("run", "--jobs", "tree.json", "--nodes", "1")["complete"]
    [row] = printed("analyze", "graph", "results")["runs"]
    assert (row["placement"], row["speedup"], row["rho_comp"]) == ("static", approx(1), None)
    assert "Which vertex ran where" in (tmp_path / "graph-analysis" / "graphs.html").read_text()


def test_a_chain_100_000_deep_runs(tmp_path):
    vertices = [{"id": n, "work": 1, "parents": {n - 1: 8} if n else {}} for n in range(100_000)]
    (tmp_path / "chain.json").write_text(json.dumps({"vertices": vertices[::-1]}))
    results = simulate(jobs=tmp_path / "chain.json", nodes=2)
    assert list(results.job_statistics["End Time"]) == [100_000]
