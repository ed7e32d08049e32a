"""`elastisim check`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from elastisim_py.cli.printing import (
    print_json,
    say,
)
from elastisim_py.cli.run import add_arguments as add_inputs
from elastisim_py.cli.run import launch, prepare_run
from elastisim_py.model.errors import InputError

EXAMPLE = "elastisim check configuration.json"


def add_arguments(parser: ArgumentParser) -> None:
    add_inputs(parser)


def main(arguments: Namespace) -> int:
    from elastisim_py.experiments.run import has_simgrid
    from elastisim_py.project.rehearsal import rehearse

    project = prepare_run(arguments)
    notes = rehearse(project, rigid=False)
    if not has_simgrid():
        notes.append("SimGrid has not seen the platform, since `elastisim setup` has not run")
    elif error := launch(project, arguments, only_load=True).error:
        raise InputError(str(error))
    for note in notes:
        say(f"note: {note}")
    jobs, nodes = len(project.scenario.jobs), len(project.scenario.platform.nodes)
    if arguments.json:
        print_json({"errors": [], "notes": project.notes + notes, "jobs": jobs, "nodes": nodes})
    else:
        print(f"The inputs are valid: {jobs:,} jobs on {nodes:,} nodes.")
    return 0
