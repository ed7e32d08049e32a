"""What follows from graphs and a machine alone. Sizes are bytes, and times are seconds."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.features.graphs.graph import Graph


def ratio(numerator: pd.Series[float], denominator: pd.Series[float]) -> pd.Series[float]:
    """Unknown where it would be infinite."""
    quotient = numerator / denominator
    return quotient.where(np.isfinite(quotient))


def with_predictions(rows: pd.DataFrame) -> pd.DataFrame:
    """Needs sequential_time, critical_path, f_comm, workers, bandwidth and arrival_rate."""
    f_comp, rate = rows["sequential_time"], rows["arrival_rate"]
    b_eq = ratio(rows["f_comm"], f_comp)
    return rows.assign(
        max_speedup=ratio(f_comp, rows["critical_path"]),
        f_comp=f_comp,
        b_eq=b_eq,
        zeta=ratio(rows["bandwidth"], b_eq),
        rho_comp=rate * f_comp / rows["workers"],
        rho_comm=rate * rows["f_comm"] / (rows["bandwidth"] * rows["workers"]),
    )


def predict(
    graph: Graph, speed: float, workers: int | None, bandwidth: float | None, rate: float | None
) -> pd.DataFrame:
    """One row. A figure that needs something not given is NaN."""
    row = {
        "sequential_time": graph.seconds(graph.work, speed),
        "critical_path": graph.seconds(graph.critical_work, speed),
        "f_comm": graph.total_bytes,
        "workers": workers,
        "bandwidth": bandwidth,
        "arrival_rate": rate,
    }
    rows = with_predictions(pd.DataFrame([row], dtype=float))
    edges = graph.vertices - 1 if graph.is_tree else sum(len(step.inputs) for step in graph.steps)
    rows.insert(0, "edges", edges)
    rows.insert(0, "vertices", graph.vertices)
    return rows


def parallelism(graph: Graph, speed: float) -> pd.DataFrame:
    """How many vertices run from each `time` on, with unlimited workers and a free network."""
    starts: list[float] = []
    ends: list[float] = []
    for step in graph.steps:
        starts.append(max([ends[source] for source, _ in step.inputs], default=0.0))
        ends.append(starts[-1] + graph.seconds(step.work, speed))
    changes = pd.Series([1] * len(starts) + [-1] * len(ends), pd.Index(starts + ends, name="time"))
    return changes.groupby("time").sum().cumsum().reset_index(name="vertices")
