"""The `accounting` file of Grid Engine and its descendants, as accounting(5) describes it."""

from __future__ import annotations

import re

from elastisim_py.formats.logs.dialects import Dialect
from elastisim_py.formats.logs.records import NoJobError, Record, RecordFormat

_PLACES = {"queue": 0, "group": 2, "user": 3, "name": 4, "id": 5, "submit": 8, "start": 9}
_PLACES |= {"end": 10, "failed": 11, "exit_status": 12, "project": 31, "slots": 34, "task": 35}
_CATEGORY = 39  # the job's options, which may hold colons
_CATEGORY_AND_TASK = re.compile(r"(.*?):[\d.]+:(NONE|\d+\.[^:]*[A-Za-z][^:]*)(?::|$)")
_IN_REPORTING_FILE = re.compile(r"\d{10,16}:(\w+):")
_FAILURES = {"0": "", "24": "requeued", "25": "requeued", "37": "timeout"}
_LATEST_SECOND = 1e11


def _parse(line: str) -> Record:
    if prefix := _IN_REPORTING_FILE.match(line):
        if prefix[1] != "acct":
            raise NoJobError("a record of another event than a job's end")
        line = line[prefix.end() :]
    fields = line.split(":", _CATEGORY)
    values = {name: fields[place].strip() for name, place in _PLACES.items()}
    rest = _CATEGORY_AND_TASK.match(fields[_CATEGORY])
    options, step = rest.groups() if rest else (fields[_CATEGORY], "NONE")
    if step != "NONE":
        raise NoJobError("a step of a job")
    task = values["task"]
    status = _FAILURES.get(values["failed"], "failed")
    gpus = re.search(r"[ ,]n?gpus?=(\d+)", options)
    memory = re.search(r"[ ,](?:m_mem_free|mem_free|h_vmem)=([\d.]+)([KMGTkmgt]?)", options)
    return {
        "id": f"{values['id']}_{task}" if task.isdecimal() and int(task) else values["id"],
        "name": values["name"],
        "user": values["user"],
        "account": values["group"] if values["project"] == "NONE" else values["project"],
        "queue": values["queue"],
        "status": status or ("completed" if values["exit_status"] == "0" else "failed"),
        **{name: _seconds(values[name]) for name in ("submit", "start", "end")},
        "limit": _run_limit(options),
        "cores": values["slots"],
        "gpus": gpus and gpus[1],
        "memory": memory and f"{memory[1]}{memory[2] or 'b'}c",  # a request is for each slot
    }


def _seconds(text: str) -> float:
    """Univa's releases count milliseconds, and a file may span the upgrade."""
    time = int(text)
    return time / 1000 if time >= _LATEST_SECOND else time


def _run_limit(options: str) -> int | None:
    """`h_rt` is seconds or `H:M:S`, whose parts may be empty."""
    found = re.search(r"[ ,]h_rt=(?:(\d*):(\d*):)?(\d*)", options)
    if not found:
        return None
    hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return 3600 * hours + 60 * minutes + seconds


FORMAT = RecordFormat(
    Dialect("Grid Engine accounting", unit="core", is_accounting=True),
    re.compile(r"^(?:\d+:acct:)?(?:[^:\n]*:){5}\d+:[^:\n]*:-?\d+:(?:\d+:){5}", re.M),
    _parse,
)
