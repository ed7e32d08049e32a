"""Workloads drawn by seed from a spec. A generator is a module with `generate(spec, context)`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import structs

from elastisim_py.formats.fields import Fields, is_list
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.jobs import read_jobs
from elastisim_py.model.features import features
from elastisim_py.workloads.workload import Workload

FORMAT_VERSION = 1
_GENERATORS = {"batch": f"{__name__}.batch"} | {
    name: feature.package + module
    for feature in features()
    for name, module in feature.generators.items()
}


class Context(NamedTuple):
    """`nodes` and `gpus_per_node` are the machine's, if one was named. `path` is the spec's."""

    seed: int
    nodes: int | None
    gpus_per_node: int | None
    path: Path | None
    files: InputFiles

    @property
    def source(self) -> str:
        return str(self.path or "the spec")

    def workload_of(
        self, entries: Iterable[Mapping[str, Any]], nodes: int | None = None, gpus_per_node: int = 0
    ) -> Workload:
        """Of jobs as they stand in a jobs file. Files that they name are sought beside the spec."""
        document = Fields({"jobs": list(entries)}, self.source, "", self.files.findings)
        jobs = read_jobs(document, self.path, self.files)
        return Workload(jobs, self.source, nodes or self.nodes, gpus_per_node)


def is_spec(document: Mapping[str, Any]) -> bool:
    """In a jobs file, `jobs` is a list; in a spec it is a count."""
    jobs = document.get("jobs")
    is_named = "generator" in document or "preset" in document
    return not is_list(jobs) and (is_named or str(jobs).replace("_", "").isdigit())


def generate(spec: Fields, context: Context) -> Workload:
    """Raises `InputError`. The spec's own `seed` must be in `context` already."""
    spec.require_version(FORMAT_VERSION)
    spec.allow("seed")
    name = spec.choice("generator", {name: name for name in _GENERATORS}, required=False) or "batch"
    spec.findings.raise_errors()
    workload: Workload = import_module(_GENERATORS[name]).generate(spec, context)
    spec.findings.raise_errors()
    origin = {"source": context.source, "format": f"{name} generator", "seed": context.seed}
    return structs.replace(workload, origin=origin | workload.origin)
