"""Task graphs that arrive at random and share one pool of nodes.

The pool is a single job. Its graphs do not queue for nodes of their own: their vertices compete for
the same workers, under one placement.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from elastisim_py.features.graphs.formats.named import Graphs
from elastisim_py.features.graphs.formats.own import FORMAT_VERSION
from elastisim_py.features.graphs.graph import GraphError
from elastisim_py.features.graphs.shapes import check_size, read_shape
from elastisim_py.features.graphs.task import PLACEMENTS, VertexPlacement
from elastisim_py.formats.fields import Fields
from elastisim_py.workloads.generators import Context
from elastisim_py.workloads.workload import Workload

_WORK_KEYS = ("work", "init", "aggregate")


def generate(spec: Fields, context: Context) -> Workload:
    nodes = spec.integer("nodes", context.nodes, least=1)
    count = spec.integer("graphs", 1, least=1)
    chosen = spec.choice("placement", PLACEMENTS) if spec.has("placement") else None
    placement = chosen or VertexPlacement.CENTRAL
    load, rate = spec.number("load", 0.0), spec.number("rate", 0.0)
    if (load and rate) or (count > 1 and not (load or rate)):
        spec.refuse("a stream needs either 'load' (of the workers) or 'rate' (graphs per second)")
    task: dict[str, Any] = {"type": "graph", "placement": placement.value, "seed": context.seed}
    task |= {key: spec.get(key) for key in ("keep", "control_bytes") if spec.has(key)}
    # Apart, so that runs that differ in their load or their number of graphs share the graphs.
    shapes, arrivals = np.random.default_rng(context.seed).spawn(2)
    try:
        check_size(count)
        if spec.has("graph"):
            graphs, seconds = _copies(spec, context, count)
        else:
            graphs, seconds = _drawn(spec, shapes, count)
    except GraphError as error:
        spec.refuse(str(error))
        raise spec.findings.failure() from None
    if count == 1:
        task["graph"] = graphs[0]
    else:
        workers = max(1, nodes - placement.scheduling_nodes)
        gap = 1 / rate if rate else seconds / (load * workers)
        if not gap:
            spec.refuse("the graphs have no work in seconds, so give 'rate' instead", "load")
        times = [0.0, *arrivals.exponential(gap, count - 1).cumsum().tolist()]
        task["stream"] = [{"arrival": t, "graph": g} for t, g in zip(times, graphs, strict=True)]
    job = {"type": "rigid", "name": "graphs", "submit_time": 0, "num_nodes": nodes}
    return context.workload_of(
        [job | {"application_model": {"phases": [{"tasks": [task]}]}}], nodes
    )


def _copies(spec: Fields, context: Context, count: int) -> tuple[list[Any], float]:
    """The graphs, and their mean work in seconds."""
    graph = Graphs(context.files).graph(spec, "graph")
    _end_of_spec(spec)
    assert graph is not None
    check_size(count * graph.vertices)
    return [spec.get("graph")] * count, 0.0 if graph.in_flops else graph.work


def _drawn(spec: Fields, rng: np.random.Generator, count: int) -> tuple[list[Any], float]:
    shape = read_shape(spec)
    spec.findings.raise_errors()  # without a shape, its keys would be called unknown
    _end_of_spec(spec)
    assert shape is not None
    graphs, total, work = [], 0, 0.0
    for _ in range(count):
        vertices = shape(rng)
        check_size(total := total + len(vertices))
        work += math.fsum(vertex.get(key, 0) for vertex in vertices for key in _WORK_KEYS)
        graphs.append({"format_version": FORMAT_VERSION, "vertices": vertices})
    return graphs, work / count


def _end_of_spec(spec: Fields) -> None:
    spec.refuse_unknown_keys(spec.values)
    spec.findings.raise_errors()
