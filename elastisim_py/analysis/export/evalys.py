"""Jobs as the CSV that Batsim writes, and that evalys reads with `JobSet.from_csv`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import pandas as pd

from elastisim_py.analysis.job_table import JobTable
from elastisim_py.formats.tables import UNKNOWN, text_cell
from elastisim_py.model.errors import InputError
from elastisim_py.model.text import number_text

_HEADER = (
    "job_id,workload_name,submission_time,requested_number_of_resources,requested_time,success,"
    "starting_time,execution_time,finish_time,waiting_time,turnaround_time,stretch,"
    "allocated_resources,part\n"
)
_COLUMNS = ["id", "submit", "start", "end", "requested_size", "limit", "status", "interrupted_time"]


class _Block(NamedTuple):
    """A job holds `nodes` neighbours, from number `first` on."""

    start: float
    end: float
    first: int
    nodes: int


def as_evalys(table: JobTable) -> tuple[Iterator[str], list[str]]:
    """The lines, and notes for the user."""
    if table.node_intervals is None:
        raise InputError(
            f"{table.label}: evalys needs each job's nodes, which only a run's table attempts "
            "or node_utilization has"
        )
    held: dict[int, list[_Block]] = defaultdict(list)
    blocks = table.node_intervals.jobs[["job", "start", "end", "first", "count"]]
    for job, *block in blocks.itertuples(index=False, name=None):
        held[job].append(_Block(*block))
    jobs = table.jobs.dropna(subset="start")
    if not (has_nodes := jobs["id"].isin(blocks["job"])).all():
        job = jobs["id"][~has_nodes].iloc[0]
        raise InputError(f"{table.label}: job {job} ran, but the run has no node of it")
    if jobs.empty:
        raise InputError(f"{table.label}: no job started, and evalys cannot read an empty table")
    counts = {
        "jobs that never started are left out": len(table.jobs) - len(jobs),
        "resized jobs have a row for each set of nodes": int((jobs["resizes"] > 0).sum()),
        "interrupted jobs have a row for each stay": int((jobs["interrupted_time"] > 0).sum()),
    }
    notes = [f"{text}: {count:,} of them" for text, count in counts.items() if count]
    if table.shares and table.shares.has_sharing:
        notes.append(
            "jobs shared nodes, but each has whole ones here; evalys draws them over each other, "
            "and its load is too high"
        )
    return chain([_HEADER], _rows(jobs, held, text_cell(table.label))), notes


def _rows(jobs: pd.DataFrame, held: dict[int, list[_Block]], workload: str) -> Iterator[str]:
    for row in jobs[_COLUMNS].itertuples(index=False, name=None):
        job, queued, start, end, requested, limit, status, interrupted_time = row
        times, allocations = _allocations(held[job])
        if interrupted_time != 0:  # it need not have had nodes from its start, or until its end
            start, end = times[0], max(block.end for block in allocations[-1])
        spans = zip(pairwise([start, *times[1:], end]), allocations, strict=True)
        stays = [(span, blocks) for span, blocks in spans if blocks]
        for part, ((since, until), blocks) in enumerate(stays):
            size = sum(block.nodes for block in blocks)
            asked = size if part or math.isnan(requested) else requested
            numbers = [
                *(
                    queued,
                    asked,
                    UNKNOWN if math.isnan(limit) else limit,
                    int(status == "completed"),
                ),
                *(since, until - since, until, since - queued, until - queued),
            ]
            stretch = number_text((until - queued) / (until - since)) if until > since else ""
            cells = ",".join(map(number_text, numbers))
            yield f"{job},{workload},{cells},{stretch},{_interval_set(blocks)},{part}\n"
            queued = until  # so evalys counts each wait once


def _allocations(blocks: list[_Block]) -> tuple[list[float], list[list[_Block]]]:
    """The times at which a job's set of nodes changes, and the set from each on, perhaps empty."""
    lasting = [block for block in blocks if block.end > block.start]
    if not lasting:
        return [blocks[0].start], [blocks]
    starting = defaultdict(list)
    for block in lasting:
        starting[block.start].append(block)
    times = sorted({*starting, *(block.end for block in lasting)})[:-1]
    allocations: list[list[_Block]] = [[]]
    for time in times:
        allocations.append([b for b in allocations[-1] if b.end > time] + starting[time])
    return times, allocations[1:]


def _interval_set(blocks: Iterable[_Block]) -> str:
    """Such as `0-3 7`."""
    runs: list[list[int]] = []
    for first, last in sorted((b.first, b.first + b.nodes - 1) for b in blocks):
        if runs and first <= runs[-1][1] + 1:
            runs[-1][1] = max(runs[-1][1], last)
        else:
            runs.append([first, last])
    return " ".join(f"{first}-{last}" if last > first else str(first) for first, last in runs)
