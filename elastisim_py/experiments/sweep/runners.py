"""Runners: long-lived processes that load runs and fork them, so that imports are paid for once.

`multiprocessing` would import the caller's main module again, and leave its children running after
`kill -9`. A runner leads a process group of its own, and kills it when its parent's socket closes.
"""

from __future__ import annotations

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from select import POLLIN, poll
from typing import Any, NoReturn, TypeVar

from elastisim_py.experiments.pipe import Pipe
from elastisim_py.model.errors import ElastisimError, SimulationError

_Value = TypeVar("_Value")

# The runs fill the cores, and a process that forks should have no pools of threads.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_PROGRAM = f"from {__name__} import serve; serve()"
_LOOK_EVERY_MS = 200
_IDLE_SECONDS = 30


class Runner:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._pipe = Pipe(self._socket)
        self._scratch = tempfile.mkdtemp(prefix="elastisim-")
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno()), self._scratch],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ONE_THREAD,
                start_new_session=True,
            )

    def call(self, work: Callable[[], _Value], check: Callable[[], None]) -> _Value:
        """Does `work` in the runner. `check` is called meanwhile, and may raise to give up."""
        with suppress(ConnectionError):
            self._pipe.send(work)
        waiting = poll()
        waiting.register(self._socket, POLLIN)
        while not waiting.poll(_LOOK_EVERY_MS):
            check()
        reply: tuple[_Value, ElastisimError | None] | None = self._pipe.receive()
        if reply is None:
            raise SimulationError("its process died; the machine may have run out of memory")
        if reply[1]:
            raise reply[1]
        return reply[0]

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._pipe.close()
        shutil.rmtree(self._scratch, ignore_errors=True)


class Runners:
    """Starts as many runners as threads use at once, and ends those that nobody needs any more."""

    def __init__(self) -> None:
        self._idle: dict[Runner, threading.Timer] = {}

    @contextmanager
    def borrow(self) -> Iterator[Runner]:
        """After an exception, the runner is ended with whatever it was doing."""
        runner = self._take_idle() or Runner()
        try:
            yield runner
        except BaseException:
            runner.close()
            raise
        timer = threading.Timer(_IDLE_SECONDS, self._retire, [runner])
        timer.daemon = True
        self._idle[runner] = timer
        timer.start()

    def close_idle(self) -> None:
        while runner := self._take_idle():
            runner.close()

    def _take_idle(self) -> Runner | None:
        try:
            runner, timer = self._idle.popitem()
        except KeyError:
            return None
        timer.cancel()
        return runner

    def _retire(self, runner: Runner) -> None:
        if self._idle.pop(runner, None):
            runner.close()


def serve() -> NoReturn:
    pipe, scratch = Pipe(socket.socket(fileno=int(sys.argv[1]))), sys.argv[2]
    tempfile.tempdir = scratch
    orders = SimpleQueue[Callable[[], Any]]()
    threading.Thread(target=_listen, args=(pipe, orders, scratch), daemon=True).start()
    while True:
        work = orders.get()
        try:
            reply: tuple[Any, ElastisimError | None] = work(), None
        except ElastisimError as error:
            reply = None, error
        except OSError as error:
            reply = None, SimulationError(str(error))
        except Exception:
            fault = f"this is a fault in elastisim-py:\n{traceback.format_exc()}"
            reply = None, SimulationError(fault)
        with suppress(ConnectionError):
            pipe.send(reply)


def _listen(pipe: Pipe, orders: SimpleQueue[Callable[[], Any]], scratch: str) -> None:
    try:
        while (work := pipe.receive()) is not None:
            orders.put(work)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)
