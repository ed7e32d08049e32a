"""The natural order of host names, and nodes as a host list such as `node[0-3,8]`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final, final

from elastisim_py.model.nodes import NodeList, Span

_DIGITS: Final = re.compile(r"([0-9]+)")
_LAST_NUMBER: Final = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)
# A name's own brackets, commas and the like are written as in a URL.
_SPECIAL: Final = re.compile(r'[\[\],%"\x00-\x20]')
_ESCAPED: Final = re.compile(r"%([0-9A-F]{2})")
_ITEM: Final = re.compile(r"([^\[\],]+|(?=\[))(?:\[([^\]]*)\]([^,]*))?")


def natural_key(name: str) -> tuple[list[str], str]:
    """Sorts node2 before node10."""
    parts = _DIGITS.split(name)
    for index in range(1, len(parts), 2):
        digits = parts[index].lstrip("0")
        parts[index] = chr(len(digits)) + digits
    return parts, name


@final
class HostLists:
    """Writes the nodes of one machine as host lists, in which they keep their order."""

    def __init__(self, names: Sequence[str]) -> None:
        self._digits: list[str] = []
        self._series: list[tuple[str, str]] = []  # what stands before and after the digits
        series, number, breaks = ("", ""), -2, []
        for name in names:
            match = _LAST_NUMBER.fullmatch(name)
            before, digits, after = match.groups() if match else (name, "", "")
            follows = (before, after) == series and self._follows(digits, number)
            if not follows:
                series = before, after
                breaks.append(len(self._digits))
            self._series.append(self._series[-1] if follows else (_escape(before), _escape(after)))
            self._digits.append(digits)
            number = int(digits) if digits else -2
        # For each node, where the run of rising numbers that it is in stops.
        self._stops: list[int] = []
        for stop in [*breaks[1:], len(names)]:
            self._stops += [stop] * (stop - len(self._stops))
        self._is_one_series = len(breaks) == 1

    def _follows(self, digits: str, number: int) -> bool:
        return number >= 0 and digits == str(number + 1).zfill(len(self._digits[-1]))

    def text(self, nodes: NodeList) -> str:
        if self._is_one_series and nodes.size > 1:
            before, after = self._series[0]
            return f"{before}[{self._ranges(nodes.spans)}]{after}"
        items: list[str] = []
        series = "", ""
        ranges: list[str] = []
        for start, stop in nodes.spans:
            while start < stop:
                until = min(stop, self._stops[start])
                if ranges and (self._series[start] != series or not ranges[-1]):
                    items.append(_item(series, ranges))
                    ranges = []
                series, first = self._series[start], self._digits[start]
                if not first and ranges:
                    items.append(_item(series, ranges))
                    ranges = []
                ranges.append(self._range(start, until))
                start = until
        if ranges:
            items.append(_item(series, ranges))
        return ",".join(items)

    def changed_text(self, text: str, former: NodeList, nodes: NodeList, kept_spans: int) -> str:
        """The same, from the `text` of `former` nodes that begin with the same spans."""
        if not self._is_one_series or kept_spans < 2:
            return self.text(nodes)
        end = text.rfind("]")
        for _ in range(len(former.spans) - kept_spans):
            end = text.rfind(",", 0, end)
        added = self._ranges(nodes.spans[kept_spans:])
        return f"{text[:end]}{',' if added else ''}{added}]{self._series[0][1]}"

    def _ranges(self, spans: list[Span]) -> str:
        return ",".join([self._range(start, stop) for start, stop in spans])

    def _range(self, start: int, stop: int) -> str:
        first = self._digits[start]
        return first if stop - start == 1 else f"{first}-{self._digits[stop - 1]}"


def _escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: f"%{ord(match[0]):02X}", text)


def _unescape(text: str) -> str:
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)


def _item(series: tuple[str, str], ranges: list[str]) -> str:
    before, after = series
    if len(ranges) == 1 and "-" not in ranges[0]:
        return f"{before}{ranges[0]}{after}"
    return f"{before}[{','.join(ranges)}]{after}"


def _ranges_in(text: str) -> list[tuple[str, str, str, int]]:
    """For each range: what is before its digits, its first digits, what is after, its length."""
    found = []
    for before, ranges, after in _ITEM.findall(text):
        for part in ranges.split(","):
            first, _, last = part.partition("-")
            count = int(last) - int(first) + 1 if last else 1
            found.append((_unescape(before), first, _unescape(after), count))
    return found


def names_in(text: str) -> list[str]:
    """The names in what `HostLists.text` wrote. Raises ValueError."""
    names: list[str] = []
    for before, first, after, count in _ranges_in(text):
        names.append(f"{before}{first}{after}")
        for step in range(1, count):
            names.append(f"{before}{str(int(first) + step).zfill(len(first))}{after}")
    return names


def spans_in(text: str, numbers: dict[str, int]) -> list[Span]:
    """The same as ranges, given each name's number. Raises ValueError or KeyError."""
    spans = []
    for before, first, after, count in _ranges_in(text):
        start = numbers[f"{before}{first}{after}"]
        spans.append((start, start + count))
    return spans
