"""The whole analysis, and its tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from elastisim_py.features.telemetry.analysis.course import course_of
from elastisim_py.features.telemetry.analysis.features import features_of
from elastisim_py.features.telemetry.analysis.intake import Intake
from elastisim_py.features.telemetry.analysis.job_join import Allocations, records_of
from elastisim_py.features.telemetry.analysis.measures import (
    MEASURES,
    correlations,
    job_measures,
    metrics_in,
    peak_bins,
)
from elastisim_py.features.telemetry.analysis.store import Store, temporary_store
from elastisim_py.features.telemetry.formats.columns import COMPUTE, GPU, JOB, MEMORY, NODE, USED
from elastisim_py.features.telemetry.formats.files import Source
from elastisim_py.features.telemetry.formats.reader import ReadOptions
from elastisim_py.formats.frames import write_parquet
from elastisim_py.formats.logs.log import Log
from elastisim_py.model.errors import InputError, listed

FORMAT_VERSION = 1
_MOST_WASTEFUL = 10
_MOST_NOTES = 8
_SPREADSHEET_DAYS = 36_526, 73_051  # the years 2000 to 2099
_LEFT_OUT = {
    "without_job": "belong to no job",
    "on_shared_nodes": "are of nodes that several GPU jobs held at once, so their job is unknown",
    "not_allocated": "are of GPUs beyond the number that the log gives their job",
}


class GpuStudy(NamedTuple):
    """`course` shows the GPUs of the job that wastes most, over time."""

    jobs: pd.DataFrame
    gpus: pd.DataFrame
    bins: pd.DataFrame
    correlations: pd.DataFrame
    course: pd.DataFrame
    samples: dict[str, int]
    notes: list[str]

    @property
    def most_wasteful(self) -> pd.DataFrame:
        return self.jobs.nlargest(_MOST_WASTEFUL, "wasted_gpu_hours")

    @property
    def totals(self) -> dict[str, float]:
        hours = ("node_hours", "gpu_hours", "wasted_gpu_hours")
        return {"jobs": len(self.jobs)} | {name: float(self.jobs[name].sum()) for name in hours}

    def write_tables(self, folder: Path) -> None:
        for name, path in table_paths(folder).items():
            table = getattr(self, name).copy(deep=False)
            table.attrs = {"format_version": FORMAT_VERSION}
            write_parquet(table, path)

    def as_json(self) -> dict[str, Any]:
        """With NaN for what is unknown."""
        metrics = {m: [f"{m}_{name}" for name in MEASURES] for m in metrics_in(self.jobs)}
        sizes = self.jobs.drop(columns=[name for names in metrics.values() for name in names])
        jobs = sizes.set_index(JOB).to_dict("index")
        for metric, names in metrics.items():
            key = f"{metric}_metric" if metric in sizes else metric
            for job, values in zip(jobs.values(), self.jobs[names].to_numpy(), strict=True):
                job[key] = dict(zip(MEASURES, values.tolist(), strict=True))
        bins = self.bins.groupby("metric")
        return {
            "format_version": FORMAT_VERSION,
            "samples": self.samples,
            "totals": self.totals,
            "bins": {name: rows.drop(columns="metric").to_dict("records") for name, rows in bins},
            "correlations": self.correlations.set_index("measure").to_dict(),
            "most_wasteful": self.most_wasteful[JOB].tolist(),
            "jobs": jobs,
            "notes": self.notes,
        }


def table_paths(folder: Path) -> dict[str, Path]:
    return {name: folder / f"{name}.parquet" for name in ("jobs", "gpus", "bins", "correlations")}


def study_gpus(
    sources: Sequence[Source],
    options: ReadOptions,
    log: Log | None,
    gpu_memory: float | None,
    notes: list[str],
    advance: Callable[[int], object],
) -> GpuStudy:
    """`gpu_memory` is in MiB, for GPUs whose samples give no total."""
    allocations = Allocations(log) if log else None
    with temporary_store() as store:
        intake = Intake(store, allocations, notes)
        for source in sources:
            intake.take(source, options, advance)
        intake.close()
        gpus, intake.counts["repeated"] = features_of(store, gpu_memory)
        if gpus.empty:
            raise InputError(f"{listed((s.path for s in sources), 3)}: {intake.why_empty()}")
        gpus = _named(gpus, store)
        if allocations and intake.has_joined:
            is_allocated = allocations.are_allocated(gpus)
            intake.counts["not_allocated"] = int(gpus["samples"][~is_allocated].sum())
            gpus = gpus[is_allocated].reset_index(drop=True)
        gpus = gpus.dropna(axis=1, how="all")
        _check_memory(gpus, store, notes)
        _check_times(gpus, notes)
        jobs = job_measures(gpus).reset_index().astype({JOB: "str"})
        worst = jobs[JOB].iloc[jobs["wasted_gpu_hours"].argmax()]
        course = course_of(gpus[gpus[JOB] == worst], store)
    intake.counts["used"] = int(gpus["samples"].sum())
    if len(notes) > _MOST_NOTES:  # a folder may have a thousand files alike
        notes = [*notes[:_MOST_NOTES], f"and {len(notes) - _MOST_NOTES:,} more notes on the files"]
    notes += _remarks(intake, log, jobs)
    if log:
        about = records_of(jobs[JOB], log, notes)
        jobs = pd.concat([jobs[[JOB]], about, jobs.drop(columns=JOB)], axis=1)
    gpus = gpus.astype(dict.fromkeys((JOB, NODE, GPU), "str"))
    tables = jobs, gpus, peak_bins(jobs), correlations(jobs).reset_index(), course
    return GpuStudy(*tables, dict(intake.counts), notes)


def _named(gpus: pd.DataFrame, store: Store) -> pd.DataFrame:
    """With names in place of numbers, and sorted by them, short ones first: 9 comes before 10."""
    for label, numbers in store.labels.items():
        names = pd.Categorical(list(numbers), sorted(numbers, key=lambda name: (len(name), name)))
        gpus[label] = names[gpus[label].to_numpy()]
    return gpus.sort_values([JOB, NODE, GPU], ignore_index=True)


def _check_memory(gpus: pd.DataFrame, store: Store, notes: list[str]) -> None:
    peaks = gpus.get(f"{MEMORY}_peak")
    if peaks is None:
        if USED in store.columns:
            notes.append("the samples give no total memory; for its utilization, give --gpu-memory")
    elif peaks.max() > 100 + 1e-6:
        gpu = gpus.iloc[int(np.nanargmax(peaks))]
        raise InputError(
            f"job {gpu[JOB]} uses {peaks.max():.4g}% of the memory of GPU {gpu[GPU]} on "
            f"{gpu[NODE]}. Check the total; memory without a unit is read as MiB"
        )


def _check_times(gpus: pd.DataFrame, notes: list[str]) -> None:
    interval = 3600 * gpus["hours"].sum() / gpus["samples"].sum()
    if not interval:
        notes.append("each GPU has one sample, so there are no hours and no temporal imbalance")
    elif interval < 0.01 and gpus["first_time"].between(*_SPREADSHEET_DAYS).all():
        notes.append("times are read as seconds; if they are a spreadsheet's days, save dates")


def _remarks(intake: Intake, log: Log | None, jobs: pd.DataFrame) -> list[str]:
    counts = intake.counts
    notes = [
        f"left out {counts[key]:,} of {counts.total():,} samples, which {why}"
        for key, why in _LEFT_OUT.items()
        if counts[key]
    ]
    if log and counts["without_job"] and (skips := log.tally.account()["skips"]):
        reasons = "; ".join(f"{reason} ({rows['count']:,})" for reason, rows in skips.items())
        notes.append(f"{log.source}: rows were skipped: {reasons}")
    if counts["repeated"]:
        notes.append(
            f"{counts['repeated']:,} samples have the GPU and time of another, and are averaged "
            "with it; do files overlap, or do several nodes go by one name?"
        )
    if log and not intake.has_joined:
        notes.append(f"the samples have a {JOB}, so the log gives only names, users and accounts")
    elif log and intake.has_zone and not log.zone:
        notes.append("the log's dates are read as UTC; if they are local, give --timezone")
    if 0 < jobs[f"{COMPUTE}_peak"].max() <= 1:
        notes.append(f"no {COMPUTE} is above 1; it is read as percent, from 0 to 100")
    return notes
