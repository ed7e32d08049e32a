"""Reads the result tables: fast as a simulator wrote them, and still when saved in another way.

A function that takes a `stream` reads that instead of the file, whose path then serves messages.
"""

from __future__ import annotations

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from elastisim_py.formats.files import text_pieces
from elastisim_py.formats.tables import TABLES, UNKNOWN, cell_text
from elastisim_py.formats.text_tables import as_numbers, column_key, table_chunks
from elastisim_py.model.errors import InputError
from elastisim_py.model.tables import WAITING_PERIODS, Table

BLOCK_BYTES = 1 << 22

_HEAD_LINES = 20
_MOST_OTHER_COLUMNS = 2
_ARROW_TYPES = {float: pa.float64(), int: pa.int64(), str: pa.large_string()}
# In the other tables, a column of floats may have empty cells.
_ALWAYS_FINITE = {
    *("job_statistics", "node_utilization", "resizes", "rejections", "task_times"),
    *("network_activity", "pfs_utilization", "waiting_periods", "wait_reasons"),
}
# Results of the first release lack these.
_NEWER_COLUMNS = {"job_details": ("Eligible time",)}


def table_in(path: Path) -> str | None:
    """Which result table a file holds, by its header."""
    if not path.is_file():
        return None
    try:
        lines = _head(path, None)
    except InputError:
        return None
    needed = {name: _needed_keys(name) for name in TABLES if _has_telling_header(TABLES[name])}
    for line in lines:
        keys = set(map(column_key, re.split(r"[,;|\t]", line[:1000])))
        for name, columns in needed.items():
            if columns <= keys and len(keys - columns) <= _MOST_OTHER_COLUMNS:
                return name
    # The tables of CPUs and GPUs have the same header, so there the name must tell.
    named = [n for n, table in TABLES.items() if table.per_node and n[:3] in path.name.lower()]
    return named[0] if len(named) == 1 and lines[0].startswith("Time,") else None


def _has_telling_header(table: Table) -> bool:
    """Many a job log has columns named Start and End."""
    return not table.per_node and table is not WAITING_PERIODS


def read_result_table(table: str, path: Path, stream: IO[bytes] | None = None) -> pd.DataFrame:
    """A whole table, with the columns and types of its declaration. Raises `InputError`."""
    if TABLES[table].per_node:
        names, samples = zip(*sample_pieces(path, stream), strict=True)
        return pd.DataFrame(np.concatenate(samples), columns=names[0], copy=False)
    kinds = dict(TABLES[table].columns)
    for column in _NEWER_COLUMNS.get(table, ()):
        if not any(column in line for line in _head(path, stream)):
            kinds.pop(column, None)
    if optional := TABLES[table].optional:
        rows = (set(map(column_key, re.split(r"[,;|\t]", line))) for line in _head(path, stream))
        header = next((keys for keys in rows if _needed_keys(table) <= keys), set())
        kinds |= {name: kind for name, kind in optional.items() if column_key(name) in header}
    pieces = pa.Table.from_batches(table_pieces(path, table, kinds, stream), _schema(kinds))
    frame: pd.DataFrame = pieces.combine_chunks().to_pandas(use_threads=False)
    for column, kind in kinds.items():
        if kind is str and frame[column].str.startswith("'").any():
            frame[column] = frame[column].map(cell_text)
    if table == "job_statistics":
        # A job that never started has -1 in the file, which must not slip into a mean.
        frame.loc[frame["Start Time"] == UNKNOWN, ["Start Time", "Wait Time", "Makespan"]] = None
    return frame


def table_pieces(
    path: Path, table: str, kinds: Mapping[str, type], stream: IO[bytes] | None = None
) -> Iterator[pa.RecordBatch]:
    """The columns in `kinds`, as `float`, `int` or `str`, in pieces that are never empty."""
    schema = _schema(kinds)
    done = 0
    try:
        with pyarrow.csv.open_csv(
            path if stream is None else _rewound(stream),
            read_options=pyarrow.csv.ReadOptions(block_size=BLOCK_BYTES, use_threads=False),
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=schema, include_columns=schema.names, null_values=[""]
            ),
        ) as pieces:
            for piece in filter(len, pieces):
                if not _has_all_numbers(piece, table, kinds):
                    raise ValueError
                done += len(piece)
                yield piece
    except (OSError, ValueError, pa.ArrowException):
        # The slower reader takes over, and either copes or names the line.
        for rows in _checked_pieces(path, table, kinds, stream):
            if len(rows) > done:
                yield from pa.Table.from_pandas(rows[done:], schema).combine_chunks().to_batches()
            done = max(done - len(rows), 0)


def sample_pieces(
    path: Path, stream: IO[bytes] | None = None
) -> Iterator[tuple[list[str], NDArray[np.float64]]]:
    """A table with a column for each node, which is too wide for Arrow: its names and some rows.

    The first piece has no rows.
    """
    try:
        with _lines(path, stream) as file:
            names = [cell_text(name) for name in next(csv.reader(file), ["Time"])]
            yield names, np.empty((0, len(names)))
            while rows := [line for line in file.readlines(BLOCK_BYTES) if line.strip()]:
                samples = np.loadtxt(rows, delimiter=",", ndmin=2)
                if samples.shape[1] != len(names):
                    raise ValueError(f"rows have {samples.shape[1]} cells, the header {len(names)}")
                yield names, samples
    except (OSError, ValueError, EOFError, csv.Error, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


def _lines(path: Path, stream: IO[bytes] | None) -> IO[str]:
    if stream is not None:
        return io.StringIO(_text(path, stream), newline="")
    if path.suffix == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", newline="")
    return path.open(encoding="utf-8-sig", newline="")


def _rewound(stream: IO[bytes]) -> IO[bytes]:
    stream.seek(0)
    return stream


def _text(path: Path, stream: IO[bytes] | None) -> str | None:
    if stream is None:
        return None
    try:
        return _rewound(stream).read().decode("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


def _head(path: Path, stream: IO[bytes] | None) -> list[str]:
    if stream is not None:
        return _rewound(stream).read(1 << 12).decode(errors="replace").split("\n")[:_HEAD_LINES]
    with closing(text_pieces(path)) as pieces:
        return next(pieces, "").split("\n", _HEAD_LINES)[:_HEAD_LINES]


def _schema(kinds: Mapping[str, type]) -> pa.Schema:
    return pa.schema({name: _ARROW_TYPES[kind] for name, kind in kinds.items()})


def _needed_keys(table: str) -> set[str]:
    columns = set(TABLES[table].columns).difference(_NEWER_COLUMNS.get(table, ()))
    return set(map(column_key, columns))


def _has_all_numbers(piece: pa.RecordBatch, table: str, kinds: Mapping[str, type]) -> bool:
    for name, kind in kinds.items():
        if kind is int or (kind is float and table in _ALWAYS_FINITE):
            column = piece[name]
            if column.null_count or not pc.all(pc.is_finite(column)).as_py():
                return False
    return True


def _checked_pieces(
    path: Path, table: str, kinds: Mapping[str, type], stream: IO[bytes] | None
) -> Iterator[pd.DataFrame]:
    needed = _needed_keys(table).union(map(column_key, kinds))
    text = _text(path, stream)
    for chunk in table_chunks(path, lambda names: needed <= set(map(column_key, names)), text=text):
        names = {column_key(name): name for name in chunk.columns}
        rows = pd.DataFrame({name: chunk[names[column_key(name)]] for name in kinds})
        for name, kind in kinds.items():
            if kind is str:
                continue
            numbers = as_numbers(rows[name], path)
            if kind is int:
                is_wrong, expected = (numbers % 1 != 0) | (numbers.abs() > 2**53), "a whole number"
            else:
                is_wrong, expected = numbers.isna() & (table in _ALWAYS_FINITE), "a number"
            if is_wrong.any():
                line, found = is_wrong.idxmax(), rows[name][is_wrong].iloc[0][:40]
                raise InputError(f"{path}:{line}: {name}: expected {expected}, found {found!r}")
            rows[name] = numbers.astype(kind)
        yield rows
