"""One metric of a sweep, with its 95% intervals."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from elastisim_py.analysis.figures import style
from elastisim_py.analysis.pages import look
from elastisim_py.analysis.sweeps import series
from elastisim_py.analysis.sweeps.data import SweepData, chosen_metric, keys_of
from elastisim_py.analysis.sweeps.layout import Layout, choose_layout
from elastisim_py.analysis.sweeps.ranking import is_more_better
from elastisim_py.analysis.sweeps.wording import case_names, difference_scale, scale_of, with_unit
from elastisim_py.formats.sweeps.folder import label_text
from elastisim_py.model.errors import InputError, did_you_mean, listed

_MOST_PANELS = 4
_MOST_NAMED_PLACES = 8
_MOST_ROWS = 60
_SPREAD = 0.35  # the share of the gap between two places over which their series are set apart


def draw_sweep(
    sweep: SweepData,
    metric: str | None,
    *,
    difference: bool,
    where: Mapping[str, object],
    width: float,
) -> Figure:
    """With `difference`, it shows the paired differences from the baseline, or else the best."""
    metric = chosen_metric(sweep, metric)
    if difference and not sweep.baseline:
        rows, colored = series.against_the_best(sweep, metric), keys_of(sweep)[0]
    else:
        table = series.with_baseline_at_zero(sweep)
        rows, colored = table[table["metric"] == metric], list(sweep.baseline) or keys_of(sweep)[0]
    rows = _chosen_rows(sweep, rows, where)
    layout = choose_layout(rows, sweep.axes, colored)
    if not layout.is_numeric and not layout.colored:
        rows = rows.sort_values("mean", ascending=not is_more_better(metric), kind="stable")

    scale = scale_of(metric, rows["mean"])
    points, title = series.means(rows, layout), scale.title
    if difference:
        reference = "the best"
        if sweep.baseline:
            reference = case_names(pd.DataFrame([sweep.baseline]), list(sweep.baseline))[0]
        points = series.differences(rows, layout)
        title = with_unit(
            f"{scale.label}, difference from {reference}", difference_scale(rows).unit
        )
    panels = series.sections(rows, layout)
    _check_size(sweep, layout, panels)
    parts = {name: points.points.loc[own.index] for name, own in panels.items()}
    return _draw(parts, points, layout, title, width, marks_zero=difference)


def _chosen_rows(sweep: SweepData, rows: pd.DataFrame, where: Mapping[str, object]) -> pd.DataFrame:
    keys = [key for axis in sweep.axes for key in axis]
    for key, wanted in where.items():
        if key not in keys:
            hint = did_you_mean(key, keys) or f"; it varies {listed(keys) or 'nothing'}"
            raise InputError(f"{sweep.folder}: the sweep does not vary '{key}'{hint}")
        known = [label_text(label) for label in sweep.runs[key].drop_duplicates().tolist()]
        values = wanted if isinstance(wanted, list | tuple) else [wanted]
        texts = [_known_label(value, known) for value in values]
        if unknown := [text for text in texts if text not in known]:
            raise InputError(f"{sweep.folder}: {key} is never {unknown[0]}; it is {listed(known)}")
        rows = rows[[label_text(label) in texts for label in rows[key].tolist()]]
    if rows["mean"].isna().all():
        raise InputError(f"{sweep.folder}: none of the chosen cases has a value of this metric")
    return rows


def _known_label(value: Any, known: list[str]) -> str:
    """So that 0.50 finds 0.5."""
    text = label_text(value)
    if text in known:
        return text
    try:
        return label_text(float(text))
    except ValueError:
        return text


def _check_size(sweep: SweepData, layout: Layout, panels: dict[str, pd.DataFrame]) -> None:
    rows = sum(map(len, panels.values()))
    if len(panels) > _MOST_PANELS:
        key, size = layout.sectioned[0], f"{len(panels):,} panels"
    elif not layout.is_numeric and rows > _MOST_ROWS:
        key, size = layout.across[0], f"{rows:,} rows"
    else:
        return
    example = label_text(sweep.runs[key].tolist()[0])
    raise InputError(
        f"{sweep.folder}: the figure would need {size}; choose cases with --where, such as "
        f"--where {key}={example}"
    )


def _draw(
    panels: dict[str, pd.DataFrame],
    points: series.Series,
    layout: Layout,
    title: str,
    width: float,
    *,
    marks_zero: bool,
) -> Figure:
    groups = points.points[points.by].unique().tolist() if points.by else [""]
    height = 1.6
    if not layout.is_numeric:
        height = points.points[points.x].nunique() * (0.16 + 0.08 * len(groups))
    figure = style.new_figure(width, 0.5 + (height + 0.15 * (len(panels) > 1)) * len(panels))
    all_axes = figure.subplots(len(panels), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, (name, rows) in zip(all_axes, panels.items(), strict=True):
        handles = _draw_panel(axes, points._replace(points=rows), groups, layout)
        axes.set_title(style.plain(name), loc="left")
        if marks_zero:
            zero_line = axes.axhline if layout.is_numeric else axes.axvline
            zero_line(0, color=look.INK, linewidth=0.6, zorder=1)
    if layout.is_numeric:
        all_axes[-1].set_xlabel(style.plain(points.x))
        label_values = all_axes[0].set_ylabel if len(panels) == 1 else figure.supylabel
        label_values(style.plain(textwrap.fill(title, 26 * len(panels))))
    else:
        all_axes[-1].set_xlabel(style.plain(textwrap.fill(title, int(10 * width))))
    if points.by:
        style.add_legend(figure, handles, groups)
    return figure


def _draw_panel(axes: Axes, points: series.Series, groups: list[str], layout: Layout) -> list[Any]:
    """Returns a key to each group, for the legend."""
    data, x, y, by = points
    places = data[x].unique().tolist()
    handles = []
    for index, group in enumerate(groups):
        rows = data[data[by] == group] if by else data
        shift = (index - (len(groups) - 1) / 2) / len(groups)
        if layout.is_numeric:
            rows = rows.sort_values(x)
        errors = [rows[y] - rows[series.INTERVAL[0]], rows[series.INTERVAL[1]] - rows[y]]
        looks = style.line(index) | style.marker(index)
        looks.update(elinewidth=0.7, capsize=1.5, markeredgewidth=0.7, label=style.plain(group))
        if layout.is_numeric:
            across = _set_apart(rows[x].to_numpy(float), places, shift, layout)
            drawn = axes.errorbar(across, rows[y], yerr=errors, **looks)
        else:
            down = [places.index(name) + 0.7 * shift for name in rows[x]]
            looks["linestyle"] = "none"
            drawn = axes.errorbar(rows[y], down, xerr=errors, **looks)
        handles.append(drawn.lines[0])
    if layout.is_numeric:
        _number_axes(axes, places, layout)
    else:
        style.name_rows(axes, places)
        style.plain_ticks(axes.xaxis)
    return handles


def _set_apart(values: np.ndarray, places: list[float], shift: float, layout: Layout) -> np.ndarray:
    """Moves a series a little along x, so that its error bars do not cover the others'."""
    if len(places) < 2:
        return values
    if layout.is_logarithmic:
        return np.asarray(values * np.exp(shift * _SPREAD * np.diff(np.log(sorted(places))).min()))
    return np.asarray(values + shift * _SPREAD * np.diff(sorted(places)).min())


def _number_axes(axes: Axes, places: list[float], layout: Layout) -> None:
    if layout.is_logarithmic:
        axes.set_xscale("log")
    if len(places) <= _MOST_NAMED_PLACES:
        axes.set_xticks(places)
        axes.set_xticks([], minor=True)
    style.plain_ticks(axes.xaxis)
    style.plain_ticks(axes.yaxis)
    axes.grid(axis="y")
