"""Finds input files, and reads them as text however they were saved."""

from __future__ import annotations

import codecs
import hashlib
import io
import os
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

from elastisim_py.formats.findings import Findings
from elastisim_py.model.errors import InputError

MAX_BYTES = 1 << 30
MAX_LINE = 1 << 20
_CHUNK = 1 << 24
_PIECE = 1 << 23
_GZIP = b"\x1f\x8b"
_AS_WINDOWS = "elastisim_py.cp1252"


class InputFiles:
    """The files of one project. `hashes` has the SHA-256 of each that was read."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.hashes: dict[str, str] = {}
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

    def read_text(self, path: Path) -> str | None:
        try:
            with _explained(path):
                data = self._read_bytes(path)
                data = _unzip(data) if data.startswith(_GZIP) else data
                return data.decode(*_encoding(data))
        except InputError as error:
            self.findings.add(error)
        return None

    def add_hash(self, path: Path) -> None:
        """For a file that is read in another way. Raises `InputError`."""
        with _explained(path), path.open("rb") as file:
            self.hashes[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()

    def _read_bytes(self, path: Path) -> bytes | bytearray:
        _check_size(path.stat().st_size)
        data = bytearray()
        with path.open("rb") as file:  # in chunks, since a pipe or a device has no size
            while chunk := file.read(_CHUNK):
                data += chunk
                _check_size(len(data))
        self.hashes[str(path)] = hashlib.sha256(data).hexdigest()
        return data


def is_parquet(path: Path) -> bool:
    if not os.path.isfile(path):  # what is read from a pipe is gone
        return False
    with _explained(path), path.open("rb") as file:
        return file.read(4) == b"PAR1"


def text_pieces(path: Path, text: str | None = None) -> Generator[str]:
    """A file of any size, or its `text`, in runs of whole lines without the last line end.

    Raises `InputError`.
    """
    rest = ""
    with _explained(path):
        stream = _stream(path) if text is None else _slices(text)
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        for piece in stream:
            if "\0" in piece:
                raise UnicodeError
            whole, end, rest = (rest + newlines.decode(piece)).rpartition("\n")
            if len(rest) > MAX_LINE:
                raise ValueError(f"has a line longer than the limit of {MAX_LINE >> 20} MiB")
            if end:
                yield whole
    if rest:
        yield rest


def _slices(text: str) -> Iterator[str]:
    return (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))


def _stream(path: Path) -> Iterator[str]:
    import gzip

    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
        with io.TextIOWrapper(stream, *_encoding(stream.peek(4)), newline="") as reader:
            yield from iter(lambda: reader.read(_PIECE), "")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (zlib.error, EOFError) as error:
        raise InputError(f"{path}: is a broken gzip file ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except UnicodeError:
        raise InputError(f"{path}: is not a text file") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"holds more than the limit of {MAX_BYTES >> 20} MiB")


def _unzip(packed: bytes | bytearray) -> bytes:
    data = b""
    while packed.strip(b"\0"):
        member = zlib.decompressobj(zlib.MAX_WBITS | 16)
        data += member.decompress(packed, MAX_BYTES + 1 - len(data))
        _check_size(len(data))
        if not member.eof:
            raise zlib.error("it ends early")
        packed = member.unused_data
    return data


def _encoding(start: bytes | bytearray) -> tuple[str, str]:
    """The encoding of a file that begins so, and what to do with bytes that do not fit it."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32", "strict"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16", "strict"
    if b"\0" in start[:2]:
        return "utf-16-le" if start[0] else "utf-16-be", "strict"
    return "utf-8-sig", _AS_WINDOWS


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)
