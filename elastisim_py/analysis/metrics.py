"""The figures by which runs and logs are compared. docs/metrics.md defines them."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from elastisim_py.analysis.interruptions import COSTS, read_outages
from elastisim_py.analysis.job_table import STATUSES, STILL_RUNNING, JobTable
from elastisim_py.formats.windows import Window, window_of
from elastisim_py.model.features import features
from elastisim_py.model.platform import Health
from elastisim_py.model.request import GPUS
from elastisim_py.model.resource_metrics import STRANDED, metric_keys, resource_noun, resource_of

SLOWDOWN_BOUND = 10.0


class Metric(NamedTuple):
    """`unit` is "s", "share" (from 0 to 1), "count", "node-s", a physical unit, or "" for none."""

    label: str
    unit: str


_STATISTICS = {"mean": "Mean", "median": "Median", "p95": "95th percentile of", "max": "Greatest"}
_SPREAD = {
    "wait_time": Metric("wait", "s"),
    "turnaround_time": Metric("turnaround", "s"),
    "bounded_slowdown": Metric("bounded slowdown", ""),
}
# The features' engine parts measure these over a whole run.
_OF_SUMMARY = {
    key: Metric(*metric) for feature in features() for key, metric in feature.metrics.items()
}
ENERGY_METRICS = (
    *("energy", "idle_energy", "facility_energy", "emissions", "cost"),
    *("peak_power", "time_above_cap", "boots"),
)
# Where nothing is interrupted, checkpoints or fails, all are 0 but the goodput.
INTERRUPTION_METRICS = {
    "goodput": Metric("Goodput", "share"),
    "preemptions": Metric("Pre-emptions", "count"),
    "node_failures": Metric("Node failures", "count"),
    "failures": Metric("Failures of jobs", "count"),
    "mean_interrupted_time": Metric("Mean time interrupted", "s"),
    "lost_work": Metric("Lost work", "node-s"),
    "checkpoint_time": Metric("Checkpoint time", "node-s"),
    "restart_time": Metric("Restart time", "node-s"),
}
METRICS = {
    "jobs": Metric("Jobs", "count"),
    "completed": Metric("Completed jobs", "count"),
    "killed": Metric("Killed jobs", "count"),
    "rejected": Metric("Rejected jobs", "count"),
    "failed": Metric("Failed jobs", "count"),
    "unfinished": Metric("Unfinished jobs", "count"),
    "makespan": Metric("Makespan", "s"),
    "node_utilization": Metric("Node utilization", "share"),
    "gpu_utilization": Metric("GPU utilization", "share"),
    **{
        f"{statistic}_{key}": Metric(f"{words} {label}", unit)
        for key, (label, unit) in _SPREAD.items()
        for statistic, words in _STATISTICS.items()
    },
    "mean_eligible_wait_time": Metric("Mean wait from eligibility", "s"),
    "mean_run_time": Metric("Mean run time", "s"),
    "reconfigurations": Metric("Resizes", "count"),
    "resize_time": Metric("Time spent resizing", "s"),
    "resize_share": Metric("Share of run time spent resizing", "share"),
    **INTERRUPTION_METRICS,
    "user_fairness": Metric("Fairness across users", ""),
    **_OF_SUMMARY,
}


def metric_of(key: str) -> Metric:
    """One of `METRICS`, or of a resource. Any other key stands for itself."""
    resource = resource_of(key)
    if key in METRICS or resource is None:
        return METRICS.get(key, Metric(key, ""))
    words = "Stranded" if key.endswith(STRANDED) else "Utilization of"
    return Metric(f"{words} {resource_noun(resource)}", "share")


class Selection(NamedTuple):
    """The jobs submitted in a window, and the part of it that lies within the run."""

    jobs: pd.DataFrame
    start: float
    end: float


def with_default_window(table: JobTable, option: str) -> tuple[JobTable, Window | None]:
    """For a user who gives no window by `option`: that of an extract is its covered period."""
    if not table.covered:
        return table, None
    start, end = table.covered
    note = (
        "the log is an extract, so the figures are of the period that it fully covers "
        f"({start:.0f}..{end:.0f} s); {option} 0.. counts all jobs"
    )
    return replace(table, notes=(note, *table.notes)), window_of(start, end)


def select(table: JobTable, window: Window | str | None) -> Selection:
    jobs, clock = table.jobs, table.clock
    first, last = clock.first, max(float(jobs["end"].max()), clock.last)
    if window is None:
        return Selection(jobs, first, last)
    window = Window(window) if isinstance(window, str) else window
    start, end = window.bounds(clock, table.label)
    inside = jobs[jobs["submit"].between(start, end, inclusive="left")]
    return Selection(inside, max(start, first), min(end, last))


def metrics(table: JobTable, window: Window | str | None = None) -> dict[str, float | None]:
    """Those of `METRICS`, two for each resource, and those that the scheduler has recorded.

    What the table cannot tell is None, not 0.
    """
    jobs, start, end = select(table, window)
    measures = job_measures(jobs)
    of_summary = table.results.summary.get("metrics", {}) if table.results else {}
    unfinished = of_summary.get("unfinished", 0)
    resize_time = _total(jobs["resize_time"])
    utilization = _utilization(table.busy, table.capacity, start, end)
    figures = {
        "jobs": len(jobs) + (unfinished if window is None else 0),
        **_counts(table, jobs["status"], unfinished),
        "makespan": jobs["end"].max() - jobs["submit"].min(),
        "node_utilization": utilization,
        "gpu_utilization": _utilization(gpu_holdings(table), table.gpus, start, end),
        **_of_resources(table, start, end),
        **{
            f"{statistic}_{key}": value
            for key in _SPREAD
            for statistic, value in _spread(measures[key]).items()
        },
        **_wait_from_eligibility(jobs),
        "mean_run_time": jobs["run_time"].mean(),
        "reconfigurations": _total(jobs["resizes"]),
        "resize_time": resize_time,
        "resize_share": resize_time / (float(jobs["run_time"].sum()) or math.nan),
        **_of_interruptions(table, Selection(jobs, start, end), utilization, window is None),
        "user_fairness": _fairness(measures["bounded_slowdown"], jobs["user"]),
        **{key: of_summary[key] for key in _OF_SUMMARY if key in of_summary},
    }
    recorded = table.results.summary.get("recorded", {}) if table.results else {}
    figures |= {key: value for key, value in recorded.items() if key not in figures}
    return {key: _plain(value, metric_of(key)) for key, value in figures.items()}


def job_measures(jobs: pd.DataFrame) -> pd.DataFrame:
    """Wait, turnaround and bounded slowdown of each job; NaN for one that never started."""
    turnaround = jobs["wait"] + jobs["run_time"] + jobs["interrupted_time"].fillna(0)
    work_time = jobs["work_time"].fillna(jobs["run_time"])
    slowdown = (turnaround / work_time.clip(lower=SLOWDOWN_BOUND)).clip(lower=1)
    return pd.DataFrame(dict(zip(_SPREAD, (jobs["wait"], turnaround, slowdown), strict=True)))


def gpu_holdings(table: JobTable) -> pd.DataFrame | None:
    """Like `table.holdings`, in GPUs. A job's GPUs per node are their mean over its run."""
    if table.shares and GPUS in table.shares.totals:
        return table.shares.used(GPUS)
    jobs = table.jobs.set_index("id")
    if not table.gpus or jobs["gpu_seconds"].isna().all() or table.lacks_interruptions:
        return None
    per_node = (jobs["gpu_seconds"] / jobs["node_seconds"]).fillna(0)
    return table.holdings.assign(size=lambda rows: rows["size"] * rows["id"].map(per_node))


def _of_resources(table: JobTable, start: float, end: float) -> dict[str, float]:
    figures: dict[str, float] = {}
    if table.shares is None:
        return figures
    for name in table.shares.totals:
        course = table.shares.course(name)
        times = course.index.to_numpy(float)
        steps = pd.DataFrame({"start": times[:-1], "end": times[1:]})
        for key, column in zip(metric_keys(name), ("used", "stranded"), strict=True):
            held = steps.assign(size=course[column].to_numpy()[:-1])
            figures[key] = _utilization(held, 1, start, end)
    return figures


def _of_interruptions(
    table: JobTable, selection: Selection, utilization: float, is_whole_run: bool
) -> dict[str, float | None]:
    """A log does not tell these."""
    if table.results is None:
        return {}
    jobs, start, end = selection
    of_summary = table.results.summary.get("metrics", {})
    node_failures = math.nan if of_summary.get("node_failures") else 0.0
    if table.results.has("node_outages"):
        outages = read_outages(table.results)
        went_down = outages["start"][outages["state"] == Health.DOWN.value]
        node_failures = float(went_down.between(start, end, inclusive="left").sum())
    figures: dict[str, float | None] = {
        "goodput": utilization * _share_kept(table, start, end),
        "preemptions": _total(jobs["preemptions"]),
        "node_failures": node_failures,
        "failures": _total(jobs["failures"]),
        "mean_interrupted_time": jobs["interrupted_time"].mean(),
        **{cost: _total(jobs[cost]) for cost in COSTS},
    }
    if is_whole_run:  # the summary also knows of unfinished jobs, and needs no tables
        figures |= {
            key: of_summary[key] for key in figures if key != "goodput" and key in of_summary
        }
        if "goodput" in of_summary and of_summary["node_utilization"]:
            figures["goodput"] = utilization * (
                of_summary["goodput"] / of_summary["node_utilization"]
            )
    return figures


def _share_kept(table: JobTable, start: float, end: float) -> float:
    """Of the node-seconds in a period. A job's costs count as spread evenly over its own."""
    jobs = table.jobs.set_index("id")
    costs = jobs[list(COSTS)].sum(axis=1, skipna=False)
    if (costs == 0).all():
        return 1.0
    if costs.isna().any() or table.lacks_interruptions:
        return math.nan
    held = table.holdings
    inside = (held["end"].clip(start, end) - held["start"].clip(start, end)) * held["size"]
    wasted = inside * held["id"].map(costs / jobs["node_seconds"])
    return max(0.0, 1 - float(wasted.sum()) / (float(inside.sum()) or 1))


def _wait_from_eligibility(jobs: pd.DataFrame) -> dict[str, float]:
    """Only if some job was held, since it is the mean wait otherwise."""
    if not (jobs["hold_time"] > 0).any():
        return {}
    waits = (jobs["wait"] - jobs["hold_time"].fillna(0)).clip(lower=0)
    return {"mean_eligible_wait_time": waits.mean()}


def _counts(table: JobTable, status: pd.Series[str], unfinished: int) -> dict[str, float]:
    counts = {name: float((status == name).sum()) for name in STATUSES}
    if table.results:
        return counts | {"unfinished": unfinished}
    counts["failed"] += float((~status.isin([*STATUSES, *STILL_RUNNING, ""])).sum())
    counts["unfinished"] = float(status.isin(STILL_RUNNING).sum())
    if (table.jobs["status"] == "").all():
        return dict.fromkeys(counts, math.nan)
    return counts | {"rejected": math.nan} | ({} if table.tells_kills else {"killed": math.nan})


def _utilization(
    held: pd.DataFrame | None, capacity: float | None, start: float, end: float
) -> float:
    if held is None or not capacity or not math.nextafter(start, math.inf) < end < math.inf:
        return math.nan
    seconds = held["end"].clip(start, end) - held["start"].clip(start, end)
    return float((seconds * held["size"]).sum()) / (capacity * (end - start))


def _spread(values: pd.Series[float]) -> dict[str, float]:
    figures = (values.mean(), values.median(), float(values.quantile(0.95)), values.max())
    return dict(zip(_STATISTICS, figures, strict=True))


def _total(values: pd.Series[float]) -> float:
    return float(values.sum(min_count=min(len(values), 1)))


def _fairness(slowdown: pd.Series[float], user: pd.Series[str]) -> float:
    """Jain's index of the users' mean bounded slowdowns."""
    means = slowdown[user != ""].groupby(user).mean().dropna()
    return float(means.sum() ** 2 / (len(means) * (means**2).sum())) if len(means) else math.nan


def _plain(value: float | None, metric: Metric) -> float | None:
    if value is None or not math.isfinite(value):
        return None
    return int(value) if metric.unit == "count" else float(value)
