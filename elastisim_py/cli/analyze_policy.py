"""`elastisim analyze policy`."""

from __future__ import annotations

import math
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from elastisim_py.cli.printing import print_json, show
from elastisim_py.cli.workload_options import add_log_options, log_options
from elastisim_py.model.errors import InputError

EXAMPLE = (
    "elastisim analyze policy jobs.swf --change-at 2024-03-01\n"
    "  elastisim analyze policy results/before results/after --out effect"
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("first", metavar="LOG|RUN", help="a job log, or a run's folder")
    add("second", metavar="AFTER", nargs="?", help="the log or run under the other policy")
    add(
        "--change-at",
        metavar="TIME",
        help="or when the policy changed: a date (2024-03-01T12:00), or seconds on the log's clock",
    )
    add(
        "--window",
        metavar="START..END",
        help="only the jobs submitted in this time, such as 2024-01-01..2024-07-01 or +7d..",
    )
    add(
        "--split-at",
        metavar="SECONDS",
        type=float,
        help="the wait that parts the cohorts (default: the main crossing of the ECDFs)",
    )
    add(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("policy-analysis"),
        help="the folder for the page and the tables (default: %(default)s)",
    )
    add_log_options(parser)


def main(arguments: Namespace) -> int:
    if (arguments.second is None) == (arguments.change_at is None):
        raise InputError("give either one log or run and --change-at TIME, or two logs or runs")
    if arguments.split_at is not None and not 0 < arguments.split_at < math.inf:
        raise InputError(f"--split-at: expected seconds above 0, found {arguments.split_at:g}")

    from elastisim_py.analysis.job_table import read_job_table
    from elastisim_py.analysis.naming import distinct_labels
    from elastisim_py.analysis.policy_change.analysis import analyze_change, analyze_two
    from elastisim_py.analysis.policy_change.output import PAGE_NAME, as_text, write_analysis
    from elastisim_py.formats.windows import Window

    window = None if arguments.window is None else Window(arguments.window, "--window")
    paths = [path for path in (arguments.first, arguments.second) if path is not None]
    tables = [read_job_table(path, log_options(arguments)).by_amount for path in paths]
    labels = distinct_labels(list(zip(map(Path, paths), tables, strict=True)))
    tables = [replace(table, label=label) for table, label in zip(tables, labels, strict=True)]
    if arguments.second is None:
        analysis = analyze_change(tables[0], arguments.change_at, window, arguments.split_at)
    else:
        analysis = analyze_two(tables[0], tables[1], window, arguments.split_at)
    document = write_analysis(analysis, arguments.out)
    if arguments.json:
        print_json(document)
    else:
        show(f"{as_text(analysis)}\n\nPlots and tables: {arguments.out / PAGE_NAME}")
    return 0
