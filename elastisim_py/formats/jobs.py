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
from elastisim_py.formats.structs import read_struct
from elastisim_py.formats.windows import as_period
from elastisim_py.model.application import Application
from elastisim_py.model.bounds import Amount, Count, FieldError, PositiveCount
from elastisim_py.model.job import JobSpec, JobType, work_of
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
    num_gpus_per_node: Count = 0
    num_nodes_min: PositiveCount = 0
    num_nodes_max: PositiveCount = 0
    num_gpus_per_node_min: Count = 0
    num_gpus_per_node_max: Count = 0
    num_nodes_pref: PositiveCount = 0
    name: str = ""
    kill_after: Amount = 0.0
    depends_on: tuple[str, ...] = ()
    eligible_time: Amount | None = None

    def __post_init__(self) -> None:
        least, most = self.num_nodes_min, self.num_nodes_max
        if not most:
            return
        for size in _SIZES:
            low, high = getattr(self, f"{size}_min"), getattr(self, f"{size}_max")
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
            bounds = self.num_nodes_min + self.num_nodes_max
            bounds += self.num_gpus_per_node_min + self.num_gpus_per_node_max
            return self.num_nodes > 0 and not bounds
        sizes = self.num_nodes + self.num_gpus_per_node
        return self.num_nodes_min > 0 and self.num_nodes_max > 0 and not sizes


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
        entry["num_nodes"] = job.num_nodes_min
        if job.num_gpus_per_node_min:
            entry["num_gpus_per_node"] = job.num_gpus_per_node_min
    else:
        for key in _BOUNDS:
            entry[key] = getattr(job, key)
    for key in _OPTIONAL:
        if value := getattr(job, key):
            entry[key] = value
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
            num_gpus_per_node_min=entry.num_gpus_per_node or entry.num_gpus_per_node_min,
            num_gpus_per_node_max=entry.num_gpus_per_node or entry.num_gpus_per_node_max,
            work=work,
            own_arguments=arguments,
            attributes=self._texts(entry.attributes),
            num_nodes_pref=preferred,
            kill_after=entry.kill_after,
            name=entry.name,
            depends_on=entry.depends_on,
            eligible_time=entry.eligible_time,
        )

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


def _check_size_keys(fields: Fields, values: dict[str, Any], job_type: JobType) -> None:
    """Requires the keys that this type of job needs, and drops those of the other types."""
    needed: tuple[str, ...]
    foreign: tuple[str, ...]
    if job_type is JobType.RIGID:
        needed, foreign = _SIZES[:1], _BOUNDS
    else:
        needed, foreign = _BOUNDS[:2], _SIZES
    for key in needed:
        fields.require(key)
    for key in foreign:
        if values.pop(key, None):
            remark = f"'{key}' is ignored, since the job is {job_type.name.lower()}"
            fields.findings.note(fields.place(), remark)
