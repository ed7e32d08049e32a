"""Reads a report's inputs and puts its parts in order."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from elastisim_py.analysis.job_table import read_job_table
from elastisim_py.analysis.pages import Page
from elastisim_py.analysis.report.comparison import Comparison, Side
from elastisim_py.analysis.report.nodes import add_nodes
from elastisim_py.analysis.report.over_time import add_occupation, add_sensed
from elastisim_py.analysis.report.overview import add_metrics, add_overview
from elastisim_py.analysis.report.time_spent import add_time_spent
from elastisim_py.analysis.report.waits import add_recorded_waits, add_waits
from elastisim_py.formats.logs import LogOptions
from elastisim_py.formats.windows import Window
from elastisim_py.model.errors import InputError, listed


class Report(NamedTuple):
    sides: list[Side]


def write_report(
    inputs: Sequence[Path],
    out: Path,
    window: Window | None = None,
    options: LogOptions | None = None,
) -> Report:
    """Each input is a result folder, a log, to which `options` apply, or a sweep's folder."""
    if out.is_file() and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: exists and is no page, so it is kept; name a file FILE.html")
    comparison = Comparison([(path, read_job_table(path, options)) for path in inputs], window)
    page = Page(f"Report on {listed((side.table.label for side in comparison.sides), 4)}")
    _add_comparison(page, comparison, window)
    page.write(out)
    return Report(comparison.sides)


def _add_comparison(page: Page, comparison: Comparison, window: Window | None) -> None:
    add_overview(page, comparison, window)
    add_nodes(page, comparison)
    add_occupation(page, comparison)
    add_sensed(page, comparison)
    add_waits(page, comparison)
    add_recorded_waits(page, comparison)
    add_time_spent(page, comparison)
    if not comparison.by:
        add_metrics(page, comparison)
