"""A run's result files, from their first row until they replace the earlier ones."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from elastisim_py.core.simulation import Simulation
from elastisim_py.execution.extension import JobColumns
from elastisim_py.formats.staged_file import (
    StagedFile,
    clean_up_after_crashes,
    commit_together,
    new_token,
    one_at_a_time,
)
from elastisim_py.formats.summary import Summary, read_summary, summary_text
from elastisim_py.formats.table_writer import TableWriter
from elastisim_py.formats.tables import TABLES
from elastisim_py.model.attributes import own_attributes
from elastisim_py.model.errors import InputError
from elastisim_py.model.host_names import HostLists
from elastisim_py.model.nodes import NodeList
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tables import (
    INTERRUPTION_TABLES,
    JOB_ATTRIBUTES,
    NODE_UTILIZATION,
    SCHEDULER_RECORDS,
    SHARES,
    WAIT_REASONS,
)
from elastisim_py.recording.headline import Headline
from elastisim_py.recording.interruptions import InterruptionRecorder
from elastisim_py.recording.jobs import JobRecorder
from elastisim_py.recording.nodes import NodeRecorder
from elastisim_py.recording.shares import ShareRecorder, capacities
from elastisim_py.recording.wait_reasons import WaitRecorder

_USUAL_NAMES = {table: f"{table}.csv" for table in TABLES}


def clean_up(tables: Mapping[str, Path], summary: Path) -> None:
    """Removes what a killed run has left where these results go."""
    with one_at_a_time(summary.resolve().parent):
        clean_up_after_crashes([*tables.values(), summary], _USUAL_NAMES.values())


class ResultFiles:
    """Stages the files of one run. It must end with `discard`, whether or not it has committed."""

    def __init__(self, tables: Mapping[str, Path], summary: Path) -> None:
        self._tables = {name: path.absolute() for name, path in tables.items()}
        self._summary = summary.absolute()  # a scheduler in this process may change the folder
        self._files: list[StagedFile] = []
        self._token = new_token()
        self.resources: dict[str, object] = {}  # the machine's, if any job asks for some
        self.has_records = False

    @property
    def would_replace_any(self) -> bool:
        return any(path.is_file() for path in (*self._tables.values(), self._summary))

    def open(self, scenario: Scenario, job_columns: JobColumns) -> TableWriter:
        for path in (*self._tables.values(), self._summary):
            path.parent.mkdir(parents=True, exist_ok=True)
        clean_up(self._tables, self._summary)
        with one_at_a_time(self._summary.resolve().parent):
            for path in (*self._tables.values(), self._summary):
                self._files.append(StagedFile(path, self._token))
        writes = {name: file.write for name, file in zip(self._tables, self._files, strict=False)}
        self._writer = TableWriter(writes, scenario.platform, job_columns)
        self._job_columns = job_columns
        return self._writer

    def record(
        self, scenario: Scenario, simulation: Simulation, covered: tuple[float, float] | None = None
    ) -> None:
        """Sets the observers that every run has. The headline figures come first in a summary."""
        platform = scenario.platform
        host_lists = HostLists([node.name for node in platform.nodes])
        count = len(platform.nodes)
        self.node_names = host_lists.text(NodeList([(0, count)], count))
        recorder = JobRecorder(self._writer, host_lists, simulation.state, self._job_columns)
        simulation.state.observers[:0] = [Headline(scenario, simulation, covered), recorder]
        kept_by = None
        if SHARES.name in self._tables and (inventory := scenario.inventory):
            self.resources = capacities(inventory, host_lists)
            shares = ShareRecorder(self._writer, host_lists, inventory, simulation)
            simulation.state.observers.insert(2, shares)
            kept_by = shares.kept_text
        self._interruptions = InterruptionRecorder(self._writer, simulation, platform, kept_by)
        simulation.state.observers.append(self._interruptions)
        if JOB_ATTRIBUTES.name in self._tables:
            for row in own_attributes(scenario.jobs):
                self._writer.add_row(JOB_ATTRIBUTES, *row)
        if WAIT_REASONS.name in self._tables:
            simulation.state.observers.append(WaitRecorder(self._writer, simulation.kernel))
        if NODE_UTILIZATION.name in self._tables:
            node_recorder = NodeRecorder(self._writer, simulation.kernel, platform)
            simulation.state.nodes.observers.append(node_recorder)

    def table_files(self) -> dict[str, str]:
        """Where the tables are, as the summary says it. The observers must be closed."""
        return {
            table: os.path.relpath(path, self._summary.parent)
            for table, path in self._written().items()
            if not path.exists() or path.is_file()
        }

    def commit(self, summary: Summary) -> None:
        self._files[-1].write(summary_text(summary))
        written = self._written()
        pairs = zip(self._tables, self._files, strict=False)
        files = [file for table, file in pairs if table in written]
        commit_together([*files, self._files[-1]], self._obsolete_tables(written))

    def discard(self) -> None:
        for file in self._files:
            file.discard()

    def _written(self) -> dict[str, Path]:
        unused = {table.name for table in INTERRUPTION_TABLES} - self._interruptions.used
        if not self.has_records:
            unused.add(SCHEDULER_RECORDS.name)
        return {table: path for table, path in self._tables.items() if table not in unused}

    def _obsolete_tables(self, written: Mapping[str, Path]) -> list[Path]:
        """Those of the run before that this one lacks. A file that the user has named stays."""
        earlier = None
        with suppress(InputError):
            earlier = read_summary(self._summary).get("tables") if self._summary.is_file() else None
        if not isinstance(earlier, dict):
            return []
        return [
            self._summary.parent / name
            for table, name in _USUAL_NAMES.items()
            if earlier.get(table) == name and table not in written
        ]
