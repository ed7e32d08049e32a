"""From cells of text, with a column for each field, to the rows of the jobs that ran."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa

from elastisim_py.formats.logs import sacct
from elastisim_py.formats.logs.attempts import sort_out_attempts
from elastisim_py.formats.logs.energy import joules_in_tres, measured
from elastisim_py.formats.logs.log import TEXTS
from elastisim_py.formats.logs.reading import Column, Reading
from elastisim_py.formats.logs.records import Record
from elastisim_py.formats.logs.requests import add_requests
from elastisim_py.formats.logs.rows import Array, Rows, filled, mapped, texts_of
from elastisim_py.formats.logs.sbatch import conditions_in, dependency_option
from elastisim_py.formats.logs.times import with_run_times
from elastisim_py.formats.logs.values import read_values
from elastisim_py.formats.text_tables import is_missing
from elastisim_py.model.errors import InputError, listed

_NO_VALUE = ("unlimited", "infinite", "partition_limit", "partition_+", "invalid", "\\n")
_STATUSES = {"timeout": "killed", "pass": "completed", "succeeded": "completed"}
_DISPENSABLE = ("eligible", "suspended", "part", "energy", "watts_per_node")
_RECORDS_AT_ONCE = 50_000


def cells_of_records(records: Iterable[tuple[int, Record]], reading: Reading) -> pd.DataFrame:
    """For a format that is no table: each job's line, and its values by field."""
    records, parts = iter(records), []
    while part := dict(islice(records, _RECORDS_AT_ONCE)):
        fields = dict.fromkeys(field for record in part.values() for field in record)
        texts = {
            field: ["" if (cell := r.get(field)) is None else str(cell) for r in part.values()]
            for field in fields
        }
        parts.append(pd.DataFrame(texts, list(part), dtype="str"))
    reading.tally.require_imports(reading.source)
    cells = pd.concat(parts).fillna("")
    scales = reading.dialect.scales
    reading.columns = {field: Column(field, scales.get(field, 1)) for field in map(str, cells)}
    return cells


def read_cells(cells: pd.DataFrame, reading: Reading) -> Rows:
    """Takes the columns out of `cells` as it goes, since those of a long log are large."""
    if "id" not in cells:
        cells["id"] = pd.Series(np.arange(1, len(cells) + 1), cells.index).astype("str")
    if "array_job" in cells or "het_job" in cells:
        cells = sacct.ids_as_sacct_writes_them(cells)
    jobs = Rows(cells.index.to_numpy("int64"), {})
    is_read = _add_values(jobs, cells, reading)
    _add_energy(jobs, cells)
    if reading.options.is_shared:
        add_requests(jobs, cells, reading)
    _add_counts(jobs, cells, reading)
    _add_labels(jobs, cells, reading)
    if not is_read.all():
        jobs = jobs.take(is_read)
    return sort_out_attempts(with_run_times(jobs, reading), reading)


def release_memory() -> None:
    """Arrow keeps what it has freed, which for a long log is hundreds of megabytes."""
    pa.default_memory_pool().release_unused()


def _add_values(jobs: Rows, cells: pd.DataFrame, reading: Reading) -> Array:
    """Returns which rows have no cell that cannot be read."""
    is_read = np.ones(len(jobs), bool)
    if "limit" in cells:
        is_partitions = cells["limit"].str.lower().str.match(r"partition_|4294967294")
        jobs["has_partition_limit"] = is_partitions.to_numpy()
    for field, values in read_values(cells, reading):
        jobs[field] = values.to_numpy()
        unknown = np.flatnonzero(np.isnan(jobs[field]) & is_read)
        text = cells.pop(field).iloc[unknown]
        wrong = unknown[~is_missing(text) & ~text.str.lower().isin(_NO_VALUE)]
        reason = f"{reading.name_of(field)} cannot be read"
        if field in _DISPENSABLE:
            reading.tally.repair_lines(jobs.lines[wrong], f"{reason}: it is not used")
        else:
            reading.tally.skip_lines(jobs.lines[wrong], reason)
            is_read[wrong] = False
        release_memory()
    return is_read


def _add_energy(jobs: Rows, cells: pd.DataFrame) -> None:
    if "energy" in jobs:
        jobs["energy"] = measured(pd.Series(jobs["energy"])).to_numpy()
    elif "tres" in cells and (joules := measured(joules_in_tres(cells["tres"]))).any():
        jobs["energy"] = joules.to_numpy()


def _add_counts(jobs: Rows, cells: pd.DataFrame, reading: Reading) -> None:
    """What was allocated outranks `2K`, which is rounded, and a request."""
    if "gpu_share" in jobs:
        is_part = (jobs["gpus"] == 1) & (jobs["gpu_share"] > 0)
        jobs["gpus"] = np.where(is_part, jobs["gpu_share"], jobs["gpus"])
    found: dict[str, Array] = {}
    if "node_ranges" in cells:
        found["nodes"] = mapped(texts_of(cells["node_ranges"]), _count_in_ranges, float)
    gpu_ids = reading.options.gpu_tres
    _check_gpu_ids(cells, reading)
    if "tres" in cells:
        counts = sacct.counts_in_tres(cells.pop("tres"), gpu_ids)
        found = {str(field): column.to_numpy() for field, column in counts.items()}
    for field, column in found.items():
        jobs[field] = filled(column, jobs[field]) if field in jobs else column
    if "gres" in cells:
        requested = sacct.counts_in_tres(cells.pop("gres"), gpu_ids)["gpus"].to_numpy()
        jobs["gpus"] = filled(jobs["gpus"], requested) if "gpus" in jobs else requested


def _count_in_ranges(text: str) -> float:
    """The nodes in Batsim's `0-3 7`."""
    if not re.fullmatch(r"(?:\d{1,9}(?:-\d{1,9}|\.0)?(?:[ ,]+|$))+", text):
        return np.nan
    ranges = re.findall(r"(\d+)(?:-(\d+)|\.0)?", text)
    return sum(int(last or first) - int(first) + 1 for first, last in ranges)


def _check_gpu_ids(cells: pd.DataFrame, reading: Reading) -> None:
    lists = [cells[field] for field in ("tres", "gres") if field in cells]
    present = sorted({number for column in lists for number in sacct.site_tres_ids(column)})
    named = reading.options.gpu_tres
    if named and not set(named) & set(present):
        has = f"; it has {listed(present)}" if present else ""
        raise InputError(f"{reading.source}: --gpu-tres: no job has the TRES {listed(named)}{has}")
    if present and not named:
        reading.notes.append(
            f"warning: its jobs have TRES that the site has numbered ({listed(present)}), and no "
            f"GPUs are counted. If `sacctmgr show tres` says that they are GPUs, give "
            f"--gpu-tres {','.join(present)}"
        )


def _add_labels(jobs: Rows, cells: pd.DataFrame, reading: Reading) -> None:
    if "depends_on" in cells or "submit_line" in cells:
        cells["depends_on"] = _dependencies(cells)
    jobs.fill("status", "")
    for field in TEXTS:
        if field in cells:
            jobs[field] = texts_of(cells.pop(field))
            release_memory()
    jobs["status"] = mapped(jobs["status"], partial(_plain_status, codes=reading.dialect.statuses))
    if "node_list" in jobs:
        jobs["node_list"] = mapped(jobs["node_list"], _plain_node_list)


def _dependencies(cells: pd.DataFrame) -> pd.Series[str]:
    """From the column `depends_on`, or else from that option of the `submit_line`."""
    if "depends_on" in cells:
        lists = cells["depends_on"]
        lists = lists[~is_missing(lists) & (lists != "(null)")]
    else:
        lines = cells.pop("submit_line")
        lists = lines[lines.str.contains(r"\s-[a-zA-Z]*d|--dep")].map(dependency_option)
    words = map(conditions_in, lists, cells["id"][lists.index])
    return pd.Series(words, lists.index, "str").reindex(cells.index, fill_value="")


def _plain_status(state: str, codes: Mapping[str, str]) -> str:
    """`CANCELLED by 1000` and `CANCELLED+` are `cancelled`."""
    word = re.sub(r"[ +].*|[.,]0+$", "", state.lower())
    word = word and codes.get(word, codes.get("*", word))
    return _STATUSES.get(word, word)


def _plain_node_list(text: str) -> str:
    """`['a', 'b']` is `a,b`, and `None assigned` is empty."""
    if text.startswith("["):
        return ",".join(re.findall(r"[^][,'\"\s]+", text))
    return "" if text.lower().startswith(("none", "(null)")) else text
