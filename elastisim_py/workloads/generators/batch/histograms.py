"""Jobs like those of a log, from its histograms.

Drawing a job of the log draws a cell of the joint histogram of size, GPUs, limit, user and run
time, so what goes together in the log still does. Times are then drawn anew within their bin.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.formats.logs.log import Log
from elastisim_py.workloads.distributions import Floats
from elastisim_py.workloads.generators.batch.arrivals import DAY, DailyCycle
from elastisim_py.workloads.generators.batch.draws import Basis, Draws

_BINS_PER_DOUBLING = 8
_DAYS_FOR_A_CYCLE = 7


def draw_like(log: Log, draws: Draws) -> Basis:
    rng, jobs = draws.stream("log"), log.jobs
    rows = rng.integers(len(jobs), size=draws.jobs)
    recorded, limits = jobs["run_time"].to_numpy(float), jobs["limit"].to_numpy(float)
    run_times = _within_bins(
        recorded, rows, rng, jobs["size"], jobs["limit"].fillna(0), recorded > limits
    )

    submits = _local_seconds(log)
    hours = np.bincount((submits % DAY // 3600).astype(int), minlength=24).astype(float)
    rates = hours if np.ptp(submits) >= _DAYS_FOR_A_CYCLE * DAY else np.ones(1)
    gaps = np.diff(np.sort(DailyCycle(rates).to_steady(submits)))
    has_gaps = gaps.any()

    gpus = np.ceil(jobs["gpus"].fillna(0) / jobs["size"]).to_numpy(float)
    return Basis(
        nodes=log.capacity,
        unit=log.unit,
        sizes=jobs["size"].to_numpy(float)[rows],
        run_times=run_times,
        gpus_per_node=0 if log.unit == "core" else gpus[rows],
        limits=np.where(limits[rows] > 0, limits[rows], 0),
        users=jobs["user"].to_numpy()[rows].tolist(),
        gaps=_within_bins(gaps, rng.integers(len(gaps), size=draws.jobs), rng)
        if has_gaps
        else None,
        cycle=rates,
        notes=(f"the jobs are drawn from {len(jobs):,} of {log.source}; sizes count {log.unit}s",),
    )


def _within_bins(
    times: Floats, rows: np.ndarray, rng: np.random.Generator, *alike: object
) -> Floats:
    """Uniform around the mean of each row's bin, and no further out than the bin's own values.

    So the mean stays, and so does a heap at a round number. `alike` splits the bins further.
    """
    bins = np.floor(np.log2(np.maximum(times, 1e-9)) * _BINS_PER_DOUBLING)
    cells = pd.Series(times).groupby([bins, *map(np.asarray, alike)])
    low, mean, high = (cells.transform(name).to_numpy()[rows] for name in ("min", "mean", "max"))
    drawn: Floats = mean + np.minimum(mean - low, high - mean) * rng.uniform(-1, 1, len(rows))
    return drawn


def _local_seconds(log: Log) -> Floats:
    """The submissions, counted from a midnight at the site."""
    seconds: Floats = log.jobs["submit"].to_numpy(float) + (log.epoch or 0)
    if log.epoch is not None and log.zone:
        moments = pd.to_datetime(seconds.astype(int), unit="s", utc=True)
        offsets = moments.tz_convert(log.zone).tz_localize(None) - moments.tz_localize(None)
        seconds += offsets.total_seconds().to_numpy(float)
    return seconds
