"""One function for each command. Each returns the exit status."""

from __future__ import annotations

import gc
import os
import shlex
from argparse import Namespace
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from elastisim_py.cli.printing import (
    FAILED,
    ProgressBar,
    print_error,
    print_json,
    print_summary,
    say,
)
from elastisim_py.model.errors import ElastisimError, InputError

if TYPE_CHECKING:
    from elastisim_py.experiments.pipe import Notice, Outcome, Progress
    from elastisim_py.project.loading import Project

INTERRUPTED = 130
_USUAL_URL = "ipc:///tmp/elastisim.ipc"


def setup(arguments: Namespace) -> int:
    from elastisim_py.project.simgrid_setup import install_simgrid

    with closing(ProgressBar("steps")) as bar:
        show = bar.show if bar.is_shown else lambda done, total: say(f"  step {done} of {total}")
        install_simgrid(bar.say, show, rebuild=arguments.rebuild)
    return 0


def init(arguments: Namespace) -> int:
    from elastisim_py.project.samples import DEFAULT_EXAMPLE, describe_examples, write_example

    if arguments.list:
        return _print_list(describe_examples(), as_json=arguments.json)
    if arguments.folder is None:
        raise InputError("name the folder to write: elastisim init DIR")
    files = write_example(arguments.example or DEFAULT_EXAMPLE, Path(arguments.folder))
    if arguments.json:
        print_json({"files": list(map(str, files))})
    else:
        print("Wrote", *files, sep="\n  ")
        print(f"Run it:\n  cd {shlex.quote(arguments.folder)} && elastisim run configuration.yaml")
    return 0


def check(arguments: Namespace) -> int:
    from elastisim_py.experiments.run import has_simgrid
    from elastisim_py.project.rehearsal import rehearse

    project = _prepare(arguments)
    notes = rehearse(project, rigid=False)
    if not has_simgrid():
        notes.append("SimGrid has not seen the platform, since `elastisim setup` has not run")
    elif error := _launch(project, arguments, only_load=True).error:
        raise InputError(str(error))
    for note in notes:
        say(f"note: {note}")
    jobs, nodes = len(project.scenario.jobs), len(project.scenario.platform.nodes)
    if arguments.json:
        print_json({"errors": [], "notes": project.notes + notes, "jobs": jobs, "nodes": nodes})
    else:
        print(f"The inputs are valid: {jobs:,} jobs on {nodes:,} nodes.")
    return 0


def run(arguments: Namespace) -> int:
    project = _prepare(arguments)
    summary, error, interrupted = _launch(project, arguments)
    status = print_error(error, as_json=arguments.json and not summary) if error else 0
    if summary and arguments.json:
        print_json(summary)
    elif summary:
        print_summary(summary, project.outputs.summary.parent)
    return INTERRUPTED if interrupted else status


def schedule(arguments: Namespace) -> int:
    from elastisim_py.scheduling.interface import serve
    from elastisim_py.scheduling.policies.catalog import describe_policies, make_policy
    from elastisim_py.scheduling.script import run_script, users_traceback

    name = arguments.scheduler
    if arguments.list:
        return _print_list(describe_policies(), as_json=arguments.json)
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


def _print_list(descriptions: dict[str, str], *, as_json: bool) -> int:
    import textwrap

    if as_json:
        print_json(descriptions)
        return 0
    for name, text in descriptions.items():
        lines = [line for part in text.splitlines() for line in textwrap.wrap(part, 76)]
        print(name, *lines, sep="\n    ")
    return 0


def _prepare(arguments: Namespace) -> Project:
    gc.disable()  # importing and reading make millions of objects, and no garbage
    from elastisim_py.experiments.run import prepare
    from elastisim_py.formats.configuration import read_overrides
    from elastisim_py.project.loading import Request

    if arguments.configuration is None and arguments.jobs is None:
        raise InputError("name a configuration, or give --jobs with --platform or --nodes")
    settings = read_overrides(arguments.set)
    if arguments.no_shortcuts:
        settings["shortcuts"] = False
    if arguments.scheduler_timeout is not None:
        settings["scheduler_timeout"] = arguments.scheduler_timeout
    flags = [f"--{flag}={value}" for flag in ("cfg", "log") for value in getattr(arguments, flag)]
    names = ("configuration", "jobs", "platform", "nodes", "scheduler", "url", "out")
    given = {name: getattr(arguments, name) for name in names}
    project = prepare(Request(**given, settings=settings, simgrid_flags=tuple(flags)))
    gc.freeze()  # or the collection at exit would walk them all
    for note in project.notes:
        say(f"note: {note}")
    return project


def _launch(project: Project, arguments: Namespace, *, only_load: bool = False) -> Outcome:
    from elastisim_py.experiments.pipe import Notice, Order
    from elastisim_py.experiments.run import run

    scenario = project.scenario
    bar = ProgressBar("jobs", wanted=scenario.settings.show_progress_bar and not only_load)

    def report(message: Notice | Progress) -> None:
        if isinstance(message, Notice):
            bar.say(f"note: {message.text}")
        else:
            remark = f"simulated {message.simulated_time:,.0f} s"
            bar.show(message.jobs_ended, len(scenario.jobs), remark)

    with closing(bar):
        order = Order(project, only_load=only_load, keeps_stdout_clean=arguments.json)
        return run(order, report, fork=True)
