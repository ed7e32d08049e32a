"""A job log after reading, whatever its format."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from elastisim_py.formats.logs.rows import Rows
from elastisim_py.formats.logs.tally import Tally

if TYPE_CHECKING:
    import pandas as pd

TEXTS = (
    *("id", "raw_id", "name", "user", "account", "queue", "qos", "status", "node_list"),
    "depends_on",
)
NUMBERS = (
    *("submit", "wait", "run_time", "suspended", "limit"),
    *("nodes", "cores", "requested_cores", "gpus"),
)


@dataclass
class Log:
    """`rows` has the jobs that ran, in the order of submission.

    Its columns are `TEXTS` (empty if unknown), `NUMBERS` (NaN if unknown), and `size` in `unit`.
    Times are seconds on the log's own clock, whose 0 is the Unix time `epoch`. A job ended at
    `submit + wait + run_time + suspended`. `raw_id` is Slurm's own number for a task of an array.
    `depends_on` holds ids, with blanks between. `has_partition_limit` marks the jobs whose limit
    was their queue's. `machine` is the size that the log states, by unit.
    """

    source: str
    format: str
    rows: Rows
    tally: Tally
    machine: dict[str, int] = field(default_factory=dict)
    epoch: float | None = None
    zone: str = ""
    unit: str = ""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        """A reader need give only the columns that its format has."""
        blanks: dict[str, str | float] = dict.fromkeys(TEXTS, "")
        blanks |= dict.fromkeys(NUMBERS, float("nan"))
        blanks |= {"suspended": 0.0, "has_partition_limit": False}
        given, self.rows = self.rows, Rows(self.rows.lines, {})
        for name, blank in blanks.items():
            if name in given:
                self.rows[name] = given[name]
            else:
                self.rows.fill(name, blank)

    @cached_property
    def jobs(self) -> pd.DataFrame:
        """`rows` as a frame that is indexed by line, for the analyses."""
        return self.rows.frame()

    @property
    def capacity(self) -> int | None:
        """The machine's size in `unit`, if the log states it."""
        return self.machine.get(self.unit)
