"""`elastisim report`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from elastisim_py.cli.printing import print_json, say, show
from elastisim_py.cli.workload_options import add_log_options, log_options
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
    add("--metric", metavar="M", help="what ranks a sweep's cases (default: mean_wait_time)")
    add_log_options(parser)


def main(arguments: Namespace) -> int:
    from elastisim_py.analysis.report import headline_table, write_report
    from elastisim_py.analysis.sweeps import as_text

    window = None if arguments.window is None else Window(arguments.window, "--window")
    options = log_options(arguments)
    report = write_report(arguments.inputs, arguments.out, window, options, arguments.metric)
    for side in report.comparison.sides:
        for note in side.table.notes:
            say(f"note: {side.table.label}: {note}")
    if arguments.json:
        print_json({"report": str(arguments.out), **report.as_json()})
        return 0
    if report.comparison.sides:
        show(headline_table(report.comparison).to_string(index_names=False))
    for sweep in report.sweeps:
        show(as_text(sweep, arguments.metric) + "\n")
    show(f"Wrote {arguments.out}")
    return 0
