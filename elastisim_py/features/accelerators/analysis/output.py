"""The scaling analysis as tables, as JSON, and as text."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd

from elastisim_py.features.accelerators.analysis import tables
from elastisim_py.features.accelerators.analysis.scaling import Fit, Scaling
from elastisim_py.features.accelerators.analysis.scaling_page import scaling_page
from elastisim_py.formats.frames import write_csv

PAGE_NAME = "scaling.html"

_BY_COUNT = {
    "speedup": "predicted_speedup",
    "drain_time": "predicted_drain_time",
    "measured_speedup": "measured_speedup",
    "measured_drain_time": "mean_drain_time",
    "speedup_over_baseline": "speedup_over_baseline",
    "z_score": "z_score",
    "longest_job": "longest_job",
    "lower_bound": "lower_bound",
    "upper_estimate": "upper_estimate",
}


def write_scaling(scaling: Scaling, folder: Path) -> None:
    scaling_page(scaling).write(folder / PAGE_NAME)
    write_csv(tables.series_table(scaling.fits), folder / "series.csv")
    write_csv(tables.point_table(scaling.fits), folder / "predictions.csv")
    write_csv(tables.z_table(scaling), folder / "z_scores.csv")


def as_document(scaling: Scaling) -> dict[str, Any]:
    """The keys of a sole series also stand at the top."""
    series = [_series_document(fit) for fit in scaling.fits]
    return (series[0] if len(series) == 1 else {}) | {
        "epsilon": scaling.epsilon,
        "mean_z_score": scaling.z_scores[0].mean if scaling.z_scores else None,
        "z_scores": [each._asdict() for each in scaling.z_scores],
        "series": series,
        "notes": scaling.notes,
    }


def _series_document(fit: Fit) -> dict[str, Any]:
    by_count = {
        key: {
            str(point.accelerators): value
            for point in fit.points
            if (value := getattr(point, field)) is not None
        }
        for key, field in _BY_COUNT.items()
    }
    return {"labels": dict(fit.series.labels), **tables.figures_of(fit), **by_count}


def as_text(scaling: Scaling) -> str:
    if len(scaling.fits) > 1:
        parts = [tables.series_table(scaling.fits)]
        head = (
            f"{len(scaling.fits):,} series; diminishing returns for epsilon = {scaling.epsilon:g}"
        )
    else:
        (fit,) = scaling.fits
        parts = [tables.point_table([fit])[list(tables.MAIN_POINT_COLUMNS)]]
        head = (
            f"Gamma                {fit.gamma:.4g}{' (from the parts)' * bool(fit.series.parts)}\n"
            f"Diminishing returns  {fit.diminishing_returns:.4g} accelerators; "
            f"beyond, one more gains less than {100 * scaling.epsilon:g}%"
        )
    if scaling.z_scores:
        parts.append(tables.z_table(scaling).rename(columns={"mean": "mean_z"}))
    return "\n\n".join([head, *map(_aligned, parts)])


def _aligned(frame: pd.DataFrame) -> str:
    return tables.for_reading(frame).to_string(index=False)
