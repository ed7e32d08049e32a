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
    *("id", "raw_id", "cluster", "name", "user", "account", "queue", "qos", "status", "node_list"),
    "depends_on",
)
NUMBERS = (
    *("submit", "eligible", "wait", "run_time", "suspended", "limit"),
    *("nodes", "cores", "requested_cores", "gpus", "energy", "watts_per_node"),
)
REQUEST_TEXTS = ("gpu_types", "features")
REQUEST_NUMBERS = (
    *("memory", "node_memory", "core_memory"),
    *("requested_nodes", "requested_gpus", "cores_per_task"),
)
OF_NODE, OF_CLUSTER = "gres/", "license/"  # before the name of a column of other counts
# Beside ids, `depends_on` may hold these two words, and this mark after any of its words.
SINGLETON, AFTER_START, ALTERNATIVE = "singleton", "after", "?"

UNIX_TIMES_FROM = 3e8  # 1979; a log that counts from its own start begins far below
IMPOSSIBLE_LENGTH = 2**31 - 1  # 68 years: a negative number in an unsigned counter, or "none"


@dataclass
class Log:
    """`rows` has the jobs that ran, in the order of submission.

    Its columns are `TEXTS` (empty if unknown), `NUMBERS` (NaN if unknown), and `size` in `unit`.
    Times are seconds on the log's own clock, whose 0 is the Unix time `epoch`. A job ended at
    `submit + wait + run_time + suspended`. `raw_id` is Slurm's own number for a task of an array.
    `depends_on` holds ids, with blanks between. `has_partition_limit` marks the jobs whose limit
    was their queue's. `energy` is the joules of the job's whole nodes, even if it shared them, and
    `watts_per_node` is their mean power.

    A resized or heterogeneous job has several rows. They share a `job_line`, which is 0 for other
    jobs, and `offset` is the time for which the job had run when a row began.

    `machine` is the size that the log states, by unit. `units` are those by which it can be
    replayed. `covered` is the period of which it has all jobs, if it is evidently an extract.
    `cores_per_node` is 0 if neither the options nor the log tell it.

    A log that `is_shared` was read for `--unit shared`; its `unit` is only what `size` counts. It
    also has `REQUEST_TEXTS`, with blanks between names, `REQUEST_NUMBERS`, `is_exclusive`, and
    the job's total of each other count. Memory is in bytes: in all, for a node, or for a core.
    """

    source: str
    format: str
    rows: Rows
    tally: Tally
    machine: dict[str, int] = field(default_factory=dict)
    epoch: float | None = None
    zone: str = ""
    unit: str = ""
    units: tuple[str, ...] = ()
    cores_per_node: int = 0
    is_shared: bool = False
    covered: tuple[float, float] | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        """A reader need give only the columns that its format has."""
        blanks: dict[str, str | float] = dict.fromkeys(TEXTS, "")
        blanks |= dict.fromkeys(NUMBERS, float("nan"))
        blanks |= {"suspended": 0.0, "has_partition_limit": False, "job_line": 0, "offset": 0.0}
        if self.is_shared:
            counts = [name for name in self.rows.columns if name.startswith((OF_NODE, OF_CLUSTER))]
            blanks |= dict.fromkeys(REQUEST_TEXTS, "") | {"is_exclusive": False}
            blanks |= dict.fromkeys([*REQUEST_NUMBERS, *counts], float("nan"))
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
