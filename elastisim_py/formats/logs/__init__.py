"""Job logs of real clusters. Importing this package imports nothing heavy; reading a log does."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from elastisim_py.formats.logs.options import LogOptions

if TYPE_CHECKING:
    from elastisim_py.formats.logs.log import Log

__all__ = ["LogOptions", "read_log"]


def read_log(path: Path, options: LogOptions | None = None, text: str | None = None) -> Log:
    """`text` is the file's, if it has been read already. Raises `InputError`."""
    from elastisim_py.formats.logs.reader import read

    return read(Path(path), options or LogOptions(), text)
