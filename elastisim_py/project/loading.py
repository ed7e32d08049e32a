"""Gathers a run's inputs from a configuration and its overrides, and finds all their faults."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from numbers import Integral
from operator import attrgetter
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from elastisim_py.formats.configuration import Configuration, read_configuration
from elastisim_py.formats.documents import read_document
from elastisim_py.formats.fields import Fields
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.jobs import read_jobs
from elastisim_py.formats.platform import crossbar_xml, read_platform
from elastisim_py.model.errors import InputError
from elastisim_py.model.job import JobSpec
from elastisim_py.model.platform import Platform
from elastisim_py.model.settings import Scenario
from elastisim_py.project.dependencies import resolve_dependencies
from elastisim_py.project.fit import check_fit, check_settings
from elastisim_py.project.names import NameCheck
from elastisim_py.project.outputs import Outputs, plan_outputs, tables_of

FilePath = str | os.PathLike[str]
# Raises InputError for a wrong policy. True for a built-in one, which sets no runtime arguments.
PolicyCheck = Callable[[str], bool]

DEFAULT_SCHEDULER = "fcfs"
_WITHOUT_CONFIGURATION = dict.fromkeys(
    ["schedule_on_job_submit", "schedule_on_job_finalize", "schedule_on_reconfiguration"], True
)
_CROSSBAR_LINKS = {"pfs_read_links": ["PFS_read"], "pfs_write_links": ["PFS_write"]}


class Request(Struct, frozen=True, kw_only=True):
    """What the user asked for. All but `configuration` override it."""

    configuration: FilePath | None = None
    jobs: FilePath | list[Any] | None = None
    platform: FilePath | None = None
    nodes: int | None = None
    scheduler: str | None = None
    url: str | None = None
    out: FilePath | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    simgrid_flags: tuple[str, ...] = ()


class Project(Struct, frozen=True):
    """Exactly one of `policy`, `script` and `url` says who schedules."""

    scenario: Scenario
    outputs: Outputs
    hashes: dict[str, str]
    notes: list[str]
    jobs_source: str
    policy: str = ""
    script: Path | None = None
    url: str = ""


def load_project(request: Request, check_policy: PolicyCheck) -> Project:
    """Raises `InputError`."""
    return _Loader(request).load(check_policy)


class _Loader:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._findings = Findings()
        self._files = InputFiles(self._findings)
        self._path: Path | None = None

    def load(self, check_policy: PolicyCheck) -> Project:
        findings = self._findings
        configuration = self._read_configuration()
        settings = configuration.settings
        platform = self._read_platform(configuration.platform_file)
        errors_before = findings.error_count
        jobs, source = self._read_jobs(configuration.jobs_file)
        by_id = sorted(jobs, key=attrgetter("submit_time"))
        are_all_read = findings.error_count == errors_before
        dependencies = resolve_dependencies(by_id, source, findings) if are_all_read else {}
        scheduler = self._choose_scheduler(configuration)
        is_built_in = False
        try:
            is_built_in = "policy" in scheduler and check_policy(scheduler["policy"])
        except InputError as error:
            findings.error("scheduler", str(error))
        names = NameCheck(findings, settings.runtime_arguments, may_be_set_later=not is_built_in)
        for job in jobs:
            names.check(job, source)
        if platform:
            for profile in platform.profile_files:
                self._files.read_text(profile)  # for its hash
            check_settings(platform, settings, self._place(), findings)
            check_fit(jobs, platform, source, findings)
        inputs = self._files.hashes
        tables, out = tables_of(jobs, platform, settings), self._request.out
        outputs = plan_outputs(tables, configuration, out, self._path, inputs, findings)
        findings.raise_errors()
        assert platform is not None
        scenario = Scenario(platform, by_id, settings, dependencies, self._request.simgrid_flags)
        return Project(scenario, outputs, inputs, findings.notes, source, **scheduler)

    def _place(self, key: str = "") -> str:
        return ": ".join(filter(None, [str(self._path or "settings"), key]))

    def _read_configuration(self) -> Configuration:
        request, values = self._request, dict[str, Any](_WITHOUT_CONFIGURATION)
        if request.configuration is not None:
            self._path = self._files.find(os.fspath(request.configuration), None, "configuration")
            document = self._path and read_document(self._path, self._files)
            if not (self._path and document):
                raise self._findings.failure()
            self._files.project_folder = self._path.parent
            values = dict(document.values)
        if request.nodes is not None:
            values |= _CROSSBAR_LINKS
        fields = Fields(values | dict(request.settings), self._place(), "", self._findings)
        configuration = read_configuration(fields)
        fields.refuse_unknown_keys(request.settings)
        return configuration

    def _find(self, given: FilePath | None, named: str, key: str, option: str) -> Path | None:
        if given is not None:
            return self._files.find(os.fspath(given), None, option)
        if named:
            return self._files.find(named, self._path, self._place(key))
        self._findings.error(self._place(), f"'{key}' is missing, and so is {option}")
        return None

    def _read_platform(self, named: str) -> Platform | None:
        nodes, given = self._request.nodes, self._request.platform
        if nodes is not None:
            if given is None and isinstance(nodes, Integral) and nodes >= 1:
                return read_platform(crossbar_xml(nodes), "--nodes", Path(), self._findings)
            self._findings.error(
                "--nodes", "give either a platform or a whole number of at least one node"
            )
            return None
        path = self._find(given, named, "platform_file", "--platform or --nodes")
        text = self._files.read_text(path) if path else None
        if path is None or text is None:
            return None
        return read_platform(text, str(path), path.parent, self._findings)

    def _read_jobs(self, named: str) -> tuple[list[JobSpec], str]:
        given = self._request.jobs
        if isinstance(given, list):
            fields = Fields({"jobs": given}, "the job list", "", self._findings)
            return read_jobs(fields, None, self._files), fields.file
        path = self._find(given, named, "jobs_file", "--jobs")
        document = path and read_document(path, self._files)
        return read_jobs(document, path, self._files) if document else [], str(path)

    def _choose_scheduler(self, configuration: Configuration) -> dict[str, Any]:
        request = self._request
        if request.url:
            return {"url": request.url}
        name = request.scheduler or configuration.scheduler
        if name.lower().endswith(".py"):
            script = self._find(request.scheduler, name, "scheduler", "--scheduler")
            if script:
                self._files.read_text(script)  # for its hash
            return {"script": script}
        if not name and configuration.zmq_url:
            return {"url": configuration.zmq_url}
        if not name and self._path:
            remark = f"it has neither 'scheduler' nor 'zmq_url'; using {DEFAULT_SCHEDULER}"
            self._findings.note(self._place(), remark)
        # The configured options belong to the configured policy, and those in the name come last.
        name, _, options = (name or DEFAULT_SCHEDULER).partition(":")
        is_configured = configuration.scheduler.partition(":")[0] in ("", name)
        listed = [*(configuration.scheduler_options if is_configured else ()), options]
        return {"policy": f"{name}:{','.join(filter(None, listed))}".removesuffix(":")}
