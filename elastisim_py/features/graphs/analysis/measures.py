"""Each run of a graph task as it was measured, beside the predictions for it.

A stream starts on an empty pool and ends with no more arrivals. So it is measured over a window,
from the end of the first fifth of its arrivals to the last one.
"""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from elastisim_py.features.graphs.analysis.predictions import ratio, with_predictions

RUN = ["Job", "Run"]
WARM_UP = 0.2

_MEANS = {
    "Vertices": "vertices",
    "Sequential time": "sequential_time",
    "Critical path": "critical_path",
    "Bytes": "f_comm",
}


def measure(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each run of a graph task, from the tables of a result folder."""
    graphs, steps, messages = (tables[f"graph_{name}"] for name in ("runs", "vertices", "messages"))
    runs = _windows(graphs)
    graphs = graphs.join(runs[["start", "end", "is_stream"]], on=RUN)
    is_inside = graphs["Arrival"].between(graphs["start"], graphs["end"], inclusive="left")
    counted = graphs[is_inside | ~graphs["is_stream"]]
    length = runs["end"] - runs["start"]
    runs = runs.join(counted.groupby(RUN)[list(_MEANS)].mean().rename(columns=_MEANS))
    runs["arrival_rate"] = ratio(counted.groupby(RUN).size().astype(float), length).where(
        runs["is_stream"]
    )
    runs = with_predictions(runs).join(_responses(counted))

    # The tables lack the vertices and messages that a kill cut short.
    worker_seconds = (runs["workers"] * length).where(runs["completed"] == runs["graphs"])
    busy = _in_window(steps, steps["End"] - steps["Start"], runs)
    runs["node_utilization"] = ratio(busy, worker_seconds)
    is_control = messages["Kind"] == "control"
    for name, chosen in (("network_utilization", ~is_control), ("control_utilization", is_control)):
        moved = _in_window(messages, messages["Bytes"] * chosen, runs)
        runs[name] = ratio(moved, worker_seconds * runs["bandwidth"])
    scheduler = messages[RUN].join(runs["scheduler"], on=RUN)["scheduler"]
    ways = {end: messages["Bytes"] * (messages[end] == scheduler) for end in ("From", "To")}
    carried = messages[RUN].assign(**ways).groupby(RUN).sum().max(axis=1)
    # Over the whole run: on a full link, nothing tells when a message's bytes moved.
    fuller = ratio(carried, runs["makespan"] * runs["bandwidth"]).reindex(runs.index)
    runs["scheduler_link_utilization"] = fuller.where(runs["scheduler"] != "")
    names = {"Job": "job", "Run": "run", "start": "window_start", "end": "window_end"}
    return runs.drop(columns=["is_stream", "scheduler"]).reset_index().rename(columns=names)


def _windows(graphs: pd.DataFrame) -> pd.DataFrame:
    by_run = graphs.groupby(RUN)
    runs = by_run[["Task", "Placement", "Workers", "Scheduler"]].first().rename(columns=str.lower)
    runs["bandwidth"] = by_run["Bandwidth"].first()
    runs["graphs"], runs["completed"] = by_run.size(), by_run["End"].count()
    first, last = by_run["Arrival"].min(), by_run["Arrival"].max()
    end = by_run["End"].max().where(runs["completed"] == runs["graphs"])
    runs["makespan"] = end - first
    warm = by_run["Arrival"].quantile(WARM_UP, interpolation="lower")
    runs["is_stream"] = warm < last
    runs["start"], runs["end"] = warm.where(warm < last, first), last.where(warm < last, end)
    return runs


def _responses(graphs: pd.DataFrame) -> pd.DataFrame:
    """No graph can end before its critical path, or its work / workers.

    A run with a killed graph has none, as a mean over the others would leave out the slowest.
    """
    ended = graphs[graphs.groupby(RUN)["End"].transform("max", skipna=False).notna()]
    work = ended["Sequential time"]
    means = (
        ended[RUN]
        .assign(
            work=work,
            response=ended["End"] - ended["Arrival"],
            bound=ended["Critical path"].clip(lower=work / ended["Workers"]),
        )
        .groupby(RUN)
        .mean()
    )
    return pd.DataFrame(
        {
            "response_time": means["response"],
            "speedup": ratio(means["work"], means["response"]),
            "overhead": ratio(means["response"], means["bound"]).round(12) - 1,
        }
    )


def _in_window(
    rows: pd.DataFrame, amounts: pd.Series[float], runs: pd.DataFrame
) -> pd.Series[float]:
    """For each run, the sum of the amounts, each spread evenly from its row's start to its end."""
    window = rows[RUN].join(runs[["start", "end"]], on=RUN)
    start, end = (rows[key].clip(window["start"], window["end"]) for key in ("Start", "End"))
    is_inside = (start == rows["Start"]).astype(float)  # decides for what took no time
    shares = ratio(end - start, rows["End"] - rows["Start"]).fillna(is_inside)
    sums = rows[RUN].assign(amount=amounts * shares).groupby(RUN)["amount"].sum()
    return sums.reindex(runs.index, fill_value=0.0)
