"""`elastisim setup`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from contextlib import closing

from elastisim_py.cli.printing import (
    ProgressBar,
    say,
)

EXAMPLE = "elastisim setup"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--rebuild", action="store_true", help="build it again, even if a build is in the cache"
    )


def main(arguments: Namespace) -> int:
    from elastisim_py.project.simgrid_setup import install_simgrid

    with closing(ProgressBar("steps")) as bar:
        show = bar.show if bar.is_shown else lambda done, total: say(f"  step {done} of {total}")
        install_simgrid(bar.say, show, rebuild=arguments.rebuild)
    return 0
