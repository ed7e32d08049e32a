"""`elastisim table`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from elastisim_py.cli.printing import print_json, say, show

EXAMPLE = (
    "elastisim table study --ranking --out ranking.tex\n"
    "  elastisim table study --metric mean_wait_time --metric makespan --out means.md"
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sweep", metavar="DIR", type=Path, help="a sweep's folder")
    add(
        "--metric",
        metavar="M",
        action="append",
        default=[],
        help="a metric to show; repeat it for more (default: the main ones)",
    )
    add("--ranking", action="store_true", help="rank the cases by one metric, against the best")
    add("--by-setting", action="store_true", help="rank them apart for each of the other values")
    add("--out", metavar="FILE", type=Path, help="FILE.tex or FILE.md (default: print Markdown)")


def main(arguments: Namespace) -> int:
    from elastisim_py.analysis.paper_tables import as_markdown
    from elastisim_py.analysis.sweeps.sweep import paper_table, read_sweep

    sweep = read_sweep(arguments.sweep)
    kind = {"ranking": arguments.ranking, "by_setting": arguments.by_setting}
    table, caption = paper_table(sweep, arguments.metric, **kind)
    if arguments.out:
        sweep.write_table(arguments.out, arguments.metric, **kind)
    for note in sweep.notes:
        say(f"note: {note}")
    if arguments.json:
        print_json({"caption": caption, "rows": table.to_dict("records")})
    elif arguments.out:
        show(f"Wrote {arguments.out}")
    else:
        show(as_markdown(table, caption).rstrip())
    return 0
