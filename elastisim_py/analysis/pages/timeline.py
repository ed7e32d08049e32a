"""Bars on lanes. Plotly draws the axes; `timeline.js` paints the bars, which can be many."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from elastisim_py.analysis.pages import look
from elastisim_py.analysis.pages.charts import empty_figure
from elastisim_py.analysis.pages.payload import packed_chart
from elastisim_py.analysis.pages.quantities import time_unit

_MOST_NAMED_LANES = 32
_HEADERS = {"start": "Start (s)", "end": "End (s)", "height": "Lanes"}


def packed_timeline(
    bars: pd.DataFrame,
    lane_title: str,
    lanes: Sequence[str] | None,
    color_by: str | None,
    *,
    shows_resizes: bool,
    span: tuple[float, float] | None,
) -> tuple[str, int]:
    """The chart for the page's script, and its height in pixels."""
    if bars["lane"].dtype.kind not in "iuf":
        lanes = bars["lane"].astype(str).unique().tolist() if lanes is None else lanes
        bars = bars.assign(lane=pd.Index(lanes).get_indexer(pd.Index(bars["lane"].astype(str))))
    tops = bars["lane"] + bars.get("height", 1)
    count = max(len(lanes or ()), int(tops.max()) if len(bars) else 1)
    first, last = span or ((bars["start"].min(), bars["end"].max()) if len(bars) else (0, 1))
    unit, seconds = time_unit(last - first)

    figure = empty_figure(f"Time ({unit})", lane_title, legend=True)
    figure.update_layout(plot_bgcolor="rgba(0,0,0,0)", paper_bgcolor="rgba(0,0,0,0)")
    figure.update_layout(hovermode=False, legend_itemclick=False, legend_itemdoubleclick=False)
    figure.update_xaxes(range=[first / seconds, last / seconds], showgrid=False)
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

    columns = list(bars.columns)
    timeline = {
        "roles": {role: columns.index(role) for role in ("lane", *_HEADERS) if role in columns},
        "group": columns.index(color_by) if color_by else None,
        "lanes": lanes and list(lanes),
        "colors": look.COLORS,
        "ink": look.INK,
        "unit": unit,
        "seconds": seconds,
        "showsResizes": shows_resizes,
    }
    data = bars.rename(columns=_HEADERS | {"lane": lane_title})
    return packed_chart(figure, data, timeline=timeline), min(520, max(240, 110 + 22 * count))
