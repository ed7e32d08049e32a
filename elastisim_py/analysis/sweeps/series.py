"""One metric of a sweep as the points of a chart, for the page and for a figure alike."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd

from elastisim_py.analysis.sweeps.data import SweepData, keys_of
from elastisim_py.analysis.sweeps.layout import Layout
from elastisim_py.analysis.sweeps.wording import case_names, difference_scale, scale_of, with_unit
from elastisim_py.formats.sweeps.folder import label_text

INTERVAL = "95% low", "95% high"

_SHARE_TITLES = {
    "workload.malleable": "Malleable jobs (%)",
    "workload.moldable": "Moldable jobs (%)",
    "workload.load": "Offered load (%)",
}


class Series(NamedTuple):
    """`points` has the columns `x`, `y`, `INTERVAL` and perhaps `by`; their names are titles."""

    points: pd.DataFrame
    x: str
    y: str
    by: str | None


def sections(rows: pd.DataFrame, layout: Layout) -> dict[str, pd.DataFrame]:
    """The rows of each chart, by the values that are fixed in it."""
    if not layout.sectioned:
        return {"": rows}
    parts = (part for _, part in rows.groupby(layout.sectioned, sort=False))
    return {case_names(part.head(1), layout.sectioned, with_keys=True)[0]: part for part in parts}


def means(rows: pd.DataFrame, layout: Layout) -> Series:
    """`rows` are one metric's, of a sweep's table or ranking."""
    scale = scale_of(rows["metric"].iloc[0], rows["mean"])
    return _series(rows, layout, "mean", scale.title, scale.divisor)


def differences(rows: pd.DataFrame, layout: Layout) -> Series:
    """The paired differences of the same rows."""
    scale = difference_scale(rows)
    title = with_unit("Difference", scale.unit)
    return _series(rows, layout, "difference", title, scale.divisor)


def with_baseline_at_zero(sweep: SweepData) -> pd.DataFrame:
    """The sweep's table. The baseline is drawn too, so that each series keeps its look."""
    table = sweep.table
    is_baseline = (table["pairs"] == 0) & (table["seeds"] > 0)
    for key, value in sweep.baseline.items():
        is_baseline &= table[key].map(label_text) == label_text(value)
    return table.assign(difference=table["difference"].mask(is_baseline, 0.0))


def against_the_best(sweep: SweepData, metric: str) -> pd.DataFrame:
    """The sweep's ranking, with the cases in the order of its table."""
    keys = [key for group in keys_of(sweep) for key in group]
    ranking = sweep.ranking(metric)
    if not keys:
        return ranking
    return sweep.table[keys].drop_duplicates().merge(ranking, on=keys)


def _series(rows: pd.DataFrame, layout: Layout, column: str, y: str, divisor: float) -> Series:
    x, by = ", ".join(layout.across) or "Case", ", ".join(layout.colored) or None
    points = pd.DataFrame(index=rows.index)
    if not layout.is_numeric:
        points[x] = case_names(rows, layout.across)
    elif x in _SHARE_TITLES:
        points[_SHARE_TITLES[x]] = (100 * rows[x]).round(9)
        x = _SHARE_TITLES[x]
    else:
        points[x] = rows[x]
    if by:
        points[by] = case_names(rows, layout.colored)
    for name, suffix in zip((y, *INTERVAL), ("", "_low", "_high"), strict=True):
        points[name] = rows[column + suffix] / divisor
    if column == "difference" and "pairs" in rows:
        points["Pairs"] = rows["pairs"]
    else:
        points["Seeds"] = rows["seeds"]
    return Series(points, x, y, by)
