"""A result folder as pandas tables, each of which is parsed at its first use."""

from __future__ import annotations

import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from elastisim_py.formats.summary import SUMMARY_NAME, Summary, read_summary, write_summary
from elastisim_py.formats.tables import TABLES, UNKNOWN
from elastisim_py.model.errors import InputError
from elastisim_py.model.tables import ATTEMPTS, JOB_STATISTICS, NODE_UTILIZATION, TASK_TIMES

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_BYTES_COPIED = 1 << 25


class _StoredTable:
    """A table's file as it is now, even if another run replaces it or its folder is removed.

    A small file is copied to memory, and a large one is held open.
    """

    def __init__(self, name: str, path: Path) -> None:
        self._name, self._path = name, path
        self._stream: IO[bytes]
        try:
            if path.stat().st_size > _MOST_BYTES_COPIED:
                self._stream = path.open("rb")
                weakref.finalize(self, self._stream.close)
            else:
                self._stream = io.BytesIO(path.read_bytes())
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from None

    def read(self) -> DataFrame:
        from elastisim_py.formats.table_reader import read_result_table

        return read_result_table(self._name, self._path, self._stream)

    def copy_to(self, path: Path) -> None:
        self._stream.seek(0)
        with path.open("wb") as file:
            shutil.copyfileobj(self._stream, file)


class Results:
    """What a run wrote. `summary` is `summary.json`, and `tables` has each table by its name.

    A table is also an attribute, as in `results.job_statistics`, which reads only that one.
    """

    def __init__(self, summary: Summary, tables: Mapping[str, DataFrame | _StoredTable]) -> None:
        self.summary = summary
        self._tables: dict[str, Any] = dict(tables)

    @property
    def tables(self) -> dict[str, DataFrame]:
        """All the tables."""
        for name in self._tables:
            self._read(name)
        return self._tables

    @tables.setter
    def tables(self, tables: dict[str, DataFrame]) -> None:
        self._tables = tables

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """All of docs/metrics.md, as a report or a sweep has them. Raises `InputError`."""
        from elastisim_py.analysis.job_table import read_job_table
        from elastisim_py.analysis.metrics import metrics, with_default_window

        if JOB_STATISTICS.name not in self._tables:
            raise InputError("the metrics need the table job_statistics, which was not kept")
        # The metrics are read from a folder, and the run's own may be gone or hold another run.
        with tempfile.TemporaryDirectory(prefix="elastisim-") as folder:
            self._write_for_metrics(Path(folder))
            return metrics(*with_default_window(read_job_table(folder), ""))

    def _write_for_metrics(self, folder: Path) -> None:
        from elastisim_py.formats.frames import write_csv

        unused = {TASK_TIMES.name, *(name for name in TABLES if TABLES[name].per_node)}
        if ATTEMPTS.name in self._tables:
            unused.add(NODE_UTILIZATION.name)
        files = {name: f"{name}.csv" for name in self._tables if name not in unused}
        for name, file in files.items():
            table = self._tables[name]
            if isinstance(table, _StoredTable):
                table.copy_to(folder / file)
            else:
                write_csv(
                    table.fillna(UNKNOWN) if name == JOB_STATISTICS.name else table, folder / file
                )
        write_summary(self.summary | {"tables": files}, folder / SUMMARY_NAME)

    def _read(self, name: str) -> DataFrame:
        if isinstance(self._tables[name], _StoredTable):
            self._tables[name] = self._tables[name].read()
        table: DataFrame = self._tables[name]
        return table

    def __getattr__(self, name: str) -> DataFrame:
        names = vars(self).get("_tables", {})
        if name not in names:
            raise AttributeError(f"there is no table '{name}'; this run wrote {', '.join(names)}")
        return self._read(name)

    def __getstate__(self) -> dict[str, Any]:
        """An open file cannot be pickled or copied."""
        state = vars(self) | {"tables": self.tables}
        del state["_tables"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)

    def __repr__(self) -> str:
        return f"<Results of {self.summary['metrics']['jobs']} jobs: {', '.join(self._tables)}>"

    def _repr_html_(self) -> str:
        from elastisim_py.analysis.notebook import run_as_html

        return run_as_html(self.summary, self._tables)


def read_results(folder: str | os.PathLike[str]) -> Results:
    """Reads the folder that holds a run's `summary.json`. Raises `InputError`.

    Tables that only a newer release knows are left out.
    """
    summary = read_summary(Path(folder, SUMMARY_NAME))
    tables = {}
    for name, file in summary["tables"].items():
        if name in TABLES:
            tables[name] = _StoredTable(name, Path(folder, file))
    return Results(summary, tables)
