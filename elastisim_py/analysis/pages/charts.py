"""The usual charts, from tidy tables. `by` names the column whose values each get a colour."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from elastisim_py.analysis.pages import look
from elastisim_py.analysis.pages.payload import as_markup
from elastisim_py.analysis.pages.quantities import UNKNOWN, duration, number, round_times

MOST_STEPS = 1000
MOST_POINTS = 5000
_MOST_MARKERS = 40
_MOST_NAMED_PLACES = 8


class Chart(NamedTuple):
    """What `Page.chart` takes after the title: `page.chart(title, *chart)`."""

    figure: go.Figure
    data: pd.DataFrame


def lines(
    data: pd.DataFrame,
    x: str,
    y: str,
    *,
    by: str | None = None,
    band: tuple[str, str] | None = None,
    steps: bool = False,
    log_x: bool = False,
    log_y: bool = False,
) -> Chart:
    """`band` names the columns of the lower and upper bounds. With `steps`, a value holds on."""
    figure = empty_figure(x, y, log_x=log_x, log_y=log_y, legend=by is not None)
    traces = []  # as mappings and all at once, since plotly checks its own objects twice
    for index, name, rows in _groups(data, by):
        if rows[x].dtype.kind in "iuf" and not rows[x].is_monotonic_increasing:
            rows = rows.sort_values(x, kind="stable")
        if band:
            traces.append(_band(rows, x, band, index))
        has_markers = not steps and len(rows) <= _MOST_MARKERS
        style = {
            "legendgroup": str(index),
            "mode": "lines+markers" if has_markers else "lines",
            "line": look.line(index) | {"shape": "hv" if steps else "linear"},
            "marker": look.marker(index),
        }
        traces.append(_series(rows, x, y, name) | style)
    figure.add_traces(traces)
    _tell_times(figure, data)
    return Chart(figure, data)


def intervals(
    data: pd.DataFrame,
    x: str,
    y: str,
    ends: tuple[str, str],
    *,
    by: str | None = None,
    log_x: bool = False,
    marks_zero: bool = False,
) -> Chart:
    """Means with error bars up to the columns `ends`. The groups stand side by side at each `x`.

    If `x` holds numbers, lines join each group. If it holds names, these go down the side.
    """
    is_numeric = data[x].dtype.kind in "iuf"
    places, values = ("x", "y") if is_numeric else ("y", "x")
    titles = {places: x, values: y}
    figure = empty_figure(titles["x"], titles["y"], log_x=log_x, legend=by is not None)
    for index, name, rows in _groups(data, by):
        if is_numeric:
            rows = rows.sort_values(x, kind="stable")
        low, high = rows[ends[0]], rows[ends[1]]
        errors = {"array": (high - rows[y]).tolist(), "arrayminus": (rows[y] - low).tolist()}
        hover = f"{as_markup(x)}: %{{{places}}}<br>{as_markup(y)}: %{{text}}"
        trace = {
            places: rows[x].tolist(),
            values: rows[y].tolist(),
            f"error_{values}": errors | {"thickness": 1.2, "width": 3, "color": look.color(index)},
            "text": list(map(_with_interval, rows[y], low, high)),
            "hovertemplate": f"{hover}<extra>{as_markup(name)}</extra>",
            "mode": "lines+markers" if is_numeric else "markers",
            "orientation": "v" if is_numeric else "h",
            "line": look.line(index) | {"width": 1.2},
            "marker": look.marker(index) | {"size": 8},
        }
        figure.add_scatter(name=name, offsetgroup=str(index), **trace)
    legend = {"yref": "container", "y": 0.01, "yanchor": "bottom"}
    figure.update_layout(scattermode="group", scattergap=0.6, legend=legend)
    if not is_numeric:
        names = data[x].unique().tolist()
        figure.update_yaxes(type="category", categoryarray=names, range=[len(names) - 0.5, -0.5])
        figure.update_layout(
            height=min(900, 120 + 40 * bool(by) + 20 * len(names) + 10 * len(data))
        )
    elif data[x].nunique() <= _MOST_NAMED_PLACES:
        figure.update_xaxes(tickvals=data[x].unique().tolist(), tickformat=",~g")
    if marks_zero:
        figure.layout[f"{values}axis"].update(zeroline=True, zerolinecolor=look.INK)
    return Chart(figure, data)


def ecdfs(
    data: pd.DataFrame,
    x: str,
    *,
    by: str | None = None,
    y: str = "Share of jobs",
    log_x: bool = False,
) -> Chart:
    """The share of each group's values up to `x`, exact at about `MOST_STEPS` of them.

    A logarithmic axis has no 0, so there a curve begins at the height of its zeros.
    """
    data = data[np.isfinite(data[x].astype(float))]
    curves = [
        _ecdf(rows[x].to_numpy(float), x, y).assign(**({by: rows[by].iloc[0]} if by else {}))
        for _, _, rows in _groups(data, by)
    ]
    points = pd.concat(curves, ignore_index=True) if curves else data.assign(**{y: 0.0})
    if by and isinstance(data[by].dtype, pd.CategoricalDtype):
        points[by] = points[by].astype(data[by].dtype)
    is_log = log_x and bool((points[x] > 0).any())
    # Each curve rises from 0 and goes on to the right edge, so that even one value makes a line.
    firsts = points[~points.duplicated(by)] if by else points.head(1)
    rises = firsts[firsts[x] > 0] if is_log else firsts
    ends = points[points[y] == 1].assign(**{x: points[x].max()})
    parts = [rises.assign(**{y: 0.0}), points, ends]
    shown = pd.concat(parts).sort_index(kind="stable")  # keeps the groups in their order
    if is_log:
        shown[x] = shown[x].clip(lower=points[x][points[x] > 0].min())
    figure = lines(shown, x, y, by=by, steps=True, log_x=is_log).figure
    figure.update_yaxes(range=[0, 1.02], tickformat=".0%", hoverformat=".1%")
    return Chart(figure, points)


def bars(
    data: pd.DataFrame,
    x: str,
    y: str,
    *,
    by: str | None = None,
    band: tuple[str, str] | None = None,
    stacked: bool = False,
    log_y: bool = False,
) -> Chart:
    """`x` holds categories. `band` names the columns at which the error bars end."""
    figure = empty_figure(x, y, log_y=log_y, legend=by is not None)
    for index, name, rows in _groups(data.astype({x: str}), by):
        errors = band and {
            "array": (rows[band[1]] - rows[y]).tolist(),
            "arrayminus": (rows[y] - rows[band[0]]).tolist(),
            "color": look.INK,
            "thickness": 1,
        }
        figure.add_bar(**_series(rows, x, y, name), marker=look.bar(index), error_y=errors)
    figure.update_layout(barmode="stack" if stacked else "group", legend_traceorder="normal")
    figure.update_xaxes(type="category", categoryarray=data[x].astype(str).unique().tolist())
    return Chart(figure, data)


def scatter(
    data: pd.DataFrame,
    x: str,
    y: str,
    *,
    by: str | None = None,
    label: str | None = None,
    diagonal: bool = False,
    log_x: bool = False,
    log_y: bool = False,
) -> Chart:
    """`label` names a column to show on hover. Beyond `MOST_POINTS`, a sample stands in."""
    figure = empty_figure(x, y, log_x=log_x, log_y=log_y, legend=by is not None)
    if len(data) > MOST_POINTS:
        note = f"a random {MOST_POINTS:,} of {len(data):,} points"
        corner = {"xref": "paper", "yref": "paper", "x": 1, "y": 1, "yanchor": "bottom"}
        figure.add_annotation(text=note, showarrow=False, **corner)
        chosen = np.random.default_rng(0).choice(len(data), MOST_POINTS, replace=False)
        data = data.iloc[np.sort(chosen)]
    is_dense = len(data) > 300
    for index, name, rows in _groups(data, by):
        series = _series(rows, x, y, name)
        if label:
            series["text"] = rows[label].astype(str).tolist()
            series["hovertemplate"] = "%{text}<br>" + series["hovertemplate"]
        marker = look.marker(index) | ({"size": 4, "opacity": 0.5} if is_dense else {})
        figure.add_scatter(**series, mode="markers", marker=marker)
    if diagonal:
        values = pd.concat([data[x], data[y]])
        values = values[values > 0] if log_x or log_y else values
        ends = [values.min(), values.max()]
        line = {"color": look.INK, "dash": "dot", "width": 1}
        figure.add_scatter(
            x=ends, y=ends, mode="lines", line=line, showlegend=False, hoverinfo="skip"
        )
    _tell_times(figure, data)
    return Chart(figure, data)


def heat_map(
    matrix: pd.DataFrame, value: str, *, limits: tuple[float, float] | None = None
) -> Chart:
    """The names of the index and the columns title the axes. Limits around 0 give two hues."""
    across, down = str(matrix.columns.name or ""), str(matrix.index.name or "")
    figure = empty_figure(across, down)
    low, high = limits or (None, None)
    figure.add_heatmap(
        z=matrix.astype(float).to_numpy().tolist(),
        x=[str(name) for name in matrix.columns],
        y=[str(name) for name in matrix.index],
        zmin=low,
        zmax=high,
        colorscale="RdBu_r" if limits and limits[0] < 0 < limits[1] else "Blues",
        colorbar={"title": {"text": value, "side": "right"}, "thickness": 12, "outlinewidth": 0},
        texttemplate="%{z:.3~g}" if max(matrix.shape) <= 12 else None,
        hovertemplate=f"%{{y}}, %{{x}}<br>{as_markup(value)}: %{{z:.4~g}}<extra></extra>",
        hoverongaps=False,
    )
    figure.update_xaxes(type="category", showgrid=False)
    figure.update_yaxes(type="category", showgrid=False, autorange="reversed")
    return Chart(figure, matrix.reset_index(allow_duplicates=True))


def empty_figure(
    x: str, y: str, *, log_x: bool = False, log_y: bool = False, legend: bool = False
) -> go.Figure:
    """Axes with these titles, for a chart that none of the helpers draws."""

    def axis(title: str, is_log: bool) -> dict[str, Any]:
        logarithmic = {"type": "log", "minorloglabels": "complete", "nticks": 5}
        return {"title": {"text": title}, **(logarithmic if is_log else {})}

    layout = {"xaxis": axis(x, log_x), "yaxis": axis(y, log_y), "showlegend": legend}
    return go.Figure(layout=layout | {"template": {}})


def _tell_times(figure: go.Figure, data: pd.DataFrame) -> None:
    """On a logarithmic axis of seconds, ticks and hovering say "1 h" in place of "3600"."""
    for letter in "xy":
        axis = figure.layout[f"{letter}axis"]
        title = axis.title.text
        if axis.type != "log" or not title.endswith(" (s)"):
            continue
        seconds = data[title][data[title] > 0]
        if not (ticks := round_times(seconds.min(), seconds.max())):
            continue
        name = title.removesuffix(" (s)")
        axis.update(title_text=name, tickvals=list(ticks), ticktext=list(ticks.values()))
        field = {"x": "hovertext", "y": "customdata"}[letter]
        for trace in figure.data:
            if trace.hovertemplate:
                before, after = f"{as_markup(title)}: %{{{letter}}}", f": %{{{field}}}"
                trace.hovertemplate = trace.hovertemplate.replace(before, as_markup(name) + after)
                trace[field] = list(map(duration, trace[letter]))


def _with_interval(mean: float, low: float, high: float) -> str:
    if number(low) == UNKNOWN:
        return number(mean, 3)
    return f"{number(mean, 3)}\n95% interval: {number(low, 3)} to {number(high, 3)}"


def _groups(data: pd.DataFrame, by: str | None) -> Iterator[tuple[int, str, pd.DataFrame]]:
    """Numbered by their first rows, or by their categories, which so keep their colours."""
    if by and isinstance(data[by].dtype, pd.CategoricalDtype):
        groups = list(data.groupby(by, observed=False))
    else:
        groups = list(data.groupby(by, sort=False, dropna=False)) if by else [("", data)]
    return ((index, str(name), rows) for index, (name, rows) in enumerate(groups) if len(rows))


def _series(rows: pd.DataFrame, x: str, y: str, name: str) -> dict[str, Any]:
    hover = f"{as_markup(x)}: %{{x}}<br>{as_markup(y)}: %{{y}}<extra>{as_markup(name)}</extra>"
    return {"x": rows[x].tolist(), "y": rows[y].tolist(), "name": name, "hovertemplate": hover}


def _band(rows: pd.DataFrame, x: str, band: tuple[str, str], index: int) -> dict[str, Any]:
    is_known = pd.notna(rows[band[0]].to_numpy()) & pd.notna(rows[band[1]].to_numpy())
    across, low, high = (list(compress(rows[column], is_known)) for column in (x, *band))
    return {
        "x": across + across[::-1],
        "y": high + low[::-1],
        "mode": "lines",
        "fill": "toself",
        "fillcolor": look.faint(index),
        "line": {"width": 0},
        "hoverinfo": "skip",
        "legendgroup": str(index),
        "showlegend": False,
    }


def _ecdf(sample: np.ndarray, x: str, y: str) -> pd.DataFrame:
    return pd.DataFrame(dict(zip((x, y), ecdf_points(sample), strict=True)))


def ecdf_points(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At most about `MOST_STEPS` of the values, and the share of the sample up to each."""
    values, counts = np.unique(sample, return_counts=True)
    shares = counts.cumsum() / len(sample)
    if len(values) > MOST_STEPS:
        kept = np.unique(np.searchsorted(shares, np.linspace(0, 1, MOST_STEPS + 1)))
        values, shares = values[kept], shares[kept]
    return values, shares
