"""A list of jobs, with what is known of where it came from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec import Struct, field, structs

from elastisim_py.model.job import JobSpec

if TYPE_CHECKING:
    from pandas import DataFrame


class Workload(Struct, frozen=True):
    """Jobs that `simulate` can run, and that each transformation turns into new ones.

    `nodes` and `gpus_per_node` describe the machine that the jobs were meant for, if it is known.
    For jobs that share nodes, so does `per_node`, with the resources of its mean node.
    `origin` is what `summary.json` keeps under `workload`; `notes` are for the user.
    """

    jobs: list[JobSpec]
    source: str
    nodes: int | None = None
    gpus_per_node: int = 0
    origin: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    per_node: dict[str, float] = field(default_factory=dict)

    @property
    def asks_for_resources(self) -> bool:
        """Whether any job has the key `resources`."""
        return any(job.resources is not None for job in self.jobs)

    def table(self) -> DataFrame:
        """A row for each job, with its arguments and attributes as text."""
        import pandas as pd

        from elastisim_py.formats.jobs import job_entry

        entries = ({**job.attributes, **job.arguments, **job_entry(job)} for job in self.jobs)
        return pd.DataFrame(entries).drop(columns=["arguments", "attributes"], errors="ignore")

    def __repr__(self) -> str:
        return f"<Workload of {len(self.jobs)} jobs from {self.source}>"


def transformed(
    workload: Workload, jobs: list[JobSpec], step: dict[str, Any], *notes: str, **origin: Any
) -> Workload:
    """A workload of other jobs, which records the `step` that made them."""
    steps = [*workload.origin.get("transformations", ()), step]
    return structs.replace(
        workload,
        jobs=jobs,
        origin=workload.origin | origin | {"transformations": steps},
        notes=(*workload.notes, *notes),
    )
