"""Laws that any run of any graph obeys, on random ones. The graphs here are plain dictionaries."""

import os
import random
from collections import Counter
from functools import cache

import pytest
from pytest import approx
from support.graphs import PLACEMENTS, graph_task
from support.inputs import cpu, model, platform_xml, rigid, traffic

SEEDS = range(*map(int, os.environ.get("ELASTISIM_TEST_SEEDS", "0:4").split(":")))
NETWORKS = [
    {},
    {"bb_bw": "2GBps"},
    {"topology": "FAT_TREE", "topo_parameters": "2;4,4;1,2;1,1"},
    {"topology": "TORUS", "topo_parameters": "4,4"},
]
SLACK = 1e-12


def random_graph(rng):
    """Half of them have round values, and so many ties."""
    is_round = rng.random() < 0.5

    def value(unit):
        return unit * (rng.choice([0, 1, 1, 2]) if is_round else rng.expovariate(1))

    vertices = [{"id": str(number)} for number in range(rng.randint(1, 25))]
    is_tree = rng.random() < 0.5
    for number, vertex in enumerate(vertices):
        if is_tree:
            vertex["parent"] = str(rng.randrange(number)) if number else None
            vertex |= {key: value(1e-5) for key in ("init", "aggregate")}
            vertex |= {key: value(2e3) for key in ("descriptor", "result")}
        else:
            parents = rng.sample(range(number), min(number, rng.randint(0, 3)))
            vertex |= {"work": value(2e-5), "parents": {str(p): value(2e3) for p in parents}}
    rng.shuffle(vertices)
    return {"vertices": vertices}


def steps_of(graph):
    """The work of each (vertex, part), and for each the bytes that it needs from others."""
    work, inputs = {}, {}
    inner = {vertex.get("parent") for vertex in graph["vertices"]}
    for vertex in graph["vertices"]:
        name = vertex["id"]
        if "work" in vertex:
            work[name, "whole"] = vertex["work"]
            inputs[name, "whole"] = {(p, "whole"): size for p, size in vertex["parents"].items()}
            continue
        first, last = [(name, part if name in inner else "whole") for part in ("init", "aggregate")]
        work[first] = vertex["init"]
        work[last] = work.get(last, 0) + vertex["aggregate"]
        if (parent := vertex["parent"]) is not None:
            inputs[first] = {(parent, "init"): vertex["descriptor"]}
            inputs.setdefault((parent, "aggregate"), {})[last] = vertex["result"]
    return work, inputs


def check_graph(graph, row, steps, messages, latency):
    work, inputs = steps_of(graph)
    ran = {(step.Vertex, step.Part): step for step in steps.itertuples()}
    assert len(steps) == len(ran) and ran.keys() == work.keys()

    @cache
    def path(key):
        return work[key] + max(map(path, inputs.get(key, ())), default=0)

    critical, total = max(map(path, work)), sum(work.values())
    assert (row["Critical path"], row["Sequential time"]) == approx((critical, total))
    assert row["End"] - row["Arrival"] >= max(critical, total / row["Workers"]) - SLACK
    for key, step in ran.items():
        assert step.End - step.Start == approx(work[key], abs=3e-9)
        assert row["Arrival"] - SLACK <= step.Start <= step.End <= row["End"]
        assert step.Node != row["Scheduler"]
        assert step.Part != "aggregate" or step.Node == ran[step.Vertex, "init"].Node
        for source, size in inputs.get(key, {}).items():
            before = ran[source]
            assert step.Start >= before.End
            if size and before.Node != step.Node:
                assert step.Start >= before.End + latency + size / 1e9 - SLACK
                assert any(
                    message.To == step.Node and message.Bytes >= size
                    for message in messages
                    if before.End <= message.Start and message.End <= step.Start
                )


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graphs_obey_the_laws_with_and_without_shortcuts(run, seed):
    rng = random.Random(seed)
    latency = rng.choice([0, 1e-6, 5e-6])
    platform = platform_xml(16, pfs=None, lat=f"{latency}s", **NETWORKS[seed % len(NETWORKS)])
    jobs, streams = [], []
    for placement in PLACEMENTS * 3:
        times = sorted(rng.choice([0, 2e-5, rng.random() * 1e-4]) for _ in range(rng.randint(1, 3)))
        streams.append([{"arrival": time, "graph": random_graph(rng)} for time in times])
        task = graph_task(streams[-1], placement, keep=rng.randint(0, 2), seed=seed)
        before = [cpu(1e4 / 3, iterations=7), traffic(1e4, "ring", iterations=3)]
        jobs.append(rigid(rng.randint(2, 8), model(*before[: rng.randint(0, 2)], task)))
    fast, slow = (run(jobs, platform, shortcuts=on) for on in (True, False))

    assert Counter(fast.graph_runs["Job"]) == dict(enumerate(map(len, streams)))
    for row in fast.graph_runs.to_dict("records"):
        job, number = row["Job"], row["Graph"]
        steps = fast.graph_vertices.query(f"Job == {job} and Graph == {number}")
        messages = list(fast.graph_messages.query(f"Job == {job}").itertuples())
        check_graph(streams[job][number]["graph"], row, steps, messages, latency)
    for _, own in fast.graph_vertices.sort_values(["Start", "End"]).groupby("Node"):
        assert (own["Start"].values[1:] >= own["End"].values[:-1]).all()

    keys = ["Job", "Graph", "Vertex", "Part"]
    first, second = (results.graph_vertices.sort_values(keys) for results in (fast, slow))
    assert list(first["Node"]) == list(second["Node"])
    assert list(first["End"]) == approx(list(second["End"]), abs=1e-8)
