"""The process in which a simulation runs. However the run ends, it writes what it has."""

from __future__ import annotations

import gc
import os
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import NoReturn

from elastisim_py.analysis.headline import headline_metrics
from elastisim_py.engine.simulation import Simulation
from elastisim_py.experiments.pipe import Notice, Order, Outcome, Pipe, Progress
from elastisim_py.experiments.schedulers import (
    BrokenScriptError,
    Connection,
    InProcess,
    OverSocket,
    Remote,
)
from elastisim_py.formats.summary import FORMAT_VERSION, Summary, write_summary
from elastisim_py.formats.table_writer import TableWriter
from elastisim_py.model.errors import ElastisimError, InputError, SimulationError
from elastisim_py.model.version import VERSION
from elastisim_py.scheduling.protocol import SchedulerError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_HEARTBEAT = 0.1


def work(pipe: Pipe, order: Order, native_log: int) -> NoReturn:
    """SimGrid's own output goes to `native_log`, so that the parent can put an abort into words."""
    status = 1
    try:
        sys.stderr = open(os.dup(2), "w", buffering=1, errors="backslashreplace")  # noqa: SIM115
        if order.keeps_stdout_clean:
            os.dup2(2, 1)
        os.dup2(native_log, 2)
        # The run makes few cycles, and a full collection walks all of the jobs.
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)
        gc.enable()
        outcome = _Run(pipe, order).perform()
        with suppress(OSError):
            pipe.send(outcome)
            sys.stdout.flush()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)  # SimGrid's destructors take seconds on a large platform


def _on_stop_signal(*_: object) -> None:
    _ignore_stop_signals()
    raise KeyboardInterrupt


def _ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)


class _Run:
    def __init__(self, pipe: Pipe, order: Order) -> None:
        self._pipe = pipe
        self._order = order
        self._project = order.project
        self._notices = list(order.project.notes)
        self._started: tuple[Simulation, TableWriter] | None = None

    def perform(self) -> Outcome:
        scheduler: Connection | None = None
        error: ElastisimError | None = None
        interrupted = False
        try:
            for number in STOP_SIGNALS:
                if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:
                    signal.signal(number, _on_stop_signal)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            threading.Thread(target=self._keep_in_touch, daemon=True).start()
            if self._order.only_load:
                Simulation(self._project.scenario, force_simgrid=True)
                return Outcome(None, None)
            scheduler = self._connect()
            self._simulate(scheduler)
            _ignore_stop_signals()
        except KeyboardInterrupt:
            error, interrupted = self._with_time("interrupted"), True
        except InputError as refusal:
            error = refusal
        except SimulationError as failure:
            error = self._with_time(str(failure))
        except OSError as failure:
            error = self._with_time(f"cannot write the results: {failure}")
        except MemoryError:
            error = self._with_time("out of memory")
        except Exception:
            error = self._with_time(f"this is a fault in elastisim-py:\n{traceback.format_exc()}")
        _ignore_stop_signals()
        return self._finish(scheduler, error, interrupted)

    def _connect(self) -> Connection:
        if self._order.calls_back:
            return Remote(self._call_back, self._project)
        return (
            InProcess(self._project.policy) if self._project.policy else OverSocket(self._project)
        )

    def _call_back(self, message: bytes) -> bytes:
        self._pipe.send(message)
        reply = self._pipe.receive()
        if not isinstance(reply, bytes):
            raise SchedulerError(reply or "the calling process is gone")
        return reply

    def _simulate(self, scheduler: Connection) -> None:
        scenario, outputs = self._project.scenario, self._project.outputs
        simulation = Simulation(scenario)
        for path in outputs.paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        writer = TableWriter(outputs.tables, scenario)
        self._started = simulation, writer
        try:
            scheduler.open(lambda text: self._pipe.send(Notice(text)))
        except BrokenScriptError as error:
            if not outputs.summary.exists():
                raise
            self._started = None  # a typing slip in a script must not cost the last run's results
            raise InputError(f"{error}; the earlier results are untouched") from None
        simulation.run(scheduler, writer, self._notify)

    def _notify(self, text: str) -> None:
        self._notices.append(text)
        self._pipe.send(Notice(text))

    def _keep_in_touch(self) -> None:
        """Reports progress, and ends the run if nobody is left to report to."""
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            while True:
                self._pipe.send(self._progress())
                time.sleep(_HEARTBEAT)
        except OSError:
            os.kill(os.getpid(), signal.SIGTERM)

    def _progress(self) -> Progress:
        if self._started is None:
            return Progress(0, 0.0)
        return Progress(len(self._started[1].jobs), self._started[0].now)

    def _with_time(self, cause: str) -> SimulationError:
        return SimulationError(
            f"at simulated time {self._progress().simulated_time:.15g} s: {cause}"
        )

    def _finish(
        self, scheduler: Connection | None, error: ElastisimError | None, interrupted: bool
    ) -> Outcome:
        summary = None
        try:
            if self._started:
                summary = self._write_results(*self._started, error)
        except OSError as failure:
            error = SimulationError(f"cannot write the results: {failure}")
        try:
            if scheduler:
                scheduler.close(None if error is None else str(error))
        except SimulationError as failure:
            error = failure
        return Outcome(summary, error, interrupted)

    def _write_results(
        self, simulation: Simulation, writer: TableWriter, error: ElastisimError | None
    ) -> Summary:
        project, totals = self._project, simulation.totals
        folder = project.outputs.summary.parent
        summary = {
            "format_version": FORMAT_VERSION,
            "simulator": f"elastisim-py {VERSION}",
            "complete": error is None,
            "error": error and str(error),
            "inputs": {name: f"sha256:{digest}" for name, digest in project.hashes.items()},
            "scheduler": project.policy or str(project.script or project.url),
            "settings": project.scenario.settings.recorded(),
            "simgrid_flags": list(project.scenario.simgrid_flags),
            "nodes": len(project.scenario.platform.nodes),
            "gpus": sum(node.hardware.num_gpus for node in project.scenario.platform.nodes),
            **({"workload": project.origin} if project.origin else {}),
            "metrics": headline_metrics(project.scenario, writer.jobs, totals),
            "shortcuts": {
                "folded_task_runs": totals.folded_task_runs,
                "timers": totals.timers,
                "unfolded_task_runs": totals.unfolded_task_runs,
                "fold_breaks": totals.fold_breaks,
            },
            "notices": self._notices,
            "tables": {
                table: os.path.relpath(path, folder)
                for table, path in project.outputs.tables.items()
                if not path.exists() or path.is_file()
            },
        }
        writer.commit()
        write_summary(summary, project.outputs.summary)
        return summary


if __name__ == "__main__":
    _pipe = Pipe(socket.socket(fileno=int(sys.argv[1])))
    work(_pipe, _pipe.receive(), int(sys.argv[2]))
