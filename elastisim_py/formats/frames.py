"""Writes pandas tables. An earlier file stays until the new one is whole."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from elastisim_py.formats.staged_file import replacing
from elastisim_py.formats.tables import guarded


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Without the index, and so that a spreadsheet runs none of its text."""
    safe = frame.rename(columns=_guarded_if_text)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(_guarded_if_text)
    with replacing(path) as staged:
        safe.to_csv(staged, index=False, lineterminator="\n", compression=None)


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    with replacing(path) as staged:
        frame.to_parquet(staged, index=False)


def _guarded_if_text(value: object) -> object:
    return guarded(value) if isinstance(value, str) else value
