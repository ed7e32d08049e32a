"""How long jobs waited, and how that compares with the waits that a replayed log recorded."""

from __future__ import annotations

import pandas as pd

from elastisim_py.analysis.metrics import job_measures
from elastisim_py.analysis.pages import (
    Page,
    bars,
    duration,
    ecdfs,
    number,
    percent,
    scatter,
    time_unit,
)
from elastisim_py.analysis.report.comparison import SOURCE, Comparison, Side
from elastisim_py.analysis.size_classes import size_classes

_MOST_USERS = 15
_DISTRIBUTIONS = {
    "wait_time": ("Distribution of waits", "Wait (s)"),
    "bounded_slowdown": ("Distribution of bounded slowdowns", "Bounded slowdown (ratio)"),
}


def add_waits(page: Page, comparison: Comparison) -> None:
    jobs = comparison.collect(_started(side) for side in comparison.sides)
    if jobs.empty:
        return
    page.heading("Waiting")
    if not jobs["wait_time"].any():
        page.paragraph("No job waited.")
        return
    page.paragraph("A logarithmic axis has no 0: a curve starts at the share that did not wait.")
    by = comparison.by or ("type" if jobs["type"].nunique() > 1 else None)
    ordered = jobs if comparison.by else jobs.sort_values("type")
    for key, (title, axis) in _DISTRIBUTIONS.items():
        page.chart(title, *ecdfs(ordered.rename(columns={key: axis}), axis, by=by, log_x=True))
    if len({side.size_unit for side in comparison.sides}) == 1 and jobs["size"].notna().any():
        sizes = size_classes(jobs["size"], comparison.sides[0].size_unit)
        _add_means(page, "Mean wait by size", jobs, sizes, comparison)
    users = jobs["user"][jobs["user"] != ""].value_counts().index
    if len(users) > 1:
        shown = users[:_MOST_USERS]
        groups = jobs["user"].where(jobs["user"].isin(shown)).astype(pd.CategoricalDtype(shown))
        which = "user" if len(users) == len(shown) else f"user: the {len(shown)} with most jobs"
        _add_means(page, f"Mean wait by {which}", jobs, groups.rename("User"), comparison)


def add_recorded_waits(page: Page, comparison: Comparison) -> None:
    replays = [(s, s.jobs.dropna(subset=["wait", "recorded_wait"])) for s in comparison.sides]
    replays = [(side, jobs) for side, jobs in replays if len(jobs)]
    if not replays:
        return
    page.heading("Simulated against recorded waits")
    page.paragraph(
        "Of the jobs that started in the simulation and have a wait in the log. Job by job, waits "
        "under 1 s are drawn at 1 s."
    )
    page.table(pd.DataFrame([_agreement(side, jobs) for side, jobs in replays]))
    for side, jobs in replays:
        both = jobs[["wait", "recorded_wait"]].set_axis(["simulated", "recorded"], axis=1)
        waits = both.melt(var_name="Wait", value_name="Wait (s)")
        title = comparison.titled("Distribution of both", side)
        page.chart(title, *ecdfs(waits, "Wait (s)", by="Wait", log_x=True))
        x, y = "Recorded wait (s)", "Simulated wait (s)"
        pairs = pd.DataFrame(
            {"Job": jobs["original_id"], x: both["recorded"], y: both["simulated"]}
        )
        drawn = pairs.assign(**{axis: pairs[axis].clip(lower=1) for axis in (x, y)})
        figure, shown = scatter(drawn, x, y, label="Job", diagonal=True, log_x=True, log_y=True)
        page.chart(comparison.titled("Job by job", side), figure, pairs.loc[shown.index])


def _started(side: Side) -> pd.DataFrame:
    jobs = side.jobs.dropna(subset="wait")
    return jobs[["type", "user"]].assign(size=side.sizes[jobs.index]).join(job_measures(jobs))


def _add_means(
    page: Page, title: str, jobs: pd.DataFrame, groups: pd.Series[str], comparison: Comparison
) -> None:
    means = jobs.groupby([groups, SOURCE], observed=True)["wait_time"].agg(["mean", "size"])
    unit, seconds = time_unit(means["mean"].max())
    axis = f"Mean wait ({unit})"
    rows = pd.DataFrame({axis: means["mean"] / seconds, "Jobs": means["size"]}).reset_index()
    page.chart(title, *bars(rows, str(groups.name), axis, by=comparison.by))


def _agreement(side: Side, jobs: pd.DataFrame) -> dict[str, str]:
    simulated, recorded = jobs["wait"], jobs["recorded_wait"]
    has_spread = min(simulated.nunique(), recorded.nunique()) > 1
    correlation = simulated.rank().corr(recorded.rank()) if has_spread else None
    return {
        "Run": side.table.label,
        "Jobs": number(len(jobs)),
        **{
            f"{statistic.title()}, {which}": duration(waits.agg(statistic))
            for statistic in ("mean", "median")
            for which, waits in (("simulated", simulated), ("recorded", recorded))
        },
        "Within a minute": percent(((simulated - recorded).abs() <= 60).mean()),
        "Rank correlation": number(correlation, 2),
    }
