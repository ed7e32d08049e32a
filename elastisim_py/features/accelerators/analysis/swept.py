"""The series of a sweep.

A sweep may set the count, the mode and the mix by any keys, or in variants with names of their own.
So what a run had is read from its results, and an axis counts as that of whatever it changes.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from elastisim_py.features.accelerators.analysis.law import JobTimes, drain_bounds
from elastisim_py.features.accelerators.analysis.series import Labels, Run, Series
from elastisim_py.features.accelerators.model import JOBS, AcceleratorMode
from elastisim_py.formats.summary import SUMMARY_NAME, Summary, read_summary
from elastisim_py.formats.sweeps.folder import Entry, describe, read_index
from elastisim_py.formats.table_reader import read_result_table
from elastisim_py.model.errors import InputError
from elastisim_py.model.tables import JOB_DETAILS

_KIND = re.compile(r"(.+)-[0-9]+")  # a job's name, such as physics-12
_JOB_COLUMNS = ["Startup time", "Service time", "Classical time", "Held time"]


class _Sample(NamedTuple):
    """One run. Only those with one accelerator have `jobs`, and the `nodes` of each kind of job."""

    labels: Labels
    seed: int | None
    count_: int
    mode: AcceleratorMode
    run: Run
    jobs: list[JobTimes]
    nodes: Counter[str]


def swept_series(folder: Path, note: Callable[[str], None]) -> list[Series]:
    index = read_index(folder)
    done = [entry for entry in index.runs if entry.result.status == "done"]
    samples = [sample for entry in done if (sample := _read_run(folder, entry, note))]
    if not samples:
        raise InputError(f"{folder}: none of its finished runs has a job that uses an accelerator")
    if left_out := len(index.runs) - len(samples):
        note(f"{left_out:,} run(s) are left out: they failed, are missing, or use no accelerator")

    counting = _keys_that_change(index.axes, [(s.labels, s.count_) for s in samples])
    grouped: defaultdict[Hashable, list[_Sample]] = defaultdict(list)
    for sample in samples:
        grouped[_key(sample.labels, counting)].append(sample)
    found = [_series_of(group, counting, folder, note) for group in grouped.values()]
    axes = [axis for axis in index.axes if counting.isdisjoint(axis)]
    _find_baselines([series for series, _ in found], axes)
    _find_parts(found, axes)

    fitted = []
    for series, _ in found:
        if series.parts or series.measured_gamma is not None:
            fitted.append(series)
        else:
            note(f"{describe(series.labels)} is left out: it lacks one or two accelerators")
    if not fitted:
        raise InputError(
            f"{folder}: gamma needs runs with one and with two accelerators; "
            "vary `settings.num_accelerators: [1, 2]`"
        )
    return fitted


def _read_run(sweep: Path, entry: Entry, note: Callable[[str], None]) -> _Sample | None:
    folder = sweep / entry.result.folder
    summary = read_summary(folder / SUMMARY_NAME)
    metrics = summary["metrics"]
    if not (metrics.get("accelerators") and metrics["makespan"]):
        return None
    if metrics["completed"] < metrics["jobs"]:
        note("some jobs were killed or rejected, so not all drain times cover the same work")
    count, mode = metrics["accelerators"], AcceleratorMode(summary["settings"]["accelerator_mode"])
    jobs = _read_jobs(folder, summary, note)
    bounds = drain_bounds(jobs, count, mode) if jobs else None
    run = Run(metrics["makespan"], metrics["cumulative_accelerator_utilization"], bounds)
    nodes = Counter[str]()
    if count == 1:
        for name, size in _rows(folder, summary, JOB_DETAILS.name, ["Name", "Nodes"], note):
            nodes[match[1] if (match := _KIND.fullmatch(name)) else ""] += size
    return _Sample(entry.labels, entry.seed, count, mode, run, jobs if count == 1 else [], nodes)


def _read_jobs(folder: Path, summary: Summary, note: Callable[[str], None]) -> list[JobTimes]:
    """A job that uses no accelerator is all start-up."""
    rows = _rows(folder, summary, JOBS.name, ["Job", *_JOB_COLUMNS], note)
    jobs = {job: JobTimes(*times) for job, *times in rows}
    if 0 < len(jobs) < summary["metrics"]["jobs"]:
        for job, run_time in _rows(folder, summary, "job_statistics", ["ID", "Makespan"], note):
            if run_time > 0:
                jobs.setdefault(job, JobTimes(run_time, 0.0, 0.0, 0.0))
    return list(jobs.values())


def _rows(
    folder: Path, summary: Summary, table: str, columns: list[str], note: Callable[[str], None]
) -> Iterator[tuple[Any, ...]]:
    path = folder / summary["tables"].get(table, "")
    if not path.is_file():
        note(f"the sweep did not keep the table {table}, which bounds or mixes need")
        return iter(())
    frame = read_result_table(table, path)
    return zip(*(frame[column].tolist() for column in columns), strict=True)


def _series_of(
    samples: list[_Sample], counting: set[str], folder: Path, note: Callable[[str], None]
) -> tuple[Series, Counter[str]]:
    """Only seeds that have a run at each count take part, so that all means are of one workload."""
    by_count: defaultdict[int, dict[int | None, _Sample]] = defaultdict(dict)
    for sample in samples:
        twin = by_count[sample.count_].setdefault(sample.seed, sample)
        if twin is not sample or sample.mode is not samples[0].mode:
            raise InputError(
                f"{folder}: {', '.join(sorted(counting))} changes more than the count of "
                "accelerators; give the count an axis of its own, settings.num_accelerators"
            )
    first, *others = by_count.values()
    seeds = [seed for seed in first if all(seed in other for other in others)]
    if len(seeds) * len(by_count) < len(samples):
        note("a seed that lacks a run at some count is left out of its whole series")
    runs = {n: [by_count[n][seed].run for seed in seeds] for n in sorted(by_count) if seeds}
    with_one = [by_count[1][seed] for seed in seeds if 1 in runs]
    series = Series(
        runs=runs,
        mode=samples[0].mode,
        labels=dict(_key(samples[0].labels, counting)),
        jobs=[sample.jobs for sample in with_one if sample.jobs],
    )
    return series, sum((sample.nodes for sample in with_one), Counter[str]())


def _find_baselines(found: list[Series], axes: list[list[str]]) -> None:
    sharing = _keys_that_change(axes, [(series.labels, series.mode) for series in found])
    exclusive = {
        _key(series.labels, sharing): series.mean_time(1)
        for series in reversed(found)
        if series.mode is AcceleratorMode.EXCLUSIVE
    }
    for series in found:
        series.family = dict(key := _key(series.labels, sharing))
        series.baseline = exclusive.get(key)


def _find_parts(found: list[tuple[Series, Counter[str]]], axes: list[list[str]]) -> None:
    """A mix's parts are the series of one kind of job each that are like it in all else."""
    known = [(series, nodes) for series, nodes in found if nodes and "" not in nodes]
    mixing = _keys_that_change(axes, [(s.labels, frozenset(nodes)) for s, nodes in known])
    pure = {
        (_key(series.labels, mixing), *nodes): gamma
        for series, nodes in known
        if len(nodes) == 1 and (gamma := series.measured_gamma) is not None
    }
    for series, nodes in known:
        keys = {kind: (_key(series.labels, mixing), kind) for kind in nodes}
        if len(nodes) > 1 and all(key in pure for key in keys.values()):
            series.parts = [(nodes[kind] / nodes.total(), pure[key]) for kind, key in keys.items()]


def _keys_that_change(axes: list[list[str]], cases: list[tuple[Labels, Hashable]]) -> set[str]:
    """The keys of the axes along which a value changes. A case is its labels and that value."""
    keys: set[str] = set()
    for axis in axes:
        seen: dict[Hashable, Hashable] = {}
        if any(seen.setdefault(_key(labels, axis), value) != value for labels, value in cases):
            keys.update(axis)
    return keys


def _key(labels: Labels, without: Container[str]) -> tuple[tuple[str, Any], ...]:
    return tuple((key, label) for key, label in labels.items() if key not in without)
