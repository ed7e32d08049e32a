"""Checks a run's inputs against each other, and finds all their faults."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any

from msgspec import Struct

from elastisim_py.model.errors import InputError
from elastisim_py.model.features import hooks
from elastisim_py.model.settings import Scenario
from elastisim_py.project.dependencies import resolve_dependencies
from elastisim_py.project.effort import note_long_run
from elastisim_py.project.fit import check_fit, check_settings, with_models
from elastisim_py.project.inputs import Inputs
from elastisim_py.project.missing_columns import rules_without_data
from elastisim_py.project.names import NameCheck
from elastisim_py.project.outputs import Outputs, plan_outputs, tables_of
from elastisim_py.project.request import FilePath as FilePath
from elastisim_py.project.request import Request as Request
from elastisim_py.project.resource_fit import (
    check_requests,
    check_resource_names,
    requests_of,
    without_unused_counts,
)

# Raises InputError for a wrong policy. True for a built-in one, which sets no runtime arguments.
PolicyCheck = Callable[[str], bool]

DEFAULT_SCHEDULER = "fcfs"
_TRUE_RUN_TIMES = "the log has no time limits, so backfilling plans with the true run times"


class Project(Struct, frozen=True):
    """Exactly one of `policy`, `script` and `url` says who schedules.

    `origin` says where the jobs came from. `keys` (the configuration, with all overrides),
    `platform_text` and `named_files` (by the features' keys) are for writing the project out.
    """

    scenario: Scenario
    outputs: Outputs
    hashes: dict[str, str]
    notes: list[str]
    jobs_source: str
    origin: dict[str, Any]
    keys: dict[str, Any]
    platform_text: str
    named_files: dict[str, Path]
    policy: str = ""
    script: Path | None = None
    url: str = ""
    rule_files: tuple[Path, ...] = ()  # of `--slurm`


def load_project(request: Request, check_policy: PolicyCheck) -> Project:
    """Raises `InputError`."""
    inputs = Inputs(request)
    settings = inputs.configuration.settings
    for complete_settings in hooks("complete_settings"):
        settings = complete_settings(settings, inputs)
    findings, platform, workload = inputs.findings, inputs.platform, inputs.workload
    if inputs.folder and workload:
        settings = inputs.folder.with_rules(settings, workload)
    jobs, source, origin = (
        (workload.jobs, workload.source, workload.origin) if workload else ([], "", {})
    )
    by_id = sorted(jobs, key=attrgetter("submit_time"))
    dependencies = {} if findings.error_count else resolve_dependencies(by_id, source, findings)
    scheduler = _choose_scheduler(inputs)
    is_built_in = False
    try:
        is_built_in = inputs.follows_folder or (
            "policy" in scheduler and check_policy(scheduler["policy"])
        )
    except InputError as error:
        findings.error("scheduler", str(error))
    names = NameCheck(findings, settings.runtime_arguments, may_be_set_later=not is_built_in)
    for job in with_models(jobs):
        names.check(job, source)
    for note in workload.notes if workload else ():
        findings.note(source, note)
    for note in rules_without_data(jobs, settings, scheduler.get("policy", "")):
        findings.note(source, note)
    if origin.get("limits") == "run times":
        findings.note(source, _TRUE_RUN_TIMES)
    if platform:
        for profile in platform.profile_files:
            inputs.files.read_text(profile)  # for its hash
        check_settings(platform, settings, inputs.place(), findings)
        requests = requests_of(jobs)
        check_resource_names(platform, settings, requests, inputs.place(), findings)
        platform = without_unused_counts(platform, requests)
        # A site's own policy refuses the jobs that are too large, and counts them.
        sized = with_models(jobs) if inputs.follows_folder else jobs
        check_requests(sized, platform, settings, source, findings)
        check_fit(sized, platform, source, findings)
    hashes, tables = inputs.files.hashes, tables_of(jobs, platform, settings)
    outputs = plan_outputs(tables, inputs.configuration, request.out, inputs.path, hashes, findings)
    findings.raise_errors()
    assert platform is not None
    scenario = Scenario(platform, by_id, settings, dependencies, request.simgrid_flags)
    note_long_run(scenario, inputs.place(), findings)
    return Project(
        scenario,
        outputs,
        hashes,
        findings.notes,
        source,
        origin,
        inputs.keys,
        inputs.platform_text,
        inputs.named_files,
        rule_files=tuple(inputs.folder.rule_files) if inputs.folder else (),
        **scheduler,
    )


def _choose_scheduler(inputs: Inputs) -> dict[str, Any]:
    request, configuration = inputs.request, inputs.configuration
    if request.url:
        return {"url": request.url}
    name = request.scheduler or configuration.scheduler
    if name.lower().endswith(".py"):
        script = inputs.find(request.scheduler or None, name, "scheduler", "--scheduler")
        if script:
            inputs.files.read_text(script)  # for its hash
        return {"script": script}
    if not name and configuration.zmq_url:
        return {"url": configuration.zmq_url}
    if not name and inputs.path:
        remark = f"it has neither 'scheduler' nor 'zmq_url'; using {DEFAULT_SCHEDULER}"
        inputs.findings.note(inputs.place(), remark)
    # The configured options belong to the configured policy, and those in the name come last.
    name, _, options = (name or DEFAULT_SCHEDULER).partition(":")
    is_configured = configuration.scheduler.partition(":")[0] in ("", name)
    listed = [*(configuration.scheduler_options if is_configured else ()), options]
    if configuration.scheduler_options and not is_configured:
        remark = f"they are those of {configuration.scheduler}, and {name} runs without them"
        inputs.findings.note(inputs.place("scheduler_options"), remark)
    return {"policy": f"{name}:{','.join(filter(None, listed))}".removesuffix(":")}
