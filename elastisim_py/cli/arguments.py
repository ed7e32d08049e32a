"""The commands and their options."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from elastisim_py.model.errors import closest
from elastisim_py.model.version import VERSION

_COMMANDS = {
    "setup": ("build and install SimGrid for this environment", "elastisim setup"),
    "init": ("write a project that runs", "elastisim init study --example gpu_training"),
    "check": ("validate all inputs without running", "elastisim check configuration.json"),
    "run": (
        "simulate",
        "elastisim run configuration.json --scheduler algorithm.py --out results\n"
        "  elastisim run --jobs jobs.yaml --nodes 64 --scheduler easy",
    ),
    "schedule": (
        "serve a policy or a script as an external scheduler",
        "elastisim schedule algorithm.py --url ipc:///tmp/elastisim.ipc",
    ),
}


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="elastisim",
        description="Simulates a batch system with rigid and malleable jobs.",
        epilog="`elastisim CONFIG` is short for `elastisim run CONFIG`.\n\n"
        "example:\n  elastisim init study && cd study && elastisim run configuration.yaml",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"elastisim-py {VERSION}")
    choices = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    commands = {
        name: choices.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog=f"example:\n  {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        for name, (purpose, example) in _COMMANDS.items()
    }
    commands["setup"].add_argument(
        "--rebuild", action="store_true", help="build it again, even if a build is in the cache"
    )
    _add_init(commands["init"])
    _add_inputs(commands["check"])
    _add_inputs(commands["run"])
    _add_schedule(commands["schedule"])
    for name in ("init", "check", "run", "schedule"):
        commands[name].add_argument("--json", action="store_true", help="print the result as JSON")

    if words and words[0] not in (*_COMMANDS, "-h", "--help", "--version"):
        if words[0].isalpha() and (meant := closest(words[0], _COMMANDS)):
            parser.error(f"unknown command '{words[0]}'; did you mean '{meant}'?")
        words = ["run", *words]
    return parser.parse_args(words)


def _add_init(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="DIR", help="where to write it")
    parser.add_argument("--example", metavar="NAME", help="which example (default: malleable)")
    parser.add_argument("--list", action="store_true", help="list the examples")


def _add_inputs(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("configuration", nargs="?", metavar="CONFIG", help="configuration, as JSON or YAML")
    add("--jobs", metavar="FILE", help="the jobs, as JSON or YAML")
    machine = parser.add_mutually_exclusive_group()
    machine.add_argument("--platform", metavar="XML", help="the machine, as a SimGrid platform")
    machine.add_argument("--nodes", metavar="N", type=int, help="or N equal nodes on one switch")
    scheduler = parser.add_mutually_exclusive_group()
    scheduler.add_argument(
        "--scheduler", metavar="NAME|FILE.py", help="a policy, as NAME:key=value,..., or a script"
    )
    scheduler.add_argument("--url", help="or the socket at which to await an external scheduler")
    add("--out", metavar="DIR", help="the folder for all results")
    add("--no-shortcuts", action="store_true", help="simulate every rank and every iteration")
    add("--scheduler-timeout", metavar="S", help="how long to await a scheduler; 0 is for ever")
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="any configuration key")
    add("--cfg", metavar="NAME:VALUE", action="append", default=[], help="an option for SimGrid")
    add("--log", metavar="CONTROL", action="append", default=[], help="SimGrid's logging")


def _add_schedule(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scheduler", nargs="?", metavar="NAME|FILE.py", help="a policy or a script")
    add(
        "--url", help="the simulator's socket (default: the script's own, or ElastiSim's usual one)"
    )
    add("--timeout", metavar="S", type=float, default=0, help="how long to await the simulator")
    add("--list", action="store_true", help="describe the policies")
