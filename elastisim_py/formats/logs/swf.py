"""The Standard Workload Format of the Parallel Workloads Archive."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.options import is_zone
from elastisim_py.formats.logs.reading import Reading
from elastisim_py.formats.logs.rows import Array, Rows, is_known, mapped, number_texts, only_where
from elastisim_py.formats.logs.tally import Tally
from elastisim_py.model.text import counted

_COLUMNS = (
    *("id", "submit", "wait", "run_time", "cores", "cpu_time", "memory", "requested_cores"),
    *("limit", "requested_memory", "status", "user", "account", "application", "queue"),
    *("partition", "depends_on", "think_time"),
)
_NUMBERS = ("submit", "wait", "run_time", "cores", "requested_cores", "limit", "status")
_LABELS = ("id", "user", "account", "queue", "depends_on")
_STATUSES = {0: "failed", 1: "completed", 5: "cancelled"}
_PARTS = {2: -1, 3: 1, 4: 0}  # the stretches of a job that was swapped out, and the job's status
_HEAD = 1 << 16
_NUMBER = r'"?-?\d+(?:[.,]\d+)?"?'
_ROW = re.compile(rf"^[ \t]*(?:{_NUMBER}(?:[ \t]+|[,;|][ \t]*|$)){{18}}", re.M)


def is_swf(path: Path, head: str) -> bool:
    """By its name, or by a row of 18 numbers that no header of another table comes before."""
    if ".swf" in map(str.lower, path.suffixes):
        return True
    row = _ROW.search(head)
    return row is not None and not re.search(r'(?im)^"?\w.*(submi|queued)', head[: row.start()])


def read(text: str, reading: Reading) -> Log:
    """Raises `InputError`."""
    tally, options = reading.tally, reading.options
    numbers = (*_NUMBERS, "requested_memory") if options.is_shared else _NUMBERS
    rows = _plain_rows(text, numbers) or _rows_of_any_table(text, numbers, reading)
    tally.read += len(rows)
    jobs = _jobs_in(rows, tally)
    if options.is_shared:  # in KiB for each processor
        jobs["core_memory"] = only_where(
            jobs["requested_memory"] > 0, jobs["requested_memory"] * 1024
        )
    header = _header(text)
    log = Log(
        reading.source,
        "SWF",
        jobs,
        tally,
        unit="core",
        zone=options.zone,
        is_shared=options.is_shared,
    )
    for unit, key in (("core", "maxprocs"), ("node", "maxnodes")):
        if re.fullmatch(r"0*[1-9]\d{0,8}", header.get(key, "")):
            log.machine[unit] = int(header[key])
    if "node" in log.machine:
        log.machine.setdefault("core", log.machine["node"])  # the format's rule
    if re.fullmatch(r"\d{1,11}", header.get("unixstarttime", "")):
        log.epoch = float(header["unixstarttime"])
    if not log.zone and is_zone(header.get("timezonestring", "")):
        log.zone = header["timezonestring"]
    return log


def _header(text: str) -> dict[str, str]:
    pairs = re.findall(
        r'(?:^|(?<=\r))[ \t"]*;[ \t]*(\w+)[ \t]*:[ \t]*([\w/+-]+)', text[:_HEAD], re.M
    )
    return {key.lower(): value for key, value in reversed(pairs)}


def _plain_rows(text: str, numbers: tuple[str, ...]) -> Rows | None:
    """None unless each row is 18 plain numbers between blanks, which need no library of tables."""
    lines = text.split("\n")
    is_row = [line.lstrip()[:1] not in ("", ";") for line in lines]
    lines = list(compress(lines, is_row))
    table = _parse(lines, numbers, "int64")  # several times as fast as decimals
    if table is None:
        table = _parse(lines, numbers, "float64")
    if table is None or not all(np.isfinite(table[name]).all() for name in numbers + _LABELS):
        return None
    rows = Rows(np.flatnonzero(is_row) + 1, {name: table[name].astype(float) for name in numbers})
    for name in _LABELS:
        rows[name] = number_texts(only_where(table[name] != -1, table[name]))
    return rows


def _parse(lines: list[str], numbers: tuple[str, ...], number_type: str) -> Array | None:
    types = [(name, number_type if name in numbers + _LABELS else "U1") for name in _COLUMNS]
    try:
        with warnings.catch_warnings(action="error"):  # older NumPy only warns as it cuts decimals
            table = np.loadtxt(lines, types, comments=None, ndmin=1)
    except (ValueError, Warning):
        return None
    return table if len(table) == len(lines) else None


def _rows_of_any_table(text: str, numbers: tuple[str, ...], reading: Reading) -> Rows:
    """For a file that has been through a spreadsheet, or has rows of other lengths."""
    import pandas as pd

    from elastisim_py.formats.text_tables import as_numbers, table_chunks

    path, tally, longer = Path(reading.source), reading.tally, []

    def pass_over(line: int, _: Sequence[str], cells: list[str], __: str) -> list[str] | None:
        if len(cells) > len(_COLUMNS):
            if any(cells[len(_COLUMNS) :]):
                longer.append(line)
            return cells
        tally.read += 1
        tally.skip_lines([line], f"not {len(_COLUMNS)} fields")
        return None

    parts = []
    for cells in table_chunks(
        path, text=text, names=_COLUMNS, mend=pass_over, comment=";", has_blank_cells=False
    ):
        part = pd.DataFrame({n: as_numbers(cells[n], path, strict=False) for n in numbers})
        for name in _LABELS:
            label = cells[name].str.replace(r"[.,]0*$", "", regex=True)
            part[name] = label.where(label != "-1", "")
        parts.append(part)
    if longer:
        reading.notes.append(
            f"SWF does not define the fields past the 18th, in {counted(len(longer), 'row')}; "
            f"they are not used (from line {longer[0]})"
        )
    return Rows.of_frame(pd.concat(parts))


def _jobs_in(jobs: Rows, tally: Tally) -> Rows:
    are_numbers = np.all([is_known(jobs[name]) for name in _NUMBERS], axis=0)
    jobs = tally.skip(jobs, ~are_numbers, "a field is not a number")
    jobs = _with_parts_joined(jobs, tally)
    # Some logs give such a job the time until it was cancelled for a run time.
    got_nothing = (jobs["cores"] <= 0) & ((jobs["run_time"] == 0) | bool((jobs["cores"] > 0).any()))
    never_ran = (jobs["status"] == 5) & got_nothing & (jobs["run_time"] >= 0)
    jobs = tally.skip(jobs, never_ran, "cancelled before start")
    jobs["status"] = mapped(jobs["status"], lambda code: _STATUSES.get(code, ""))
    jobs["wait"] = only_where(jobs["wait"] != -1, jobs["wait"])
    return jobs


def _with_parts_joined(jobs: Rows, tally: Tally) -> Rows:
    """Where no row sums up a job's parts, the first takes the time of all.

    The wait of a later part counts from the end of the one before.
    """
    is_part = np.isin(jobs["status"], list(_PARTS))
    if not is_part.any():
        return jobs
    summed_up = set(jobs["id"][~is_part])
    is_summed_up = is_part & mapped(jobs["id"], summed_up.__contains__, bool)
    jobs = tally.skip(jobs, is_summed_up, "part of a job that another row sums up (status 2 to 4)")
    jobs["run_time"], jobs["status"] = jobs["run_time"].copy(), jobs["status"].copy()
    jobs["suspended"] = np.zeros(len(jobs))
    is_later, is_resized = np.zeros(len(jobs), bool), np.zeros(len(jobs), bool)
    first_rows: dict[str, int] = {}
    for row in np.flatnonzero(is_part[~is_summed_up]).tolist():
        first = first_rows.setdefault(jobs["id"][row], row)
        jobs["status"][first] = _PARTS[jobs["status"][row]]
        if row != first:
            is_later[row] = True
            is_resized[row] = 0 < jobs["cores"][row] != jobs["cores"][first]
            jobs["run_time"][first] += max(jobs["run_time"][row], 0)
            jobs["suspended"][first] += max(jobs["wait"][row], 0)
    tally.repair(jobs, is_later, "a later part of a job: its time is added to the first")
    tally.repair(jobs, is_resized, "a later part of another size: it runs at the size of the first")
    return jobs.take(~is_later)
