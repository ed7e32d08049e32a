"""What is particular to the cells of Slurm's accounting: steps, ids, TRES, and cut values."""

from __future__ import annotations

import re
from functools import partial

import pandas as pd

from elastisim_py.formats.logs.reading import Reading
from elastisim_py.model.errors import listed

_SUFFIXES = {"k": 1024.0, "m": 1024.0**2}
_TRES_IDS = {"1": "cpu", "4": "node"}  # the database's numbers; sites number their own from 1001
_NO_NUMBER = r"|-\d+|429496729[45]|null|nan|none|\\n"
_LABELS = ("id", "raw_id", "cluster", "user", "account", "queue", "qos")
_NARROWEST = 8  # a label that ends in + and is shorter, such as c++, was not cut
_LISTS = ("tres", "gres", "requested_tres")
_LAST_ITEM = dict.fromkeys(_LISTS, "[^,]*$") | {"submit_line": r"\S*$"}


def is_step(cells: pd.DataFrame) -> pd.Series[bool]:
    """A narrow column cuts `123456789_10.batch` before its dot; a step has no partition or user."""
    blank = pd.Series(False, cells.index)
    for field in {"queue", "user", "limit"}.intersection(cells):
        blank |= cells[field] == ""
    if "name" in cells:
        blank |= cells["name"].str.lower().isin(["batch", "extern"])
    ids = cells["id"]
    return ids.str.contains(".", regex=False) | (ids.str.endswith("+") & blank)


def without_cut_values(cells: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Without `--parsable2`, sacct cuts a cell that is too long, and ends it with `+`.

    A label stays as it is, a list keeps its whole items, and any other such cell is unknown.
    """
    counts = {}
    for field in [str(field) for field in cells if field not in ("name", "status")]:
        column = cells[field]
        if not (is_cut := column.str.endswith("+")).any():
            continue
        lengths = column.str.len()
        if field in _LABELS or field == "submit_line":
            is_cut &= lengths >= max(_NARROWEST, lengths.max())
        if field == "limit":
            is_cut &= ~column.str.lower().str.startswith("partition_")
        if is_cut.any():
            counts[reading.name_of(field)] = int(is_cut.sum())
        if field in ("submit", "start"):
            reading.tally.skip_lines(cells.index[is_cut], f"{reading.name_of(field)} is cut off")
            cells = cells[~is_cut]
        elif field not in _LABELS:
            rest = column.str.replace(_LAST_ITEM.get(field, ".+"), "", regex=True)
            mark = "+" if field in _LISTS else ""  # for `counts_in_tres`
            cells = cells.assign(**{field: column.where(~is_cut, rest + mark)})
    if counts:
        columns = listed((f"{name} ({count:,})" for name, count in counts.items()), 20)
        reading.notes.append(
            f"warning: sacct has cut off cells with a +, in {columns}. What is lost counts as "
            "unknown, and names that begin alike count as one; run sacct with --parsable2"
        )
    return cells


def ids_as_sacct_writes_them(cells: pd.DataFrame) -> pd.DataFrame:
    """The database and JSON give a task or a component its own number, beside that of its job."""
    ids = cells["id"]
    for job, member, mark in (("array_job", "array_task", "_"), ("het_job", "het_offset", "+")):
        if job in cells and member in cells:
            whole, part = (cells[n].str.replace(r"[.,]0+$", "", regex=True) for n in (job, member))
            is_alone = (whole == "0") | whole.str.lower().str.fullmatch(_NO_NUMBER)
            is_alone |= part.str.lower().str.fullmatch(_NO_NUMBER)
            ids = ids.where(is_alone, whole + mark + part)
    return cells.assign(id=ids, raw_id=cells["id"])


def plain_counts(column: pd.Series[str]) -> pd.Series[str]:
    """Without `--noconvert`, sacct writes 2048 as `2K`."""
    has_suffix = column.str.fullmatch(r"\d{1,9}(?:\.\d+)?[kKmM]")
    counts = column[has_suffix].map(lambda n: str(round(float(n[:-1]) * _SUFFIXES[n[-1].lower()])))
    return column.where(~has_suffix, counts)


def counts_in_tres(tres: pd.Series[str], gpu_ids: tuple[str, ...]) -> pd.DataFrame:
    """The nodes, cores and GPUs in lists such as `cpu=8,gres/gpu:a100=1,gres/gpu=1,node=1`.

    The database writes `1=8,4=1,1001=1`, where `gpu_ids` are the numbers of GPUs.
    """
    codes, lists = pd.factorize(tres)
    rows = map(partial(_counts, gpu_ids=gpu_ids), lists)
    counts = pd.DataFrame(rows, columns=["nodes", "cores", "gpus"], dtype=float)
    return counts.iloc[codes].set_axis(tres.index)


def site_tres_ids(tres: pd.Series[str]) -> list[str]:
    """The numbers in the database's lists whose meaning only the site knows."""
    found = (re.findall(r"(?:^|,)\s*([1-9]\d{3})=", text) for text in tres.unique())
    return sorted({number for numbers in found for number in numbers})


def _counts(tres: str, gpu_ids: tuple[str, ...]) -> tuple[float | None, float | None, float | None]:
    items = re.findall(
        r"(?:^|[,;])\s*([^,;=]+?)[=:]([0-9]{1,9})(?:\.0+|\(\S*?\))?(?=[,;]|$)", tres.lower()
    )
    counts = {
        _TRES_IDS.get(name, name).removeprefix("gres/").removeprefix("gres:"): float(count)
        for name, count in items
    }
    gpus = counts.get("gpu", sum(n for name, n in counts.items() if name.startswith("gpu:")))
    # A GPU may be listed twice, under its model and in the total.
    gpus = max([gpus, *(counts.get(number, 0.0) for number in gpu_ids)])
    is_whole = counts and not tres.endswith("+")
    return counts.get("node"), counts.get("cpu"), gpus if gpus or is_whole else None
