"""The page of the scaling analysis."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

import pandas as pd
from plotly.graph_objects import Figure

from elastisim_py.analysis.pages import Chart, Page, bars, look, number, percent
from elastisim_py.analysis.pages.charts import empty_figure
from elastisim_py.features.accelerators.analysis import tables
from elastisim_py.features.accelerators.analysis.scaling import Fit, Scaling
from elastisim_py.features.accelerators.analysis.series import Labels
from elastisim_py.features.accelerators.model import AcceleratorMode

_MOST_PANELS = 16
_COUNT = "Accelerators"
_TERMS = {
    "Gamma": "the share of the drain time that more accelerators can shorten. By the scaling law, "
    "k accelerators give a speed-up of 1 / (1 - gamma + gamma / k).",
    "Drain time": "the time until the last job ends.",
    "Series": "runs that differ only in the number of accelerators and the seed.",
    "Z-score": "(predicted time \N{MINUS SIGN} mean) / standard deviation of the replications. "
    "Below 0, the law promises too much.",
}


def scaling_page(scaling: Scaling) -> Page:
    page, fits = Page("How many accelerators"), scaling.fits
    page.define(_TERMS)
    page.answer(_answer(scaling))
    figures = {"Series": f"{len(fits):,}"}
    if len(fits) == 1:
        limit = f"Diminishing returns (ε = {scaling.epsilon:g})"
        figures = {"Gamma": number(fits[0].gamma), limit: number(fits[0].diminishing_returns)}
    if scaling.z_scores:
        figures["Mean z-score"] = tables.cell_text(scaling.z_scores[0].mean)
        figures["Worst error"] = percent(scaling.z_scores[0].worst_error)
    page.figures(figures)
    for note in scaling.notes:
        page.paragraph(f"Note: {note}.")
    _add_speedups(page, fits)
    _add_drain_times(page, fits)
    if scaling.z_scores:
        _add_z_scores(page, scaling)
    if len(fits) > 1:
        page.heading("Gamma of each series")
        page.paragraph(
            "From the point of diminishing returns on, one more accelerator gains less than "
            f"{100 * scaling.epsilon:g}%. A mix is predicted from its parts."
        )
        page.table(tables.for_reading(tables.series_table(fits)))
    else:
        page.heading("Predictions")
        page.table(tables.for_reading(tables.point_table(fits)[list(tables.MAIN_POINT_COLUMNS)]))
    return page


def _answer(scaling: Scaling) -> str:
    points = sorted(fit.diminishing_returns for fit in scaling.fits)
    low, high = number(points[0], 2), number(points[-1], 2)
    count = f"{low} accelerators"
    if low != high:
        count = f"{low} to {high} accelerators, depending on the series"
    text = f"Beyond {count}, one more gains less than {100 * scaling.epsilon:g}%."
    if scaling.z_scores:
        worst = percent(scaling.z_scores[0].worst_error)
        text += f" The scaling law misses the measured drain times by at most {worst}."
    return text


def _add_speedups(page: Page, fits: list[Fit]) -> None:
    line_key = _line_key(fits)
    grouped: defaultdict[str, list[Fit]] = defaultdict(list)
    for fit in fits:
        grouped[_title({k: v for k, v in fit.series.family.items() if k != line_key})].append(fit)
    panels = list(grouped.items())[:_MOST_PANELS]
    has_baseline = all(fit.series.baseline and 1 in fit.series.runs for fit in fits)
    baseline = "one exclusive accelerator" if has_baseline else "one accelerator"
    page.heading("Speed-up")
    page.paragraph(
        f"Over {baseline}. Lines are the law's predictions, and marks the measured means."
        + _omitted(len(grouped))
    )
    for title, panel in panels:
        chart = _speedups(panel, line_key, has_baseline=has_baseline)
        page.chart(title or "Speed-up", *chart, about={"Metric": "Speed-up", "Baseline": baseline})
    if any(point.cumulative_utilization for point in fits[0].points):
        page.heading("Cumulative utilization")
        page.paragraph("All service time over the drain time: 100% keeps one accelerator busy.")
        for title, panel in panels:
            about = {"Metric": "Cumulative utilization"}
            page.chart(title or about["Metric"], *_utilizations(panel, line_key), about=about)


def _line_key(fits: list[Fit]) -> str:
    """The varied key whose values share a chart: a numeric one if possible, with the most."""

    def merit(key: str) -> tuple[bool, int]:
        values = {fit.series.family[key] for fit in fits}
        return not any(isinstance(value, str) for value in values), len(values)

    return max(fits[0].series.family, key=merit, default="")


def _styled(panel: Sequence[Fit], line_key: str) -> Iterator[tuple[Fit, str, dict[str, Any]]]:
    """Each value of the key has a colour. Exclusive use is dashed, and its marks are hollow."""
    values = list(dict.fromkeys(fit.series.family.get(line_key) for fit in panel))
    for fit in panel:
        series = fit.series
        color = look.color(values.index(series.family.get(line_key)))
        own = {k: v for k, v in series.labels.items() if k == line_key or k not in series.family}
        is_dashed = series.mode is AcceleratorMode.EXCLUSIVE
        name = ", ".join(map(tables.cell_text, own.values())) or "the law"
        line = {"color": color, "dash": "dash" if is_dashed else "solid", "width": 1.6}
        marker = {"color": color, "symbol": "circle-open" if is_dashed else "circle", "size": 7}
        yield fit, name, {"line": line, "marker": marker, "legendgroup": name, "name": name}


def _speedups(panel: Sequence[Fit], line_key: str, *, has_baseline: bool) -> Chart:
    figure = _figure("Speed-up", line_key)
    for fit, _, style in _styled(panel, line_key):
        baseline, one = fit.series.baseline, fit.series.mean_time(1)
        scale = baseline / one if has_baseline and baseline and one else 1.0
        counts = [point.accelerators for point in fit.points]
        predicted = [scale * point.predicted_speedup for point in fit.points]
        measured = [p.measured_speedup and scale * p.measured_speedup for p in fit.points]
        figure.add_scatter(x=counts, y=predicted, mode="lines", **style)
        figure.add_scatter(x=counts, y=measured, mode="markers", showlegend=False, **style)
    if len(panel) == 1 and counts[0] <= (limit := panel[0].diminishing_returns) <= counts[-1]:
        figure.add_vline(
            limit, line={"dash": "dot", "width": 1}, annotation_text="diminishing returns"
        )
    return Chart(figure, tables.point_table(panel))


def _utilizations(panel: Sequence[Fit], line_key: str) -> Chart:
    figure = _figure("Cumulative utilization", line_key)
    for fit, _, style in _styled(panel, line_key):
        points = [point for point in fit.points if point.replications]
        counts = [point.accelerators for point in points]
        shares = [point.cumulative_utilization for point in points]
        figure.add_scatter(x=counts, y=shares, mode="lines+markers", **style)
    figure.update_yaxes(tickformat=".0%", hoverformat=".2%")
    return Chart(figure, tables.point_table(panel))


def _add_drain_times(page: Page, fits: list[Fit]) -> None:
    timed = [fit for fit in fits if fit.series.runs or fit.series.jobs]
    if not timed:
        return
    page.heading("Drain time")
    page.paragraph(
        "Error bars are one standard deviation of the "
        "replications. The upper estimate assumes that all jobs run from the start, and that no "
        "accelerator idles while a request waits for another; it can fail." + _omitted(len(timed))
    )
    # Every n-th would show some values of a key always, and the others never.
    drawn = Random(0).sample(range(len(timed)), min(len(timed), _MOST_PANELS))
    for fit in (timed[index] for index in sorted(drawn)):
        title = _title(fit.series.labels) or "Drain time"
        page.chart(title, *_drain_times(fit), about={"Metric": "Drain time"})


def _drain_times(fit: Fit) -> Chart:
    figure, data = _figure("Drain time (s)", ""), tables.point_table([fit])
    counts = data["accelerators"].tolist()
    curves = {
        "predicted_drain_time": look.line(0),
        "lower_bound": look.line(2) | {"dash": "dot"},
        "longest_job": look.line(6) | {"dash": "dot"},
        "upper_estimate": look.line(1) | {"dash": "dash"},
    }
    for column, line in curves.items():
        if data[column].notna().any():
            name = tables.short_name(column.removesuffix("_drain_time"))
            figure.add_scatter(
                x=counts, y=data[column].tolist(), mode="lines", line=line, name=name
            )
    means, spreads = data["mean_drain_time"].tolist(), data["standard_deviation"].tolist()
    figure.add_scatter(
        x=counts,
        y=means,
        error_y={"array": spreads, "thickness": 1},
        mode="markers",
        marker={"color": look.INK, "size": 7},
        name="measured",
    )
    return Chart(figure, data)


def _add_z_scores(page: Page, scaling: Scaling) -> None:
    page.heading("Z-scores")
    page.paragraph(
        "As in the paper, the mean z-scores include the counts 1 and 2, to which the law was "
        "fitted."
    )
    table = tables.z_table(scaling)
    for key, rows in table.groupby("key", sort=False):
        if len(rows) > 1 and rows["mean"].notna().any():
            name, mean = tables.short_name(str(key)), rows["mean"].astype(float)
            values = rows["value"].map(tables.cell_text)
            values = values.mask(mean.isna(), values + " (no mean)")
            figure, data = bars(pd.DataFrame({"value": values, "Mean z": mean}), "value", "Mean z")
            page.chart(f"Mean z-score by {name}", figure.update_xaxes(title_text=name), data)
    page.table(tables.for_reading(table))


def _figure(quantity: str, line_key: str) -> Figure:
    figure = empty_figure(_COUNT, quantity, legend=True)
    legend = {"title_text": tables.short_name(line_key), "y": -0.22, "yanchor": "top"}
    figure.update_layout(legend=legend, height=440)
    return figure.update_yaxes(rangemode="tozero")


def _title(labels: Labels) -> str:
    return ", ".join(f"{tables.short_name(k)} {tables.cell_text(v)}" for k, v in labels.items())


def _omitted(charts: int) -> str:
    return " Only some series are drawn; predictions.csv has all." * (charts > _MOST_PANELS)
