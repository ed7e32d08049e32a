"""Utilization, the queue, and what the monitor sensed."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from elastisim_py.analysis.job_table import JobTable
from elastisim_py.analysis.metrics import gpu_holdings, metric_of
from elastisim_py.analysis.pages import Page, duration, lines
from elastisim_py.analysis.report.comparison import CLOCK, UNIT_NAMES, Comparison, Side
from elastisim_py.formats.table_reader import sample_pieces
from elastisim_py.formats.tables import TABLES
from elastisim_py.model.request import CORES
from elastisim_py.model.resource_metrics import STRANDED, resource_of

MOST_STEPS = 1000

_ROUND_WIDTHS = [60 * minutes for minutes in (1, 5, 15, 30, 60, 180, 360, 720, 1440, 4320, 10080)]
_SENSED = (
    ("CPU load", "Mean over all nodes (%)", "cpu_utilization", "", 100),
    ("GPU load", "Mean over all nodes (%)", "gpu_utilization", "", 100),
    ("Network load", "Mean over the links (%)", "network_activity", "Utilization", 100),
    ("Reading from the file system", "Rate (GB/s)", "pfs_utilization", "Read", 1e-9),
    ("Writing to the file system", "Rate (GB/s)", "pfs_utilization", "Write", 1e-9),
)


def add_occupation(page: Page, comparison: Comparison) -> None:
    """The charts of utilization and of the queue."""
    tables = [side.table for side in comparison.sides]
    add_steps(page, comparison, "Utilization", *utilization(comparison))
    # A run with shares has its GPUs in the section on resources.
    if any(t.unit != "gpu" and not t.shares and t.jobs["gpu_seconds"].any() for t in tables):
        shares = (_percent(_level(gpu_holdings(table)), table.gpus) for table in tables)
        add_steps(page, comparison, "GPU utilization", "GPUs held by jobs (%)", shares)
    add_steps(page, comparison, "Queue length", *queue_lengths(comparison))


def utilization(comparison: Comparison) -> tuple[str, list[pd.Series[float] | None]]:
    """The title of the axis, and each side's values by the time from which they hold."""
    tables = [side.table for side in comparison.sides]
    units = {table.unit for table in tables}
    if len(units) > 1:
        return "Held by jobs (%)", [_held_by_amount(table) for table in tables]
    if all(table.capacity for table in tables):
        has_sharing = any(table.shares and table.shares.has_sharing for table in tables)
        title = "Nodes with a job (%)" if has_sharing else "Held by jobs (%)"
        return title, [_percent(_level(table.busy), table.capacity) for table in tables]
    return f"{UNIT_NAMES[units.pop()]}s held by jobs", [_level(table.busy) for table in tables]


def _held_by_amount(table: JobTable) -> pd.Series[float] | None:
    """Beside an input that counts cores or GPUs, a run on shared nodes counts them too."""
    if table.shares and table.shares.has_sharing and table.shares.size_resource:
        return 100 * table.shares.course(table.shares.size_resource)["used"]
    return _percent(_level(table.busy), table.capacity)


def resource_course(
    metric: str, comparison: Comparison
) -> tuple[str, list[pd.Series[float] | None]]:
    """Like `utilization`, for one of the two metrics of a resource."""
    name = resource_of(metric) or ""
    column = "stranded" if metric.endswith(STRANDED) else "used"
    each = [side.table.shares for side in comparison.sides]
    steps = [100 * s.course(name)[column] if s and name in s.totals else None for s in each]
    return f"{metric_of(metric).label} (%)", steps


def queue_lengths(comparison: Comparison) -> tuple[str, list[pd.Series[float] | None]]:
    """Like `utilization`, of the jobs that wait."""
    return "Waiting jobs", [_queue_length(side.table) for side in comparison.sides]


def longest_queue(comparison: Comparison) -> float | None:
    """When the most jobs waited on the first side that tells, if any did."""
    for side in comparison.timed:
        lengths = _queue_length(side.table)
        if lengths is not None and len(lengths):
            lengths = _within(lengths, side.start, side.end)
            if lengths.any():
                return float(lengths.index[int(lengths.argmax())])
    return None


def steps_in_view(
    comparison: Comparison, series: Iterable[pd.Series[float] | None], most: int
) -> tuple[list[pd.Series[float] | None], str]:
    """Each side's steps within its period, and a remark if over `most` were turned into means.

    The means are over a round time, such as a day, where the period is long enough for that.
    """
    first, last = comparison.span
    width = (last - first) / most
    if _ROUND_WIDTHS[0] <= width <= _ROUND_WIDTHS[-1]:
        width = min(length for length in _ROUND_WIDTHS if length >= width)
    remark = ""
    parts: list[pd.Series[float] | None] = []
    for side, steps in zip(comparison.sides, series, strict=True):
        if steps is None or steps.empty or not side.start < side.end:
            parts.append(None)
            continue
        steps = _within(steps, side.start, side.end)
        if len(steps) > most:
            steps, remark = _means(steps, width), f"means over {duration(width)}"
        parts.append(steps)
    return parts, remark


def add_sensed(page: Page, comparison: Comparison) -> None:
    results = [side.table.results for side in comparison.timed if side.table.results]
    sensed = [chart for chart in _SENSED if any(chart[2] in run.paths for run in results)]
    if not sensed:
        return
    page.heading("Sensed load")
    idle = []
    for title, axis, table, column, scale in sensed:
        samples = [_samples(side, table, column, scale) for side in comparison.sides]
        if any(steps is not None and steps.any() for steps in samples):
            add_steps(page, comparison, title, axis, samples)
        else:
            idle.append(title)
    if idle:
        page.paragraph(f"Zero in every sample: {'; '.join(idle)}.")


def add_steps(
    page: Page,
    comparison: Comparison,
    title: str,
    axis: str,
    series: Iterable[pd.Series[float] | None],
    *,
    wide: bool = True,
) -> None:
    """`series` has for each side its values, by the time from which they hold."""
    (first, last), seconds = comparison.span, comparison.seconds
    each, averaged = steps_in_view(comparison, series, MOST_STEPS)
    parts: list[pd.DataFrame | None] = []
    for steps in each:
        if steps is None:
            parts.append(None)
        else:
            columns = {comparison.time_title: steps.index / seconds, axis: steps.to_numpy()}
            parts.append(pd.DataFrame(columns))
    rows = comparison.collect(parts)
    if rows.empty:
        return
    figure, data = lines(rows, comparison.time_title, axis, by=comparison.by, steps=True)
    figure.update_traces(line_width=1.2, line_dash="solid")
    figure.update_xaxes(range=[first / seconds, last / seconds])
    figure.update_yaxes(rangemode="tozero")
    figure.update_layout(height=260)
    if averaged:
        title += f" ({averaged})"
    page.chart(title, figure, data, wide=wide, clock=CLOCK)


def _level(spans: pd.DataFrame | None) -> pd.Series[float] | None:
    """The sum of `size` over the rows under way, by the time from which it holds."""
    if spans is None:
        return None
    rises, falls = (spans.groupby(edge)["size"].sum() for edge in ("start", "end"))
    level = rises.sub(falls, fill_value=0).sort_index().astype(float).cumsum()
    return level.round(6).abs()  # sums of fractions do not come back to exactly 0


def _percent(level: pd.Series[float] | None, whole: float | None) -> pd.Series[float] | None:
    return None if level is None or not whole else 100 * level / whole


def _queue_length(table: JobTable) -> pd.Series[float] | None:
    """A job that is suspended or requeued waits again."""
    jobs = table.jobs
    if jobs["wait"].isna().all() and jobs["start"].notna().any():
        return None
    leaves = jobs["start"].fillna(jobs["end"]).clip(lower=jobs["submit"])
    waits = pd.DataFrame({"start": jobs["submit"], "end": leaves})
    if table.interruptions:
        periods = table.interruptions.periods
        waits = pd.concat([waits, periods.loc[periods["id"].isin(jobs["id"]), ["start", "end"]]])
    return _level(waits.assign(size=1))


def _within(steps: pd.Series[float], start: float, end: float) -> pd.Series[float]:
    """With a point at either end."""
    times = steps.index.to_numpy(float)
    kept = np.concatenate([[start], times[(times > start) & (times < end)], [end]])
    values = np.append(0.0, steps.to_numpy())[np.searchsorted(times, kept, side="right")]
    values[-1] = values[-2]
    return pd.Series(values, index=kept)


def _means(steps: pd.Series[float], width: float) -> pd.Series[float]:
    times, values = steps.index.to_numpy(float), steps.to_numpy()
    count = max(round((times[-1] - times[0]) / width), 1)
    edges = np.append(times[0] + width * np.arange(count), times[-1])
    integral = np.append(0.0, (values[:-1] * np.diff(times)).cumsum())
    means = np.diff(np.interp(edges, times, integral)) / np.diff(edges)
    return pd.Series(np.append(means, means[-1]), index=edges)


def _samples(side: Side, table: str, column: str, scale: float) -> pd.Series[float] | None:
    results = side.table.results
    if results is None or table not in results.paths:
        return None
    if table == "cpu_utilization" and side.table.shares:  # the table counts busy cores
        scale *= results.summary["nodes"] / side.table.shares.totals[CORES]
    if TABLES[table].per_node:
        return scale * _mean_of_nodes(results.paths[table])
    return scale * results.read(table).set_index("Time")[column]


def _mean_of_nodes(path: Path) -> pd.Series[float]:
    """A few lines at a time: the table has a column for each node."""
    times, means = [], []
    for _, samples in sample_pieces(path):
        times.append(samples[:, 0].copy())
        means.append(samples[:, 1:].mean(axis=1))
    return pd.Series(np.concatenate(means), index=np.concatenate(times))
