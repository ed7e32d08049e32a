"""Which nodes each job held, and when, from `attempts` or from `node_utilization`.

The latter has a row for each node that a job takes or leaves, which can be tens of millions. So it
is read in pieces, and neighbours that are taken and left together become one interval at once.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from elastisim_py.formats.summary import Summary
from elastisim_py.formats.table_reader import read_result_table, table_pieces
from elastisim_py.formats.tables import cell_text
from elastisim_py.model.errors import InputError
from elastisim_py.model.host_names import names_in, natural_key, spans_in
from elastisim_py.model.nodes import Span

Array = np.ndarray[Any, Any]

_COLUMNS = {"Time": float, "Node": str, "Running jobs": str}
_NOBODY = -1
_JOBS_IN_PIECE = 4000
_ONE_SERIES = re.compile(r"([^\[\],]*\[)([^\]]*)(\][^,]*)")  # such as node[0-3,8]


class NodeIntervals(NamedTuple):
    """Where the jobs of a run were. `names` has the nodes in natural order: n2 before n10.

    A row of `jobs` says that `job` held `count` nodes, from number `first` on, from `start` to
    `end`; the rows are sorted by job. `busy` has `start`, `end` and `size`, and counts a shared
    node once.
    """

    names: list[str]
    jobs: pd.DataFrame
    busy: pd.DataFrame


def intervals_of_attempts(path: Path, summary: Summary) -> NodeIntervals:
    """From the table `attempts`. A node that a job keeps through a resize has one interval."""
    names = node_names(summary, path)
    attempts = read_attempts(path)
    read = node_list_reader(names, path)
    # Fragmented allocations make millions of ranges, so only some jobs' are in memory at once.
    parts = [joined_stays(ranges_of(rows, read), len(names)) for rows in _in_pieces(attempts)]
    jobs = pd.concat(parts, ignore_index=True)
    if summary["settings"].get("allow_oversubscription") or "resources" in summary:
        return NodeIntervals(names, jobs, _busy(_joined_in_time(_cut_alike(jobs.assign(job=0)))))
    return NodeIntervals(names, jobs, _busy(jobs))


def read_attempts(path: Path) -> pd.DataFrame:
    """An attempt that a failed run left open ends at the latest time in the table."""
    attempts = read_result_table("attempts", path)
    is_open = ~(attempts["End"] >= attempts["Start"])
    attempts.loc[is_open, "End"] = attempts[["Start", "End"]].max().max()
    return attempts


def _in_pieces(attempts: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """In the order of the jobs. A job's rows stay together, and there is at least one piece."""
    order = np.argsort(attempts["Job"].to_numpy(), kind="stable")
    firsts = np.flatnonzero(_changes(attempts["Job"].to_numpy()[order]))
    for rows in np.split(order, firsts[_JOBS_IN_PIECE::_JOBS_IN_PIECE]):
        yield attempts.iloc[rows]


def joined_stays(spans: pd.DataFrame, nodes: int) -> pd.DataFrame:
    """Joins the ranges that a job keeps from one attempt to the next."""
    # Each job's nodes get numbers of their own, so that only its own attempts cut its ranges.
    offset = pd.factorize(spans["job"])[0] * (nodes + 1)
    stays = _joined_in_time(_cut_alike(spans.assign(first=spans["first"] + offset)))
    stays["first"] %= nodes + 1
    return _by_job(stays)


def node_names(summary: Summary, path: Path) -> list[str]:
    """All the nodes of a run, in natural order."""
    text = str(summary["node_names"])
    try:
        count = sum(stop for _, stop in spans_in(text, defaultdict(int)))
    except ValueError:
        count = -1
    if count != summary["nodes"]:
        raise InputError(
            f"{path}: node_names in its summary is no list of {summary['nodes']} nodes"
        )
    return names_in(text)


def node_list_reader(names: list[str], path: Path) -> Callable[[str], list[Span]]:
    """Whole lists seldom recur, but their single ranges do, so those are remembered."""
    numbers = {name: number for number, name in enumerate(names)}

    @lru_cache(1 << 16)
    def checked(text: str) -> list[Span]:
        found = spans_in(text, numbers)
        if not found or not all(first < stop <= len(names) for first, stop in found):
            raise ValueError
        return found

    def read(text: str) -> list[Span]:
        try:
            if match := _ONE_SERIES.fullmatch(text):
                before, ranges, after = match.groups()
                return [checked(f"{before}{part}{after}")[0] for part in ranges.split(",")]
            return checked(text)
        except (KeyError, ValueError):
            problem = f"{path}: Node list: {text[:40]!r} is no list of this run's nodes"
            raise InputError(problem) from None

    return read


def ranges_of(attempts: pd.DataFrame, read: Callable[[str], list[Span]]) -> pd.DataFrame:
    """A row for each range of nodes in each attempt."""
    lists = [read(text) for text in attempts["Node list"].tolist()]
    row = np.repeat(np.arange(len(lists)), np.fromiter(map(len, lists), np.int64))
    edges = np.fromiter(chain.from_iterable(chain.from_iterable(lists)), np.int64)
    first, stop = edges[0::2], edges[1::2]
    job, start, end = (attempts[column].to_numpy()[row] for column in ("Job", "Start", "End"))
    columns = {"job": job, "start": start, "end": end, "first": first, "count": stop - first}
    return pd.DataFrame(columns, copy=False)


def read_node_intervals(path: Path) -> NodeIntervals:
    """From `node_utilization`. What is still held after a failed run ends at its last row."""
    reader = _Reader(path)
    pieces = [reader.take(batch) for batch in table_pieces(path, "node_utilization", _COLUMNS)]
    spans = pd.concat([*pieces, reader.still_held()], ignore_index=True)
    del pieces
    busy = _busy(spans)
    if reader.groups:
        spans = _without_groups(spans, reader.groups)
    names = [cell_text(name) for name in reader.names.to_pylist()]
    order = sorted(range(len(names)), key=lambda node: natural_key(names[node]))
    jobs = _by_job(_renumbered(spans, np.argsort(order)))
    return NodeIntervals([names[node] for node in order], jobs, busy)


class _Reader:
    """A node's holder is a job's id, `_NOBODY`, or below that the number of one of the `groups`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.names = pa.array([], pa.large_string())
        self.groups: dict[tuple[int, ...], int] = {}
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
        return self.groups.setdefault(jobs, _NOBODY - 1 - len(self.groups))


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


def _busy(spans: pd.DataFrame) -> pd.DataFrame:
    return spans[["start", "end", "count"]].rename(columns={"count": "size"})


def each_between(firsts: Array, stops: Array) -> tuple[Array, Array]:
    """All the numbers in some ranges: the index of each one's range, and the number itself."""
    counts = stops - firsts
    index = np.repeat(np.arange(len(counts)), counts)
    return index, np.arange(len(index)) + (stops - counts.cumsum())[index]


def cut_ranges(spans: pd.DataFrame, cuts: Array) -> pd.DataFrame:
    """Splits the ranges of nodes before each of `cuts`, which rise and enclose all ranges."""
    first, stop = spans["first"].to_numpy(), (spans["first"] + spans["count"]).to_numpy()
    low = np.searchsorted(cuts, first, side="right") - 1
    row, part = each_between(low, np.searchsorted(cuts, stop))
    first, stop = np.maximum(first[row], cuts[part]), np.minimum(stop[row], cuts[part + 1])
    return spans.iloc[row].assign(first=first, count=stop - first)


def _cut_alike(spans: pd.DataFrame) -> pd.DataFrame:
    """Splits the ranges of nodes so that any two are either equal or apart."""
    edges = np.sort(np.concatenate([spans["first"], spans["first"] + spans["count"]]))
    return cut_ranges(spans, edges[_changes(edges)])


def _renumbered(spans: pd.DataFrame, new_numbers: Array) -> pd.DataFrame:
    breaks = np.flatnonzero(np.diff(new_numbers, prepend=-2) != 1)
    if len(breaks) <= 1:
        return spans
    parts = cut_ranges(spans, np.append(breaks, len(new_numbers)))
    return parts.assign(first=new_numbers[parts["first"]])


def _joined_in_time(spans: pd.DataFrame) -> pd.DataFrame:
    """Joins a job's rows on one range of nodes where their times touch or overlap."""
    spans = spans.sort_values(["job", "first", "start", "end"], ignore_index=True)
    until = spans.groupby(["job", "first"])["end"].cummax()
    begins = _changes(spans["job"].to_numpy(), spans["first"].to_numpy())
    begins |= (spans["start"] > until.shift()).to_numpy()
    return spans[begins].assign(end=until.to_numpy()[np.roll(begins, -1)])


def _by_job(spans: pd.DataFrame) -> pd.DataFrame:
    order = np.lexsort([spans[key] for key in ("first", "end", "start", "job")])
    job, start, end, first, count = (spans[column].to_numpy()[order] for column in spans)
    # Rank order, or the end of a piece of the file, may have kept neighbours apart.
    heads = np.flatnonzero(_changes(job, start, end, first - (count.cumsum() - count)))
    columns = {"job": job, "start": start, "end": end, "first": first}
    joined = {name: column[heads] for name, column in columns.items()}
    return pd.DataFrame(joined | {"count": np.add.reduceat(count, heads)}, copy=False)


def _without_groups(spans: pd.DataFrame, groups: dict[tuple[int, ...], int]) -> pd.DataFrame:
    """Gives each job of a group its own rows, which go on when others come and go."""
    members = pd.DataFrame(
        [(group, job) for jobs, group in groups.items() for job in jobs], columns=["job", "member"]
    )
    shares = spans.merge(members, on="job").assign(job=lambda rows: rows["member"])
    has_shared = spans["job"].isin(members["member"])
    rows = pd.concat([shares[spans.columns], spans[has_shared]], ignore_index=True)
    whole = _joined_in_time(_cut_alike(rows))
    return pd.concat([spans[(spans["job"] >= 0) & ~has_shared], whole], ignore_index=True)
