"""The graphs that application models name or hold."""

from __future__ import annotations

import os
from pathlib import Path

from elastisim_py.features.graphs.graph import Arrival, Graph
from elastisim_py.formats.fields import Fields
from elastisim_py.formats.files import InputFiles


class Graphs:
    """Reads each graph once, however many tasks name it or, through a YAML alias, share it."""

    def __init__(self, files: InputFiles) -> None:
        self._files = files
        self._read: dict[Path | int, Graph | None] = {}

    def graph(self, fields: Fields, key: str) -> Graph | None:
        from elastisim_py.features.graphs.formats.reader import read_graph, read_graph_file

        value = fields.require(key)
        if isinstance(value, str | os.PathLike):
            path = self._files.find(os.fspath(value), Path(fields.file), fields.place(key))
            if path and path not in self._read:
                self._read[path] = read_graph_file(path, self._files)
            return self._read[path] if path else None
        if id(value) not in self._read:
            inline = fields.child(key)
            self._read[id(value)] = read_graph(inline) if inline else None
        return self._read[id(value)]

    def stream(self, fields: Fields, key: str) -> tuple[Arrival, ...]:
        if fields.get(key) in ([], ()):
            fields.refuse("the list is empty", key)
        entries = [(e.number("arrival"), self.graph(e, "graph")) for _, e in fields.children(key)]
        arrivals = (Arrival(time, graph) for time, graph in entries if graph)
        return tuple(sorted(arrivals, key=lambda arrival: arrival.time))
