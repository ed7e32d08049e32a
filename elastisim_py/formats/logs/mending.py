"""Rows that do not fit a table's columns, since sacct escapes no separator and no line break."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from elastisim_py.formats.logs.tally import Tally
from elastisim_py.formats.text_tables import column_key

_FREE_TEXT = (
    *("jobname", "submitline", "constraints", "comment", "admincomment", "systemcomment"),
    *("workdir", "extra", "name"),
)
_MOST_IN_A_NAME = 10
_MOST_LINES = 200
_TWO_WORDS = {"state": ("by", 3), "nodelist": ("assigned", 2)}
_DATE, _COUNT = r"(?:[a-z]{3,9},? +)*\d.*|unknown|none|", r"\d[\d.]*[kmg]?|"
_SHAPES = {
    **dict.fromkeys(["submit", "start", "end", "eligible"], _DATE),
    **dict.fromkeys(["nnodes", "ncpus", "alloccpus", "reqcpus", "elapsedraw", "uid"], _COUNT),
    "jobid": r"\d\S*",
    "state": r"[a-z_]+( by \d+)?\+?|\d+",
    "elapsed": r"[\d:.-]*|invalid",
    "timelimit": r"[\d:-]*|unlimited|partition_limit|invalid",
    "alloctres": r"(\S+=\S+)?",
}


class _OddLine(NamedTuple):
    number: int
    cells: list[str]


class Mender:
    """Collects the lines with too many or too few cells, and mends each or else skips it."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._odd: list[_OddLine] = []
        self._names: Sequence[str] = ()
        self._keys: list[str] = []
        self._separator = ""

    def collect(self, line: int, names: Sequence[str], cells: list[str], separator: str) -> None:
        """The `mend` of `table_chunks`."""
        if not self._names:
            self._names, self._separator = names, separator
            self._keys = list(map(column_key, names))
        if separator.isspace() and separator != "\t":
            _join_words(self._keys, cells)
        self._odd.append(_OddLine(line, cells))

    def mended(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """The chunks with the mended rows in their places. A row may go on in the next chunk."""
        held = next(chunks)
        for chunk in chunks:
            if len(chunk):
                yield self._with_odd_lines(held, before=chunk.index[0])
                held = chunk
        yield self._with_odd_lines(held, before=float("inf"))

    def _with_odd_lines(self, chunk: pd.DataFrame, before: float) -> pd.DataFrame:
        odd = [line for line in self._odd if line.number < before]
        if not odd:
            return chunk
        del self._odd[: len(odd)]
        runs: dict[int, list[_OddLine]] = {}  # by the position of the sound row before them
        for line in odd:
            runs.setdefault(int(chunk.index.searchsorted(line.number)) - 1, []).append(line)
        rows: dict[int, list[str]] = {}
        endings: dict[int, str] = {}
        for position, run in runs.items():
            self._mend_run(run, int(chunk.index[position]) if position >= 0 else 0, rows, endings)
        cells = {name: [row[self._names.index(name)] for row in rows.values()] for name in chunk}
        mended = pd.DataFrame(cells, index=pd.Index(rows, dtype="int64"), dtype="str")
        chunk = pd.concat([chunk, mended]).sort_index()
        if endings and (last := self._names[-1]) in chunk:
            chunk[last] += pd.Series(endings, dtype="str").reindex(chunk.index, fill_value="")
        return chunk

    def _mend_run(
        self,
        run: list[_OddLine],
        previous: int,
        rows: dict[int, list[str]],
        endings: dict[int, str],
    ) -> None:
        """Adds to `rows`, and to the `endings` of last cells, by line. `previous` is a row's."""
        at = 0
        while at < len(run):
            number, cells = run[at]
            row, used = self._whole_row(run[at : at + _MOST_LINES])
            if row:
                rows[number], previous = row, number
            elif previous and self._keys[-1] in _FREE_TEXT and not self._begins_a_row(cells):
                endings[previous] = f"{endings.get(previous, '')} {self._separator.join(cells)}"
                self._tally.repair_lines([previous], f"a line break inside {self._names[-1]}")
            else:
                self._tally.read += 1
                self._tally.skip_lines([number], "its cells do not fit the columns")
                previous = 0
            at += used

    def _whole_row(self, lines: list[_OddLine]) -> tuple[list[str] | None, int]:
        """The row that begins with the first of the lines, if any, and how many it takes."""
        keys, (number, cells) = self._keys, lines[0]
        joined = cells
        for used, line in enumerate(lines, 1):
            if used > 1:
                joined = [*joined[:-1], f"{joined[-1]} {line.cells[0]}".strip(), *line.cells[1:]]
            if row := self._fitted(joined, number):
                if used > 1:
                    broken = self._names[min(len(cells), len(keys)) - 1]
                    self._tally.repair_lines([number], f"a line break inside {broken}")
                return row, used
            if len(joined) >= len(keys) or keys[len(cells) - 1] not in _FREE_TEXT:
                break
            if used < len(lines) and len(lines[used].cells) > 2 and self._is_short_row(lines[used]):
                break
        if not self._is_short_row(lines[0]):
            return None, 1
        if len(cells) < len(keys):
            self._tally.repair_lines([number], "fewer cells than columns: the last count as empty")
        return (cells + [""] * len(keys))[: len(keys)], 1

    def _fitted(self, cells: list[str], number: int) -> list[str] | None:
        keys = self._keys
        if len(cells) == len(keys) + 1 and not cells[-1] and _fits(keys, cells):
            return cells[:-1]
        if len(cells) == len(keys):
            return cells if _fits(keys, cells) else None
        for row, mended in _rejoined(keys, cells, self._separator):
            if _fits(keys, row):
                reason = f"{self._separator!r} inside {self._names[mended]}"
                self._tally.repair_lines([number], reason)
                return row
        return None

    def _is_short_row(self, line: _OddLine) -> bool:
        """Spreadsheets leave out empty cells at the end of a row, or add some."""
        keys, cells = self._keys, line.cells
        padded = cells + [""] * len(keys)
        return not any(cells[len(keys) :]) and 2 * len(cells) > len(keys) and _fits(keys, padded)

    def _begins_a_row(self, cells: list[str]) -> bool:
        """As the last line of a file that was cut short does."""
        is_checked = any(key in _SHAPES for key in self._keys[: len(cells) - 1])
        is_wide = 2 * len(cells) > len(self._keys)
        return is_wide or (is_checked and _fits(self._keys, cells[:-1]))


def _rejoined(keys: list[str], cells: list[str], separator: str) -> Iterator[tuple[list[str], int]]:
    """The rows that put the surplus cells back into one column of free text, or into two."""

    def join(cells: list[str], at: int, surplus: int) -> list[str]:
        end = at + surplus + 1
        return [*cells[:at], separator.join(cells[at:end]), *cells[end:]]

    texts, surplus = [keys.index(key) for key in _FREE_TEXT if key in keys], len(cells) - len(keys)
    yield from ((join(cells, at, surplus), at) for at in texts if surplus > 0)
    for first, second in combinations(sorted(texts), 2):
        for part in range(1, min(surplus, _MOST_IN_A_NAME)):
            yield join(join(cells, first, part), second, surplus - part), first


def _join_words(keys: list[str], cells: list[str]) -> None:
    """Where blanks divide the cells, `CANCELLED by 1000` and `None assigned` fall apart."""
    for at, key in enumerate(keys):
        if key in _TWO_WORDS and cells[at + 1 : at + 2] == [_TWO_WORDS[key][0]]:
            cells[at : at + _TWO_WORDS[key][1]] = [" ".join(cells[at : at + _TWO_WORDS[key][1]])]


def _fits(keys: list[str], cells: list[str]) -> bool:
    pairs = zip(keys, cells, strict=False)
    return all(re.fullmatch(_SHAPES[key], cell, re.I) for key, cell in pairs if key in _SHAPES)
