"""A sweep's part of a report: each metric against the swept key, and against the baseline."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from elastisim_py.analysis.metrics import METRICS, Metric
from elastisim_py.analysis.pages import Page, bars, lines, number, time_unit
from elastisim_py.analysis.sweeps.layout import Layout, choose_layout
from elastisim_py.formats.sweeps.folder import describe, label_text

if TYPE_CHECKING:
    from elastisim_py.analysis.sweeps.sweep import Sweep

_LEADING = ("mean_wait_time", "mean_turnaround_time", "mean_bounded_slowdown", "node_utilization")
_LOSSES = ("killed", "rejected")
_SHARE_TITLES = {
    "workload.malleable": "Malleable jobs (%)",
    "workload.moldable": "Moldable jobs (%)",
    "workload.load": "Offered load (%)",
}
_MOST_CHARTED = 100  # of metrics times sections
_MOST_ROWS = 500


def add_sweep(page: Page, sweep: Sweep) -> None:
    _add_overview(page, sweep)
    table = sweep.table
    measured = table.dropna(subset=["mean"])
    if measured.empty:
        return
    layout = choose_layout(sweep.runs, sweep.axes, list(sweep.baseline))
    ranges = measured.groupby("metric", sort=False).agg(
        low=("mean", "min"), high=("mean", "max"), top=("mean_high", "max")
    )
    is_constant = (ranges["low"] == ranges["high"]) & ~(ranges["top"] > ranges["high"])
    varying = [str(name) for name in ranges.index[~is_constant]]
    if layout.across:
        ordered = [name for name in dict.fromkeys([*_LEADING, *varying]) if name in varying]
        _add_sections(page, sweep, layout, ordered)
    page.heading("Figures")
    _add_table(page, sweep)
    if is_constant.any():
        scaled = (
            (*_scale(str(name), low), low) for name, low in ranges["low"][is_constant].items()
        )
        same = (f"{title}: {number(low / divisor)}" for title, divisor, low in scaled)
        page.paragraph(f"The same in all runs. {'; '.join(same)}.")


def _add_overview(page: Page, sweep: Sweep) -> None:
    runs = sweep.runs
    for paragraph in filter(str.strip, re.split(r"\n\s*\n", sweep.description)):
        page.paragraph(paragraph)
    done = runs[runs["status"] == "done"]
    page.figures(
        {
            "Runs done": f"{len(done):,} of {len(runs):,}",
            "Runs failed": number((runs["status"] == "failed").sum()),
            "Seeds": number(runs["seed"].nunique(dropna=False)),
            **{
                f"{METRICS[name].label}, in all runs": number(done[name].sum())
                for name in _LOSSES
                if name in done
            },
        }
    )
    method = ["Values are means over the seeds, with 95% Student-t intervals."]
    if sweep.baseline:
        method.append(
            f"Differences are taken seed by seed from the baseline, {describe(sweep.baseline)}. "
            "Where such an interval includes 0, these seeds cannot tell the two apart."
        )
    if sweep.metrics_window:
        method.append(f"The metrics cover the window {sweep.metrics_window}.")
    page.paragraph(" ".join(method))
    for note in sweep.notes:
        page.paragraph(f"Note: {note}.")
    if sweep.failures:
        page.heading("Failed runs")
    for failure in sweep.failures:
        page.paragraph(failure)


def _add_sections(page: Page, sweep: Sweep, layout: Layout, metrics: list[str]) -> None:
    table = sweep.table
    sections = [table]
    if layout.sectioned:
        sections = [rows for _, rows in table.groupby(layout.sectioned, sort=False)]
    shown = sections[: _MOST_CHARTED // len(_LEADING)]
    charted = metrics[: _MOST_CHARTED // len(shown)]
    if len(shown) * len(charted) < len(sections) * len(metrics):
        page.paragraph(
            f"The charts show {len(charted)} of {len(metrics)} metrics for {len(shown):,} of "
            f"{len(sections):,} values of {', '.join(layout.sectioned)}. All are in table.csv."
        )
    for rows in shown if charted else ():
        page.heading(describe(_labels(rows, layout.sectioned)[0]) or "Metrics")
        for metric in charted:
            _add_charts(page, rows[rows["metric"] == metric], metric, layout, sweep.baseline)


def _add_charts(
    page: Page, rows: pd.DataFrame, metric: str, layout: Layout, baseline: Mapping[str, Any]
) -> None:
    title, divisor = _scale(metric, rows["mean"].abs().max())
    x, by = ", ".join(layout.across), ", ".join(layout.colored) or None
    places = {x: rows[x] if layout.is_numeric else _names(rows, layout.across)}
    if layout.is_numeric and x in _SHARE_TITLES:
        x, percent = _SHARE_TITLES[x], (100 * rows[x]).round(9)
        places = {x: percent}
    if by:
        places[by] = _names(rows, layout.colored)
    label = _metric(metric).label
    views = [(label, "mean", title, "seeds")]
    if baseline:
        unit = title.removeprefix(label).replace("%", "percentage points")
        views.append((f"{label}, against the baseline", "difference", f"Difference{unit}", "pairs"))
        # The baseline is drawn as a line at 0, so each colour means the same in both charts.
        is_baseline = (rows["pairs"] == 0) & (rows["seeds"] > 0)
        for key, value in baseline.items():
            is_baseline &= rows[key].map(label_text) == label_text(value)
        rows = rows.assign(difference=rows["difference"].mask(is_baseline, 0.0))
    for heading, column, y, count in views:
        band = "95% low", "95% high"
        sources = {y: column, band[0]: f"{column}_low", band[1]: f"{column}_high"}
        values = {name: rows[source] / divisor for name, source in sources.items()}
        data = pd.DataFrame({**places, **values, count.title(): rows[count]})
        if layout.is_numeric:
            chart = lines(data, x, y, by=by, band=band, log_x=layout.is_logarithmic)
        else:
            chart = bars(data, x, y, by=by, band=band if data[band[0]].notna().any() else None)
        chart.figure.update_layout(legend={"yref": "container", "y": 0.01, "yanchor": "bottom"})
        page.chart(heading, *chart)


def _add_table(page: Page, sweep: Sweep) -> None:
    table, keys = sweep.table, [key for axis in sweep.axes for key in axis]
    cases = table[table["metric"] == table["metric"].iloc[0]]
    columns = {key: _names(cases, [key], is_bare=True) for key in keys}
    for metric in (*_LEADING, *_LOSSES):
        rows = table[table["metric"] == metric]
        if rows.empty:
            continue
        title, divisor = _scale(metric, rows["mean"].abs().max())
        columns[title] = [
            number(mean) + ("" if pd.isna(high) or high == mean else f" ± {high - mean:,.3g}")
            for mean, high in zip(rows["mean"] / divisor, rows["mean_high"] / divisor, strict=True)
        ]
    page.table(pd.DataFrame(columns).head(_MOST_ROWS))
    if len(cases) > _MOST_ROWS:
        page.paragraph(f"These are the first {_MOST_ROWS} of {len(cases):,} cases in table.csv.")


def _metric(name: str) -> Metric:
    return METRICS.get(name, Metric(name, ""))


def _scale(name: str, greatest: float) -> tuple[str, float]:
    """A metric's title with its unit, and what to divide its values by."""
    label, kind = _metric(name)
    if kind == "s":
        unit, seconds = time_unit(greatest)
        return f"{label} ({unit})", seconds
    return (f"{label} (%)", 0.01) if kind == "share" else (label, 1.0)


def _labels(rows: pd.DataFrame, columns: list[str]) -> list[dict[str, Any]]:
    values = {column: rows[column].tolist() for column in columns}
    return [{column: values[column][row] for column in columns} for row in range(len(rows))]


def _names(rows: pd.DataFrame, columns: list[str], *, is_bare: bool = False) -> list[str]:
    """Text speaks for itself, but a number in a legend needs its key."""
    return [
        ", ".join(
            label_text(value) if is_bare or isinstance(value, str) else describe({key: value})
            for key, value in labels.items()
        )
        for labels in _labels(rows, columns)
    ]
