"""`elastisim collect`."""

from __future__ import annotations

import time
from argparse import ArgumentParser, Namespace
from datetime import datetime
from pathlib import Path

from elastisim_py.cli.printing import print_json, say, show
from elastisim_py.features.slurm.collecting.collect import Order, collect
from elastisim_py.features.slurm.collecting.jobs import DAY, HOUR
from elastisim_py.model.errors import InputError
from elastisim_py.model.text import counted

EXAMPLE = (
    "elastisim collect site --since 2025-01-01\n"
    "  elastisim collect site --since 2025-01-01 --until 2025-02-01 --anonymize"
)
_EARLIEST_YEAR = 2000
_MOST_DAYS = 3660


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", type=Path, help="a new folder, or one that collect wrote before")
    add(
        "--since",
        metavar="DATE",
        required=True,
        help="the start of the period, such as 2025-01-01 or 2025-01-01T08:00, in local time",
    )
    add("--until", metavar="DATE", help="the moment at which it ends (default: now)")
    add(
        "--anonymize",
        action="store_true",
        help="replace the names of users, accounts, groups and jobs, and drop submit lines",
    )
    add(
        "--piece-hours",
        metavar="N",
        type=float,
        default=24,
        help="ask the database for this many hours of jobs at a time (default: 24)",
    )
    add(
        "--usage-days",
        metavar="N",
        type=float,
        help="sum up the usage of this many days before the period, for fair share "
        "(default: four times PriorityDecayHalfLife, and at most 90)",
    )


def main(arguments: Namespace) -> int:
    order = _order(arguments)
    jobs, notes = collect(arguments.folder, order, progress=say)
    for note in notes:
        say(f"note: {note}")
    if arguments.json:
        print_json({"folder": str(arguments.folder), "job_rows": jobs, "notes": notes})
    else:
        show(f"Wrote {arguments.folder}, with {counted(jobs, 'row')} of jobs.")
    return 0


def _order(arguments: Namespace) -> Order:
    now = int(time.time()) + 1  # the end of a period lies outside it
    since = _seconds("--since", arguments.since)
    until = min(now, _seconds("--until", arguments.until)) if arguments.until else now
    if since >= until:
        end = "in the past" if until == now else "before --until"
        raise InputError(f"--since: {arguments.since} is not {end}")
    hours, days = arguments.piece_hours, arguments.usage_days
    if not 1 <= hours * HOUR <= _MOST_DAYS * DAY:
        raise InputError(f"--piece-hours: expected from a second to ten years, found {hours:g}")
    if days is not None and not 0 <= days <= _MOST_DAYS:
        raise InputError(f"--usage-days: expected 0 to {_MOST_DAYS}, found {days:g}")
    usage = None if days is None else int(days * DAY)
    return Order(since, until, int(hours * HOUR), usage, arguments.anonymize)


def _seconds(option: str, text: str) -> int:
    try:
        moment = datetime.fromisoformat(text.strip())
        if moment.year >= _EARLIEST_YEAR:
            return int(moment.timestamp())
    except (ValueError, OverflowError):
        pass
    forms = f"a date since {_EARLIEST_YEAR}, such as 2025-01-31 or 2025-01-31T08:00"
    raise InputError(f"{option}: expected {forms}, found {text!r}")
