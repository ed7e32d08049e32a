"""Samples wait on disk, sorted into parts by their GPU, so that memory holds one part at a time.

A *series* is what one GPU of one node reports for one job. All its samples are in one part.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from elastisim_py.features.telemetry.formats.columns import GPU, JOB, NODE, TIME
from elastisim_py.model.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_PARTS = 61
# A series' key packs the numbers of its job, node and GPU.
_BITS = {JOB: 25, NODE: 19, GPU: 19}
_KEY = "series key"
_CELL_BYTES = 8


class _Piece(NamedTuple):
    rows: int
    offsets: Mapping[str, int]


def _key(numbers: Mapping[str, Any]) -> Any:
    return (numbers[JOB] << _BITS[NODE] | numbers[NODE]) << _BITS[GPU] | numbers[GPU]


def _read(file: IO[bytes], pieces: list[_Piece], name: str) -> Floats:
    values, first = np.full(sum(piece.rows for piece in pieces), np.nan), 0
    for rows, offsets in pieces:
        if name in offsets:
            os.preadv(file.fileno(), [values[first : first + rows].data], offsets[name])
        first += rows
    return values


class Store:
    """`labels` numbers the jobs, nodes and GPUs. `columns` has the names of all measured values."""

    def __init__(self, file: IO[bytes]) -> None:
        self.labels: dict[str, dict[str, int]] = {label: {} for label in _BITS}
        self.columns: dict[str, None] = {}
        self._file = file
        self._pieces: list[list[_Piece]] = [[] for _ in range(_PARTS)]

    def add(self, samples: pd.DataFrame) -> None:
        keys = _key({label: self._numbers(label, samples[label]) for label in _BITS})
        parts = keys % _PARTS
        values = {str(name): samples[name].to_numpy(float) for name in samples if name not in _BITS}
        values = {name: column for name, column in values.items() if not np.isnan(column).all()}
        self.columns |= dict.fromkeys(name for name in values if name != TIME)
        order, offsets = np.argsort(parts.astype(np.uint8), kind="stable"), {}
        columns: dict[str, NDArray[Any]] = {_KEY: keys, **values}
        for name, column in columns.items():
            offsets[name] = self._file.tell()
            self._file.write(column[order].data)
        for pieces, rows in zip(self._pieces, np.bincount(parts).tolist(), strict=False):
            if rows:
                pieces.append(_Piece(rows, offsets))
                offsets = {name: offset + rows * _CELL_BYTES for name, offset in offsets.items()}

    def _numbers(self, label: str, column: pd.Series[str]) -> Integers:
        known, (codes, names) = self.labels[label], pd.factorize(column)
        numbers = [known.setdefault(name, len(known)) for name in names.tolist()]
        if len(known) > 1 << _BITS[label]:
            raise InputError(f"{label} has more values than the limit of {1 << _BITS[label]:,}")
        return np.array(numbers, np.int64)[codes]

    @staticmethod
    def unpack(keys: Integers) -> dict[str, Integers]:
        numbers = {}
        for label, bits in reversed(_BITS.items()):
            numbers[label], keys = keys & (1 << bits) - 1, keys >> bits
        return dict(reversed(numbers.items()))

    def parts(self) -> Iterator[Part]:
        self._file.flush()
        return (Part(self._file, pieces) for pieces in self._pieces if pieces)

    def pieces_of(self, names: Mapping[str, str], column: str) -> Iterator[tuple[Floats, Floats]]:
        """The times and values of one series, in no order."""
        key = _key({label: self.labels[label][name] for label, name in names.items()})
        for piece in self._pieces[key % _PARTS]:
            keys, times, values = (_read(self._file, [piece], n) for n in (_KEY, TIME, column))
            if (is_its := keys.view(np.int64) == key).any():
                yield times[is_its], values[is_its]


@contextmanager
def temporary_store() -> Iterator[Store]:
    try:
        with tempfile.TemporaryFile() as file:
            yield Store(file)
    except OSError as error:
        cause = f"cannot hold the samples ({error.strerror}); name another folder in TMPDIR"
        raise InputError(f"{tempfile.gettempdir()}: {cause}") from None


class Part:
    """Whole series, one after the other, each in the order of time and with no time twice.

    `keys` has each series' key, and `starts` the index of its first sample.
    """

    def __init__(self, file: IO[bytes], pieces: list[_Piece]) -> None:
        self._file, self._pieces = file, pieces
        keys, times = _read(file, pieces, _KEY).view(np.int64), _read(file, pieces, TIME)
        self._order = np.lexsort((times, keys)).astype(np.uint32)
        keys = keys[self._order]
        times = times[self._order]
        opens_series = np.append(True, keys[1:] != keys[:-1])
        self._is_new = opens_series | np.append(True, times[1:] != times[:-1])
        self.keys: Integers = keys[opens_series]
        self.starts: Integers = np.flatnonzero(opens_series[self._is_new])
        self.times: Floats = times[self._is_new]
        self.repeats: dict[str, int] = {}

    def has(self, name: str) -> bool:
        return any(name in piece.offsets for piece in self._pieces)

    def column(self, name: str) -> Floats:
        """NaN where there is no value. Values for one time are averaged, and count as `repeats`."""
        values = _read(self._file, self._pieces, name)[self._order]
        if len(values) == len(self.times):
            return values
        firsts, is_known = np.flatnonzero(self._is_new), ~np.isnan(values)
        counts = np.add.reduceat(is_known, firsts, dtype=np.uint32)
        self.repeats[name] = int(is_known.sum() - np.count_nonzero(counts))
        values[~is_known] = 0.0
        values = np.add.reduceat(values, firsts)
        with np.errstate(invalid="ignore"):
            values /= counts
        return values
