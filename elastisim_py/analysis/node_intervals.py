"""Which nodes each job held, and when, from `node_utilization`.

That table has a row for each node that a job takes or leaves, which can be tens of millions. So it
is read in pieces, and neighbours that are taken and left together become one interval at once.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from elastisim_py.analysis.table_pieces import table_pieces
from elastisim_py.formats.tables import cell_text
from elastisim_py.model.errors import InputError

Array = np.ndarray[Any, Any]

_COLUMNS = {"Time": float, "Node": str, "Running jobs": str}
_NOBODY = -1


class NodeIntervals(NamedTuple):
    """`names` has the nodes in the platform's order.

    A row of `jobs` says that `job` held `count` nodes, from number `first` on, from `start` to
    `end`; the rows are sorted by job. `busy` has `start`, `end` and `size`, and counts a shared
    node once.
    """

    names: list[str]
    jobs: pd.DataFrame
    busy: pd.DataFrame


def read_node_intervals(path: Path) -> NodeIntervals:
    """What is still held at the table's end, as after a failed run, ends at its last row."""
    reader = _Reader(path)
    pieces = [reader.take(batch) for batch in table_pieces(path, "node_utilization", _COLUMNS)]
    spans = pd.concat([*pieces, reader.still_held()], ignore_index=True)
    del pieces
    busy = spans[["start", "end", "count"]].rename(columns={"count": "size"})
    jobs = _by_job(spans, reader.teams)
    return NodeIntervals([cell_text(name) for name in reader.names.to_pylist()], jobs, busy)


class _Reader:
    """A node's holder is a job's id, `_NOBODY`, or below that the number of one of the `teams`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.names = pa.array([], pa.large_string())
        self.teams: dict[tuple[int, ...], int] = {}
        self._holder = np.empty(0, np.int64)
        self._since = np.empty(0)
        self._latest = 0.0

    def take(self, batch: pa.RecordBatch) -> pd.DataFrame:
        """The spans that these rows end."""
        time, node = batch["Time"].to_numpy(), self._numbers(batch["Node"])
        running = batch["Running jobs"].dictionary_encode()
        holders = np.array([self._holder_of(text) for text in running.dictionary.to_pylist()])
        holder = holders[running.indices.to_numpy()]
        self._latest = max(self._latest, time.max())

        # Each row ends what the row before it on the same node began.
        order = np.argsort(node, kind="stable")
        was, since = np.empty_like(holder), np.empty_like(time)
        was[order[1:]], since[order[1:]] = holder[order[:-1]], time[order[:-1]]
        is_first = _changes(node[order])
        firsts, lasts = order[is_first], order[np.roll(is_first, -1)]
        was[firsts], since[firsts] = self._holder[node[firsts]], self._since[node[firsts]]
        self._holder[node[lasts]], self._since[node[lasts]] = holder[lasts], time[lasts]
        ends = was != _NOBODY
        return _joined(was[ends], since[ends], time[ends], node[ends])

    def still_held(self) -> pd.DataFrame:
        node = np.flatnonzero(self._holder != _NOBODY)
        return _joined(
            self._holder[node], self._since[node], np.full(len(node), self._latest), node
        )

    def _numbers(self, names: pa.Array) -> Array:
        numbers = pyarrow.compute.index_in(names, self.names)
        if numbers.null_count:
            new = names.filter(numbers.is_null()).unique()
            self.names = pa.concat_arrays([self.names, new])
            self._holder = np.append(self._holder, np.full(len(new), _NOBODY))
            self._since = np.append(self._since, np.zeros(len(new)))
            numbers = pyarrow.compute.index_in(names, self.names)
        return np.asarray(numbers)

    def _holder_of(self, text: str) -> int:
        if text.lower() in ("none", ""):
            return _NOBODY
        ids = text.split(";")
        if not all(job.isdecimal() and len(job) < 19 for job in ids):
            raise InputError(f"{self._path}: expected job ids or 'none', found {text[:40]!r}")
        jobs = tuple(sorted(set(map(int, ids))))
        if len(jobs) == 1:
            return jobs[0]
        return self.teams.setdefault(jobs, _NOBODY - 1 - len(self.teams))


def _changes(*columns: Array) -> Array:
    """Whether each row differs from the one before it."""
    differs: Array = np.arange(len(columns[0])) == 0
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return differs


def _joined(job: Array, start: Array, end: Array, node: Array) -> pd.DataFrame:
    """One row for each run of rows that differ only in a node that counts up."""
    heads = np.flatnonzero(_changes(job, start, end, node - np.arange(len(node))))
    counts = np.diff(heads, append=len(node))
    times = {"job": job[heads], "start": start[heads], "end": end[heads]}
    return pd.DataFrame(
        times | {"first": node[heads].astype(np.int32), "count": counts.astype(np.int32)}
    )


def _by_job(spans: pd.DataFrame, teams: dict[tuple[int, ...], int]) -> pd.DataFrame:
    if teams:
        spans = _without_teams(spans, teams)
    order = np.lexsort([spans[key] for key in ("first", "end", "start", "job")])
    job, start, end, first, count = (spans[column].to_numpy()[order] for column in spans)
    # Rank order, or the end of a piece of the file, may have kept neighbours apart.
    heads = np.flatnonzero(_changes(job, start, end, first - (count.cumsum() - count)))
    columns = {"job": job, "start": start, "end": end, "first": first}
    joined = {name: column[heads] for name, column in columns.items()}
    return pd.DataFrame(joined | {"count": np.add.reduceat(count, heads)}, copy=False)


def _without_teams(spans: pd.DataFrame, teams: dict[tuple[int, ...], int]) -> pd.DataFrame:
    """Gives each job of a team its own rows, which go on when others come and go."""
    members = pd.DataFrame(
        [(team, job) for jobs, team in teams.items() for job in jobs], columns=["job", "member"]
    )
    shares = spans.merge(members, on="job").assign(job=lambda rows: rows["member"])
    has_shared = spans["job"].isin(members["member"])
    rows = pd.concat([shares[spans.columns], spans[has_shared]], ignore_index=True)
    rows = rows.loc[rows.index.repeat(rows["count"])]
    rows = rows.assign(first=rows["first"] + rows.groupby(level=0).cumcount(), count=1)
    rows = rows.sort_values(["job", "first", "start", "end"], ignore_index=True)
    begins = _changes(rows["job"].to_numpy(), rows["first"].to_numpy())
    begins |= (rows["start"] != rows["end"].shift()).to_numpy()
    whole = rows[begins].assign(end=rows["end"].to_numpy()[np.roll(begins, -1)])
    return pd.concat([spans[(spans["job"] >= 0) & ~has_shared], whole], ignore_index=True)
