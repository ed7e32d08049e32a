"""JSON and YAML files as plain Python values."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from mmap import mmap
from pathlib import Path
from typing import Any

import msgspec

from elastisim_py.formats.fields import Fields
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import UnreadableError

_LARGE = 1 << 22
_ENTRIES_PER_PIECE = 2000
_TOO_DEEP = "its lists and mappings are nested too deeply"


class LazyList:
    """A long JSON list, kept as text: a million entries as mappings would take gigabytes."""

    def __init__(self, entries: list[msgspec.Raw]) -> None:
        self._pieces: deque[mmap] = deque()
        for first in range(0, len(entries), _ENTRIES_PER_PIECE):
            text = b"[%b]" % b",".join(entries[first : first + _ENTRIES_PER_PIECE])
            # Unlike the memory of a `bytes`, this goes back to the system when it is freed.
            self._pieces.append(mmap(-1, len(text)))
            self._pieces[-1].write(text)

    def __iter__(self) -> Iterator[Any]:
        for piece in self._pieces:
            yield from entries_in(piece[:])

    def take_pieces(self) -> Iterator[bytes]:
        """Empties the list, as a series of shorter JSON lists, so that its memory can be reused."""
        while self._pieces:
            yield self._pieces.popleft()[:]


def entries_in(piece: bytes) -> list[Any]:
    """The plain values in a piece of a `LazyList`."""
    try:
        entries = msgspec.json.decode(piece)
    except msgspec.DecodeError:  # a number out of range, which its field's check names
        entries = _parse_slowly(piece.decode())
    assert isinstance(entries, list)
    return entries


def read_document(path: Path, files: InputFiles) -> Fields | None:
    """The mapping at the top of a file. Its name decides the format, or its first character."""
    text = files.read_text(path)
    if text is None:
        return None
    try:
        document = parse_document(path, text)
    except UnreadableError as error:
        files.findings.error(f"{path}{error.position}", str(error))
        return None
    return Fields.of(document, str(path), "", files.findings)


def parse_document(path: Path, text: str) -> object:
    """Raises `UnreadableError`."""
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    is_json = not suffixes & {".yaml", ".yml"} and (
        ".json" in suffixes or text[:1000].lstrip().startswith(("{", "["))
    )
    if not text or text.isspace():
        raise UnreadableError("the file is empty")
    if is_json:
        return parse_json(text)
    from elastisim_py.formats.yaml_text import parse_yaml

    try:
        return parse_yaml(text)
    except RecursionError:
        raise UnreadableError(_TOO_DEEP) from None


def parse_json(text: str) -> object:
    """In a large file, a list of jobs is a `LazyList`. Raises `UnreadableError`."""
    try:
        return _parse_lazily(text) if len(text) > _LARGE else msgspec.json.decode(text)
    except RecursionError:
        raise UnreadableError(_TOO_DEEP) from None
    except msgspec.DecodeError:
        return _parse_slowly(text)


def _parse_lazily(text: str) -> object:
    top = msgspec.json.decode(text, type=dict[str, msgspec.Raw] | list[msgspec.Raw])
    if isinstance(top, list):
        return LazyList(top)
    document = {}
    for key, value in top.items():
        if key == "jobs":
            document[key] = LazyList(msgspec.json.decode(value, type=list[msgspec.Raw]))
        else:
            document[key] = msgspec.json.decode(value)
    return document


def _parse_slowly(text: str) -> object:
    import json  # it says where the fault is, and lets NaN reach its field's check

    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UnreadableError(f"broken JSON: {error.msg}", error.lineno, error.colno) from None
    except ValueError as error:
        raise UnreadableError(f"broken JSON: {error}") from None
    except RecursionError:
        raise UnreadableError(_TOO_DEEP) from None
