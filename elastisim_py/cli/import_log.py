"""`elastisim import`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from elastisim_py.cli.new_project import add_destination, write_and_tell
from elastisim_py.cli.workload_options import add_log_options, add_transformations

EXAMPLE = (
    "elastisim import jobs.swf --out study\n"
    "  elastisim import sacct.txt --slurm-conf slurm.conf --malleable 0.5 --out study"
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("jobs", metavar="LOG", help="SWF, sacct, PBS, LSF, Batsim or any table")
    add_destination(parser)
    add_log_options(parser)
    add_transformations(parser)


def main(arguments: Namespace) -> int:
    return write_and_tell(arguments)
