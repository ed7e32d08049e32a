"""The page of an analysis."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.analysis.pages import (
    Chart,
    Page,
    duration,
    ecdfs,
    lines,
    scatter,
    time_unit,
)
from elastisim_py.analysis.policy_change.analysis import Analysis, Group
from elastisim_py.analysis.policy_change.comparison import Comparison, scenario_samples
from elastisim_py.analysis.policy_change.conclusions import conclusions
from elastisim_py.analysis.policy_change.gap import Floats
from elastisim_py.analysis.policy_change.periods import Periods, describe
from elastisim_py.analysis.policy_change.tables import (
    NAMES,
    known_measures,
    ks_table,
    project_table,
    quartile_table,
    spearman_table,
    verdict_table,
    with_unit,
)

_SIDES = ("Before", "After")
_TIME_BINS = 40


def draw(analysis: Analysis) -> Page:
    page = Page("The effect of a change of policy")
    for paragraph in conclusions(analysis):
        page.paragraph(paragraph)
    periods = analysis.overall.periods
    page.heading("All jobs")
    for side, period in zip(_SIDES, periods, strict=True):
        page.paragraph(f"{side}: {describe(period)}.")
    _add_group(page, analysis.overall, analysis.projects_by)
    page.heading("Controls")
    page.chart("Waits over time, with the quartiles as a band", *_over_time(periods), wide=True)
    for measure in known_measures(analysis.overall.comparison):
        page.chart(
            f"{NAMES[measure]} in half 1 and half 2 of each period", *_halves(periods, measure)
        )
    if analysis.pairs is not None:
        _add_pairs(page, analysis.pairs)
    for name, cohort in analysis.cohorts.items():
        bound = "under" if name == "short" else "at least"
        page.heading(f"Cohort of {name} waits: {bound} {duration(analysis.split)}")
        _add_group(page, cohort, analysis.projects_by)
    return page


def _add_group(page: Page, group: Group, projects_by: str) -> None:
    comparison = group.comparison
    page.table(verdict_table(comparison))
    for measure in known_measures(comparison):
        samples = (period.sample(measure).values for period in group.periods)
        chart = _ecdfs(dict(zip(_SIDES, samples, strict=True)), with_unit(measure, group.periods))
        for crossing in comparison.verdicts[measure].crossings:
            chart.figure.add_vline(crossing, line={"dash": "dot", "width": 1})
        page.chart(f"{NAMES[measure]}, before and after", *chart)
    if comparison.projects:
        title = f"Median after / before by {projects_by}, where both are above 0"
        page.chart(title, *_ratios(comparison, projects_by.capitalize()))
        page.table(project_table(comparison, projects_by))
    page.table(ks_table(comparison))
    page.table(quartile_table(comparison, group.periods))
    page.table(spearman_table(comparison))


def _ecdfs(samples: dict[str, Floats], axis: str) -> Chart:
    parts = [pd.DataFrame({axis: values, "Period": name}) for name, values in samples.items()]
    return ecdfs(pd.concat(parts, ignore_index=True), axis, by="Period", log_x=True)


def _halves(periods: Periods, measure: str) -> Chart:
    samples = scenario_samples(periods, measure)
    halves = {
        f"{side} {index + 1}": samples[control][index].values
        for index in (0, 1)
        for side, control in zip(_SIDES, ("ncp1", "ncp2"), strict=True)
    }
    return _ecdfs(halves, with_unit(measure, periods))


def _over_time(periods: Periods) -> Chart:
    length = periods[0].end - periods[0].start
    unit, seconds = time_unit(length)
    axis, band = f"Submission, from the period's start ({unit})", ("Q1 (s)", "Q3 (s)")
    parts = []
    for side, period in zip(_SIDES, periods, strict=True):
        values, positions, _ = period.sample("qwt")
        bins = np.minimum(positions * _TIME_BINS // 1, _TIME_BINS - 1)
        waits = pd.Series(values).groupby((bins + 0.5) / _TIME_BINS * length / seconds)
        columns = {"Median wait (s)": 0.5, band[0]: 0.25, band[1]: 0.75}
        part = pd.DataFrame({name: waits.quantile(share) for name, share in columns.items()})
        parts.append(part.reset_index(names=axis).assign(Period=side))
    return lines(pd.concat(parts), axis, "Median wait (s)", by="Period", band=band)


def _ratios(comparison: Comparison, axis: str) -> Chart:
    rows = [
        (project.name, NAMES[measure], project.ratios[measure])
        for measure in known_measures(comparison)
        for project in comparison.projects
    ]
    data = pd.DataFrame(rows, columns=[axis, "Measure", "Ratio"]).astype({"Ratio": float})
    chart = scatter(data, axis, "Ratio", by="Measure", log_y=True)
    chart.figure.update_xaxes(type="category", dtick=1, tickfont_size=10)
    chart.figure.add_hline(1, line={"dash": "dot", "width": 1})
    return chart


def _add_pairs(page: Page, pairs: pd.DataFrame) -> None:
    page.heading("Job by job")
    # A logarithmic axis has no 0.
    x, y, change = "Wait before, plus 1 (s)", "Wait after, plus 1 (s)", "After less before (s)"
    waits = pd.DataFrame(
        {"Job": pairs["job"], x: pairs["wait_first"] + 1, y: pairs["wait_second"] + 1}
    )
    chart = scatter(waits.dropna(), x, y, label="Job", diagonal=True, log_x=True, log_y=True)
    page.chart("Each job's wait in the two runs", *chart)
    changes = pairs.rename(columns={"wait_change": "Wait", "turnaround_change": "Turnaround"})
    tidy = changes.melt(value_vars=["Wait", "Turnaround"], var_name="Measure", value_name=change)
    page.chart("Each job's change", *ecdfs(tidy, change, by="Measure"))
