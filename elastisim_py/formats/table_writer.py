"""Writes a run's tables as CSV."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import final

from elastisim_py.formats.tables import TABLES, any_cell, text_cell
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.platform import Platform
from elastisim_py.model.records import Sample
from elastisim_py.model.tables import (
    CPU_UTILIZATION,
    GPU_UTILIZATION,
    NETWORK_ACTIVITY,
    PFS_UTILIZATION,
    TASK_TIMES,
    Cell,
    Table,
)
from elastisim_py.model.text import number_text

Write = Callable[[str], object]


@final
class TableWriter:
    """A `model.records.Sink`. `files` has the `write` of each table that this run has.

    It has those of the `optional` columns that are named.
    """

    def __init__(
        self, files: Mapping[str, Write], platform: Platform, optional: Collection[str] = ()
    ) -> None:
        self._files = dict(files)
        self._platform = platform
        self._names = [text_cell(node.name) for node in platform.nodes]
        for name, write in files.items():
            columns = list(TABLES[name].columns)
            columns += [column for column in TABLES[name].optional if column in optional]
            if TABLES[name].per_node:
                columns += [self._names[node] for node in platform.nodes_by_id]
            write(",".join(columns) + "\n")

    def lines_of(self, table: Table) -> Write:
        """For the few tables that are worth making whole lines for."""
        return self._files[table.name]

    def add_row(self, table: Table, *cells: Cell) -> None:
        self._files[table.name](",".join([any_cell(cell) for cell in cells]) + "\n")

    def per_node(self, before: str, nodes: NodeList, after: str) -> str:
        """Lines that differ only in the node, made with one join: there can be millions."""
        names: list[str] = []
        for start, stop in nodes.spans:
            if stop - start == 1:
                names.append(self._names[start])
            else:
                names += self._names[start:stop]
        return f"{before}{(after + before).join(names)}{after}"

    def task_ended(
        self, time: float, job: int, nodes: NodeList, task: str, duration: float
    ) -> None:
        after = f",{text_cell(task)},{number_text(duration)}\n"
        self._files[TASK_TIMES.name](self.per_node(f"{number_text(time)},{job},", nodes, after))

    def sampled(self, sample: Sample) -> None:
        for table, values in ((CPU_UTILIZATION, sample.cpu), (GPU_UTILIZATION, sample.gpu)):
            cells = {value: number_text(value) for value in set(values)}
            row = ",".join([cells[values[node]] for node in self._platform.nodes_by_id])
            self._files[table.name](f"{number_text(sample.time)},{row}\n")
        self.add_row(NETWORK_ACTIVITY, sample.time, sample.network)
        shares = sample.pfs_read_share, sample.pfs_write_share
        self.add_row(PFS_UTILIZATION, sample.time, sample.pfs_read, sample.pfs_write, *shares)
