"""A stretch of time as users write it: `START..END`."""

from __future__ import annotations

import math
import re
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from elastisim_py.formats.units import TIME
from elastisim_py.model.errors import InputError

WINDOW_HELP = (
    "START..END, either of which may be empty: a time on the clock (3600, 2d), a date, a share of "
    "the time from the first submission to the last (10%..90%), or a distance from them (+1d..-1d)"
)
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
    date: datetime | None = None

    def on(self, clock: Clock) -> float:
        if self.date:
            zone = self.date.tzinfo or (ZoneInfo(clock.zone) if clock.zone else UTC)
            return self.date.replace(tzinfo=zone).timestamp() - (clock.epoch or 0.0)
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
        self._start = self._point(ends[0]) if ends[0] else _Point(-math.inf)
        self._end = self._point(ends[1]) if ends[1] else _Point(math.inf)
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
        if clock.epoch is None and (self._start.date or self._end.date):
            raise InputError(f"{source}: has no dates, so give {self._place} in seconds or shares")
        end = self._end.on(clock)
        is_whole = self._end == _Point(share=1)
        return self._start.on(clock), math.nextafter(end, math.inf) if is_whole else end

    def _point(self, text: str) -> _Point:
        if (percent := _PERCENT.fullmatch(text)) and float(percent[1]) <= 100:
            return _Point(share=float(percent[1]) / 100)
        try:
            seconds = TIME.parse(re.sub(r"min$", "m", text.lower().lstrip("+-")))
        except ValueError:
            return _Point(date=self._date(text))
        if text.startswith("-"):
            return _Point(-seconds, share=1)
        return _Point(seconds, share=0 if text.startswith("+") else None)

    def _date(self, text: str) -> datetime:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            kinds = "a time (3600, 2d, +12h), a date (2024-03-01) or a share up to 100%"
            raise InputError(f"{self._place}: expected {kinds}, found {text!r}") from None
