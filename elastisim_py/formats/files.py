"""Finds input files, and reads them as text however they were saved."""

from __future__ import annotations

import codecs
import gzip
import hashlib
import io
import math
import os
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from elastisim_py.formats.findings import Findings
from elastisim_py.model.errors import InputError

MAX_BYTES = 1 << 30
MAX_LINE = 1 << 20
_PIECE = 1 << 23
_KEPT_UNMEASURED = 1 << 27
_GZIP = b"\x1f\x8b"
# Latin-1 stands in for Windows-1252 in a file with one of the five bytes that the latter lacks.
_ENCODINGS = {"ascii": "ASCII", "utf_8": "UTF-8", "utf_16": "UTF-16", "utf_32": "UTF-32"}
_ENCODINGS |= {"cp1252": "Windows-1252", "latin_1": "Latin-1"}


class InputFiles:
    """The files of one project. `hashes` has the SHA-256 of each that was read."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.hashes: dict[str, str] = {}
        self._encodings: dict[str, str] = {}
        self.project_folder: Path | None = None
        self.looks_beside_first = False  # as our own projects expect; ElastiSim's do not

    def find(self, name: str, named_in: Path | None, place: str) -> Path | None:
        """Tries the working directory, the naming file's folder, then a file of that base name."""
        if "\0" not in name:
            folders = [] if named_in is None else [named_in.parent]
            paths = [Path(name), *(folder / name for folder in folders)]
            for path in paths[::-1] if self.looks_beside_first else paths:
                if os.path.exists(path):
                    return path
            base = name.replace("\\", "/").rpartition("/")[2]
            folders += [self.project_folder] if self.project_folder and folders else []
            stand_ins = [Path(f"{name}.gz"), *(folder / f"{name}.gz" for folder in folders)]
            stand_ins += [folder / (base + gz) for folder in folders[::-1] for gz in ("", ".gz")]
            for path in stand_ins:
                if os.path.isfile(path):
                    self.findings.note(place, f"'{name}' does not exist; using {path}")
                    return path
        self.findings.error(place, f"there is no file {name!r}")
        return None

    def name_encoding(self, path: Path, encoding: str) -> None:
        """Makes `--encoding` apply to this file. Its value is empty if the user gave none."""
        self._encodings[os.path.realpath(path)] = encoding

    def read_text(self, path: Path) -> str | None:
        """The whole file, unpacked and decoded. None after a fault, which is in `findings`."""
        named = self._encodings.get(os.path.realpath(path))
        try:
            with _explained(path, named):
                with path.open("rb") as file:
                    _check_size(path.stat().st_size)
                    data = _read_bounded(file)
                self.hashes[str(path)] = hashlib.sha256(data).hexdigest()
                if data.startswith(_GZIP):
                    data = _unzip(data)
                encoding = named or _encoding_of(data)
                text = _checked(data.decode(encoding)).removeprefix("\ufeff")
        except InputError as error:
            self.findings.add(error)
            return None
        if remark := _remark_on(encoding, named):
            self.findings.note(str(path), remark)
        return text

    def add_hash(self, path: Path) -> None:
        """For a file that is read in another way. Raises `InputError`."""
        with _explained(path), path.open("rb") as file:
            self.hashes[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()


def is_parquet(path: Path) -> bool:
    if not os.path.isfile(path):  # what is read from a pipe is gone
        return False
    with _explained(path), path.open("rb") as file:
        return file.read(4) == b"PAR1"


def is_encoding(name: str) -> bool:
    """Whether Python knows a text encoding of this name."""
    try:
        "\n".encode(name).decode(name)
    except (LookupError, ValueError):
        return False
    return True


def text_pieces(
    path: Path, text: str | None = None, encoding: str | None = None, notes: list[str] | None = None
) -> Generator[str]:
    """A file of any size, or its `text`, in runs of whole lines without the last line end.

    `encoding` is the value of `--encoding`, or None where that option does not apply. `notes`
    gains a line if the file is not UTF-8. Raises `InputError`.
    """

    def note(remark: str) -> None:
        if notes is not None:
            notes.append(f"{path}: {remark}")

    rest = ""
    with _explained(path, encoding):
        stream = _stream(path, encoding, note) if text is None else _slices(text)
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        for piece in stream:
            whole, end, rest = (rest + newlines.decode(piece)).rpartition("\n")
            if len(rest) > MAX_LINE:
                raise ValueError(f"has a line longer than the limit of {MAX_LINE >> 20} MiB")
            if end:
                yield whole
    if rest:
        yield rest


def _slices(text: str) -> Iterator[str]:
    return (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))


def _stream(path: Path, named: str | None, note: Callable[[str], None]) -> Iterator[str]:
    encoding = named or "ascii"
    decoder = codecs.getincrementaldecoder(encoding)()
    for number, data in enumerate(_byte_pieces(path)):
        if encoding == "ascii" and not named:  # what came before fits any encoding
            encoding = _encoding_of(data)
            decoder = codecs.getincrementaldecoder(encoding)()
            if remark := _remark_on(encoding, named):
                note(remark)
        text = _checked(decoder.decode(data))
        yield text if number else text.removeprefix("\ufeff")
    decoder.decode(b"", final=True)


def _byte_pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
        while data := stream.read(_PIECE):
            for _ in range(64):  # a piece should not end inside a character
                if not data[-1:].isascii():
                    data += stream.read(4)
            yield data


def _encoding_of(data: bytes | bytearray) -> str:
    """The first of `_ENCODINGS` that fits all of the data. UTF-16 and UTF-32 need their BOM."""
    from charset_normalizer import from_bytes

    # A sample of one character turns off the library's statistics. They are made for prose, and
    # take about one in fifty small UTF-8 tables for Windows-1252.
    matches = from_bytes(
        data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=list(_ENCODINGS)
    )
    return matches[0].encoding


def _remark_on(encoding: str, named: str | None) -> str:
    if named or encoding in ("ascii", "utf_8"):
        return ""
    remark = f"it is not UTF-8, and was read as {_ENCODINGS[encoding]}"
    if encoding.startswith("utf"):
        return remark
    return f"{remark}; if that garbles its letters, {_remedy(named, 'cp1251')}"


def _remedy(named: str | None, example: str) -> str:
    if named is None:
        return "save it as UTF-8"
    return f"name its encoding, as in --encoding {example}"


def _checked(text: str) -> str:
    if "\0" in text:
        raise UnicodeError
    return text


@contextmanager
def _explained(path: Path, named: str | None = None) -> Iterator[None]:
    """Turns what can go wrong in reading a file into an `InputError`."""
    try:
        yield
    except (zlib.error, EOFError, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: is a broken gzip file ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        before = bytes(error.object[max(error.start - 20, 0) : error.start])
        cause = f"the byte {error.object[error.start]:#x} after {repr(before)[1:]} does not fit"
        raise InputError(f"{path}: is not {named or error.encoding} text: {cause}") from None
    except UnicodeError:
        remedy = f"if it is UTF-16 without a BOM, {_remedy(named, 'utf-16-le')}"
        raise InputError(f"{path}: is not a text file; {remedy}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"holds more than the limit of {MAX_BYTES >> 20} MiB")


def _read_bounded(file: IO[bytes]) -> bytearray:
    """In pieces, since a pipe or a device has no size."""
    data = bytearray()
    while piece := file.read(_PIECE):
        data += piece
        _check_size(len(data))
    return data


def _unzip(packed: bytearray) -> bytearray:
    """A small file can unpack to gigabytes, so past the first pieces it is only measured."""
    data = bytearray()
    with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
        while len(data) < _KEPT_UNMEASURED and (piece := file.read(_PIECE)):
            data += piece
        size = len(data)
        while piece := file.read(_PIECE):
            size += len(piece)
            _check_size(size)
        if size > len(data):
            file.seek(len(data))
            while piece := file.read(_PIECE):
                data += piece
    return data
