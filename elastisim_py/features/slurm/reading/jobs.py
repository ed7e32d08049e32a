"""sacct.txt: the rows of each job's attempts, joined into one `Job`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TypeVar

import pandas as pd
from msgspec import structs

from elastisim_py.features.slurm.folder import INTERRUPTED
from elastisim_py.features.slurm.model import DAY, Attempt, Job, Options, Tres
from elastisim_py.features.slurm.reading.cells import as_amount, as_tres, moments
from elastisim_py.features.slurm.reading.options import read_options
from elastisim_py.features.slurm.submit_line import COLUMNS, is_valid, options_in
from elastisim_py.formats.fields import shown
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.logs.energy import as_joules, joules_in_tres, measured
from elastisim_py.formats.logs.mending import Mender
from elastisim_py.formats.logs.options import LogOptions
from elastisim_py.formats.logs.tally import Tally
from elastisim_py.formats.slurm.lines import as_seconds
from elastisim_py.formats.text_tables import NoHeaderError, column_key, table_chunks
from elastisim_py.model.errors import InputError

MOST_WAITING_TASKS = 1_000_000

_NEEDED = {
    "Submit": ("submit",),
    "Start": ("start",),
    "State": ("state",),
    "ElapsedRaw or End": ("elapsedraw", "elapsed", "end"),
    "ReqTRES, NNodes or NCPUS": ("reqtres", "alloctres", "nnodes", "ncpus", "reqcpus", "alloccpus"),
}
_ID = re.compile(r"(\d{1,10})(?:_(\d{1,10})|_\[([\d,:%-]+)\]|\+\d{1,4})?")
_TASKS = re.compile(r"(\d{1,10})(?:-(\d{1,10})(?::([1-9]\d{0,9}))?)?")
_OPTION_COLUMNS = {column_key(column): option for option, column in COLUMNS.items()}
_COUNTS = {"cpu": ("reqcpus", "ncpus", "alloccpus"), "node": ("reqnodes", "nnodes")}
_ENERGY = ("consumedenergyraw", "consumedenergy")

_Value = TypeVar("_Value")


def read_jobs(path: Path, files: InputFiles, cluster: str, options: LogOptions) -> list[Job]:
    """In the order of submission. Raises `InputError`."""
    files.name_encoding(path, options.encoding)
    if (text := files.read_text(path)) is None:
        raise files.findings.failure()

    def is_header(names: Iterable[str]) -> bool:
        return not {"jobid", "jobidraw"}.isdisjoint(map(column_key, names))

    tally, rows = Tally(), list[Job]()
    mender = Mender(tally)
    try:
        for chunk in mender.mended(table_chunks(path, is_header, text=text, mend=mender.collect)):
            rows += _Chunk(path, chunk, cluster, options).jobs()
    except NoHeaderError:
        raise InputError(
            f"{path}: it has no header with JobID; export it with --parsable2"
        ) from None
    for reason, skipped in tally.account()["skips"].items():
        lines = " ".join(skipped["lines"].split()[:5])
        files.findings.note(
            str(path), f"warning: skipped {skipped['count']:,}: {reason} (line {lines})"
        )
    if not rows:
        raise InputError(f"{path}: it has no jobs")
    return _joined(rows)


def _joined(rows: list[Job]) -> list[Job]:
    """An id that comes again after its job has ended is another job's."""
    jobs: list[Job] = []
    latest: dict[str, int] = {}
    for row in sorted(rows, key=lambda row: (row.submit, row.number, row.task or 0)):
        job = jobs[latest[row.id]] if row.id in latest else None
        if job and job.attempts[-1].submit == row.submit:  # exports that overlap
            attempts = (*job.attempts[:-1], *row.attempts)
        elif job and _goes_on(job.attempts[-1], row.submit):
            attempts = (*job.attempts, *row.attempts)
        else:
            latest[row.id] = len(jobs)
            jobs.append(row)
            continue
        jobs[latest[row.id]] = structs.replace(job, attempts=attempts)
    return jobs


def _goes_on(attempt: Attempt, submit: float) -> bool:
    return attempt.state in INTERRUPTED and submit < (attempt.end or math.inf) + DAY


class _Chunk:
    """Some rows of the table, each of which becomes a job of one attempt."""

    def __init__(self, path: Path, table: pd.DataFrame, cluster: str, options: LogOptions) -> None:
        self._path, self._options = path, options
        self._names = {column_key(name): str(name) for name in table}
        table = table.rename(columns=column_key)
        for name, keys in _NEEDED.items():
            if self._names.keys().isdisjoint(keys):
                raise InputError(f"{path}: it lacks the column {name}")
        self._id = "jobid" if "jobid" in table else "jobidraw"
        table = table[~table[self._id].str.contains(".", regex=False)]  # steps
        if "cluster" in table and (is_ours := table["cluster"].str.lower() == cluster).any():
            table = table[is_ours]
        self._table = table
        self._joules = self._energies()
        if "alloctres" in table:  # no job asks for energy, and it would make each list differ
            lists = table["alloctres"].str.replace(r"(?i)(^|,)energy=-?\d+", "", regex=True)
            self._table = table.assign(alloctres=lists)

    def jobs(self) -> Iterator[Job]:
        texts, values = self._texts, self._values
        limits = (
            values("timelimit", _limit)
            if "timelimit" in self._table
            else values("timelimitraw", _limit)
        )
        names = (
            texts("jobname"),
            texts("user"),
            texts("account"),
            texts("qos"),
            texts("reservation"),
        )
        columns = zip(
            values(self._id, _ids),
            *names,
            limits,
            self._requests(),
            self._wishes(),
            self._attempts(),
            strict=True,
        )
        for ids, name, user, account, qos, reservation, limit, tres, options, attempt in columns:
            for identifier, number, task in ids:
                yield Job(
                    id=identifier,
                    number=number,
                    task=task,
                    name=name,
                    user=user,
                    account=account,
                    qos=qos,
                    reservation=reservation,
                    time_limit=limit,
                    requested=tres,
                    options=options,
                    attempts=(attempt,),
                )

    def _attempts(self) -> Iterator[Attempt]:
        texts, values = self._texts, self._values
        times = [self._moments(key) for key in ("submit", "eligible", "start", "end")]
        if "eligible" not in self._table:
            times[1] = times[0]
        lengths = (
            values("elapsedraw", _count)
            if "elapsedraw" in self._table
            else values("elapsed", _clock)
        )
        columns = zip(
            self._table.index,
            zip(*times, strict=True),
            lengths,
            values("suspended", _clock),
            values("state", _state),
            texts("partition"),
            texts("nodelist"),
            self._allocations(),
            texts("reason"),
            self._joules,
            strict=True,
        )
        for line, row_times, elapsed, suspended, state, *rest in columns:
            partition, nodes, tres, reason, energy = rest
            submit, eligible, start, end = row_times
            if submit is None:
                raise InputError(f"{self._path}:{line}: Submit is missing")
            if elapsed is None:
                elapsed = max(0.0, end - start - (suspended or 0.0)) if start and end else 0.0
            if state == "PENDING" or (state == "CANCELLED" and not elapsed):
                start = None  # older versions give such a job its end as its start
            yield Attempt(
                submit=submit,
                eligible=eligible,
                start=start,
                end=end,
                elapsed=elapsed,
                state=state,
                partition=partition,
                nodes=nodes,
                allocated=tres,
                reason=reason,
                energy=energy,
            )

    def _energies(self) -> list[float | None]:
        table = self._table
        if key := next((key for key in _ENERGY if key in table), ""):
            joules = as_joules(table[key].rename(self._names[key]), self._path, whole=True)
        elif "alloctres" in table:
            joules = joules_in_tres(table["alloctres"])
        else:
            return [None] * len(table)
        return [each if each > 0 else None for each in measured(joules).tolist()]

    def _requests(self) -> list[Tres]:
        """What ReqTRES lacks comes from other columns."""
        lists = self._values("reqtres" if "reqtres" in self._table else "alloctres", as_tres)
        memory = self._values("reqmem", _memory)
        return list(map(_completed, lists, *self._counts(_COUNTS["cpu"], _COUNTS["node"]), memory))

    def _allocations(self) -> list[Tres]:
        counts = self._counts(("ncpus", "alloccpus"), ("nnodes",))
        return list(map(_completed, self._values("alloctres", as_tres), *counts))

    def _counts(self, *choices: tuple[str, ...]) -> list[list[float | None]]:
        keys = (next((key for key in keys if key in self._table), "") for keys in choices)
        return [self._values(key, _count) for key in keys]

    def _wishes(self) -> list[Options]:
        """From the submit line, or from the columns that an anonymized folder has instead."""
        keys = [key for key in _OPTION_COLUMNS if key in self._table]

        @cache
        def wishes(line: str, constraints: str, *cells: str) -> Options:
            stated = {_OPTION_COLUMNS[key]: cell for key, cell in zip(keys, cells, strict=True)}
            stated["constraint"] = constraints or stated.get("constraint", "")
            valid = {option: cell for option, cell in stated.items() if is_valid(option, cell)}
            return read_options(frozenset((options_in(line) | valid).items()))

        return list(map(wishes, *map(self._texts, ["submitline", "constraints", *keys])))

    def _texts(self, key: str) -> list[str]:
        return self._values(key, str)

    def _values(self, key: str, read: Callable[[str], _Value]) -> list[_Value]:
        """Equal cells are read once, and are one object."""
        if key not in self._table:
            return [read("")] * len(self._table)
        codes, cells = pd.factorize(self._table[key])
        values = []
        for code, cell in enumerate(cells.tolist()):
            try:
                values.append(read(cell))
            except ValueError as error:
                line = self._table.index[codes == code][0]
                raise InputError(f"{self._path}:{line}: {self._names[key]}: {error}") from None
        return [values[code] for code in codes.tolist()]

    def _moments(self, key: str) -> list[float | None]:
        if key not in self._table:
            return [None] * len(self._table)
        return moments(self._table[key].rename(self._names[key]), str(self._path), self._options)


def _ids(text: str) -> list[tuple[str, int, int | None]]:
    """The tasks of an array that never started share one row, such as `7_[3-9%2]`."""
    if not (match := _ID.fullmatch(text)):
        raise ValueError(f"expected an id such as 7, 7_2 or 7_[3-9], found {shown(text)}")
    number = int(match[1])
    if not match[3]:
        return [(text, number, int(match[2]) if match[2] else None)]
    spans = [
        range(int(first), int(last or first) + 1, int(step or 1))
        for first, last, step in _TASKS.findall(match[3].partition("%")[0])
    ]
    if sum(map(len, spans)) > MOST_WAITING_TASKS:
        raise ValueError(f"it has more tasks than the limit of {MOST_WAITING_TASKS:,}")
    return [(f"{number}_{task}", number, task) for span in spans for task in span]


def _state(text: str) -> str:
    return text.upper().partition(" ")[0].rstrip("+")


def _count(text: str) -> float | None:
    return as_amount(text.partition("-")[0] or text) if text else None


def _clock(text: str) -> float | None:
    if text.lower() in ("", "invalid"):
        return None
    if (seconds := as_seconds(text)) is None:
        raise ValueError(f"expected a time such as 1-12:00:00, found {shown(text)}")
    return seconds


def _limit(text: str) -> float | None:
    if text.lower().startswith("partition"):
        return None
    return math.inf if text.lower() == "unlimited" else _clock(text) or None


def _memory(text: str) -> tuple[float, str]:
    """Older versions end it in `c` or `n`, for each CPU or node."""
    amount = text.rstrip("cn?")
    return as_amount(amount or "0", "m"), text[len(amount) :]


@cache
def _completed(
    tres: Tres, cpus: float | None, nodes: float | None, memory: tuple[float, str] = (0, "")
) -> Tres:
    counts = {"cpu": cpus or nodes or 1.0, "node": nodes or 1.0}
    amounts = counts | dict(tres)
    if memory[0] and "mem" not in amounts:
        amounts["mem"] = memory[0] * {"c": amounts["cpu"], "n": amounts["node"]}.get(memory[1], 1)
    return tuple(sorted(amounts.items()))
