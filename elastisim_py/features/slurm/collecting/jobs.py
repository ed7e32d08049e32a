"""The jobs of a period and the usage before it, asked of sacct in pieces."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from elastisim_py.features.slurm.collecting.client import DELIMITER, Row, ask, date, sacct
from elastisim_py.features.slurm.folder import INTERRUPTED

HOUR, DAY = 3600, 86400
FIELDS = (
    *("JobID", "JobIDRaw", "JobName", "User", "Account", "Partition", "QOS", "State", "Submit"),
    *("Eligible", "Start", "End", "ElapsedRaw", "Suspended", "Timelimit", "NNodes", "NCPUS"),
    *("ReqCPUS", "ReqMem", "ReqTRES", "AllocTRES", "NodeList", "Priority", "Reservation", "Flags"),
    *("ExitCode", "Reason", "ConsumedEnergyRaw", "Constraints", "SubmitLine"),
)
_OF_LATER_VERSIONS = ("Flags", "Reason", "Constraints", "SubmitLine")
_PAYER = ("Account", "User", "Partition", "QOS")
_IDS_AT_ONCE = 500
_WIDEST_GAP = 10_000  # a wider one means that the ids started anew


class Jobs:
    """The rows of sacct, each once, in the order of submission."""

    def __init__(self) -> None:
        known = ask("sacct", "--helpformat").split()
        self.fields = [f for f in FIELDS if f in known or f not in _OF_LATER_VERSIONS]
        # One text for each row, since a million dictionaries would not fit a login node.
        self._rows: dict[tuple[int, int], str] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Row]:
        for key in sorted(self._rows):
            yield dict(zip(self.fields, self._rows[key].split(DELIMITER), strict=True))

    def fetch(self, since: int, until: int, piece: int, progress: Callable[[str], None]) -> None:
        """Asks for all jobs that waited or ran in the period."""
        for start, end in _pieces(since, until, piece):
            progress(f"jobs from {date(start)} UTC")
            self._add(sacct(self.fields, start, end))
        self._fetch_ineligible(since, until)
        if until < (now := int(time.time())):
            last_states = {row["JobIDRaw"]: row["State"] for row in self}
            going_on = [int(job) for job, state in last_states.items() if state in INTERRUPTED]
            self._fetch_by_id(going_on, since, now)

    def _fetch_ineligible(self, since: int, until: int) -> None:
        """A search by time misses a job that was held or blocked throughout, but its id is free."""
        submitted = sorted({_number(row) for row in self if int(row["Submit"]) >= since})
        if not submitted:
            return
        taken = {job for _, job in self._rows}
        gaps = (range(a + 1, b) for a, b in pairwise(submitted) if b - a <= _WIDEST_GAP)
        self._fetch_by_id([job for gap in gaps for job in gap if job not in taken], since, until)
        for edge, step in ((submitted[0], -1), (submitted[-1], 1)):
            while True:
                beyond = range(edge + step, edge + step * (_IDS_AT_ONCE + 1), step)
                before = len(self)
                self._fetch_by_id([job for job in beyond if job > 0], since, until)
                if len(self) == before:
                    break
                edge = beyond[-1]

    def _fetch_by_id(self, ids: list[int], start: int, end: int) -> None:
        for first in range(0, len(ids), _IDS_AT_ONCE):
            some = ",".join(map(str, ids[first : first + _IDS_AT_ONCE]))
            self._add(sacct(self.fields, start, end, f"--jobs={some}"))

    def _add(self, rows: Iterable[Row]) -> None:
        """The key is the database's own. A later answer is the newer one."""
        for row in rows:
            key = _whole(row["Submit"]), _whole(row["JobIDRaw"])
            self._rows[key] = DELIMITER.join((row | {"Submit": str(key[0])}).values())


def earlier_usage(since: int, until: int, piece: int, progress: Callable[[str], None]) -> list[Row]:
    """For each piece of that time, the billing of the jobs that ran, times their seconds."""
    fields = (*_PAYER, "Start", "End", "ElapsedRaw", "AllocTRES")
    rows = []
    for start, end in _pieces(since, until, min(piece, DAY)):
        progress(f"usage from {date(start)} UTC")
        used: dict[tuple[str, ...], float] = defaultdict(float)
        for job in sacct(fields, start, end):
            if amount := _billing(job["AllocTRES"]) * _seconds_run(job, start, end):
                used[tuple(job[field] for field in _PAYER)] += amount
        for payer, amount in used.items():
            period = {"Start": str(start), "End": str(end)}
            named = dict(zip(_PAYER, payer, strict=True))
            rows.append(period | named | {"BillingSeconds": f"{amount:.0f}"})
    return rows


def _pieces(since: int, until: int, length: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + length, until)) for start in range(since, until, length))


def _number(row: Row) -> int:
    """The id that a job got at its submission; a task of an array gets its own only later."""
    return _whole(re.split(r"[_+]", row["JobID"])[0])


def _whole(text: str) -> int:
    """0 for `Unknown` and `None`."""
    return int(text) if text.isdecimal() else 0


def _billing(tres: str) -> int:
    counts = dict(re.findall(r"(?:^|,)(billing|cpu)=(\d+)", tres))
    return int(counts.get("billing", counts.get("cpu", 0)))


def _seconds_run(job: Row, start: int, end: int) -> float:
    """Within a piece. The time of a job's suspensions is spread over its whole stay."""
    began, ended = _whole(job["Start"]), _whole(job["End"])
    seconds = max(0, min(end, ended or end) - max(start, began)) if began else 0
    return seconds * _whole(job["ElapsedRaw"]) / (ended - began) if seconds and ended else seconds
