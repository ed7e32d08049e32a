"""Interruptions and outages in a report: their marks on the timeline, and what they cost."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.analysis.interruptions import COSTS, NODE_FAILURE, PREEMPTIONS, read_outages
from elastisim_py.analysis.metrics import METRICS
from elastisim_py.analysis.node_intervals import each_between
from elastisim_py.analysis.pages import Page, bars, look, number, percent, time_unit
from elastisim_py.analysis.pages.quantities import counted, in_a_row, node_time, rough_percent
from elastisim_py.analysis.pages.timeline import Marks
from elastisim_py.analysis.report.comparison import Comparison, Side
from elastisim_py.analysis.report.energy import sleep_marks
from elastisim_py.model.platform import Health

_MOST_JOBS = 10
_STROKES = {
    "a job is pre-empted": (PREEMPTIONS, look.PREEMPTION),
    "a job loses a node": ((NODE_FAILURE,), look.FAILURE),
}


def marks_of(side: Side, held: pd.DataFrame, names: list[str] | None) -> list[Marks]:
    """For a timeline of the bars `held`: nodes off or out of service, and interrupted jobs."""
    table, marks = side.table, sleep_marks(side, names)
    if table.results is None or names is None:
        return []
    outages = read_outages(table.results)
    outages = outages[(outages["end"] >= side.start) & (outages["start"] <= side.end)]
    lanes = pd.Index(names).get_indexer(pd.Index(outages["node"]))
    outages = outages.assign(lane=lanes, height=1, end=outages["end"].clip(upper=side.end))
    for state, rows in outages[outages["lane"] >= 0].groupby("state"):
        has_jobs = state == Health.DRAINING.value
        marks.append(Marks(f"the node is {state}", look.INK, rows, "line" if has_jobs else "box"))
    if table.interruptions:
        attempts = table.interruptions.attempts
        for name, (outcomes, color) in _STROKES.items():
            rows = _on_bars(attempts[attempts["outcome"].isin(outcomes)], held)
            if len(rows):
                marks.append(Marks(name, color, rows, "stroke"))
    return marks


def _on_bars(attempts: pd.DataFrame, held: pd.DataFrame) -> pd.DataFrame:
    """Each attempt on the lanes that its job had at its end. A bar may last through several."""
    attempts = attempts.sort_values(["id", "end"])
    times = np.unique(attempts["end"])

    def keys(jobs: pd.Series[int], moments: pd.Series[float]) -> np.ndarray:
        """Whole numbers that sort by job, then by time."""
        return np.asarray(jobs * (len(times) + 1) + np.searchsorted(times, moments, "right"))

    ends = keys(attempts["id"], attempts["end"])
    first, stop = (
        np.searchsorted(ends, keys(held["job"], held[edge]), "right") for edge in ("start", "end")
    )
    bar, attempt = each_between(first, stop)
    lanes = {"lane": held["first"].to_numpy()[bar], "height": held["count"].to_numpy()[bar]}
    return attempts.iloc[attempt].assign(**lanes)


def add_interruptions(page: Page, comparison: Comparison) -> None:
    """Adds nothing if nothing was interrupted, wrote checkpoints or failed."""
    if not any(side.has_interruptions for side in comparison.sides):
        return
    page.heading("Interruptions and checkpoints")
    sides = [side for side in comparison.sides if side.metrics.get("goodput") is not None]
    for side in sides:
        label = f"{side.table.label}: " if comparison.by else ""
        page.paragraph(label + _in_words(side))
    if comparison.by:
        _add_costs(page, comparison)
    else:
        _add_jobs(page, comparison.sides[0].jobs)


def _add_costs(page: Page, comparison: Comparison) -> None:
    rows = comparison.collect(_costs(side) for side in comparison.sides)
    if len(rows) and rows["seconds"].any():
        unit, seconds = time_unit(rows["seconds"].max())
        axis = f"Node time (node-{unit})"
        rows[axis] = rows.pop("seconds") / seconds
        page.chart("What they cost", *bars(rows, "Cost", axis, by=comparison.by))


def _in_words(side: Side) -> str:
    metrics, sentences = side.metrics, []
    if count := metrics["preemptions"]:
        sentences.append(f"Jobs were pre-empted {counted(count, 'time')}.")
    if count := metrics["node_failures"]:
        struck = counted(metrics["failures"] or 0, "time")
        sentences.append(f"Nodes failed {counted(count, 'time')}, and jobs lost a node {struck}.")
    if count := side.jobs["checkpoints"].sum():
        sentences.append(f"Jobs wrote {counted(count, 'checkpoint')}.")
    held = side.jobs["node_seconds"].sum()
    parts = [
        f"{METRICS[cost].label.lower()} for {rough_percent(seconds / held)}"
        for cost in COSTS
        if held and (seconds := metrics[cost])
    ]
    goodput, utilization = percent(metrics["goodput"]), percent(metrics["node_utilization"])
    if parts:
        parts[0] = parts[0].replace(" for ", " accounts for ")
        sentences.append(f"Of the jobs' node time, {in_a_row(parts)}.")
        sentences.append(f"So the goodput is {goodput}, at a utilization of {utilization}.")
    else:
        sentences.append(f"No work was lost, and the goodput is {goodput}.")
    return " ".join(sentences)


def _costs(side: Side) -> pd.DataFrame:
    seconds = pd.Series(
        {METRICS[cost].label: side.metrics.get(cost) for cost in COSTS}, dtype=float
    )
    return seconds.dropna().rename_axis("Cost").reset_index(name="seconds")


def _add_jobs(page: Page, jobs: pd.DataFrame) -> None:
    worst = jobs[jobs["lost_work"] > 0].nlargest(_MOST_JOBS, "lost_work")
    if worst.empty:
        return
    columns = {
        "Job": worst["id"].astype(str),
        "Status": worst["status"],
        "Nodes at start": worst["size"].map(number),
        "Pre-emptions": worst["preemptions"].map(number),
        "Failures": worst["failures"].map(number),
        "Checkpoints": worst["checkpoints"].map(number),
        "Lost work": worst["lost_work"].map(node_time),
    }
    page.table(pd.DataFrame(columns), "The jobs that lost most work")
