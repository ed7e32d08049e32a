"""`elastisim schedule`."""

from __future__ import annotations

import os
import threading
import time
from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

from elastisim_py.cli.printing import (
    FAILED,
    print_list,
    say,
)
from elastisim_py.model.errors import ElastisimError, InputError
from elastisim_py.model.scheduler_names import read_options, split_script

EXAMPLE = "elastisim schedule algorithm.py --url ipc:///tmp/elastisim.ipc"
_GRACE_SECONDS = 1.0


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "scheduler",
        nargs="?",
        metavar="NAME|FILE.py",
        help="a policy or a script, perhaps with :key=value,...",
    )
    add(
        "--url", help="the simulator's socket (default: the script's own, or ElastiSim's usual one)"
    )
    add("--timeout", metavar="S", type=float, default=0, help="how long to await the simulator")
    add("--list", action="store_true", help="describe the policies")
    add("--parent-pipe", type=int, help=SUPPRESS)


def main(arguments: Namespace) -> int:
    from elastisim_py.adapters.elastisim.client import Schedule
    from elastisim_py.adapters.elastisim.script import run_script, users_traceback
    from elastisim_py.adapters.elastisim.serving import USUAL_URL, serve

    def host(schedule: Schedule, url_in_script: str | None) -> None:
        serve(schedule, arguments.url or url_in_script or USUAL_URL, arguments.timeout, options)

    if arguments.parent_pipe is not None:
        os.set_inheritable(arguments.parent_pipe, False)
        threading.Thread(target=_end_with_parent, args=[arguments.parent_pipe], daemon=True).start()
    name = arguments.scheduler
    if arguments.list:
        from elastisim_py.scheduling.policies.catalog import describe_policies

        return print_list(describe_policies(), as_json=arguments.json)
    if name is None:
        raise InputError("name a policy or a script; `elastisim schedule --list` has the policies")
    script, listed = split_script(name) or ("", "")
    options = read_options(listed.split(","), script)
    if script and not os.path.isfile(script):
        raise InputError(f"there is no file {script!r}")
    try:
        if script:
            run_script(Path(script), host)
        else:
            from elastisim_py.scheduling.policies.catalog import make_policy

            host(make_policy(name), None)
    except ElastisimError:
        raise
    except Exception as error:
        say(users_traceback(error))
        return FAILED
    return 0


def _end_with_parent(pipe: int) -> None:
    """A script that is busy, or has not connected yet, would not notice that the simulator died."""
    os.read(pipe, 1)
    time.sleep(_GRACE_SECONDS)
    os._exit(FAILED)
