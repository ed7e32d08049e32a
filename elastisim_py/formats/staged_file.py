"""An output file that replaces the earlier one only when it is whole."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from elastisim_py.model.errors import InputError


class StagedFile:
    """Written beside its target, then renamed: a run that crashes costs no earlier result."""

    def __init__(self, path: Path) -> None:
        is_device = path.exists() and not path.is_file()  # such as /dev/null, or a pipe
        self._target = path if is_device else path.resolve()
        self._staged = path if is_device else staged_path(self._target, os.getpid())
        self._file = self._staged.open("w", encoding="utf-8", newline="", buffering=1 << 18)
        self.write = self._file.write

    def close(self) -> None:
        self._file.close()

    def commit(self) -> None:
        self._file.close()
        if self._staged != self._target:
            self._staged.replace(self._target)


def staged_path(target: Path, pid: int) -> Path:
    return target.with_name(f".{target.name}.{pid}.partial")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write in place of `path`, whose folder is made. Raises `InputError`."""
    try:
        if path.exists() and not path.is_file():
            yield path
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = staged_path(path.resolve(), os.getpid())
        try:
            yield staged
            staged.replace(path.resolve())
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
