"""The JSON files of a sweep's folder: its index, and the record in each run's folder."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from elastisim_py.formats.staged_file import StagedFile
from elastisim_py.model.errors import InputError
from elastisim_py.model.text import as_text, number_text

FORMAT_VERSION = 1
INDEX_NAME = "sweep_index.json"
RECORD_NAME = "run.json"
REPORT_NAME = "report.html"

Label = bool | int | float | str


class Result(Struct, frozen=True, kw_only=True):
    """What became of a run. `folder` starts at the sweep's, and is empty if the run has none."""

    status: Literal["done", "failed", "missing"]
    folder: str = ""
    error: str = ""
    notes: list[str] = []
    metrics: dict[str, float | None] = {}


class Record(Struct, frozen=True, kw_only=True):
    """`sizes` has the bytes of each file beside it. `dropped` names the tables not kept.

    `metrics_window` is None if the run was simulated, but could not be measured.
    """

    result: Result
    metrics_window: str | None
    sizes: dict[str, int]
    dropped: list[str]


class Entry(Struct, frozen=True):
    labels: dict[str, Label]
    seed: int | None
    result: Result


class Index(Struct, frozen=True, kw_only=True):
    """All that tables and report need. `axes` has the varied columns, grouped as they change."""

    format_version: int = FORMAT_VERSION
    simulator: str
    title: str = ""
    description: str = ""
    axes: list[list[str]]
    baseline: dict[str, Label]
    metrics_window: str
    runs: list[Entry]


class _Versioned(Struct):
    format_version: int


def label_text(label: Label) -> str:
    return number_text(label) if isinstance(label, float) else as_text(label)


def describe(labels: Mapping[str, Label]) -> str:
    return ", ".join(f"{key} = {label_text(label)}" for key, label in labels.items())


def write_json(value: Index | Record, path: Path) -> None:
    file = StagedFile(path)
    file.write(msgspec.json.encode(value).decode() + "\n")
    file.commit()


def read_index(folder: Path) -> Index:
    path = folder / INDEX_NAME
    try:
        data = path.read_bytes()
        version = msgspec.json.decode(data, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise InputError(f"{path}: version {version} needs a newer elastisim-py")
        index = msgspec.json.decode(data, type=Index)
    except FileNotFoundError:
        raise InputError(f"{folder}: this is no sweep's folder; it has no {INDEX_NAME}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"{path}: it is damaged: {error}") from None
    columns = {column for axis in index.axes for column in axis}
    are_labelled = all(run.labels.keys() == columns for run in index.runs)
    if not (index.runs and all(index.axes) and are_labelled and index.baseline.keys() <= columns):
        raise InputError(f"{path}: it is damaged: its runs do not match its axes")
    return index


def read_record(run_folder: Path) -> Record | None:
    """None unless the record and all the files that it lists are whole."""
    try:
        record = msgspec.json.decode((run_folder / RECORD_NAME).read_bytes(), type=Record)
        sizes = {name: (run_folder / name).stat().st_size for name in record.sizes}
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    return record if sizes == record.sizes else None
