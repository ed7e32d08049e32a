"""The list of commands. Each has a module with `EXAMPLE`, `add_arguments` and `main`."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import NamedTuple

from elastisim_py.model.errors import closest
from elastisim_py.model.features import features
from elastisim_py.model.version import VERSION


class _Command(NamedTuple):
    purpose: str
    module: str


class _Group(NamedTuple):
    purpose: str
    commands: dict[str, _Command]


_COMMANDS: dict[str, _Command | _Group] = {
    "setup": _Command("build and install SimGrid for this environment", ".setup"),
    "init": _Command("write a project that runs", ".init"),
    "import": _Command("write a project from a cluster's log", ".import_log"),
    "generate": _Command("write a project of jobs drawn from distributions", ".generate"),
    "check": _Command("validate all inputs without running", ".check"),
    "run": _Command("simulate", ".run"),
    "schedule": _Command("serve a policy or a script as an external scheduler", ".schedule"),
    "sweep": _Command("run each combination of some parameters, over several seeds", ".sweep"),
    "report": _Command("write one HTML page on runs, logs or a sweep", ".report"),
    "explain": _Command("split a job's wait by reason, and its run time by cause", ".explain"),
    "plot": _Command("draw one chart of runs or a sweep, as PDF, SVG or PNG", ".plot"),
    "table": _Command("write a sweep's table or ranking as LaTeX or Markdown", ".table"),
    "export": _Command("write a run's jobs as SWF or for evalys", ".export"),
    "validate": _Group("compare the simulator with measurements", {}),
    "analyze": _Group(
        "analyse logs, measurements or runs",
        {"policy": _Command("find the effect of a change of policy", ".analyze_policy")},
    ),
}


def _add_features() -> None:
    for feature in features():
        for words, purpose, module in feature.commands:
            command = _Command(purpose, feature.package + module)
            if isinstance(group := _COMMANDS.get(words[0]), _Group):
                group.commands[words[1]] = command
            else:
                _COMMANDS[words[0]] = command


_add_features()


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    """The result's `main` carries out the command."""
    parser = argparse.ArgumentParser(
        prog="elastisim",
        description="Simulates a batch system with rigid and malleable jobs.",
        epilog="`elastisim CONFIG` is short for `elastisim run CONFIG`.\n\n"
        "example:\n  elastisim init study && cd study && elastisim run configuration.yaml",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"elastisim-py {VERSION}")
    if words and words[0] not in (*_COMMANDS, "-h", "--help", "--version"):
        if words[0].isalpha() and (meant := closest(words[0], _COMMANDS)):
            parser.error(f"unknown command '{words[0]}'; did you mean '{meant}'?")
        words = ["run", *words]
    _add_commands(parser, _COMMANDS, words)
    return parser.parse_args(words)


def _add_commands(
    parent: argparse.ArgumentParser, commands: Mapping[str, _Command | _Group], words: Sequence[str]
) -> None:
    """Only the module of the command that `words` begin with is imported."""
    choices = parent.add_subparsers(metavar="COMMAND", required=True)
    for name, command in commands.items():
        parser = choices.add_parser(
            name,
            help=command.purpose,
            description=f"{command.purpose[0].upper()}{command.purpose[1:]}.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if not words or words[0] != name:
            continue
        if isinstance(command, _Group):
            if len(words) < 2 or words[1] not in command.commands:
                first = next(iter(command.commands.values()))
                parser.epilog = f"example:\n  {import_module(first.module, __package__).EXAMPLE}"
            _add_commands(parser, command.commands, words[1:])
            continue
        module = import_module(command.module, __package__)
        parser.epilog = f"example:\n  {module.EXAMPLE}"
        parser.set_defaults(command=name, main=module.main)
        module.add_arguments(parser)
        if name != "setup":
            parser.add_argument("--json", action="store_true", help="print the result as JSON")
