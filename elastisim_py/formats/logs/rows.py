"""A table of NumPy columns. Importing pandas would take longer than replaying a small log."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from elastisim_py.model.text import number_text

if TYPE_CHECKING:
    import pandas as pd

Array = NDArray[Any]


class Rows:
    """Columns of one length, by name. `lines` has each row's place in its file.

    A column of text holds objects, and equal texts in it are one object.
    """

    def __init__(self, lines: Array, columns: Mapping[str, Array]) -> None:
        self.lines = lines
        self.columns = dict(columns)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __setitem__(self, name: str, column: Array) -> None:
        self.columns[name] = column

    def take(self, which: Array | slice) -> Rows:
        """The rows that a mask, a slice or a list of positions picks."""
        lines = self.lines[which]
        picked = Rows(lines, {})
        for name, column in self.columns.items():
            if len(column) and column.strides == (0,):
                picked[name] = np.broadcast_to(column[:1], len(lines))
            else:
                picked[name] = column[which]
        return picked

    def copy(self) -> Rows:
        """Shares the columns, so these are to be replaced and never changed in place."""
        return Rows(self.lines, self.columns)

    def fill(self, name: str, value: str | float) -> None:
        """Sets a whole column to one value, which takes no memory."""
        kind = object if isinstance(value, str) else None
        self[name] = np.broadcast_to(np.array(value, kind), len(self))

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> Rows:
        """The columns of a frame that is indexed by line."""
        rows = cls(frame.index.to_numpy("int64"), {})
        for name, column in frame.items():
            if column.dtype.kind in "biuf":
                rows[str(name)] = column.to_numpy()
            else:
                rows[str(name)] = texts_of(column)
        return rows

    def frame(self) -> pd.DataFrame:
        """The same as a pandas frame, indexed by line."""
        import pandas as pd

        texts = {name: "str" for name, column in self.columns.items() if column.dtype == object}
        return pd.DataFrame(self.columns, self.lines).astype(texts)


def texts_of(column: pd.Series[str]) -> Array:
    """A column of pandas as one of `Rows`."""
    codes, texts = column.factorize()
    return np.asarray(texts, object).take(codes)


def filled(column: Array, other: Array | float) -> Array:
    """The numbers of a column, with `other` where they are unknown."""
    return np.where(np.isnan(column), other, column)


def only_where(is_kept: Array, column: Array) -> Array:
    """The numbers of a column, unknown where they are not kept."""
    return np.where(is_kept, column, np.nan)


def is_known(column: Array) -> Array:
    """Which numbers are not NaN."""
    return ~np.isnan(column)


def mapped(column: Array, function: Callable[[Any], Any], kind: type = object) -> Array:
    """The function's value for each cell. It is called once for each distinct one."""
    if column.dtype != object:
        distinct, codes = np.unique(column, return_inverse=True)
        return np.fromiter(map(function, distinct.tolist()), kind, len(distinct))[codes]
    cells = column.tolist()
    values = {cell: function(cell) for cell in dict.fromkeys(cells)}
    return np.fromiter(map(values.__getitem__, cells), kind, len(cells))


def number_texts(column: Array) -> Array:
    """Each number as its shortest text, which is empty for NaN."""
    texts = np.empty(len(column), object)
    texts.fill("")
    if np.isnan(column).all():
        return texts
    is_whole = (np.abs(column) < 1e15) & (column == np.floor(column))
    texts[is_whole] = mapped(column[is_whole].astype("int64"), str)
    is_other = is_known(column) & ~is_whole
    texts[is_other] = mapped(column[is_other], number_text)
    return texts


def groups_of(column: Array) -> Array:
    """A number for each text, which equal texts share."""
    cells = column.tolist()
    numbers = dict(zip(cells, range(len(cells)), strict=True))
    return np.fromiter(map(numbers.__getitem__, cells), np.int64, len(cells))
