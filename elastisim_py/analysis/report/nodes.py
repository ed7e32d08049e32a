"""The chart of nodes over time."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.analysis.pages import Page, percent
from elastisim_py.analysis.pages.payload import packed_table
from elastisim_py.analysis.report.comparison import CLOCK, UNIT_NAMES, Comparison, Side
from elastisim_py.analysis.report.stacking import stacked

MOST_BARS = 600_000
MOST_BYTES = 6_500_000  # with plotly and the other charts, a page then stays under 10 MB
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
    bars = _bars_that_fit(held, table.jobs)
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
    if len(bars) < len(held):
        share = _areas(held.loc[bars.index]).sum() / (_areas(held).sum() or 1)
        remarks.append(
            f"To keep the page small, {len(bars):,} of {len(held):,} bars are drawn, each job's "
            f"largest first. They show {bars['Job'].nunique():,} of {held['job'].nunique():,} jobs "
            f"and {percent(share)} of the area; a shorter --window shows more."
        )
    if remarks:
        page.paragraph(" ".join(remarks))


def _bars_that_fit(held: pd.DataFrame, jobs: pd.DataFrame) -> pd.DataFrame:
    details = jobs.set_index("id")[list(_HOVER)].rename(columns=_HOVER)
    details = details.loc[:, (details.notna() & (details != "")).any()]
    by_area = np.argsort(-_areas(held).to_numpy(), kind="stable")
    is_further = held["job"].iloc[by_area].duplicated().to_numpy()
    ranking = by_area[np.argsort(is_further, kind="stable")]
    count = min(len(held), MOST_BARS)
    while True:
        bars = held.iloc[np.sort(ranking[:count])].join(details, on="job")
        size = len(packed_table(bars))
        if size <= MOST_BYTES:
            return bars.rename(columns={"job": "Job", "first": "lane", "count": "height"})
        count = int(0.85 * count * MOST_BYTES / size)


def _areas(held: pd.DataFrame) -> pd.Series[float]:
    return (held["end"] - held["start"]) * held["count"]
