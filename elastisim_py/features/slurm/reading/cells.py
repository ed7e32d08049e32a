"""The tables of sacctmgr as rows of settings, and the values that Slurm writes in them."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

import pandas as pd

from elastisim_py.features.slurm.model import Tres
from elastisim_py.formats.fields import shown
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.slurm.lines import TIME_FORMS, Record, Setting, as_seconds
from elastisim_py.formats.text_tables import as_times, column_key, read_table
from elastisim_py.model.errors import InputError

NO_LIMIT = ("", "-1", "none", "unlimited", "infinite")

_AMOUNT = re.compile(r"(\d{1,18}(?:\.\d{0,18})?|\.\d{1,18})([kmgtp]?)b?")
# sacctmgr has one name for a column in its tables, and others in its commands and dumps.
_SPELLINGS = {
    "(duration)?perjob$": "",
    "peruser$": "pu",
    "peraccount$": "pa",
    "submitjobs": "submit",
    "threshold$": "thres",
    "^(fairshare|shares)$": "share",
    "^defaultqos$": "defqos",
    "^qoslevel$": "qos",
    "^parent$": "parentname",
    "^parname$": "parentname",
    "^time(?=start|end)": "",
    "^nodes$": "nodename",
}


@cache
def plain_key(name: str) -> str:
    """The same for all of a column's spellings, such as `MaxJobsPU` and `MaxJobsPerUser`."""
    key = column_key(name)
    for pattern, replacement in _SPELLINGS.items():
        key = re.sub(pattern, replacement, key)
    return key


def as_amount(text: str, unit: str = "") -> float:
    """A number such as `16G`, in the `unit` that one without a suffix has. Raises ValueError."""
    if not (match := _AMOUNT.fullmatch(text.strip().lower())):
        raise ValueError(f"expected a number such as 4 or 16G, found {shown(text)}")
    powers = " kmgtp"
    return float(match[1]) * 1024.0 ** (
        powers.index(match[2] or unit or " ") - powers.index(unit or " ")
    )


@cache
def as_tres(text: str, *, are_weights: bool = False) -> Tres:
    """From `cpu=8,mem=16G`. As a weight, `mem=0.25G` is 0.25 for each GiB. Raises ValueError."""
    amounts = {}
    for item in filter(str.strip, text.lower().split(",")):
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals):
            raise ValueError(f"expected a list such as cpu=8,mem=16G, found {shown(text)}")
        if value not in NO_LIMIT:
            unit = "m" if name == "mem" or name.startswith("bb/") else ""
            amounts[name] = as_amount(value, unit)
            if are_weights and amounts[name]:
                number = as_amount(value.rstrip("kmgtpb"))
                amounts[name] = number * number / amounts[name]
    return tuple(sorted(amounts.items()))


class Row(Record):
    """A row of a table, or a line of slurm.conf. Its keys are those of `plain_key`."""

    def __init__(self, settings: Iterable[Setting], findings: Findings) -> None:
        super().__init__((), findings)
        self.settings = {plain_key(setting.key): setting for setting in settings}

    def words(self, key: str) -> tuple[str, ...]:
        """A list with commas, in lower case."""
        return tuple(filter(None, (word.strip() for word in self.word(key).split(","))))

    def flags(self, key: str) -> frozenset[str]:
        """The same in upper case."""
        return frozenset(word.upper() for word in self.words(key))

    def count(self, key: str, default: int) -> int:
        """A spreadsheet or pandas may have written 2 as 2.0."""
        if match := re.fullmatch(r"(\d{1,10})\.0", self.text(key), re.ASCII):
            return int(match[1])
        return super().count(key, default)

    def most(self, key: str) -> int | None:
        """A count that need not be set."""
        return None if self.word(key) in NO_LIMIT else self.count(key, 0)

    def number(self, key: str) -> float | None:
        """One that need not be whole. A comma is its point, unless it may separate thousands."""
        try:
            text = re.sub(r",(?!\d{3}$)", ".", self.word(key))
            return None if text in NO_LIMIT else as_amount(text)
        except ValueError as error:
            self.refuse(key, str(error))
            return None

    def duration(self, key: str) -> float | None:
        """To the second. A plain number counts minutes."""
        if self.word(key) in NO_LIMIT:
            return None
        if (seconds := as_seconds(self.text(key))) is None:
            self.refuse(key, f"expected {TIME_FORMS}, found {shown(self.text(key))}")
        return seconds

    def tres(self, key: str, *, are_weights: bool = False) -> Tres:
        """A list of amounts."""
        try:
            text = "" if self.word(key) in NO_LIMIT else self.text(key)
            return as_tres(text, are_weights=are_weights)
        except ValueError as error:
            self.refuse(key, str(error))
            return ()

    def moment(self, key: str) -> float | None:
        """Of one of the `times` of `read_rows`."""
        return float(self.text(key)) if self.text(key) else None


def find(folder: Path, name: str) -> Path | None:
    """A file of the folder, which may be packed."""
    return next(filter(os.path.isfile, (folder / name, folder / f"{name}.gz")), None)


def moments(column: pd.Series[str], place: str, options: LogOptions) -> list[float | None]:
    """Unix seconds. None stands for `Unknown` and the like. Raises `InputError`."""
    known = column.where(~column.str.lower().isin(["unknown", "none", "unlimited"]), "")
    times = as_times(known, place, day_first=options.day_first, zone=options.zone, whole=True)
    return [None if math.isnan(time) else time for time in times.tolist()]


def read_rows(
    path: Path | None,
    files: InputFiles,
    needed: Collection[str],
    options: LogOptions | None = None,
) -> list[Row]:
    """The rows of a table that has the `needed` columns. With `options`, it has times.

    A missing or empty file has no rows. Empty cells are left out.
    """
    text = files.read_text(path) if path else None
    if not (path and text and text.strip()):
        return []

    def is_header(names: Iterable[str]) -> bool:
        return set(map(plain_key, needed)) <= set(map(plain_key, names))

    try:
        table = read_table(path, is_header, text=text)
        for name in table if options else ():
            if options and plain_key(name) in ("start", "end"):
                times = moments(table[name], f"{path}: {name}", options)
                table[name] = ["" if time is None else repr(time) for time in times]
    except InputError as error:
        files.findings.add(error)
        return []
    names = list(map(str, table))
    return [
        Row(
            (
                Setting(n, cell, f"{path}:{line}")
                for n, cell in zip(names, cells, strict=True)
                if cell
            ),
            files.findings,
        )
        for line, *cells in table.itertuples(name=None)
    ]
