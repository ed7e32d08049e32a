"""The accelerators' part of a run's report."""

from __future__ import annotations

from elastisim_py.analysis.pages import Page, bars, duration, percent
from elastisim_py.analysis.results import Results
from elastisim_py.features.accelerators.model import JOBS, REQUESTS, UTILIZATION

_MOST_JOBS = 40
_MOST_REQUESTS = 300_000
_PARTS = ["Startup time", "Classical time", "Service time", "Queueing time"]


def add_accelerators(page: Page, results: Results) -> None:
    """Adds nothing for a run that used none."""
    if not results.tables.keys() >= {JOBS.name, REQUESTS.name, UTILIZATION.name}:
        return
    jobs, accelerators = results.tables[JOBS.name], results.tables[UTILIZATION.name]
    metrics, settings = results.summary["metrics"], results.summary["settings"]
    page.heading("Accelerators")
    page.figures(
        {
            "Accelerators": f"{len(accelerators):,}, {settings['accelerator_mode']}",
            "Mapping": settings["accelerator_mapping"],
            "Cumulative utilization": percent(metrics["cumulative_accelerator_utilization"]),
            "Queueing time of a job, mean": duration(metrics["mean_accelerator_queueing_time"]),
        }
    )
    _add_timeline(page, results)

    held_idle = (accelerators["Held time"] - accelerators["Service time"]).clip(lower=0)
    use = accelerators.assign(serving=accelerators["Service time"], **{"held but idle": held_idle})
    use = use.melt("Name", ["serving", "held but idle"], "State", "Time (s)")
    use = use.rename(columns={"Name": "Accelerator"})
    page.chart("Use", *bars(use, "Accelerator", "Time (s)", by="State", stacked=True))
    longest = jobs.nlargest(_MOST_JOBS, "Queueing time").sort_values("Job")
    times = longest.melt("Job", _PARTS, "Part", "Time (s)")
    times["Part"] = times["Part"].str.removesuffix(" time").str.lower()
    which = "each job" if len(jobs) <= _MOST_JOBS else f"the {_MOST_JOBS} jobs that queued longest"
    page.chart(f"The time of {which}", *bars(times, "Job", "Time (s)", by="Part", stacked=True))
    shown = accelerators.assign(Utilization=accelerators["Utilization"].map(percent))
    page.table(shown.rename(columns=lambda name: name.replace("time", "time (s)")))


def _add_timeline(page: Page, results: Results) -> None:
    served = results.tables[REQUESTS.name].dropna(subset="Start")
    if len(served) > _MOST_REQUESTS:
        page.paragraph(
            f"The timeline has the first {_MOST_REQUESTS:,} of {len(served):,} requests."
        )
        served = served.head(_MOST_REQUESTS)
    if served.empty:
        return
    lanes = served.rename(columns={"Accelerator": "lane", "Start": "start", "End": "end"})
    lanes["Queued (s)"] = lanes["start"] - lanes.pop("Arrival")
    jobs = results.tables["job_statistics"]
    page.timeline(
        "Who was served when",
        lanes,
        lane_title="Accelerator",
        lanes=results.tables[UTILIZATION.name]["Name"].tolist(),
        color_by="Job",
        span=(jobs["Submit Time"].min(), max(jobs["End Time"].max(), lanes["end"].max())),
    )
