"""The utilization of one job's GPUs over time, coarse enough to draw."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.features.telemetry.analysis.store import Store
from elastisim_py.features.telemetry.formats.columns import COMPUTE, GPU, JOB, NODE

MOST_GPUS = 64
_MOST_STEPS = 240


def course_of(gpus: pd.DataFrame, store: Store) -> pd.DataFrame:
    """A row for each GPU, and a column for each step, named by its seconds from the first sample.

    Of more than `MOST_GPUS`, it has an even choice from the least used to the most.
    """
    places = np.linspace(0, len(gpus) - 1, min(len(gpus), MOST_GPUS)).round().astype(int)
    gpus = gpus.sort_values(f"{COMPUTE}_mean", kind="stable").iloc[places].sort_index()
    first, span = gpus["first_time"].min(), gpus["last_time"].max() - gpus["first_time"].min()
    usual = (3600 * gpus["hours"] / gpus["samples"]).median()
    step = max(usual, span / _MOST_STEPS) or 1.0
    steps = round(span / step) + 1
    rows = {}
    for job, node, gpu in zip(gpus[JOB], gpus[NODE], gpus[GPU], strict=True):
        sums, counts = np.zeros((2, steps))
        for times, values in store.pieces_of({JOB: job, NODE: node, GPU: gpu}, COMPUTE):
            is_known = ~np.isnan(values)
            at = np.rint((times[is_known] - first) / step).astype(int)
            sums += np.bincount(at, values[is_known], steps)
            counts += np.bincount(at, minlength=steps)
        rows[f"{node} GPU {gpu}"] = sums / np.where(counts, counts, np.nan)
    return pd.DataFrame(rows, step * np.arange(steps)).T
