"""Graph files in projects: as the whole workload, and as inputs to be copied along."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from elastisim_py.features.graphs.formats import graph_job, is_graph
from elastisim_py.formats.files import InputFiles
from elastisim_py.model.errors import InputError
from elastisim_py.workloads.generators import Context
from elastisim_py.workloads.target import Target
from elastisim_py.workloads.workload import Workload


def open_graph(path: Path, text: str, files: InputFiles) -> Callable[[Target], Workload] | None:
    """A graph given as the jobs runs as one job on the whole machine. None for any other file."""
    if not is_graph(path, text):
        return None

    def build(target: Target) -> Workload:
        if not target.nodes:
            raise InputError(f"{path}: a graph needs --nodes or --platform")
        context = Context(0, target.nodes, target.gpus_per_node, path, files)
        return context.workload_of([graph_job(path, target.nodes)])

    return build


def copy_graphs(value: Any, inputs: Mapping[str, str], folder: Path) -> Any:
    """Copies the graph files that a model names into a project, and returns the changed model."""
    if isinstance(value, list | tuple):
        return [copy_graphs(item, inputs, folder) for item in value]
    if not isinstance(value, Mapping) or "vertices" in value:
        return value
    copy = {key: copy_graphs(item, inputs, folder) for key, item in value.items()}
    if isinstance(named := value.get("graph"), str | os.PathLike):
        tail = [part for part in Path(named).parts if part != ".."]
        alike = [
            path
            for path in map(Path, inputs)
            if path.name.removesuffix(".gz") == tail[-1].removesuffix(".gz")
        ]
        source = max(alike, key=lambda path: list(path.parts[-len(tail) :]) == tail)
        copy["graph"] = f"{inputs[str(source)][:8]}_{source.name}"
        shutil.copyfile(source, folder / copy["graph"])
    return copy
