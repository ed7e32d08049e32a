"""What a runner does with one run: load it, see whether it is done, simulate it, measure it."""

from __future__ import annotations

import dataclasses
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from elastisim_py.experiments.pipe import Order
from elastisim_py.experiments.run import prepare, run
from elastisim_py.experiments.sweep.identity import identity, local_modules
from elastisim_py.experiments.sweep.store import Store, run_name
from elastisim_py.formats.summary import SUMMARY_NAME, read_summary, write_summary
from elastisim_py.formats.sweeps.folder import RECORD_NAME, Record, Result, read_record, write_json
from elastisim_py.formats.windows import Window
from elastisim_py.model.errors import InputError
from elastisim_py.project.loading import Project
from elastisim_py.project.request import Request

_OUTPUT_NAME = "output.txt"
_QUOTED_BYTES, _QUOTED_LINES = 4000, 8


class Terms(NamedTuple):
    """What is the same for all runs. `keep` is None for all tables; a `timeout` of 0 is none."""

    metrics_window: str
    keep: tuple[str, ...] | None
    files: list[Path]
    timeout: float


class Attempt(NamedTuple):
    """A run is `refused` if its inputs are wrong."""

    how: Literal["simulated", "reused", "refused"]
    result: Result


class Loaded(NamedTuple):
    """`name` is that of the run's folder. `companions` are its script's modules and data."""

    name: str
    project: Project
    companions: list[Path]


def attempt(request: Request, terms: Terms, store: Store) -> Attempt:
    loaded = load(request, terms, store)
    if isinstance(loaded, Attempt):
        return loaded
    with store.staging(loaded.name) as folder:
        return Attempt("simulated", perform(loaded, terms, folder))


def load(request: Request, terms: Terms, store: Store) -> Loaded | Attempt:
    """An `Attempt` if there is nothing to simulate. Only loading tells which files a run reads."""
    gc.disable()  # reading makes millions of objects, and no garbage
    try:
        project = prepare(replace(request, out=store.unfinished))
        if project.url:
            raise InputError(
                f"{request.configuration}: runs cannot share its zmq_url; name a scheduler"
            )
    except InputError as error:
        return Attempt("refused", Result(status="failed", error=str(error)))
    finally:
        gc.enable()
    companions = [*(local_modules(project.script) if project.script else ()), *terms.files]
    name = run_name(identity(request, project, companions))
    if result := _earlier_result(store.folder / name, terms):
        return Attempt("reused", replace(result, folder=name))
    return Loaded(name, project, companions)


def _earlier_result(folder: Path, terms: Terms) -> Result | None:
    record = read_record(folder)
    if record is None or record.result.status != "done":
        return None
    if any(terms.keep is None or table in terms.keep for table in record.dropped):
        return None
    if record.metrics_window != terms.metrics_window:
        if record.dropped:
            return None
        try:
            result = _measured(record.result, folder, terms)
        except InputError as error:
            return replace(record.result, status="failed", error=str(error), metrics={})
        record = replace(record, result=result, metrics_window=terms.metrics_window)
        write_json(record, folder / RECORD_NAME)
    return record.result


def perform(loaded: Loaded, terms: Terms, folder: Path) -> Result:
    """Fills `folder` with the run's files and its record, whether it succeeds or fails."""
    outputs = loaded.project.outputs
    tables = {table: folder / path.name for table, path in outputs.tables.items()}
    outputs = replace(outputs, tables=tables, summary=folder / SUMMARY_NAME)
    with _output_to(folder / _OUTPUT_NAME):
        order = Order(replace(loaded.project, outputs=outputs))
        summary, error, *_ = run(order, lambda _: None, owns_process=True, isolated=True)
    result = Result(status="done", folder=loaded.name, notes=summary["notices"] if summary else [])
    if error:
        cause = f"{error}\n{_last_lines(folder / _OUTPUT_NAME)}".strip()
        return _record(replace(result, status="failed", error=cause), folder)
    try:
        result = _measured(result, folder, terms)
    except InputError as refusal:
        _record(result, folder)  # a window that does not fit need not cost the simulation
        return replace(result, status="failed", error=str(refusal))
    return _record(result, folder, terms.metrics_window, _drop_tables(folder, terms.keep))


def _record(
    result: Result, folder: Path, window: str | None = None, dropped: Sequence[str] = ()
) -> Result:
    sizes = {name: path.stat().st_size for name, path in files_in(folder).items()}
    record = Record(result=result, metrics_window=window, sizes=sizes, dropped=list(dropped))
    write_json(record, folder / RECORD_NAME)
    return result


def files_in(folder: Path) -> dict[str, Path]:
    """A run's files by their names from its folder on, those of its scheduler included."""
    return {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}


def _measured(result: Result, folder: Path, terms: Terms) -> Result:
    from elastisim_py.analysis.job_table import read_job_table
    from elastisim_py.analysis.metrics import metrics, with_default_window

    table = dataclasses.replace(read_job_table(folder), label="metrics_window")  # for messages
    window: Window | str | None = terms.metrics_window
    if not window:
        table, window = with_default_window(table, "metrics_window:")
    notes = list(dict.fromkeys([*result.notes, *table.notes]))
    return replace(result, notes=notes, metrics=metrics(table, window))


def _drop_tables(folder: Path, keep: tuple[str, ...] | None) -> list[str]:
    if keep is None:
        return []
    summary = read_summary(folder / SUMMARY_NAME)
    dropped = [table for table in summary["tables"] if table not in keep]
    for table in dropped:
        (folder / summary["tables"].pop(table)).unlink()
    write_summary(summary, folder / SUMMARY_NAME)
    return dropped


@contextmanager
def _output_to(path: Path) -> Iterator[None]:
    """Catches what a scheduler prints. The file stays only if there was something."""
    earlier = {number: os.dup(number) for number in (1, 2)}
    try:
        with path.open("ab") as file:
            for number in earlier:
                os.dup2(file.fileno(), number)
        yield
    finally:
        sys.stderr.flush()
        for number, copy in earlier.items():
            os.dup2(copy, number)
            os.close(copy)
    if not path.stat().st_size:
        path.unlink()


def _last_lines(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _QUOTED_BYTES))
        return "\n".join(file.read().decode(errors="replace").splitlines()[-_QUOTED_LINES:])
