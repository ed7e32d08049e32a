"""The runs and logs of a report, with names that differ, on one axis of time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from elastisim_py.analysis.job_table import JobTable
from elastisim_py.analysis.metrics import INTERRUPTION_METRICS, metrics, select, with_default_window
from elastisim_py.analysis.naming import distinct_labels
from elastisim_py.analysis.pages import time_unit
from elastisim_py.analysis.size_classes import nominal_size
from elastisim_py.formats.windows import Window
from elastisim_py.model.request import CORES, GPUS
from elastisim_py.model.resource_metrics import metric_keys

SOURCE = "Source"
CLOCK = "time"
UNIT_NAMES = {"node": "Node", "core": "Core", "gpu": "GPU"}

_RESOURCES = {"core": CORES, "gpu": GPUS}
_SAME_TIME = 1e-3
_LEAST_UNIX_TIME = 5e8  # in 1985; a clock that began with the log never gets so far


class Side(NamedTuple):
    """A run or a log. `jobs` are those submitted in the window, from `start` to `end`."""

    path: Path
    table: JobTable
    metrics: dict[str, float | None]
    jobs: pd.DataFrame
    start: float
    end: float

    @property
    def sizes(self) -> pd.Series[float]:
        """What its `jobs` asked for, in `size_unit`."""
        return nominal_size(self.table.by_amount.jobs)[self.jobs.index]

    @property
    def size_unit(self) -> str:
        return self.table.by_amount.unit

    @property
    def has_interruptions(self) -> bool:
        """Whether any job was interrupted or spent time on checkpoints, or a node failed."""
        return any(self.metrics.get(key) for key in INTERRUPTION_METRICS if key != "goodput")


class Comparison:
    """The sides, and the `span` of time that they cover. Without `labels`, paths name them."""

    def __init__(
        self,
        tables: Sequence[tuple[Path, JobTable]],
        window: Window | None,
        labels: Sequence[str] | None = None,
    ) -> None:
        runs = [table for _, table in tables if table.results]
        self.sides = []
        for (path, table), label in zip(tables, labels or distinct_labels(tables), strict=True):
            table = table if table.results else _beside_its_replay(table, runs)
            table = table if table.label == label else replace(table, label=label)
            table, own = (table, window) if window else with_default_window(table, "--window")
            selection = select(table, own)
            if window and selection.jobs.empty:
                table = replace(table, notes=(*table.notes, "no job was submitted in the window"))
            figures = metrics(table, own)
            if table.unit in _RESOURCES and any(run.shares for run in runs):
                # Beside real nodes, those that stand for a core or a GPU are named as that.
                key = metric_keys(_RESOURCES[table.unit])[0]
                figures |= {key: figures["node_utilization"], "node_utilization": None}
            self.sides.append(Side(path, table, figures, *selection))
        self.timed = [side for side in self.sides if side.start < side.end]
        start = min((side.start for side in self.timed), default=0.0)
        self.span = (start, max((side.end for side in self.timed), default=1.0))
        unit, self.seconds = time_unit(self.span[1] - start)
        self.time_title = f"Time ({unit})"
        self.by = SOURCE if len(self.sides) > 1 else None

    def titled(self, title: str, side: Side) -> str:
        return f"{title}: {side.table.label}" if self.by else title

    def collect(self, each: Iterable[pd.DataFrame | None]) -> pd.DataFrame:
        """The rows of `each` side, after a column that names each row's side."""
        parts = {side.table.label: rows for side, rows in zip(self.sides, each, strict=True)}
        frames = {label: rows for label, rows in parts.items() if rows is not None and len(rows)}
        if not frames:
            return pd.DataFrame()
        rows = pd.concat(frames, names=[SOURCE]).reset_index(SOURCE).reset_index(drop=True)
        # With all the categories, a side keeps its colour where another has no rows.
        return rows.astype({SOURCE: pd.CategoricalDtype(list(parts))})


def _beside_its_replay(log: JobTable, runs: Sequence[JobTable]) -> JobTable:
    """If a run replays the log, that is put on the run's clock and cut to the period replayed."""
    known = log.jobs.drop_duplicates("original_id", keep=False)
    for run in runs:
        pairs = run.jobs.merge(known, on="original_id", suffixes=("", "_log"))
        # Jobs from before a replay's window all arrive at its start, and tell nothing of the shift.
        later = pairs[pairs["submit"] > run.clock.first]
        shifts = later["submit_log"] - later["submit"]
        # Logs often number their jobs alike, so the arrivals must agree too.
        if 2 * len(pairs) > len(run.jobs) and shifts.max() - shifts.min() < _SAME_TIME:
            return _on_machine_of(_moved(log, run, float(shifts.median())), run)
    if log.clock.first > _LEAST_UNIX_TIME:
        note = "its times count from its first submission"
        return replace(_shifted(log, log.clock.first), notes=(*log.notes, note))
    return log


def _shifted(log: JobTable, zero: float) -> JobTable:
    jobs = log.jobs.assign(**{key: log.jobs[key] - zero for key in ("submit", "start", "end")})
    epoch = None if log.epoch is None else log.epoch + zero
    covered = log.covered and (log.covered[0] - zero, log.covered[1] - zero)
    return replace(log, jobs=jobs, epoch=epoch, covered=covered)


def _on_machine_of(log: JobTable, run: JobTable) -> JobTable:
    if log.unit != run.unit:
        run = run.by_amount
    if log.unit != run.unit:
        note = f"it counts by {log.unit} and {run.label} by {run.unit}; give --unit {run.unit}"
        return replace(log, notes=(*log.notes, note))
    if log.capacity:
        return log
    note = f"it states no machine, so that of {run.label} is assumed"
    return replace(log, capacity=run.capacity, gpus=run.gpus, notes=(*log.notes, note))


def _moved(log: JobTable, run: JobTable, shift: float) -> JobTable:
    first, last = run.clock.first, run.clock.last
    log = _shifted(log, shift)
    jobs = log.jobs
    is_earlier = jobs["submit"] < first - _SAME_TIME
    is_carried = is_earlier & jobs["original_id"].isin(run.jobs["original_id"])
    jobs = jobs[is_carried | (~is_earlier & (jobs["submit"] <= last + _SAME_TIME))]
    jobs = jobs.assign(
        submit=jobs["submit"].clip(lower=first),
        start=jobs["start"].clip(lower=first),
        wait=(jobs["wait"] - (first - jobs["submit"]).clip(lower=0)).clip(lower=0),
        hold_time=(jobs["hold_time"] - (first - jobs["submit"]).clip(lower=0)).clip(lower=0),
        run_time=jobs["run_time"] - (first - jobs["start"]).clip(lower=0),
    )
    notes = list(log.notes)
    if abs(shift) > _SAME_TIME:
        notes.append(f"its times are on the clock of {run.label}, whose 0 is its {shift:,.0f} s")
    if len(jobs) < len(log.jobs) or is_carried.any():
        counts = f"{len(jobs):,} of its {len(log.jobs):,} jobs"
        notes.append(f"only the {counts} that {run.label} replays count, from that run's start on")
    return replace(log, jobs=jobs, notes=tuple(notes), covered=run.covered)
