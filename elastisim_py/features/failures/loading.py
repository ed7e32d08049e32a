"""Completes the setting `failures` from a run's other inputs."""

from __future__ import annotations

from msgspec.structs import replace

from elastisim_py.features.failures.settings import Failures, FailureSettings
from elastisim_py.model.errors import InputError
from elastisim_py.model.settings import Settings
from elastisim_py.project.inputs import Inputs

_MANY_FAILURES = 5_000_000


def complete_settings(settings: Settings, inputs: Inputs) -> Settings:
    """Faults go to the findings of `inputs`."""
    failures = settings.of(FailureSettings).failures
    if failures is None:
        return settings
    for key in ("requeue_delay", "max_attempts"):
        if (value := getattr(failures, key)) is not None:
            if inputs.keys.get(key) is not None and getattr(settings, key) != value:
                inputs.findings.error(inputs.place(key), f"failures.{key} says otherwise; give one")
            settings = replace(settings, **{key: value})
    if failures.mtbf and failures.seed is None and (seed := inputs.options.seed):
        failures = replace(failures, seed=seed)
        inputs.keys["failures"] = {**inputs.keys["failures"], "seed": seed}  # for a project
    settings = settings.including(
        FailureSettings(failures=replace(failures, requeue_delay=None, max_attempts=None))
    )
    if not (inputs.platform and inputs.workload):
        return settings
    _note_surprises(failures, inputs)
    if path := inputs.named_files.get("failures.trace"):
        from elastisim_py.features.failures.replay import read_replay  # it imports pandas

        try:
            settings = settings.including(read_replay(path, failures, inputs))
        except InputError as error:
            inputs.findings.add(error)
    return settings


def _note_surprises(failures: Failures, inputs: Inputs) -> None:
    assert inputs.platform is not None
    assert inputs.workload is not None
    place, note = inputs.place("failures"), inputs.findings.note
    if not (failures.mtbf or failures.trace):
        if not inputs.platform.state_profiles:
            note(place, "it has neither 'mtbf' nor 'trace', so it breaks no node")
    elif (unit := inputs.workload.origin.get("unit")) in ("core", "gpu"):
        note(place, f"each simulated node is one {unit}, and fails by itself; see --unit")
    if failures.mtbf:
        last = max((job.submit_time for job in inputs.workload.jobs), default=0.0)
        count = len(inputs.platform.nodes) * last / (failures.mtbf + failures.repair)
        if count > _MANY_FAILURES:
            cause = f"nodes will fail about {count:.2g} times before the last job is submitted"
            note(place, f"warning: {cause}, so the run will be long")
