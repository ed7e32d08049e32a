"""Task graphs on a page."""

from __future__ import annotations

import pandas as pd

from elastisim_py.analysis.pages import Page, lines, time_unit
from elastisim_py.analysis.pages.quantities import UNKNOWN
from elastisim_py.analysis.results import Results
from elastisim_py.features.graphs.analysis.figures import TERMS, in_words, run_name
from elastisim_py.features.graphs.analysis.measures import RUN, measure
from elastisim_py.model.host_names import natural_key

MOST_RUNS_LISTED = 50
MOST_RUNS_DRAWN = 4
MOST_BARS = 200_000
_MOST_POINTS = 5000


def add_graphs(page: Page, results: Results) -> None:
    """Adds nothing unless a graph ran."""
    if len(results.tables.get("graph_runs", ())):
        add_runs(page, measure(results.tables), results.tables["graph_vertices"])


def add_runs(page: Page, runs: pd.DataFrame, steps: pd.DataFrame) -> None:
    page.define(TERMS)
    page.heading("Task graphs")
    page.paragraph(
        "Overhead is how much longer a graph took, from its arrival, than the greater of its "
        "critical path and its work / workers. The figures of a stream are means over its graphs, "
        "without the first fifth. Loads and utilizations count the workers only."
    )
    listed = runs.head(MOST_RUNS_LISTED).to_dict("records")
    if len(listed) == 1:
        page.figures(in_words(listed[0]))
    else:
        table = pd.DataFrame(map(in_words, listed), list(map(run_name, listed))).fillna(UNKNOWN)
        is_few = len(listed) <= MOST_RUNS_DRAWN
        page.table(
            table.T.reset_index(names="Figure") if is_few else table.reset_index(names="Run")
        )
    # Each job's first run comes before any job's second.
    drawn = runs.sort_values(["run", "job"]).head(MOST_RUNS_DRAWN).to_dict("records")
    if len(runs) > len(drawn):
        page.paragraph(
            f"Of {len(runs):,} runs, {len(listed)} are listed and {len(drawn)} drawn. "
            "graph_vertices.csv has the vertices of all."
        )
    for run in drawn:
        own = steps[(steps[RUN] == [run["job"], run["run"]]).all(axis=1)]
        if len(own):
            _add_timeline(page, run_name(run), own, is_stream=run["graphs"] > 1)


def _add_timeline(page: Page, name: str, steps: pd.DataFrame, *, is_stream: bool) -> None:
    title = f"Which vertex ran where: {name}"
    if len(steps) > MOST_BARS:
        title += f", the first {MOST_BARS:,} of {len(steps):,} bars"
    names = {"Start": "start", "End": "end", "Node": "lane"}
    bars = steps.head(MOST_BARS).drop(columns=RUN).rename(columns=names)
    origin = bars["start"].min()
    if origin > bars["end"].max() - origin:  # an axis cannot show microseconds at a clock of hours
        bars[["start", "end"]] -= origin
        title += f", counted from {origin:,.12g} s"
    lanes = sorted(bars["lane"].unique(), key=natural_key)
    is_tree = (bars["Part"] != "whole").any()
    color_by = "Graph" if is_stream else "Part" if is_tree else "Vertex"
    page.timeline(title, bars, lane_title="Node", lanes=lanes, color_by=color_by)


def add_parallelism(page: Page, profile: pd.DataFrame) -> None:
    unit, seconds = time_unit(profile["time"].max())
    x, y = f"Time ({unit})", "Vertices running"
    points = pd.DataFrame({x: profile["time"] / seconds, y: profile["vertices"]})
    shown = points
    if len(points) > _MOST_POINTS:
        stretches = points.groupby(points.index * _MOST_POINTS // len(points))
        shown = stretches.agg({x: "first", y: "max"})
    figure = lines(shown, x, y, steps=True).figure
    page.chart("With unlimited workers and a free network", figure, points, wide=True)
