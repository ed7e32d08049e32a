"""`elastisim_py.simulate`."""

from __future__ import annotations

import logging
import os
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any

from elastisim_py.adapters.elastisim.client import Schedule
from elastisim_py.analysis.results import Results, read_results
from elastisim_py.experiments.pipe import Notice, Order, Progress
from elastisim_py.experiments.run import prepare, run
from elastisim_py.project.request import FilePath, Request
from elastisim_py.workloads.workload import Workload

_WHOLE = (str, os.PathLike, Mapping, Workload)
_log = logging.getLogger("elastisim_py")


def simulate(
    configuration: FilePath | None = None,
    *,
    jobs: FilePath | Workload | Iterable[Mapping[str, Any]] | Mapping[str, Any] | None = None,
    platform: FilePath | None = None,
    nodes: int | None = None,
    slurm_conf: FilePath | None = None,
    slurm: FilePath | None = None,
    scheduler: FilePath | Schedule | None = None,
    settings: Mapping[str, Any] | None = None,
    workload: Mapping[str, Any] | None = None,
    out: FilePath | None = None,
) -> Results:
    """Runs one simulation and returns its tables.

    The keyword arguments override `configuration`, or replace it. `jobs` is a file (of jobs, a log,
    a graph or a spec), a `Workload`, or what stands in such a file. `scheduler` is a policy's name,
    a script, or a function `schedule(jobs, nodes, system)`, which is called in this process.
    `settings` holds configuration keys, and `workload` those that read and transform the jobs.
    Files are kept only if `out` names a folder for them.

    Raises `InputError` before anything runs, and `SimulationError` if the run stops early.
    """
    function = scheduler if callable(scheduler) else None
    name = f"function {getattr(function, '__qualname__', type(function).__qualname__)}"
    with tempfile.TemporaryDirectory(prefix="elastisim-") as scratch:
        request = Request(
            configuration=configuration,
            jobs=as_jobs(jobs),
            platform=platform,
            nodes=nodes,
            slurm_conf=slurm_conf,
            slurm=slurm,
            workload=workload or {},
            scheduler=name if callable(scheduler) else os.fspath(scheduler or ""),
            settings=settings or {},
            out=scratch if out is None else out,
        )
        project = prepare(request, calls_back=function is not None)
        folder = project.outputs.summary.parent.absolute()  # a function may change the directory
        for note in project.notes:
            _log.warning(note)
        outcome = run(Order(project, function is not None), _report, function, owns_process=False)
        if outcome.interrupted:
            raise KeyboardInterrupt
        if outcome.error:
            raise outcome.error
        return read_results(folder)


def as_jobs(jobs: Any) -> Any:
    """What a `Request` takes: entries that come one by one become a list."""
    return jobs if jobs is None or isinstance(jobs, _WHOLE) else list(jobs)


def _report(message: Notice | Progress) -> None:
    if isinstance(message, Notice):
        _log.warning(message.text)
