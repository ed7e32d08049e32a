"""Runs Slurm's commands, and splits their answers into rows."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Iterator, Sequence

from elastisim_py.model.errors import ElastisimError

Row = dict[str, str]

PATIENCE = 1800  # seconds for one answer
# Between sacct's cells. A job's name and submit line may hold any bar or line end.
DELIMITER = "\x1f\x1e"
_ENVIRONMENT = {
    "SLURM_TIME_FORMAT": "%s",
    "SLURM_BITSTR_LEN": "0",  # or the list of an array's waiting tasks is cut off
    "TZ": "UTC0",  # in local time, one hour of each year has two meanings
}


class SlurmError(ElastisimError):
    """One of Slurm's commands is missing, or has failed."""


def ask(*words: str) -> str:
    """The command's output. Raises `SlurmError`."""
    try:
        done = subprocess.run(
            words,
            env=os.environ | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE,
        )
    except FileNotFoundError:
        raise SlurmError(f"there is no command {words[0]}; run this on the cluster") from None
    except OSError as error:
        raise SlurmError(f"{words[0]} cannot be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{words[0]} gave no answer within {PATIENCE} s") from None
    complaints = done.stderr.decode(errors="replace").strip().splitlines()
    # When the database fails a query, sacct can print no rows and still exit with 0.
    has_failed = not done.stdout.strip() and any("error:" in line for line in complaints)
    if done.returncode or has_failed:
        cause = complaints[-1].strip() if complaints else f"exit status {done.returncode}"
        raise SlurmError(f"{words[0]} failed: {cause}")
    return done.stdout.decode(errors="replace")


def date(seconds: int) -> str:
    """A moment as the commands take it."""
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def running_configuration() -> Row:
    """What `scontrol show config` says, by keys in lower case."""
    pairs = re.findall(r"^(\w+) *= (.*)$", ask("scontrol", "show", "config"), re.MULTILINE)
    return {key.lower(): value.strip() for key, value in pairs}


def sacct(fields: Sequence[str], start: int, end: int, *more: str) -> Iterator[Row]:
    """The jobs that had not ended by `start`, and were eligible before `end`.

    With `--jobs` in `more`, it is enough that they were submitted before `end`.
    """
    options = ("--allusers", "--allocations", "--duplicates", "--noconvert", "--noheader")
    layout = ("--parsable", f"--delimiter={DELIMITER}", f"--format={','.join(fields)}")
    period = (f"--starttime={date(start)}", f"--endtime={date(end)}")
    *cells, rest = ask("sacct", *options, *layout, *period, *more).split(DELIMITER)
    if rest.strip() or len(cells) % len(fields):
        raise SlurmError(f"sacct's answer for the time from {date(start)} UTC is not whole rows")
    for first in range(0, len(cells), len(fields)):
        row = (" ".join(cell.split()) for cell in cells[first : first + len(fields)])
        yield dict(zip(fields, row, strict=True))


def sacctmgr(entity: str, *conditions: str) -> list[Row]:
    """The rows of `sacctmgr show`, by its own headings. Only the last column may be free text."""
    header, *lines = ask("sacctmgr", "--parsable2", "show", entity, *conditions).split("\n")
    names = header.split("|")
    if len(names) < 2:
        raise SlurmError(f"sacctmgr gave no table for '{entity}'")
    rows = (line.split("|", len(names) - 1) for line in lines)
    return [dict(zip(names, row, strict=True)) for row in rows if len(row) == len(names)]
