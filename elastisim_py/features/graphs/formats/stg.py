"""The Standard Task Graph Set's format. A unit of time is a second.

After the number of tasks, each row is a task's number, its time, and how many predecessors it has.
They follow in that row; or, in files with communication costs, each with its cost in a row of its
own. Two more tasks than the count, without work, open and close the graph.
"""

from __future__ import annotations

from collections.abc import Iterator

from elastisim_py.features.graphs.formats.amounts import amount
from elastisim_py.features.graphs.graph import Graph, GraphError, Vertex, dag
from elastisim_py.formats.fields import shown
from elastisim_py.formats.findings import UnreadableError


def read_stg(text: str) -> Graph:
    lines = (line.partition("#")[0].split() for line in text.splitlines())
    rows = ((number, words) for number, words in enumerate(lines, 1) if words)
    line, words = next(rows, (1, []))
    if len(words) != 1 or not _is_count(words[0]):
        raise UnreadableError(f"expected the number of tasks, found {_quoted(words)}", line, 1)
    count, vertices = int(words[0]), []
    for line, words in rows:
        try:
            vertices.append(_task(words, rows))
        except GraphError as error:
            raise UnreadableError(str(error), line, 1) from None
    has_dummies = bool(vertices) and vertices[0] == Vertex("0", 0.0, {})
    if len(vertices) != count + 2 and (has_dummies or len(vertices) != count):
        raise GraphError(
            f"it announces {count} tasks and two dummies, but has {len(vertices)} rows"
        )
    return dag(vertices)


def _task(words: list[str], rows: Iterator[tuple[int, list[str]]]) -> Vertex:
    if len(words) < 3 or not _is_count(words[2]):
        raise GraphError(
            f"expected a task, its time and its number of predecessors, found {_quoted(words)}"
        )
    name, count, listed = _name(words[0]), int(words[2]), words[3:]
    work = amount(words[1], "work", name)
    if len(listed) == count:
        return Vertex(name, work, dict.fromkeys(map(_name, listed), 0.0))
    pairs = [] if listed else [pair for _, (_, pair) in zip(range(count), rows, strict=False)]
    if len(pairs) < count or any(len(pair) != 2 for pair in pairs):
        raise GraphError(f"task {name} announces {count} predecessors, but lists {len(listed)}")
    return Vertex(name, work, {_name(p): amount(cost, "bytes", name) for p, cost in pairs})


def _is_count(word: str) -> bool:
    return word.isdecimal() and len(word) < 20


def _name(word: str) -> str:
    return word.lstrip("0") or "0"


def _quoted(words: list[str]) -> str:
    return shown(" ".join(words))
