"""What a run produces beside its jobs, and the sink that takes it."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from elastisim_py.model.nodes import NodeList
from elastisim_py.model.tables import Cell, Table


class Sample(NamedTuple):
    """Utilizations at one time. `cpu` and `gpu` are by node; the PFS loads are in bytes/s."""

    time: float
    cpu: list[float]
    gpu: list[float]
    network: float
    pfs_read: float
    pfs_write: float
    pfs_read_share: float
    pfs_write_share: float


class Sink(Protocol):
    """Where the rows of tables go. Each kind arrives in the order of time."""

    def add_row(self, table: Table, *cells: Cell) -> None: ...
    def sampled(self, sample: Sample) -> None: ...
    def task_ended(
        self, time: float, job: int, nodes: NodeList, task: str, duration: float
    ) -> None: ...
