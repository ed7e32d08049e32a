"""Output files that replace earlier ones only when they are whole, alone or as a set."""

from __future__ import annotations

import fcntl
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from elastisim_py.model.errors import InputError

_LEFTOVER = re.compile(r"\.(?P<name>.+)\.(?P<run>[0-9a-f]+)\.(?P<kind>partial|previous)")


def new_token() -> str:
    """What tells one run's staged files from another's, even within one process."""
    return os.urandom(6).hex()


class StagedFile:
    """Written beside its target, then renamed: a run that crashes costs no earlier result.

    Files that are committed together share a `token`.
    """

    def __init__(self, path: Path, token: str = "") -> None:
        self.token = token or new_token()
        self.is_device = path.exists() and not path.is_file()  # such as /dev/null, or a pipe
        self.target = path if self.is_device else path.resolve()
        self._staged = path if self.is_device else _beside(self.target, self.token, "partial")
        self._file = self._staged.open("w", encoding="utf-8", newline="", buffering=1 << 18)
        self.write = self._file.write
        # The lock tells other runs that the file is no leftover. It must outlast `close`.
        self._lock = None if self.is_device else self._staged.open("rb")
        if self._lock:
            with suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(self._lock, fcntl.LOCK_SH)

    def close(self) -> None:
        self._file.close()

    def commit(self) -> None:
        self._file.close()
        if self._lock:
            self._staged.replace(self.target)
            self._lock.close()

    def discard(self) -> None:
        """Does nothing after `commit`."""
        with suppress(OSError):
            self._file.close()
        if self._lock and not self._lock.closed:
            self._staged.unlink(missing_ok=True)
            self._lock.close()


def commit_together(files: Sequence[StagedFile], obsolete: Sequence[Path]) -> None:
    """Puts all files in place and removes the `obsolete` ones, or else changes nothing.

    The last file is the one that lists the others. It is the first to go and the last to come, and
    all old files go before any new one comes. So the files in place never mix two runs.
    """
    for file in files:
        file.close()  # a full disk shows here at the latest
    with one_at_a_time(files[-1].target.parent):
        _swap(files, obsolete)


@contextmanager
def one_at_a_time(folder: Path) -> Iterator[None]:
    """Keeps other runs from staging, cleaning up or committing in a folder meanwhile."""
    with ExitStack() as held:
        with suppress(OSError):  # no locks here, or a folder that may only be written to
            descriptor = os.open(folder, os.O_RDONLY)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _swap(files: Sequence[StagedFile], obsolete: Sequence[Path]) -> None:
    targets = [file.target for file in reversed(files) if not file.is_device]
    aside: dict[Path, Path] = {}
    placed: list[Path] = []
    try:
        for path in (*targets, *obsolete):
            if path.is_file():
                aside[path] = path.replace(_beside(path, files[-1].token, "previous"))
        for file in files:
            file.commit()
            if not file.is_device:
                placed.append(file.target)
    except BaseException:
        for path in placed:
            path.unlink()
        for path, previous in reversed(aside.items()):
            previous.replace(path)
        raise
    for previous in aside.values():
        with suppress(OSError):
            previous.unlink()


def clean_up_after_crashes(paths: Sequence[Path], other_names: Collection[str]) -> None:
    """Removes what killed runs have staged for these paths, or under `other_names` beside them.

    The last path is that of `commit_together`. If a run was killed in there, that is undone.
    """
    targets = [path.resolve() for path in paths]
    names = {*other_names, *(target.name for target in targets)}
    leftovers = [
        (folder / match[0], match)
        for folder in {target.parent for target in targets}
        for match in map(_LEFTOVER.fullmatch, _names_in(folder))
        if match and match["name"] in names
    ]
    # The staged last file tells whether a commit was through, so it is the last to be removed.
    leftovers.sort(
        key=lambda each: (each[1]["kind"] == "partial", each[1]["name"] == paths[-1].name)
    )
    for path, match in leftovers:
        last = _beside(targets[-1], match["run"], "partial")
        with suppress(OSError):
            if match["kind"] == "partial":
                if not _is_locked(path):
                    path.unlink()
            elif not last.exists():
                path.unlink()
            elif not _is_locked(last):
                path.replace(path.with_name(match["name"]))


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _is_locked(path: Path) -> bool:
    """Raises `OSError` where there are no locks."""
    with path.open("r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _beside(target: Path, token: str, kind: str) -> Path:
    return target.with_name(f".{target.name}.{token}.{kind}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write in place of `path`, whose folder is made. Raises `InputError`."""
    try:
        if path.exists() and not path.is_file():
            yield path
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = _beside(path.resolve(), new_token(), "partial")
        try:
            yield staged
            staged.replace(path.resolve())
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
