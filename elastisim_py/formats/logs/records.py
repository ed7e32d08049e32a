"""Accounting files with a record on each line and no header, as most batch systems write them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from elastisim_py.formats.files import text_pieces
from elastisim_py.formats.logs.dialects import Dialect
from elastisim_py.formats.logs.reading import Reading

Record = Mapping[str, object]


class NoJobError(Exception):
    """A sound record stands for no job. The message is the reason for which it is skipped."""


class RecordFormat(NamedTuple):
    """A file is in this format if `mark` finds a line near its top.

    `parse` gives a line's values by field. It raises `NoJobError`, or `ValueError` or
    `LookupError` if the line is malformed.
    """

    dialect: Dialect
    mark: re.Pattern[str]
    parse: Callable[[str], Record]


def numbered_records(
    text: str, kind: RecordFormat, reading: Reading
) -> Iterator[tuple[int, Record]]:
    """Each job with the number of its line. Blank lines and comments are no rows."""
    tally = reading.tally
    skipped: dict[str, list[int]] = {}
    lines = (
        line for piece in text_pieces(Path(reading.source), text) for line in piece.split("\n")
    )
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line.strip("\x1a") or line.startswith("#"):
            continue
        tally.read += 1
        try:
            yield number, kind.parse(line)
        except NoJobError as reason:
            skipped.setdefault(str(reason), []).append(number)
        except (ValueError, LookupError):
            skipped.setdefault(f"no whole record of {kind.dialect.name}", []).append(number)
    for why, numbers in skipped.items():
        tally.skip_lines(numbers, why)
