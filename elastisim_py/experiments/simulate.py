"""`elastisim_py.simulate`."""

from __future__ import annotations

import logging
import os
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

from elastisim_py.analysis.results import Results, read_results
from elastisim_py.experiments.pipe import Notice, Order, Progress
from elastisim_py.experiments.run import prepare, run
from elastisim_py.project.loading import FilePath, Request
from elastisim_py.scheduling.mirror import Schedule

_log = logging.getLogger("elastisim_py")


def simulate(
    configuration: FilePath | None = None,
    *,
    jobs: FilePath | Iterable[Mapping[str, Any]] | None = None,
    platform: FilePath | None = None,
    nodes: int | None = None,
    scheduler: FilePath | Schedule | None = None,
    settings: Mapping[str, Any] | None = None,
    out: FilePath | None = None,
) -> Results:
    """Runs one simulation and returns its tables.

    The keyword arguments override `configuration`, or replace it. `jobs` is a file or a list of
    jobs as they stand in one. `scheduler` is a policy's name, a script, or a function
    `schedule(jobs, nodes, system)`, which is called in this process. `settings` holds configuration
    keys. Files are kept only if `out` names a folder for them.

    Raises `InputError` before anything runs, and `SimulationError` if the run stops early.
    """
    function = scheduler if callable(scheduler) else None
    name = f"function {getattr(function, '__qualname__', type(function).__qualname__)}"
    if isinstance(jobs, Mapping):
        jobs = jobs["jobs"]
    with tempfile.TemporaryDirectory(prefix="elastisim-") as scratch:
        request = Request(
            configuration=configuration,
            jobs=jobs if jobs is None or isinstance(jobs, str | os.PathLike) else list(jobs),
            platform=platform,
            nodes=nodes,
            scheduler=name if callable(scheduler) else os.fspath(scheduler or ""),
            settings=settings or {},
            out=scratch if out is None else out,
        )
        project = prepare(request, calls_back=function is not None)
        for note in project.notes:
            _log.warning(note)
        outcome = run(Order(project, function is not None), _report, function, fork=False)
        if outcome.interrupted:
            raise KeyboardInterrupt
        if outcome.error:
            raise outcome.error
        return read_results(project.outputs.summary.parent)


def _report(message: Notice | Progress) -> None:
    if isinstance(message, Notice):
        _log.warning(message.text)
