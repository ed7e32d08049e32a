"""`elastisim init`."""

from __future__ import annotations

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from elastisim_py.cli.printing import (
    print_json,
    print_list,
)
from elastisim_py.model.errors import InputError

EXAMPLE = "elastisim init study --example gpu_training"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="DIR", help="where to write it")
    parser.add_argument("--example", metavar="NAME", help="which example (default: malleable)")
    parser.add_argument("--list", action="store_true", help="list the examples")


def main(arguments: Namespace) -> int:
    from elastisim_py.project.samples import (
        DEFAULT_EXAMPLE,
        command_of,
        describe_examples,
        write_example,
    )

    if arguments.list:
        return print_list(describe_examples(), as_json=arguments.json)
    if arguments.folder is None:
        raise InputError("name the folder to write: elastisim init DIR")
    name = arguments.example or DEFAULT_EXAMPLE
    files = write_example(name, Path(arguments.folder))
    if arguments.json:
        print_json({"files": list(map(str, files)), "command": command_of(name)})
    else:
        print("Wrote", *files, sep="\n  ")
        print(f"Run it:\n  cd {shlex.quote(arguments.folder)} && {command_of(name)}")
    return 0
