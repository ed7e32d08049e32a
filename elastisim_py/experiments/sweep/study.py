"""One start of a sweep, from its spec to its tables."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from elastisim_py.experiments.sweep.attempts import Terms
from elastisim_py.experiments.sweep.cluster import run_on_cluster
from elastisim_py.experiments.sweep.local import Attempts, run_locally
from elastisim_py.experiments.sweep.plan import Planner
from elastisim_py.experiments.sweep.store import Store
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import MOST_SHOWN, Findings
from elastisim_py.formats.sweeps.folder import Entry, Index, Result
from elastisim_py.formats.sweeps.spec import read_spec
from elastisim_py.model.errors import InputError, SimulationError
from elastisim_py.model.version import VERSION
from elastisim_py.project.request import FilePath

if TYPE_CHECKING:
    from elastisim_py.analysis.sweeps import Sweep

Progress = Callable[[int, int], None]  # of runs ended, and of all runs

_SAVE_EVERY = 15.0


class Study:
    """`counts` has the runs so far that were simulated, that were reused, and that failed."""

    def __init__(
        self, spec: FilePath | Mapping[str, Any], out: FilePath, notify: Callable[[str], None]
    ) -> None:
        findings = Findings()
        files = InputFiles(findings)
        self._spec = read_spec(spec, files)
        planner = Planner(self._spec, files)
        self._runs = planner.runs()
        self._terms = Terms(
            self._spec.metrics_window,
            self._spec.keep,
            planner.extra_files(),
            self._spec.run_timeout,
        )
        findings.raise_errors()
        for note in findings.notes:
            notify(note)
        self._notify = notify
        self._results = [Result(status="missing")] * len(self._runs)
        self._ways = Counter[str]()
        self.store = Store(Path(out).absolute())
        self.counts = Counter[str]()

    def run(
        self, workers: int | None, cluster: object, on_progress: Progress = lambda *_: None
    ) -> Sweep:
        """The caller has claimed the store."""
        try:
            attempts = self._start(workers, cluster)
            with closing(attempts), ThreadPoolExecutor(1) as meanwhile:
                # Left to the end, this import would keep all cores but one waiting.
                meanwhile.submit(import_module, "elastisim_py.analysis.sweeps")
                self._collect(attempts, on_progress)
            if self._ways["refused"] == len(self._runs):
                problems = (line for result in self._results for line in result.error.splitlines())
                raise InputError(*list(dict.fromkeys(problems))[:MOST_SHOWN])
            return self._conclude()
        except OSError as error:
            raise SimulationError(f"the sweep cannot go on: {error}") from None

    def _start(self, workers: int | None, cluster: object) -> Attempts:
        if workers is None:
            workers = len(os.sched_getaffinity(0))
        elif workers < 1:
            raise InputError(f"workers: expected at least 1, found {workers}")
        requests = [run.request for run in self._runs]
        if cluster is not None:
            return run_on_cluster(requests, self._terms, self.store, workers, cluster, self._notify)
        return run_locally(requests, self._terms, self.store, workers)

    def _collect(self, attempts: Attempts, on_progress: Progress) -> None:
        """An earlier index stays until there is something new, as it may well be more complete."""
        due = time.monotonic()
        try:
            for position, (how, result) in attempts:
                self._results[position] = result
                self._ways[how] += 1
                self.counts[how if result.status == "done" else "failed"] += 1
                on_progress(self.counts.total(), len(self._runs))
                if how == "simulated" and time.monotonic() >= due:
                    self.store.write_index(self._index())
                    due = time.monotonic() + _SAVE_EVERY
        except (KeyboardInterrupt, SimulationError, OSError):
            if self._ways["simulated"]:
                self.store.write_index(self._index())
            raise

    def _index(self) -> Index:
        pairs = zip(self._runs, self._results, strict=True)
        return Index(
            simulator=f"elastisim-py {VERSION}",
            title=self._spec.title,
            description=self._spec.description,
            axes=[axis.columns for axis in self._spec.axes],
            baseline=self._spec.baseline,
            metrics_window=self._spec.metrics_window,
            runs=[Entry(run.labels, run.seed, result) for run, result in pairs],
        )

    def _conclude(self) -> Sweep:
        from elastisim_py.analysis.sweeps import Sweep, write_tables

        index = self._index()
        self.store.write_index(index)
        result = Sweep(index, self.store.folder)
        write_tables(result)
        return result
