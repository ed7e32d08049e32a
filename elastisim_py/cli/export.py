"""`elastisim export`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from elastisim_py.cli.printing import print_json, say, show
from elastisim_py.cli.workload_options import add_log_options, log_options
from elastisim_py.model.errors import InputError

EXAMPLE = (
    "elastisim export results --out jobs.swf\n"
    "  elastisim export results --format evalys --out jobs.csv"
)
_FORMATS = {".swf": "swf", ".csv": "evalys"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", metavar="RESULTS", help="a run's folder; for SWF, a job log will also do")
    add("--out", metavar="FILE", type=Path, required=True, help="the file to write")
    add(
        "--format",
        type=str.lower,
        choices=list(_FORMATS.values()),
        help="default: swf for FILE.swf, evalys for FILE.csv",
    )
    add_log_options(parser)


def main(arguments: Namespace) -> int:
    from elastisim_py.analysis.export import export

    out = arguments.out
    format_name = arguments.format or _FORMATS.get(out.suffix.lower())
    if not format_name:
        raise InputError(f"{out}: the name ends in neither .swf nor .csv, so give --format")
    jobs, notes = export(Path(arguments.results), log_options(arguments), format_name, out)
    for note in notes:
        say(f"note: {note}")
    if arguments.json:
        print_json({"file": str(out), "format": format_name, "jobs": jobs, "notes": notes})
    else:
        show(f"Read {jobs:,} jobs, and wrote {out}.")
    return 0
