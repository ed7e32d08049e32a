"""Graphviz's DOT, in SimGrid's units: `size` is flops on a vertex, and bytes on an edge."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

from elastisim_py.features.graphs.formats.amounts import amount
from elastisim_py.features.graphs.graph import Graph, GraphError, Vertex, dag
from elastisim_py.formats.fields import as_number, shown
from elastisim_py.formats.findings import UnreadableError

MAX_NESTING = 32

_TOKEN = re.compile(
    r"""(?:\s|//[^\r\n]*|\#[^\r\n]*|/\*.*?\*/)*+
    (?: "(?P<quoted>(?:[^"\\]|\\.)*+)"
      | (?P<html><(?:[^<>]|<[^<>]*>)*+>)
      | (?P<word>-?[\d.]+[eE][-+]\d+|-?[\w.]+)(?P<hyphen>-[\w.])?
      | (?P<mark>->|--|.|\Z) )""",
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = {"strict", "digraph", "graph", "subgraph", "node", "edge"}
_NAME = "a name"
_END = "the end of the file"


class _Token(NamedTuple):
    """`kind` is `_NAME`, `_END`, a keyword or a mark."""

    kind: str
    text: str
    offset: int


def read_dot(text: str) -> Graph:
    return _Parser(text).graph()


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        group = match.lastgroup or ""
        word, offset = match[group], match.start(group)
        if group == "hyphen":  # Graphviz would make two vertices of task-1
            raise _fault(text, "a name with a '-' needs quotes", offset)
        if group == "mark":
            yield _Token(word or _END, word, offset)
        elif group == "word" and word.lower() in _KEYWORDS:
            yield _Token(word.lower(), word, offset)
        else:
            yield _Token(_NAME, word.replace('\\"', '"'), offset)


def _fault(text: str, cause: str, offset: int) -> UnreadableError:
    before = text[:offset]
    return UnreadableError(cause, before.count("\n") + 1, offset - before.rfind("\n"))


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = _tokens(text)
        self._next = next(self._tokens)
        self._work: dict[str, float] = {}
        self._parents: dict[str, dict[str, float]] = {}
        self._is_strict = False

    def graph(self) -> Graph:
        self._is_strict = self._skip("strict")
        self._take("digraph")
        self._skip(_NAME)
        try:
            self._block({"node": "", "edge": ""}, depth=0)
        except GraphError as error:
            raise _fault(self._text, str(error), self._taken.offset) from None
        self._take(_END)
        vertices = [Vertex(name, work, self._parents[name]) for name, work in self._work.items()]
        return dag(vertices, in_flops=True)

    def _skip(self, kind: str) -> bool:
        if self._next.kind != kind:
            return False
        self._taken, self._next = self._next, next(self._tokens, self._next)
        return True

    def _take(self, kind: str) -> str:
        if not self._skip(kind):
            wanted = kind if kind in (_NAME, _END) else f"'{kind}'"
            found = _END if self._next.kind == _END else shown(self._next.text)
            raise _fault(self._text, f"expected {wanted}, found {found}", self._next.offset)
        return self._taken.text

    def _block(self, defaults: dict[str, str], depth: int) -> list[str]:
        """The vertices that it names. `defaults` has the sizes of those without one."""
        if depth > MAX_NESTING:
            raise GraphError(f"subgraphs nest more than {MAX_NESTING} deep")
        self._take("{")
        named: list[str] = []
        while not self._skip("}"):
            kind = self._next.kind
            if kind in ("node", "edge", "graph"):
                self._skip(kind)
                if (size := self._size()) is not None:
                    defaults[kind] = size
            elif not (self._skip(";") or self._skip(",")):
                named += self._statement(defaults, depth)
        return list(dict.fromkeys(named))

    def _statement(self, defaults: dict[str, str], depth: int) -> list[str]:
        is_subgraph = self._next.kind in ("subgraph", "{")
        ends = [self._ends(defaults, depth)]
        while self._skip("->"):
            ends.append(self._ends(defaults, depth))
        if self._next.kind == "--":
            raise _fault(self._text, "an edge needs a direction: write '->'", self._next.offset)
        size = self._size()
        if len(ends) == 1 and size is not None and not is_subgraph:
            self._work |= {name: amount(size or 0, "work", name) for name in ends[0]}
        for sources, targets in pairwise(ends):
            for source, target in product(sources, targets):
                self._connect(source, target, defaults["edge"] if size is None else size)
        return [name for names in ends for name in names]

    def _ends(self, defaults: dict[str, str], depth: int) -> list[str]:
        """The vertices at one end of an edge."""
        if self._next.kind in ("subgraph", "{"):
            if self._skip("subgraph"):
                self._skip(_NAME)
            return self._block(defaults.copy(), depth + 1)
        names: list[str] = []
        while not names or (self._skip(",") and self._next.kind == _NAME):
            name = self._take(_NAME)
            if self._skip("="):  # an attribute of the graph
                self._take(_NAME)
                break
            while self._skip(":"):  # a port
                self._take(_NAME)
            if name not in self._work:
                self._work[name] = amount(defaults["node"] or 0, "work", name)
                self._parents[name] = {}
            names.append(name)
        return names

    def _connect(self, source: str, target: str, size: str) -> None:
        has_data = size and as_number(size) != -1
        data = amount(size, f"bytes from '{source}'", target) if has_data else 0.0
        parents = self._parents[target]
        earlier = parents.get(source, 0.0)
        parents[source] = (data if size else earlier) if self._is_strict else earlier + data

    def _size(self) -> str | None:
        size = None
        while self._skip("["):
            while not self._skip("]"):
                key = self._take(_NAME)
                self._take("=")
                value = self._take(_NAME)
                size = value.strip() if key.lower() == "size" else size
                if not self._skip(","):
                    self._skip(";")
        return size
