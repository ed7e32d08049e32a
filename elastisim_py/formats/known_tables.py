"""The declarations of all result tables, for their reader."""

from __future__ import annotations

from functools import cache

from elastisim_py.formats.tables import DECLARED_TABLES, FIXED_HEADERS, PER_NODE_TABLES
from elastisim_py.model.tables import Table

_ATTEMPTS = "Job,Attempt,Start,End,Nodes,GPUs per node,Node list,Outcome"
_WHOLE = ("ID", "Job", "From", "To", "Attempt", "Nodes", "GPUs per node")
_TEXTS = (
    *("Type", "Status", "Node", "State", "Running jobs", "Expected jobs", "Task", "Reason"),
    *("Node list", "Outcome"),
)
_KINDS: dict[str, type] = {**dict.fromkeys(_WHOLE, int), **dict.fromkeys(_TEXTS, str)}


@cache
def known_tables() -> dict[str, Table]:
    """Each table that a run can write, by its name."""
    tables = {}
    for name, header in (FIXED_HEADERS | {"attempts": _ATTEMPTS}).items():
        tables[name] = Table(name, {key: _KINDS.get(key, float) for key in header.split(",")})
    for name in PER_NODE_TABLES:
        tables[name] = Table(name, {"Time": float})
    return tables | DECLARED_TABLES


def is_per_node(table: str) -> bool:
    """Whether the table has a column for each node."""
    return table in PER_NODE_TABLES
