"""A job log after reading, whatever its format."""

from __future__ import annotations

from dataclasses import dataclass, field

import pandas as pd

from elastisim_py.formats.logs.tally import Tally

TEXTS = ("id", "name", "user", "account", "queue", "qos", "status", "node_list", "depends_on")
NUMBERS = ("submit", "wait", "run_time", "limit", "nodes", "cores", "requested_cores", "gpus")


@dataclass
class Log:
    """`jobs` has the jobs that ran, in the order of submission, indexed by their line.

    Its columns are `TEXTS` (empty if unknown), `NUMBERS` (NaN if unknown), and `size` in `unit`.
    Times are seconds on the log's own clock, whose 0 is the Unix time `epoch`. `depends_on` holds
    ids, with blanks between. `has_partition_limit` marks the jobs whose limit was their queue's.
    `machine` is the size that the log states, by unit.
    """

    source: str
    format: str
    jobs: pd.DataFrame
    tally: Tally
    machine: dict[str, int] = field(default_factory=dict)
    epoch: float | None = None
    zone: str = ""
    unit: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def capacity(self) -> int | None:
        return self.machine.get(self.unit)


def complete(jobs: pd.DataFrame) -> pd.DataFrame:
    """The columns of a `Log`, of which a reader need give only those that its format has."""
    blanks = dict.fromkeys(TEXTS, "") | dict.fromkeys(NUMBERS, float("nan"))
    blanks["has_partition_limit"] = False
    return jobs.assign(**{name: blanks[name] for name in blanks if name not in jobs})[list(blanks)]
