"""Task graphs in files: WfFormat, Standard Task Graph, DOT, and our own form.

Every run asks `is_graph`, so the readers are imported only when there is a graph to read.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

_HEAD = 1 << 16
_SUFFIXES = {".stg": "stg", ".dot": "dot", ".gv": "dot"}
_DOT = re.compile(r"(?is)(?:\s|//[^\n]*|#[^\n]*|/\*.*?\*/)*+(?:strict\s+)?digraph\b[^{:]*\{")
_STG = re.compile(r"(?:\s|#[^\n]*)*+\d+[ \t]*\r?\n\s*0[ \t]+0[ \t]+0[ \t]*\r?\n")
_TELLING_KEY = re.compile(r"""(?m)(?:^|[{,]\s*)["']?(vertices|workflow|jobs|phases)["']?\s*:""")
_NO_GRAPH = re.compile(r"""application_model["']?\s*:|generator["']?\s*:\s*["']?graph_stream""")


def text_format(path: Path, text: str) -> str:
    """`stg` or `dot`, by the name or else by the beginning; empty for anything else."""
    if named := _SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix):
        return named
    return "dot" if _DOT.match(text, 0, _HEAD) else "stg" if _STG.match(text, 0, _HEAD) else ""


def is_graph(path: Path, text: str) -> bool:
    """Judged by the file's name and beginning. Jobs files and specs may hold the same keys."""
    if text_format(path, text):
        return True
    head = text[:_HEAD]
    is_document = head.lstrip().startswith("{") or re.search(r"(?i)\.ya?ml(\.gz)?$", path.name)
    first = _TELLING_KEY.search(head) if is_document else None
    return bool(first and first[1] in ("vertices", "workflow") and not _NO_GRAPH.search(head))


def graph_job(path: Path, nodes: int) -> dict[str, Any]:
    """The entry of a jobs file that runs the graph on `nodes` nodes."""
    task = {"type": "graph", "name": path.name, "graph": str(path), "placement": "static"}
    return {
        "type": "rigid",
        "name": path.name,
        "submit_time": 0,
        "num_nodes": nodes,
        "application_model": {"phases": [{"tasks": [task]}]},
    }
