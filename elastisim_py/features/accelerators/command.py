"""`elastisim analyze scaling`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from elastisim_py.cli.printing import print_json, say, show
from elastisim_py.cli.workload_options import add_encoding
from elastisim_py.features.accelerators.model import AcceleratorMode
from elastisim_py.model.errors import InputError

EXAMPLE = (
    "elastisim analyze scaling --times 1:100,2:60 --epsilon 0.1\n"
    "  elastisim analyze scaling --times 1:100 --mix 0.75:0.9,0.25:0.5\n"
    "  elastisim analyze scaling my-sweep --out scaling"
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sweep", metavar="SWEEP", nargs="?", type=Path, help="the folder of a sweep over counts")
    add(
        "--times",
        metavar="COUNT:SECONDS,...",
        default="",
        help="or measured drain times; a count that is repeated has replications",
    )
    add("--mix", metavar="SHARE:GAMMA,...", default="", help="the parts of a mixed workload")
    add(
        "--job-times",
        metavar="FILE",
        type=Path,
        help="for bounds without a sweep: each job's Startup time, Service time and Classical time",
    )
    add(
        "--mode",
        choices=[mode.value for mode in AcceleratorMode],
        help="how the jobs of --job-times use the accelerators (default: multi_tenant)",
    )
    add(
        "--epsilon",
        type=float,
        default=0.05,
        help="the least gain that is worth one more accelerator (default: %(default)s)",
    )
    add("--counts", default="1-16", help="the counts to predict for (default: %(default)s)")
    add(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("scaling-analysis"),
        help="the folder for the page and the tables (default: %(default)s)",
    )
    add_encoding(parser)


def main(arguments: Namespace) -> int:
    from elastisim_py.features.accelerators.analysis import given, output
    from elastisim_py.features.accelerators.analysis.scaling import analyze_scaling

    by_hand = arguments.times, arguments.mix, arguments.job_times
    if any([*by_hand, arguments.mode]) if arguments.sweep else not any(by_hand[:2]):
        raise InputError("give either a sweep's folder alone, or --times or --mix")
    if not given.SMALLEST <= arguments.epsilon <= given.LARGEST:
        raise InputError(
            f"--epsilon: expected a gain above 0, such as 0.05, not {arguments.epsilon}"
        )
    counts = given.read_counts(arguments.counts)
    notes: list[str] = []
    if arguments.sweep:
        from elastisim_py.features.accelerators.analysis.swept import swept_series

        series = swept_series(arguments.sweep, notes.append)
    else:
        mode = AcceleratorMode(arguments.mode or AcceleratorMode.MULTI_TENANT)
        series = [given.given_series(*by_hand, mode, arguments.encoding, notes)]
    scaling = analyze_scaling(series, counts, arguments.epsilon, notes)
    output.write_scaling(scaling, arguments.out)
    for note in scaling.notes:
        say(f"note: {note}")
    if arguments.json:
        print_json(output.as_document(scaling))
    else:
        page = arguments.out / output.PAGE_NAME
        show(f"{output.as_text(scaling)}\n\nPlots and tables: {page}")
    return 0
