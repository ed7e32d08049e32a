"""`elastisim run`."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from elastisim_py.cli.inputs import add_machine, describe_rows, prepare_project, say_notes
from elastisim_py.cli.printing import (
    INTERRUPTED,
    ProgressBar,
    print_error,
    print_json,
    print_summary,
    say,
)
from elastisim_py.cli.workload_options import add_log_options, add_transformations
from elastisim_py.model.errors import ElastisimError, InputError

if TYPE_CHECKING:
    from elastisim_py.experiments.pipe import Notice, Outcome, Progress
    from elastisim_py.project.loading import Project

EXAMPLE = (
    "elastisim run configuration.json --scheduler algorithm.py --out results\n"
    "  elastisim run --jobs jobs.swf --scheduler easy --out results"
)
_URL_KEY = re.compile(r"""^[^#\n]*?\bzmq_url["']?\s*[:=]\s*["']?([^\s"',}]+)""", re.MULTILINE)
_SCHEDULER_KEY = re.compile(r"""^[^#\n]*?\bscheduler["']?\s*[:=]""", re.MULTILINE)
_SEARCHED_CHARACTERS = 100_000


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("configuration", nargs="?", metavar="CONFIG", help="configuration, as JSON or YAML")
    add("--jobs", metavar="FILE", help="a jobs file, a log, a task graph or a generator's spec")
    add_machine(parser)
    scheduler = parser.add_mutually_exclusive_group()
    scheduler.add_argument(
        "--scheduler",
        metavar="NAME|FILE.py",
        help="a policy or a script, perhaps with :key=value,...",
    )
    scheduler.add_argument("--url", help="or the socket at which to await an external scheduler")
    add("--in-process", action="store_true", help="run a script in the simulator's own process")
    add("--out", metavar="DIR", help="the folder for all results")
    add("--no-shortcuts", action="store_true", help="simulate every rank and every iteration")
    add("--scheduler-timeout", metavar="S", help="how long to await a scheduler; 0 is for ever")
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="any configuration key")
    add("--cfg", metavar="NAME:VALUE", action="append", default=[], help="an option for SimGrid")
    add("--log", metavar="CONTROL", action="append", default=[], help="SimGrid's logging")
    add_log_options(parser)
    add_transformations(parser)


def main(arguments: Namespace) -> int:
    try:
        project = prepare_run(arguments)
        summary, error, interrupted, scheduler_share = launch(project, arguments)
    except ElastisimError as refusal:
        summary, error, interrupted = None, refusal, False
    status = print_error(error, as_json=arguments.json and not summary) if error else 0
    if summary and arguments.json:
        print_json(summary)
    elif summary:
        print_summary(summary, project.outputs.summary.parent, scheduler_share)
    elif not interrupted and (url := _awaited_url(arguments)):
        from elastisim_py.experiments.schedulers import dismiss_scheduler

        dismiss_scheduler(url, str(error))
    return INTERRUPTED if interrupted else status


def _awaited_url(arguments: Namespace) -> str:
    """Where a scheduler may be waiting. The configuration is only searched, as it may be broken."""
    if arguments.url or arguments.scheduler:
        return str(arguments.url or "")
    text = "\n".join(arguments.set)
    if arguments.configuration and Path(arguments.configuration).is_file():
        with suppress(OSError), open(arguments.configuration, errors="replace") as file:
            text += "\n" + file.read(_SEARCHED_CHARACTERS)
    url = _URL_KEY.search(text)
    return url[1].replace("\\/", "/") if url and not _SCHEDULER_KEY.search(text) else ""


def prepare_run(arguments: Namespace) -> Project:
    from elastisim_py.formats.configuration import read_overrides

    if arguments.configuration is None and arguments.jobs is None and arguments.slurm is None:
        raise InputError("name a configuration, or give --jobs or --slurm")
    settings = read_overrides(arguments.set)
    if arguments.no_shortcuts:
        settings["shortcuts"] = False
    if arguments.in_process:
        settings["scheduler_in_process"] = True
    if arguments.scheduler_timeout is not None:
        settings["scheduler_timeout"] = arguments.scheduler_timeout
    flags = [f"--{flag}={value}" for flag in ("cfg", "log") for value in getattr(arguments, flag)]
    given = {name: getattr(arguments, name) for name in ("configuration", "scheduler", "url")}
    project = prepare_project(arguments, settings=settings, simgrid_flags=tuple(flags), **given)
    for line in describe_rows(project.origin):
        say(line)
    say_notes(project)
    return project


def launch(project: Project, arguments: Namespace, *, only_load: bool = False) -> Outcome:
    from elastisim_py.experiments.pipe import Notice, Order
    from elastisim_py.experiments.run import run

    scenario, total = project.scenario, len(project.scenario.jobs)
    bar = ProgressBar("jobs", wanted=scenario.settings.show_progress_bar and not only_load)

    def report(message: Notice | Progress) -> None:
        if isinstance(message, Notice):
            bar.say(f"note: {message.text}")
        else:
            remark = f"simulated {message.simulated_time:,.0f} s"
            bar.show(message.jobs_ended, total, remark)

    with closing(bar):
        order = Order(project, only_load=only_load, keeps_stdout_clean=arguments.json)
        return run(order, report, owns_process=True)
