"""`elastisim report`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from elastisim_py.cli.printing import print_json, say
from elastisim_py.formats.windows import WINDOW_HELP, Window

EXAMPLE = (
    "elastisim report results --out report.html\n"
    "  elastisim report fcfs easy jobs.swf --window 10%..90%"
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="DIR|LOG", type=Path, help="results, job logs or a sweep")
    add("--out", metavar="FILE.html", type=Path, default="report.html", help="default: %(default)s")
    add("--window", help="count only the jobs submitted in " + WINDOW_HELP.replace("%", "%%"))


def main(arguments: Namespace) -> int:
    window = None if arguments.window is None else Window(arguments.window, "--window")

    from elastisim_py.analysis.report import write_report

    report = write_report(arguments.inputs, arguments.out, window)
    for side in report.sides:
        for note in side.table.notes:
            say(f"note: {side.table.label}: {note}")
    if arguments.json:
        print_json([side.metrics for side in report.sides])
    return 0
