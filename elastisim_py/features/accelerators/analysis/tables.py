"""The tables of the scaling analysis."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePath

import pandas as pd

from elastisim_py.analysis.pages import number, percent
from elastisim_py.features.accelerators.analysis.scaling import Fit, Scaling, ZScores

MAIN_POINT_COLUMNS = (
    *("accelerators", "predicted_speedup", "measured_speedup", "predicted_drain_time"),
    *("mean_drain_time", "z_score", "lower_bound", "upper_estimate"),
)


def figures_of(fit: Fit) -> dict[str, float | None]:
    return {
        "gamma": fit.gamma,
        "gamma_measured": fit.series.measured_gamma,
        "gamma_from_parts": fit.gamma_from_parts,
        "diminishing_returns": fit.diminishing_returns,
    }


def series_table(fits: Sequence[Fit]) -> pd.DataFrame:
    return pd.DataFrame([{**fit.series.labels, **figures_of(fit)} for fit in fits])


def point_table(fits: Sequence[Fit]) -> pd.DataFrame:
    rows = [{**fit.series.labels, **point._asdict()} for fit in fits for point in fit.points]
    return pd.DataFrame(rows).astype({"runs_above_estimate": "Int64"})


def z_table(scaling: Scaling) -> pd.DataFrame:
    return pd.DataFrame(scaling.z_scores, columns=ZScores._fields, dtype=object)


def for_reading(frame: pd.DataFrame) -> pd.DataFrame:
    """As rounded text under short headings, without the columns that are empty."""
    filled = frame.dropna(axis="columns", how="all")
    if "gamma_measured" in filled and "gamma_from_parts" not in filled:
        filled = filled.drop(columns="gamma_measured")  # it repeats gamma
    if "worst_error" in filled:
        filled = filled.assign(worst_error=filled["worst_error"].map(percent))
    return filled.astype(object).map(cell_text).rename(columns=short_name)


def short_name(key: str) -> str:
    return key.rpartition(".")[2].replace("_", " ")


def cell_text(value: object) -> str:
    if value is None or isinstance(value, float):
        return number(value and round(value, 12) + 0.0)
    return PurePath(text).stem if (text := str(value)).endswith(".xml") else text
