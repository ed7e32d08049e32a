"""Rows that belong to one job: repeats, attempts, its sizes in turn, and its components."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np

from elastisim_py.formats.logs.reading import Reading
from elastisim_py.formats.logs.rows import Array, Rows, filled, groups_of, is_known
from elastisim_py.formats.logs.tally import Tally

_REQUEUED = ("requeued", "node_fail", "preempted", "boot_fail")
_COMPONENT = re.compile(r"(\d+)\+\d+")


def sort_out_attempts(jobs: Rows, reading: Reading) -> Rows:
    """Skips repeats, and sets `depends_on`, `job_line` and `offset` for the other kinds."""
    if not (reading.dialect.is_accounting or "part" in jobs):
        return jobs
    for name in {"cluster", "depends_on"} - jobs.columns.keys():
        jobs.fill(name, "")
    groups = groups_of(jobs["id"])
    shared = np.flatnonzero(np.bincount(groups)[groups] > 1)
    shared = shared[[own != "" and not own.endswith("+") for own in jobs["id"][shared]]]
    groups[shared] += len(jobs) * groups_of(jobs["cluster"][shared])
    keys = np.array([column[shared] for column in (groups, jobs["submit"], jobs["wait"])])
    keys[2] = filled(keys[2], -1)
    order = np.lexsort([jobs["run_time"][shared], *keys[::-1]])
    # Overlapping dumps repeat a row. The one with the longest run time is from the latest dump.
    is_repeat = np.zeros(len(shared), bool)
    if reading.dialect.is_accounting:
        is_repeat[:-1] = (np.diff(keys[:, order]) == 0).all(axis=0)
        is_repeat &= ~_resizes_into_next(jobs, shared[order])
    repeats, kept = shared[order[is_repeat]], shared[order[~is_repeat]]
    is_same_job = groups[kept[:-1]] == groups[kept[1:]]
    before, after = kept[:-1][is_same_job], kept[1:][is_same_job]
    is_resized = jobs["part"][after] > 0 if "part" in jobs else jobs["status"][before] == "resizing"
    _follow_on(jobs, after[np.isin(jobs["status"][before], _REQUEUED)], reading.tally)
    _join_components(jobs, np.concatenate([repeats, after[is_resized]]))
    _join_sizes(jobs, before[is_resized], after[is_resized])
    is_skipped = np.zeros(len(jobs), bool)
    is_skipped[repeats] = True
    return reading.tally.skip(jobs, is_skipped, "another row repeats it")


def _resizes_into_next(jobs: Rows, rows: Array) -> Array:
    """Both rows of a resized job may have its first submit and start, and yet be no repeats."""
    status, run_time = jobs["status"][rows], jobs["run_time"][rows]
    differs = np.zeros(len(rows), bool)
    differs[:-1] = (run_time[:-1] != run_time[1:]) | (status[:-1] != status[1:])
    return np.asarray((status == "resizing") & differs)


def _follow_on(jobs: Rows, attempts: Array, tally: Tally) -> None:
    """Each attempt of a requeued job held nodes, and so is kept."""
    if len(attempts):
        tally.repair(jobs, attempts, "requeued: this attempt is a job that follows the one before")
        depends_on = jobs["depends_on"].copy()
        depends_on[attempts] += " " + jobs["id"][attempts]
        jobs["depends_on"] = depends_on


def _join_components(jobs: Rows, passed_over: Array) -> None:
    """The components `7+0` and `7+1` of a heterogeneous job start together, in each attempt."""
    ids = jobs["id"]
    components = [row for row, own in enumerate(ids.tolist()) if "+" in own]
    components = sorted(set(components) - set(passed_over.tolist()), key=jobs["submit"].item)
    attempts: Counter[tuple[str, str]] = Counter()
    first_lines: dict[tuple[str, str, int], int] = {}
    for row in components:
        if match := _COMPONENT.fullmatch(ids[row]):
            _add_part_columns(jobs)
            cluster = jobs["cluster"][row]
            attempts[cluster, ids[row]] += 1
            job = cluster, match[1], attempts[cluster, ids[row]]
            jobs["job_line"][row] = first_lines.setdefault(job, jobs.lines[row])


def _join_sizes(jobs: Rows, before: Array, after: Array) -> None:
    """A later row of a resized job may have the start and the run time of the whole job."""
    if not len(after):
        return
    _add_part_columns(jobs)
    for name in ("submit", "wait", "run_time", "suspended"):
        jobs[name] = jobs[name].copy()
    ends = jobs["submit"] + jobs["wait"] + jobs["run_time"] + jobs["suspended"]
    for earlier, row in zip(before.tolist(), after.tolist(), strict=True):
        if is_known(ends[[earlier, row]]).all():
            length = max(0.0, ends[row] - ends[earlier])
            run_time = min(jobs["run_time"][row], length)
            jobs["submit"][row], jobs["wait"][row] = ends[earlier], 0.0
            jobs["run_time"][row], jobs["suspended"][row] = run_time, length - run_time
        jobs["job_line"][earlier] = jobs["job_line"][earlier] or jobs.lines[earlier]
        jobs["job_line"][row] = jobs["job_line"][earlier]
        jobs["offset"][row] = jobs["offset"][earlier] + jobs["run_time"][earlier]


def _add_part_columns(jobs: Rows) -> None:
    if "job_line" not in jobs:
        jobs["job_line"], jobs["offset"] = np.zeros(len(jobs), "int64"), np.zeros(len(jobs))
