"""What a notebook shows of a run."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from elastisim_py.analysis.pages.quantities import duration, in_a_row, percent
from elastisim_py.formats.summary import Summary

_STATUSES = ("completed", "killed", "failed", "rejected", "unfinished")
_COUNTS = {"Pre-emptions": "preemptions", "Node failures": "node_failures"}
_TIMES = {
    "Makespan": "makespan",
    "Mean wait": "mean_wait_time",
    "Mean turnaround": "mean_turnaround_time",
}


def run_as_html(summary: Summary, tables: Iterable[str]) -> str:
    """Its main figures, and the names of its tables."""
    metrics = summary["metrics"]
    statuses = [f"{metrics[status]:,} {status}" for status in _STATUSES if metrics.get(status)]
    rows = {
        "Scheduler": str(summary.get("scheduler")),
        "Jobs": in_a_row(statuses) or "none",
        **{label: duration(metrics.get(key)) for label, key in _TIMES.items()},
        "Node utilization": percent(metrics.get("node_utilization")),
        **_interruption_rows(summary),
        "Tables": ", ".join(tables),
    }
    if not summary.get("complete"):
        rows["Stopped early"] = str(summary.get("error"))
    cells = (
        f'<tr><th>{label}</th><td style="text-align: left">{escape(text)}</td></tr>'
        for label, text in rows.items()
    )
    return f"<table>{''.join(cells)}</table>"


def _interruption_rows(summary: Summary) -> dict[str, str]:
    metrics = summary["metrics"]
    counts = {label: f"{metrics[key]:,}" for label, key in _COUNTS.items() if metrics.get(key)}
    if counts or metrics.get("checkpoint_time"):
        return {"Goodput": percent(metrics["goodput"]), **counts}
    return {}
