"""Numbers and times as a person writes them. What is unknown is a dash."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from elastisim_py.model.text import counted as counted

UNKNOWN = "\N{EN DASH}"

# Each unit's length in seconds, and the count of it from which a person would use it.
_TIME_UNITS = {
    "d": (86400.0, 10),
    "h": (3600.0, 2),
    "min": (60.0, 3),
    "s": (1.0, 1),
    "ms": (1e-3, 1),
    "µs": (1e-6, 1),
}
_ROUND_TIMES = {
    1e-6: "1 µs",
    1e-5: "10 µs",
    1e-4: "100 µs",
    1e-3: "1 ms",
    0.01: "10 ms",
    0.1: "100 ms",
    1: "1 s",
    10: "10 s",
    60: "1 min",
    600: "10 min",
    3600: "1 h",
    21600: "6 h",
    86400: "1 d",
    864000: "10 d",
    8640000: "100 d",
}


def time_unit(seconds: float) -> tuple[str, float]:
    """The name and length of the unit in which a person would give `seconds`."""
    for name, (length, least) in _TIME_UNITS.items():
        if abs(seconds) >= least * length:
            return name, length
    return "s", 1.0


def common_time_unit(times: Iterable[float | None]) -> tuple[str, float]:
    """The unit of the longest time, or a smaller one if that spares the others their fractions."""
    sizes = [abs(time) for time in times if time and math.isfinite(time)]
    if not sizes:
        return "s", 1.0
    chosen = time_unit(max(sizes))
    for name, (length, _) in _TIME_UNITS.items():
        if length < chosen[1] and min(sizes) < chosen[1] and max(sizes) < 1000 * length:
            chosen = name, length
    return chosen


def round_times(low: float, high: float) -> dict[float, str]:
    """Ticks such as "1 min" and "1 h" for a logarithmic axis; none if fewer than three fit."""
    ticks = {time: text for time, text in _ROUND_TIMES.items() if low <= time <= high}
    if len(ticks) < 3:
        return {}
    return ticks


def number(value: float | None, digits: int = 4) -> str:
    """So many significant digits, but all those before the point."""
    if value is None or math.isnan(value):
        return UNKNOWN
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def duration(seconds: float | None, digits: int = 3) -> str:
    """A time with its unit, such as "5 min" or "3.79 h"."""
    if seconds is None or math.isnan(seconds):
        return UNKNOWN
    name, length = time_unit(seconds)
    return f"{number(seconds / length, digits)} {name}"


def node_time(node_seconds: float | None) -> str:
    """Such as "3.79 node-h"."""
    return duration(node_seconds).replace(" ", " node-")


def signed_duration(seconds: float | None) -> str:
    """A change of time, such as "+5 min"."""
    return ("+" if seconds and seconds > 0 else "") + duration(seconds)


def durations(times: Sequence[float | None], digits: int = 3) -> list[str]:
    """Times that are read side by side. They share a unit, unless one would be a mere fraction."""
    name, length = common_time_unit(times)
    texts = []
    for time in times:
        if time is not None and abs(time) >= length:
            texts.append(f"{number(time / length, digits)} {name}")
        else:
            texts.append(duration(time, digits))
    return texts


def from_to(before: float | None, after: float | None) -> str:
    """Two times for a sentence, with the digits that tell them apart: "from 2.2 h to 3.8 h"."""
    for digits in (2, 3, 4):
        first, second = durations([before, after], digits)
        if first != second or before == after:
            break
    return f"from {first} to {second}"


def percent(share: float | None) -> str:
    """A share from 0 to 1, such as "44.2%"."""
    if share is None or math.isnan(share):
        return UNKNOWN
    return f"{share:.1%}"


def rough_percent(share: float) -> str:
    """For a sentence, and without the sign: "73%", "2.5%"."""
    return f"{number(100 * abs(share), 2)}%"


def in_a_row(names: Sequence[str], most: int = 4) -> str:
    """Names for a sentence: "a, b and c", or "a, b, c and 5 others"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} others"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"
