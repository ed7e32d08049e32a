"""Which column of a table holds what, for the layouts that we know and for any other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from elastisim_py.formats.text_tables import column_key
from elastisim_py.model.errors import InputError, did_you_mean, listed

_SECONDS = {
    "us": 1e-6,
    "ms": 1e-3,
    "s": 1,
    "seconds": 1,
    "minutes": 60,
    "hours": 3600,
    "days": 86400,
}
TIMES = ("submit", "start", "end")
LENGTHS = ("wait", "run_time", "limit")


class Column(NamedTuple):
    """A plain number in the column, times `scale`, is in seconds or whole units."""

    name: str
    scale: float = 1.0


class Dialect(NamedTuple):
    """A table is in this dialect if it has all of `marks`. The first column that it has counts."""

    name: str
    marks: str
    columns: Mapping[str, str]
    scales: Mapping[str, float] = {}


_ANY_TABLE = Dialect(
    "table",
    "",
    {
        "id": "jobid jobidraw id job jobnumber",
        "raw_id": "jobidraw",
        "name": "jobname name",
        "user": "user username userid uid",
        "account": "account project group groupid",
        "queue": "partition queue queuename",
        "qos": "qos",
        "status": "state status jobstate",
        "node_list": "nodelist",
        "depends_on": "dependson dependency dependencies",
        "submit_line": "submitline",
        "submit": "submit submittime submitted submittedtime submissiontime arrivaltime arrival",
        "start": "start starttime started startingtime",
        "end": "end endtime ended finishtime",
        "wait": "wait waittime waitingtime",
        "run_time": "elapsedraw elapsed runtime duration executiontime",
        "limit": "timelimitraw timelimit limit wallclockreq requestedtime walltime",
        "nodes": "nnodes allocnodes nodes numnodes nodesalloc nodecount "
        "reqnodes nodesreq requestednodes",
        "cores": "alloccpus ncpus cores cpus numcores numcpus processors procs",
        "requested_cores": "reqcpus requestedcores processorsreq coresreq cpusreq",
        "gpus": "gpus numgpus ngpus gpusreq",
        "tres": "alloctres",
        "gres": "allocgres reqgres reqtres",
    },
    {"timelimitraw": 60},
)
SACCT = _ANY_TABLE._replace(name="sacct")
_ONLY_SLURMS = {"jobidraw", "elapsedraw", "timelimitraw", "alloctres", "reqtres", "alloccpus"}
_GPU_CLUSTER = {
    "id": "jobid",
    "user": "user",
    "status": "state",
    "submit": "submittime",
    "start": "starttime",
    "end": "endtime",  # not `duration`, which in the Kalos trace includes the wait
    "nodes": "nodenum",
    "cores": "cpunum",
    "gpus": "gpunum",
}
_KNOWN = (
    Dialect("Helios", "vc gpunum nodenum submittime", _GPU_CLUSTER | {"queue": "vc"}),
    Dialect("Acme", "gputime gpunum nodenum submittime", _GPU_CLUSTER | {"name": "type"}),
    Dialect(
        "Philly",
        "timestamp duration numgpus",
        {"submit": "timestamp", "run_time": "duration", "gpus": "numgpus", "queue": "cluster"},
    ),
    Dialect(
        "Alibaba pods",
        "cpumilli creationtime",
        {
            "id": "name",
            "qos": "qos",
            "status": "podphase",
            "submit": "creationtime",
            "start": "scheduledtime",
            "end": "deletiontime",
            "cores": "cpumilli",
            "gpus": "numgpu",
            "gpu_share": "gpumilli",
        },
        {"cpumilli": 1e-3, "gpumilli": 1e-3},
    ),
)
_ALL_KEYS = {
    key for d in (_ANY_TABLE, *_KNOWN) for keys in d.columns.values() for key in keys.split()
}


def is_header(names: list[str], mapping: Mapping[str, str]) -> bool:
    keys = set(map(column_key, names))
    mapped = {column_key(_split_unit(column)[0]) for column in mapping.values()}
    return len(keys & (_ALL_KEYS | mapped)) >= 2


def choose_columns(
    names: Sequence[str], mapping: Mapping[str, str], source: object
) -> tuple[Dialect, dict[str, Column]]:
    """Raises `InputError` if a column that a replay needs is missing."""
    by_key = {column_key(name): name for name in reversed(names)}
    dialect = _dialect_of(names)
    chosen = {}
    for field, keys in dialect.columns.items():
        if key := next((key for key in keys.split() if key in by_key), None):
            chosen[field] = Column(by_key[key], dialect.scales.get(key, 1.0))
    mapped = {field: _mapped(field, text, by_key, source) for field, text in mapping.items()}
    # A column that the user gave to one field is not also what its name suggests.
    taken = {column.name for column in mapped.values()}
    chosen = {
        field: column for field, column in chosen.items() if column.name not in taken
    } | mapped
    if lacking := _lacking(chosen, dialect):
        remedy = "--columns submit=NAME,run_time=NAME,nodes=NAME says which column is which"
        if dialect is SACCT:
            remedy = f"ask sacct for them with --format, or {remedy}"
        raise InputError(
            f"{source}: it cannot be replayed, since it lacks {'; and '.join(lacking)}. "
            f"Its columns are {listed(filter(None, names), 20)}; {remedy}"
        )
    return dialect, chosen


def _dialect_of(names: Sequence[str]) -> Dialect:
    keys = set(map(column_key, names))
    if known := next((dialect for dialect in _KNOWN if set(dialect.marks.split()) <= keys), None):
        return known
    return SACCT if keys & _ONLY_SLURMS or "jobid" in map(str.lower, names) else _ANY_TABLE


def _split_unit(text: str) -> tuple[str, float | None]:
    name, _, unit = text.rpartition(":")
    return (name, _SECONDS[unit.lower()]) if name and unit.lower() in _SECONDS else (text, None)


def _mapped(field: str, text: str, by_key: Mapping[str, str], source: object) -> Column:
    name, scale = _split_unit(text)
    if column_key(name) not in by_key:
        hint = did_you_mean(name, by_key.values()) or f"; it has {listed(by_key.values(), 20)}"
        raise InputError(f"{source}: it has no column {name!r} for '{field}'{hint}")
    if scale and field not in TIMES + LENGTHS:
        raise InputError(f"{source}: '{field}' is no time, and takes no unit")
    key = column_key(name)
    return Column(by_key[key], scale or _ANY_TABLE.scales.get(key, 1.0))


def _lacking(chosen: Mapping[str, Column], dialect: Dialect) -> list[str]:
    fields = chosen.keys()
    needs = [
        ("submit" in fields, "the submit time", "Submit", "submit"),
        (
            "run_time" in fields or ("end" in fields and fields & {"start", "wait"}),
            "the run time",
            "Elapsed, or Start and End",
            "run_time, or start and end",
        ),
        (
            fields & {"nodes", "cores", "requested_cores", "gpus", "tres"},
            "the size",
            "NNodes, NCPUS or AllocTRES",
            "nodes, cores or gpus",
        ),
    ]
    return [
        f"{what} (column {slurms if dialect is SACCT else ours})"
        for has, what, slurms, ours in needs
        if not has
    ]
