"""Checks a run's inputs, and performs it: in this process, unless it needs SimGrid."""

from __future__ import annotations

from contextlib import suppress
from importlib.util import find_spec

from elastisim_py.adapters.elastisim.client import Schedule
from elastisim_py.execution.engine import uses_simgrid
from elastisim_py.experiments.pipe import Listener, Order, Outcome
from elastisim_py.experiments.schedulers import Function
from elastisim_py.experiments.worker import Run
from elastisim_py.model.errors import SetupError
from elastisim_py.project.loading import Project, Request, load_project
from elastisim_py.project.rehearsal import rehearse
from elastisim_py.scheduling.policies.catalog import is_built_in, make_policy


def prepare(request: Request, *, calls_back: bool = False) -> Project:
    """Loads and checks all inputs, the policy's name and options among them."""

    def check_policy(policy: str) -> bool:
        if not calls_back:
            make_policy(policy)
        return is_built_in(policy)

    project = load_project(request, check_policy)
    rehearse(project, rigid=True)
    return project


def has_simgrid() -> bool:
    return find_spec("simgrid") is not None


def require_simgrid() -> None:
    if not has_simgrid():
        raise SetupError(
            "this run needs SimGrid, which is not installed yet. "
            "Run `elastisim setup` once to build it"
        )


def run(
    order: Order,
    listener: Listener,
    schedule: Schedule | None = None,
    *,
    owns_process: bool,
    isolated: bool = False,
) -> Outcome:
    """Performs a run; if `isolated`, always in a child process. Raises what `schedule` raises.

    Only a caller that `owns_process` has no threads, so that it can fork, and gives up its signals.
    """
    with_simgrid = order.only_load or uses_simgrid(order.project.scenario)
    if with_simgrid:
        require_simgrid()
    function = Function(schedule) if schedule else None
    exchange = function.exchange if function else None
    folder = order.project.outputs.scheduler_folder.absolute()
    try:
        if with_simgrid or isolated or order.runs_script:
            from elastisim_py.experiments.child import run_in_child

            outcome = run_in_child(order, listener, exchange, with_simgrid, fork=owns_process)
        else:
            in_process = Run(order, listener, exchange, function)
            outcome = in_process.perform(with_simgrid=False, owns_process=owns_process)
    finally:
        with suppress(OSError):
            folder.rmdir()  # it stays only if the scheduler has written to it
    if function and function.failure:
        raise function.failure
    return outcome
