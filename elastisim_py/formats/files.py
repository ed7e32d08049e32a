"""Finds input files, and reads them as text however they were saved."""

from __future__ import annotations

import codecs
import hashlib
import os
import zlib
from pathlib import Path

from elastisim_py.formats.findings import Findings

MAX_BYTES = 1 << 30
_CHUNK = 1 << 24


class InputFiles:
    """The files of one project. `hashes` has the SHA-256 of each that was read."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.hashes: dict[str, str] = {}
        self.project_folder: Path | None = None

    def find(self, name: str, named_in: Path | None, place: str) -> Path | None:
        """Tries the working directory, the naming file's folder, then a file of that base name."""
        if "\0" not in name:
            folders = [] if named_in is None else [named_in.parent]
            for path in [Path(name), *(folder / name for folder in folders)]:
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
            data = _read_bytes(path)
            self.hashes[str(path)] = hashlib.sha256(data).hexdigest()
            return _decode(_unzip(data) if data.startswith(b"\x1f\x8b") else data)
        except OSError as error:
            self.findings.error(str(path), f"cannot be read: {error.strerror}")
        except zlib.error as error:
            self.findings.error(str(path), f"is a broken gzip file ({error})")
        except UnicodeError:
            self.findings.error(str(path), "is not a text file")
        except ValueError as error:
            self.findings.error(str(path), str(error))
        return None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"holds more than the limit of {MAX_BYTES >> 20} MiB")


def _read_bytes(path: Path) -> bytes:
    _check_size(path.stat().st_size)
    data = bytearray()
    with path.open("rb") as file:  # in chunks, since a pipe or a device has no size
        while chunk := file.read(_CHUNK):
            data += chunk
            _check_size(len(data))
    return bytes(data)


def _unzip(packed: bytes) -> bytes:
    data = b""
    while packed.strip(b"\0"):
        member = zlib.decompressobj(zlib.MAX_WBITS | 16)
        data += member.decompress(packed, MAX_BYTES + 1 - len(data))
        _check_size(len(data))
        if not member.eof:
            raise zlib.error("it ends early")
        packed = member.unused_data
    return data


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data[:2]:
        return data.decode("utf-16-le" if data[0] else "utf-16-be")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")
