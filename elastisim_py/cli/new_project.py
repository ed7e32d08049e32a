"""What `import` and `generate` share."""

from __future__ import annotations

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from elastisim_py.cli.inputs import add_machine, describe_rows, prepare_project, say_notes
from elastisim_py.cli.printing import print_json, show


def add_destination(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="DIR", required=True, help="the project's folder")
    add("--force", action="store_true", help="replace the files of an earlier project there")
    add_machine(parser)
    add("--scheduler", metavar="NAME", help="the policy to configure (default: easy)")
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="any configuration key")


def write_and_tell(arguments: Namespace, **workload: Any) -> int:
    from elastisim_py.formats.configuration import read_overrides
    from elastisim_py.project.writing import CONFIGURATION, account_of, write_project_files

    settings = read_overrides(arguments.set)
    if arguments.scheduler:
        settings["scheduler"] = arguments.scheduler
    project = prepare_project(arguments, settings=settings, workload=workload)
    files = write_project_files(project, Path(arguments.out), force=arguments.force)
    account, configuration = account_of(project), str(Path(arguments.out, CONFIGURATION))
    if arguments.json:
        print_json(account | {"configuration": configuration, "files": list(map(str, files))})
    for line in () if arguments.json else describe_rows(project.origin):
        show(line)
    say_notes(project)
    if not arguments.json:
        unit = account.get("unit", "node").replace("shared", "shared node")
        machine = f"{account['nodes']:,} {unit}s"
        show(f"Wrote {account['jobs']:,} jobs on {machine}. Run them:")
        show(f"  elastisim run {shlex.quote(configuration)}")
    return 0
