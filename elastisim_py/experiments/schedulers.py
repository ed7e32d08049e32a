"""Connects a run to its scheduler: a policy, a function, a script, or a socket."""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from elastisim_py.adapters.elastisim.client import Client, Schedule, decode_message
from elastisim_py.adapters.elastisim.protocol import FINALIZE, Invocation, Reply
from elastisim_py.adapters.elastisim.script import run_script, users_traceback
from elastisim_py.adapters.elastisim.server import ProtocolServer
from elastisim_py.adapters.elastisim.wire import RemoteScheduler, encode
from elastisim_py.core.simulation import Decide
from elastisim_py.execution.engine import Engine
from elastisim_py.experiments.look_ahead import look_ahead
from elastisim_py.experiments.pipe import Order
from elastisim_py.model.errors import InputError, SchedulerError, SimulationError
from elastisim_py.model.features import offering
from elastisim_py.model.site_info import SiteInfo
from elastisim_py.policies.scheduler import Scheduler
from elastisim_py.scheduling.policies.catalog import make_policy
from elastisim_py.scheduling.policies.policy import parts_of

_LONGEST_SOCKET_FOLDER = 60  # a Unix socket's whole path has room for about 100 bytes
_PATIENCE_AFTER_FAILURE = 3.0
_PATIENCE_WITH_LATECOMERS = 1.0

Notify = Callable[[str], None]


class BrokenScriptError(SchedulerError):
    """A script ended before it had scheduled anything."""


class Connection:
    """A run's scheduler. What it says through `notify` is kept in the summary; `say` is not."""

    record: Callable[[float, str, float], None]  # takes what it records; the run sets this

    def __init__(self, order: Order, engine: Engine, notify: Notify, say: Notify) -> None:
        self._order = order
        self._scenario = order.project.scenario
        self._folder = order.project.outputs.scheduler_folder.absolute()
        self._engine = engine
        self._notify = notify
        self._say = say

    def run(self, step_through: Callable[[Decide], None]) -> None:
        """Waits until the scheduler is ready, and has the simulation stepped with it."""
        raise NotImplementedError

    def close(self, error: str | None) -> None:
        """Tells the scheduler that the run is over, and why if it failed."""

    def _by_invocations(
        self, invoke: Callable[[Invocation], Reply], client: Client | None
    ) -> Decide:
        """`client` is the other side, if that is in this process."""
        project, folder = self._order.project, self._folder
        folder.mkdir(exist_ok=True)
        on_run = {"options": project.options, "seed": project.seed, "folder": _portable(folder)}

        def invoke_and_record(invocation: Invocation) -> Reply:
            invocation.header.update(on_run)
            on_run.clear()  # only the first call has these keys
            time, reply = invocation.header["time"], invoke(invocation)
            for name, value in reply.records:
                self.record(time, name, value)
            return reply

        server = ProtocolServer(self._scenario, self._engine, invoke_and_record, self._notify)
        if client and not self._engine.uses_simgrid:
            client.let_look_ahead(partial(look_ahead, self._engine.simulation, server, client))
        return server.decide

    def _by_messages(self, exchange: Callable[[bytes], bytes], client: Client | None) -> Decide:
        remote = RemoteScheduler(exchange, len(self._scenario.platform.nodes))
        return self._by_invocations(remote.invoke, client)

    def _by_state(self, schedule: Schedule) -> Decide | None:
        """A built-in policy needs no protocol."""
        parts = parts_of(schedule)
        if parts is None:
            return None
        state = self._engine.simulation.state
        return Scheduler(parts, state, SiteInfo.of(self._scenario), self._notify).decide


def _portable(path: Path) -> str:
    """JSON cannot hold a name that is no Unicode."""
    return os.fsencode(path).decode(errors="replace")


class NamedPolicy(Connection):
    """A built-in policy, a feature's, or a plug-in."""

    def run(self, step_through: Callable[[Decide], None]) -> None:
        name = self._order.project.policy
        if feature := offering(name):
            make = feature.load(feature.policies[name].make)
            step_through(make(self._scenario, self._engine.simulation.state).decide)
            return
        schedule = make_policy(name)
        client = Client(schedule)

        def invoke(invocation: Invocation) -> Reply:
            try:
                return client.invoke(invocation)
            except SimulationError:
                raise
            except Exception as error:
                raise SchedulerError(f"the policy failed:\n{users_traceback(error)}") from None

        step_through(self._by_state(schedule) or self._by_invocations(invoke, client))


class Function:
    """A caller's `schedule` function. `failure` is what it has raised."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.failure: Exception | None = None
        self.client = Client(schedule)

    def exchange(self, message: bytes) -> bytes:
        """It gets the very messages that a script gets. Raises `SchedulerError`."""
        try:
            return self.client.answer(decode_message(message))
        except Exception as error:
            self.failure = error
            raise SchedulerError(f"the scheduler raised {error!r}") from None


class CallersFunction(Connection):
    """A function in this process, or behind `exchange` in the one that started it."""

    def __init__(
        self,
        order: Order,
        engine: Engine,
        notify: Notify,
        say: Notify,
        exchange: Callable[[bytes], bytes],
        function: Function | None,
    ) -> None:
        super().__init__(order, engine, notify, say)
        self._exchange = exchange
        self._function = function

    def run(self, step_through: Callable[[Decide], None]) -> None:
        function = self._function
        direct = self._by_state(function.schedule) if function else None
        client = function.client if function else None
        step_through(direct or self._by_messages(self._exchange, client))


class ScriptInProcess(Connection):
    """The simulation runs inside the script's call of `pass_algorithm`."""

    _late_failure = ""

    def run(self, step_through: Callable[[Decide], None]) -> None:
        script = self._order.project.script
        assert script is not None
        ends: list[BaseException | None] = []

        def host(schedule: Schedule, _url: str | None) -> None:
            if ends:
                raise RuntimeError("pass_algorithm was called twice, but the run is over")
            try:
                client = Client(schedule)
                step_through(self._by_messages(_exchange_with(client, script), client))
            except BaseException as error:
                ends.append(error)  # the script may catch it
                raise
            ends.append(None)

        failure = self._run_script(script, host)
        if not ends:
            raise BrokenScriptError(f"{script} ended before it scheduled anything{failure}")
        if ends[0] is not None:
            raise ends[0]
        self._late_failure = failure

    def _run_script(self, script: Path, host: Callable[[Schedule, str | None], None]) -> str:
        """Returns how it failed, if it did."""
        try:
            run_script(script, host)
        except SystemExit as stop:
            return f": it exited with {stop.code!r}" if stop.code else ""
        except InputError as error:
            return f": {error}"
        except Exception as error:
            return f":\n{users_traceback(error)}"
        return ""

    def close(self, error: str | None) -> None:
        if self._late_failure and not error:
            script = self._order.project.script
            raise SchedulerError(f"the run is complete, but {script} failed{self._late_failure}")


def _exchange_with(client: Client, script: Path) -> Callable[[bytes], bytes]:
    def exchange(message: bytes) -> bytes:
        try:
            return client.answer(decode_message(message))
        except (Exception, SystemExit) as error:
            raise SchedulerError(f"{script} failed:\n{users_traceback(error)}") from None

    return exchange


class OverSocket(Connection):
    """A script gets a socket of its own, so that runs side by side never meet."""

    def __init__(self, order: Order, engine: Engine, notify: Notify, say: Notify) -> None:
        from elastisim_py.adapters.elastisim.channel import Channel

        super().__init__(order, engine, notify, say)
        self._script = order.project.script
        self._timeout = self._scenario.settings.scheduler_timeout
        self._process: subprocess.Popen[bytes] | None = None
        with ExitStack() as held:
            self._url = order.project.url or held.enter_context(_private_url())
            held.enter_context(_exclusive(self._url))
            try:
                self._channel = Channel(self._url, "scheduler", bind=True)
            except SimulationError as error:
                raise InputError(str(error)) from None
            self._address = held.pop_all()
        self._held = ExitStack()
        self._held.enter_context(self._address)

    def run(self, step_through: Callable[[Decide], None]) -> None:
        if self._script:
            self._start(self._script)
        self._channel.await_peer(self._timeout, self._say, self._require_script)
        if not self._order.project.url:
            self._address.close()  # nobody else is to connect, and a kill now leaves no folder
        step_through(self._by_messages(self._exchange, None))

    def _start(self, script: Path) -> None:
        # The script sees this pipe close when we die, however that happens.
        theirs, ours = os.pipe()
        self._held.callback(os.close, ours)
        options = f"--url={self._url}", f"--timeout={self._timeout}", f"--parent-pipe={theirs}"
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "elastisim_py", "schedule", *options, "--", script],
                stdout=self._order.stderr if self._order.keeps_stdout_clean else None,
                stderr=self._order.stderr,
                pass_fds=[theirs],
            )
        finally:
            os.close(theirs)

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
                self._await_exit(self._process, error)

    def _await_exit(self, process: subprocess.Popen[bytes], error: str | None) -> None:
        try:
            process.wait(_PATIENCE_AFTER_FAILURE if error else None)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        if process.returncode and not error:
            status = process.returncode
            raise SchedulerError(f"the run is complete, but {self._script} ended with {status}")


def dismiss_scheduler(url: str, reason: str) -> None:
    """Tells a scheduler that waits at a socket that no run will come."""
    from elastisim_py.adapters.elastisim.channel import Channel

    with suppress(InputError, SimulationError), _exclusive(url):
        channel = Channel(url, "scheduler", bind=True)
        try:
            channel.await_peer(_PATIENCE_WITH_LATECOMERS, lambda _: None)
        finally:
            channel.close(encode({"code": FINALIZE, "error": reason}))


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
