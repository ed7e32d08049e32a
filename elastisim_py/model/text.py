"""Values as text, the way that arguments, attributes and options carry them."""

from __future__ import annotations

import math
import re
import reprlib

import msgspec

_RANGE = re.compile(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def as_text(value: object) -> str:
    """Numbers keep their full precision; truth values, lists and mappings become JSON."""
    if isinstance(value, bool | list | dict):
        try:
            return msgspec.json.encode(value).decode()
        except (TypeError, RecursionError, UnicodeError):
            return reprlib.repr(value)
    return str(value)


def number_text(value: float) -> str:
    """The shortest text that reads back as the same number."""
    if 0 < value < 1e15 and value == math.floor(value):
        return str(math.floor(value))  # the same text, several times as fast
    if value == 0 and math.copysign(1.0, value) > 0:
        return "0"
    return repr(value).removesuffix(".0")


def counted(count: float, noun: str) -> str:
    """A count with its noun: "1 job", "1,200 jobs"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,.0f} {noun}s"


def finite_number(text: str | None) -> float | None:
    """None for whatever is not one."""
    if not text:
        return None
    try:
        number = float(text)
    except ValueError:
        return None
    return number if -math.inf < number < math.inf else None


def as_flag(value: object) -> bool | None:
    """None for whatever says neither yes nor no."""
    return _FLAGS.get(as_text(value).strip().lower())


def as_range(text: str) -> tuple[range, int] | None:
    """The numbers in `7` or `08-11`, and the digits of the first; None unless it rises."""
    match = _RANGE.fullmatch(text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        return None
    return range(int(match[1]), int(match[2] or match[1]) + 1), len(match[1])
