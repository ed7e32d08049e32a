"""Copies of a simulation under way, for looking ahead.

A copy is a fork of the process. Nothing less can copy coroutines in their middle, compiled objects
and a scheduler's own variables; and a fork does not have to go through the run's past again.
"""

from __future__ import annotations

import gc
import os
import random
import signal
import socket
import sys
import threading
import warnings
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from elastisim_py.experiments.pipe import Pipe
from elastisim_py.model.errors import SimulationError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
USES_SIMGRID = (
    "this simulation cannot be copied, since it runs in SimGrid: its jobs use the network or the "
    "file system, or contend for CPUs"
)


class Copy:
    """Our end of a copy's socket. `pid` is None if the copy is another copy's child."""

    def __init__(self, end: socket.socket, pid: int | None) -> None:
        self.socket = end
        self.pipe = Pipe(end)
        self.close = weakref.finalize(self, _end, end, self.pipe, pid, os.getpid())

    def receive(self) -> Any:
        """Raises what the copy has sent as an exception."""
        answer = self.pipe.receive()
        if answer is None:
            raise SimulationError("the copy of the simulation has died")
        if isinstance(answer, Exception):
            raise answer
        return answer


def fork(work: Callable[[socket.socket], None]) -> tuple[socket.socket, int]:
    """Calls `work` in a copy of this process. Returns the other end of its socket, and its pid."""
    ours, theirs = socket.socketpair()
    draws = random.getstate()  # Python seeds the module anew in a fork
    # A signal must not raise in the copy while it is still inside the original's calls.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        with theirs, warnings.catch_warnings():
            # Other threads are not copied, and a simulation takes none of their locks.
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            pid = os.fork()
            if not pid:
                random.setstate(draws)
                _work_and_exit(work, theirs)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return ours, pid


def exit_with_original(end: socket.socket) -> None:
    """For a copy that does not read its socket, and so would not see that it has closed."""

    def watch() -> None:
        with suppress(OSError):
            end.recv(1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


def _work_and_exit(work: Callable[[socket.socket], None], end: socket.socket) -> NoReturn:
    try:
        gc.freeze()  # the original's garbage may have finalizers that delete its files
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the original
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # it ends with the original in any case
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that its own copies leave no zombies
        # What it writes must not reach the original's tables, sockets or terminal.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for file in map(int, os.listdir("/dev/fd")):
            if file != end.fileno():
                os.dup2(nowhere, file)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)  # it would wait for ever for its pool, which is not copied
        work(end)
    finally:
        os._exit(0)


def _end(end: socket.socket, pipe: Pipe, pid: int | None, owner: int) -> None:
    if os.getpid() != owner:
        return
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)  # a worker of a vector environment may have inherited it
    pipe.close()
    if pid is not None:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
