"""The jobs file."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from elastisim_py.formats.application import ModelFiles, read_application
from elastisim_py.formats.documents import read_document
from elastisim_py.formats.fields import Fields, as_number
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.logs.options import is_zone, read_unit
from elastisim_py.model.application import Application
from elastisim_py.model.job import JobSpec, JobType, work_of
from elastisim_py.model.text import as_text

FORMAT_VERSION = 1

_JOB_TYPES = {job_type.name.lower(): job_type for job_type in JobType}
_SIZE_KEYS = [
    f"{size}{bound}"
    for size in ("num_nodes", "num_gpus_per_node")
    for bound in ("", "_min", "_max")
]


def read_jobs(document: Fields, path: Path | None, files: InputFiles) -> list[JobSpec]:
    """The sound jobs, in the order of the file. `path` is None for jobs given as Python values."""
    document.require_version(FORMAT_VERSION)
    models = _Models(path, files)
    share = lru_cache(maxsize=1 << 16)(str)  # a million jobs name the same few users
    jobs = (
        _read_job(position, fields, models, share)
        for position, fields in document.children("jobs", required=True)
    )
    return [job for job in jobs if job]


def read_origin(document: Fields) -> dict[str, Any]:
    """What an import says of the jobs. In another program's file, the key may mean anything."""
    if not document.has("format_version") or not (fields := document.child("origin")):
        return {}
    origin = {key: fields.text(key) for key in ("source", "format", "limits") if fields.has(key)}
    return origin | {
        "unit": read_unit(fields) or "node",
        "epoch": fields.number("epoch") if fields.has("epoch") else None,
        "zone": zone if is_zone(zone := fields.text("zone", "")) else "",
        "transformations": msgspec.json.decode(as_text(fields.sequence("transformations"))),
    }


def write_jobs(
    jobs: Iterable[JobSpec], models: Mapping[Application, str], origin: dict[str, Any], path: Path
) -> None:
    """One job to a line. `models` has the file of each application model."""
    with path.open("wb") as file:
        head = msgspec.json.encode({"format_version": FORMAT_VERSION, "origin": origin})
        file.write(head[:-1] + b',\n"jobs": [')
        for number, job in enumerate(jobs):
            entry = job_entry(job) | {"application_model": models[job.application]}
            file.write((b",\n" if number else b"\n") + msgspec.json.encode(entry))
        file.write(b"\n]}\n")


def job_entry(job: JobSpec) -> dict[str, Any]:
    """As in a jobs file, without the application model and without what has its default."""
    is_rigid = job.type is JobType.RIGID
    sizes = {
        "num_nodes": is_rigid and job.num_nodes_min,
        "num_gpus_per_node": is_rigid and job.num_gpus_per_node_min,
    }
    own = ["num_nodes_pref", "walltime", "kill_after", "name", "depends_on", "eligible_time"]
    bounds = [] if is_rigid else [key for key in _SIZE_KEYS if key not in sizes]
    rest = sizes | {key: getattr(job, key) for key in (*bounds, *own, "arguments", "attributes")}
    entry = {"type": job.type.name.lower(), "submit_time": job.submit_time}
    return entry | {key: value for key, value in rest.items() if value or key in bounds}


def _read_job(
    position: int, fields: Fields, models: _Models, share: Callable[[str], str]
) -> JobSpec | None:
    errors_before = fields.findings.error_count
    job_type = fields.choice("type", _JOB_TYPES)
    submit_time = fields.number("submit_time")
    # Logs write -1 for "no limit", and ElastiSim reads it so.
    walltime = 0.0 if fields.get("walltime") == -1 else fields.number("walltime", 0.0)
    application = models.of(fields)
    arguments, attributes = (fields.text_map(key, share) for key in ("arguments", "attributes"))
    if job_type is None:
        return None
    if job_type is JobType.RIGID:
        nodes_min = nodes_max = fields.integer("num_nodes", least=1)
        gpus_min = gpus_max = fields.integer("num_gpus_per_node", 0)
    else:
        nodes_min, nodes_max = _bounds(fields, "num_nodes", None, least=1)
        gpus_min, gpus_max = _bounds(fields, "num_gpus_per_node", 0, least=0)
    is_sound = fields.findings.error_count == errors_before
    preferred = _preferred(fields, arguments, nodes_min, nodes_max) if is_sound else 0
    name = as_text(fields.get("name")) if fields.has("name") else ""
    kill_after = fields.number("kill_after", 0.0)
    depends_on = fields.texts("depends_on")
    eligible_time = fields.number("eligible_time") if fields.has("eligible_time") else None
    fields.allow(*_SIZE_KEYS, "num_nodes_pref")
    fields.warn_of_misspelt_keys()
    if application is None or fields.findings.error_count > errors_before:
        return None
    work, arguments = work_of(job_type, application, arguments)
    return JobSpec(
        position=position,
        type=job_type,
        submit_time=submit_time,
        walltime=walltime,
        num_nodes_min=nodes_min,
        num_nodes_max=nodes_max,
        num_gpus_per_node_min=gpus_min,
        num_gpus_per_node_max=gpus_max,
        work=work,
        own_arguments=arguments,
        attributes=attributes,
        num_nodes_pref=preferred,
        kill_after=kill_after,
        name=name,
        depends_on=depends_on,
        eligible_time=eligible_time,
    )


def _preferred(fields: Fields, arguments: dict[str, str], least: int, most: int) -> int:
    """The field must be in bounds. An argument is free data to ElastiSim, so it is clipped."""
    if fields.has("num_nodes_pref"):
        size = fields.integer("num_nodes_pref", least=1)
        if least < most and not least <= size <= most:
            fields.refuse(
                f"{size} is outside the job's bounds, {least} to {most}", "num_nodes_pref"
            )
    else:
        number = as_number(arguments.get("num_nodes_pref", "nan"))
        size = int(number) if 1 <= number < math.inf else 0
    return size and max(least, min(size, most))


def _bounds(fields: Fields, size: str, default: int | None, least: int) -> tuple[int, int]:
    errors_before = fields.findings.error_count
    low, high = (fields.integer(f"{size}_{end}", default, least) for end in ("min", "max"))
    if low > high and fields.findings.error_count == errors_before:
        fields.refuse(f"{size}_min ({low}) is above {size}_max ({high})")
    return low, high


class _Models:
    """Reads each model once, however many jobs name it or, through a YAML alias, share it."""

    def __init__(self, jobs_file: Path | None, files: InputFiles) -> None:
        self._jobs_file = jobs_file
        self._files = files
        self._model_files = ModelFiles(files)
        self._read: dict[str | int, Application | None] = {}

    def of(self, job: Fields) -> Application | None:
        value = job.require("application_model")
        if value is None:
            return None
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        key = value if isinstance(value, str) else id(value)
        if key not in self._read:
            document = (
                self._open(value, job) if isinstance(value, str) else job.child("application_model")
            )
            self._read[key] = read_application(document, self._model_files) if document else None
        return self._read[key]

    def _open(self, name: str, job: Fields) -> Fields | None:
        path = self._files.find(name, self._jobs_file, job.place("application_model"))
        return read_document(path, self._files) if path else None
