"""Bars on lanes. Plotly draws the axes; `timeline.js` paints the bars, which can be many."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from elastisim_py.analysis.pages import look
from elastisim_py.analysis.pages.charts import empty_figure
from elastisim_py.analysis.pages.payload import packed_chart
from elastisim_py.analysis.pages.quantities import duration, time_unit

PARTIAL = "Drawn"  # a column of bars; it has a text for each job of which some are left out

_MOST_NAMED_LANES = 32
_MOST_MARKS = 30_000  # of one kind
_PIXELS = 1000  # across the chart
_MOST_THIN_BARS = 1500
_BARS_IN_VIEW = 800
_ROUND_LENGTHS = np.array([60, 600, 3600, 6 * 3600, *(86400 * days for days in (1, 3, 7, 14, 30))])
_SYMBOLS = {"box": "square", "line": "line-ew-open", "stroke": "line-ns-open"}
_HEADERS = {"start": "Start (s)", "end": "End (s)", "height": "Lanes"}


class Marks(NamedTuple):
    """What is drawn over the bars. `rows` has `start`, `end`, `lane` and `height`.

    A `box` fills that, a `line` runs along its middle, and a `stroke` stands at its end.
    """

    name: str
    color: str
    rows: pd.DataFrame
    shape: Literal["box", "line", "stroke"]


def packed_timeline(
    bars: pd.DataFrame,
    lane_title: str,
    lanes: Sequence[str] | None,
    color_by: str | None,
    *,
    shows_resizes: bool,
    span: tuple[float, float] | None,
    focus: float | None,
    marks: Sequence[Marks],
) -> tuple[str, int, str]:
    """The chart for the page's script, its height in pixels, and a remark if it opens on a part."""
    if bars["lane"].dtype.kind not in "iuf":
        lanes = bars["lane"].astype(str).unique().tolist() if lanes is None else lanes
        bars = bars.assign(lane=pd.Index(lanes).get_indexer(pd.Index(bars["lane"].astype(str))))
    tops = bars["lane"] + bars.get("height", 1)
    count = max(len(lanes or ()), int(np.ceil(tops.max() - 1e-9)) if len(bars) else 1)
    first, last = span or ((bars["start"].min(), bars["end"].max()) if len(bars) else (0, 1))
    unit, seconds = time_unit(last - first)

    figure = empty_figure(f"Time ({unit})", lane_title, legend=True)
    figure.update_layout(plot_bgcolor="rgba(0,0,0,0)", paper_bgcolor="rgba(0,0,0,0)")
    figure.update_layout(hovermode=False, legend_itemclick=False, legend_itemdoubleclick=False)
    view = opening_view(bars, (first, last), focus)
    remark = ""
    if view != (first, last):
        remark = (
            f"It opens on {duration(view[1] - view[0])} of the whole {duration(last - first)}, "
            "since more bars would be too thin to read."
        )
    figure.update_xaxes(range=[time / seconds for time in view], showgrid=False)
    figure.update_yaxes(range=[-0.5, count - 0.5], showgrid=False, tickformat=",d")
    if count <= _MOST_NAMED_LANES:
        figure.update_yaxes(tickvals=list(range(count)), ticktext=lanes and list(lanes))
    # Plotly's "autoscale" needs something to fit.
    corners = {"x": [first / seconds, last / seconds], "y": [-0.5, count - 0.5]}
    figure.add_scatter(**corners, mode="lines", opacity=0, showlegend=False)

    groups = bars[color_by].unique().tolist() if color_by and not shows_resizes else []
    keys = [(str(group), look.color(i), "square") for i, group in enumerate(groups)]
    if shows_resizes:
        keys = [("a job takes or gives up nodes while it runs", look.INK, "line-ns-open")]
    for name, color, symbol in keys if len(keys) <= len(look.COLORS) else ():
        marker = {"color": color, "symbol": symbol, "size": 11}
        figure.add_scatter(x=[None], y=[None], name=name, mode="markers", marker=marker)

    for kind in marks:
        marker = {"color": kind.color, "symbol": _SYMBOLS[kind.shape], "size": 11}
        marker["line"] = {"width": 0 if kind.shape == "box" else 3}
        figure.add_scatter(x=[None], y=[None], name=kind.name, mode="markers", marker=marker)
        if len(kind.rows) > _MOST_MARKS:
            remark += f" Only {_MOST_MARKS:,} of {len(kind.rows):,} marks say that {kind.name}."

    columns = list(bars.columns)
    timeline = {
        "roles": {role: columns.index(role) for role in ("lane", *_HEADERS) if role in columns},
        "group": columns.index(color_by) if color_by else None,
        "lanes": lanes and list(lanes),
        "partial": columns.index(PARTIAL) if PARTIAL in columns else None,
        "whole": [first / seconds, last / seconds],
        "colors": [*look.COLORS, *look.TINTS],
        "mainColors": len(look.COLORS),
        "ink": look.INK,
        "unit": unit,
        "seconds": seconds,
        "showsResizes": shows_resizes,
        "marks": [_packed_marks(kind) for kind in marks],
        "holdsJobs": color_by is not None and "height" in columns,
    }
    data = bars.rename(columns=_HEADERS | {"lane": lane_title})
    height = min(520, max(240, 110 + 22 * count))
    return packed_chart(figure, data, timeline=timeline), height, remark.strip()


def _packed_marks(marks: Marks) -> dict[str, object]:
    """If there are too many, those that last longest."""
    rows = marks.rows[["start", "end", "lane", "height"]].to_numpy(float)
    longest = np.argsort(rows[:, 0] - rows[:, 1], kind="stable")[:_MOST_MARKS]
    return marks._asdict() | {"rows": rows[np.sort(longest)].tolist()}


def opening_view(
    bars: pd.DataFrame, span: tuple[float, float], focus: float | None
) -> tuple[float, float]:
    """All of `span`, unless it has too many thin bars; then a round length of time in it."""
    first, last = span
    bars = bars[bars["start"].between(first, last)]
    starts = bars["start"]
    thin = bars["end"] - starts < 2 * (last - first) / _PIXELS
    if thin.sum() <= _MOST_THIN_BARS or not first < last:
        return span
    length = (last - first) * _BARS_IN_VIEW / len(starts)
    if _ROUND_LENGTHS[0] <= length <= _ROUND_LENGTHS[-1]:
        length = float(_ROUND_LENGTHS[length >= _ROUND_LENGTHS][-1])
    if focus is None:
        focus = float(starts.median())
    start = min(max(focus - length / 2, first), last - length)
    return start, start + length
