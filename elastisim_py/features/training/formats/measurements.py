"""Finds measured times in a file or a folder, and sorts them by network."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from elastisim_py.features.training.formats.layouts import Defaults, holds_times, read_rows
from elastisim_py.formats.text_tables import NoHeaderError, read_table
from elastisim_py.model.errors import InputError, listed

_SUFFIXES = (".csv", ".tsv", ".parquet")
_DEEPEST = 2
_POLLUX_FILES = ("placements", "scalability")
# Pollux's step times come without the size of an epoch. These are derived from its
# validation logs (Qiao et al., OSDI 2021); they scale the epoch times, and enter no error.
_POLLUX_SAMPLES = {
    "bert": 88_600,
    "cifar10": 50_000,
    "deepspeech2": 7_140,
    "imagenet": 1_281_000,
    "ncf": 4_971_000,
    "yolov3": 16_550,
}
_EXPECTED = "expected a column step_time or epoch_time, or ElasticFlow's layout"


class Measurements(NamedTuple):
    """For each network, rows as `read_rows` gives them. `files` are those that had any."""

    networks: dict[str, pd.DataFrame]
    files: list[Path]
    notes: list[str]


def read_measurements(path: Path, defaults: Defaults) -> Measurements:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder")
    parts: dict[tuple[Path, str], list[pd.DataFrame]] = defaultdict(list)
    files, others = [], []
    notes: list[str] = []
    for file in _tables_in(path, _DEEPEST) if path.is_dir() else [path]:
        table = _table_of_times(file, defaults.encoding, notes)
        if table is None:
            others.append(file)
            continue
        files.append(file)
        home, default_name = _home_and_name(file)
        rows = read_rows(table, file, defaults, notes)
        if _stem(file).lower() in _POLLUX_FILES and default_name in _POLLUX_SAMPLES:
            rows = rows.fillna({"samples": _POLLUX_SAMPLES[default_name]})
        for name, named in rows.groupby(rows.pop("network").replace("", default_name), sort=False):
            parts[home, str(name)].append(named)
    if not parts:
        raise InputError(f"{path}: it has no measured times" + ("" if files else f"; {_EXPECTED}"))
    uses = Counter(name for _, name in parts)
    top = Path(os.path.abspath(path))
    networks = {
        name if uses[name] == 1 else _qualified(home, name, top): pd.concat(rows, ignore_index=True)
        for (home, name), rows in parts.items()
    }
    if names := [file.relative_to(path) for file in others]:
        notes.append(f"{path}: no measured times in {listed(names, 3)}")
    return Measurements(networks, files, notes)


def _tables_in(folder: Path, depth: int) -> Iterator[Path]:
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
    for path in paths:
        if path.is_dir() and depth:
            yield from _tables_in(path, depth - 1)
        elif path.is_file() and path.name.lower().removesuffix(".gz").endswith(_SUFFIXES):
            yield path


def _table_of_times(file: Path, encoding: str, notes: list[str]) -> pd.DataFrame | None:
    """None for a table of something else."""
    try:
        table = read_table(file, holds_times, encoding=encoding, notes=notes)
    except NoHeaderError:
        return None
    return table if holds_times(table.columns) else None


def _stem(file: Path) -> str:
    return Path(file.stem).stem if file.suffix.lower() == ".gz" else file.stem


def _home_and_name(file: Path) -> tuple[Path, str]:
    """Rows of one name are of one network only if their files share a home folder."""
    folder = Path(os.path.abspath(file)).parent
    if _stem(file).lower() in _POLLUX_FILES:
        return folder.parent, folder.name
    return folder, _stem(file)


def _qualified(home: Path, name: str, top: Path) -> str:
    return Path(os.path.relpath(home, top), name).as_posix()
