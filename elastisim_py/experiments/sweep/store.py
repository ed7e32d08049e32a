"""Guards a sweep's folder. A run appears in it by one rename, so it is whole or absent."""

from __future__ import annotations

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from elastisim_py.formats.sweeps.folder import (
    INDEX_NAME,
    REPORT_NAME,
    Index,
    read_index,
    read_record,
    write_json,
)
from elastisim_py.model.errors import InputError

_RUNS = "runs"
_LOCK = ".sweep.lock"
_DERIVED = ("table.csv", "table.parquet", "runs.csv", "runs.parquet", REPORT_NAME)


def run_name(identity: str) -> str:
    return f"{_RUNS}/{identity}"


class Store(NamedTuple):
    folder: Path

    @property
    def unfinished(self) -> Path:
        return self.folder / _RUNS / ".unfinished"

    @contextmanager
    def claim(self) -> Iterator[None]:
        """The lock dies with this process, so a killed sweep leaves nothing to clear by hand."""
        try:
            self._check_contents()
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = (self.folder / _LOCK).open("a")
        except OSError as error:
            raise InputError(f"{self.folder}: cannot be written: {error.strerror}") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{self.folder}: another sweep is using this folder") from None
            except OSError:
                pass  # some cluster file systems have no locks
            self._clear_leftovers()
            try:
                yield
            finally:
                self._clear_leftovers()

    def _check_contents(self) -> None:
        if (self.folder / INDEX_NAME).exists():
            read_index(self.folder)
        elif not (self.folder / _LOCK).exists():
            for path in (self.folder / name for name in _DERIVED):
                if path.exists():
                    raise InputError(f"{path}: no sweep wrote this, and a sweep would overwrite it")

    def _clear_leftovers(self) -> None:
        shutil.rmtree(self.unfinished, ignore_errors=True)
        for name in (INDEX_NAME, *_DERIVED):
            for path in self.folder.glob(f".{name}.*.partial"):
                path.unlink(missing_ok=True)

    @contextmanager
    def staging(self, name: str) -> Iterator[Path]:
        """An empty folder that takes the place of `name` if the block ends without an error."""
        staged, target = self.unfinished / uuid4().hex, self.folder / name
        replaced = staged.with_suffix(".old")
        staged.mkdir(parents=True)
        yield staged
        with suppress(FileNotFoundError):
            target.rename(replaced)
        try:
            staged.rename(target)
        except OSError:
            if read_record(target) is None:  # else an equal run has just got there first
                raise
        shutil.rmtree(replaced, ignore_errors=True)

    def write_index(self, index: Index) -> None:
        """Tables and report go first, so that they never stand beside an index that differs."""
        for name in _DERIVED:
            (self.folder / name).unlink(missing_ok=True)
        write_json(index, self.folder / INDEX_NAME)
