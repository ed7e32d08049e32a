"""Reads a table as text, in pieces. Arrow splits the plain lines, and Python only the odd ones."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from elastisim_py.formats.files import is_parquet, text_pieces
from elastisim_py.formats.text_tables.layout import (
    BLANKS,
    HEAD_LINES,
    HeaderTest,
    Layout,
    column_key,
    find_header,
    fit_names,
)
from elastisim_py.model.errors import InputError

# From a line's number, the names, too many or too few cells and the separator: a row or None.
Mender = Callable[[int, Sequence[str], list[str], str], list[str] | None]

MAX_COLUMNS = 10_000
_MAX_LINES_IN_A_CELL = 100
_PARQUET_ROWS = 200_000


class NoHeaderError(InputError):
    pass


def read_table(path: Path, is_header: HeaderTest | None = None, **options: Any) -> pd.DataFrame:
    """The whole of `table_chunks`."""
    return pd.concat(list(table_chunks(path, is_header, **options)))


def table_chunks(
    path: Path,
    is_header: HeaderTest | None = None,
    *,
    text: str | None = None,
    encoding: str | None = None,
    notes: list[str] | None = None,
    names: Sequence[str] = (),
    keep: Callable[[Sequence[str]], Collection[str]] | None = None,
    mend: Mender | None = None,
    comment: str = "#",
    has_blank_cells: bool = True,
) -> Iterator[pd.DataFrame]:
    """At least one frame of stripped text, indexed by line number (in Parquet, by row from 1).

    `text` is the file's, if it has been read already. `names` stand in for a missing header. `keep`
    chooses from all names the columns to return. Unless `mend` decides, a short row is filled with
    blanks and a long one is refused. `encoding` and `notes` are those of `text_pieces`.
    Raises `InputError`.
    """
    if text is None and is_parquet(path):
        yield from _parquet_chunks(path, keep)
        return
    pieces = text_pieces(path, text, encoding, notes)
    lines = next(pieces, "").split("\n")
    head = lines[: 10 * HEAD_LINES]
    if names:
        head = ["" if line.lstrip('" \t').startswith(comment) else line for line in head]
    start = next((index for index, line in enumerate(head) if line.strip()), None)
    if start is None and not names:
        raise InputError(f"{path}: the file is empty")
    head = head[(start := start or 0) :][:HEAD_LINES]
    layout = (
        fit_names(head, names, has_blank_cells=has_blank_cells)
        if names
        else find_header(head, is_header)
    )
    if layout is None:
        raise NoHeaderError(f"{path}: none of its first {HEAD_LINES} lines is the expected header")
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(f"{path}: it has more than the limit of {MAX_COLUMNS:,} columns")
    splitter = _Splitter(path, layout, keep, mend, comment)
    number = start + layout.first_row + 1
    for batch in chain([lines[number - 1 :]], (piece.split("\n") for piece in pieces)):
        yield splitter.frame(batch, number)
        number += len(batch)
    splitter.require_closed_quotes()


class _Splitter:
    def __init__(
        self,
        path: Path,
        layout: Layout,
        keep: Callable[[Sequence[str]], Collection[str]] | None,
        mend: Mender | None,
        comment: str,
    ) -> None:
        self._path, self._layout, self._mend, self._comment = path, layout, mend, comment
        self._keys = list(map(column_key, layout.names))
        kept = keep(layout.names) if keep else layout.names
        self._kept = {name: layout.names.index(name) for name in kept if name}
        for name, index in self._kept.items():
            if name in layout.names[index + 1 :] and not keep:
                raise InputError(f"{path}:{layout.first_row}: two columns are named {name!r}")
        self._open: list[tuple[int, str]] = []  # the lines of a quoted cell that has not closed

    def frame(self, lines: list[str], first: int) -> pd.DataFrame:
        array = pa.array(lines, pa.large_string())
        columns, is_plain = self._split_plain(array)
        odd: dict[int, list[str]] = {}
        for index in np.flatnonzero(~is_plain).tolist():
            odd |= dict(self._split_odd(first + index, lines[index]))
        numbers = np.flatnonzero(is_plain) + first
        frame = pd.DataFrame({n: pd.array(c, "str") for n, c in columns.items()}, index=numbers)
        if not odd:
            return frame
        cells = {name: [row[at] for row in odd.values()] for name, at in self._kept.items()}
        parts: list[pd.DataFrame] = [frame, pd.DataFrame(cells, index=list(odd), dtype="str")]
        return pd.concat(parts).sort_index()

    def _split_plain(self, lines: Any) -> tuple[dict[str, Any], Any]:
        """The kept columns of the lines that need no care, and which lines those are."""
        layout, width = self._layout, len(self._layout.names)
        is_plain = _matches(lines, r"\d") & ~_matches(lines, rf"^\s*{re.escape(self._comment)}")
        is_plain &= ~pc.starts_with(lines, layout.names[0] or "\n").to_numpy(zero_copy_only=False)
        if layout.spans:
            for start, _ in layout.spans[1:]:
                is_plain &= ~_matches(pc.utf8_slice_codeunits(lines, start, start + 1), r"\S")
            plain = lines.filter(is_plain)
            cut = {name: layout.spans[at] for name, at in self._kept.items()}
            parts = {
                n: pc.utf8_slice_codeunits(plain, a, b or 1 << 30) for n, (a, b) in cut.items()
            }
            return {name: pc.utf8_trim_whitespace(part) for name, part in parts.items()}, is_plain
        if self._open or _matches(lines, rf'(^|{re.escape(layout.separator)})\s*"').any():
            is_plain[:] = False  # a quoted cell may span lines that look plain
        if layout.separator == BLANKS:
            cells = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
        else:
            cells = pc.split_pattern(lines, layout.separator)
        counts = pc.list_value_length(cells).to_numpy()
        is_plain &= counts == width + layout.trails
        if layout.trails:
            is_plain &= pc.ends_with(lines, layout.separator).to_numpy(zero_copy_only=False)
        flat, starts = cells.flatten(), cells.offsets.to_numpy()[:-1][is_plain]
        columns = {name: flat.take(starts + at) for name, at in self._kept.items()}
        return {name: pc.utf8_trim_whitespace(part) for name, part in columns.items()}, is_plain

    def _split_odd(self, number: int, line: str) -> Iterator[tuple[int, list[str]]]:
        layout = self._layout
        if self._open:
            self._open.append((number, line))
            if cells := layout.split_quoted("\n".join(text for _, text in self._open)):
                number, self._open = self._open[0][0], []
            elif len(self._open) > _MAX_LINES_IN_A_CELL:
                self.require_closed_quotes()
            if not cells:
                return
        elif not (cells := layout.split_quoted(line)):
            cells = layout.split(line)
            opens_a_quote = any(cell.startswith('"') for cell in cells) and line.count('"') % 2
            if opens_a_quote and len(cells) < len(layout.names) + (cells[-1].startswith('"')):
                self._open = [(number, line)]
                return
        if cells := self._as_row(number, cells):
            yield number, cells

    def _as_row(self, number: int, cells: list[str]) -> list[str] | None:
        """None for a blank line, a ruler, a comment or the header again."""
        names = self._layout.names
        is_blank = not "".join(cells).strip("- \x1a")
        is_full = len(cells) == len(names) and any(cells[1:]) and self._layout.separator != BLANKS
        if is_blank or (cells[0].startswith(self._comment) and not is_full):
            return None
        if list(map(column_key, cells[: len(names)])) == self._keys:
            return None
        if self._layout.trails and len(cells) > len(names) and not cells[-1]:
            cells.pop()
        if len(cells) != len(names) and self._mend:
            return self._mend(number, names, cells, self._layout.separator)
        if any(cells[len(names) :]):
            cause = f"this row has {len(cells)} cells, but the header has {len(names)}"
            raise InputError(f"{self._path}:{number}: {cause}")
        return cells + [""] * (len(names) - len(cells))

    def require_closed_quotes(self) -> None:
        if self._open:
            raise InputError(f"{self._path}:{self._open[0][0]}: a quote opens and never closes")


def _matches(lines: Any, pattern: str) -> Any:
    return pc.match_substring_regex(lines, pattern).to_numpy(zero_copy_only=False)


def _parquet_chunks(
    path: Path, keep: Callable[[Sequence[str]], Collection[str]] | None
) -> Iterator[pd.DataFrame]:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            schema = file.schema_arrow
            names = list(keep(schema.names) if keep else schema.names)
            first = 1
            empty = schema.empty_table().select(names)
            for batch in chain(file.iter_batches(_PARQUET_ROWS, columns=names), [empty]):
                cells = {name: pd.array(_as_text(batch[name]), "str") for name in names}
                yield pd.DataFrame(cells, index=range(first, first + len(batch)))
                first += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from None


def _as_text(column: Any) -> Any:
    if pa.types.is_duration(column.type):
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
        column = pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    elif pa.types.is_nested(column.type):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()])
    return pc.utf8_trim_whitespace(column.cast(pa.large_string())).fill_null("")
