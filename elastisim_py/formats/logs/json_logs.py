"""Logs in JSON: `sacct --json` of Slurm 21 to 25, and Philly's `cluster_job_log`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from elastisim_py.formats.documents import parse_json
from elastisim_py.formats.fields import is_list
from elastisim_py.formats.findings import UnreadableError
from elastisim_py.formats.logs.dialects import Column
from elastisim_py.formats.logs.log import Log
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.logs.tabular import as_log, read_cells
from elastisim_py.formats.logs.tally import Tally
from elastisim_py.formats.text_tables import as_times
from elastisim_py.model.errors import InputError

Row = dict[str, Any]

_PARTITION_LIMIT = 0xFFFFFFFE  # Slurm's NO_VAL


def read(path: Path, text: str, options: LogOptions) -> Log:
    try:
        document = parse_json(text)
    except UnreadableError as error:
        raise InputError(f"{path}{error.position}: {error}") from None
    tally = Tally("entry")
    if is_list(document) and _first_has(document, "attempts"):
        cells = _cells(document, _philly_row, tally)
        name, cells = "Philly", _sum_attempts(cells, path, options, tally)
    elif isinstance(document, dict) and _is_sacct(document):
        name, cells = "sacct JSON", _cells(document["jobs"], _sacct_row, tally)
    else:
        raise InputError(f"{path}: this JSON is neither sacct's nor Philly's job log")
    columns = {field: Column(field, 60 if field == "limit" else 1) for field in map(str, cells)}
    jobs = read_cells(cells, columns, str(path), name, tally, options)
    return as_log(jobs, str(path), name, tally, options)


def _is_sacct(document: dict[str, Any]) -> bool:
    jobs = document.get("jobs")
    return is_list(jobs) and ("meta" in document or _first_has(jobs, "time"))


def _first_has(entries: Iterable[Any], key: str) -> bool:
    first = next(iter(entries), None)
    return isinstance(first, dict) and key in first


def _cells(entries: Iterable[Any], row_of: Callable[[Any], Row], tally: Tally) -> pd.DataFrame:
    rows = {}
    for tally.read, entry in enumerate(entries, 1):
        try:
            rows[tally.read] = {k: "" if v is None else str(v) for k, v in row_of(entry).items()}
        except (AttributeError, KeyError, TypeError):
            tally.skip_lines([tally.read], "the entry lacks the fields of a job")
    blank = dict.fromkeys(("submit", "start", "end", "run_time", "attempts", "untimed"), "")
    return pd.DataFrame(rows.values(), list(rows), None if rows else list(blank), dtype="str")


def _number(value: Any) -> Any:
    """From 23.02 on, a number may come as `{set, infinite, number}`."""
    if isinstance(value, dict):
        return value["number"] if value.get("set") and not value.get("infinite") else None
    return value


def _sacct_row(job: Any) -> Row:
    time, array, state = job["time"], job.get("array") or {}, job["state"]["current"]
    task = _number(array.get("task_id"))
    is_task = array.get("job_id") and task is not None and task != _PARTITION_LIMIT
    limit = time.get("limit")
    is_unset = isinstance(limit, dict) and not limit.get("set") and not limit.get("infinite")
    return {
        "id": f"{array['job_id']}_{task}" if is_task else job["job_id"],
        "name": job.get("name"),
        "user": job.get("user"),
        "account": job.get("account"),
        "queue": job.get("partition"),
        "qos": job.get("qos"),
        "status": " ".join(state) if isinstance(state, list) else state,
        "node_list": job.get("nodes"),
        "raw_id": job["job_id"],
        "submit_line": job.get("submit_line"),
        "submit": _number(time["submission"]),
        "start": _number(time["start"]) or None,
        "end": _number(time["end"]) or None,
        "run_time": _number(time["elapsed"]),
        "limit": "Partition_Limit" if is_unset or limit == _PARTITION_LIMIT else _number(limit),
        "nodes": job.get("allocation_nodes"),
        "requested_cores": _number((job.get("required") or {}).get("CPUs")),
        "tres": ",".join(
            f"{item['name'] or item['type']}={item['count']}"
            for item in (job.get("tres") or {}).get("allocated") or ()
        ),
    }


def _philly_row(job: Any) -> Row:
    def is_timed(attempt: Any) -> bool:
        return all(attempt.get(key) not in (None, "None") for key in ("start_time", "end_time"))

    attempts = list(filter(is_timed, job["attempts"]))
    servers = attempts[-1]["detail"] if attempts else []
    return {
        "id": job["jobid"],
        "user": job.get("user"),
        "queue": job.get("vc"),
        "status": "cancelled" if job.get("status") == "Killed" else job.get("status"),
        "submit": job["submitted_time"],
        "start": attempts[0]["start_time"] if attempts else None,
        "nodes": len(servers),
        "node_list": ",".join(str(server.get("ip", "")) for server in servers),
        "untimed": len(job["attempts"]) - len(attempts) or None,
        "gpus": sum(len(server["gpus"]) for server in servers),
        "attempts": "|".join(f"{one['start_time']}|{one['end_time']}" for one in attempts),
    }


def _sum_attempts(
    cells: pd.DataFrame, path: Path, options: LogOptions, tally: Tally
) -> pd.DataFrame:
    stamps = cells["attempts"].str.split("|").explode().astype("str")
    flat = stamps.reset_index(drop=True)
    times = as_times(flat, path, day_first=options.day_first, zone=options.zone, strict=False)
    signs = stamps.groupby(level=0).cumcount().to_numpy() % 2 * 2 - 1
    run_time = (times * signs).set_axis(stamps.index).groupby(level=0).sum(skipna=False)
    several = cells.index[cells["attempts"].str.count(r"\|") > 1]
    tally.repair_lines(several, "several attempts: their times add up")
    untimed = cells.index[cells["untimed"] != ""]
    tally.repair_lines(untimed, "an attempt without a start or an end is left out")
    return cells.drop(columns=["attempts", "untimed"]).assign(
        run_time=run_time.astype("str").fillna("")
    )
