"""`elastisim plot`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from elastisim_py.cli.printing import print_json, say, show
from elastisim_py.cli.workload_options import add_log_options, log_options
from elastisim_py.formats.windows import WINDOW_HELP, Window
from elastisim_py.model.errors import InputError

EXAMPLE = (
    "elastisim plot study --metric mean_wait_time --out wait.pdf\n"
    "  elastisim plot study --difference --where workload.load=0.9 --out gain.svg\n"
    "  elastisim plot fcfs easy --metric wait_time --label FCFS --label EASY --out waits.png"
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="DIR|LOG", type=Path, help="a sweep, or results and job logs")
    add(
        "--metric",
        metavar="M",
        help="such as mean_wait_time or makespan. For runs also wait_time, turnaround_time, "
        "bounded_slowdown (distributions), utilization, queue_length, power (over time) and "
        "schedule. Default: mean_wait_time for a sweep, and wait_time for runs",
    )
    add("--out", type=Path, default="figure.pdf", help="a PDF, SVG or PNG (default: %(default)s)")
    add("--width", metavar="INCHES", type=float, default=3.3, help="default: 3.3, one column")
    add(
        "--difference",
        action="store_true",
        help="of a sweep: paired differences from its baseline, or else from the best case",
    )
    add(
        "--where",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="of a sweep: only the cases with this value; repeat it for more values or keys",
    )
    add("--label", metavar="NAME", action="append", help="of runs: a name for each, in turn")
    add("--window", help="of runs: only the jobs submitted in " + WINDOW_HELP.replace("%", "%%"))
    add_log_options(parser)


def main(arguments: Namespace) -> int:
    where: dict[str, list[str]] = {}
    for condition in arguments.where:
        key, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where: expected KEY=VALUE, found {condition!r}")
        where.setdefault(key.strip(), []).append(value.strip())
    source = arguments.inputs
    if arguments.label:
        if not len(source) == len(arguments.label) == len(set(arguments.label)):
            raise InputError(f"--label: expected {len(source)}, a different one for each input")
        source = dict(zip(arguments.label, source, strict=True))
    window = None if arguments.window is None else Window(arguments.window, "--window")

    from elastisim_py.analysis.figures.plotting import draw

    draw(
        source,
        arguments.metric,
        arguments.out,
        arguments.difference,
        where,
        window,
        arguments.width,
        log_options(arguments),
        note=lambda text: say(f"note: {text}"),
    )
    if arguments.json:
        print_json({"figure": str(arguments.out)})
    else:
        show(f"Wrote {arguments.out}")
    return 0
