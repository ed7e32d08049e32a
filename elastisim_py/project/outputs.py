"""Where a run's results go."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from elastisim_py.formats.configuration import Configuration
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.summary import SUMMARY_NAME
from elastisim_py.model.attributes import own_attributes
from elastisim_py.model.features import hooks
from elastisim_py.model.job import JobSpec
from elastisim_py.model.platform import Platform
from elastisim_py.model.settings import Settings
from elastisim_py.model.tables import (
    INTERRUPTION_TABLES,
    JOB_ATTRIBUTES,
    JOB_TABLES,
    NODE_UTILIZATION,
    RESOURCE_TABLES,
    SAMPLED_TABLES,
    SCHEDULER_RECORDS,
    TASK_TIMES,
    WAIT_REASONS,
)

DEFAULT_FOLDER = "results"


class Outputs(Struct, frozen=True):
    tables: dict[str, Path]
    summary: Path

    @property
    def scheduler_folder(self) -> Path:
        """For the files that a scheduler writes."""
        return self.summary.parent / "scheduler_files"

    @property
    def paths(self) -> list[Path]:
        return [*self.tables.values(), self.summary]


def tables_of(jobs: Sequence[JobSpec], platform: Platform | None, settings: Settings) -> list[str]:
    """The tables that a run may write."""
    tables = [*JOB_TABLES, *INTERRUPTION_TABLES, SCHEDULER_RECORDS]
    if any(own_attributes(jobs)):
        tables.append(JOB_ATTRIBUTES)
    if settings.log_node_utilization:
        tables.insert(2, NODE_UTILIZATION)
    if any(job.resources is not None for job in jobs):
        tables += RESOURCE_TABLES
    if settings.log_wait_reasons:
        tables.append(WAIT_REASONS)
    if settings.log_task_times:
        tables.append(TASK_TIMES)
    if settings.sensing:
        tables += SAMPLED_TABLES
    for tables_of_run in hooks("tables_of_run") if platform else ():
        tables += tables_of_run(platform, settings)
    models = {job.work for job in jobs if not isinstance(job.work, float)}
    of_tasks = {table.name for model in models for task in model.tasks for table in task.tables}
    return [table.name for table in tables] + sorted(of_tasks)


def plan_outputs(
    wanted: list[str],
    configuration: Configuration,
    out: str | os.PathLike[str] | None,
    configuration_path: Path | None,
    inputs: Iterable[str],
    findings: Findings,
) -> Outputs:
    """Tables that the configuration does not name go beside the first one that it does."""
    named = {} if out is not None else configuration.outputs
    paths = {t: _resolve(named[t], configuration_path) for t in wanted if t in named}
    folders = (path.parent for path in paths.values() if not _is_device(path))
    folder = Path(out) if out is not None else next(folders, Path(DEFAULT_FOLDER))
    tables = {table: paths.get(table, folder / f"{table}.csv") for table in wanted}
    outputs = Outputs(tables, folder / SUMMARY_NAME)
    taken = {os.path.realpath(name): "an input" for name in inputs}
    for path in outputs.paths:
        if "\0" in str(path):
            findings.error(repr(str(path)), "this is no file name")
        elif not _is_device(path):
            _check_writable(path, findings)
            if (real := os.path.realpath(path)) in taken:
                findings.error(str(path), f"a result would overwrite {taken[real]}")
            taken[real] = "another result"
    return outputs


def _resolve(name: str, configuration_path: Path | None) -> Path:
    path = Path(name)
    if configuration_path and not os.path.isdir(path.parent):
        beside = configuration_path.parent / path
        return beside if os.path.isdir(beside.parent) else path
    return path


def _is_device(path: Path) -> bool:
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _check_writable(path: Path, findings: Findings) -> None:
    existing = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if os.path.isdir(path):
        findings.error(str(path), "this is a folder, but a result should be written here")
    elif not os.path.isdir(existing):
        findings.error(str(existing), "this is a file, but results should go into it")
    elif not os.access(existing, os.W_OK | os.X_OK):
        findings.error(str(existing), "results cannot be written here; choose a folder with --out")
