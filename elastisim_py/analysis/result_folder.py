"""Finds the tables of a run: ours by `summary.json`, ElastiSim's by their headers."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from elastisim_py.analysis.node_intervals import (
    NodeIntervals,
    intervals_of_attempts,
    read_node_intervals,
)
from elastisim_py.formats.summary import SUMMARY_NAME, Summary, read_summary
from elastisim_py.formats.table_reader import read_result_table, table_in
from elastisim_py.model.errors import InputError, listed


class ResultFolder(NamedTuple):
    """One run's files: `paths` has each table's. `summary` is empty for a run of ElastiSim."""

    summary: Summary
    paths: dict[str, Path]

    def has(self, *tables: str) -> bool:
        """Whether the run wrote these, and they were kept."""
        return all(name in self.paths and self.paths[name].is_file() for name in tables)

    def read(self, table: str) -> pd.DataFrame:
        """A table as `read_results` gives it."""
        return read_result_table(table, self.paths[table])

    def read_node_intervals(self) -> NodeIntervals | None:
        """From `attempts`, or in older results and ElastiSim's from `node_utilization`."""
        kept = {table for table, path in self.paths.items() if path.is_file()}
        if "attempts" in kept and "node_names" in self.summary:
            return intervals_of_attempts(self.paths["attempts"], self.summary)
        if "node_utilization" in kept:
            return read_node_intervals(self.paths["node_utilization"])
        return None


def find_results(path: Path) -> ResultFolder | None:
    """`path` is a folder, or its summary or job statistics. None for any other file."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder")
    if path.is_dir():
        if (path / SUMMARY_NAME).exists():
            return _own_results(path)
        return ResultFolder({}, _tables_by_header(path))
    if path.name == SUMMARY_NAME:
        return _own_results(path.parent)
    if table_in(path) != "job_statistics":
        return None
    if (path.parent / SUMMARY_NAME).exists():
        own = _own_results(path.parent)
        if own.paths["job_statistics"].resolve() == path.resolve():
            return own
    try:
        return ResultFolder({}, _tables_by_header(path.parent))
    except InputError:  # several runs share the folder, so no other table is known to be this one's
        return ResultFolder({}, {"job_statistics": path})


def _own_results(folder: Path) -> ResultFolder:
    summary = read_summary(folder / SUMMARY_NAME)
    kinds = {"tables": dict, "metrics": dict, "settings": dict, "nodes": int}
    is_whole = all(isinstance(summary.get(key), kind) for key, kind in kinds.items())
    if not is_whole or "job_statistics" not in summary["tables"]:
        raise InputError(f"{folder / SUMMARY_NAME}: is not the summary of a run")
    names = summary["tables"]
    return ResultFolder(summary, {table: folder / str(name) for table, name in names.items()})


def _tables_by_header(folder: Path) -> dict[str, Path]:
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
    found: dict[str, list[Path]] = {}
    for entry in entries:
        if table := table_in(entry):
            found.setdefault(table, []).append(entry)
    if "job_statistics" not in found:
        inner = [entry for entry in entries if any(entry.glob("*job_statistics*"))]
        hint = f"; try {listed(inner, 3)}" if inner else ""
        raise InputError(f"{folder}: holds neither {SUMMARY_NAME} nor job statistics{hint}")
    for table, paths in found.items():
        if len({path.name.removesuffix(".gz") for path in paths}) > 1:
            names = listed(path.name for path in paths)
            raise InputError(
                f"{folder}: holds several {table} tables ({names}); give each run a folder, "
                "or name one file of job statistics"
            )
    return {table: paths[0] for table, paths in found.items()}
