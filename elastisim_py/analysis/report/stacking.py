"""Places jobs above each other: those of a log on lanes, and those of a node within its lane."""

from __future__ import annotations

import math
from bisect import bisect_left
from heapq import heappop, heappush

import pandas as pd

_Range = tuple[int, int]


def stacked(jobs: pd.DataFrame, capacity: float | None) -> pd.DataFrame:
    """Rows like `NodeIntervals.jobs`. Lanes are added where the log overfills the machine."""
    ran = jobs.dropna(subset=["start", "end", "size"]).sort_values(["start", "end"])
    lanes = _Lanes(int(capacity or 0))
    running: list[tuple[float, list[_Range]]] = []
    rows = []
    for job, start, end, size in zip(
        *(ran[k] for k in ("id", "start", "end", "size")), strict=True
    ):
        while running and running[0][0] <= start:
            for taken in heappop(running)[1]:
                lanes.free(*taken)
        ranges = lanes.take(math.ceil(size))
        heappush(running, (end, ranges))
        rows += [(job, start, end, first, count) for first, count in ranges]
    held = pd.DataFrame(rows, columns=["job", "start", "end", "first", "count"])
    return held.astype({"job": "int64", "first": "int64", "count": "int64"})


def side_by_side(stays: pd.DataFrame) -> pd.DataFrame:
    """From `Shares.stays`. A job that has a part of a node gets that part of the node's lane.

    Where no gap is wide enough, it has several rows.
    """
    columns = ["job", "start", "end", "first", "count"]
    is_whole = stays["part"] >= stays["whole"]
    parts = stays[~is_whole].reset_index(drop=True)
    parts = parts.loc[parts.index.repeat(parts["count"])]
    parts = parts.assign(first=parts["first"] + parts.groupby(level=0).cumcount().to_numpy())
    parts = parts.sort_values(["first", "start", "end"], kind="stable")
    rows = []
    lanes, latest = _Lanes(0), -1
    running: list[tuple[float, list[_Range]]] = []
    keys = ("job", "start", "end", "first", "part", "whole")
    for job, start, end, node, part, whole in zip(*(parts[k].tolist() for k in keys), strict=True):
        if node != latest:
            lanes, latest, running = _Lanes(whole), node, []
        while running and running[0][0] <= start:
            for taken in heappop(running)[1]:
                lanes.free(*taken)
        ranges = lanes.take(part)
        heappush(running, (end, ranges))
        for low, height in ranges:
            bottom = min(low, whole - height)  # on an oversubscribed node, jobs overlap
            rows.append((job, start, end, node + bottom / whole, height / whole))
    placed = pd.DataFrame(rows, columns=columns, dtype=float)
    held = pd.concat([stays.loc[is_whole, columns], placed]).astype({"job": "int64"})
    return held.sort_values("job", kind="stable", ignore_index=True)


class _Lanes:
    """The free lanes, as sorted ranges of (first, count)."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._free = [(0, count)] if count else []

    def take(self, wanted: int) -> list[_Range]:
        """The lowest gap that is wide enough, or else as few as possible."""
        taken = []
        while wanted > 0 and self._free:
            counts = [count for _, count in self._free]
            least = min(wanted, max(counts))
            index = next(index for index, count in enumerate(counts) if count >= least)
            first, count = self._free.pop(index)
            if count > least:
                self._free.insert(index, (first + least, count - least))
            taken.append((first, least))
            wanted -= least
        if wanted > 0:
            taken.append((self._count, wanted))
            self._count += wanted
        return taken

    def free(self, first: int, count: int) -> None:
        index = bisect_left(self._free, (first, 0))
        if index < len(self._free) and self._free[index][0] == first + count:
            count += self._free.pop(index)[1]
        if index and sum(self._free[index - 1]) == first:
            index -= 1
            first, below = self._free.pop(index)
            count += below
        self._free.insert(index, (first, count))
