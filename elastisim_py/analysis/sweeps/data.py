"""A sweep's index as pandas tables, with what to bear in mind about them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from elastisim_py.analysis.metrics import INTERRUPTION_METRICS
from elastisim_py.analysis.sweeps.intervals import Grid, grid_of, interval_table
from elastisim_py.analysis.sweeps.ranking import compared_keys, rank_cases, rank_overall
from elastisim_py.formats.sweeps.folder import Entry, Index, Label, describe, label_text
from elastisim_py.model.errors import InputError, did_you_mean, listed

MAIN_METRICS = (
    "mean_wait_time",
    "mean_turnaround_time",
    "mean_bounded_slowdown",
    "node_utilization",
)
LOST_JOBS = ("killed", "rejected", "failed")

_MOST_LISTED = 10
_NUMBER = re.compile(r"\d[\d,.]*")


class SweepData:
    """The figures of a sweep. `Sweep` adds the ways to show them."""

    def __init__(self, index: Index, folder: Path) -> None:
        self._grid = grid = grid_of(index)
        self._cases = _label_columns(grid.cases, index)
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

    def ranking(self, metric: str | None = None, *, overall: bool = False) -> pd.DataFrame:
        """The cases from best to worst, each with its paired difference from the best.

        Policies are ranked apart in each setting: each combination of the other varied keys. With
        `overall`, they are ranked once, by their means over the settings. The default metric is
        the mean wait, or if that is the same everywhere, the first that differs.
        """
        metric = chosen_metric(self, metric)
        values = self._grid.values[:, :, self._grid.metrics.index(metric)]
        compared, setting_keys = keys_of(self)
        if overall and setting_keys:
            return rank_overall(self._cases, values, metric, compared, setting_keys)
        return rank_cases(self._cases, values, metric, setting_keys)


def keys_of(sweep: SweepData) -> tuple[list[str], list[str]]:
    """The keys whose values compete in a ranking, and those that make its separate settings."""
    varied = [axis for axis in sweep.axes if len(sweep.runs[axis].drop_duplicates()) > 1]
    compared = compared_keys(varied, sweep.baseline)
    return compared, [key for axis in varied for key in axis if key not in compared]


def measured_metrics(sweep: SweepData) -> list[str]:
    """Those that any run gave a value, the main ones first."""
    names = sweep.table["metric"][sweep.table["seeds"] > 0].unique().tolist()
    return _main_first(names)


def differing_metrics(sweep: SweepData) -> list[str]:
    """Those whose means differ between cases by more than rounding, the main ones first."""
    means = sweep.table.groupby("metric", sort=False)["mean"]
    low, high = means.min(), means.max()
    differs = high - low > 1e-12 * high.abs()
    hidden = idle_metrics(sweep)
    return _main_first([name for name in differs.index[differs] if name not in hidden])


def idle_metrics(sweep: SweepData) -> list[str]:
    """Those on interruptions, if no run had any. The goodput is then the utilization."""
    table = sweep.table
    names = [*INTERRUPTION_METRICS, "failed"]
    amounts = table["mean"][table["metric"].isin(names) & (table["metric"] != "goodput")]
    return [] if (amounts > 0).any() else names


def chosen_metric(sweep: SweepData, metric: str | None) -> str:
    """Checks the user's choice, or chooses. Raises `InputError`."""
    measured = measured_metrics(sweep)
    if not measured:
        raise InputError(f"{sweep.folder}: no run of this sweep is done")
    if metric is None:
        return (differing_metrics(sweep) or measured)[0]
    if metric not in measured:
        raise InputError(
            f"{sweep.folder}: has no values of the metric '{metric}'"
            f"{did_you_mean(metric, measured) or '.'} It has {listed(measured, 100)}"
        )
    return metric


def _main_first(names: Sequence[str]) -> list[str]:
    return [name for name in dict.fromkeys([*MAIN_METRICS, *names]) if name in names]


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
