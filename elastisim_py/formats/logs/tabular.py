"""Logs that are tables: sacct's output, the traces of clusters, and any CSV or Parquet file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from elastisim_py.formats.logs import sacct
from elastisim_py.formats.logs.cells import read_cells, release_memory
from elastisim_py.formats.logs.columns import choose_columns, is_header
from elastisim_py.formats.logs.dialects import ANY_TABLE, SACCT
from elastisim_py.formats.logs.energy import steps_with_energy, with_energy_of_steps
from elastisim_py.formats.logs.mending import Mender
from elastisim_py.formats.logs.reading import Reading
from elastisim_py.formats.logs.rows import Rows
from elastisim_py.formats.text_tables import NoHeaderError, table_chunks
from elastisim_py.model.errors import InputError

_TOTAL = r"(?i)(?:grand |sub)?totals?:?|sum:?"


def read(text: str | None, reading: Reading) -> Rows:
    """`text` is None for Parquet."""
    reading.is_table = True
    reading.tally.counted_by = "row" if text is None else "line"
    steps: list[pd.DataFrame] = []
    try:
        cells = pd.concat(_cells_of_jobs(text, reading, steps))
    except NoHeaderError:
        raise InputError(
            f"{reading.source}: it is no jobs file, and no header names the columns of a log. If "
            "it has no header, list its columns in order, as in --columns JobID,Submit,Start,End,"
            "NNodes. If they have other names, map them: --columns submit=NAME,run_time=NAME,"
            "nodes=NAME"
        ) from None
    if steps and len(cells):
        cells["energy"] = with_energy_of_steps(cells, pd.concat(steps))
    if reading.dialect is SACCT:
        cells = sacct.without_cut_values(cells, reading)
    return read_cells(cells, reading)


def _cells_of_jobs(
    text: str | None, reading: Reading, steps: list[pd.DataFrame]
) -> Iterator[pd.DataFrame]:
    """The table in pieces, with a column for each field, and without the steps of jobs.

    Those that may tell their job's energy are added to `steps`.
    """
    options, tally = reading.options, reading.tally

    def keep(names: Sequence[str]) -> list[str]:
        reading.dialect, reading.columns = choose_columns(
            names, options.mapping, reading.source, is_shared=options.is_shared
        )
        return list(dict.fromkeys(column.name for column in reading.columns.values()))

    mender = Mender(tally)
    chunks = table_chunks(
        Path(reading.source),
        partial(is_header, mapping=options.mapping),
        text=text,
        names=options.names,
        keep=keep,
        mend=mender.collect,
    )
    for rows in mender.mended(chunks):
        cells = pd.DataFrame({field: rows[name] for field, (name, *_) in reading.columns.items()})
        tally.read += len(cells)
        if "id" in cells:
            is_total = cells["id"].str.fullmatch(_TOTAL)
            tally.skip_lines(cells.index[is_total], "a row of totals")
            cells = cells[~is_total] if is_total.any() else cells
            cells["id"] = _plain_ids(cells["id"])
            if reading.dialect is ANY_TABLE and _has_steps(cells["id"]):
                reading.dialect = SACCT
            if reading.dialect is SACCT:
                is_step = sacct.is_step(cells)
                tally.skip_lines(cells.index[is_step], "a step of a job")
                if "energy" in cells and len(telling := steps_with_energy(cells[is_step])):
                    steps.append(telling)
                cells = cells[~is_step]
        yield cells
        release_memory()


def _has_steps(ids: pd.Series[str]) -> bool:
    return bool(ids.str.contains(r"\d\.(?:batch|extern)$").any())


def _plain_ids(ids: pd.Series[str]) -> pd.Series[str]:
    """Ids that were saved as numbers all end in `.0`, and are no steps."""
    are_numbers = ids.str.fullmatch(r"\d+[.,]0+").all()
    return ids.str.replace(r"[.,]0+", "", regex=True) if are_numbers else ids
