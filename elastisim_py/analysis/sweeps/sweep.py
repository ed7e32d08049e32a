"""A sweep's folder as pandas tables."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from elastisim_py.analysis.pages import Page
from elastisim_py.analysis.sweeps.intervals import Grid, grid_of, interval_table
from elastisim_py.analysis.sweeps.page import add_sweep
from elastisim_py.formats.frames import write_csv, write_parquet
from elastisim_py.formats.sweeps.folder import (
    INDEX_NAME,
    REPORT_NAME,
    Entry,
    Index,
    Label,
    describe,
    label_text,
    read_index,
)

_MOST_LISTED = 10
_NUMBER = re.compile(r"\d[\d,.]*")


class Sweep:
    """The results of a sweep.

    `runs` has a row for each run. `table` has one for each case and metric, with intervals and
    paired differences. `notes` says what to bear in mind, and `failures` why runs failed.
    """

    def __init__(self, index: Index, folder: Path) -> None:
        grid = grid_of(index)
        self.folder = folder
        self.title = index.title or "Sweep"
        self.description = index.description
        self.axes = index.axes
        self.baseline = index.baseline
        self.metrics_window = index.metrics_window
        self.runs = _run_table(index, grid.metrics, folder)
        cases = _label_columns([case for case in grid.cases for _ in grid.metrics], index)
        self.table = pd.concat([cases, interval_table(grid, index.baseline)], axis=1)
        self.notes = [*_doubts(index, grid), *_run_notes(index)]
        self.failures = _failures(index)

    def write_report(self, path: str | os.PathLike[str] | None = None) -> None:
        """Writes one page that works offline, by default `report.html` in the sweep's folder."""
        page = Page(self.title)
        add_sweep(page, self)
        page.write(self.folder / REPORT_NAME if path is None else Path(path))

    def __repr__(self) -> str:
        counts = ", ".join(f"{n} {status}" for status, n in Counter(self.runs["status"]).items())
        return f"<Sweep of {len(self.runs)} runs: {counts}>"


def is_sweep(folder: str | os.PathLike[str]) -> bool:
    return Path(folder, INDEX_NAME).is_file()


def read_sweep(folder: str | os.PathLike[str]) -> Sweep:
    """Reads the folder of a sweep, finished or not."""
    return Sweep(read_index(Path(folder)), Path(folder))


def table_as_json(sweep: Sweep) -> object:
    return sweep.table.astype(object).where(sweep.table.notna(), None).to_dict("records")


def write_tables(sweep: Sweep) -> None:
    """In the files, a run's folder starts at the sweep's, so that they may move together."""
    folders = [name and os.path.relpath(name, sweep.folder) for name in sweep.runs["folder"]]
    for name, frame in (("table", sweep.table), ("runs", sweep.runs.assign(folder=folders))):
        write_csv(frame, sweep.folder / f"{name}.csv")
        write_parquet(frame, sweep.folder / f"{name}.parquet")


def _label_columns(rows: list[dict[str, Label]], index: Index) -> pd.DataFrame:
    columns: dict[str, list[Label]] = {}
    for key in (key for axis in index.axes for key in axis):
        labels = [row[key] for row in rows]
        kinds = set(map(type, labels))
        is_uniform = len(kinds) == 1 or kinds == {int, float}
        columns[key] = labels if is_uniform else list(map(label_text, labels))
    return pd.DataFrame(columns, index=range(len(rows)))


def _run_table(index: Index, metrics: list[str], folder: Path) -> pd.DataFrame:
    labels = _label_columns([run.labels for run in index.runs], index)
    results = [run.result for run in index.runs]
    outcomes = {
        "seed": pd.array([run.seed for run in index.runs], dtype="Int64"),
        "status": [result.status for result in results],
        "folder": [result.folder and str(folder / result.folder) for result in results],
        "error": [result.error for result in results],
    }
    values = {
        f"metrics.{name}" if name in labels else name: np.array(
            [result.metrics.get(name) for result in results], dtype=float
        )
        for name in metrics
    }
    return pd.concat([labels, pd.DataFrame(outcomes | values)], axis=1)


def _doubts(index: Index, grid: Grid) -> Iterator[str]:
    statuses = Counter(run.result.status for run in index.runs)
    if lacking := len(index.runs) - statuses["done"]:
        yield (
            f"{lacking:,} of {len(index.runs):,} runs are left out ({statuses['failed']:,} failed, "
            f"{statuses['missing']:,} missing), so means may rest on different seeds"
        )
    if grid.values.shape[1] == 1:
        yield "one seed gives no intervals; ask for more with 'seeds'"
    unmoved = [
        case
        for case, values in zip(grid.cases, grid.values, strict=True)
        if len(done := values[~np.isnan(values).all(axis=1)]) > 1
        and all(np.array_equal(done[0], other, equal_nan=True) for other in done)
    ]
    if unmoved:
        some = f" in {len(unmoved):,} of {len(grid.cases):,} cases, such as {describe(unmoved[0])}"
        yield (
            f"the seeds change nothing{some if len(unmoved) < len(grid.cases) else ''}: intervals "
            "of zero width say nothing of how other workloads would fare"
        )


def _run_notes(index: Index) -> list[str]:
    """Notes that differ only in their numbers count as one."""
    kinds: dict[str, list[str]] = {}
    for run in index.runs:
        for kind, note in {_NUMBER.sub("", note): note for note in run.result.notes}.items():
            kinds.setdefault(kind, []).append(note)
    notes = [
        f"in {len(alike):,} of {len(index.runs):,} runs"
        f"{', with varying numbers' if len(set(alike)) > 1 else ''}: {alike[0]}"
        for alike in sorted(kinds.values(), key=len, reverse=True)
    ]
    return _shortened(notes, "notes are in the runs' summary.json")


def _failures(index: Index) -> list[str]:
    by_error: dict[str, list[Entry]] = {}
    for run in index.runs:
        if run.result.status == "failed":
            by_error.setdefault(run.result.error, []).append(run)
    lines = []
    for error, (first, *others) in by_error.items():
        which = describe(first.labels | ({} if first.seed is None else {"seed": first.seed}))
        more = f" (and {len(others):,} more)" if others else ""
        lines.append(f"{which or 'the run'}{more}: {error}")
    return _shortened(lines, "errors are in runs.csv")


def _shortened(lines: list[str], where: str) -> list[str]:
    hidden = len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], f"{hidden:,} other {where}"] if hidden > 0 else lines
