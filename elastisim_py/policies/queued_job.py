"""A job as a policy plans with it, and whether the site admits it at all."""

from __future__ import annotations

import math
from typing import Any, Final, final

from elastisim_py.core.job import Job
from elastisim_py.model.inventory import Need
from elastisim_py.model.job import ADAPTIVE, MALLEABLE
from elastisim_py.model.nodes import NO_NODES, Share
from elastisim_py.model.request import Request
from elastisim_py.model.text import finite_number
from elastisim_py.policies.site import Classes, Counts, Partition, Site

NO_SHARES: Final[dict[int, Share]] = {}  # one object for all; nothing is put into it


class NotAdmittedError(Exception):
    """The message is the reason that the results keep."""


@final
class QueuedJob:
    """What a policy has worked out for a job, from its submission to its end.

    `least`, `preferred` and `most` are the job's sizes within its partition's limits. While it
    runs, `nodes` is what it has after its next stop. Of those, `adding` are only reserved so far;
    `dropping` it still holds until then. Making one may raise `NotAdmittedError`.

    Where nodes are shared, it has a `request` and a `need`, and while it runs its `shares` by node.
    """

    def __init__(
        self, job: Job, request: Request | None, site: Site, default_walltime: float
    ) -> None:
        spec = job.spec
        self.job = job
        self.id = job.id
        self.attributes: dict[str, str] = spec.attributes
        self.user = self.attributes.get("user", "")
        self.is_malleable = spec.type is MALLEABLE or spec.type is ADAPTIVE
        self.walltime: float = spec.walltime
        self.stated_least: int = spec.num_nodes_min
        self.stated_most: int = spec.num_nodes_max
        self.least, self.most = self.stated_least, self.stated_most
        self.gpus = 0
        self.request = request
        self.need: Need | None = None
        self.classes: Classes = ()
        self.partition = self._choose_partition(site)
        stated_size: int = spec.num_nodes_pref
        self.has_preference = stated_size > 0
        self.preferred = (self.least + self.most) // 2
        if self.has_preference:
            self.preferred = max(self.least, min(stated_size, self.most))

        self.limit = self.walltime + site.grace_period if self.walltime > 0 else math.inf
        stated_time = min(_stated_estimate(self.attributes), self.limit)
        if stated_time == math.inf:
            stated_time = self.partition.default_walltime or math.inf
        self.has_estimate = stated_time < math.inf
        self.estimate = stated_time if self.has_estimate else default_walltime
        self.corrections = 0  # of that estimate

        self.wait_reason = "", ""
        self.eligible_time = job.eligible_time  # or when its last dependency was met
        self.key: Any = None  # its place in the queue, while it is there
        self.start_least, self.start_most = self.least, self.most
        self.shape = -1  # the same for all jobs that fit in the same places

        self.is_running = False
        self.counts: Counts = []  # of the nodes that it holds or has reserved
        self.shares: dict[int, Share] = NO_SHARES
        self.planned_end = 0.0
        self.nodes = NO_NODES
        self.adding = NO_NODES
        self.dropping = NO_NODES
        self.charged = 0.0  # the nodes that count as its user's usage

        self.rank = 0.0  # a higher one pre-empts it
        self.is_leaving = False  # it has been given notice
        self.is_suspended = False  # then it still has its `nodes` and `shares`
        self.time_left = 0.0  # of its estimate, while it is suspended
        self.service = 0.0  # as of `service_since`
        self.service_since = 0.0
        self.service_rate = 0.0
        self.demoted_at = math.inf

        self.boot_delay = 0.0  # while it is tried on nodes that must boot first
        self.booted_at = 0.0  # when those that it last waited for were to be on
        self.draws: list[tuple[float, float]] | None = None  # remembered by `Draws.of`
        self.ignores_later_caps = False  # none of them is high enough for all of its run
        self.not_before = -1.0  # its best start, once that is known
        self.delay = 0.0  # by shifting, so far

    def count_service(self, time: float) -> None:
        """What the job holds has changed at that time. It counts GPUs, or without any its nodes."""
        self.service += self.service_rate * max(0.0, time - self.service_since)
        self.service_since, self.service_rate = time, 0.0
        if self.is_running:
            gpus = math.fsum([share.gpus for share in self.shares.values()])
            self.service_rate = gpus or float(self.size * max(1, self.gpus))

    def stated_priority(self) -> float:
        text = self.attributes.get("priority", "0")
        priority = finite_number(text)
        if priority is None:
            raise NotAdmittedError(f"its attribute 'priority' is {text!r}, not a number")
        return priority

    @property
    def size(self) -> int:
        return self.nodes.size

    @property
    def width(self) -> int:
        """The nodes that it asks for: its preferred size, or without one its least."""
        return self.preferred if self.has_preference else self.least

    @property
    def tasks(self) -> int:
        """0 unless it asks for totals."""
        return 0 if self.need is None else self.need.tasks

    @property
    def running_limit(self) -> int:
        """How many jobs its user may run in its partition. 0 is any, as for a job without one."""
        return self.partition.max_running_jobs_per_user if self.user else 0

    @property
    def account(self) -> tuple[str, str]:
        """What the number of running jobs is limited by."""
        return self.partition.name, self.user

    def _choose_partition(self, site: Site) -> Partition:
        name = self.attributes.get("partition") if site.has_partitions else None
        reasons = []
        for partition in site.partitions:
            if name is None or name == partition.name:
                reason = self._fit_into(partition, site)
                if not reason:
                    return partition
                reasons.append(f"{partition.name or 'the machine'}: {reason}")
        raise NotAdmittedError("; ".join(reasons) or f"there is no partition '{name}'")

    def _fit_into(self, partition: Partition, site: Site) -> str:
        """Narrows the sizes to the partition's, or returns why the job does not fit."""
        walltime = self.walltime or partition.default_walltime
        if partition.max_walltime and not 0 < walltime <= partition.max_walltime:
            asked = f"asks for {walltime:g} s" if walltime else "has no walltime"
            return f"it {asked}, and the limit is {partition.max_walltime:g} s"
        if self.least > partition.max_nodes > 0:
            return f"it needs {self.least} nodes, and the limit is {partition.max_nodes}"
        if self.most < partition.min_nodes:
            return f"it takes at most {self.most} node(s), and the minimum is {partition.min_nodes}"
        least = max(self.least, partition.min_nodes)
        fewest_gpus: int = self.job.spec.num_gpus_per_node_min
        for offer in site.offers(partition, self.job.spec.num_gpus_per_node_max, self.request):
            most = min(self.most, min(offer.size, partition.max_nodes or self.most))
            if offer.gpus >= fewest_gpus and most >= max(least, offer.fewest):
                self.gpus, self.classes, self.need = offer.gpus, offer.classes, offer.need
                self.least, self.most = max(least, offer.fewest), most
                if offer.need is not None and site.inventory is not None:
                    return offer.need.lack_in_cluster(site.inventory.cluster)
                return ""
        request: Request | None = self.job.spec.resources
        if request is not None:
            nodes = "nodes" if request.tasks else f"{least} node(s)"
            return f"it needs {nodes} with {request.text()}, and there are too few"
        equipped = f" with {fewest_gpus} GPU(s)" if fewest_gpus else ""
        return f"it needs {least} node(s){equipped}, and there are fewer"


def _stated_estimate(attributes: dict[str, str]) -> float:
    text = attributes.get("estimate")
    if text is None:
        return math.inf
    try:
        estimate = float(text)
    except ValueError:
        estimate = math.nan
    if not estimate >= 0:
        raise NotAdmittedError(f"its attribute 'estimate' is {text!r}, not a number of seconds")
    return estimate or math.inf
