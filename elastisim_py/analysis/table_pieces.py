"""Result tables in pieces: fast as a simulator wrote them, and still read when saved otherwise."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from elastisim_py.formats.files import text_pieces
from elastisim_py.formats.tables import FIXED_HEADERS, PER_NODE_TABLES
from elastisim_py.formats.text_tables import as_numbers, column_key, table_chunks
from elastisim_py.model.errors import InputError

BLOCK_BYTES = 1 << 22

_HEAD_LINES = 20
_MOST_OTHER_COLUMNS = 2
_KEYS = {table: set(map(column_key, header.split(","))) for table, header in FIXED_HEADERS.items()}
_ARROW_TYPES = {float: pa.float64(), int: pa.int64(), str: pa.large_string()}


def table_in(path: Path) -> str | None:
    """Which result table a file holds, by its header."""
    if not path.is_file():
        return None
    try:
        with closing(text_pieces(path)) as pieces:
            lines = next(pieces, "").split("\n", _HEAD_LINES)[:_HEAD_LINES]
    except InputError:
        return None
    for line in lines:
        keys = set(map(column_key, re.split(r"[,;|\t]", line[:1000])))
        for table, needed in _KEYS.items():
            if needed <= keys and len(keys - needed) <= _MOST_OTHER_COLUMNS:
                return table
    # The tables of CPUs and GPUs have the same header, so there the name must tell.
    named = [table for table in PER_NODE_TABLES if table[:3] in path.name.lower()]
    return named[0] if len(named) == 1 and lines[0].startswith("Time,") else None


def table_pieces(path: Path, table: str, kinds: Mapping[str, type]) -> Iterator[pa.RecordBatch]:
    """The columns in `kinds`, as `float`, `int` or `str`. No piece is empty; numbers are finite."""
    schema = pa.schema({name: _ARROW_TYPES[kind] for name, kind in kinds.items()})
    done = 0
    try:
        with pyarrow.csv.open_csv(
            path,
            read_options=pyarrow.csv.ReadOptions(block_size=BLOCK_BYTES, use_threads=False),
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=schema, include_columns=schema.names, null_values=[]
            ),
        ) as pieces:
            for piece in filter(len, pieces):
                floats = (piece[name] for name, kind in kinds.items() if kind is float)
                if not all(pc.all(pc.is_finite(column)).as_py() for column in floats):
                    raise ValueError
                done += len(piece)
                yield piece
    except (OSError, ValueError, pa.ArrowException):
        # The slower reader takes over, and either copes or names the line.
        for rows in _checked_pieces(path, table, kinds):
            if len(rows) > done:
                yield from pa.Table.from_pandas(rows[done:], schema).combine_chunks().to_batches()
            done = max(done - len(rows), 0)


def _checked_pieces(path: Path, table: str, kinds: Mapping[str, type]) -> Iterator[pd.DataFrame]:
    for chunk in table_chunks(path, lambda names: _KEYS[table] <= set(map(column_key, names))):
        names = {column_key(name): name for name in chunk.columns}
        rows = pd.DataFrame({name: chunk[names[column_key(name)]] for name in kinds})
        for name in (name for name, kind in kinds.items() if kind is not str):
            numbers = as_numbers(rows[name], path)
            is_whole = kinds[name] is int
            is_wrong = (numbers % 1 != 0) | (numbers.abs() > 2**53) if is_whole else numbers.isna()
            if is_wrong.any():
                line, expected = is_wrong.idxmax(), "a whole number" if is_whole else "a number"
                found = rows[name][is_wrong].iloc[0][:40]
                raise InputError(f"{path}:{line}: {name}: expected {expected}, found {found!r}")
            rows[name] = numbers.astype(kinds[name])
        yield rows
