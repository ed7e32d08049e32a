"""The accounting logs of PBS Professional, OpenPBS, Torque and Cobalt."""

from __future__ import annotations

import re

from elastisim_py.formats.fields import as_number
from elastisim_py.formats.logs.dialects import Dialect
from elastisim_py.formats.logs.records import NoJobError, Record, RecordFormat

_PAIR = re.compile(r"""([\w.]+)=("[^"]*"|'[^']*'|\S*)""")
_WALLTIME_EXCEEDED = ("-11", "-29")  # the exit statuses of Torque and of PBS

_LONGEST_STAGING = 900  # a shorter difference is taken for staging files, which holds the nodes


def _parse(line: str) -> Record:
    """A line is `DATE;TYPE;ID;key=value ...`. `E` is a job's end, and `R` an attempt's."""
    _, kind, job, message = line.split(";", 3)
    if not re.fullmatch("[A-Za-z]", kind := kind.strip()):
        raise ValueError
    if kind not in ("E", "R"):
        raise NoJobError("a record of another event than a job's end")
    if "[]" in job:
        raise NoJobError("the sum of an array, whose tasks have their own records")
    values = {key.lower(): value.strip("\"'") for key, value in _PAIR.findall(message)}
    if kind == "R" and "end" not in values:
        raise NoJobError("a rerun that does not say how long the attempt ran")
    hosts, cores = _allocation(values.get("exec_host", ""))
    requests = _requests(values)
    project = values.get("project", "").removeprefix("_pbs_project_default")
    return {
        "id": job.strip(),
        "name": values.get("jobname"),
        "user": values.get("user"),
        "account": values.get("account") or project or values.get("group"),
        "queue": values.get("queue"),
        "status": "requeued" if kind == "R" else _status(values.get("exit_status", "")),
        "node_list": ",".join(hosts),
        "submit": values.get("ctime") or values["qtime"],
        "eligible": values.get("etime"),
        "start": values.get("start"),
        "end": values["end"],
        "suspended": _pause(values),
        "limit": values.get("resource_list.walltime"),
        "nodes": len(hosts) or values.get("resources_used.nodect") or requests["nodes"],
        "cores": max(cores, requests["cores"] or 0) or None,  # Torque lists one slot for `ncpus`
        "requested_cores": requests["cores"],
        "gpus": requests["gpus"],
        "memory": _memory(values),
        "is_exclusive": "excl" in values.get("resource_list.place", "") or None,
    }


def _pause(values: dict[str, str]) -> float | None:
    """The walltime that a job used leaves out the time for which it was suspended."""
    used = re.fullmatch(r"(\d+):(\d\d):(\d\d)", values.get("resources_used.walltime", ""))
    start, end = (as_number(values.get(key)) for key in ("start", "end"))
    seconds = 3600 * int(used[1]) + 60 * int(used[2]) + int(used[3]) if used else 0
    pause = end - start - seconds
    return pause if seconds and pause > _LONGEST_STAGING else None


def _memory(values: dict[str, str]) -> str | None:
    """As in Slurm's `ReqMem`: `mem` is the whole job's, and `pmem` that of each core."""
    for name, suffix in (("mem", ""), ("pmem", "c")):
        if size := values.get(f"resource_list.{name}"):
            return size + "b" * size.isdecimal() + suffix
    return None


def _status(exit_status: str) -> str:
    if exit_status in _WALLTIME_EXCEEDED:
        return "timeout"
    return {"": "", "0": "completed"}.get(exit_status, "failed")


def _allocation(exec_host: str) -> tuple[list[str], int]:
    """The hosts and cores in `a/0*8+b/0*8` (PBS), or `a/0+a/1` and `a/0-3,6` (Torque).

    Cobalt's places have no slash, and tell neither.
    """
    hosts: dict[str, None] = {}
    cores = 0
    for host, slots, count in re.findall(r"([^+/]+)/([\d,-]+)(?:\*(\d+))?", exec_host):
        hosts[host] = None
        if count:
            cores += int(count)
        else:
            ranges = re.findall(r"(\d+)(?:-(\d+))?", slots)
            cores += sum(int(last or first) - int(first) + 1 for first, last in ranges)
    return list(hosts), cores


def _requests(values: dict[str, str]) -> dict[str, int | None]:
    """The `nodes`, `cores` and `gpus` in all, from totals or from chunks such as `2:ppn=8+1`."""

    def total(*names: str) -> int | None:
        texts = (values.get(f"resource_list.{name}", "") for name in names)
        return next((int(text) for text in texts if text.isdecimal()), None)

    chunks = (values.get(f"resource_list.{name}") for name in ("select", "nodes", "nodect"))
    nodes = cores = gpus = 0
    for chunk in next(filter(None, chunks), "").split("+"):
        first = chunk.partition(":")[0]
        count = int(first) if first.isdecimal() else int(bool(chunk))
        each = dict(re.findall(r"(\w+)=(\d+)", chunk))
        nodes += count
        cores += count * int(each.get("ppn") or each.get("ncpus") or 0)
        gpus += count * int(each.get("gpus") or each.get("ngpus") or each.get("gpu") or 0)
    return {
        "nodes": total("nodect") or nodes or None,
        "cores": cores or total("ncpus", "procs", "mppwidth"),
        "gpus": total("ngpus", "gpus", "gpu") or gpus,
    }


FORMAT = RecordFormat(
    Dialect("PBS accounting", is_accounting=True),
    re.compile(r"^[^;\n]*\d:\d\d[^;\n]*;[A-Z];[^;\s]+;.*\w=", re.M),
    _parse,
)
