"""The rows of `task_times`, in the order of time, whether a task ran by itself or inside a fold."""

from __future__ import annotations

from heapq import heappop, heappush
from itertools import count

from elastisim_py.model.nodes import NodeList
from elastisim_py.model.records import Sink
from elastisim_py.resources.folding import Fold, TaskEnd


class _FoldRows:
    """`next` is the first row of a fold that is not yet written. `entry` queues it."""

    def __init__(self, fold: Fold, job: int, nodes: NodeList) -> None:
        self.job = job
        self.nodes = nodes
        self.clock = fold.clock
        self.entry = -1
        self._fold = fold
        self._ends = fold.repeat.task_ends()
        self._upcoming = next(self._ends, None)

    @property
    def next(self) -> TaskEnd | None:
        # The fold may have been shortened since we looked ahead.
        if self._upcoming and self._upcoming[0] < self._fold.repeat.count:
            return self._upcoming[1]
        return None

    def step(self) -> None:
        self._upcoming = next(self._ends, None)


class TaskLog:
    """Merges the rows of all jobs."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._open: dict[Fold, _FoldRows] = {}
        self._due: list[tuple[float, int, _FoldRows]] = []
        self._sequence = count()
        self._latest = 0.0

    def write(self, now: float, job: int, nodes: NodeList, name: str, duration: float) -> None:
        self.catch_up(now)
        self._emit(now, job, nodes, name, duration)

    def follow(self, fold: Fold, job: int, nodes: NodeList) -> None:
        self._open[fold] = _FoldRows(fold, job, nodes)
        self._queue(self._open[fold])

    def close(self, fold: Fold, now: float, until: float) -> None:
        self.pause(fold, now, until)
        self._open.pop(fold, None)

    def pause(self, fold: Fold, now: float, until: float) -> None:
        """Writes the fold's rows up to `until` by its clock, and no more until `resume`.

        Those that rounding puts after `now` end now.
        """
        if (rows := self._open.get(fold)) and not fold.clock.is_paused:
            self.catch_up(now)
            while (end := rows.next) and end.offset <= until:
                self._emit(now, rows.job, rows.nodes, end.name, end.duration)
                rows.step()
            rows.entry = -1

    def resume(self, fold: Fold) -> None:
        if rows := self._open.get(fold):
            self._queue(rows)

    def catch_up(self, now: float) -> None:
        while self._due and self._due[0][0] <= now:
            time, entry, rows = heappop(self._due)
            if entry == rows.entry and (end := rows.next):
                self._emit(time, rows.job, rows.nodes, end.name, end.duration)
                rows.step()
                self._queue(rows)

    def _emit(self, time: float, job: int, nodes: NodeList, name: str, duration: float) -> None:
        self._latest = max(self._latest, time)  # sums in another order can round a hair lower
        self._sink.task_ended(self._latest, job, nodes, name, duration)

    def _queue(self, rows: _FoldRows) -> None:
        if end := rows.next:
            rows.entry = next(self._sequence)
            heappush(self._due, (rows.clock.kernel_time(end.offset), rows.entry, rows))
