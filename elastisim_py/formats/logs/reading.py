"""What the steps that turn a file's cells into a log have in common."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from elastisim_py.formats.logs.dialects import ANY_TABLE, Dialect
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.logs.tally import Tally

TIMES = ("submit", "eligible", "start", "end")
LENGTHS = ("wait", "run_time", "suspended", "limit")
SECONDS_IN = {
    "us": 1e-6,
    "ms": 1e-3,
    "s": 1,
    "seconds": 1,
    "minutes": 60,
    "hours": 3600,
    "days": 86400,
}
MEMORIES = ("memory", "node_memory")
MIB_IN = {"bytes": 2.0**-20, "kib": 2.0**-10, "mib": 1.0, "gib": 1024.0}
JOULES_IN = {"j": 1.0, "kj": 1e3, "wh": 3600.0, "kwh": 3.6e6}


class Column(NamedTuple):
    """A column of a file. A plain number in it, times `scale`, is in seconds, MiB, J or units."""

    name: str
    scale: float = 1.0
    has_stated_unit: bool = False


@dataclass
class Reading:
    """A log while it is read. `columns` has the column of each field.

    `is_table` says whether `--columns` applies, and `has_dates` whether times are written as dates.
    `unitless` has the fields whose cells are plain numbers, in a unit that `--columns` can change.
    """

    source: str
    options: LogOptions
    tally: Tally
    dialect: Dialect = ANY_TABLE
    columns: Mapping[str, Column] = field(default_factory=dict)
    is_table: bool = False
    has_dates: bool = False
    submits_in_ms: bool = False
    unitless: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def name_of(self, field: str) -> str:
        """The name of a field's column, for a message."""
        return self.columns[field].name if field in self.columns else field

    def unit_advice(self, field: str, unit: str) -> str:
        """The end of a message that tells how to state a unit, if the user can."""
        if field not in self.unitless:
            return ""
        name = re.sub(r"\W", "_", self.name_of(field))
        if self.options.names or self.options.mapping:
            return f"; if so, add {field}={name}:{unit} to --columns"
        return f"; if so, give --columns {field}={name}:{unit}"
