"""A sweep's part of a report: the ranking, the table of cases, then a chart for each metric."""

from __future__ import annotations

import re

import pandas as pd

from elastisim_py.analysis.metrics import ENERGY_METRICS, METRICS
from elastisim_py.analysis.pages import Page, intervals, number
from elastisim_py.analysis.pages.quantities import in_a_row
from elastisim_py.analysis.sweeps import series
from elastisim_py.analysis.sweeps.data import (
    LOST_JOBS,
    MAIN_METRICS,
    SweepData,
    chosen_metric,
    differing_metrics,
    idle_metrics,
    keys_of,
    measured_metrics,
)
from elastisim_py.analysis.sweeps.layout import Layout, choose_layout
from elastisim_py.analysis.sweeps.tables import case_table, ranking_table, winners_table
from elastisim_py.analysis.sweeps.trade_offs import add_trade_offs
from elastisim_py.analysis.sweeps.wording import answer, caveats, in_sentence, scale_of
from elastisim_py.formats.sweeps.folder import describe

_MOST_CHARTED = 100  # of metrics times sections
_MOST_ROWS = 500
_MOST_RANKED_IN_CHART = 30
_BY_SETTING = "elastisim table --ranking --by-setting"
_HEADINGS = dict.fromkeys(MAIN_METRICS, "Main metrics") | dict.fromkeys(ENERGY_METRICS, "Energy")
_TERMS = {
    "Setting": "one combination of the varied values, other than those that are ranked.",
    "Seed": "the number that a run's random draws start from. Cases with the same seed meet the "
    "same workload, so they are compared seed by seed (paired).",
    "95% interval": "the range that would hold the mean over all possible seeds in 95 of 100 such "
    "sweeps (Student's t); ± is half its width. A lead is clear if the interval of the difference "
    "does not include 0. Those of two means may overlap even then.",
}


def add_sweep(page: Page, sweep: SweepData, metric: str | None = None) -> None:
    """The ranking is by `metric`."""
    page.define(_TERMS)
    page.answer(answer(sweep, metric))
    page.paragraph(" ".join(caveats(sweep, metric)))
    is_measured = bool(measured_metrics(sweep))
    if is_measured and metric in ENERGY_METRICS:  # by itself, such a ranking hides the price
        add_trade_offs(page, sweep)
    if is_measured and keys_of(sweep)[0]:
        _add_ranking(page, sweep, chosen_metric(sweep, metric))
    if is_measured and metric not in ENERGY_METRICS:
        add_trade_offs(page, sweep)
    _add_overview(page, sweep)
    if is_measured:
        _add_cases(page, sweep)
        _add_sections(page, sweep)


def _add_ranking(page: Page, sweep: SweepData, metric: str) -> None:
    overall, label = sweep.ranking(metric, overall=True), scale_of(metric).label
    compared, setting_keys = keys_of(sweep)
    about = {"Metric": label, "Baseline": "the best"}
    title = f"{label}, against the best"
    page.heading(f"Ranking by {in_sentence(label)}")
    if len(overall):
        if setting_keys:
            page.paragraph(f"By the means over the settings of {in_a_row(setting_keys)}.")
        _add_rows(page, ranking_table(sweep, overall), "elastisim table --ranking")
        rows, layout = overall.head(_MOST_RANKED_IN_CHART), Layout(compared, [], [])
        if rows["difference"].abs().max() > 0:
            _add_chart(page, title, series.differences(rows, layout), layout, about)
    if not setting_keys:
        return
    page.heading("The best in each setting")
    _add_rows(page, winners_table(sweep, sweep.ranking(metric)), _BY_SETTING)
    rows = series.against_the_best(sweep, metric)
    layout = choose_layout(sweep.runs, sweep.axes, compared)
    if not layout.sectioned and rows["difference"].abs().max() > 0:
        points = series.differences(rows, layout)
        _add_chart(page, f"{title} of each setting", points, layout, about)
    _add_rows(page, ranking_table(sweep, sweep.ranking(metric)), _BY_SETTING)


def _add_overview(page: Page, sweep: SweepData) -> None:
    runs = sweep.runs
    page.heading("What was run")
    for paragraph in filter(str.strip, re.split(r"\n\s*\n", sweep.description)):
        page.paragraph(paragraph)
    done, idle = runs[runs["status"] == "done"], idle_metrics(sweep)
    page.figures(
        {
            "Runs done": f"{len(done):,} of {len(runs):,}",
            "Runs failed": number((runs["status"] == "failed").sum()),
            "Seeds": number(runs["seed"].nunique(dropna=False)),
            **{
                f"{METRICS[name].label}, in all runs": number(done[name].sum())
                for name in LOST_JOBS
                if name in done and name not in idle
            },
        }
    )
    if sweep.metrics_window:
        page.paragraph(f"The metrics cover the window {sweep.metrics_window}.")
    for note in sweep.notes:
        page.paragraph(f"Note: {note}.")
    if sweep.failures:
        page.heading("Failed runs")
    for failure in sweep.failures:
        page.paragraph(failure)


def _add_cases(page: Page, sweep: SweepData) -> None:
    page.heading("All cases")
    method = "Values are means over the seeds, with 95% intervals."
    if sweep.baseline:
        method += f" The baseline is {describe(sweep.baseline)}."
    page.paragraph(method)
    _add_rows(page, case_table(sweep), "table.csv")
    left_out = {*differing_metrics(sweep), *idle_metrics(sweep)}
    means = sweep.table.groupby("metric")["mean"].first()
    same = [
        f"{scale_of(name).label}: {scale_of(name, [means[name]]).text(means[name])}"
        for name in measured_metrics(sweep)
        if name not in left_out
    ]
    if same:
        page.paragraph(f"The same in all cases, and so not drawn. {'; '.join(same)}.")


def _add_rows(page: Page, table: pd.DataFrame, where: str) -> None:
    page.table(table.head(_MOST_ROWS))
    if len(table) > _MOST_ROWS:
        page.paragraph(f"These are the first {_MOST_ROWS} of {len(table):,} rows; {where} has all.")


def _add_sections(page: Page, sweep: SweepData) -> None:
    differing = differing_metrics(sweep)
    if not differing:
        return
    metrics = [name for name in (*MAIN_METRICS, *ENERGY_METRICS) if name in differing]
    metrics += [name for name in differing if name not in metrics]
    layout = choose_layout(sweep.runs, sweep.axes, list(sweep.baseline))
    sections = list(series.sections(series.with_baseline_at_zero(sweep), layout).items())
    shown = sections[: _MOST_CHARTED // len(MAIN_METRICS)]
    charted = metrics[: _MOST_CHARTED // len(shown)]
    if len(shown) * len(charted) < len(sections) * len(metrics):
        page.paragraph(
            f"The charts show {len(charted)} of {len(metrics)} metrics for {len(shown):,} of "
            f"{len(sections):,} values of {', '.join(layout.sectioned)}. All are in table.csv."
        )
    for fixed, rows in shown:
        heading = None
        for metric in charted:
            own = fixed or _HEADINGS.get(metric, "Other metrics")
            if own != heading:
                page.heading(heading := own)
            _add_metric(page, sweep, rows[rows["metric"] == metric], layout, fixed)


def _add_metric(
    page: Page, sweep: SweepData, rows: pd.DataFrame, layout: Layout, fixed: str
) -> None:
    if not rows["mean"].abs().max() > 0:
        return
    label = scale_of(rows["metric"].iloc[0]).label
    about = {"Metric": label}
    if fixed:
        about["Setting"] = fixed
    _add_chart(page, label, series.means(rows, layout), layout, about)
    if sweep.baseline and rows["difference"].abs().max() > 0:
        about = about | {"Baseline": describe(sweep.baseline)}
        title = f"{label}, against the baseline"
        _add_chart(page, title, series.differences(rows, layout), layout, about)


def _add_chart(
    page: Page, title: str, points: series.Series, layout: Layout, about: dict[str, str]
) -> None:
    chart = intervals(
        points.points,
        points.x,
        points.y,
        series.INTERVAL,
        by=points.by,
        log_x=layout.is_logarithmic,
        marks_zero="Baseline" in about,
    )
    page.chart(title, *chart, about=about)
