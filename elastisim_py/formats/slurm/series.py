"""Host names that differ only in one number, such as those of `r1n[08-11]`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

_NUMBER = re.compile("([0-9]{1,9})")


class Series(NamedTuple):
    """`runs` has the first and last of consecutive numbers. It is empty for a name without one."""

    prefix: str
    runs: list[tuple[str, str]]
    suffix: str = ""

    def __str__(self) -> str:
        """As a Slurm host list."""
        return self.prefix + (f"[{self.ranges}]" if self.size > 1 else self.ranges) + self.suffix

    @property
    def ranges(self) -> str:
        return ",".join(first if first == last else f"{first}-{last}" for first, last in self.runs)

    @property
    def size(self) -> int:
        return sum(int(last) - int(first) + 1 for first, last in self.runs) or 1


def find_series(names: Iterable[str], *, padded: bool) -> list[Series]:
    """Unless `padded`, leading zeros go into the prefix, as a SimGrid `<cluster>` needs."""
    shapes: dict[tuple[str, ...], list[list[str]]] = {}
    for name in names:
        pieces = _NUMBER.split(name)
        shapes.setdefault(tuple(pieces[::2]), []).append(pieces)
    found: list[Series] = []
    for shape, alike in shapes.items():
        numbers = range(2 * len(shape) - 3, 0, -2)
        ways = sorted((_by_number(alike, at, padded) for at in numbers), key=len)
        found += ways[0] if ways else [Series(shape[0], [])]
    return found


def _by_number(names: list[list[str]], at: int, padded: bool) -> list[Series]:
    groups: dict[tuple[str, str], list[str]] = {}
    for pieces in names:
        digits = pieces[at] if padded else str(int(pieces[at]))
        prefix = "".join(pieces[:at]) + pieces[at].removesuffix(digits)
        groups.setdefault((prefix, "".join(pieces[at + 1 :])), []).append(digits)
    return [Series(prefix, _runs(numbers), suffix) for (prefix, suffix), numbers in groups.items()]


def _runs(numbers: list[str]) -> list[tuple[str, str]]:
    runs: list[tuple[str, str]] = []
    for digits in sorted(numbers, key=lambda digits: (len(digits), digits)):
        if runs and digits == str(int(runs[-1][1]) + 1).zfill(len(runs[-1][0])):
            runs[-1] = runs[-1][0], digits
        else:
            runs.append((digits, digits))
    return runs
