"""Reads the inputs of a figure, draws it, and saves it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from elastisim_py.analysis.figures import style
from elastisim_py.analysis.figures.runs import draw_runs
from elastisim_py.analysis.figures.sweeps import draw_sweep
from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.analysis.report.comparison import Comparison
from elastisim_py.analysis.sweeps import Sweep, is_sweep, read_sweep
from elastisim_py.formats.logs import LogOptions
from elastisim_py.formats.windows import Window
from elastisim_py.model.errors import InputError

Location = str | os.PathLike[str]
Source = Sweep | Location | Sequence[Location] | Mapping[str, Location]

_LEAST_WIDTH, _MOST_WIDTH = 2, 20


def plot(
    source: Source,
    metric: str | None = None,
    *,
    out: Location | None = None,
    difference: bool = False,
    where: Mapping[str, object] | None = None,
    window: str | None = None,
    width: float = style.COLUMN_WIDTH,
) -> Figure:
    """One chart for a paper, as a matplotlib figure that you may change and save.

    `source` is a sweep or its folder, a result folder or a log, or several of the last two: as a
    list, or as a mapping from their names in the figure. `out` is a PDF, SVG or PNG file to write.
    `width` is in inches.

    Of a sweep, `difference` shows the paired differences from the baseline, or else from the best
    case, and `where` keeps the cases in which each key has the value, or one of the list. Of runs,
    `window` keeps the jobs submitted in it. docs/figures.md lists the metrics.
    """
    period = None if window is None else Window(window)
    return draw(source, metric, out, difference, where or {}, period, width)


def draw(
    source: Source,
    metric: str | None,
    out: Location | None,
    difference: bool,
    where: Mapping[str, object],
    window: Window | None,
    width: float,
    log_options: LogOptions | None = None,
    note: Callable[[str], None] = lambda text: None,
) -> Figure:
    """`plot` for the command line, which can also say how to read a log, and prints notes."""
    if out is not None:
        style.format_of(Path(out))
    if not _LEAST_WIDTH <= width <= _MOST_WIDTH:
        raise InputError(f"width: expected {_LEAST_WIDTH} to {_MOST_WIDTH} inches, found {width:g}")
    data = _read(source, window, log_options)
    with matplotlib.rc_context(style.SETTINGS):
        if isinstance(data, Sweep):
            if window:
                raise InputError(f"{data.folder}: a sweep's window is 'metrics_window' in its spec")
            figure = draw_sweep(data, metric, difference=difference, where=where, width=width)
            notes = data.notes
        else:
            if difference or where:
                raise InputError("'difference' and 'where' are for a sweep, not for single runs")
            figure = draw_runs(data, metric, width)
            notes = [f"{side.table.label}: {n}" for side in data.sides for n in side.table.notes]
    for text in notes:
        note(text)
    if out is not None:
        style.save(figure, Path(out))
    return figure


def _read(source: Source, window: Window | None, options: LogOptions | None) -> Sweep | Comparison:
    if isinstance(source, Sweep):
        return source
    names = None
    if isinstance(source, Mapping):
        names, source = list(map(str, source)), list(source.values())
    locations: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not locations or not all(isinstance(each, str | os.PathLike) for each in locations):
        raise InputError(
            "expected a sweep, or the paths of result folders or logs; to draw a run from Python, "
            "give `simulate` a folder as `out`"
        )
    paths = list(map(Path, locations))
    if sweeps := list(filter(is_sweep, paths)):
        if len(paths) > 1:
            raise InputError(f"{sweeps[0]}: a sweep is drawn by itself, without other inputs")
        if names:
            raise InputError(f"{sweeps[0]}: a sweep takes no label; its spec names the cases")
        return read_sweep(sweeps[0])
    tables = [(path, read_job_table(path, options)) for path in paths]
    return Comparison(tables, window, names)
