"""A Batsim workload as ours."""

from __future__ import annotations

import math

from msgspec import structs

from elastisim_py.formats.application import read_application
from elastisim_py.formats.batsim import NotModelledError, Profiles
from elastisim_py.formats.fields import Fields
from elastisim_py.formats.logs.tally import Tally
from elastisim_py.model.application import Application
from elastisim_py.model.power import CPU_LOAD
from elastisim_py.workloads.replay import replay_job
from elastisim_py.workloads.target import TOO_WIDE, Target
from elastisim_py.workloads.workload import Workload

# Batsim kills a job whose delay equals its walltime, and we let it complete. So it gets a delay
# that is longer by more than the simulator's instant, and is killed at the same time as there.
_PAST_THE_WALLTIME = 0.01


def workload_of_batsim(document: Fields, target: Target) -> Workload:
    """As in Batsim, and unlike in a log, a job is killed at its walltime. Raises `InputError`."""
    nodes = target.nodes or document.integer("nb_res", 0) or None
    profiles, tally = Profiles(document), Tally("entry")
    models: dict[str, Application] = {}
    jobs, failures = [], 0
    for position, entry in document.children("jobs", required=True):
        tally.read += 1
        name, size = entry.text("profile"), entry.integer("res", least=1)
        walltime = 0.0 if entry.get("walltime") == -1 else entry.number("walltime", 0.0)
        submit, attributes = entry.number("subtime"), {"original_id": entry.text("id")}
        entry.allow("extra_data")
        entry.note_unknown_keys()
        document.findings.raise_errors()
        try:
            profile = profiles.get(name, entry, "profile")
        except NotModelledError as kind:
            tally.skip_lines([position + 1], f"{kind} is not modelled")
            continue
        if nodes and size > nodes and not target.narrows_jobs:
            tally.skip_lines([position + 1], TOO_WIDE)
            continue
        attributes["job_name"] = name
        failures += profile.fails
        seconds = profile.seconds or 0.0
        if walltime and math.isclose(seconds, walltime, rel_tol=1e-12):
            seconds += _PAST_THE_WALLTIME
        if profile.seconds is not None:
            attributes[CPU_LOAD] = "0"  # as in Batsim, a delay draws idle power
        job = replay_job(position, submit, size, seconds, attributes=attributes)
        job = structs.replace(job, walltime=walltime)
        if profile.seconds is None:
            if name not in models:
                model = {"phases": [{"tasks": [profile.task]}]}
                place = f"{document.file}: profiles.{name}"
                models[name] = read_application(Fields(model, place, "", document.findings))
            job = job.running(models[name], {})
        jobs.append(job)
    tally.require_imports(document.file)
    notes = []
    if failures:
        notes.append(
            f"{failures:,} job(s) end at a profile whose 'ret' is not 0. Batsim calls them failed; "
            "here they count as completed"
        )
    if models and target.gpus_per_node is None:
        notes.append("its profiles compute and communicate, so their times depend on --platform")
    origin = {"source": document.file, "format": "Batsim", "unit": "node", "rows": tally.account()}
    nodes = nodes or max(job.num_nodes_min for job in jobs)
    return Workload(jobs, document.file, nodes, origin=origin, notes=tuple(notes))
