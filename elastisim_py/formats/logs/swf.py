"""The Standard Workload Format of the Parallel Workloads Archive."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.options import LogOptions, is_zone
from elastisim_py.formats.logs.tally import Tally
from elastisim_py.formats.text_tables import as_numbers, table_chunks

_COLUMNS = (
    *("id", "submit", "wait", "run_time", "cores", "cpu_time", "memory", "requested_cores"),
    *("limit", "requested_memory", "status", "user", "account", "application", "queue"),
    *("partition", "depends_on", "think_time"),
)
_NUMBERS = ("submit", "wait", "run_time", "cores", "requested_cores", "limit")
_LABELS = ("id", "user", "account", "queue", "depends_on")
_STATUSES = {0: "failed", 1: "completed", 5: "cancelled"}
_PARTS = (2, 3, 4)  # the stretches of a job that was swapped out; another row sums them up
_HEAD = 1 << 16
_ROW = re.compile(r'^[ \t]*(?:"?-?\d+(?:[.,]\d+)?"?(?:[ \t]+|[,;|][ \t]*|\r|$)){18}\r?$', re.M)


def is_swf(path: Path, text: str) -> bool:
    """By its name, or by a row of 18 numbers that no header of another table comes before."""
    if ".swf" in map(str.lower, path.suffixes):
        return True
    row = _ROW.search(re.sub("\r\n?", "\n", text[:_HEAD]))
    return row is not None and not re.search(r"(?im)^\w.*submit", row.string[: row.start()])


def read(path: Path, text: str, options: LogOptions) -> Log:
    tally = Tally()

    def pass_over(line: int, _: Sequence[str], cells: list[str], __: str) -> list[str] | None:
        if len(cells) > len(_COLUMNS) and not any(cells[len(_COLUMNS) :]):
            return cells
        tally.read += 1
        tally.skip_lines([line], f"not {len(_COLUMNS)} fields")
        return None

    chunks = table_chunks(
        path, text=text, names=_COLUMNS, mend=pass_over, comment=";", has_blank_cells=False
    )
    jobs = pd.concat([_jobs_in(rows, path, tally) for rows in chunks])
    header = _header(text)
    log = Log(str(path), "SWF", jobs, tally, unit="core", zone=options.zone)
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


def _jobs_in(rows: pd.DataFrame, path: Path, tally: Tally) -> pd.DataFrame:
    tally.read += len(rows)
    numbers = {name: as_numbers(rows[name], path, strict=False) for name in (*_NUMBERS, "status")}
    jobs = pd.DataFrame(numbers)
    jobs = tally.skip(jobs, jobs.isna().any(axis=1), "a field is not a number")
    rows = rows.loc[jobs.index]
    labels = {name: rows[name].str.replace(r"[.,]0*$", "", regex=True) for name in _LABELS}
    jobs = jobs.assign(**{name: label.where(label != "-1", "") for name, label in labels.items()})
    is_part = jobs["status"].isin(_PARTS)
    jobs = tally.skip(jobs, is_part, "part of a job that another row sums up (status 2 to 4)")
    # Some logs give such a job the time until it was cancelled for a run time.
    got_nothing = (jobs["cores"] <= 0) & ((jobs["run_time"] == 0) | bool((jobs["cores"] > 0).any()))
    never_ran = (jobs["status"] == 5) & got_nothing & (jobs["run_time"] >= 0)
    jobs = tally.skip(jobs, never_ran, "cancelled before start")
    return jobs.assign(
        status=jobs["status"].map(_STATUSES).fillna("").astype("str"),
        wait=jobs["wait"].where(jobs["wait"] != -1),
    )
