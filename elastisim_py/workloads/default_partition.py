"""Sends the jobs that name no partition to the default one, as Slurm does at submission."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import structs

from elastisim_py.model.job import JobSpec
from elastisim_py.model.site_rules import Partition
from elastisim_py.workloads.workload import Workload


def with_default_partition(workload: Workload, partitions: Sequence[Partition]) -> Workload:
    """The workload in which each job names a partition, if one of several is the default."""
    default = next((partition.name for partition in partitions if partition.default), None)
    if default is None or len(partitions) == 1:
        return workload
    count = sum("partition" not in job.attributes for job in workload.jobs)
    if not count:
        return workload

    def submitted(job: JobSpec) -> JobSpec:
        if "partition" in job.attributes:
            return job
        return structs.replace(job, attributes=job.attributes | {"partition": default})

    note = (
        f"{count:,} job(s) name no partition of this machine, so they go to the default, "
        f"'{default}', and are rejected if it does not admit them"
    )
    jobs = list(map(submitted, workload.jobs))
    return structs.replace(workload, jobs=jobs, notes=(*workload.notes, note))
