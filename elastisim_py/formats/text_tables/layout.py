"""Finds a table's header, and how its lines divide into cells."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

HeaderTest = Callable[[list[str]], bool]

HEAD_LINES = 200
BLANKS = " "
_USUAL_SEPARATORS = ("\t", "|", ";", ",")
_ODD_SEPARATOR = re.compile(r"""[^\w\s"'()\[\]./%-]+""")
_RULER = re.compile(r"\s*-+(\s+-+)+\s*")


def column_key(name: object) -> str:
    """A column's name without what people vary: letter case, blanks and punctuation."""
    return re.sub(r"[\W_]", "", str(name).lower())


class Layout(NamedTuple):
    """Cells stand in `spans` of fixed width if there are any, or else between separators.

    `BLANKS` stands for any run of white space. The rows begin at the index `first_row`. With
    `trails`, a separator closes each line.
    """

    separator: str
    spans: Sequence[tuple[int, int | None]] = ()
    names: Sequence[str] = ()
    first_row: int = 0
    trails: bool = False

    def split(self, line: str) -> list[str]:
        return self.split_quoted(line) or self._split_plainly(line)

    def split_quoted(self, text: str) -> list[str] | None:
        """None unless the text has quotes, and they are those of CSV."""
        if '"' not in text or self.spans:
            return None
        marked = text.replace("\t" if self.separator == BLANKS else self.separator, self._mark)
        try:
            rows = csv.reader([marked], delimiter=self._mark, skipinitialspace=True, strict=True)
            return [cell.replace(self._mark, self.separator).strip() for cell in next(rows)]
        except csv.Error:
            return None

    @property
    def _mark(self) -> str:
        """The csv module takes only one character for a separator."""
        return self.separator if len(self.separator) == 1 else "\x1f"

    def _split_plainly(self, line: str) -> list[str]:
        if self.spans and not any(line[start : start + 1].strip() for start, _ in self.spans[1:]):
            return [line[start:end].strip() for start, end in self.spans]
        if self.separator == BLANKS:
            return line.split()
        return [cell.strip() for cell in line.split(self.separator)]


def find_header(head: list[str], is_header: HeaderTest | None) -> Layout | None:
    """The first line that passes the test. Without one, the first that is as wide as the rows."""
    for index, line in enumerate(head):
        following = [later for later in head[index + 1 : index + 21] if later.strip()]
        for layout in _candidates(line, following):
            names = layout.split(line.lstrip("#") if not layout.spans else line)
            if layout.spans and len(names) > len(layout.spans):
                continue  # the ruler does not fit this line
            if is_header(names) if is_header else _heads_the_rows(layout, names, following):
                trails = not names[-1]
                while names and not names[-1]:
                    names.pop()
                return layout._replace(names=names, first_row=index + 1, trails=trails)
    return None


def _candidates(line: str, following: list[str]) -> Iterator[Layout]:
    if following and _RULER.fullmatch(following[0]):
        yield Layout(BLANKS, _spans([following[0]]))
    found = sorted(_separators([line]), key=line.count, reverse=True)
    yield from map(Layout, found)
    has_gaps = any(len(row.split()) != len(line.split()) for row in following)
    if has_gaps and len(spans := _spans([line, *following])) == len(line.split()) > 1:
        yield Layout(BLANKS, spans)
    yield Layout(BLANKS)


def _separators(lines: list[str]) -> list[str]:
    text = re.sub(r"(?<=\d):(?=\d)", "", "\n".join(lines))  # the colons of a time of day
    odd = [mark for mark, _ in Counter(_ODD_SEPARATOR.findall(text)).most_common(4)]
    odd += sorted({character for mark in odd for character in mark if not character.isascii()})
    found = (mark for mark in dict.fromkeys([*_USUAL_SEPARATORS, *odd]) if mark in text)
    return sorted(found, key=len, reverse=True)  # `^|^` holds `|`


def _spans(lines: list[str]) -> list[tuple[int, int | None]]:
    """The stretches between the positions that are blank in every line."""
    width = max(map(len, lines))
    columns = zip(*(line.ljust(width) for line in lines), strict=True)
    used = "".join(" " if set(column) == {" "} else "x" for column in columns)
    starts = [0, *(match.end() for match in re.finditer("x+", used))][:-1]
    return list(zip(starts, [*starts[1:], None], strict=False))


def _heads_the_rows(layout: Layout, names: list[str], following: list[str]) -> bool:
    filled = [name for name in names if name]
    if len(filled) < 2 or not any(map(str.isalpha, "".join(filled))):
        return False
    rows = [layout.split(line) for line in following]
    if layout.separator == BLANKS and not layout.spans and _separators_in(following):
        return False
    widths = Counter(map(len, rows)).most_common(1)
    is_as_wide = not widths or abs(widths[0][0] - len(names)) <= (not names[-1] or not rows[0][-1])
    is_full = 2 * len(filled) >= max((sum(map(bool, row)) for row in rows), default=0)
    return is_as_wide and is_full and not filled[0][0].isdigit()


def _separators_in(lines: list[str]) -> bool:
    return any(sum(mark in line for line in lines) > len(lines) / 2 for mark in ",;|")


def fit_names(head: list[str], names: Sequence[str], *, has_blank_cells: bool) -> Layout:
    """For a table without a header: the layout that most often gives a cell for each name."""
    lines = [line for line in head if line.strip()] or [""]

    def fitting(layout: Layout) -> float:
        rows = map(layout.split, lines)
        return sum(len(row) == len(names) + (len(row) > len(names) and not row[-1]) for row in rows)

    layouts = [*map(Layout, _separators(lines)), Layout(BLANKS)]
    best = max(layouts, key=fitting)
    if best.separator == BLANKS or not fitting(best):
        spans = _spans(lines)
        is_fixed = (
            has_blank_cells and len(spans) == len(names) and fitting(Layout(BLANKS)) < len(lines)
        )
        widest = max(layouts, key=lambda layout: min(len(layout.split(lines[-1])), len(names)))
        best = Layout(BLANKS, spans) if is_fixed else best if fitting(best) else widest
    first = (index for index, line in enumerate(head) if _is_row(best.split(line), names))
    trails = 2 * sum(len(best.split(line)) == len(names) + 1 for line in lines) > len(lines)
    return best._replace(names=names, first_row=next(first, 0), trails=trails)


def _is_row(cells: list[str], names: Sequence[str]) -> bool:
    """Not a title, nor a header that the names stand in for."""
    return 2 * len(cells) > len(names) and sum(any(map(str.isdigit, cell)) for cell in cells) > 1
