"""Until when the running jobs are planned to hold their nodes."""

from __future__ import annotations

from typing import final

from elastisim_py.model.nodes import NO_NODES, NodeList
from elastisim_py.policies.queued_job import Hold, QueuedJob
from elastisim_py.policies.site import Site, add_to, slack


@final
class Availability:
    """A policy's plan for the running jobs. `holds` is sorted by end.

    `coming` counts the nodes that shrinking jobs are about to drop. `shared` has the holds of the
    nodes that jobs share. `revision` rises whenever nodes come free, or are held, other than as
    planned.
    """

    def __init__(self, site: Site) -> None:
        self.site = site
        self.coming = [0] * len(site.classes)
        self.holds: list[Hold] = []
        self.malleable: dict[int, QueuedJob] = {}
        self.shared: dict[int, Hold] = {}
        self.revision = 0
        self._running: dict[tuple[str, str], int] = {}  # by account, where that has a limit

    def room_under_limit(self, job: QueuedJob) -> int:
        """How many more jobs its user may run, in a partition that limits that."""
        return job.running_limit - self._running.get(job.account, 0)

    def start(self, job: QueuedJob, nodes: NodeList, now: float) -> None:
        """A job that shares may start on a node that others hold already."""
        hold = self.shared.get(nodes.first) if job.shares_node else None
        if hold is None:
            hold = Hold(self.site.count(nodes))
        else:
            self._remove(hold)
        if job.shares_node:
            self.shared[nodes.first] = hold
        if job.is_malleable:
            self.malleable[job.id] = job
        job.nodes, job.hold, job.planned_end = nodes, hold, now + job.estimate
        self._count_running(job, 1)
        hold.jobs.append(job)
        self._insert(hold)

    def end(self, job: QueuedJob, hold: Hold, now: float) -> None:
        if abs(job.planned_end - now) > slack(now):
            self.revision += 1
        if job.is_malleable:
            del self.malleable[job.id]
        if job.dropping.size:
            add_to(self.coming, self.site.count(job.dropping), -1)
        self._count_running(job, -1)
        self._remove(hold)
        job.hold = None
        if len(hold.jobs) > 1:
            hold.jobs.remove(job)
            self._insert(hold)
        elif job.shares_node:
            del self.shared[job.nodes.first]

    def grow(self, job: QueuedJob, nodes: NodeList) -> None:
        job.nodes = job.nodes.followed_by(nodes)
        job.adding = job.adding.followed_by(nodes)
        self._recount(job)

    def shrink(self, job: QueuedJob, reserved: NodeList, held: NodeList) -> None:
        """Nodes that were only `reserved` are free at once, and the `held` ones at its stop."""
        job.nodes = job.nodes.without(reserved).without(held)
        job.adding = job.adding.without(reserved)
        job.dropping = job.dropping.followed_by(held)
        if reserved.size:
            self.revision += 1
        add_to(self.coming, self.site.count(held))
        self._recount(job)

    def pass_stop(self, job: QueuedJob) -> NodeList:
        """The job has, or at this call gets, what was decided for it. Returns what it drops."""
        dropped, job.adding, job.dropping = job.dropping, NO_NODES, NO_NODES
        if dropped.size:
            add_to(self.coming, self.site.count(dropped), -1)
            self._recount(job)
            self.revision += 1
        return dropped

    def extend_overdue(self, now: float) -> None:
        """A job that outlives its estimate gets twice as long, up to its walltime."""
        due = now + slack(now)
        while self.holds and self.holds[0].end <= due:
            hold = self.holds.pop(0)
            for job in hold.jobs:
                start = job.planned_end - job.estimate
                while start + job.estimate <= due:
                    doubled = 2 * job.estimate
                    is_capped = due < start + job.limit < start + doubled
                    job.estimate = job.limit if is_capped else doubled
                job.planned_end = start + job.estimate
            self._insert(hold)
            self.revision += 1

    def _count_running(self, job: QueuedJob, change: int) -> None:
        if job.running_limit:
            self._running[job.account] = self._running.get(job.account, 0) + change

    def _recount(self, job: QueuedJob) -> None:
        assert job.hold is not None
        job.hold.counts = self.site.count(job.nodes)
        add_to(job.hold.counts, self.site.count(job.dropping))

    def _insert(self, hold: Hold) -> None:
        hold.end = 0.0
        for job in hold.jobs:
            hold.end = max(hold.end, job.planned_end)
        self.holds.insert(self._first_ending_from(hold.end), hold)

    def _remove(self, hold: Hold) -> None:
        index = self._first_ending_from(hold.end)
        while self.holds[index] is not hold:
            index += 1
        self.holds.pop(index)

    def _first_ending_from(self, time: float) -> int:
        # `bisect` with a key would make an object for each comparison.
        low, high = 0, len(self.holds)
        while low < high:
            middle = (low + high) >> 1
            if self.holds[middle].end < time:
                low = middle + 1
            else:
                high = middle
        return low
