"""Reads a graph from a file of any of the formats, or from a mapping inside another file."""

from __future__ import annotations

from pathlib import Path

from elastisim_py.features.graphs.formats import text_format
from elastisim_py.features.graphs.formats.dot import read_dot
from elastisim_py.features.graphs.formats.own import read_own
from elastisim_py.features.graphs.formats.stg import read_stg
from elastisim_py.features.graphs.formats.wfformat import read_workflow
from elastisim_py.features.graphs.graph import Graph, GraphError
from elastisim_py.formats.documents import read_document
from elastisim_py.formats.fields import Fields
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import UnreadableError

_TEXT_READERS = {"stg": read_stg, "dot": read_dot}


def read_graph_file(path: Path, files: InputFiles) -> Graph | None:
    """None after a fault, which is noted in the files' findings."""
    text = files.read_text(path)
    if text is None:
        return None
    if read := _TEXT_READERS.get(text_format(path, text)):
        try:
            return read(text)
        except UnreadableError as error:
            files.findings.error(f"{path}{error.position}", str(error))
        except GraphError as error:
            files.findings.error(str(path), str(error))
        return None
    document = read_document(path, files)
    return read_graph(document) if document else None


def read_graph(document: Fields) -> Graph | None:
    try:
        return read_workflow(document) if document.has("workflow") else read_own(document)
    except GraphError as error:
        document.refuse(str(error))
        return None
