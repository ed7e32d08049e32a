"""Logs in JSON: `sacct --json` of Slurm 21 to 25, and Philly's `cluster_job_log`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd

from elastisim_py.formats.documents import parse_json
from elastisim_py.formats.fields import is_list
from elastisim_py.formats.findings import UnreadableError
from elastisim_py.formats.logs.cells import cells_of_records, read_cells
from elastisim_py.formats.logs.dialects import Dialect
from elastisim_py.formats.logs.reading import Column, Reading
from elastisim_py.formats.logs.records import Record
from elastisim_py.formats.logs.rows import Rows
from elastisim_py.formats.logs.tally import Tally
from elastisim_py.formats.text_tables import as_times
from elastisim_py.model.errors import InputError

_SACCT = Dialect("sacct JSON", scales={"limit": 60}, is_accounting=True)
_PHILLY = Dialect("Philly")
_PARTITION_LIMIT = 0xFFFFFFFE  # Slurm's NO_VAL


def read(text: str, reading: Reading) -> Rows:
    """Raises `InputError`."""
    try:
        document = parse_json(text)
    except UnreadableError as error:
        raise InputError(f"{reading.source}{error.position}: {error}") from None
    tally = reading.tally
    tally.counted_by = "entry"
    if is_list(document) and _first_has(document, "attempts"):
        reading.dialect = _PHILLY
        cells = cells_of_records(_records(document, _philly_row, tally), reading)
        cells = _sum_attempts(cells, reading)
    elif isinstance(document, dict) and _is_sacct(document):
        reading.dialect = _SACCT
        cells = cells_of_records(_records(document["jobs"], _sacct_row, tally), reading)
    else:
        raise InputError(f"{reading.source}: this JSON is neither sacct's nor Philly's job log")
    return read_cells(cells, reading)


def _is_sacct(document: dict[str, Any]) -> bool:
    jobs = document.get("jobs")
    return is_list(jobs) and ("meta" in document or _first_has(jobs, "time"))


def _first_has(entries: Iterable[Any], key: str) -> bool:
    first = next(iter(entries), None)
    return isinstance(first, dict) and key in first


def _records(
    entries: Iterable[Any], record_of: Callable[[Any], Record], tally: Tally
) -> Iterator[tuple[int, Record]]:
    for number, entry in enumerate(entries, 1):
        tally.read += 1
        try:
            yield number, record_of(entry)
        except (AttributeError, KeyError, TypeError):
            tally.skip_lines([number], "the entry lacks the fields of a job")


def _number(value: Any) -> Any:
    """From 23.02 on, a number may come as `{set, infinite, number}`."""
    if isinstance(value, dict):
        return value["number"] if value.get("set") and not value.get("infinite") else None
    return value


def _sacct_row(job: Any) -> Record:
    time, state = job["time"], job["state"]["current"]
    array, het = job.get("array") or {}, job.get("het") or {}
    limit = time.get("limit")
    is_unset = isinstance(limit, dict) and not limit.get("set") and not limit.get("infinite")
    return {
        "id": job["job_id"],
        "array_job": array.get("job_id"),
        "array_task": _number(array.get("task_id")),
        "het_job": het.get("job_id"),
        "het_offset": _number(het.get("job_offset")),
        "cluster": job.get("cluster"),
        "name": job.get("name"),
        "user": job.get("user"),
        "account": job.get("account"),
        "queue": job.get("partition"),
        "qos": job.get("qos"),
        "status": _state(state),
        "node_list": job.get("nodes"),
        "submit_line": job.get("submit_line"),
        "submit": _number(time["submission"]),
        "eligible": _number(time.get("eligible")) or None,
        "start": _number(time["start"]) or None,
        "end": _number(time["end"]) or None,
        "run_time": _number(time["elapsed"]),
        "limit": "Partition_Limit" if is_unset or limit == _PARTITION_LIMIT else _number(limit),
        "nodes": job.get("allocation_nodes"),
        "requested_cores": _number((job.get("required") or {}).get("CPUs")),
        "tres": _tres(job, "allocated"),
        "requested_tres": _tres(job, "requested"),
        "features": job.get("constraints"),
    }


def _tres(job: Any, key: str) -> str:
    """As the list that sacct prints."""
    return ",".join(
        "/".join(filter(None, [item["type"], item["name"]])) + f"={item['count']}"
        for item in (job.get("tres") or {}).get(key) or ()
    )


def _state(state: Any) -> Any:
    """From 23.11 on it is a list, in which a flag may follow the state that it outranks."""
    if not isinstance(state, list):
        return state
    return next((flag for flag in state if flag in ("REQUEUED", "RESIZING")), " ".join(state))


def _philly_row(job: Any) -> Record:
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


def _sum_attempts(cells: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    options, tally, path = reading.options, reading.tally, reading.source
    stamps = cells["attempts"].str.split("|").explode().astype("str")
    flat = stamps.reset_index(drop=True)
    times = as_times(flat, path, day_first=options.day_first, zone=options.zone, strict=False)
    signs = stamps.groupby(level=0).cumcount().to_numpy() % 2 * 2 - 1
    run_time = (times * signs).set_axis(stamps.index).groupby(level=0).sum(skipna=False)
    several = cells.index[cells["attempts"].str.count(r"\|") > 1]
    tally.repair_lines(several, "several attempts: their times add up")
    untimed = cells.index[cells["untimed"] != ""]
    tally.repair_lines(untimed, "an attempt without a start or an end is left out")
    reading.columns = {**reading.columns, "run_time": Column("run_time")}
    return cells.drop(columns=["attempts", "untimed"]).assign(
        run_time=run_time.astype("str").fillna("")
    )
