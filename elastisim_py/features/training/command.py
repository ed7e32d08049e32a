"""`elastisim validate dl`."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from elastisim_py.cli.printing import print_json, say, show
from elastisim_py.cli.workload_options import add_encoding

EXAMPLE = "elastisim validate dl steps.csv --fit-nodes 1,2,4,8,16 --out calibrated"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, metavar="PATH", help="a file of step or epoch times, or a folder of them"
    )
    parser.add_argument(
        "--fit-nodes",
        type=_counts,
        metavar="N,N,...",
        help="the node counts to calibrate on; the others are held out (default: the powers of "
        "two, or else all but the second largest)",
    )
    parser.add_argument(
        "--gpus-per-node",
        type=_count,
        metavar="N",
        help="for rows that give only nodes (default: 1) or only GPUs (ElasticFlow's: 8)",
    )
    parser.add_argument(
        "--samples", type=_count, metavar="N", help="the samples in an epoch, where not given"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("dl_validation"),
        metavar="DIR",
        help="for the table, the page, the arguments and the platform (default: dl_validation)",
    )
    add_encoding(parser)


def main(arguments: Namespace) -> int:
    from elastisim_py.analysis.pages import number
    from elastisim_py.features.training.analysis.errors import epoch_table
    from elastisim_py.features.training.calibration.validation import PAGE_FILE, validate
    from elastisim_py.features.training.formats.layouts import Defaults

    defaults = Defaults(arguments.gpus_per_node, arguments.samples, arguments.encoding)
    validation = validate(arguments.path, arguments.out, arguments.fit_nodes, defaults)
    for note in validation.notes:
        say(f"note: {note}")
    if arguments.json:
        print_json(validation.summary() | {"out": str(arguments.out)})
        return 0
    for name in validation.networks:
        caption, rows = validation.scaling_of(name)
        show(f"{caption}\n{epoch_table(rows).to_string(index=False, float_format=number)}\n")
    show("Mean error of the step time, over all batch sizes")
    show(validation.error_table().to_string(index=False))
    show(f"\nCalibrated project, all rows and plots: {arguments.out / PAGE_FILE} and beside it")
    return 0


def _count(text: str) -> int:
    if not text.strip().isdecimal() or not 1 <= int(text) <= 10**12:
        raise ArgumentTypeError(f"expected a whole number from 1 to 10^12, found {text!r}")
    return int(text)


def _counts(text: str) -> list[int]:
    return [_count(word) for word in text.replace(",", " ").split() or [text]]
