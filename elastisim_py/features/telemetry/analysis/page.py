"""The GPU analysis as a page, and its main figures as text."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.analysis.pages import Page, bars, ecdfs, heat_map, number, percent, time_unit
from elastisim_py.analysis.pages.quantities import counted, rough_percent
from elastisim_py.features.telemetry.analysis.course import MOST_GPUS
from elastisim_py.features.telemetry.analysis.measures import (
    MEASURES,
    MERGED,
    UTILIZATIONS,
    metrics_in,
)
from elastisim_py.features.telemetry.analysis.study import GpuStudy
from elastisim_py.features.telemetry.formats.columns import COMPUTE, JOB, MEMORY

_METRICS = {COMPUTE: "GPU utilization", MEMORY: "Memory utilization"}
_FACTORS = dict(zip(MERGED, ("Temporal", "Intra-node", "Inter-node"), strict=True))
_HISTOGRAM_STEPS = 20
_NO_SAMPLE = "#d9d4cc"
_MEASURES = {"cv": "CV", "mac": "MAC", "trend": "Trend (per s)"}
_WASTE_COLUMNS = {
    JOB: "Job",
    "name": "Name",
    "user": "User",
    "nodes": "Nodes",
    "gpus": "GPUs",
    "gpu_hours": "GPU hours",
    "wasted_gpu_hours": "Wasted GPU hours",
    f"{COMPUTE}_mean": "Mean use (%)",
    f"{MEMORY}_peak": "Peak memory (%)",
    f"{COMPUTE}_cv": "CV",
    f"{COMPUTE}_intra_range": "Intra-node range",
    f"{COMPUTE}_inter_range": "Inter-node range",
}
_TERMS = {
    "Wasted GPU hours": "the idle part of the GPUs' time. A GPU that is 25% utilized for an hour "
    "wastes 0.75 GPU hours.",
    "CV": "coefficient of variation: the standard deviation of a GPU's samples over their mean. "
    "It is 0 for steady use. A job has that of its least steady GPU.",
    "MAC": "mean absolute change of a GPU's samples from one to the next; the highest of the job.",
    "Trend": "the steepest rise or fall of a line fitted to a GPU's samples.",
    "Intra-node": "among the GPUs of one node. A range is (highest - lowest) / highest of their "
    "means.",
    "Inter-node": "among the nodes of a job.",
    "Pearson's r": "1 if two figures rise together, -1 if one falls as the other rises, and 0 if "
    "no straight line relates them.",
}


def _answer(study: GpuStudy) -> str:
    hours, wasted = study.totals["gpu_hours"], study.totals["wasted_gpu_hours"]
    jobs = counted(len(study.jobs), "job")
    if not hours > 0:
        return f"The samples of {jobs} cover no time, so they tell of no waste."
    text = f"{jobs} held GPUs for {number(hours, 3)} GPU hours, and left them idle for "
    text += f"{rough_percent(wasted / hours)} of that time."
    if wasted > 0 and len(study.jobs) > 1:
        worst = study.most_wasteful.iloc[0]
        share = rough_percent(worst["wasted_gpu_hours"] / wasted)
        text += f" Job '{worst[JOB]}' wastes most: {share} of all the idle time."
    return text


def _headline(study: GpuStudy) -> dict[str, str]:
    totals = study.totals
    hours, wasted = totals["gpu_hours"], totals["wasted_gpu_hours"]
    return {
        "Jobs": f"{len(study.jobs):,}",
        "Samples": f"{study.samples['used']:,}",
        "Node hours": number(totals["node_hours"]),
        "GPU hours": number(hours),
        "Wasted GPU hours": number(wasted),
        "Wasted share": percent(wasted / hours if hours else None),
    }


def _waste_table(study: GpuStudy) -> pd.DataFrame:
    jobs = study.most_wasteful
    return jobs[[name for name in _WASTE_COLUMNS if name in jobs]].rename(columns=_WASTE_COLUMNS)


def as_text(study: GpuStudy) -> str:
    figures = "\n".join(f"{label:<18}{value}" for label, value in _headline(study).items())
    bins = study.bins.set_index(["bin", "metric"])[["share_of_jobs", "share_of_node_hours"]]
    shares = {
        f"{_METRICS[metric].split()[0]}: {of}": bins[column][:, metric].map(percent)
        for metric in study.bins["metric"].unique()
        for of, column in zip(("jobs", "node hours"), bins.columns, strict=True)
    }
    peaks = pd.DataFrame(shares).rename_axis("Peak (%)").reset_index().to_string(index=False)
    waste = _waste_table(study).drop(columns=["Name", "Nodes"], errors="ignore")
    worst = waste.to_string(index=False, float_format=number, na_rep=number(None))
    return f"{figures}\n\n{peaks}\n\nThe jobs that waste most:\n{worst}"


def gpu_page(study: GpuStudy, title: str) -> Page:
    page = Page(f"GPU utilization: {title}")
    page.define(_TERMS)
    page.answer(_answer(study))
    page.figures(_headline(study))
    for note in study.notes:
        page.paragraph(f"Note: {note}.")
    _add_waste(page, study)
    _add_peaks(page, study.bins)
    if len(study.jobs) > 1:
        _add_imbalance(page, study.jobs)
    _add_correlations(page, study.correlations)
    page.paragraph(
        "The measures are those of Sencan, Kulkarni, Coskun and Konate, "
        "Analyzing GPU Utilization in HPC Workloads (PEARC 2025)."
    )
    return page


def _add_waste(page: Page, study: GpuStudy) -> None:
    page.heading("The jobs that waste most")
    page.table(_waste_table(study))
    job, course = study.most_wasteful.iloc[0], study.course
    unit, seconds = time_unit(float(course.columns[-1]))
    course = course.set_axis(course.columns.to_numpy() / seconds, axis=1)
    course = course.rename_axis(columns=f"Time from its first sample ({unit})")
    chart = heat_map(course, "GPU utilization (%)", limits=(0, 100))
    chart.figure.update_layout(height=max(260, 110 + 16 * len(course)), plot_bgcolor=_NO_SAMPLE)
    chart.figure.update_traces(x=course.columns.tolist()).update_xaxes(type="linear")
    some = f" ({MOST_GPUS} of {job['gpus']:,})" if job["gpus"] > MOST_GPUS else ""
    page.paragraph("Grey is a time without a sample.")
    page.chart(f"The GPUs of job '{job[JOB]}' over time{some}", *chart, wide=True)
    shown = [name for name in MEASURES if name != "temporal" and "variance" not in name]
    rows = [[m, *(job[f"{m}_{name}"] for name in shown)] for m in metrics_in(study.jobs)]
    titles = [_MEASURES.get(name, name.replace("_", " ").capitalize()) for name in shown]
    page.table(pd.DataFrame(rows, columns=["Metric of that job", *titles]))


def _add_peaks(page: Page, bins: pd.DataFrame) -> None:
    page.heading("Peak utilization")
    page.paragraph("A job's peak is the highest sample of any of its GPUs.")
    for metric, rows in bins.groupby("metric"):
        across = f"Peak {_METRICS[str(metric)].replace('Mem', 'mem')} (%)"
        titles = {"bin": across, "share_of_jobs": "Jobs", "share_of_node_hours": "Node hours"}
        shares = rows.rename(columns=titles).melt(across, ["Jobs", "Node hours"], "Of", "Share")
        chart = bars(shares.dropna(), across, "Share", by="Of")
        chart.figure.update_yaxes(tickformat=".0%", hoverformat=".1%")
        page.chart(_METRICS[str(metric)], *chart)


def _add_imbalance(page: Page, jobs: pd.DataFrame) -> None:
    page.heading("Imbalance")
    page.paragraph(
        "Each merged factor runs from 0, for balance, to 1. The temporal one is scaled between the "
        "steadiest and the least steady of these jobs, so it compares them only with each other."
    )
    metrics = [metric for metric in UTILIZATIONS if f"{metric}_peak" in jobs]
    for factor, title in _FACTORS.items():
        across = f"Merged {title.lower()} imbalance"
        values = {_METRICS[metric]: jobs[f"{metric}_{factor}"].dropna() for metric in metrics}
        tidy = pd.DataFrame(values).melt(var_name="Metric", value_name=across)
        chart = ecdfs(tidy, across, by="Metric")
        chart.figure.update_xaxes(range=[-0.02, 1.02])
        chart.figure.update_traces(mode="lines" if len(jobs) > 40 else "lines+markers")
        page.chart(f"{title} imbalance: ECDF", *chart)
        counts = pd.concat(_histogram(own, across).assign(Metric=m) for m, own in values.items())
        chart = bars(counts, across, "Share of jobs", by="Metric")
        chart.figure.update_yaxes(tickformat=".0%", hoverformat=".1%")
        page.chart(f"{title} imbalance: histogram", *chart)


def _histogram(values: pd.Series[float], across: str) -> pd.DataFrame:
    counts, ends = np.histogram(values.clip(0, 1), _HISTOGRAM_STEPS, (0, 1))
    labels = [f"{start:.2f}+" for start in ends[:-1]]
    return pd.DataFrame({across: labels, "Share of jobs": counts / len(values)})


def _add_correlations(page: Page, correlations: pd.DataFrame) -> None:
    page.heading("Correlations")
    factors = _FACTORS | {"peak": "Peak"}
    names = {
        f"{m}_{key}": f"{factors[key]}, {_METRICS[m].split()[0]}"
        for m in _METRICS
        for key in factors
    }
    names["node_hours"] = "Node hours"
    matrix = correlations.set_index("measure").rename(index=names, columns=names)
    matrix = matrix.dropna(how="all").dropna(axis=1, how="all").rename_axis(None)
    if len(matrix) < 2:
        page.paragraph("There are none: they take at least three jobs, and figures that vary.")
        return
    chart = heat_map(matrix, "Pearson's r", limits=(-1, 1))
    chart.figure.update_layout(height=520).update_traces(texttemplate="%{z:.2f}")
    chart.figure.update_xaxes(tickangle=-30)
    page.chart("Pearson's r between jobs' imbalance, peaks and size", *chart, wide=True)
