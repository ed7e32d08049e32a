"""Tells what a source of jobs is: a jobs file, a spec, a Batsim workload, a log, and so on."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from elastisim_py.formats.batsim import is_batsim
from elastisim_py.formats.documents import parse_document
from elastisim_py.formats.fields import Fields, is_list
from elastisim_py.formats.files import InputFiles, is_parquet
from elastisim_py.formats.findings import UnreadableError
from elastisim_py.formats.jobs import read_jobs, read_origin
from elastisim_py.formats.logs import read_log
from elastisim_py.formats.logs.unusable import refuse_unusable
from elastisim_py.model.errors import InputError
from elastisim_py.model.features import hooks
from elastisim_py.model.job import JobSpec
from elastisim_py.workloads.generators import Context, generate, is_spec
from elastisim_py.workloads.options import WorkloadOptions
from elastisim_py.workloads.target import Target
from elastisim_py.workloads.workload import Workload

_HEAD = 1 << 16
_DOCUMENT = re.compile(
    r"""\A\s*(\{|\[\s*[{\]])|^["']?(jobs|generator|preset)["']?\s*:(\s*$|\s*[\[&#]|\s+\w+\s*$)""",
    re.M,
)


class Source(NamedTuple):
    """Reading takes two steps, since the machine can depend on the `unit`, and the jobs on it.

    `build` may be called once.
    """

    build: Callable[[Target], Workload]
    unit: str = ""
    asks_for_resources: bool = False


def open_file(path: Path, options: WorkloadOptions, files: InputFiles) -> Source:
    """Raises `InputError`."""
    if is_parquet(path):
        files.add_hash(path)
        return _open_log(path, None, options)
    files.name_encoding(path, options.log.encoding)
    if (text := files.read_text(path)) is None:
        raise files.findings.failure()
    for recognize in hooks("workload_reader"):
        if build := recognize(path, text, files):
            return Source(build)
    is_named = {".json", ".yaml", ".yml"}.intersection(map(str.lower, path.suffixes[-2:]))
    if not (is_named or _DOCUMENT.search(text, 0, _HEAD) or not text.strip()):
        return _open_log(path, text, options)
    try:
        document = parse_document(path, text)
    except UnreadableError as error:
        refuse_unusable(str(path), text[:_HEAD])
        raise InputError(f"{path}{error.position}: {error}") from None
    if _is_log(document):
        del document
        return _open_log(path, text, options)
    if isinstance(document, Mapping) and "job_number" in document:
        refuse_unusable(str(path), text[:_HEAD])
    del text  # that of a million jobs takes 300 MB
    if (fields := Fields.of(document, str(path), "", files.findings)) is None:
        raise files.findings.failure()
    return open_document(fields, path, options, files)


def open_document(
    document: Fields, path: Path | None, options: WorkloadOptions, files: InputFiles
) -> Source:
    if is_spec(document.values):
        return Source(partial(_generated, document, path, options, files))
    _refuse_parameters(document.file, options)
    if is_batsim(document.values):
        from elastisim_py.workloads.from_batsim import workload_of_batsim

        return Source(partial(workload_of_batsim, document))
    jobs, origin = read_jobs(document, path, files), read_origin(document)
    return open_workload(Workload(jobs, document.file, origin=origin))


def open_workload(workload: Workload) -> Source:
    def build(target: Target) -> Workload:
        names = {partition.name for partition in target.partitions} if workload.origin else set()
        jobs = [_in_its_partition(job, names) for job in workload.jobs] if names else workload.jobs
        return structs.replace(workload, jobs=jobs, nodes=target.nodes or workload.nodes)

    return Source(build, workload.origin.get("unit", ""), workload.asks_for_resources)


def _in_its_partition(job: JobSpec, partitions: set[str]) -> JobSpec:
    """A log may have been imported before the machine had partitions."""
    if "partition" in job.attributes or (queue := job.attributes.get("queue")) not in partitions:
        return job
    return structs.replace(job, attributes=job.attributes | {"partition": queue})


def _is_log(document: Any) -> bool:
    entries = document.get("jobs") if isinstance(document, Mapping) else document
    first = next(iter(entries), None) if is_list(entries) else None
    if isinstance(first, Mapping):
        return "attempts" in first or {"job_id", "time"} <= first.keys()
    return isinstance(document, Mapping) and {"meta", "errors", "jobs"} <= document.keys()


def _refuse_parameters(source: object, options: WorkloadOptions) -> None:
    if options.parameters:
        raise InputError(f"{source}: it is no generator's spec, so it takes no parameters")


def _open_log(path: Path, text: str | None, options: WorkloadOptions) -> Source:
    from elastisim_py.workloads.from_log import workload_of_log

    _refuse_parameters(path, options)
    logs = [read_log(path, options.log, text)]

    def build(target: Target) -> Workload:
        # Popped, so that the log is freed at once.
        return workload_of_log(
            logs.pop(), target, with_outages=options.replays_outages, window=options.window
        )

    return Source(build, "shared" if logs[0].is_shared else logs[0].unit)


def _generated(
    spec: Fields, path: Path | None, options: WorkloadOptions, files: InputFiles, target: Target
) -> Workload:
    spec = Fields({**spec.values, **options.parameters}, spec.file, "", spec.findings)
    seed = spec.integer("seed", 0) if options.seed is None else options.seed
    gpus = target.gpus_per_node if target.gpus else options.log.gpus_per_node or None
    workload = generate(spec, Context(seed, target.nodes, gpus, path, files))
    spec.refuse_unknown_keys(options.parameters)
    return workload
