"""A result folder as pandas tables."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from elastisim_py.formats.summary import SUMMARY_NAME, Summary, read_summary
from elastisim_py.formats.tables import DECLARED_TABLES, UNKNOWN, cell_text
from elastisim_py.model.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

_TEXT_COLUMNS = {
    "job_statistics": ["Type", "Status"],
    "node_utilization": ["Node", "State", "Running jobs", "Expected jobs"],
    "task_times": ["Node", "Task"],
    "rejections": ["Reason"],
}
_WHOLE_COLUMNS = ("ID", "Job", "From", "To")


class Results:
    """`summary` is `summary.json`. `tables` has each table that the run wrote, by its name.

    A table is also an attribute: `results.job_statistics`.
    """

    def __init__(self, summary: Summary, tables: dict[str, DataFrame]) -> None:
        self.summary = summary
        self.tables = tables

    def __getattr__(self, name: str) -> DataFrame:
        tables: dict[str, DataFrame] = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(f"there is no table '{name}'; this run wrote {', '.join(tables)}")
        return tables[name]

    def __repr__(self) -> str:
        return f"<Results of {self.summary['metrics']['jobs']} jobs: {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        from elastisim_py.analysis.notebook import run_as_html

        return run_as_html(self.summary, self.tables)


def read_results(folder: str | os.PathLike[str]) -> Results:
    """Reads the folder that holds a run's `summary.json`."""
    summary = read_summary(Path(folder, SUMMARY_NAME))
    paths = {table: Path(folder, name) for table, name in summary["tables"].items()}
    return Results(
        summary, {table: read_result_table(table, path) for table, path in paths.items()}
    )


def read_result_table(table: str, path: Path) -> DataFrame:
    import pandas as pd

    kinds: dict[str, type] = dict.fromkeys(_WHOLE_COLUMNS, int)
    kinds |= dict.fromkeys(_TEXT_COLUMNS.get(table, []), str)
    if table in DECLARED_TABLES:
        kinds = dict(DECLARED_TABLES[table].columns)
    texts = [column for column, kind in kinds.items() if kind is str]
    # From 3.1 on, pandas reads every digit without being asked, and deprecates the asking.
    is_exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
    precision: dict[str, Any] = {} if is_exact else {"float_precision": "round_trip"}
    try:
        dtypes: dict[Any, Any] = dict.fromkeys(texts, str)
        blanks = {column: [""] for column, kind in kinds.items() if kind is float}
        frame: DataFrame = pd.read_csv(
            path, dtype=dtypes, keep_default_na=False, na_values=blanks, **precision
        )
        numbers = [column for column in frame if column not in texts]
        frame = frame.astype(
            {c: "int64" if kinds.get(str(c)) is int else "float64" for c in numbers}
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    for column in texts:
        if frame[column].str.startswith("'").any():
            frame[column] = frame[column].map(cell_text)
    if table == "job_statistics":
        # A job that never started has -1 in the file, which must not slip into a mean.
        frame.loc[frame["Start Time"] == UNKNOWN, ["Start Time", "Wait Time", "Makespan"]] = None
    return frame.rename(columns=cell_text)
