"""The chart of nodes over time."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.analysis.pages import Page, percent
from elastisim_py.analysis.report.comparison import CLOCK, UNIT_NAMES, Comparison, Side
from elastisim_py.analysis.report.stacking import stacked

MOST_BARS = 200_000
_HOVER = {
    "name": "Name",
    "original_id": "ID in the log",
    "user": "User",
    "type": "Type",
    "status": "Status",
    "size": "Size at start",
    "resizes": "Resizes",
    "wait": "Wait (s)",
}


def add_nodes(page: Page, comparison: Comparison) -> None:
    if comparison.timed:
        page.heading("Over time")
        page.paragraph("Drag to zoom, double-click to zoom out, and hover to name a job.")
    for side in comparison.timed:
        _add_side(page, comparison, side)


def _add_side(page: Page, comparison: Comparison, side: Side) -> None:
    table, lane = side.table, UNIT_NAMES[side.table.unit]
    if intervals := table.node_intervals:
        held, names, remarks = intervals.jobs, intervals.names, []
    else:
        held, names = stacked(table.jobs, table.capacity), None
        remarks = ["The jobs are stacked by their size at the start, not shown where they ran."]
    held = held[(held["end"] >= side.start) & (held["start"] <= side.end)]
    if held.empty:
        page.paragraph(f"{table.label} does not tell of any nodes that its jobs held in this time.")
        return
    shown, share = _largest(held)
    details = table.jobs.set_index("id")[list(_HOVER)].rename(columns=_HOVER)
    details = details.loc[:, (details.notna() & (details != "")).any()]
    bars = shown.join(details, on="job")
    bars = bars.rename(columns={"job": "Job", "first": "lane", "count": "height"})
    page.timeline(
        comparison.titled(f"{lane}s over time", side),
        bars,
        lane_title=lane,
        lanes=names,
        color_by="Job",
        shows_resizes=bool(names) and len(table.resizes) > 0,
        span=comparison.span,
        clock=CLOCK,
    )
    if len(shown) < len(held):
        remarks.append(
            f"Of {len(held):,} bars, {len(shown):,} are drawn: each job's largest, then the "
            f"largest others. They cover {percent(share)} of the time held; a shorter --window "
            "shows more."
        )
    if remarks:
        page.paragraph(" ".join(remarks))


def _largest(held: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """At most `MOST_BARS`, and their share of the area."""
    if len(held) <= MOST_BARS:
        return held, 1.0
    area = ((held["end"] - held["start"]) * held["count"]).to_numpy()
    by_area = np.argsort(-area, kind="stable")
    is_further = pd.Series(held["job"].to_numpy()[by_area]).duplicated().to_numpy()
    chosen = np.sort(by_area[np.argsort(is_further, kind="stable")[:MOST_BARS]])
    return held.iloc[chosen], area[chosen].sum() / (area.sum() or 1)
