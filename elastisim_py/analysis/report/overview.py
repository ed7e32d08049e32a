"""What was run, and the metrics."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

import pandas as pd

from elastisim_py.analysis.metrics import METRICS, SLOWDOWN_BOUND
from elastisim_py.analysis.pages import Page, duration, number, percent, time_unit
from elastisim_py.analysis.report.comparison import UNIT_NAMES, Comparison, Side
from elastisim_py.formats.windows import Window

_ALWAYS_SHOWN = ("jobs", "killed", "rejected")
_HEADLINE = (
    *(*_ALWAYS_SHOWN, "unfinished", "makespan", "node_utilization", "gpu_utilization"),
    *("mean_wait_time", "p95_wait_time", "mean_turnaround_time", "mean_bounded_slowdown"),
    *("reconfigurations", "user_fairness"),
)
_FORMATS = {"s": duration, "share": percent}
_UNIX_EPOCH = datetime.fromtimestamp(0, UTC)


def _metric_text(key: str, value: float | None) -> str:
    return _FORMATS.get(METRICS[key].unit, number)(value)


def add_overview(page: Page, comparison: Comparison, window: Window | None) -> None:
    sides = comparison.sides
    for side in sides:
        page.paragraph(_description(side))
    if window:
        page.paragraph(
            f"Window {window.text}: the figures are of the jobs submitted in it, and utilization "
            "is over its length."
        )
    if len(sides) > 1:
        add_metrics(page, comparison)
        return
    shown = _shown(sides, _HEADLINE)
    page.figures({METRICS[key].label: _metric_text(key, each[0]) for key, each in shown.items()})


def add_metrics(page: Page, comparison: Comparison) -> None:
    page.heading("Metrics")
    page.table(_table(comparison.sides, METRICS).reset_index(allow_duplicates=True))
    page.paragraph(
        "Times are over the jobs that started, killed ones included. Bounded slowdown is "
        f"turnaround over run time, which counts as at least {SLOWDOWN_BOUND:g} s. Utilization is "
        "the share that jobs held. Fairness is Jain's index of the users' mean slowdowns: 1 if all "
        "fare alike."
    )


def headline_table(comparison: Comparison) -> pd.DataFrame:
    return _table(comparison.sides, _HEADLINE)


def _shown(sides: Sequence[Side], keys: Iterable[str]) -> dict[str, list[float | None]]:
    """The sides' values of each metric that has something to say."""
    values = {key: [side.metrics.get(key) for side in sides] for key in keys}
    if not any(values["unfinished"]):
        del values["unfinished"]
    return {
        key: each
        for key, each in values.items()
        if key in _ALWAYS_SHOWN or each.count(None) < len(sides)
    }


def _table(sides: Sequence[Side], keys: Iterable[str]) -> pd.DataFrame:
    rows = [_row(key, each) for key, each in _shown(sides, keys).items()]
    table = pd.DataFrame(rows).set_index(0).rename_axis("Metric")
    return table.set_axis([side.table.label for side in sides], axis=1)


def _row(key: str, values: list[float | None]) -> list[str]:
    """Times share one unit, so that they can be compared at a glance."""
    label, unit = METRICS[key]
    if unit != "s":
        return [label, *(_metric_text(key, value) for value in values)]
    unit, seconds = time_unit(max(value or 0 for value in values))
    return [f"{label} ({unit})", *(number(value and value / seconds) for value in values)]


def _description(side: Side) -> str:
    table = side.table
    if table.results is None:
        text = "a real log"
    elif table.results.summary:
        summary = table.results.summary
        text = f"simulated by {summary.get('simulator')} under {summary.get('scheduler')}"
    else:
        text = "results in ElastiSim's format"
    if table.capacity:
        unit = "GPU" if table.unit == "gpu" else UNIT_NAMES[table.unit].lower()
        text += f", on {table.capacity:,.0f} {unit}{'' if table.capacity == 1 else 's'}"
    if table.gpus and table.unit != "gpu":
        text += f" with {table.gpus:,.0f} GPUs"
    if table.epoch is not None and 0 <= table.epoch < 1e11:
        text += f"; time 0 is {_UNIX_EPOCH + timedelta(seconds=table.epoch):%Y-%m-%d %H:%M} UTC"
    notes = "".join(f" Note: {note.rstrip('.')}." for note in table.notes)
    return f"{table.label}: {text}.{notes}"
