"""One chart of a run, or of several runs and logs side by side."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from elastisim_py.analysis.figures import style
from elastisim_py.analysis.metrics import METRICS, job_measures
from elastisim_py.analysis.pages import look
from elastisim_py.analysis.pages.charts import ecdf_points
from elastisim_py.analysis.pages.quantities import number, round_times, time_unit
from elastisim_py.analysis.pages.timeline import Marks
from elastisim_py.analysis.report import energy, over_time
from elastisim_py.analysis.report.comparison import UNIT_NAMES, Comparison, Side
from elastisim_py.analysis.report.interruptions import marks_of
from elastisim_py.analysis.report.nodes import held_lanes
from elastisim_py.analysis.size_classes import size_classes
from elastisim_py.analysis.sweeps.wording import scale_of
from elastisim_py.model.errors import InputError, did_you_mean, listed
from elastisim_py.model.resource_metrics import resource_of

DEFAULT_CHART = "wait_time"

_HEIGHT = 2.1
_MOST_STEPS = 120  # in a column's width; more would be a smear
_MOST_OUTLINED_BARS = 3000
_MARK_SYMBOLS = {"box": "s", "line": "_", "stroke": "|"}
_DISTRIBUTIONS = {
    "wait_time": "Wait",
    "turnaround_time": "Turnaround",
    "bounded_slowdown": "Bounded slowdown",
}
_STATISTICS: dict[str, Callable[[pd.Series[float]], float]] = {
    "mean": pd.Series.mean,
    "median": pd.Series.median,
    "p95": lambda values: float(values.quantile(0.95)),
    "max": pd.Series.max,
}


def draw_runs(comparison: Comparison, metric: str | None, width: float) -> Figure:
    """`metric` names a chart, or one of `METRICS`. Raises `InputError`."""
    charts: dict[str, Callable[[Comparison, float], Figure]] = {
        **{name: partial(_distribution, name) for name in _DISTRIBUTIONS},
        "utilization": partial(_over_time, over_time.utilization),
        "queue_length": partial(_over_time, over_time.queue_lengths),
        "power": _power,
        "schedule": _schedule,
    }
    metric = metric or DEFAULT_CHART
    if metric in charts:
        return charts[metric](comparison, width)
    known = [*charts, *METRICS, *(key for side in comparison.sides for key in side.metrics)]
    if metric not in known:
        known = list(dict.fromkeys(known))
        hint = did_you_mean(metric, known) or "."
        raise InputError(f"there is no metric '{metric}'{hint} There are {listed(known, 100)}")
    statistic, _, measure = metric.partition("_")
    if len(comparison.sides) == 1 and statistic in _STATISTICS and measure in _DISTRIBUTIONS:
        return _by_size(comparison.sides[0], metric, _STATISTICS[statistic], measure, width)
    if len(comparison.sides) == 1 and metric == "node_utilization":
        return charts["utilization"](comparison, width)
    if len(comparison.sides) == 1 and comparison.sides[0].table.shares and resource_of(metric):
        return _over_time(partial(over_time.resource_course, metric), comparison, width)
    values = {side.table.label: side.metrics.get(metric) for side in comparison.sides}
    return _bars(pd.Series(values, dtype=float), metric, comparison, width)


def _nothing_to_draw(comparison: Comparison, what: str) -> InputError:
    paths = listed(side.path for side in comparison.sides)
    return InputError(f"{paths}: there is nothing to draw, since no job tells of {what}")


def _bars(values: pd.Series[float], metric: str, comparison: Comparison, width: float) -> Figure:
    if values.isna().all():
        raise _nothing_to_draw(comparison, metric)
    figure = style.new_figure(width, 0.55 + 0.26 * len(values))
    _draw_bars(figure.subplots(), values, metric)
    return figure


def _draw_bars(axes: Axes, values: pd.Series[float], metric: str) -> None:
    scale = scale_of(metric, values)
    scaled = values / scale.divisor
    bars = axes.barh(range(len(values)), scaled.fillna(0), height=0.62, color=look.color(0))
    texts = [number(value, 3) for value in scaled]
    axes.bar_label(bars, texts, padding=2, fontsize=style.FONT_SIZE - 1)
    axes.margins(x=0.15)
    axes.set_xlabel(style.plain(scale.title))
    style.name_rows(axes, [str(name) for name in values.index])
    style.plain_ticks(axes.xaxis)


def _by_size(
    side: Side,
    metric: str,
    statistic: Callable[[pd.Series[float]], float],
    measure: str,
    width: float,
) -> Figure:
    values = job_measures(side.jobs)[measure].dropna()
    sizes = side.sizes[values.index]
    if sizes.isna().all():
        raise InputError(f"{side.path}: there is nothing to draw: no job of a known size started")
    classes = size_classes(sizes, side.size_unit)
    by_class = values.groupby(classes, observed=True).agg(statistic)
    figure = style.new_figure(width, 0.7 + 0.18 * len(by_class))
    axes = figure.subplots()
    _draw_bars(axes, by_class, metric)
    axes.set_ylabel(str(classes.name))
    return figure


def _distribution(measure: str, comparison: Comparison, width: float) -> Figure:
    samples = [job_measures(side.jobs)[measure].dropna() for side in comparison.sides]
    everything = pd.concat(samples)
    if everything.empty:
        raise _nothing_to_draw(comparison, "its wait")
    is_time = measure.endswith("_time")
    # A logarithmic axis has no 0, so a curve begins at the share of the values up to its start.
    low = max(everything[everything > 0].min(), everything.max() * 1e-6)
    is_logarithmic = everything.max() > 100 * low
    ticks = round_times(low, everything.max()) if is_time and is_logarithmic else {}
    title, divisor = _DISTRIBUTIONS[measure], 1.0
    if is_time and not ticks:
        unit, divisor = time_unit(everything.max())
        title += f" ({unit})"

    figure = style.new_figure(width, _HEIGHT)
    axes = figure.subplots()
    for index, (side, sample) in enumerate(zip(comparison.sides, samples, strict=True)):
        if sample.empty:
            continue
        values, shares = ecdf_points(sample.to_numpy(float))
        values = np.concatenate([values[:1], values, [everything.max()]])
        shares = np.concatenate([[0], shares, [1]])
        if is_logarithmic:
            is_shown = np.append(values[1:] > low, True)
            values, shares = values[is_shown].clip(min=low), shares[is_shown]
        label = style.plain(side.table.label)
        axes.step(values / divisor, 100 * shares, where="post", label=label, **style.line(index))
    if is_logarithmic:
        axes.set_xscale("log")
    style.plain_ticks(axes.xaxis)
    if ticks:
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.set_xticks([], minor=True)
    axes.set(xlabel=title, ylabel="Jobs with at most this (%)", ylim=(0, 102))
    axes.grid()
    _add_legend(figure, comparison, [not sample.empty for sample in samples])
    return figure


def _over_time(
    levels: Callable[[Comparison], tuple[str, list[pd.Series[float] | None]]],
    comparison: Comparison,
    width: float,
) -> Figure:
    title, each = levels(comparison)
    most = int(_MOST_STEPS * width / style.COLUMN_WIDTH)
    parts, averaged = over_time.steps_in_view(comparison, each, most)
    if all(steps is None for steps in parts):
        raise _nothing_to_draw(comparison, "it")
    figure = style.new_figure(width, _HEIGHT)
    axes = figure.subplots()
    for index, (side, steps) in enumerate(zip(comparison.sides, parts, strict=True)):
        if steps is not None:
            looks = style.line(index)
            looks.update(linewidth=0.9, label=style.plain(side.table.label))
            axes.step(steps.index / comparison.seconds, steps, where="post", **looks)
    time_title = comparison.time_title + (f", {averaged}" if averaged else "")
    axes.set(xlabel=time_title, ylabel=style.plain(title))
    axes.set_xlim(*np.divide(comparison.span, comparison.seconds))
    axes.set_ylim(bottom=0)
    axes.grid(axis="y")
    style.plain_ticks(axes.xaxis)
    style.plain_ticks(axes.yaxis)
    _add_legend(figure, comparison, [steps is not None for steps in parts])
    return figure


def _power(comparison: Comparison, width: float) -> Figure:
    """With the cap, above a panel for the carbon intensity and one for the price."""
    most = int(_MOST_STEPS * width / style.COLUMN_WIDTH)
    drawn, caps = energy.power_curves(comparison, most)
    if not drawn.steps:
        paths = listed(side.path for side in comparison.sides)
        raise InputError(f"{paths}: there is nothing to draw, since no run had power figures")
    series = [energy.series_curves(comparison, key, most) for key in energy.SERIES]
    panels = [drawn, *(curves for curves in series if curves.steps)]
    heights = [_HEIGHT - 0.4] + [1.0] * (len(panels) - 1)
    figure = style.new_figure(width, sum(heights) + 0.4)
    all_axes = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, curves in [*zip(all_axes, panels, strict=True), (all_axes[0], caps)]:
        for name, steps in curves.steps.items():
            looks = style.line(curves.sides[name]) | {"linewidth": 0.9}
            if curves is not drawn and len(curves.steps) == 1:
                looks.update(color=look.INK, linestyle="solid")
            if curves is caps:
                looks.update(linestyle=(0, (6, 2)), linewidth=0.7)
            axes.step(steps.index / comparison.seconds, steps, where="post", label=name, **looks)
    for axes, curves in zip(all_axes, panels, strict=True):
        axes.set_ylabel(curves.axis if curves is drawn else curves.axis.replace(" (", "\n("))
        if not any((steps < 0).any() for steps in curves.steps.values()):
            axes.set_ylim(bottom=0)
        axes.grid(axis="y")
        style.plain_ticks(axes.yaxis)
    remark = next((f", {curves.remark}" for curves in panels if curves.remark), "")
    limits = np.divide(comparison.span, comparison.seconds)
    all_axes[-1].set(xlabel=comparison.time_title + remark, xlim=limits)
    style.plain_ticks(all_axes[-1].xaxis)
    figure.align_ylabels()
    if len(names := [*drawn.steps, *caps.steps]) > 1:
        style.add_legend(figure, all_axes[0].get_lines(), names)
    return figure


def _schedule(comparison: Comparison, width: float) -> Figure:
    """Who ran where, with a panel for each side."""
    sides = comparison.timed
    if not sides:
        raise _nothing_to_draw(comparison, "its nodes")
    figure = style.new_figure(width, 0.5 + 1.5 * len(sides))
    all_axes = figure.subplots(len(sides), sharex=True, squeeze=False)[:, 0]
    keys: dict[str, Artist] = {}
    for axes, side in zip(all_axes, sides, strict=True):
        held, names = held_lanes(side)
        left, right = (held[edge].to_numpy() / comparison.seconds for edge in ("start", "end"))
        low, high = held["first"].to_numpy(), (held["first"] + held["count"]).to_numpy()
        corners = np.array([[left, low], [right, low], [right, high], [left, high]])
        is_few = len(held) <= _MOST_OUTLINED_BARS
        colors = np.array([*look.COLORS, *look.TINTS])
        boxes = PolyCollection(
            list(corners.transpose(2, 0, 1)),
            facecolors=colors[pd.factorize(held["job"])[0] * 5 % len(colors)].tolist(),
            edgecolors=look.INK,
            linewidths=0.2 if is_few else 0,
            rasterized=not is_few,
        )
        axes.add_collection(boxes)
        for marks in marks_of(side, held, names):
            keys[marks.name] = _draw_marks(axes, marks, comparison.seconds)
        axes.set_ylim(0, max(side.table.capacity or 1, high.max(initial=1)))
        axes.set_ylabel(UNIT_NAMES[side.table.unit])
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        style.plain_ticks(axes.yaxis)
        if comparison.by:
            axes.set_title(style.plain(side.table.label), loc="left")
    limits = np.divide(comparison.span, comparison.seconds)
    all_axes[-1].set(xlabel=comparison.time_title, xlim=limits)
    style.plain_ticks(all_axes[-1].xaxis)
    if keys:
        style.add_legend(figure, list(keys.values()), list(keys))
    return figure


def _draw_marks(axes: Axes, marks: Marks, seconds: float) -> Artist:
    """Returns their key for the legend."""
    rows, is_many = marks.rows, len(marks.rows) > _MOST_OUTLINED_BARS
    left, right = (rows[edge].to_numpy() / seconds for edge in ("start", "end"))
    low, high = rows["lane"].to_numpy(), (rows["lane"] + rows["height"]).to_numpy()
    width = 0.2 if is_many else 0.9
    if marks.shape == "stroke":
        axes.vlines(right, low, high, colors=marks.color, linewidth=width, rasterized=is_many)
    else:
        if marks.shape == "line":
            low, high = low + 0.4 * (high - low), high - 0.4 * (high - low)
        corners = np.array([[left, low], [right, low], [right, high], [left, high]])
        boxes = list(corners.transpose(2, 0, 1))
        axes.add_collection(
            PolyCollection(boxes, color=marks.color, linewidths=0.2, rasterized=is_many)
        )
    symbol = _MARK_SYMBOLS[marks.shape]
    return Line2D([], [], color=marks.color, marker=symbol, linestyle="", markersize=5)


def _add_legend(figure: Figure, comparison: Comparison, are_drawn: list[bool]) -> None:
    if comparison.by:
        pairs = zip(comparison.sides, are_drawn, strict=True)
        names = [side.table.label for side, is_drawn in pairs if is_drawn]
        style.add_legend(figure, figure.axes[0].get_lines(), names)
