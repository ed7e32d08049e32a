"""Finds the files of telemetry, and names the node of each in case its rows do not."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from elastisim_py.features.telemetry.samples import GPU_SAMPLES
from elastisim_py.formats.summary import SUMMARY_NAME, read_summary
from elastisim_py.model.errors import InputError

_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".dmon", ".parquet", ".pq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class Source(NamedTuple):
    path: Path
    node: str

    def partition(self) -> dict[str, str]:
        """The columns that a partitioned table keeps in its folders' names, as in `job_id=7/`."""
        pairs = (unquote(name).partition("=") for name in self.path.absolute().parent.parts)
        return {key: "" if value == _NO_VALUE else value for key, _, value in pairs if value}


def find_sources(
    paths: Sequence[Path], outputs: Iterable[Path], log: Path | None, notes: list[str]
) -> list[Source]:
    """In a folder, the analysis' own `outputs` and the `log` are passed over."""
    skipped = set(map(os.path.realpath, outputs))
    for path in filter(None, [*paths, log]):
        if os.path.realpath(path) in skipped:
            raise InputError(f"{path}: a result would overwrite it; choose another --out")
    skipped |= {os.path.realpath(log)} if log else set()
    found: dict[str, Path] = {}
    for path in paths:
        if not os.path.exists(path):
            raise InputError(f"{path}: there is no such file or folder")
        files = _files_in(path, skipped, notes) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path}: this folder has no file named *{', *'.join(_SUFFIXES)}")
        found |= {os.path.realpath(file): file for file in files}
    if len(found) > 1 and sum(file.stem == GPU_SAMPLES.name for file in found.values()) > 1:
        raise InputError("every run numbers its jobs from 0, so analyze one run at a time")
    files = list(found.values())
    folders = [file.absolute().parent.name for file in files]
    names = [file.name.partition(".")[0] for file in files]
    if len(set(names)) == 1:  # as in node1/gpus.csv, or gpus.node1.csv
        stems = [Path(file.name.removesuffix(".gz")).stem for file in files]
        names = next((other for other in (folders, stems) if len(set(other)) > 1), names)
    return list(map(Source, files, names))


def _files_in(folder: Path, skipped: set[str], notes: list[str]) -> list[Path]:
    if (folder / SUMMARY_NAME).is_file():
        summary = read_summary(folder / SUMMARY_NAME)
        if not (name := summary.get("tables", {}).get(GPU_SAMPLES.name)):
            raise InputError(
                f"{folder}: this run did not sample GPUs. "
                "That takes a platform with GPUs, and the settings sensing and sensing_interval"
            )
        if not summary.get("complete"):
            notes.append(f"{folder}: this run stopped before its last job ended")
        return [folder / name]
    files = []
    try:
        for path in sorted(folder.iterdir()):
            if path.name.startswith(".") or os.path.realpath(path) in skipped:
                continue
            if path.is_dir():
                files += _files_in(path, skipped | {os.path.realpath(folder)}, notes)
            elif path.name.lower().removesuffix(".gz").endswith(_SUFFIXES):
                files.append(path)
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
    return files
