"""The rows of `node_utilization`: one for each change of a node."""

from __future__ import annotations

from typing import Final, final

from elastisim_py.core.kernel import Kernel
from elastisim_py.core.nodes import JobIds, NodeObserver
from elastisim_py.formats.table_writer import TableWriter
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.platform import Platform
from elastisim_py.model.tables import NODE_UTILIZATION
from elastisim_py.model.text import number_text

_MOST_REMEMBERED: Final = 1 << 14


@final
class NodeRecorder(NodeObserver):
    """Begins, as ElastiSim does, with a row for each node in the order of their ids."""

    def __init__(self, writer: TableWriter, kernel: Kernel, platform: Platform) -> None:
        self._writer = writer
        self._kernel = kernel
        self._write = writer.lines_of(NODE_UTILIZATION)
        self._texts: dict[int, str] = {}  # of job ids, since each row of a shared node repeats them
        self.nodes_moved(NodeList.of(platform.nodes_by_id), (), ())

    def nodes_moved(self, nodes: NodeList, running: JobIds, expected: JobIds) -> None:
        if running or expected:
            state = "allocated" if running else "reserved"
            after = f",{state},{self._listed(running)},{self._listed(expected)}\n"
        else:
            after = ",free,none,none\n"
        self._write(self._writer.per_node(f"{number_text(self._kernel.now)},", nodes, after))

    def _listed(self, jobs: JobIds) -> str:
        if len(jobs) <= 1:
            return str(jobs[0]) if jobs else "none"
        if len(self._texts) > _MOST_REMEMBERED:
            self._texts.clear()
        texts: list[str] = []
        for job in jobs:
            text = self._texts.get(job)
            if text is None:
                text = self._texts[job] = str(job)
            texts.append(text)
        return ";".join(texts)
