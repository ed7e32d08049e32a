"""`elastisim generate`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from elastisim_py.cli.new_project import add_destination, write_and_tell
from elastisim_py.cli.workload_options import add_transformations
from elastisim_py.model.errors import InputError

EXAMPLE = (
    "elastisim generate spec.yaml --load 0.9 --seed 1 --out study\n"
    "  elastisim generate --preset perlmutter --with jobs=10000 --out study"
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("jobs", nargs="?", metavar="SPEC", help="what to draw, as YAML")
    add("--preset", metavar="NAME", help="a published job mix, with or without a spec")
    purpose = "any key of the spec"
    add("--with", dest="parameters", metavar="KEY=VALUE", action="append", default=[], help=purpose)
    add_destination(parser)
    add_transformations(parser)


def main(arguments: Namespace) -> int:
    from elastisim_py.formats.configuration import read_overrides

    if arguments.jobs is None and arguments.preset is None and not arguments.parameters:
        raise InputError("name a spec, or a preset with --preset")
    parameters = read_overrides(arguments.parameters)
    if arguments.preset:
        parameters["preset"] = arguments.preset
    arguments.jobs = arguments.jobs or {"generator": "batch"}
    return write_and_tell(arguments, parameters=parameters)
