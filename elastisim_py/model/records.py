"""What a run produces, and the sink that the engine hands it to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from elastisim_py.model.job import JobType
from elastisim_py.model.platform import NodeState
from elastisim_py.model.tables import Cell, Table


class Usage(Struct, gc=False):
    """What a job has held. `resize_time` is the time in `on_reconfiguration` and `on_expansion`."""

    first_nodes: int = 0
    first_gpus_per_node: int = 0
    node_seconds: float = 0.0
    gpu_seconds: float = 0.0
    resize_time: float = 0.0


class JobResult(Struct, frozen=True, gc=False):
    """`start_time` is None for a job that never started. `reason` is why it was rejected."""

    id: int
    type: JobType
    submit_time: float
    start_time: float | None
    end_time: float
    status: str
    reason: str
    usage: Usage


class Occupancy(NamedTuple):
    """The jobs that run on a node, and those whose next reconfiguration includes it."""

    running: tuple[int, ...] = ()
    expected: tuple[int, ...] = ()

    @property
    def state(self) -> NodeState:
        if self.running:
            return NodeState.ALLOCATED
        return NodeState.RESERVED if self.expected else NodeState.FREE


class Sample(NamedTuple):
    """Utilizations at one time. `cpu` and `gpu` are by node id; the PFS loads are in bytes/s."""

    time: float
    cpu: list[float]
    gpu: list[float]
    network: float
    pfs_read: float
    pfs_write: float
    pfs_read_share: float
    pfs_write_share: float


class Sink(Protocol):
    """Each kind of record arrives in the order of time."""

    def job_ended(self, result: JobResult) -> None: ...
    def job_resized(self, time: float, job: int, before: int, after: int) -> None: ...
    def nodes_changed(self, time: float, nodes: Sequence[int], occupancy: Occupancy) -> None: ...
    def add_row(self, table: Table, *cells: Cell) -> None: ...
    def sampled(self, sample: Sample) -> None: ...
    def task_ended(
        self, time: float, job: int, nodes: Sequence[int], task: str, duration: float
    ) -> None: ...


class Totals(Struct):
    """Counters that the engine keeps up to date, so that a run that fails has them too."""

    simulated_time: float = 0.0
    busy_node_seconds: float = 0.0
    invocations: int = 0
    reconfigurations: int = 0
    timers: int = 0
    folded_task_runs: int = 0
    unfolded_task_runs: dict[str, int] = {}
    fold_breaks: dict[str, int] = {}
    task_metrics: dict[str, float | None] = {}  # the figures that a task type adds
