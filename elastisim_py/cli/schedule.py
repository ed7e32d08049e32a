"""`elastisim schedule`."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from elastisim_py.cli.printing import (
    FAILED,
    print_list,
    say,
)
from elastisim_py.model.errors import ElastisimError, InputError

EXAMPLE = "elastisim schedule algorithm.py --url ipc:///tmp/elastisim.ipc"
_USUAL_URL = "ipc:///tmp/elastisim.ipc"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("scheduler", nargs="?", metavar="NAME|FILE.py", help="a policy or a script")
    add(
        "--url", help="the simulator's socket (default: the script's own, or ElastiSim's usual one)"
    )
    add("--timeout", metavar="S", type=float, default=0, help="how long to await the simulator")
    add("--list", action="store_true", help="describe the policies")


def main(arguments: Namespace) -> int:
    from elastisim_py.scheduling.interface import serve
    from elastisim_py.scheduling.policies.catalog import describe_policies, make_policy
    from elastisim_py.scheduling.script import run_script, users_traceback

    name = arguments.scheduler
    if arguments.list:
        return print_list(describe_policies(), as_json=arguments.json)
    if name is None:
        raise InputError("name a policy or a script; `elastisim schedule --list` has the policies")
    is_script = name.lower().endswith(".py")
    if is_script and not os.path.isfile(name):
        raise InputError(f"there is no file {name!r}")
    try:
        if is_script:
            run_script(Path(name), arguments.url, _USUAL_URL, arguments.timeout)
        else:
            serve(make_policy(name), arguments.url or _USUAL_URL, arguments.timeout)
    except ElastisimError:
        raise
    except Exception as error:
        say(users_traceback(error))
        return FAILED
    return 0
