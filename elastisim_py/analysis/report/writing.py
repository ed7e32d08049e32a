"""Reads a report's inputs and puts its parts in order."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.analysis.pages import Page
from elastisim_py.analysis.pages.page import check_page_name
from elastisim_py.analysis.report.comparison import Comparison, Side
from elastisim_py.analysis.report.energy import add_energy
from elastisim_py.analysis.report.explanations import add_explanations
from elastisim_py.analysis.report.interruptions import add_interruptions
from elastisim_py.analysis.report.nodes import add_nodes
from elastisim_py.analysis.report.over_time import add_occupation, add_sensed
from elastisim_py.analysis.report.overview import add_metrics, add_overview
from elastisim_py.analysis.report.records import add_records
from elastisim_py.analysis.report.resources import add_resources
from elastisim_py.analysis.report.time_spent import add_time_spent
from elastisim_py.analysis.report.waits import add_recorded_waits, add_waits
from elastisim_py.analysis.results import Results
from elastisim_py.analysis.sweeps import Sweep, add_sweep, as_json, is_sweep, read_sweep
from elastisim_py.formats.logs import LogOptions
from elastisim_py.formats.windows import Window
from elastisim_py.model.errors import InputError, listed
from elastisim_py.model.features import hooks
from elastisim_py.model.task_types import TASK_TYPES

_ON_JOBS = ("job_statistics", "job_progress")


class Report(NamedTuple):
    """What a report was made of. `metric` ranks the sweeps."""

    comparison: Comparison
    sweeps: list[Sweep]
    metric: str | None = None

    def as_json(self) -> dict[str, Any]:
        inputs = [
            {
                "path": str(side.path),
                "kind": "run" if side.table.results else "log",
                "metrics": side.metrics,
                "notes": side.table.notes,
            }
            for side in self.comparison.sides
        ]
        sweeps = [
            {"path": str(sweep.folder), **as_json(sweep, self.metric), "notes": sweep.notes}
            for sweep in self.sweeps
        ]
        return {"inputs": inputs, "sweeps": sweeps}


def write_report(
    inputs: Sequence[Path],
    out: Path,
    window: Window | None = None,
    options: LogOptions | None = None,
    metric: str | None = None,
) -> Report:
    """Each input is a result folder, a log, to which `options` apply, or a sweep's folder.

    A sweep's cases are ranked by `metric`.
    """
    if out.is_file() and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: exists and is no page, so it is kept; name a file FILE.html")
    check_page_name(out)
    sweeps = [read_sweep(path) for path in inputs if is_sweep(path)]
    if metric and not sweeps:
        raise InputError("--metric says how to rank a sweep, but none of the inputs is one")
    if sweeps and window:
        raise InputError(f"{sweeps[0].folder}: a sweep's window is 'metrics_window' in its spec")
    tables = [(path, read_job_table(path, options)) for path in inputs if not is_sweep(path)]
    comparison = Comparison(tables, window)
    labels = [*(side.table.label for side in comparison.sides), *(sweep.title for sweep in sweeps)]
    is_one_sweep = len(inputs) == len(sweeps) == 1
    page = Page(labels[0] if is_one_sweep else f"Report on {listed(labels, 4)}")
    if tables:
        _add_comparison(page, comparison, window)
    for sweep in sweeps:
        if not is_one_sweep:
            page.heading(f"{sweep.title} ({sweep.folder})")
        add_sweep(page, sweep, metric)
    page.write(out)
    return Report(comparison, sweeps, metric)


def _add_comparison(page: Page, comparison: Comparison, window: Window | None) -> None:
    add_overview(page, comparison, window)
    add_nodes(page, comparison)
    add_occupation(page, comparison)
    add_resources(page, comparison)
    add_interruptions(page, comparison)
    add_energy(page, comparison)
    add_sensed(page, comparison)
    add_waits(page, comparison)
    add_recorded_waits(page, comparison)
    add_time_spent(page, comparison)
    add_explanations(page, comparison)
    add_records(page, comparison)
    if not comparison.by:
        add_metrics(page, comparison)
    for side in comparison.sides:
        if results := _results_for_features(side):
            if comparison.by or window:
                page.heading(f"The whole run of {side.table.label}")
            for add_section in hooks("report_section"):
                add_section(page, results)


def _results_for_features(side: Side) -> Results | None:
    """The tables that the features' sections read, without the others, which may be huge."""
    folder = side.table.results
    if not folder or not folder.summary:
        return None
    names = [table.name for kind in TASK_TYPES.values() for table in kind.tables]
    names += [table.name for tables in hooks("report_tables") for table in tables]
    tables = {name: folder.read(name) for name in names if name in folder.paths}
    if not tables:
        return None
    on_jobs = {name: folder.read(name) for name in _ON_JOBS if folder.has(name)}
    return Results(folder.summary, tables | on_jobs)
