"""Places jobs whose nodes are unknown on lanes, so that a log can be drawn like a run."""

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
