"""The part of a run's report on who was slowed, and where."""

from __future__ import annotations

import pandas as pd

from elastisim_py.analysis.pages import Page, bars, duration, ecdfs, look, percent, time_unit
from elastisim_py.analysis.pages.charts import empty_figure
from elastisim_py.analysis.pages.quantities import counted, durations, in_a_row
from elastisim_py.analysis.results import Results
from elastisim_py.features.contention.tables import (
    JOB_CONTENTION,
    LINK_LOADS,
    LINK_USAGE,
    OTHER_JOBS,
    TABLES,
)

_MOST_LINKS, _MOST_JOBS = 16, 20
_CAUSES = ["Lost to placement", "Lost to other jobs"]
_LOAD = "Load (%)"
_CLOCK = "links"
_COLOURS, _GREY = (0, 1, 2, 3, 4, 5, 7), 6  # in `look.COLORS`
_TERMS = {
    "Shared link": "a link that is not one node's own, such as a switch's uplink. Its load is the "
    "share of its bandwidth in use. In a fat tree, link_from_A_B joins A to the switch B above "
    "it, and UP or DOWN is the direction. A is a switch, or a node that is a gateway to the file "
    "system or another zone.",
    "Lost to placement": "how much longer a job's messages take, with no other job in the way, "
    "than if all its nodes hung on one switch. A job wider than a switch cannot avoid all of it.",
    "Lost to other jobs": "how much longer its transfers took than they would have alone on the "
    "same nodes.",
}


def add_contention(page: Page, results: Results) -> None:
    """Adds nothing for a run without `log_link_loads`."""
    tables = results.tables
    if not all(table.name in tables for table in TABLES):
        return
    links, loads = tables[LINK_USAGE.name], tables[LINK_LOADS.name]
    run_times = results.job_statistics.set_index("ID")["Makespan"].rename("Run time")
    if "job_progress" in tables:  # without the time that a job spent interrupted
        run_times.update(results.job_progress.set_index("ID")["Run time"])
    jobs = tables[JOB_CONTENTION.name].join(run_times[run_times > 0], on="Job", how="inner")
    page.heading("Contention")
    page.define(_TERMS)
    page.paragraph(f"{_on_losses(jobs)} {_on_links(links, loads)}")
    if len(loads):
        _add_links(page, links.head(_MOST_LINKS), loads)
    if jobs[_CAUSES].any(axis=None):
        _add_losses(page, jobs)


def _on_losses(jobs: pd.DataFrame) -> str:
    lost = jobs[_CAUSES].sum(axis=1)
    if not lost.any():
        return "No job lost time to its placement or to other jobs."
    to_placement, to_others = jobs[_CAUSES].sum() / jobs["Run time"].sum()
    worst = jobs.iloc[int(lost.argmax())]
    its_loss, its_time = durations([lost.max(), worst["Run time"]])
    return (
        f"Of the jobs' run time, {percent(to_placement)} was lost to placement, and "
        f"{percent(to_others)} was lost to other jobs. Job {worst['Job']:.0f} lost the most: "
        f"{its_loss} of its {its_time}."
    )


def _on_links(links: pd.DataFrame, loads: pd.DataFrame) -> str:
    if loads.empty:
        return "No traffic crossed a shared link."
    busiest = links.iloc[0]
    return (
        f"The busiest shared link, {busiest['Link']}, carried {counted(busiest['Jobs'], 'job')}, "
        f"at a mean load of {percent(busiest['Mean utilization'])}."
    )


def _add_links(page: Page, links: pd.DataFrame, loads: pd.DataFrame) -> None:
    """`links` are the busiest, in that order."""
    unit, seconds = time_unit(loads["End"].max())
    time = f"Time ({unit})"
    loads = loads[loads["Link"].isin(links["Link"])]
    width = float((loads["End"] - loads["Start"]).iloc[0]) / seconds
    loads = loads.assign(
        **{time: (loads["Start"] + loads["End"]) / 2 / seconds, _LOAD: 100 * loads["Utilization"]}
    )
    span = [loads[time].min() - width / 2, loads[time].max() + width / 2]
    means = f"means over {duration(width * seconds)}"

    figure = empty_figure(time, "")
    figure.add_heatmap(**_heat_map(list(links["Link"]), loads, time, width))
    figure.update_xaxes(range=span, showgrid=False)
    figure.update_yaxes(type="category", showgrid=False, autorange="reversed")
    figure.update_layout(height=max(200, 100 + 20 * len(links)))
    data = loads[["Start", "End", "Link", "Job", _LOAD]]
    data = data.rename(columns={"Start": "Start (s)", "End": "End (s)"})
    page.chart(f"The busiest links over time ({means})", figure, data, wide=True, clock=_CLOCK)

    name = links["Link"].iloc[0]
    own = loads[loads["Link"] == name]
    named = _largest_jobs(own).index[: len(_COLOURS)]
    own = own.assign(Job=own["Job"].where(own["Job"].isin(named), OTHER_JOBS))
    figure = empty_figure(time, _LOAD, legend=True)
    for index, job in [*zip(_COLOURS, named, strict=False), (_GREY, OTHER_JOBS)]:
        if len(part := own[own["Job"] == job].groupby(time)[_LOAD].sum()):
            figure.add_bar(
                x=part.index.tolist(),
                y=part.tolist(),
                width=width,
                name=_job_name(job),
                marker=look.bar(index) | {"line": {"width": 0}},
                hovertemplate=f"{_job_name(job)}: %{{y:.1f}}%<extra></extra>",
            )
    figure.update_xaxes(range=span)
    figure.update_layout(barmode="stack", legend_traceorder="normal", height=300)
    page.chart(
        "The jobs on the busiest link",
        figure,
        data[data["Link"] == name],
        wide=True,
        clock=_CLOCK,
        about={"Link": name},
    )

    rows = {
        "Link": links["Link"],
        "Bandwidth (GB/s)": links["Bandwidth"] / 1e9,
        "Mean load": links["Mean utilization"].map(percent),
        "Peak load": links["Peak utilization"].map(percent),
        "Jobs": links["Jobs"],
        "Those that sent most": [_senders(loads[loads["Link"] == each]) for each in links["Link"]],
    }
    page.table(pd.DataFrame(rows), "The busiest links")


def _heat_map(names: list[str], loads: pd.DataFrame, time: str, width: float) -> dict[str, object]:
    """A cell for each link and period. Hovering names the jobs in it."""
    periods = (loads[time] / width).astype(int)
    columns = range(periods.min(), periods.max() + 1)
    values = {name: [0.0] * len(columns) for name in names}
    texts = {name: ["no traffic"] * len(columns) for name in names}
    for _, cell in loads.groupby(["Link", periods]):
        name, column = cell["Link"].iloc[0], int(cell[time].iloc[0] / width) - columns[0]
        values[name][column] = cell[_LOAD].sum()
        each = zip(cell["Job"], cell[_LOAD], strict=True)
        texts[name][column] = "\n".join(f"{_job_name(job)}: {load:.1f}%" for job, load in each)
    return {
        "z": list(values.values()),
        "text": list(texts.values()),
        "x": [column * width for column in (*columns, columns.stop)],
        "y": names,
        "zmin": 0,
        "zmax": 100,
        "colorscale": [[0, "white"], [1, "#08306b"]],
        "colorbar": {"title": {"text": _LOAD, "side": "right"}, "thickness": 12, "outlinewidth": 0},
        "hovertemplate": "%{y}: %{z:.1f}%<br>%{text}<extra></extra>",
    }


def _job_name(job: int) -> str:
    return "other jobs" if job == OTHER_JOBS else f"job {job}"


def _largest_jobs(loads: pd.DataFrame) -> pd.Series[float]:
    """Each job's share of what one link carried, the largest first."""
    shares: pd.Series[float] = loads.groupby("Job")[_LOAD].sum() / loads[_LOAD].sum()
    return shares.drop(OTHER_JOBS, errors="ignore").sort_values(ascending=False, kind="stable")


def _senders(loads: pd.DataFrame) -> str:
    largest = _largest_jobs(loads).head(3)
    return in_a_row([f"job {job} ({share:.0%})" for job, share in largest.items()])


def _add_losses(page: Page, jobs: pd.DataFrame) -> None:
    lost = jobs[_CAUSES].sum(axis=1).sort_values(ascending=False, kind="stable")
    jobs = jobs.loc[lost.index]
    unit, seconds = time_unit(lost.max())
    axis = f"Lost time ({unit})"
    worst = jobs.head(_MOST_JOBS).melt("Job", _CAUSES, "Cause", axis)
    worst[axis] /= seconds
    figure = bars(worst, "Job", axis, by="Cause", stacked=True).figure
    which = "each job" if len(jobs) <= _MOST_JOBS else f"the {_MOST_JOBS} jobs that lost most"
    data = jobs.rename(columns=lambda name: name if name == "Job" else f"{name} (s)")
    page.chart(f"The lost time of {which}", figure, data)

    axis = "Share of its run time that a job lost (%)"
    shares = (100 * jobs[_CAUSES].div(jobs["Run time"], axis=0)).melt(None, _CAUSES, "Cause", axis)
    page.chart("The lost time of all jobs (ECDF)", *ecdfs(shares, axis, by="Cause"))
