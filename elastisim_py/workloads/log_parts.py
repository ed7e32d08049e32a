"""Joins the rows of a resized or a heterogeneous job into one job."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from elastisim_py.formats.logs.rows import Array, Rows, is_known
from elastisim_py.formats.logs.tally import Tally
from elastisim_py.model.text import counted
from elastisim_py.workloads.replay import Stage

_CHANGED = (
    *("id", "original_id", "raw_id", "size", "run_time", "suspended", "limit", "gpus"),
    *("requested_cores", "eligible", "depends_on", "watts_per_node"),
)


def join_parts(
    jobs: Rows, tally: Tally, notes: list[str], *, has_partitions: bool, amounts: Sequence[str] = ()
) -> tuple[Rows, dict[int, list[Stage]]]:
    """A row for each job, with its greatest `size`, and by line the stages of resized jobs.

    One job cannot span partitions, so on a machine that has some, such components stay apart.
    `amounts` are further columns that grow with the size.
    """
    jobs["original_id"] = jobs["id"]
    by_job: dict[int, list[int]] = {}
    for row in np.flatnonzero(jobs["job_line"]).tolist():
        by_job.setdefault(jobs["job_line"][row], []).append(row)
    if not by_job:
        return jobs, {}
    for name in (*_CHANGED, *amounts):
        jobs[name] = jobs[name].copy()
    is_kept = np.ones(len(jobs), bool)
    stages, split = {}, 0
    for rows in (np.array(rows) for rows in by_job.values() if len(rows) > 1):
        if has_partitions and len(set(jobs["queue"][rows])) > 1:
            tally.repair(jobs, rows, "heterogeneous across partitions: each component starts alone")
            split += 1
            continue
        if len(set(jobs["id"][rows])) > 1:
            tally.repair(
                jobs, rows, "heterogeneous: the components are one job, and start together"
            )
        else:
            tally.repair(jobs, rows, "resized: the rows are one job that changes its size")
        is_kept[rows[1:]] = False
        if len(own := _join(jobs, rows, amounts)) > 1:
            stages[int(jobs.lines[rows[0]])] = own
    if split:
        notes.append(
            f"warning: the components of {counted(split, 'heterogeneous job')} lie in several "
            "partitions, and may start at different times"
        )
    return jobs.take(is_kept), stages


def _join(jobs: Rows, rows: Array, amounts: Sequence[str]) -> list[Stage]:
    """Makes the first of the rows stand for all."""
    first, begins = rows[0], jobs["offset"][rows]
    ends = begins + jobs["run_time"][rows]
    at_once = rows[begins == begins.min()]
    stages: list[Stage] = []
    for since, until in pairwise(sorted({*begins.tolist(), *ends.tolist()})):
        size = int(jobs["size"][rows][(begins <= since) & (since < ends)].sum())
        if stages and stages[-1].size == size:
            stages[-1] = Stage(size, stages[-1].seconds + until - since)
        elif size:
            stages.append(Stage(size, until - since))
    widest = max((stage.size for stage in stages), default=jobs["size"][at_once].sum())
    gpus_per_unit = np.nansum(jobs["gpus"][at_once]) / jobs["size"][at_once].sum()
    for name in amounts:
        jobs[name][first] = round(
            jobs[name][at_once].sum() * widest / jobs["size"][at_once].sum(), 9
        )
    jobs["watts_per_node"][first] = _mean_watts(jobs, rows)
    jobs["original_id"][first] = " ".join(dict.fromkeys(jobs["id"][rows]))
    jobs["raw_id"][first] = " ".join(map(_own_number, jobs["id"][rows], jobs["raw_id"][rows]))
    # What holds one component back holds all. A requeued one follows its own id.
    jobs["eligible"][first] = np.fmax.reduce(jobs["eligible"][at_once])
    whole_ids = {own: own.partition("+")[0] for own in jobs["id"][rows]}
    words = (whole_ids.get(word, word) for word in " ".join(jobs["depends_on"][at_once]).split())
    jobs["depends_on"][first] = " ".join(dict.fromkeys(words))
    jobs["id"][first] = whole_ids[jobs["id"][first]]
    jobs["size"][first], jobs["gpus"][first] = widest, round(gpus_per_unit * widest, 9)
    jobs["run_time"][first] = sum(stage.seconds for stage in stages)
    jobs["suspended"][first] = jobs["suspended"][rows].max()
    jobs["limit"][first] = np.fmax.reduce(jobs["limit"][rows])
    jobs["requested_cores"][first] = jobs["requested_cores"][at_once].sum()
    return stages


def _mean_watts(jobs: Rows, rows: Array) -> float:
    """One row of a resized job may have the joules of all, but a component has only its own."""
    watts, ids = jobs["watts_per_node"][rows], jobs["id"][rows]
    weights = jobs["size"][rows] * jobs["run_time"][rows]
    total = weights[np.isin(ids, ids[is_known(watts)])].sum()
    return float(np.nansum(watts * weights) / total) if total else np.nan


def _own_number(job_id: str, raw_id: str) -> str:
    """Slurm numbers the components of a job in a row, so `7+1` is also job 8."""
    job, _, offset = job_id.partition("+")
    if raw_id or not (job.isdecimal() and offset.isdecimal()):
        return raw_id
    return str(int(job) + int(offset))
