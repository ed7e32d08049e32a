"""Until when the running jobs are planned to hold their nodes."""

from __future__ import annotations

from typing import final

from elastisim_py.core.nodes import Nodes
from elastisim_py.model.nodes import NO_NODES, NodeList
from elastisim_py.policies.estimates import Estimator
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.site import Site, add_to, slack


@final
class Availability:
    """A policy's plan for the running jobs. `running` is sorted by their planned ends.

    `coming` counts the nodes that shrinking jobs are about to drop. `revision` rises whenever nodes
    come free, or are held, other than as planned.
    """

    def __init__(self, site: Site, books: Nodes) -> None:
        self.site = site
        self.books = books
        self.coming = [0] * len(site.classes)
        self.running: list[QueuedJob] = []
        self.malleable: dict[int, QueuedJob] = {}
        self.revision = 0
        self._by_account: dict[tuple[str, str], int] = {}  # where that has a limit

    def room_under_limit(self, job: QueuedJob) -> int:
        """How many more jobs its user may run, in a partition that limits that."""
        return job.running_limit - self._by_account.get(job.account, 0)

    def start(self, job: QueuedJob, nodes: NodeList, planned_end: float) -> None:
        if job.is_malleable:
            self.malleable[job.id] = job
        job.nodes, job.planned_end = nodes, planned_end
        job.counts = self.site.count(self.books.in_service(nodes))
        job.is_running = True
        self._count_running(job, 1)
        self._insert(job)

    def end(self, job: QueuedJob, now: float) -> None:
        if abs(job.planned_end - now) > slack(now):
            self.revision += 1
        if job.is_malleable:
            del self.malleable[job.id]
        if job.dropping.size:
            add_to(self.coming, self.site.count(job.dropping), -1)
        self._count_running(job, -1)
        index = self.first_ending_from(job.planned_end)
        while self.running[index] is not job:
            index += 1
        self.running.pop(index)
        job.is_running = job.is_leaving = False
        job.nodes = job.adding = job.dropping = NO_NODES

    def stretch(self, job: QueuedJob, factor: float, now: float) -> None:
        """The rest of the job takes so many times as long."""
        if factor != 1:
            self.running.remove(job)
            job.planned_end = now + (job.planned_end - now) * factor
            self._insert(job)
            self.revision += 1

    def follow_health(self) -> None:
        """Nodes that drain will not be free when their jobs end."""
        self.revision += 1
        for job in self.running:
            self._recount(job)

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

    def extend_overdue(self, now: float, estimator: Estimator) -> None:
        """A job that outlives its estimate gets a longer one, up to its walltime."""
        due = now + slack(now)
        while self.running and self.running[0].planned_end <= due:
            job = self.running.pop(0)
            start = job.planned_end - job.estimate
            while start + job.estimate <= due:
                longer = estimator.lengthened(job)
                is_capped = due < start + job.limit < start + longer
                job.estimate = job.limit if is_capped else longer
            job.planned_end = start + job.estimate
            self._insert(job)
            self.revision += 1

    def first_ending_from(self, time: float) -> int:
        """An index into `running`."""
        # `bisect` with a key would make an object for each comparison.
        low, high = 0, len(self.running)
        while low < high:
            middle = (low + high) >> 1
            if self.running[middle].planned_end < time:
                low = middle + 1
            else:
                high = middle
        return low

    def _count_running(self, job: QueuedJob, change: int) -> None:
        if job.running_limit:
            self._by_account[job.account] = self._by_account.get(job.account, 0) + change

    def _recount(self, job: QueuedJob) -> None:
        job.counts = self.site.count(self.books.in_service(job.nodes))
        add_to(job.counts, self.site.count(self.books.in_service(job.dropping)))

    def _insert(self, job: QueuedJob) -> None:
        self.running.insert(self.first_ending_from(job.planned_end), job)
