"""A stretch of time as users write it: `START..END`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from elastisim_py.formats.units import parse_time
from elastisim_py.model.errors import InputError

WINDOW_HELP = (
    "START..END, either of which may be empty: a time on the clock (3600, 2d), a date, a share of "
    "the time from the first submission to the last (10%..90%), or a distance from them (+1d..-1d)"
)
_DATE = re.compile(r"\d[-/.]\d+[-/.]\d|\d{8}T\d|[a-z]{3}", re.IGNORECASE)
_PERCENT = re.compile(r"(\d+\.?\d*|\.\d+)\s*%")


class Clock(NamedTuple):
    """The first and last submission. `epoch` is the Unix time of 0; dates are local to `zone`."""

    first: float
    last: float
    epoch: float | None = None
    zone: str = ""


class _Point(NamedTuple):
    """`seconds` after the given `share` of the submissions' span, or after 0; or else a `date`."""

    seconds: float = 0.0
    share: float | None = None
    date: str = ""

    def on(self, clock: Clock) -> float:
        if self.date:
            return _unix_time(self.date, clock.zone) - (clock.epoch or 0.0)
        if self.share is None:
            return self.seconds
        if self.share == 1:
            return clock.last + self.seconds
        return clock.first + self.share * (clock.last - clock.first) + self.seconds


class Window:
    """It holds its start and not its end, except that `100%` takes in the last submission."""

    def __init__(self, text: str, place: str = "window") -> None:
        self.text = text
        self._place = place
        ends = [end.strip() for end in text.split("..")]
        if len(ends) != 2 or "..." in text:
            raise InputError(f"{place}: expected {WINDOW_HELP}; found {text!r}")
        self._start = _point(ends[0], place) if ends[0] else _Point(-math.inf)
        self._end = _point(ends[1], place) if ends[1] else _Point(math.inf)
        start, end = self._start, self._end
        if start.date and end.date:
            is_empty = start.on(Clock(0, 0)) >= end.on(Clock(0, 0))
        elif start.date or end.date or (start.share is None) != (end.share is None):
            is_empty = False
        else:
            is_empty = (start.share or 0, start.seconds) >= (end.share or 0, end.seconds)
        if is_empty:
            raise InputError(f"{place}: {text!r} must end after it starts")

    def bounds(self, clock: Clock, source: str) -> tuple[float, float]:
        """Seconds on the clock of `source`; an open end is infinite."""
        _require_dates(clock, [self._start, self._end], self._place, source)
        end = self._end.on(clock)
        is_whole = self._end == _Point(share=1)
        return self._start.on(clock), math.nextafter(end, math.inf) if is_whole else end


def as_period(value: object) -> tuple[float, float] | None:
    """A stored pair of a start and an end; None for anything else."""
    match value:
        case [int(start) | float(start), int(end) | float(end)] if 0 <= start < end < math.inf:
            return float(start), float(end)
    return None


def window_of(start: float, end: float) -> Window:
    """The window that holds both of these times."""
    return Window(f"{max(start, 0):.17f}..{math.nextafter(end, math.inf):.17f}")


def time_on(clock: Clock, text: str, place: str, source: str) -> float:
    """One time, written like an end of a window, in seconds on the clock of `source`."""
    point = _point(text.strip(), place)
    _require_dates(clock, [point], place, source)
    return point.on(clock)


def _require_dates(clock: Clock, points: Iterable[_Point], place: str, source: str) -> None:
    if clock.epoch is None and any(point.date for point in points):
        raise InputError(f"{source}: has no dates, so give {place} in seconds or as a share")


def _point(text: str, place: str) -> _Point:
    if (percent := _PERCENT.fullmatch(text)) and float(percent[1]) <= 100:
        return _Point(share=float(percent[1]) / 100)
    try:
        seconds = parse_time(re.sub(r"^[-+]", "", text))
    except ValueError:
        if _DATE.search(text):
            with suppress(InputError):
                _unix_time(text, "")
                return _Point(date=text)
        kinds = "a time (3600, 2d, +12h), a date (2024-01-31T08:00) or a share up to 100%"
        raise InputError(f"{place}: expected {kinds}, found {text!r}") from None
    if text.startswith("-"):
        return _Point(-seconds, share=1)
    return _Point(seconds, share=0 if text.startswith("+") else None)


def _unix_time(date: str, zone: str) -> float:
    from elastisim_py.formats.text_tables import as_time  # it imports pandas

    return as_time(date, zone)
