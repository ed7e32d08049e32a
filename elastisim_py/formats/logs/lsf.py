"""LSF's accounting file, `lsb.acct`. The order of its fields is that of IBM's reference."""

from __future__ import annotations

import re
from collections import Counter

from elastisim_py.formats.logs.dialects import Dialect
from elastisim_py.formats.logs.records import NoJobError, Record, RecordFormat

_FIELD = re.compile(r'"((?:[^"]|"")*+)"|(\S+)')
_FIRST = (
    *("event", "version", "end", "id", "uid", "options", "processors", "submit", "begin"),
    *("deadline", "start", "user", "queue", "request", "dependency"),
)
_ASKED_HOSTS = 22  # the position of their number; two lists of hosts follow
_AFTER_HOSTS = {"status": 0, "name": 2, "project": 24, "index": 29, "exit_info": 38}
_DONE, _RUN_LIMIT_REACHED = 64, "5"


def _parse(line: str) -> Record:
    fields = [plain or quoted.replace('""', '"') for quoted, plain in _FIELD.findall(line)]
    if fields[0] != "JOB_FINISH":
        if re.match(r'"[A-Z_2]+"\s', line):
            raise NoJobError("a record of another event than a job's end")
        raise ValueError
    values = dict(zip(_FIRST, fields, strict=False))
    at = _ASKED_HOSTS + 1 + int(fields[_ASKED_HOSTS])
    after_hosts = at + 1 + int(fields[at])
    slots, rest = _slots(fields[at + 1 : after_hosts]), fields[after_hosts:]
    values |= {name: rest[place] for name, place in _AFTER_HOSTS.items() if place < len(rest)}
    task = int(values.get("index", 0))
    memory = re.search(r"rusage\[(?:[^]]*[:,] *)?mem=([\d.]+(?:[KMGT]B?)?)[]:,]", values["request"])
    return {
        "id": f"{values['id']}_{task}" if task > 0 else values["id"],
        "name": values["name"],
        "user": values["user"],
        "account": values.get("project"),
        "queue": values["queue"],
        "status": _status(values),
        "node_list": ",".join(slots),
        "depends_on": _dependencies(values["dependency"]),
        "submit": values["submit"],
        "eligible": values["begin"],
        "start": values["start"],
        "end": values["end"],
        "limit": _run_limit(rest),
        "nodes": len(slots),
        "cores": max(slots.total(), int(values["processors"])),
        "requested_cores": values["processors"],
        "node_memory": memory and memory[1],
    }


def _slots(hosts: list[str]) -> Counter[str]:
    """A host is named once for each slot, or as `16*host`."""
    slots: Counter[str] = Counter()
    for entry in hosts:
        count, _, host = entry.rpartition("*")
        slots[host] += int(count or 1)
    return slots


def _status(values: dict[str, str]) -> str:
    if values["start"] == "0":
        return "cancelled"
    if int(values["status"]) & _DONE:
        return "completed"
    return "timeout" if values.get("exit_info") == _RUN_LIMIT_REACHED else "failed"


def _run_limit(fields: list[str]) -> str | None:
    """Releases differ in the fields before it, but it is the third before the effective request."""
    for at in range(_AFTER_HOSTS["exit_info"], len(fields)):
        if "select[" in fields[at] and fields[at - 3].isdecimal():
            return fields[at - 3]
    return None


def _dependencies(condition: str) -> str:
    """`done(7) && ended(8[2])` in the words of sbatch."""
    words = []
    for kind, job in re.findall(r"""(?:(\w+)\s*\(\s*)?["']?([^\s"'(),&|!]+)[^&|]*""", condition):
        job = re.sub(r"\[(\d+)\]", r"_\1", job).partition("[")[0]
        words.append(f"{'after' if kind == 'started' else 'afterany'}:{job}")
    return ("?" if "||" in condition else ",").join(words)


FORMAT = RecordFormat(
    Dialect("LSF accounting", unit="core", is_accounting=True),
    re.compile(r'^\s*"JOB_FINISH"\s', re.M),
    _parse,
)
