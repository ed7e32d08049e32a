"""Connects a run to its scheduler: a policy in process, a script that we start, or a socket."""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from elastisim_py.model.errors import InputError, SimulationError
from elastisim_py.project.loading import Project
from elastisim_py.scheduling.mirror import Mirror
from elastisim_py.scheduling.protocol import FINALIZE, Invocation, Reply, SchedulerError
from elastisim_py.scheduling.script import users_traceback
from elastisim_py.scheduling.wire import RemoteScheduler, encode

_LONGEST_SOCKET_FOLDER = 60  # a Unix socket's whole path has room for about 100 bytes
_PATIENCE_AFTER_FAILURE = 3.0


class BrokenScriptError(SchedulerError):
    """A script ended before it had scheduled anything."""


class Connection:
    """A `protocol.Scheduler` with a beginning and an end."""

    def invoke(self, invocation: Invocation) -> Reply:
        raise NotImplementedError

    def open(self, notify: Callable[[str], None]) -> None:
        """Returns when the scheduler is ready."""

    def close(self, error: str | None) -> None:
        """Tells the scheduler that the run is over, and why if it failed."""


class InProcess(Connection):
    def __init__(self, policy: str) -> None:
        from elastisim_py.scheduling.policies.catalog import is_built_in, make_policy

        self._mirror = Mirror(make_policy(policy), forgets=is_built_in(policy))

    def invoke(self, invocation: Invocation) -> Reply:
        try:
            return self._mirror.invoke(invocation)
        except SimulationError:
            raise
        except Exception as error:
            raise SchedulerError(f"the policy failed:\n{users_traceback(error)}") from None


class Remote(Connection):
    def __init__(self, exchange: Callable[[bytes], bytes], project: Project) -> None:
        self._remote = RemoteScheduler(exchange, len(project.scenario.platform.nodes))

    def invoke(self, invocation: Invocation) -> Reply:
        return self._remote.invoke(invocation)


class OverSocket(Remote):
    """A script gets a socket of its own, so that runs side by side never meet."""

    def __init__(self, project: Project) -> None:
        from elastisim_py.scheduling.channel import Channel

        super().__init__(self._exchange, project)
        self._script = project.script
        self._timeout = project.scenario.settings.scheduler_timeout
        self._process: subprocess.Popen[bytes] | None = None
        with ExitStack() as held:
            self._url = project.url or held.enter_context(_private_url())
            held.enter_context(_exclusive(self._url))
            try:
                self._channel = Channel(self._url, "scheduler", bind=True)
            except SimulationError as error:
                raise InputError(str(error)) from None
            self._held = held.pop_all()

    def open(self, notify: Callable[[str], None]) -> None:
        if self._script:
            self._process = subprocess.Popen(
                [
                    *(sys.executable, "-P", "-m", "elastisim_py", "schedule"),
                    *(f"--url={self._url}", f"--timeout={self._timeout}", "--", self._script),
                ],
                stderr=sys.stderr,
            )
        self._channel.await_peer(self._timeout, notify, self._require_script)

    def _require_script(self) -> None:
        if self._process and (status := self._process.poll()) is not None:
            raise BrokenScriptError(
                f"{self._script} ended with status {status} before it connected"
            )

    def _exchange(self, message: bytes) -> bytes:
        self._channel.send(message)
        return self._channel.receive()

    def close(self, error: str | None) -> None:
        # Our own script shares our terminal, where the error need not stand twice.
        reason = {"error": error} if error and not self._process else {}
        with self._held:
            self._channel.close(encode({"code": FINALIZE, **reason}))
        if self._process:
            try:
                self._process.wait(_PATIENCE_AFTER_FAILURE if error else None)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
            if self._process.returncode and not error:
                status = self._process.returncode
                raise SchedulerError(f"the run is complete, but {self._script} ended with {status}")


@contextmanager
def _private_url() -> Iterator[str]:
    parent = None if len(os.fsencode(tempfile.gettempdir())) < _LONGEST_SOCKET_FOLDER else "/tmp"
    with tempfile.TemporaryDirectory(prefix="elastisim-", dir=parent) as folder:
        yield f"ipc://{folder}/scheduler.ipc"


@contextmanager
def _exclusive(url: str) -> Iterator[None]:
    """ZeroMQ would delete whatever is at an ipc path: another run's socket, or a user's file."""
    if not url.startswith("ipc://") or url.startswith("ipc://@"):
        yield
        return
    path = Path(url.removeprefix("ipc://"))
    lock = Path(f"{path}.lock")
    try:
        if path.is_file():
            raise InputError(f"cannot use the socket {url}: a file is in its place")
        file = lock.open("a")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot use the socket {url}: {error}") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another run is using {url}; give this one its own with --url"
            ) from None
        except OSError:
            pass  # some cluster file systems have no locks
        try:
            yield
        finally:
            for leftover in (path, lock):
                with suppress(OSError):
                    leftover.unlink()
