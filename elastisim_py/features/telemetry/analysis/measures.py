"""The measures of Sencan, Kulkarni, Coskun and Konate (PEARC 2025), by their equation numbers."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import pandas as pd

from elastisim_py.features.telemetry.analysis.features import ratio
from elastisim_py.features.telemetry.formats.columns import COMPUTE, JOB, MEMORY, NODE

UTILIZATIONS = (COMPUTE, MEMORY)
MERGED = ("temporal", "intra_merged", "inter_merged")
MEASURES = (
    *("peak", "mean", "cv", "trend", "mac", "temporal"),
    *("intra_range", "intra_variance", "intra_merged"),
    *("inter_range", "inter_variance", "inter_merged"),
)

_TEMPORAL_WEIGHTS = {"cv": 0.4, "mac": 0.4, "trend": 0.2}
_BIN_ENDS = (0, 15, 30, 45, 60, 75, 100)
_FEWEST_TO_CORRELATE = 3
_ROUNDING = 1e-9


def metrics_in(table: pd.DataFrame) -> list[str]:
    """The metrics of a table of GPUs or of jobs, the two utilizations first."""
    names = [name.removesuffix("_peak") for name in table.columns if name.endswith("_peak")]
    return sorted(names, key=lambda name: (name != COMPUTE, name != MEMORY, name))


def job_measures(gpus: pd.DataFrame) -> pd.DataFrame:
    """A row for each job, indexed like `gpus[JOB]`: its size and hours, then METRIC_MEASURE."""
    by_job, by_node = gpus.groupby(JOB), gpus.groupby([JOB, NODE])["hours"].max().groupby(JOB)
    wasted = gpus["hours"] * (1 - gpus[f"{COMPUTE}_mean"] / 100)
    sizes = {
        "nodes": by_node.size(),
        "gpus": by_job.size(),
        "samples": by_job["samples"].sum(),
        "node_hours": by_node.sum(),
        "gpu_hours": by_job["hours"].sum(),
        "wasted_gpu_hours": wasted.groupby(gpus[JOB]).sum(),
    }
    measures = [_measures(gpus, metric).add_prefix(f"{metric}_") for metric in metrics_in(gpus)]
    return pd.concat([pd.DataFrame(sizes), *measures], axis=1).copy()  # in one block


def _measures(gpus: pd.DataFrame, metric: str) -> pd.DataFrame:
    names = {f"{metric}_{name}": name for name in ("peak", "mean", "cv", "slope", "mac")}
    own = gpus[[JOB, NODE, "hours", *names]].rename(columns=names).dropna()
    own["trend"] = own["slope"].abs()
    jobs = own.groupby(JOB)[["peak", "cv", "trend", "mac"]].max()  # 3, 4 and 5
    jobs["temporal"] = sum(w * _min_max(jobs[name]) for name, w in _TEMPORAL_WEIGHTS.items())  # 6
    weights = own["hours"].where(own["hours"] > 0, 1.0)
    jobs["mean"] = (own["mean"] * weights).groupby(own[JOB]).sum() / weights.groupby(own[JOB]).sum()

    within = _disparity(own.set_index([JOB, NODE])["mean"])
    across = _disparity(within["mean"].droplevel(NODE))  # 9 and 10
    # Values within a span have at most the square of half of it as their variance.
    span = 100 if metric in UTILIZATIONS else max(own["peak"].max(), 0) - min(own["mean"].min(), 0)
    for scope, table in (("intra", within.groupby(JOB).max()), ("inter", across)):  # 7 and 8
        jobs[f"{scope}_range"], jobs[f"{scope}_variance"] = table["range"], table["variance"]
        scaled = table["variance"] / ((span / 2) ** 2 or 1)
        jobs[f"{scope}_merged"] = (table["range"] + scaled) / 2  # 11 and 12
    return jobs[list(MEASURES)]


def _disparity(values: pd.Series[float]) -> pd.DataFrame:
    """Of the values that share an index: their mean, normalized range and population variance."""
    groups = values.groupby(values.index.names)
    most, least = groups.max().to_numpy(), groups.min().to_numpy()
    spread = ratio(most - least, np.maximum(most, -least))
    return pd.DataFrame({"mean": groups.mean(), "range": spread, "variance": groups.var(ddof=0)})


def _varies(values: pd.Series[float]) -> bool:
    """Scaling would blow mere rounding up to the whole range."""
    return bool(values.max() - values.min() > _ROUNDING * max(values.abs().max(), 1e-3))


def _min_max(values: pd.Series[float]) -> pd.Series[float]:
    if not _varies(values):
        return 0.0 * values
    return (values - values.min()) / (values.max() - values.min())


def peak_bins(jobs: pd.DataFrame) -> pd.DataFrame:
    """The jobs and node hours in each bin of peak utilization, and their shares."""
    labels = ["0", *(f"({a}, {b}]" for a, b in pairwise(_BIN_ENDS))]
    tables = []
    for metric in (name for name in UTILIZATIONS if f"{name}_peak" in jobs):
        known = jobs.dropna(subset=f"{metric}_peak")
        bins = np.searchsorted(_BIN_ENDS[:-1], known[f"{metric}_peak"] - _ROUNDING)
        table = pd.DataFrame({"metric": metric, "bin": labels})
        table["jobs"] = np.bincount(bins, minlength=len(labels))
        table["node_hours"] = np.bincount(bins, known["node_hours"], len(labels))
        table["share_of_jobs"] = table["jobs"] / len(known)
        table["share_of_node_hours"] = table["node_hours"] / (known["node_hours"].sum() or np.nan)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def correlations(jobs: pd.DataFrame) -> pd.DataFrame:
    """Pearson's, among the figures of the paper's figure 4. NaN for one that does not vary."""
    names = [f"{metric}_{name}" for name in (*MERGED, "peak") for metric in UTILIZATIONS]
    figures = jobs[[*(name for name in names if name in jobs), "node_hours"]]
    constant = {name: np.nan for name in figures.columns if not _varies(figures[name])}
    return figures.assign(**constant).corr(min_periods=_FEWEST_TO_CORRELATE).rename_axis("measure")
