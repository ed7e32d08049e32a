"""Logs that are tables: sacct's output, the traces of GPU clusters, and any CSV or Parquet file."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from elastisim_py.formats.logs import sacct
from elastisim_py.formats.logs.attempts import sort_out_attempts
from elastisim_py.formats.logs.dialects import SACCT, Column, Dialect, choose_columns, is_header
from elastisim_py.formats.logs.log import TEXTS, Log
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.logs.rows import Rows, filled, is_known, mapped, only_where, texts_of
from elastisim_py.formats.logs.tally import Tally
from elastisim_py.formats.logs.values import read_values
from elastisim_py.formats.text_tables import NoHeaderError, is_missing, table_chunks
from elastisim_py.model.errors import InputError

_NO_LIMIT = ("unlimited", "infinite", "partition_limit", "partition_+", "invalid")
_STATUSES = {"timeout": "killed", "pass": "completed", "succeeded": "completed"}
_ROUNDING = 2  # seconds by which the times of one row may disagree
_UNIX_TIMES_FROM = 3e8  # 1979; a log that counts from its own start begins far below


def read(path: Path, text: str | None, options: LogOptions) -> Log:
    tally = Tally("row" if text is None else "line")
    chosen: list[tuple[Dialect, dict[str, Column]]] = []

    def keep(names: Sequence[str]) -> list[str]:
        chosen.append(choose_columns(names, options.mapping, path))
        return list(dict.fromkeys(column.name for column in chosen[0][1].values()))

    test = partial(is_header, mapping=options.mapping)
    mend = sacct.mender(tally)
    parts = []
    try:
        for rows in table_chunks(path, test, text=text, names=options.names, keep=keep, mend=mend):
            dialect, columns = chosen[0]
            cells = pd.DataFrame({field: rows[column.name] for field, column in columns.items()})
            tally.read += len(cells)
            if "id" in cells:
                cells["id"] = _plain_ids(cells["id"])
                if dialect is SACCT or cells["id"].str.contains(r"\d\.(?:batch|extern)$").any():
                    chosen[0] = SACCT, columns
                    is_step = sacct.is_step(cells)
                    tally.skip_lines(cells.index[is_step], "a step of a job")
                    cells = cells[~is_step]
            parts.append(cells)
            _release_memory()
    except NoHeaderError:
        raise InputError(
            f"{path}: it is no jobs file, and no header names the columns of a log. If it has no "
            "header, list its columns in order, as in --columns JobID,Submit,Start,End,NNodes. If "
            "they have other names, map them: --columns submit=NAME,run_time=NAME,nodes=NAME"
        ) from None
    cells = pd.concat(parts)
    name = chosen[0][0].name
    jobs = read_cells(cells, columns, str(path), name, tally, options)
    del rows, cells, parts
    _release_memory()
    return as_log(jobs, str(path), name, tally, options)


def _plain_ids(ids: pd.Series[str]) -> pd.Series[str]:
    """Ids that were saved as numbers all end in `.0`, and are no steps."""
    are_numbers = ids.str.fullmatch(r"\d+[.,]0+").all()
    return ids.str.replace(r"[.,]0+", "", regex=True) if are_numbers else ids


def read_cells(
    cells: pd.DataFrame,
    columns: Mapping[str, Column],
    source: str,
    name: str,
    tally: Tally,
    options: LogOptions,
) -> Rows:
    """The values in cells of text, by field, of a log in the format `name`."""
    jobs = Rows(cells.index.to_numpy("int64"), {})
    is_read = np.ones(len(jobs), bool)
    for field, values in read_values(cells, columns, source, name, options):
        jobs[field] = values.to_numpy()
        unknown = np.flatnonzero(np.isnan(jobs[field]) & is_read)
        text = cells[field].iloc[unknown]
        wrong = unknown[~is_missing(text) & ~text.str.lower().isin(_NO_LIMIT)]
        tally.skip_lines(jobs.lines[wrong], f"{columns[field].name} cannot be read")
        is_read[wrong] = False
        _release_memory()
    _add_labels(jobs, cells)
    if "limit" in cells:
        is_partitions = cells["limit"].str.lower().str.startswith("partition_")
        jobs["has_partition_limit"] = is_partitions.to_numpy()
    if "gpu_share" in jobs:
        is_part = (jobs["gpus"] == 1) & (jobs["gpu_share"] > 0)
        jobs["gpus"] = np.where(is_part, jobs["gpu_share"], jobs["gpus"])
    for field in ("tres", "gres"):
        if field in cells:
            counts = sacct.counts_in_tres(cells[field])
            _add_counts(jobs, counts if field == "tres" else counts[["gpus"]])
    return jobs if is_read.all() else jobs.take(is_read)


def as_log(jobs: Rows, source: str, name: str, tally: Tally, options: LogOptions) -> Log:
    """The rows of `read_cells` that stand for jobs that ran."""
    log = Log(source, name, _with_run_times(jobs, tally), tally, zone=options.zone)
    if name.startswith("sacct"):
        log.rows = sort_out_attempts(log.rows, tally)
    if (log.rows["submit"] > _UNIX_TIMES_FROM).sum() > len(log.rows) / 2:
        log.epoch = 0.0
    return log


def _add_labels(jobs: Rows, cells: pd.DataFrame) -> None:
    if "id" not in cells:
        cells = cells.assign(id=pd.Series(np.arange(1, len(cells) + 1), cells.index).astype("str"))
    if "depends_on" in cells or "submit_line" in cells:
        cells = cells.assign(depends_on=sacct.dependencies(cells))
    jobs.fill("status", "")
    for field in TEXTS:
        if field in cells:
            jobs[field] = texts_of(cells[field])
            _release_memory()
    jobs["status"] = mapped(jobs["status"], _plain_status)
    if "node_list" in jobs:
        is_none = cells["node_list"].str.lower().str.startswith("none")
        jobs["node_list"] = np.where(is_none, "", jobs["node_list"])


def _plain_status(state: str) -> str:
    """`CANCELLED by 1000` and `CANCELLED+` are `cancelled`."""
    word = re.sub(r"[ +].*", "", state.lower())
    return _STATUSES.get(word, word)


def _add_counts(jobs: Rows, counts: pd.DataFrame) -> None:
    """What was allocated outranks `2K`, which is rounded, and a request."""
    is_allocation = "nodes" in counts
    for field in map(str, counts):
        found = counts[field].to_numpy()
        if field not in jobs:
            jobs[field] = found
        elif is_allocation:
            jobs[field] = filled(found, jobs[field])
        else:
            jobs[field] = filled(jobs[field], found)


def _release_memory() -> None:
    """Arrow keeps what it has freed, which for a long log is hundreds of megabytes."""
    pa.default_memory_pool().release_unused()


def _with_run_times(jobs: Rows, tally: Tally) -> Rows:
    has_starts = "start" in jobs
    for field in {"wait", "end", "run_time"} - jobs.columns.keys():
        jobs.fill(field, np.nan)
    if has_starts:
        start = jobs["start"]
        never = np.isnan(start) | ((start == 0) & (jobs["submit"] > _UNIX_TIMES_FROM))
    else:
        start = jobs["submit"] + jobs["wait"]
        never = jobs["status"] == "pending"
    jobs["end"] = only_where(jobs["end"] > 0, jobs["end"])
    jobs["wait"] = start - jobs["submit"]
    jobs["run_time"] = filled(jobs["run_time"], jobs["end"] - start)
    beyond = jobs["end"] - start - jobs["run_time"]
    jobs["suspended"] = np.where(beyond > _ROUNDING, beyond, 0.0)
    # Older releases of Slurm give a job that is cancelled in the queue its end for a start.
    is_unplaced = jobs["run_time"] == 0
    if "node_list" in jobs:
        is_unplaced &= jobs["node_list"] == ""
    is_withdrawn = (jobs["status"] == "cancelled") & (never | is_unplaced)
    jobs = tally.skip(jobs, is_withdrawn, "cancelled before start")
    jobs = tally.skip(jobs, never[~is_withdrawn], "never started (start None or Unknown)")
    is_open = np.isin(jobs["status"], ["running", "suspended"])
    if is_known(jobs["end"]).any():
        is_open |= np.isnan(jobs["end"])
    tally.repair(jobs, is_open, "not ended: it runs for its time so far")
    return jobs
