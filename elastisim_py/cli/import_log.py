"""`elastisim import`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from elastisim_py.cli.new_project import add_destination, write_and_tell
from elastisim_py.cli.workload_options import add_log_options, add_transformations
from elastisim_py.model.errors import InputError

EXAMPLE = (
    "elastisim import jobs.swf --out study\n"
    "  elastisim import sacct.txt --slurm-conf slurm.conf --malleable 0.5 --out study"
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "jobs", nargs="?", metavar="LOG", help="SWF, sacct, PBS, LSF, Batsim or any table"
    )
    add_destination(parser)
    add_log_options(parser)
    add_transformations(parser)


def main(arguments: Namespace) -> int:
    if arguments.jobs is None and arguments.slurm is None:
        raise InputError("name a log, or give --slurm")
    return write_and_tell(arguments)
