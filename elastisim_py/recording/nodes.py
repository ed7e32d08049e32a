"""The rows of `node_utilization`: one for each change of a node."""

from __future__ import annotations

from typing import final

from elastisim_py.core.kernel import Kernel
from elastisim_py.core.nodes import JobIds, NodeObserver
from elastisim_py.formats.table_writer import TableWriter
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.platform import Platform
from elastisim_py.model.tables import NODE_UTILIZATION
from elastisim_py.model.text import number_text


@final
class NodeRecorder(NodeObserver):
    """Begins, as ElastiSim does, with a row for each node in the order of their ids."""

    def __init__(self, writer: TableWriter, kernel: Kernel, platform: Platform) -> None:
        self._writer = writer
        self._kernel = kernel
        self._write = writer.lines_of(NODE_UTILIZATION)
        self.nodes_moved(NodeList.of(platform.nodes_by_id), (), ())

    def nodes_moved(self, nodes: NodeList, running: JobIds, expected: JobIds) -> None:
        if running or expected:
            state = "allocated" if running else "reserved"
            after = f",{state},{_listed(running)},{_listed(expected)}\n"
        else:
            after = ",free,none,none\n"
        self._write(self._writer.per_node(f"{number_text(self._kernel.now)},", nodes, after))


def _listed(jobs: JobIds) -> str:
    if len(jobs) == 1:
        return str(jobs[0])
    return ";".join([str(job) for job in jobs]) or "none"
