"""Quantities in SimGrid's units, such as `15Tf`, `50GBps` and `10us`."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from typing import NamedTuple

_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\S*)\s*")
_DECIMAL = ["", "k", "M", "G", "T", "P", "E", "Z", "Y"]
_BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "Zi", "Yi"]
_SPELT = ["", "kilo", "mega", "giga", "tera", "peta", "exa", "zeta", "yotta"]


def _scaled(unit: str, value: float, prefixes: list[str], base: int = 1000) -> dict[str, float]:
    return {prefix + unit: value * base**power for power, prefix in enumerate(prefixes)}


class Dimension(NamedTuple):
    example: str
    units: dict[str, float]
    may_be_zero: bool = True

    def parse(self, text: str) -> float:
        match = _QUANTITY.fullmatch(text)
        if not match or (match[2] and match[2] not in self.units):
            raise ValueError(f"expected {self.example}, found {text!r}")
        value = float(match[1]) * self.units.get(match[2], 1.0)
        if not 0 <= value < math.inf or not (value or self.may_be_zero):
            least = "at least" if self.may_be_zero else "above"
            raise ValueError(f"must be finite and {least} 0, but is {text!r}")
        return value


SPEED = Dimension("a speed such as 100Gf", _scaled("f", 1, _DECIMAL) | _scaled("flops", 1, _SPELT))
BANDWIDTH = Dimension(
    "a bandwidth such as 10GBps (bytes) or 100Gbps (bits)",
    _scaled("Bps", 1, _DECIMAL)
    | _scaled("bps", 0.125, _DECIMAL)
    | _scaled("Bps", 1, _BINARY, 1024)
    | _scaled("bps", 0.125, _BINARY, 1024),
    may_be_zero=False,
)
TIME = Dimension(
    "a time such as 50us",
    {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
    | {"ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12},
)
POWER = Dimension("watts, such as 200 or 1.5kW", _scaled("W", 1, _DECIMAL[:4]))
SIZE = Dimension(
    "a size such as 40GiB",
    _scaled("B", 1, _DECIMAL) | _scaled("B", 1, _BINARY, 1024),
    may_be_zero=False,
)

# A bare letter is binary, as in Slurm. Nobody counts memory in bits, so letter case is free.
_BYTES = {unit.lower(): value for unit, value in SIZE.units.items()} | {
    prefix[0].lower(): 1024.0**power for power, prefix in enumerate(_BINARY) if prefix
}
_BYTES |= {f"{letter}i": _BYTES[letter] for letter in "kmgtpezy"}
_MOST_BYTES = 1e24


def parse_time(text: str) -> float:
    """Seconds, from a number of them or from `90min`, `6h` or `30d`. Raises `ValueError`."""
    try:
        return TIME.parse(re.sub(r"(?<=m)in$", "", text.lower()))
    except ValueError:
        cause = f"expected seconds, or a time such as 90min, 6h or 30d, found {text[:80]!r}"
        raise ValueError(cause) from None


def parse_size(text: str) -> float:
    """Whole bytes, from a number of them or from `8GiB`, `16G` or `500MB`. Raises `ValueError`."""
    match = _QUANTITY.fullmatch(text)
    if match and (not match[2] or match[2].lower() in _BYTES):
        size = float(match[1]) * _BYTES.get(match[2].lower(), 1.0)
        if 0 <= size <= _MOST_BYTES:
            return float(round(size))
    raise ValueError(f"expected a size such as 8GiB, 16G or 500MB, found {text[:80]!r}")


def size_text(size: float) -> str:
    """Exactly so many bytes, in the unit that needs the fewest digits."""
    whole = round(size)
    exact = {unit: int(value) for unit, value in SIZE.units.items() if whole % int(value) == 0}
    unit = max(exact, key=exact.__getitem__) if whole else "B"
    return f"{whole // exact[unit]}{unit}"


def parse_count(text: str) -> float:
    """An amount of a resource that users name: a whole number or a size. Raises `ValueError`."""
    match = _QUANTITY.fullmatch(text)
    if match and (match[2] or float(match[1]).is_integer()):
        with suppress(ValueError):
            return parse_size(text)
    raise ValueError(f"expected a whole number, or a size such as 8GiB, found {text[:80]!r}")


def split_names(text: str) -> tuple[str, ...]:
    """The names in a list with commas or semicolons."""
    return tuple(filter(None, map(str.strip, re.split("[,;]", text))))
