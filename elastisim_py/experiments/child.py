"""A run in a child process. SimGrid needs one: it loads one platform, and its errors abort.

The command line forks the child. A caller's process may have threads, so it leaves that to a *fork
server*: a process of ours that has imported all that a run needs, and serves run after run.
"""

from __future__ import annotations

import atexit
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, NoReturn

from elastisim_py.experiments.pipe import Listener, Notice, Order, Outcome, Pipe
from elastisim_py.experiments.worker import STOP_SIGNALS, Run
from elastisim_py.model.errors import SchedulerError, SimulationError
from elastisim_py.project.loading import Project
from elastisim_py.recording.results import clean_up

_HEARTBEAT = 0.1

Exchange = Callable[[bytes], bytes]


def run_in_child(
    order: Order, listener: Listener, exchange: Exchange | None, with_simgrid: bool, *, fork: bool
) -> Outcome:
    """Attends to the child: to its progress, its calls of `exchange`, Ctrl-C, and an abort."""
    with tempfile.TemporaryFile() as native_log:
        child = _Child(order, with_simgrid, native_log, fork=fork)
        try:
            outcome = child.attend(listener, exchange)
        finally:
            status = child.reap()
        native_log.seek(0)
        lines = native_log.read().decode(errors="replace").splitlines()
    # Importing SimGrid reports its choice of contexts, whatever the log level.
    said = [line for line in lines if line.strip() and "contexts/factory" not in line]
    if outcome is None:
        clean_up(order.project.outputs.tables, order.project.outputs.summary)
        return Outcome(None, _abort(status, "\n".join(said), order.project))
    for line in said:
        listener(Notice(f"SimGrid: {line}"))
    return outcome


class _Child:
    def __init__(
        self, order: Order, with_simgrid: bool, native_log: IO[bytes], *, fork: bool
    ) -> None:
        ours, theirs = socket.socketpair()
        self._pipe = Pipe(ours)
        self._is_through = False
        self._server = None if fork else _ForkServer.take()
        with theirs:
            if self._server:
                self._pid = self._server.start_child(theirs, native_log)
            elif pid := _fork():
                self._pid = pid
            else:
                self._pipe.close()
                _work(Pipe(theirs), order, with_simgrid, native_log.fileno())
        if self._server:
            with suppress(ConnectionError):
                self._pipe.send((dict(os.environ), os.getcwd(), order, with_simgrid))

    def attend(self, listener: Listener, exchange: Exchange | None) -> Outcome | None:
        """After one Ctrl-C the child may write its results; a second one ends it at once."""
        try:
            return self._listen(listener, exchange)
        except KeyboardInterrupt as interrupt:
            os.kill(self._pid, signal.SIGINT)
            outcome = self._listen(listener, None)
            if outcome is None:
                raise interrupt from None
            return outcome._replace(interrupted=True)

    def _listen(self, listener: Listener, exchange: Exchange | None) -> Outcome | None:
        while (message := self._pipe.receive()) is not None:
            if isinstance(message, Outcome):
                self._is_through = True
                return message
            if not isinstance(message, bytes):
                listener(message)
            elif exchange:
                self._answer(exchange, message)
        self._is_through = True
        return None

    def _answer(self, exchange: Exchange, message: bytes) -> None:
        reply: bytes | str
        try:
            reply = exchange(message)
        except SchedulerError as error:
            reply = str(error)
        with suppress(ConnectionError):
            self._pipe.send(reply)

    def reap(self) -> int:
        if not self._is_through:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
        self._pipe.close()
        return self._server.await_child() if self._server else _exit_status(self._pid)


def _fork() -> int:
    sys.stdout.flush()
    sys.stderr.flush()
    # Until the child has its own handlers, a signal would unwind it through our frames.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    pid = os.fork()
    if pid:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    return pid


def _exit_status(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _abort(status: int, said: str, project: Project) -> SimulationError:
    causes = re.findall(r"/CRITICAL\] (.+)|what\(\): +(.+)", said)
    cause = "".join(causes[0]) if causes else said.strip().partition("\n")[0]
    ending = f"signal {signal.Signals(-status).name}" if status < 0 else f"status {status}"
    if cause:
        source = project.scenario.platform.source
        cause = re.sub(r"/\S+/platform\.xml", lambda _: source, cause)
        given = " ".join([source, *project.scenario.simgrid_flags])
        return SimulationError(f"SimGrid stopped on {given}: {cause}\nNo results were written.")
    return SimulationError(f"the simulation ended with {ending}. No results were written.")


# The child's side.


def _work(pipe: Pipe, order: Order, with_simgrid: bool, native_log: int) -> NoReturn:
    """SimGrid's own output goes to `native_log`, so that the parent can put an abort into words."""

    def exchange(message: bytes) -> bytes:
        pipe.send(message)
        reply = pipe.receive()
        if not isinstance(reply, bytes):
            raise SchedulerError(reply or "the calling process is gone")
        return reply

    def tell(message: object) -> None:
        with suppress(OSError):
            pipe.send(message)

    status = 1
    try:
        sys.stderr = open(os.dup(2), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
        if order.keeps_stdout_clean:
            os.dup2(2, 1)
        os.dup2(native_log, 2)
        order = order._replace(stderr=sys.stderr.fileno())
        run = Run(order, tell, exchange if order.calls_back else None)
        threading.Thread(target=_keep_in_touch, args=(pipe, run), daemon=True).start()
        outcome = run.perform(with_simgrid=with_simgrid, owns_process=True)
        with suppress(OSError):
            sys.stdout.flush()
        tell(outcome)
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)  # SimGrid's destructors take seconds on a large platform


def _keep_in_touch(pipe: Pipe, run: Run) -> None:
    """Reports progress between the scheduler's calls, and ends the run if nobody listens."""
    try:
        while True:
            pipe.send(run.progress())
            time.sleep(_HEARTBEAT)
    except OSError:
        os.kill(os.getpid(), signal.SIGTERM)


# The fork server.


class _ForkServer:
    """Runs one child at a time. Each thread that simulates takes an idle one, or starts one."""

    def __init__(self, setup: object) -> None:
        self._setup = setup
        self._socket, theirs = socket.socketpair()
        self._answers = Pipe(self._socket)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdout=subprocess.DEVNULL,  # it must not hold our pipes open
                stderr=subprocess.DEVNULL,
            )

    @staticmethod
    def take() -> _ForkServer:
        """A server fits as long as a new interpreter would start just as it did."""
        variables = {name: text for name, text in os.environ.items() if name.startswith("PYTHON")}
        setup = os.getpid(), variables
        with suppress(IndexError):
            while True:
                server = _idle_servers.pop()
                if server._setup == setup and server._process.poll() is None:
                    return server
                server.close()
        return _ForkServer(setup)

    def start_child(self, end: socket.socket, native_log: IO[bytes]) -> int:
        with suppress(ConnectionError):
            socket.send_fds(self._socket, [b"."], [end.fileno(), native_log.fileno(), 1, 2])
        pid: int | None = self._answers.receive()
        if pid is None:
            self.close()
            raise SimulationError(f"`{sys.executable} -m {__name__}` does not start")
        return pid

    def await_child(self) -> int:
        status: int | None = self._answers.receive()
        _idle_servers.append(self)
        return 1 if status is None else status

    def close(self) -> None:
        self._answers.close()
        self._process.kill()
        self._process.wait()


_idle_servers: list[_ForkServer] = []


@atexit.register
def _close_servers() -> None:
    while _idle_servers:
        _idle_servers.pop().close()


def _serve_forks(requests: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller and the child
    with suppress(ImportError):
        import elastisim_py.resources.simgrid_solver  # noqa: F401
    answers = Pipe(requests)
    while files := socket.recv_fds(requests, 1, 4)[1]:
        end, native_log, stdout, stderr = files
        pid = _fork()
        if not pid:
            answers.close()
            os.dup2(stdout, 1)
            os.dup2(stderr, 2)
            pipe = Pipe(socket.socket(fileno=end))
            environment, folder, order, with_simgrid = pipe.receive()
            os.environ.clear()
            os.environ.update(environment)
            os.chdir(folder)
            _work(pipe, order, with_simgrid, native_log)
        for file in files:
            os.close(file)
        answers.send(pid)
        answers.send(_exit_status(pid))


if __name__ == "__main__":
    _serve_forks(socket.socket(fileno=int(sys.argv[1])))
