"""Checks a run's inputs against each other, and finds all their faults."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any

from msgspec import Struct

from elastisim_py.model.errors import InputError
from elastisim_py.model.features import hooks
from elastisim_py.model.scheduler_names import read_options, split_script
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

    A script, or the scheduler at the URL, gets `options`. Any scheduler gets the run's `seed`.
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
    options: dict[str, str] = {}
    seed: int = 0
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
        if inputs.follows_folder and platform:
            inputs.folder.note_on_power(settings, platform)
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
        seed=int(origin.get("seed") or 0) if inputs.options.seed is None else inputs.options.seed,
    )


def _choose_scheduler(inputs: Inputs) -> dict[str, Any]:
    request, configuration = inputs.request, inputs.configuration
    if request.url:
        return {"url": request.url, "options": _options_of(inputs, "", "")}
    name = request.scheduler or configuration.scheduler
    if named := split_script(name):
        path, listed_options = named
        script = inputs.find(path if request.scheduler else None, path, "scheduler", "--scheduler")
        given = _options_of(inputs, path, listed_options)
        text = inputs.files.read_text(script) if script else None  # also for its hash
        for key in given:
            if text and key.partition(".")[0] not in text:
                remark = f"the script never names the option {key!r}, so it may ignore it"
                inputs.findings.note(path, remark)
        return {"script": script, "options": given}
    if not name and configuration.zmq_url:
        return {"url": configuration.zmq_url, "options": _options_of(inputs, "", "")}
    if not name and inputs.path:
        remark = f"it has neither 'scheduler' nor 'zmq_url'; using {DEFAULT_SCHEDULER}"
        inputs.findings.note(inputs.place(), remark)
    name, _, options = (name or DEFAULT_SCHEDULER).partition(":")
    is_configured = configuration.scheduler.partition(":")[0] in ("", name)
    listed = [*_configured_options(inputs, name, is_configured), options]
    return {"policy": f"{name}:{','.join(filter(None, listed))}".removesuffix(":")}


def _options_of(inputs: Inputs, script: str, listed: str) -> dict[str, str]:
    """Those of a script, or without one, of the scheduler at a socket."""
    configured = inputs.configuration.scheduler
    path, _ = split_script(configured) or (configured, "")
    is_configured = not path or Path(path).name == Path(script).name
    options = _configured_options(inputs, script or "the external scheduler", is_configured)
    try:
        return read_options([*options, *listed.split(",")], script or "scheduler_options")
    except InputError as error:
        inputs.findings.error("scheduler", str(error))
        return {}


def _configured_options(inputs: Inputs, name: str, is_configured: bool) -> list[str]:
    """They belong to the configured scheduler, and those in the name override them."""
    configuration = inputs.configuration
    if is_configured or not configuration.scheduler_options:
        return configuration.scheduler_options
    remark = f"they are those of {configuration.scheduler}, and {name} runs without them"
    inputs.findings.note(inputs.place("scheduler_options"), remark)
    return []
