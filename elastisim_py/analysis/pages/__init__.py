"""One HTML file that works offline, and the usual charts to put on it.

    page = Page("Waits")
    page.answer("Jobs wait least under EASY: 90 min on average.")
    page.figures({"Jobs": number(1200), "Mean wait": duration(5400)})
    page.chart("Waits by policy", *ecdfs(waits, "Wait (s)", by="Policy", log_x=True))
    page.timeline("Who ran where", bars, lane_title="Node", color_by="Job")
    page.write(Path("waits.html"))

The helpers take a tidy table whose column names, units included, title the axes. They
return a plotly figure, which may be changed further, and the rows that it shows. All text is given
plain: the page escapes it, also inside figures. Only a `hovertemplate` of your own is markup.

Every page opens with its `answer`, and gives `define` the terms that a reader may not know. A
logarithmic axis whose title ends in "(s)" gets ticks such as "1 min" and "1 h".
"""

from elastisim_py.analysis.pages.charts import (
    Chart,
    bars,
    ecdfs,
    heat_map,
    intervals,
    lines,
    scatter,
)
from elastisim_py.analysis.pages.look import COLORS
from elastisim_py.analysis.pages.page import Page
from elastisim_py.analysis.pages.quantities import duration, number, percent, time_unit

__all__ = [
    "COLORS",
    "Chart",
    "Page",
    "bars",
    "duration",
    "ecdfs",
    "heat_map",
    "intervals",
    "lines",
    "number",
    "percent",
    "scatter",
    "time_unit",
]
