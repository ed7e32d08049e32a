"""A job as a policy plans with it, and whether the site admits it at all."""

from __future__ import annotations

import math
from typing import Any

from elastisim_py.scheduling import Job, JobState, JobType
from elastisim_py.scheduling.policies.site import Partition, Site

_MALLEABLE = (JobType.MALLEABLE, JobType.ADAPTIVE)


class NotAdmittedError(Exception):
    """The message is the reason that the results keep."""


class Entry:
    """`least`, `preferred` and `most` are the job's sizes within its partition's limits.

    While it runs, `nodes` is what it has after its next stop. Of those, `adding` are only reserved
    so far; `dropping` it still holds until then.
    """

    def __init__(self, job: Job, site: Site, default_walltime: float) -> None:
        self.job = job
        self.id = job.identifier
        self.user = job.attributes.get("user", "")
        self.is_malleable = job.type in _MALLEABLE
        self.partition = self._choose_partition(site)
        self.account = self.partition.name, self.user  # what running jobs are limited by
        self.preferred = (self.least + self.most) // 2
        if job.num_nodes_pref:
            self.preferred = max(self.least, min(job.num_nodes_pref, self.most))
        grace = site.settings.get("job_kill_grace_period", 0.0)
        self.limit: float = job.walltime + grace if job.walltime > 0 else math.inf
        stated = min(_stated_estimate(job), self.limit)
        if stated == math.inf:
            stated = self.partition.default_walltime or math.inf
        self.has_estimate = stated < math.inf
        self.estimate = stated if self.has_estimate else default_walltime

        self.key: Any = None
        self.start_least, self.start_most = self.least, self.most
        self.shares_node = False
        self.nodes: list[int] = []
        self.adding: set[int] = set()
        self.dropping: list[int] = []
        self.replanned_at = -1  # the job's progress, if it was resized during a reconfiguration

    @property
    def has_decision_pending(self) -> bool:
        """The state alone cannot tell one reconfiguration from the next, but the progress can."""
        job = self.job
        if job.state is JobState.IN_RECONFIGURATION:
            return job.completed_phases == self.replanned_at
        return job.state is JobState.PENDING_RECONFIGURATION

    @property
    def size(self) -> int:
        return len(self.nodes)

    def _choose_partition(self, site: Site) -> Partition:
        name = self.job.attributes.get("partition") if site.has_partitions else None
        candidates = [partition for partition in site.partitions if name in (None, partition.name)]
        reasons = [] if candidates else [f"there is no partition '{name}'"]
        for partition in candidates:
            if not (reason := self._fit_into(partition, site)):
                return partition
            reasons.append(f"{partition.name or 'the machine'}: {reason}")
        raise NotAdmittedError("; ".join(reasons))

    def _fit_into(self, partition: Partition, site: Site) -> str:
        """Sets the sizes, or returns why the job does not fit."""
        job = self.job
        least, most = (
            job.num_nodes or job.num_nodes_min or 1,
            job.num_nodes or job.num_nodes_max or 1,
        )
        walltime = job.walltime or partition.default_walltime
        if partition.max_walltime and not 0 < walltime <= partition.max_walltime:
            asked = f"asks for {walltime:g} s" if walltime else "has no walltime"
            return f"it {asked}, and the limit is {partition.max_walltime:g} s"
        if least > (partition.max_nodes or least):
            return f"it needs {least} nodes, and the limit is {partition.max_nodes}"
        if most < partition.min_nodes:
            return f"it takes at most {most} node(s), and the minimum is {partition.min_nodes}"
        self.least = max(least, partition.min_nodes)
        fewest_gpus = job.num_gpus_per_node or job.num_gpus_per_node_min or 0
        most_gpus = job.num_gpus_per_node or job.num_gpus_per_node_max or 0
        levels = {min(site.classes[number].gpus, most_gpus) for number in partition.classes}
        for self.gpus in sorted(levels, reverse=True):
            self.classes = tuple(c for c in partition.classes if site.classes[c].gpus >= self.gpus)
            available = site.size(self.classes)
            if self.gpus >= fewest_gpus and available >= self.least:
                self.most = min(most, partition.max_nodes or most, available)
                return ""
        equipped = f" with {fewest_gpus} GPU(s)" if fewest_gpus else ""
        return f"it needs {self.least} node(s){equipped}, and there are fewer"


def _stated_estimate(job: Job) -> float:
    text = job.attributes.get("estimate", "inf")
    try:
        if (estimate := float(text)) >= 0:
            return estimate or math.inf
    except ValueError:
        pass
    raise NotAdmittedError(f"its attribute 'estimate' is {text!r}, not a number of seconds")
