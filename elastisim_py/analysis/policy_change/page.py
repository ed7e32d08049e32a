"""The page of an analysis."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.analysis.pages import (
    Chart,
    Page,
    bars,
    duration,
    ecdfs,
    lines,
    scatter,
    time_unit,
)
from elastisim_py.analysis.pages.quantities import counted
from elastisim_py.analysis.policy_change.analysis import Analysis, Group
from elastisim_py.analysis.policy_change.comparison import Comparison, scenario_samples
from elastisim_py.analysis.policy_change.conclusions import conclusions
from elastisim_py.analysis.policy_change.gains import PERCENTILES, Gains, regular_users
from elastisim_py.analysis.policy_change.gap import Floats
from elastisim_py.analysis.policy_change.periods import Periods, describe
from elastisim_py.analysis.policy_change.tables import (
    NAMES,
    gain_table,
    known_measures,
    ks_table,
    project_table,
    quartile_table,
    spearman_table,
    verdict_table,
    with_unit,
)
from elastisim_py.analysis.report.energy import energy_table

_SIDES = ("Before", "After")
_TIME_BINS = 40
_MOST_USERS = 25
_MOST_LISTED_USERS = 5
_PERCENTILE_NAMES = {each: f"{each}th" for each in PERCENTILES} | {50: "median", 100: "longest"}
_TERMS = {
    "Interarrival time": "the time from one submission to the next.",
    "Geometry": "a job's requested size times its time limit.",
    "KS": "the Kolmogorov\N{EN DASH}Smirnov statistic: the widest gap between two ECDFs, from 0 "
    "to 1. 'Across' compares before with after. 'Halves' compares the two halves of one period, "
    "and so shows how wide a gap arises without any change.",
    "Chance": "how often as wide a gap arises if stretches of time are dealt to 'before' and "
    "'after' at random. A change takes 0.01 or less.",
    "p-value": "how often as wide a gap would arise if all jobs were independent. Jobs in a queue "
    "are not, so it overstates the evidence, and no finding rests on it.",
    "Cohort": "the jobs whose waits lie on one side of the wait at which the ECDFs cross, or of "
    "--split-at.",
}


def draw(analysis: Analysis) -> Page:
    """The answer, then the jobs one by one, who gains and loses, and the statistics."""
    periods, texts = analysis.overall.periods, conclusions(analysis)
    labels = dict.fromkeys(period.table.label for period in periods)
    page = Page(f"The effect of a change: {' to '.join(labels)}")
    page.define(_TERMS)
    page.answer(texts.answer)
    for side, period in zip(_SIDES, periods, strict=True):
        page.paragraph(f"{side}: {describe(period)}.")
    if analysis.pairs is None:
        page.paragraph(texts.job_by_job)
        page.paragraph(texts.workload)
    page.paragraph(texts.gaps_in_the_data)
    if analysis.pairs is not None:
        page.heading("Job by job")
        page.paragraph(texts.job_by_job)
        _add_pairs(page, analysis.pairs)
    if texts.gains:
        page.heading("Who gains and who loses")
        page.paragraph(texts.gains)
        _add_gains(page, analysis.gains)
    _add_energy(page, periods)
    page.heading("The distributions")
    page.paragraph(texts.evidence)
    if analysis.pairs is not None:
        page.paragraph(texts.workload)
    _add_group(page, analysis.overall, analysis.projects_by, "all jobs")
    page.heading("Controls")
    page.paragraph("Waits vary without any change of policy. These charts show by how much.")
    page.chart("Waits over time, with the quartiles as a band", *_over_time(periods), wide=True)
    for measure in known_measures(analysis.overall.comparison):
        page.chart(
            f"{NAMES[measure]} in half 1 and half 2 of each period", *_halves(periods, measure)
        )
    for name, cohort in analysis.cohorts.items():
        bound = f"{'under' if name == 'short' else 'at least'} {duration(analysis.split)}"
        page.heading(f"Cohort of {name} waits: {bound}")
        if name == "short":
            page.paragraph(texts.cohorts)
        _add_group(page, cohort, analysis.projects_by, f"jobs that waited {bound}")
    return page


def _add_energy(page: Page, periods: Periods) -> None:
    """Only two runs that both had power figures tell of it."""
    first, second = (period.table.results for period in periods)
    if not (first and second) or first.paths == second.paths:
        return
    metrics = [results.summary.get("metrics", {}) for results in (first, second)]
    if all("energy" in each for each in metrics):
        page.heading("Energy")
        table = energy_table(dict(zip(_SIDES, metrics, strict=True)))
        page.table(table, "Of each whole run, whatever the window", narrow=True)


def _add_gains(page: Page, gains: Gains) -> None:
    tail = gains.by_percentile.rename(_PERCENTILE_NAMES).rename_axis("Percentile")
    users = gains.by_user.sort_values("jobs_first", ascending=False, kind="stable")
    if len(gains.by_size) > 1:
        page.chart("Mean wait by size", *_before_and_after(gains.by_size, "Mean wait"))
    page.chart("The tail of the waits", *_before_and_after(tail, "Wait"))
    if len(users) > 1:
        which = f": the {_MOST_USERS} with most jobs" if len(users) > _MOST_USERS else ""
        chart = _before_and_after(users.head(_MOST_USERS), "Mean wait")
        page.chart(f"Mean wait by user{which}", *chart, wide=True)
    if len(gains.by_size) > 1:
        page.table(gain_table(gains.by_size, "Mean wait"), "By size", narrow=True)
    page.table(gain_table(tail, "Wait"), "In the tail", narrow=True)
    if len(users) > 1:
        regular = regular_users(users)
        ends = {
            "The users who gain most": regular[regular["change"] < 0],
            "The users who lose most": regular[regular["change"] > 0][::-1],
        }
        for caption, rows in ends.items():
            if len(rows):
                table = gain_table(rows.head(_MOST_LISTED_USERS), "Mean wait")
                page.table(table, caption, narrow=True)


def _before_and_after(waits: pd.DataFrame, what: str) -> Chart:
    both = waits[["first", "second"]].set_axis(list(_SIDES), axis=1)
    unit, seconds = time_unit(both.to_numpy().max())
    axis = f"{what} ({unit})"
    rows = (both / seconds).melt(var_name="Period", value_name=axis, ignore_index=False)
    return bars(rows.reset_index(), str(waits.index.name), axis, by="Period")


def _add_group(page: Page, group: Group, projects_by: str, which: str) -> None:
    comparison, about = group.comparison, {"Jobs": which}
    page.table(verdict_table(comparison), "Did the distribution change?")
    for measure in known_measures(comparison):
        samples = (period.sample(measure).values for period in group.periods)
        chart = _ecdfs(dict(zip(_SIDES, samples, strict=True)), with_unit(measure, group.periods))
        for crossing in comparison.verdicts[measure].crossings:
            chart.figure.add_vline(crossing, line={"dash": "dot", "width": 1})
        page.chart(f"{NAMES[measure]}, before and after", *chart, about=about)
    if comparison.projects:
        title = f"Median after / before by {projects_by}, where both are above 0"
        page.chart(title, *_ratios(comparison, projects_by.capitalize()), about=about)
        caption = f"By {projects_by}. A ratio is the median after over that before."
        page.table(project_table(comparison, projects_by), caption)
    page.table(quartile_table(comparison, group.periods), "Quartiles and means")
    caption = "KS tests. A large 'greater' means that values rose, a large 'less' that they fell."
    page.table(ks_table(comparison), caption)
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
    axis = f"Submission, from the period's start ({unit})"
    parts = {}
    for side, period in zip(_SIDES, periods, strict=True):
        values, positions, _ = period.sample("qwt")
        bins = np.minimum(positions * _TIME_BINS // 1, _TIME_BINS - 1)
        waits = pd.Series(values).groupby((bins + 0.5) / _TIME_BINS * length / seconds)
        columns = {"Median wait": 0.5, "Q1": 0.25, "Q3": 0.75}
        parts[side] = pd.DataFrame({name: waits.quantile(share) for name, share in columns.items()})
    rows = pd.concat(parts, names=["Period", axis])
    unit, seconds = time_unit(rows["Q3"].max())
    rows = (rows / seconds).add_suffix(f" ({unit})")
    median, low, high = rows.columns
    return lines(rows.reset_index(), axis, median, by="Period", band=(low, high))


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
    both = pairs.dropna(subset="wait_change")
    if both.empty:
        return
    x, y = "Wait before (s)", "Wait after (s)"
    waits = pd.DataFrame({"Job": both["job"], x: both["wait_first"], y: both["wait_second"]})
    drawn = waits.assign(**{axis: waits[axis].clip(lower=1) for axis in (x, y)})
    figure, shown = scatter(drawn, x, y, label="Job", diagonal=True, log_x=True, log_y=True)
    page.paragraph("A job above the diagonal waited longer. Waits under 1 s are drawn at 1 s.")
    page.chart("Each job's wait in the two runs", figure, waits.loc[shown.index])
    changes = both["wait_change"]
    parts = {"gains": -changes[changes < 0], "losses": changes[changes > 0]}
    if changes.any():
        axis = "Change of the wait (s)"
        sizes = pd.concat(
            pd.DataFrame({axis: values, "Kind": f"{kind} ({counted(len(values), 'job')})"})
            for kind, values in parts.items()
        )
        chart = ecdfs(sizes, axis, by="Kind", y="Share of these jobs", log_x=True)
        page.chart("How large the gains and losses are (ECDF)", *chart)
