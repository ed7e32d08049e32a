"""`elastisim_py.read_workload` and `elastisim_py.write_project`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from elastisim_py.project.inputs import Inputs
from elastisim_py.project.loading import load_project
from elastisim_py.project.request import FilePath, Request
from elastisim_py.project.writing import write_project_files
from elastisim_py.workloads.workload import Workload


def read_workload(
    source: FilePath | Mapping[str, Any], *, nodes: int | None = None, **options: Any
) -> Workload:
    """The jobs of a log, a jobs file, a Batsim workload or a generator's spec (also as a mapping).

    `nodes` is the machine's size. `options` are the keys of `workload`. Raises `InputError`.
    """
    inputs = Inputs(Request(jobs=source, nodes=nodes, workload=options), needs_machine=False)
    inputs.findings.raise_errors()
    assert inputs.workload is not None
    return inputs.workload


def write_project(
    workload: Workload,
    folder: FilePath,
    *,
    platform: FilePath | None = None,
    settings: Mapping[str, Any] | None = None,
    force: bool = False,
) -> list[Path]:
    """Writes what `elastisim import` does, and returns the files. Raises `InputError`."""
    request = Request(jobs=workload, platform=platform, settings=settings or {}, out=folder)
    return write_project_files(load_project(request, lambda _: False), Path(folder), force=force)
