"""Short ways to write task graphs, and jobs that run them."""

from support.inputs import model, rigid

PLACEMENTS = ["central", "nearest", "static", "work_stealing"]


def tree(fan_outs, init=1e-5, aggregate=1e-5, descriptor=1000, result=1000):
    values = {"init": init, "aggregate": aggregate, "descriptor": descriptor, "result": result}
    vertices, level = [{"id": "r", **values}], ["r"]
    for fan_out in fan_outs:
        new = [{"id": f"{p}.{n}", "parent": p, **values} for p in level for n in range(fan_out)]
        vertices, level = vertices + new, [vertex["id"] for vertex in new]
    return {"vertices": vertices}


def dag(**vertices):
    """Each vertex is its work, or its work and its parents."""
    pairs = {name: v if isinstance(v, tuple) else (v, []) for name, v in vertices.items()}
    return {"vertices": [{"id": n, "work": w, "parents": p} for n, (w, p) in pairs.items()]}


def graph_task(graph, placement="static", **more):
    source = "stream" if isinstance(graph, list) else "graph"
    return {"type": "graph", source: graph, "placement": placement, **more}


def on_workers(workers, graph, placement="static", submit=0, **more):
    nodes = workers + (placement in ("central", "nearest"))
    return rigid(nodes, model(graph_task(graph, placement, **more)), submit)
