"""The text that `dcgmi dmon` prints, as a table."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from elastisim_py.features.telemetry.formats.columns import GPU, TIME, TURN_TIME
from elastisim_py.formats.files import text_pieces
from elastisim_py.model.errors import InputError

_HEADER = re.compile(r"# ?Entity[ \t]+(.*)")
_ROW = re.compile(r"(.*?)\bGPU +(\d+)\s+(.*)")


def is_dmon(path: Path, encoding: str) -> bool:
    return bool(_HEADER.search(next(text_pieces(path, None, encoding), "")[:10_000]))


def dmon_chunks(
    path: Path, interval: float, encoding: str, notes: list[str]
) -> Iterator[pd.DataFrame]:
    """The tool prints no times. Unless one was put before each line, they are `interval` apart.

    Such times are on no clock, and their column is `TURN_TIME`.
    """
    names: list[str] = []
    turns: Counter[str] = Counter()
    number, is_stamped = 0, False
    for piece in text_pieces(path, None, encoding, notes):
        rows = {}
        for line in piece.split("\n"):
            number += 1
            if header := _HEADER.search(line):
                if names and names != header[1].split():
                    raise InputError(f"{path}:{number}: the fields change; split the file here")
                names = header[1].split()
            elif (row := _ROW.match(line)) and len(cells := row[3].split()) == len(names):
                stamp = row[1].strip("[],: \t")
                is_stamped |= bool(stamp)
                rows[number] = [stamp or str(turns[row[2]] * interval), row[2], *cells]
                turns[row[2]] += 1
        columns = [TIME if is_stamped else TURN_TIME, GPU, *names]
        yield pd.DataFrame(list(rows.values()), list(rows), columns, dtype="str")
