"""The tables on interruptions, checkpoints, and nodes that are out of service."""

from __future__ import annotations

from collections.abc import Callable
from typing import final

from elastisim_py.core.events import Ended, Interrupted, JobEvent, Observer, Started
from elastisim_py.core.job import Job
from elastisim_py.core.kernel import Kernel
from elastisim_py.core.nodes import NodeObserver
from elastisim_py.core.simulation import Simulation
from elastisim_py.formats.table_writer import TableWriter
from elastisim_py.model.platform import Health, Platform
from elastisim_py.model.tables import INTERRUPTIONS, JOB_PROGRESS, NODE_OUTAGES, Cell, Table


@final
class _Interruption:
    """One that is under way. `failures` are the job's, at its start."""

    def __init__(self, job: Job, start: float, cause: str, kept: str) -> None:
        self.attempt = job.attempts
        self.failures = job.failures
        self.start = start
        self.cause = cause
        self.kept = kept


@final
class InterruptionRecorder(Observer):
    """Writes `interruptions`, `job_progress` and `node_outages`.

    `kept_by` says what a suspended job keeps, in a run with `resources`. `used` names the tables
    that have something to say.
    """

    def __init__(
        self,
        writer: TableWriter,
        simulation: Simulation,
        platform: Platform,
        kept_by: Callable[[Job], str] | None,
    ) -> None:
        self.used: set[str] = {NODE_OUTAGES.name} if simulation.outages.has_any else set()
        self._writer = writer
        self._kernel = simulation.kernel
        self._kept_by = kept_by
        self._under_way: dict[int, _Interruption] = {}
        self._outages = _OutageRecorder(self, simulation.kernel, platform)
        simulation.state.nodes.observers.append(self._outages)

    def observe(self, event: JobEvent) -> None:
        job = event.job
        if isinstance(event, Interrupted):
            self._begin(event)
        elif job.progress is not None and isinstance(event, Started | Ended):
            self._end(job.id, self._kernel.now)
            if isinstance(event, Ended):
                self._add_progress(job)

    def close(self) -> dict[str, object]:
        for job in sorted(self._under_way):
            self._end(job, None)
        self._outages.close()
        return {"node_failures": self._outages.failures}

    def add_row(self, table: Table, *cells: Cell) -> None:
        self.used.add(table.name)
        self._writer.add_row(table, *cells)

    def _begin(self, event: Interrupted) -> None:
        job, now = event.job, self._kernel.now
        if event.left is not None:
            cause = event.left.outcome
        else:  # it was suspended, and now goes back to the queue
            has_failed = job.failures > self._under_way[job.id].failures
            cause = "node_failure" if has_failed else "requeued"
            self._end(job.id, now)
        kept = self._kept_by(job) if job.is_suspended and self._kept_by is not None else ""
        self._under_way[job.id] = _Interruption(job, now, cause, kept)

    def _end(self, job: int, end: float | None) -> None:
        over = self._under_way.pop(job, None)
        if over is not None:
            self.add_row(INTERRUPTIONS, job, over.attempt, over.start, end, over.cause, over.kept)

    def _add_progress(self, job: Job) -> None:
        progress = job.progress
        assert progress is not None
        counts = job.preemptions, job.failures, progress.checkpoints
        costs = progress.lost_work, progress.checkpoint_time, progress.restart_time
        self.add_row(JOB_PROGRESS, job.id, job.run_time, *counts, *costs)


@final
class _OutageRecorder(NodeObserver):
    """`failures` counts the times that a node went down."""

    def __init__(self, tables: InterruptionRecorder, kernel: Kernel, platform: Platform) -> None:
        self.failures = 0
        self._tables = tables
        self._kernel = kernel
        self._platform = platform
        self._under_way: dict[int, tuple[float, Health]] = {}

    def health_changed(self, node: int, health: Health) -> None:
        if node in self._under_way:
            self._end(node, self._kernel.now)
        if health is not Health.UP:
            self._under_way[node] = self._kernel.now, health
        if health is Health.DOWN:
            self.failures += 1

    def close(self) -> None:
        for node in sorted(self._under_way):
            self._end(node, None)

    def _end(self, node: int, end: float | None) -> None:
        start, health = self._under_way.pop(node)
        self._tables.add_row(
            NODE_OUTAGES, self._platform.nodes[node].name, start, end, health.value
        )
