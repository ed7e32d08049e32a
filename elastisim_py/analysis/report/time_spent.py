"""Where jobs spent their time: waiting, running, resizing or interrupted, and in which tasks."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from elastisim_py.analysis.pages import Page, bars, time_unit
from elastisim_py.analysis.report.comparison import SOURCE, Comparison, Side
from elastisim_py.analysis.size_classes import size_classes
from elastisim_py.formats.table_reader import table_pieces
from elastisim_py.formats.tables import cell_text

_MOST_TASKS = 12
_TASK_COLUMNS = {"Time": float, "Job": int, "Node": str, "Task": str, "Duration": float}
_OTHERS, _NO_TASK = "(other tasks)", "(no named task)"


def add_time_spent(page: Page, comparison: Comparison) -> None:
    states = comparison.collect(_states(side) for side in comparison.sides)
    if states.empty:
        return
    page.heading("Where jobs spent their time")
    _add_states(page, comparison, states)
    tasks = comparison.collect(map(_tasks, comparison.sides))
    if len(tasks):
        _add_tasks(page, comparison, tasks)


def _add_states(page: Page, comparison: Comparison, states: pd.DataFrame) -> None:
    groups = states[SOURCE]
    if not comparison.by and states["size"].notna().any():
        groups = size_classes(states["size"], comparison.sides[0].size_unit)
    means = states.drop(columns=[SOURCE, "size"]).groupby(groups, observed=True).mean()
    unit, seconds = time_unit(means.sum(axis=1).max())
    axis = f"Mean time of a job ({unit})"
    unused = [state for state in ("resizing", "interrupted") if not means[state].any()]
    means = means.drop(columns=unused) / seconds
    rows = means.melt(var_name="State", value_name=axis, ignore_index=False).reset_index()
    page.chart(
        "From submission to end", *bars(rows, str(groups.name), axis, by="State", stacked=True)
    )


def _add_tasks(page: Page, comparison: Comparison, tasks: pd.DataFrame) -> None:
    totals = tasks.groupby("Task")["seconds"].sum().sort_values(ascending=False)
    rare = totals.drop(_NO_TASK, errors="ignore").index[_MOST_TASKS:]
    tasks["Task"] = tasks["Task"].mask(tasks["Task"].isin(rare), _OTHERS)
    tasks = tasks.groupby([SOURCE, "Task"], observed=True, as_index=False).sum()
    unit, seconds = time_unit(tasks["seconds"].max())
    axis = f"Node time (node {unit})"
    tasks = tasks.sort_values("seconds", ascending=False)
    tasks[axis] = tasks.pop("seconds") / seconds
    page.chart("By task", *bars(tasks, "Task", axis, by=comparison.by))


def _states(side: Side) -> pd.DataFrame:
    jobs = side.jobs.dropna(subset=["wait", "run_time"])
    resizing = jobs["resize_time"].fillna(0)
    states = {"running": jobs["run_time"] - resizing, "waiting": jobs["wait"], "resizing": resizing}
    states["interrupted"] = jobs["interrupted_time"].fillna(0)
    return pd.DataFrame({"size": side.sizes[jobs.index], **states})


def _tasks(side: Side) -> pd.DataFrame | None:
    path = side.table.results and side.table.results.paths.get("task_times")
    if not path:
        return None
    seconds = task_seconds(path, side.jobs).drop("", errors="ignore")
    if seconds.empty:
        return None
    held = side.jobs["node_seconds"].sum()
    if (rest := held - seconds.sum()) > 1e-6 * held:
        seconds[_NO_TASK] = rest
    return pd.DataFrame({"Task": seconds.index, "seconds": seconds.to_numpy()})


def task_seconds(path: Path, jobs: pd.DataFrame) -> pd.Series[float]:
    """The node seconds that `jobs` spent in each task.

    A sequence's row covers those of its tasks. So a row counts only for the time since the one
    before it on the same rank.
    """
    ends = jobs.set_index("id")["end"]
    totals = pd.Series(dtype=float)
    latest = None
    for piece in table_pieces(path, "task_times", _TASK_COLUMNS):
        chunk = piece.to_pandas()
        rows = pd.concat([latest, chunk[chunk["Job"].isin(ends.index)]], ignore_index=True)
        ranks = rows.groupby(["Job", "Node"], sort=False)
        own = rows["Duration"].clip(upper=ranks["Time"].diff().clip(lower=0))
        totals = totals.add(own.groupby(rows["Task"]).sum(), fill_value=0)
        latest = ranks.tail(1).assign(Duration=0.0)
        latest = latest[latest["Job"].map(ends) >= chunk["Time"].max()]
    return totals.rename(cell_text)
