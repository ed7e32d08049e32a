"""`elastisim analyze graph`."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

from elastisim_py.cli.printing import print_json, print_rows, say
from elastisim_py.cli.workload_options import add_encoding
from elastisim_py.formats.units import BANDWIDTH, SPEED, Dimension

EXAMPLE = (
    "elastisim analyze graph results\n"
    "  elastisim analyze graph tree.yaml --nodes 100 --bandwidth 25Gbps --rate 150000"
)
_MOST_RUNS_PRINTED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="GRAPH|RESULTS", help="a graph file, or a result folder")
    parser.add_argument(
        "--out", default="graph-analysis", metavar="DIR", help="default: %(default)s"
    )
    add_encoding(parser)
    add = parser.add_argument_group("the machine, for a graph file").add_argument
    add("--nodes", type=int, metavar="N", help="workers, without a scheduling node")
    add("--bandwidth", type=_quantity(BANDWIDTH), help="of a node: bytes/s, or such as 25Gbps")
    add("--rate", type=float, help="graphs that arrive each second")
    add("--speed", type=_quantity(SPEED), help="of a node, for work in flops (default: 1Tf)")


def _quantity(dimension: Dimension) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            return dimension.parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


def main(arguments: argparse.Namespace) -> int:
    from elastisim_py.features.graphs.analysis.analysis import PAGE_NAME, TABLE_NAME, analyze_graph
    from elastisim_py.features.graphs.analysis.figures import in_words, run_name

    options = {key: getattr(arguments, key) for key in ("nodes", "bandwidth", "rate", "speed")}
    table = analyze_graph(
        arguments.source, out=arguments.out, encoding=arguments.encoding, **options
    )
    for note in table.attrs["notes"]:
        say(f"note: {note}")
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    if arguments.json:
        print_json({"runs": rows} if "job" in table else rows[0])
        return 0
    for row in rows[:_MOST_RUNS_PRINTED]:
        print_rows(({"Run": run_name(row)} if "job" in row else {}) | in_words(row))
        print()
    if len(rows) > _MOST_RUNS_PRINTED:
        say(f"note: these are the first {_MOST_RUNS_PRINTED} of {len(rows):,} runs")
    print_rows(
        {"Table": str(Path(arguments.out, TABLE_NAME)), "Page": str(Path(arguments.out, PAGE_NAME))}
    )
    return 0
