"""Logs that are tables: sacct's output, the traces of GPU clusters, and any CSV or Parquet file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from elastisim_py.formats.logs import sacct
from elastisim_py.formats.logs.dialects import SACCT, Column, Dialect, choose_columns, is_header
from elastisim_py.formats.logs.log import TEXTS, Log, complete
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.logs.tally import Tally
from elastisim_py.formats.logs.values import read_values
from elastisim_py.formats.text_tables import NoHeaderError, is_missing, table_chunks
from elastisim_py.model.errors import InputError

_NO_LIMIT = ("unlimited", "infinite", "partition_limit", "partition_+", "invalid")
_STATUSES = {"timeout": "killed", "pass": "completed", "succeeded": "completed"}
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
                    cells = tally.skip(cells, sacct.is_step(cells), "a step of a job")
            parts.append(cells)
    except NoHeaderError:
        raise InputError(
            f"{path}: it is no jobs file, and no header names the columns of a log. If it has no "
            "header, list its columns in order, as in --columns JobID,Submit,Start,End,NNodes. If "
            "they have other names, map them: --columns submit=NAME,run_time=NAME,nodes=NAME"
        ) from None
    log = Log(str(path), chosen[0][0].name, pd.concat(parts), tally, zone=options.zone)
    return interpret(log, columns, options)


def _plain_ids(ids: pd.Series[str]) -> pd.Series[str]:
    """Ids that were saved as numbers all end in `.0`, and are no steps."""
    are_numbers = ids.str.fullmatch(r"\d+[.,]0+").all()
    return ids.str.replace(r"[.,]0+", "", regex=True) if are_numbers else ids


def interpret(log: Log, columns: Mapping[str, Column], options: LogOptions) -> Log:
    """Turns a log whose `jobs` are still cells of text, by field, into one of values."""
    cells, tally = log.jobs, log.tally
    values = read_values(log, columns, options)
    for field in values:
        text = cells.loc[values.index[values[field].isna()], str(field)]
        wrong = text.index[~is_missing(text) & ~text.str.lower().isin(_NO_LIMIT)]
        tally.skip_lines(wrong, f"{columns[str(field)].name} cannot be read")
        values = values.drop(wrong)
    jobs = values.join(_labels(cells.loc[values.index]))
    if "limit" in cells:
        limits = cells.loc[jobs.index, "limit"].str.lower()
        jobs["has_partition_limit"] = limits.str.startswith("partition_")
    if "gpu_share" in jobs:
        is_part = (jobs["gpus"] == 1) & (jobs["gpu_share"] > 0)
        jobs["gpus"] = jobs["gpus"].where(~is_part, jobs["gpu_share"])
    for field in ("tres", "gres"):
        if field in cells:
            counts = sacct.counts_in_tres(cells.loc[jobs.index, field])
            jobs = _with_counts(jobs, counts if field == "tres" else counts[["gpus"]])
    log.jobs = complete(_with_run_times(jobs, tally))
    if log.format.startswith("sacct"):
        log.jobs = sacct.sort_out_attempts(log.jobs, tally)
    if (log.jobs["submit"] > _UNIX_TIMES_FROM).mean() > 0.5:
        log.epoch = 0.0
    return log


def _labels(cells: pd.DataFrame) -> pd.DataFrame:
    labels = cells[[field for field in TEXTS if field in cells]]
    if "id" not in labels:
        labels["id"] = pd.Series(np.arange(1, len(labels) + 1), labels.index).astype("str")
    status = cells["status"] if "status" in cells else pd.Series("", cells.index, "str")
    labels["status"] = status.str.lower().str.replace(r"[ +].*", "", regex=True).replace(_STATUSES)
    if "node_list" in labels:
        is_none = labels["node_list"].str.lower().str.startswith("none")
        labels["node_list"] = labels["node_list"].where(~is_none, "")
    if "depends_on" in cells or "submit_line" in cells:
        labels["depends_on"] = sacct.dependencies(cells.assign(id=labels["id"]))
    return labels


def _with_counts(jobs: pd.DataFrame, counts: pd.DataFrame) -> pd.DataFrame:
    """What was allocated outranks `2K`, which is rounded, and a request."""
    is_allocation = "nodes" in counts
    for field in counts:
        given = jobs.get(field, pd.Series(np.nan, jobs.index))
        jobs[field] = counts[field].fillna(given) if is_allocation else given.fillna(counts[field])
    return jobs


def _with_run_times(jobs: pd.DataFrame, tally: Tally) -> pd.DataFrame:
    if "start" in jobs:
        never = jobs["start"].isna() | ((jobs["start"] == 0) & (jobs["submit"] > _UNIX_TIMES_FROM))
    else:
        never = jobs["status"] == "pending"
        jobs = jobs.assign(start=jobs["submit"] + jobs.get("wait", np.nan))
    is_cancelled = jobs["status"] == "cancelled"
    end = jobs["end"].where(jobs["end"] > 0) if "end" in jobs else np.nan
    run_time = jobs.get("run_time", end - jobs["start"]).fillna(end - jobs["start"])
    # Older releases of Slurm give a job that is cancelled in the queue its end for a start.
    was_placed = jobs["node_list"] != "" if "node_list" in jobs else False
    is_unplaced = is_cancelled & (never | ((run_time == 0) & ~np.asarray(was_placed)))
    jobs = jobs.assign(run_time=run_time, wait=jobs["start"] - jobs["submit"], end=end)
    jobs = tally.skip(jobs, is_unplaced, "cancelled before start")
    jobs = tally.skip(jobs, never[jobs.index], "never started (start None or Unknown)")
    is_open = jobs["status"].isin(["running", "suspended"])
    if jobs["end"].notna().any():
        is_open |= jobs["end"].isna()
    tally.repair(is_open, "not ended: it runs for its time so far")
    return jobs
