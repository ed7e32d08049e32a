"""What to call runs and logs where they stand side by side."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path, PurePath

from elastisim_py.analysis.job_table import JobTable
from elastisim_py.analysis.pages.quantities import counted
from elastisim_py.model.scheduler_names import split_script


def distinct_labels(tables: Sequence[tuple[Path, JobTable]]) -> list[str]:
    """The fewest last parts of the paths that tell them apart."""
    paths = [path.absolute().parts for path, _ in tables]
    labels = [table.label for _, table in tables]
    for depth in range(2, max(map(len, paths), default=0) + 1):
        if len(set(labels)) < len(set(paths)):
            labels = [str(Path(*parts[-depth:])) for parts in paths]
    return [
        f"{label} ({index + 1})" if labels.count(label) > 1 else label
        for index, label in enumerate(labels)
    ]


def unit_noun(table: JobTable) -> str:
    """What its sizes count: "node", "core" or "GPU"."""
    return table.unit.replace("gpu", "GPU")


def setup_of(table: JobTable) -> str:
    """Its scheduler and machine, as far as they are known: "easy on 100 cores"."""
    if table.results is None:
        text = "a real log"
    elif scheduler := table.results.summary.get("scheduler"):
        text = str(scheduler)
        if script := split_script(text):
            text = f"{PurePath(script[0]).name}:{script[1]}".removesuffix(":")
    else:
        text = "a run of ElastiSim"
    if table.capacity:
        text += f" on {counted(table.capacity, unit_noun(table))}"
    if table.gpus and table.unit != "gpu":
        text += f" with {counted(table.gpus, 'GPU')}"
    return text
