"""Numbers and times as a person reads them. What is unknown is a dash."""

from __future__ import annotations

import math

UNKNOWN = "\N{EN DASH}"

_TIME_UNITS = {"d": 86400.0, "h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "µs": 1e-6}


def time_unit(seconds: float) -> tuple[str, float]:
    """The name and length of the largest unit that fits three times into `seconds`."""
    fitting = (unit for unit in _TIME_UNITS.items() if abs(seconds) >= 3 * unit[1])
    return next(fitting, ("s", 1.0))


def number(value: float | None) -> str:
    """Four digits, but all those before the point."""
    if value is None or math.isnan(value):
        return UNKNOWN
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def duration(seconds: float | None) -> str:
    if seconds is None or math.isnan(seconds):
        return UNKNOWN
    name, length = time_unit(seconds)
    return f"{number(seconds / length)} {name}"


def percent(share: float | None) -> str:
    return UNKNOWN if share is None or math.isnan(share) else f"{share:.1%}"
