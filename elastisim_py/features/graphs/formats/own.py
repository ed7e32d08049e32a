"""Our own form of a graph, in JSON or YAML: a list of the vertices of a tree or of a DAG."""

from __future__ import annotations

from typing import Any

from elastisim_py.features.graphs.formats.amounts import amount
from elastisim_py.features.graphs.graph import Graph, GraphError, TreeVertex, Vertex, dag, tree
from elastisim_py.formats.fields import Fields, shown
from elastisim_py.model.errors import did_you_mean
from elastisim_py.model.text import as_text

FORMAT_VERSION = 1

_TREE_VALUES = {
    "init": "work (init)",
    "aggregate": "work (aggregate)",
    "descriptor": "bytes (descriptor)",
    "result": "bytes (result)",
}
_TREE_KEYS = {"parent", *_TREE_VALUES}
_DAG_KEYS = {"parents", "work", "flops"}
_MISPLACED_KEYS = dict.fromkeys(_TREE_KEYS | _DAG_KEYS, "each vertex") | dict.fromkeys(
    ("placement", "keep", "control_bytes"), "a graph task or a generator's spec"
)


def read_own(document: Fields) -> Graph | None:
    errors_before = document.findings.error_count
    document.require_version(FORMAT_VERSION)
    entries = document.sequence("vertices", required=True)
    if document.findings.error_count > errors_before or not document.has("vertices"):
        return None
    if document.has("edges"):
        raise GraphError("there is no key 'edges'; each vertex names its 'parents'")
    for key in document.values:
        if owner := _MISPLACED_KEYS.get(key):
            raise GraphError(f"'{key}' belongs to {owner}, and not to the graph")
    keys: set[Any] = set()
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or entry.get("id") is None:
            raise GraphError(
                f"vertices[{index}]: expected a mapping with an 'id', found {shown(entry)}"
            )
        keys.update(entry)
    _check_keys(keys - {"id"}, entries)
    if keys & _TREE_KEYS:
        return tree(list(map(_tree_vertex, entries)))
    unit = "flops" if "flops" in keys else "work"
    return dag([_vertex(entry, unit) for entry in entries], in_flops=unit == "flops")


def _check_keys(keys: set[Any], entries: list[dict[str, Any]]) -> None:
    """A misspelt key would silently stand for no work or no data, so none is ignored."""
    for key in sorted(keys - _TREE_KEYS - _DAG_KEYS, key=str):
        name = next(entry["id"] for entry in entries if key in entry)
        known = sorted(_TREE_KEYS | _DAG_KEYS)
        hint = did_you_mean(str(key), known) or f"; expected {', '.join(known)}"
        raise GraphError(f"vertex '{name}' has the unknown key '{key}'{hint}")
    if keys & _TREE_KEYS and keys & _DAG_KEYS:
        raise GraphError(
            f"'{min(keys & _TREE_KEYS)}' belongs to a tree and '{min(keys & _DAG_KEYS)}' to a DAG. "
            "A tree's vertex has parent, init, aggregate, descriptor and result; "
            "a DAG's has parents and work"
        )
    if {"work", "flops"} <= keys:
        raise GraphError("give all vertices 'work' in seconds, or all of them 'flops'")


def _tree_vertex(entry: dict[str, Any]) -> TreeVertex:
    name, parent = as_text(entry["id"]), entry.get("parent")
    values = (amount(entry.get(key, 0), what, name) for key, what in _TREE_VALUES.items())
    return TreeVertex(name, None if parent is None else as_text(parent), *values)


def _vertex(entry: dict[str, Any], unit: str) -> Vertex:
    name, parents = as_text(entry["id"]), entry.get("parents")
    if isinstance(parents, dict):
        sizes = {as_text(p): amount(size, f"bytes from '{p}'", name) for p, size in parents.items()}
    else:
        names = parents if isinstance(parents, list | tuple) else [parents]
        sizes = {as_text(parent): 0.0 for parent in names if parent is not None}
    return Vertex(name, amount(entry.get(unit, 0), "work", name), sizes)
