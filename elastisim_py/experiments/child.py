"""A run in a child process. SimGrid needs one: it loads one platform, and its errors abort.

The command line forks the child. A caller's process may have threads, so it leaves that to a *fork
server*: a process of ours that has imported all that a run needs, and serves run after run. A
script that runs in the simulator's process gets a new interpreter, which ends as a script expects.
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
import traceback
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from typing import IO, Any, NoReturn

from elastisim_py.experiments.pipe import Listener, Notice, Order, Outcome, Pipe
from elastisim_py.experiments.worker import STOP_SIGNALS, Run
from elastisim_py.model.errors import ElastisimError, SchedulerError, SimulationError
from elastisim_py.project.loading import Project
from elastisim_py.recording.results import clean_up

_HEARTBEAT = 0.1
_COMMAND = [sys.executable, "-P", "-m", "elastisim_py.experiments.child"]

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
        said = _lines_of(native_log)
    if outcome is None:
        clean_up(order.project.outputs.tables, order.project.outputs.summary)
        return Outcome(None, _abort(status, "\n".join(said), order.project))
    for line in said:
        listener(Notice(f"SimGrid: {line}"))
    return outcome


def _lines_of(native_log: IO[bytes]) -> list[str]:
    native_log.seek(0)
    lines = native_log.read().decode(errors="replace").splitlines()
    # Importing SimGrid reports its choice of contexts, whatever the log level.
    return [line for line in lines if line.strip() and "contexts/factory" not in line]


class Conversation:
    """A child with SimGrid, for an order that `converses`."""

    def __init__(self, order: Order) -> None:
        self._project = order.project
        self._native_log = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = _Child(order, True, self._native_log, fork=False)
        self.close = weakref.finalize(self, _end_child, self._child, self._native_log, os.getpid())

    def send(self, message: object) -> None:
        with suppress(ConnectionError):
            self._child.pipe.send(message)

    def receive(self) -> Any:
        """Raises what has stopped the child."""
        message = self._child.pipe.receive()
        if message is None:
            status, said = self.close() or (1, [])
            raise _abort(status, "\n".join(said), self._project)
        if isinstance(message, ElastisimError):
            self.close()
            raise message
        return message


def _end_child(child: _Child, native_log: IO[bytes], owner: int) -> tuple[int, list[str]] | None:
    with native_log:
        return (child.reap(), _lines_of(native_log)) if os.getpid() == owner else None


class _Child:
    def __init__(
        self, order: Order, with_simgrid: bool, native_log: IO[bytes], *, fork: bool
    ) -> None:
        ours, theirs = socket.socketpair()
        self.pipe = Pipe(ours)
        self._is_through = False
        self._server: _ForkServer | None = None
        self._process: subprocess.Popen[bytes] | None = None
        with theirs:
            if order.runs_script:
                files = [theirs.fileno(), native_log.fileno()]
                self._process = subprocess.Popen([*_COMMAND, *map(str, files)], pass_fds=files)
                self._pid = self._process.pid
            elif not fork:
                self._server = _ForkServer.take()
                self._pid = self._server.start_child(theirs, native_log)
            else:
                self._pid = _fork()
                if not self._pid:
                    self.pipe.close()
                    _work_and_exit(Pipe(theirs), order, with_simgrid, native_log.fileno())
                return
        with suppress(ConnectionError):
            self.pipe.send((dict(os.environ), os.getcwd(), order, with_simgrid))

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
        while (message := self.pipe.receive()) is not None:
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
            self.pipe.send(reply)

    def reap(self) -> int:
        if not self._is_through:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
        self.pipe.close()
        if self._process:
            return self._process.wait()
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


def _work(pipe: Pipe, order: Order, with_simgrid: bool, native_log: int) -> None:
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

    if order.keeps_stdout_clean:
        os.dup2(2, 1)
    if with_simgrid:
        sys.stderr = open(os.dup(2), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
        os.dup2(native_log, 2)
        order = order._replace(stderr=sys.stderr.fileno())
    if order.converses:
        try:
            order.converses(order.project.scenario, pipe)
        except ElastisimError as error:
            tell(error)
        return
    run = Run(order, tell, exchange if order.calls_back else None)
    is_over = threading.Event()
    threading.Thread(target=_keep_in_touch, args=(pipe, run, is_over), daemon=True).start()
    outcome = run.perform(with_simgrid=with_simgrid, owns_process=True)
    is_over.set()
    with suppress(OSError):
        sys.stdout.flush()
    tell(outcome)


def _work_and_exit(pipe: Pipe, order: Order, with_simgrid: bool, native_log: int) -> NoReturn:
    """For a forked child, which must not return into its parent's frames."""
    status = 1
    try:
        _work(pipe, order, with_simgrid, native_log)
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)  # SimGrid's destructors take seconds on a large platform


def _take_order(pipe: Pipe) -> tuple[Order, bool]:
    environment, folder, order, with_simgrid = pipe.receive()
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    return order, with_simgrid


def _keep_in_touch(pipe: Pipe, run: Run, is_over: threading.Event) -> None:
    """Reports progress between the scheduler's calls, and ends the run if nobody listens."""
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        while not is_over.wait(_HEARTBEAT):
            pipe.send(run.progress())
    except OSError:
        run.is_abandoned = True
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
                [*_COMMAND, str(theirs.fileno())],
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
            raise SimulationError(f"`{' '.join(_COMMAND)}` does not start")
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
            _work_and_exit(pipe, *_take_order(pipe), native_log)
        for file in files:
            os.close(file)
        answers.send(pid)
        answers.send(_exit_status(pid))


def _main(end: int, native_log: int | None = None) -> None:
    os.set_inheritable(end, False)
    if native_log is None:
        _serve_forks(socket.socket(fileno=end))
    else:
        with closing(Pipe(socket.socket(fileno=end))) as pipe:
            _work(pipe, *_take_order(pipe), native_log)


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
