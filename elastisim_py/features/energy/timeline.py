"""The power of all nodes over time: its table, its integrals and its peak."""

from __future__ import annotations

import math
from heapq import heapify, heapreplace
from typing import Final, final

from elastisim_py.core.kernel import window
from elastisim_py.features.energy.results import POWER_DRAW
from elastisim_py.model.power import PowerSeries, Series
from elastisim_py.model.records import Sink

# Sums that go up and down for a whole run are in nanowatts, so that no rounding builds up.
NANO: Final = 1e9
MOST_STEPS: Final = 1_000_000  # that a run walks in search of its peak
_JOULES_IN_A_KWH: Final = 3.6e6
_ROWS_FOR_EACH_DOUBLING: Final = 128
_TOLERANCE: Final = 1 + 1e-9


def nanowatts(watts: float) -> int:
    return math.floor(watts * NANO + 0.5)


def just_after(time: float) -> float:
    """Far enough to be past a step that ends at that time, however that was rounded."""
    return time + 2e-15 * time + 1e-15


class Varying:
    """Watts that change without any event, as those of a fold. `most` bounds them, in nW."""

    def __init__(self) -> None:
        self.most = 0

    def count(self, until: float) -> float:
        """Charges the jobs with the joules since the last count, and returns their sum."""
        raise NotImplementedError

    def step_at(self, time: float) -> tuple[float, float]:
        """The watts, and until when they hold at least."""
        raise NotImplementedError


@final
class Timeline:
    """All is counted up to its `time`. Whoever changes a draw must first `advance` it.

    The nodes draw `steady` nW, of which `idle` are no job's, and what is `Varying`. The table has
    a grid while any `applications` run. After `MOST_STEPS`, `peak` and `time_above_cap` may be
    upper bounds; `peak_seen` and `time_seen_above_cap` are then lower ones.
    """

    def __init__(self, sink: Sink, start: float, series: PowerSeries, interval: float) -> None:
        self.time = start
        self.steady = 0
        self.idle = 0
        self.applications = 0
        self.joules = 0.0
        self.idle_joules = 0.0
        self.grams = 0.0
        self.cost = 0.0
        self.peak = self.peak_seen = 0.0
        self.time_above_cap = self.time_seen_above_cap = 0.0
        self._sink = sink
        self._start = start
        self._series = series
        self._interval = interval
        self._varying: dict[Varying, None] = {}
        self._most = 0
        self._steps_left = MOST_STEPS
        self._row_start = start
        self._row_joules = 0.0
        self._cap = math.inf
        self._carbon = self._price = 0.0
        self._series_change = start
        self._begin_row()

    def add(self, draw: Varying) -> None:
        self._varying[draw] = None
        self._most += draw.most

    def remove(self, draw: Varying) -> None:
        self._row_joules += draw.count(self.time)
        self._most -= draw.most
        del self._varying[draw]

    def watts_at(self, time: float) -> float:
        """At a time of the present instant."""
        watts = self.steady / NANO
        for draw in self._varying:
            watts += draw.step_at(time)[0]
        return watts

    def advance(self, time: float) -> None:
        if time <= self.time:
            return
        while True:
            due = self._series_change
            if self.applications:
                due = min(due, self._next_on_grid())
            if due >= time - window(time):
                break
            self._pass(due)
            self._write_row()
        self._pass(time)

    def mark(self, time: float) -> None:
        """Advances to an event, at which a row begins."""
        self.advance(time)
        if self.time - self._row_start > window(self.time):
            self._write_row()

    def close(self, time: float) -> None:
        """The last row only says when the one before it ends, and what is drawn then."""
        self.mark(time)
        self._count_row()
        self._sink.add_row(POWER_DRAW, self._row_start, _rounded(self.watts_at(self.time)))

    def _next_on_grid(self) -> float:
        elapsed = self._row_start + window(self._row_start) - self._start
        spacing = self._interval
        if not spacing:
            spacing = 2.0 ** math.floor(math.log2(max(1.0, elapsed))) / _ROWS_FOR_EACH_DOUBLING
        return self._start + (math.floor(elapsed / spacing) + 1) * spacing

    def _write_row(self) -> None:
        joules, seconds = self._count_row(), self.time - self._row_start
        if seconds > 0:
            self._sink.add_row(POWER_DRAW, self._row_start, _rounded(joules / seconds))
        self._row_start = self.time
        self._begin_row()

    def _count_row(self) -> float:
        joules, self._row_joules = self._row_joules, 0.0
        for draw in self._varying:
            joules += draw.count(self.time)
        self.joules += joules
        self.grams += joules / _JOULES_IN_A_KWH * self._carbon
        self.cost += joules / _JOULES_IN_A_KWH * self._price
        return joules

    def _begin_row(self) -> None:
        time = self.time + window(self.time)
        if time >= self._series_change:
            self._series_change = math.inf
            self._cap = self._value_of(self._series.cap, time, math.inf)
            self._carbon = self._value_of(self._series.carbon, time, 0.0)
            self._price = self._value_of(self._series.price, time, 0.0)

    def _value_of(self, series: Series | None, time: float, default: float) -> float:
        if series is None:
            return default
        self._series_change = min(self._series_change, series.next_change(time))
        return series.at(time)

    def _pass(self, until: float) -> None:
        """No draw begins or ends before then."""
        start, seconds = self.time, until - self.time
        if seconds <= 0:
            return
        self.time = until
        self._row_joules += self.steady / NANO * seconds
        self.idle_joules += self.idle / NANO * seconds
        if seconds <= window(until):
            return  # between two events of one instant, the draw is no real one
        most = (self.steady + self._most) / NANO
        if not self._varying:
            self._see(most, seconds)
        elif self._may_matter(most):
            self._walk(start, until, most)

    def _may_matter(self, watts: float) -> bool:
        return watts > min(self.peak, self._cap) * _TOLERANCE

    def _see(self, watts: float, seconds: float) -> None:
        if watts > self.peak_seen:
            self.peak_seen, self.peak = watts, max(watts, self.peak)
        if watts > self._cap * _TOLERANCE:
            self.time_above_cap += seconds
            self.time_seen_above_cap += seconds

    def _walk(self, time: float, until: float, most: float) -> None:
        """Goes through the merged steps of all that varies, for as long as `most` may matter."""
        if self._steps_left > 0:
            draws = list(self._varying)
            steps = [draw.step_at(just_after(time)) for draw in draws]
            values = [value for value, _ in steps]
            ends = [(step[1], index) for index, step in enumerate(steps)]
            heapify(ends)
            watts = self.steady / NANO + math.fsum(values)
            self._steps_left -= len(draws)
            while self._steps_left > 0:
                end, index = ends[0]
                end = min(max(end, time), until)
                if end - time > window(end):
                    self._see(watts, end - time)
                if end >= until or not self._may_matter(most):
                    return
                time = end
                value, end = draws[index].step_at(just_after(time))
                heapreplace(ends, (max(end, just_after(time)), index))
                watts, values[index] = watts - values[index] + value, value
                self._steps_left -= 1
        self.peak = max(self.peak, most)
        if most > self._cap * _TOLERANCE:
            self.time_above_cap += until - time


def _rounded(watts: float) -> float:
    """To microwatts, or a quotient's last digits would make a steady draw look odd."""
    return math.floor(watts * 1e6 + 0.5) / 1e6
