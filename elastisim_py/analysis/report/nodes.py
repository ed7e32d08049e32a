"""The chart of nodes over time."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.analysis.pages import Page, percent
from elastisim_py.analysis.pages.payload import packed_table
from elastisim_py.analysis.pages.quantities import in_a_row
from elastisim_py.analysis.pages.timeline import PARTIAL
from elastisim_py.analysis.report.comparison import CLOCK, UNIT_NAMES, Comparison, Side
from elastisim_py.analysis.report.interruptions import marks_of
from elastisim_py.analysis.report.over_time import longest_queue
from elastisim_py.analysis.report.stacking import side_by_side, stacked
from elastisim_py.model.resource_metrics import resource_noun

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
_ON_INTERRUPTIONS = {
    "preemptions": "Pre-emptions",
    "failures": "Failures",
    "interrupted_time": "Interrupted (s)",
    "checkpoints": "Checkpoints",
}


def add_nodes(page: Page, comparison: Comparison) -> None:
    """A timeline for each side."""
    if not comparison.timed:
        return
    page.heading("Over time")
    page.paragraph(
        "Hover over a bar to see its job. Drag to zoom; the charts of this part zoom together. "
        "A double click goes back."
    )
    focus = longest_queue(comparison)
    for side in comparison.timed:
        _add_side(page, comparison, side, focus)


def held_lanes(side: Side) -> tuple[pd.DataFrame, list[str] | None]:
    """Rows like `NodeIntervals.jobs` for the jobs that ran in the side's period, and lanes' names.

    Nodes are in the natural order of their names. If they are unknown, the jobs are stacked.
    """
    table = side.table
    if table.shares and table.shares.has_sharing:
        held, names = side_by_side(table.shares.stays), table.shares.node_names
    elif intervals := table.node_intervals:
        held, names = intervals.jobs, intervals.names
    else:
        held, names = stacked(table.jobs, table.capacity), None
    is_in_view = (held["end"] >= side.start) & (held["start"] <= side.end)
    held = held[held["job"].isin(held["job"][is_in_view])]
    return held, names


def _add_side(page: Page, comparison: Comparison, side: Side, focus: float | None) -> None:
    table, lane = side.table, UNIT_NAMES[side.table.unit]
    held, names = held_lanes(side)
    if held.empty:
        page.paragraph(f"{table.label} does not tell of any nodes that its jobs held in this time.")
        return
    remarks = []
    if names is None:
        remarks.append("The jobs are stacked by their size at the start, not shown where they ran.")
    jobs, hover = table.jobs, _HOVER
    if table.shares and table.shares.has_sharing:
        nouns = [resource_noun(name) for name in table.shares.height_resources]
        remarks.append(
            "Jobs on one node lie side by side in its lane. Each is as high as its "
            f"{'mean ' * (len(nouns) > 1)}share of the node's {in_a_row(nouns)}; one that has the "
            "node alone fills the lane."
        )
        hover = _HOVER | {"size": "Nodes at start"}
        if side.size_unit != table.unit:
            jobs = jobs.assign(amount=table.by_amount.jobs["size"])
            hover["amount"] = f"{UNIT_NAMES[side.size_unit]}s at start"
    hover = hover | {key: name for key, name in _ON_INTERRUPTIONS.items() if jobs[key].any()}
    bars = _bars_that_fit(held, jobs.set_index("id")[list(hover)].rename(columns=hover))
    if len(bars) < len(held):
        is_partial = bars["Job"].isin(held["job"].drop(bars.index))
        bars[PARTIAL] = pd.Series("in part", index=bars.index).where(is_partial)
    page.timeline(
        comparison.titled(f"{lane}s over time", side),
        bars,
        lane_title=lane,
        lanes=names,
        color_by="Job",
        shows_resizes=bool(names) and len(table.resizes) > 0,
        span=comparison.span,
        focus=focus,
        clock=CLOCK,
        marks=marks_of(side, held.loc[bars.index], names),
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


def _bars_that_fit(held: pd.DataFrame, details: pd.DataFrame) -> pd.DataFrame:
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
