"""The messages between a run and its caller, who may be in another process."""

from __future__ import annotations

import pickle
import socket
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from elastisim_py.formats.summary import Summary
from elastisim_py.model.errors import ElastisimError
from elastisim_py.model.settings import Scenario
from elastisim_py.project.loading import Project


class Order(NamedTuple):
    """What to run. With `calls_back`, a function of the caller's schedules.

    With `only_load`, the run ends before it starts. `stderr` is where a script's messages go.
    A child calls `converses`, if there is one, in place of the run.
    """

    project: Project
    calls_back: bool = False
    only_load: bool = False
    keeps_stdout_clean: bool = False
    stderr: int = 2
    converses: Callable[[Scenario, Pipe], None] | None = None

    @property
    def runs_script(self) -> bool:
        """Whether a script is to run in the simulator's process."""
        return bool(self.project.script) and self.project.scenario.settings.scheduler_in_process


class Notice(NamedTuple):
    """Something to tell the user."""

    text: str


class Progress(NamedTuple):
    """How far a run has come."""

    jobs_ended: int
    simulated_time: float


class Outcome(NamedTuple):
    """There is a summary whenever results were written, complete or not."""

    summary: Summary | None
    error: ElastisimError | None
    interrupted: bool = False
    scheduler_share: float | None = None  # of the time that the stepping took


Listener = Callable[[Notice | Progress], None]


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
