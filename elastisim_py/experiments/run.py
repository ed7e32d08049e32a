"""Starts a run's process and attends to it: progress, calls to a function, Ctrl-C, and aborts."""

from __future__ import annotations

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import IO

from elastisim_py.experiments.pipe import Notice, Order, Outcome, Pipe, Progress
from elastisim_py.formats.staged_file import staged_path
from elastisim_py.model.errors import SetupError, SimulationError
from elastisim_py.project.loading import Project, Request, load_project
from elastisim_py.project.rehearsal import rehearse
from elastisim_py.scheduling.mirror import Mirror, Schedule, decode_message

Listener = Callable[[Notice | Progress], None]


def prepare(request: Request, *, calls_back: bool = False) -> Project:
    """Loads and checks all inputs, the policy's name and options among them."""

    def check_policy(policy: str) -> bool:
        from elastisim_py.scheduling.policies.catalog import is_built_in, make_policy

        if not calls_back:
            make_policy(policy)
        return is_built_in(policy)

    project = load_project(request, check_policy)
    rehearse(project, rigid=True)
    return project


def has_simgrid() -> bool:
    return find_spec("simgrid") is not None


def require_simgrid() -> None:
    if not has_simgrid():
        raise SetupError("SimGrid is not installed yet. Run `elastisim setup` once to build it")


def run(
    order: Order, listener: Listener, function: Schedule | None = None, *, fork: bool
) -> Outcome:
    """`fork` spares a second start-up, but only a process without threads, like ours, can do it."""
    require_simgrid()
    with tempfile.TemporaryFile() as native_log:
        child = _Child(order, native_log, fork=fork)
        try:
            outcome = child.attend(listener, function)
        finally:
            status = child.reap()
        native_log.seek(0)
        lines = native_log.read().decode(errors="replace").splitlines()
    # Importing SimGrid reports its choice of contexts, whatever the log level.
    said = [line for line in lines if line.strip() and "contexts/factory" not in line]
    if outcome is None:
        return Outcome(None, _abort(status, "\n".join(said), order.project))
    for line in said:
        listener(Notice(f"SimGrid: {line}"))
    return outcome


class _Child:
    def __init__(self, order: Order, native_log: IO[bytes], *, fork: bool) -> None:
        ours, theirs = socket.socketpair()
        self._pipe = Pipe(ours)
        self._order = order
        self._process: subprocess.Popen[bytes] | None = None
        self._failure: BaseException | None = None
        self._is_through = False
        with theirs:
            if fork:
                self._pid = self._fork(theirs, native_log)
                return
            shared = [theirs.fileno(), native_log.fileno()]
            command = [sys.executable, "-P", "-m", "elastisim_py.experiments.worker"]
            self._process = subprocess.Popen([*command, *map(str, shared)], pass_fds=shared)
            self._pid = self._process.pid
        with suppress(ConnectionError):
            self._pipe.send(order)

    def _fork(self, end: socket.socket, native_log: IO[bytes]) -> int:
        from elastisim_py.experiments import worker

        sys.stdout.flush()
        sys.stderr.flush()
        # Until the child has its own handlers, a signal would unwind it through our frames.
        signal.pthread_sigmask(signal.SIG_BLOCK, worker.STOP_SIGNALS)
        if not (pid := os.fork()):
            self._pipe.close()
            worker.work(Pipe(end), self._order, native_log.fileno())
        signal.pthread_sigmask(signal.SIG_UNBLOCK, worker.STOP_SIGNALS)
        return pid

    def attend(self, listener: Listener, function: Schedule | None) -> Outcome | None:
        """After one Ctrl-C the child may write its results; a second one ends it at once."""
        mirror = Mirror(function) if function else None
        try:
            outcome = self._listen(listener, mirror)
        except KeyboardInterrupt as interrupt:
            os.kill(self._pid, signal.SIGINT)
            outcome = self._listen(listener, None)
            if outcome is None:
                raise interrupt from None
            outcome = outcome._replace(interrupted=True)
        if self._failure:
            raise self._failure
        return outcome

    def _listen(self, listener: Listener, mirror: Mirror | None) -> Outcome | None:
        while (message := self._pipe.receive()) is not None:
            if isinstance(message, Outcome):
                self._is_through = True
                return message
            if not isinstance(message, bytes):
                listener(message)
            elif mirror:
                self._answer(mirror, message)
        self._is_through = True
        return None

    def _answer(self, mirror: Mirror, message: bytes) -> None:
        reply: bytes | str
        try:
            reply = mirror.answer(decode_message(message))
        except Exception as error:
            self._failure, reply = error, f"the scheduler raised {error!r}"
        with suppress(ConnectionError):
            self._pipe.send(reply)

    def reap(self) -> int:
        if not self._is_through:
            os.kill(self._pid, signal.SIGKILL)
        if self._process:
            status = self._process.wait()
        else:
            status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        self._pipe.close()
        for path in self._order.project.outputs.paths:
            with suppress(OSError):
                staged_path(path.resolve(), self._pid).unlink()
        return status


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
