"""Which column of a table holds which field, by its dialect and by `--columns`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from elastisim_py.formats.logs.dialects import (
    ANY_TABLE,
    KNOWN,
    ONLY_IN_SACCT,
    REQUEST_COLUMNS,
    REQUEST_SCALES,
    SACCT,
    Dialect,
)
from elastisim_py.formats.logs.reading import (
    JOULES_IN,
    LENGTHS,
    MEMORIES,
    MIB_IN,
    SECONDS_IN,
    TIMES,
    Column,
)
from elastisim_py.formats.text_tables import column_key
from elastisim_py.model.errors import InputError, did_you_mean, listed

_ALL_KEYS = {
    key
    for dialect in (ANY_TABLE, *KNOWN)
    for keys in dialect.columns.values()
    for key in keys.split()
}


def is_header(names: list[str], mapping: Mapping[str, str]) -> bool:
    """Whether a row has two names that we know or that the user gave."""
    keys = set(map(column_key, names))
    mapped = {column_key(_split_unit(column)[0]) for column in mapping.values()}
    return len(keys & (_ALL_KEYS | mapped)) >= 2


def choose_columns(
    names: Sequence[str], mapping: Mapping[str, str], source: object, *, is_shared: bool = False
) -> tuple[Dialect, dict[str, Column]]:
    """Raises `InputError` if a column that a replay needs is missing."""
    by_key = {column_key(name): name for name in reversed(names)}
    dialect = _dialect_of(names)
    chosen = {}
    scales = {**REQUEST_SCALES, **dialect.scales}
    for field, keys in {**dialect.columns, **(REQUEST_COLUMNS if is_shared else {})}.items():
        if key := next((key for key in keys.split() if key in by_key), None):
            chosen[field] = Column(by_key[key], scales.get(key, 1.0))
    mapped = {
        field: _mapped(field, text, by_key, dialect, source) for field, text in mapping.items()
    }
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
    if known := next((dialect for dialect in KNOWN if set(dialect.marks.split()) <= keys), None):
        return known
    return SACCT if keys & ONLY_IN_SACCT or "jobid" in map(str.lower, names) else ANY_TABLE


def _split_unit(text: str) -> tuple[str, float | None]:
    name, _, unit = text.rpartition(":")
    if name and (scale := (SECONDS_IN | MIB_IN | JOULES_IN).get(unit.lower())):
        return name, scale
    return text, None


def _mapped(
    field: str, text: str, by_key: Mapping[str, str], dialect: Dialect, source: object
) -> Column:
    name, scale = _split_unit(text)
    if (key := column_key(name)) not in by_key:
        hint = did_you_mean(name, by_key.values()) or f"; it has {listed(by_key.values(), 20)}"
        raise InputError(f"{source}: it has no column {name!r} for '{field}'{hint}")
    unit = text.rpartition(":")[2]
    for fields, units in (MEMORIES, MIB_IN), (("energy",), JOULES_IN):
        if scale and (field in fields) != (unit.lower() in units):
            raise InputError(f"{source}: '{field}' cannot count {unit}")
    if scale and field not in (*TIMES, *LENGTHS, *MEMORIES, "energy"):
        raise InputError(f"{source}: '{field}' is no time, and takes no unit")
    usual = dialect.scales.get(key) or ANY_TABLE.scales.get(key) or REQUEST_SCALES.get(key, 1.0)
    return Column(by_key[key], scale or usual, has_stated_unit=scale is not None)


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
            fields & {"nodes", "node_ranges", "cores", "requested_cores", "gpus", "tres"},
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
