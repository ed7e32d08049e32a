"""One run, in whichever process. However it ends, it writes what is worth keeping."""

from __future__ import annotations

import gc
import signal
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from elastisim_py.core.simulation import Decide
from elastisim_py.execution.engine import Engine
from elastisim_py.experiments.pipe import Listener, Notice, Order, Outcome, Progress
from elastisim_py.experiments.records import Records
from elastisim_py.experiments.schedulers import (
    BrokenScriptError,
    CallersFunction,
    Connection,
    Function,
    NamedPolicy,
    OverSocket,
    ScriptInProcess,
)
from elastisim_py.experiments.stepping import Stepper
from elastisim_py.formats.summary import FORMAT_VERSION, Summary
from elastisim_py.formats.windows import as_period
from elastisim_py.model.errors import ElastisimError, InputError, SimulationError
from elastisim_py.model.scheduler_names import with_options
from elastisim_py.model.version import VERSION
from elastisim_py.recording.results import ResultFiles

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Run:
    """A run. A caller's function is behind `exchange`; in this process, it is also `function`."""

    def __init__(
        self,
        order: Order,
        listener: Listener,
        exchange: Callable[[bytes], bytes] | None,
        function: Function | None = None,
    ) -> None:
        self._order = order
        self._project = order.project
        self._listener = listener
        self._exchange = exchange
        self._function = function
        self._notices = list(order.project.notes)
        self._files = ResultFiles(order.project.outputs.tables, order.project.outputs.summary)
        self._records = Records()
        self._engine: Engine | None = None
        self._stepper: Stepper | None = None
        self._scheduler: Connection | None = None
        self.is_abandoned = False  # its caller was killed, so it must write nothing

    def perform(self, *, with_simgrid: bool, owns_process: bool) -> Outcome:
        """Only a run that `owns_process` may set its signal handlers and its garbage collector."""
        if owns_process:
            # A run makes few cycles, and a full collection walks all of the jobs.
            gc.freeze()
            gc.set_threshold(50_000, 20, 100)
            gc.enable()
        try:
            return self._finish(*self._try_to_simulate(with_simgrid, owns_process))
        finally:
            self._files.discard()

    def _try_to_simulate(
        self, with_simgrid: bool, owns_process: bool
    ) -> tuple[ElastisimError | None, bool]:
        """Returns why it stopped early, if it did, and whether that was an interrupt."""
        try:
            with _interruptible(owns_process):
                self._simulate(with_simgrid)
        except KeyboardInterrupt:
            return self._with_time("interrupted"), True
        except (InputError, BrokenScriptError) as refusal:
            return refusal, False
        except SimulationError as failure:
            cause = str(failure)
        except OSError as failure:
            cause = f"cannot write the results: {failure}"
        except MemoryError:
            cause = "out of memory"
        except Exception:
            cause = f"this is a fault in elastisim-py:\n{traceback.format_exc()}"
        else:
            return None, False
        return self._with_time(cause), False

    def progress(self) -> Progress:
        if self._engine is None:
            return Progress(0, 0.0)
        simulation = self._engine.simulation
        ended = simulation.state.submitted - len(simulation.state.jobs)
        return Progress(ended, simulation.kernel.now)

    def _simulate(self, with_simgrid: bool) -> None:
        scenario = self._project.scenario
        engine = Engine(scenario, with_simgrid=with_simgrid)
        if self._order.only_load:
            return
        self._scheduler = self._connect(engine)
        writer = self._files.open(scenario, engine.job_columns())
        engine.open(writer)
        self._records.open(writer)
        covered = as_period(self._project.origin.get("covered"))
        self._files.record(scenario, engine.simulation, covered)
        self._engine = engine
        stepper = Stepper(engine.simulation, lambda: self._listener(self.progress()))
        self._stepper = stepper
        self._listener(self.progress())

        def step_through(decide: Decide) -> None:
            engine.run(partial(stepper.run, decide))

        self._scheduler.record = self._records.add
        self._scheduler.run(step_through)

    def _connect(self, engine: Engine) -> Connection:
        given = self._order, engine, self._notify, lambda text: self._listener(Notice(text))
        if self._exchange:
            return CallersFunction(*given, self._exchange, self._function)
        if self._project.policy:
            return NamedPolicy(*given)
        if self._order.runs_script:
            return ScriptInProcess(*given)
        return OverSocket(*given)

    def _notify(self, text: str) -> None:
        self._notices.append(text)
        self._listener(Notice(text))

    def _with_time(self, cause: str) -> SimulationError:
        now = self.progress().simulated_time
        return SimulationError(f"at simulated time {now:.15g} s: {cause}")

    def _finish(self, error: ElastisimError | None, interrupted: bool) -> Outcome:
        summary = None
        engine = None if self.is_abandoned or isinstance(error, InputError) else self._engine
        has_nothing = error and engine and not engine.simulation.totals.jobs_run
        if has_nothing and self._files.would_replace_any:
            kind = InputError if isinstance(error, BrokenScriptError) else SimulationError
            separator = "\n" if "\n" in str(error) else "; "
            error = kind(f"{error}{separator}the earlier results are untouched")
        elif engine:
            try:
                summary = self._summary(engine, error)
                self._files.commit(summary)
            except OSError as failure:
                summary, error = None, SimulationError(f"cannot write the results: {failure}")
        try:
            if self._scheduler:
                self._scheduler.close(None if error is None else str(error))
        except SimulationError as failure:
            error = failure
        stepper = self._stepper
        share = stepper.scheduler_seconds / stepper.seconds if stepper and stepper.seconds else None
        return Outcome(summary, error, interrupted, share)

    def _summary(self, engine: Engine, error: ElastisimError | None) -> Summary:
        project, totals = self._project, engine.simulation.totals
        nodes = project.scenario.platform.nodes
        metrics = engine.close()
        for extension in engine.extensions:
            for notice in extension.notices():
                self._notify(notice)
        recorded = self._records.metrics(engine.simulation.kernel.now)
        self._files.has_records = bool(recorded)
        script = with_options(str(project.script), project.options) if project.script else ""
        return {
            "format_version": FORMAT_VERSION,
            "simulator": f"elastisim-py {VERSION}",
            "complete": error is None,
            "error": error and str(error),
            "inputs": {name: f"sha256:{digest}" for name, digest in project.hashes.items()},
            "scheduler": project.policy or script or project.url,
            "settings": project.scenario.settings.recorded(),
            "simgrid_flags": list(project.scenario.simgrid_flags),
            "nodes": len(nodes),
            "node_names": self._files.node_names,
            "gpus": sum(node.hardware.num_gpus for node in nodes),
            **({"resources": self._files.resources} if self._files.resources else {}),
            **({"workload": project.origin} if project.origin else {}),
            "metrics": metrics,
            **({"recorded": recorded} if recorded else {}),
            "contention": engine.had_contention,
            "shortcuts": {
                "folded_task_runs": totals.folded_task_runs,
                "timers": totals.timers,
                "unfolded_task_runs": totals.unfolded_task_runs,
                "fold_breaks": totals.fold_breaks,
            },
            "notices": self._notices,
            "tables": self._files.table_files(),
        }


@contextmanager
def _interruptible(owns_process: bool) -> Iterator[None]:
    """The first signal to stop raises `KeyboardInterrupt`. None can cut the writing short."""

    def ignore_signals() -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)

    def interrupt(*_: object) -> None:
        ignore_signals()
        raise KeyboardInterrupt

    if not owns_process:
        yield
        return
    for number in STOP_SIGNALS:
        is_under_nohup = number == signal.SIGHUP and signal.getsignal(number) is signal.SIG_IGN
        if not is_under_nohup:
            signal.signal(number, interrupt)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        ignore_signals()
