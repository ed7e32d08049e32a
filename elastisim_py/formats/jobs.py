"""The jobs file."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from elastisim_py.formats.application import ModelFiles, read_application
from elastisim_py.formats.documents import LazyList, entries_in, read_document
from elastisim_py.formats.fields import Fields, as_number
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.logs.options import is_zone, read_unit
from elastisim_py.formats.resources import read_request
from elastisim_py.formats.structs import read_struct
from elastisim_py.formats.windows import as_period
from elastisim_py.model.application import Application
from elastisim_py.model.bounds import Amount, Count, FieldError, PositiveCount
from elastisim_py.model.job import Checkpoint, JobSpec, JobType, OnFailure, work_of
from elastisim_py.model.request import GPUS, Request
from elastisim_py.model.text import as_text

FORMAT_VERSION = 1

_JOB_TYPES = {job_type.name.lower(): job_type for job_type in JobType}
_SIZES = ("num_nodes", "num_gpus_per_node")
_BOUNDS = ("num_nodes_min", "num_nodes_max", "num_gpus_per_node_min", "num_gpus_per_node_max")
_OPTIONAL = (
    *("num_nodes_pref", "walltime", "kill_after", "name", "depends_on", "eligible_time"),
    *("arguments", "attributes"),
)
# What other batch systems and simulators call our keys.
_MEANINGS = {
    **dict.fromkeys(["time_limit", "timelimit", "limit", "requested_time"], "walltime"),
    **dict.fromkeys(["nodes", "nnodes", "res"], "num_nodes"),
    **dict.fromkeys(["gpus", "num_gpus", "gpus_per_node", "gres"], "num_gpus_per_node"),
    **dict.fromkeys(["dependency", "dependencies", "after"], "depends_on"),
    **dict.fromkeys(["cores", "cpus", "ncpus", "num_cores", "num_cpus", "ppn"], "resources.cores"),
    **dict.fromkeys(["cores_per_node", "cpus_per_node", "cpus_per_task"], "resources.cores"),
    **dict.fromkeys(
        ["memory", "mem", "ram", "mem_per_node", "memory_per_node"], "resources.memory"
    ),
    **dict.fromkeys(["mem_per_cpu", "memory_gb", "memory_mb"], "resources.memory"),
    **dict.fromkeys(["burst_buffer", "bb"], "resources.burst_buffer"),
    **dict.fromkeys(["features", "feature", "constraint", "constraints"], "resources.features"),
    **dict.fromkeys(["tasks", "ntasks"], "resources.total.tasks"),
    **dict.fromkeys(["licenses", "licences", "license", "licence", "resource"], "resources"),
    **{key: f"resources.{key}" for key in ("gpu_type", "exclusive", "total")},
}
_ADVICE = "; data for the scheduler goes under 'attributes', and for formulas under 'arguments'"

_Values = dict[str, str | int | float]


class _Entry(Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    """A job as it stands in the file."""

    type: Literal["rigid", "moldable", "malleable", "evolving", "adaptive"]
    submit_time: Amount
    walltime: Amount = 0.0
    application_model: Any
    arguments: _Values | None = None
    attributes: _Values | None = None
    num_nodes: PositiveCount = 0
    num_gpus_per_node: Count | None = None
    num_nodes_min: PositiveCount = 0
    num_nodes_max: PositiveCount = 0
    num_gpus_per_node_min: Count | None = None
    num_gpus_per_node_max: Count | None = None
    num_nodes_pref: PositiveCount = 0
    name: str = ""
    kill_after: Amount = 0.0
    depends_on: tuple[str, ...] = ()
    eligible_time: Amount | None = None
    resources: Any = None
    checkpoint: Checkpoint | None = None
    on_failure: OnFailure = "requeue"

    def __post_init__(self) -> None:
        if self.on_failure == "shrink" and self.type not in ("malleable", "adaptive"):
            cause = f"only a malleable or adaptive job can shrink; this is {self.type}"
            raise FieldError(cause, "on_failure")
        least, most = self.num_nodes_min, self.num_nodes_max
        if not most:
            return
        for size in _SIZES:
            low, high = getattr(self, f"{size}_min") or 0, getattr(self, f"{size}_max")
            if high is None and self.resources is not None:
                continue
            high = high or 0
            if low > high:
                raise FieldError(f"{size}_min ({low}) is above {size}_max ({high})")
        preferred = self.num_nodes_pref
        if preferred and least < most and not least <= preferred <= most:
            cause = f"{preferred} is outside the job's bounds, {least} to {most}"
            raise FieldError(cause, "num_nodes_pref")

    def is_complete(self) -> bool:
        """Whether it has a model, and sizes if it is rigid or else bounds, but not both."""
        if self.application_model is None:
            return False
        if self.type == "rigid":
            if self.num_gpus_per_node_min or self.num_gpus_per_node_max:
                return False
            if self.num_nodes_min or self.num_nodes_max:
                return not self.num_nodes and _has_total(self.resources)
            return self.num_nodes > 0 or bool(self.resources)
        sizes = self.num_nodes or self.num_gpus_per_node
        return self.num_nodes_min > 0 and self.num_nodes_max > 0 and not sizes


def _has_total(resources: object) -> bool:
    return isinstance(resources, dict) and resources.get("total") is not None


def read_jobs(document: Fields, path: Path | None, files: InputFiles) -> list[JobSpec]:
    """The sound jobs, in the order of the file. `path` is None for jobs given as Python values."""
    document.require_version(FORMAT_VERSION)
    reader = _JobReader(document, path, files)
    jobs = []
    for position, value in enumerate(_decoded(document.entries("jobs", required=True))):
        if job := reader.read(position, value):
            jobs.append(job)
    return jobs


def read_origin(document: Fields) -> dict[str, Any]:
    """What an import says of the jobs. In another program's file, the key may mean anything."""
    if not document.has("format_version") or not (fields := document.child("origin")):
        return {}
    texts = ("source", "format", "limits")
    origin: dict[str, Any] = {key: fields.text(key) for key in texts if fields.has(key)}
    if covered := as_period(fields.get("covered")):
        origin["covered"] = list(covered)
    if fields.get("has_energy") is True:
        origin["has_energy"] = True
    if fields.has("cores_per_node"):
        origin["cores_per_node"] = fields.integer("cores_per_node", 0, least=1)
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
    entry: dict[str, Any] = {"type": job.type.name.lower(), "submit_time": job.submit_time}
    if job.type is JobType.RIGID:
        if job.num_nodes_min == job.num_nodes_max:
            entry["num_nodes"] = job.num_nodes_min
        else:
            entry |= {"num_nodes_min": job.num_nodes_min, "num_nodes_max": job.num_nodes_max}
        if job.num_gpus_per_node_min:
            entry["num_gpus_per_node"] = job.num_gpus_per_node_min
    else:
        for key in _BOUNDS:
            entry[key] = getattr(job, key)
    for key in _OPTIONAL:
        if value := getattr(job, key):
            entry[key] = value
    if job.resources is not None:
        entry["resources"] = job.resources.document()
    if job.checkpoint is not None:
        entry["checkpoint"] = msgspec.to_builtins(job.checkpoint)
    if job.on_failure != "requeue":
        entry["on_failure"] = job.on_failure
    return entry


def _decoded(values: Iterable[Any]) -> Iterator[Any]:
    """Each job as an `_Entry` if msgspec accepts it, or else as the plain value that it is."""
    if not isinstance(values, LazyList):
        yield from map(_entry_if_valid, values)
        return
    decoder = msgspec.json.Decoder(list[_Entry])
    for piece in values.take_pieces():
        try:
            entries = decoder.decode(piece)
        except msgspec.DecodeError:
            entries = []
        if entries and all(map(_Entry.is_complete, entries)):
            yield from entries
        else:
            yield from map(_entry_if_valid, entries_in(piece))


def _entry_if_valid(value: object) -> object:
    with suppress(msgspec.ValidationError, UnicodeError):
        entry = msgspec.convert(value, _Entry)
        if entry.is_complete():
            return entry
    return value


class _JobReader:
    """Reads each model once, however many jobs name it or, through a YAML alias, share it."""

    def __init__(self, document: Fields, jobs_file: Path | None, files: InputFiles) -> None:
        self._document = document
        self._jobs_file = jobs_file
        self._files = files
        self._model_files = ModelFiles(files)
        self._models: dict[str | int, Application | None] = {}
        self._requests: dict[str, Request | None] = {}
        # A million jobs name the same few users, so equal texts become one object.
        self._text = lru_cache(maxsize=1 << 16, typed=True)(str)

    def read(self, position: int, value: object) -> JobSpec | None:
        entry = value if isinstance(value, _Entry) else self._checked_entry(position, value)
        if entry is None:
            return None
        application = self._model(position, entry.application_model)
        if application is None:
            return None
        job_type = _JOB_TYPES[entry.type]
        work, arguments = work_of(job_type, application, self._texts(entry.arguments))
        least = entry.num_nodes or entry.num_nodes_min
        most = entry.num_nodes or entry.num_nodes_max
        least_gpus = entry.num_gpus_per_node or entry.num_gpus_per_node_min or 0
        most_gpus = entry.num_gpus_per_node or entry.num_gpus_per_node_max or 0
        request = None
        if entry.resources is not None:
            refusals = self._document.findings.refusals
            request = self._request(position, entry.resources)
            if self._document.findings.refusals > refusals:
                return None
            try:
                least, most = _nodes_with(request, entry)
                least_gpus, most_gpus = _gpus_with(request, entry) or (least_gpus, most_gpus)
            except FieldError as error:
                self._document.refuse(str(error), f"jobs[{position}].{error.key}")
                return None
        preferred = entry.num_nodes_pref
        if not preferred and "num_nodes_pref" in arguments:
            number = as_number(arguments["num_nodes_pref"])
            preferred = int(number) if 1 <= number < math.inf else 0
        if preferred:  # an argument is free data to ElastiSim, so it is clipped and not refused
            preferred = max(least, min(preferred, most))
        return JobSpec(
            position=position,
            type=job_type,
            submit_time=entry.submit_time,
            walltime=entry.walltime,
            num_nodes_min=least,
            num_nodes_max=most,
            num_gpus_per_node_min=least_gpus,
            num_gpus_per_node_max=most_gpus,
            work=work,
            own_arguments=arguments,
            attributes=self._texts(entry.attributes),
            num_nodes_pref=preferred,
            kill_after=entry.kill_after,
            name=entry.name,
            depends_on=entry.depends_on,
            eligible_time=entry.eligible_time,
            resources=request,
            checkpoint=entry.checkpoint,
            on_failure=entry.on_failure,
        )

    def _request(self, position: int, value: object) -> Request | None:
        """Equal requests are read once, and become one object."""
        is_plain = isinstance(value, dict) and all(map(_is_plain, value.values()))
        key = repr(value) if is_plain else ""
        if key in self._requests:
            return self._requests[key]
        findings, path = self._document.findings, f"jobs[{position}].resources"
        refusals = findings.refusals
        fields = Fields.of(value, self._document.file, path, findings)
        request = read_request(fields) if fields else None
        if key and findings.refusals == refusals:
            self._requests[key] = request
        return request

    def _texts(self, values: _Values | None) -> dict[str, str]:
        if not values:
            return {}
        text = self._text
        return {key: text(value) for key, value in values.items()}

    def _fields(self, position: int, value: object) -> Fields | None:
        return Fields.of(value, self._document.file, f"jobs[{position}]", self._document.findings)

    def _checked_entry(self, position: int, value: object) -> _Entry | None:
        """Names the faults of a job that msgspec has refused, or reads it after all."""
        fields = self._fields(position, value)
        if fields is None:
            return None
        fields.values = values = dict(fields.values)
        fields.allow(*_Entry.__struct_fields__)
        if fields.get("walltime") == -1:  # logs write it for "no limit", and ElastiSim reads it so
            del values["walltime"]
        if fields.has("name"):
            values["name"] = as_text(values["name"])
        refusals = fields.findings.refusals
        if job_type := fields.choice("type", _JOB_TYPES):
            _check_size_keys(fields, values, job_type)
        if fields.require("application_model") is not None:
            self._model(position, values["application_model"])  # so that its faults are named too
        entry = read_struct(_Entry, fields)
        fields.note_unknown_keys(_MEANINGS, _ADVICE)
        return entry if fields.findings.refusals == refusals else None

    def _model(self, position: int, value: object) -> Application | None:
        key = value if isinstance(value, str) else id(value)
        if key in self._models:
            return self._models[key]
        if isinstance(value, os.PathLike):
            return self._model(position, os.fspath(value))
        job = self._fields(position, {"application_model": value})
        assert job is not None
        if isinstance(value, str):
            path = self._files.find(value, self._jobs_file, job.place("application_model"))
            document = path and read_document(path, self._files)
        elif not (document := job.child("application_model")):
            return None  # nothing keeps this value alive, so its id may come again
        self._models[key] = read_application(document, self._model_files) if document else None
        return self._models[key]


def _is_plain(value: object) -> bool:
    """Whether it nests no deeper than a request's values do, so that its text is short."""
    if isinstance(value, dict):
        value = list(value.values())
    inner = value if isinstance(value, list) else [value]
    return all(isinstance(each, str | int | float) for each in inner)


def _nodes_with(request: Request | None, entry: _Entry) -> tuple[int, int]:
    """The bounds on the nodes of a job that has the key `resources`."""
    least, most = entry.num_nodes or entry.num_nodes_min, entry.num_nodes or entry.num_nodes_max
    if request is None or not request.tasks:
        return least or 1, most or 1
    if entry.type != "rigid":
        raise FieldError(
            f"only a rigid job can ask for totals; this is {entry.type}", "resources.total"
        )
    if least > request.tasks:
        cause = f"each of {least} nodes needs a task, but resources.total has {request.tasks}"
        raise FieldError(cause, "num_nodes" if entry.num_nodes else "num_nodes_min")
    return least or 1, min(most or request.tasks, request.tasks)


def _gpus_with(request: Request | None, entry: _Entry) -> tuple[int, int] | None:
    """The bounds on the GPUs of each node, if the request sets them."""
    if request is None:
        return None
    is_total, each = GPUS in dict(request.totals), dict(request.amounts).get(GPUS)
    if each is None and not is_total:
        if (entry.num_gpus_per_node_min or 0) > (entry.num_gpus_per_node_max or 0):
            raise FieldError("it needs num_gpus_per_node_max", "num_gpus_per_node_min")
        return None
    gpus = math.ceil(each or 0)
    for key in (_SIZES[1],) if entry.type == "rigid" else _BOUNDS[2:]:
        if (stated := getattr(entry, key)) not in (None, gpus):
            asked = "resources.total.gpus" if is_total else f"resources.gpus ({each:g})"
            raise FieldError(f"{stated} contradicts {asked}; give only one of them", key)
    return gpus, gpus


def _check_size_keys(fields: Fields, values: dict[str, Any], job_type: JobType) -> None:
    """Requires the keys that this type of job needs, and drops those of the other types."""
    needed: tuple[str, ...]
    foreign: tuple[str, ...]
    if job_type is JobType.RIGID:
        needed, foreign = () if fields.get("resources") else _SIZES[:1], _BOUNDS
        if _has_total(fields.get("resources")) and not fields.has("num_nodes"):
            foreign = _BOUNDS[2:]
    else:
        needed, foreign = _BOUNDS[:2], _SIZES
    for key in needed:
        fields.require(key)
    for key in foreign:
        if values.pop(key, None):
            remark = f"'{key}' is ignored, since the job is {job_type.name.lower()}"
            fields.findings.note(fields.place(), remark)
