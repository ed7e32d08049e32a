"""The course of a value through fixed work, such as its watts. Repetitions stay in closed form."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import Final, final

from elastisim_py.resources.folding import FixedWork, Load, Repeat

_ROUNDING: Final = 1 + 1e-13  # a shorter gap between two pieces of work is none


@final
class _Piece:
    """A `value`, or else `count` runs of an `inner` course. `before` is the integral up to it."""

    def __init__(self, start: float, end: float, before: float, value: float) -> None:
        self.start = start
        self.end = end
        self.before = before
        self.value = value
        self.inner: Course | None = None
        self.period = 0.0
        self.count = 0

    def run_at(self, time: float) -> int:
        if self.count == 1:
            return 0
        return min(self.count - 1, math.floor((time - self.start) / self.period))


@final
class Course:
    """A step function from the time 0 to its `length`, and 0 after that.

    `total` is its integral, and `most` is at least its highest value.
    """

    def __init__(self) -> None:
        self.length = 0.0
        self.total = 0.0
        self.most = 0.0
        self._starts: list[float] = []
        self._pieces: list[_Piece] = []

    @staticmethod
    def of(work: FixedWork, value_of: Callable[[Load], float]) -> Course:
        """The sum over the loads that are under way."""
        course = Course()
        loads = [(load.start, load.end, value_of(load)) for load in work.loads]
        for edge in sorted({time for start, end, _ in loads for time in (start, end)}):
            course._hold(edge, math.fsum([v for start, end, v in loads if start < edge <= end]))
        for part in work.parts:
            if isinstance(part, Repeat):
                course._hold(part.offset, 0.0)
                course._repeat(Course.of(part.work, value_of), part.period, part.count)
        course._hold(work.length, 0.0)
        return course

    def repeated(self, period: float, count: int) -> Course:
        if count == 1:
            return self
        course = Course()
        course._repeat(self, period, count)
        return course

    def is_constant(self) -> bool:
        """Whether it is `step_at(0)` for all of its length."""
        return not self._pieces or (len(self._pieces) == 1 and self._pieces[0].inner is None)

    def step_at(self, time: float) -> tuple[float, float]:
        """The value, and until when it holds at least."""
        if time >= self.length:
            return 0.0, math.inf
        piece = self._piece_at(time)
        if piece.inner is None:
            return piece.value, piece.end
        run = piece.run_at(time)
        origin = piece.start + run * piece.period
        value, end = piece.inner.step_at(max(0.0, time - origin))
        return value, min(
            origin + end, piece.end if run == piece.count - 1 else origin + piece.period
        )

    def integral_to(self, time: float) -> float:
        if time >= self.length:
            return self.total
        if time <= 0:
            return 0.0
        piece = self._piece_at(time)
        inner, elapsed = piece.inner, time - piece.start
        if inner is None:
            return piece.before + piece.value * elapsed
        run = piece.run_at(time)
        return piece.before + run * inner.total + inner.integral_to(elapsed - run * piece.period)

    def tally(self, until: float, times: float, seconds: dict[float, float]) -> None:
        """Adds so many `times` how long it has had each value other than 0."""
        for piece in self._pieces:
            if piece.start >= until:
                return
            inner, end = piece.inner, min(until, piece.end)
            if inner is not None:
                run = piece.run_at(end)
                if run:
                    inner.tally(math.inf, times * run, seconds)
                inner.tally(end - piece.start - run * piece.period, times, seconds)
            elif piece.value:
                seconds[piece.value] = seconds.get(piece.value, 0.0) + times * (end - piece.start)

    def _piece_at(self, time: float) -> _Piece:
        index: int = bisect_right(self._starts, time)
        return self._pieces[max(0, index - 1)]

    def _hold(self, until: float, value: float) -> None:
        if until <= self.length * _ROUNDING:
            return
        last = self._pieces[-1] if self._pieces else None
        if last is None or last.inner is not None or last.value != value:
            last = self._add(until, value)
        last.end = self.length = until
        self.total = last.before + value * (until - last.start)
        self.most = max(self.most, value)

    def _repeat(self, inner: Course, period: float, count: int) -> None:
        end = self.length + (count - 1) * period + inner.length
        value = inner.step_at(0.0)[0]
        has_gaps = count > 1 and period > inner.length * _ROUNDING
        if inner.is_constant() and not (value and has_gaps):
            self._hold(end, value)
        elif end > self.length:
            piece = self._add(end, 0.0)
            piece.inner, piece.period, piece.count = inner, period, count
            self.length, self.total = end, self.total + count * inner.total
            self.most = max(self.most, inner.most)

    def _add(self, end: float, value: float) -> _Piece:
        piece = _Piece(self.length, end, self.total, value)
        self._starts.append(piece.start)
        self._pieces.append(piece)
        return piece
