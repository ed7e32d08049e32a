"""What the schedulers have recorded with `cluster.record`."""

from __future__ import annotations

import pandas as pd

from elastisim_py.analysis.pages import Page, number
from elastisim_py.analysis.report.comparison import SOURCE, Comparison, Side
from elastisim_py.analysis.report.over_time import add_steps
from elastisim_py.model.tables import SCHEDULER_RECORDS

_COLUMNS = {"Last value": "", "Mean over time": ".mean", "Greatest": ".max"}


def add_records(page: Page, comparison: Comparison) -> None:
    """A row for each name, and a chart for each that has values at several times."""
    figures = comparison.collect(map(_figures, comparison.sides))
    if figures.empty:
        return
    page.heading("Records")
    shown = figures if comparison.by else figures.drop(columns=SOURCE)
    page.table(shown, "Recorded by the scheduler, over the whole run")
    each = list(map(_series, comparison.sides))
    for name in figures["Name"].unique():
        steps = [series.get(name) for series in each]
        if any(values is not None and len(values) > 1 for values in steps):
            add_steps(page, comparison, name, "Recorded value", steps)


def _figures(side: Side) -> pd.DataFrame:
    recorded = side.table.results.summary.get("recorded", {}) if side.table.results else {}
    rows = [
        [name, *(number(recorded[name + ending]) for ending in _COLUMNS.values())]
        for name in recorded
        if f"{name}.max" in recorded
    ]
    return pd.DataFrame(rows, columns=["Name", *_COLUMNS])


def _series(side: Side) -> dict[str, pd.Series[float]]:
    """By name, the values by the time from which they hold."""
    results = side.table.results
    if results is None or not results.has(SCHEDULER_RECORDS.name):
        return {}
    rows = results.read(SCHEDULER_RECORDS.name).drop_duplicates(["Time", "Name"], keep="last")
    return {str(name): own.set_index("Time")["Value"] for name, own in rows.groupby("Name")}
