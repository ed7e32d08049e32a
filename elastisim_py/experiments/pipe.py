"""The messages between a run's process and the one that started it."""

from __future__ import annotations

import pickle
import socket
import threading
from typing import Any, NamedTuple

from elastisim_py.formats.summary import Summary
from elastisim_py.model.errors import ElastisimError
from elastisim_py.project.loading import Project


class Order(NamedTuple):
    """With `calls_back`, the parent schedules. With `only_load`, the run ends before it starts."""

    project: Project
    calls_back: bool = False
    only_load: bool = False
    keeps_stdout_clean: bool = False


class Notice(NamedTuple):
    text: str


class Progress(NamedTuple):
    jobs_ended: int
    simulated_time: float


class Outcome(NamedTuple):
    """There is a summary whenever results were written, complete or not."""

    summary: Summary | None
    error: ElastisimError | None
    interrupted: bool = False


class Pipe:
    """Both ends are our own processes, so pickles are safe here."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        self._reader = end.makefile("rb")
        self._sending = threading.Lock()

    def send(self, message: object) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._sending:
            self._socket.sendall(data)

    def receive(self) -> Any:
        """None when the other end is closed."""
        try:
            return pickle.load(self._reader)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            return None

    def close(self) -> None:
        self._reader.close()
        self._socket.close()
