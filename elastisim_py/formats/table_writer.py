"""Writes the engine's records as CSV tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path

from elastisim_py.formats.job_details import JOB_DETAILS, details_of
from elastisim_py.formats.staged_file import StagedFile
from elastisim_py.formats.tables import FIXED_HEADERS, UNKNOWN, any_cell, text_cell
from elastisim_py.model.records import JobResult, Occupancy, Sample
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tables import Cell, Table
from elastisim_py.model.text import number_text


class TableWriter:
    """A `model.records.Sink`. `paths` has the tables that this run writes."""

    def __init__(self, paths: Mapping[str, Path], scenario: Scenario) -> None:
        self.jobs: list[JobResult] = []
        self._specs = scenario.jobs
        self._names = [text_cell(node.name) for node in scenario.platform.nodes]
        self._files = {table: StagedFile(path) for table, path in paths.items()}
        for table, file in self._files.items():
            file.write((FIXED_HEADERS.get(table) or ",".join(["Time", *self._names])) + "\n")

    def job_ended(self, result: JobResult) -> None:
        self.jobs.append(result)
        if result.status == "rejected":
            row = f"{number_text(result.end_time)},{result.id},{text_cell(result.reason)}\n"
            self._files["rejections"].write(row)

    def job_resized(self, time: float, job: int, before: int, after: int) -> None:
        self._write_numbers("resizes", [time, job, before, after])

    def nodes_changed(self, time: float, nodes: Sequence[int], occupancy: Occupancy) -> None:
        running, expected = (";".join(map(str, jobs)) or "none" for jobs in occupancy)
        after = f",{occupancy.state.name.lower()},{running},{expected}\n"
        self._write_per_node("node_utilization", f"{number_text(time)},", nodes, after)

    def task_ended(
        self, time: float, job: int, nodes: Sequence[int], task: str, duration: float
    ) -> None:
        after = f",{text_cell(task)},{number_text(duration)}\n"
        self._write_per_node("task_times", f"{number_text(time)},{job},", nodes, after)

    def add_row(self, table: Table, *cells: Cell) -> None:
        self._files[table.name].write(",".join(map(any_cell, cells)) + "\n")

    def sampled(self, sample: Sample) -> None:
        for table, values in (("cpu_utilization", sample.cpu), ("gpu_utilization", sample.gpu)):
            cells = {value: number_text(value) for value in set(values)}
            row = ",".join(map(cells.__getitem__, values))
            self._files[table].write(f"{number_text(sample.time)},{row}\n")
        self._write_numbers("network_activity", [sample.time, sample.network])
        pfs = [sample.pfs_read, sample.pfs_write, sample.pfs_read_share, sample.pfs_write_share]
        self._write_numbers("pfs_utilization", [sample.time, *pfs])

    def commit(self) -> None:
        """Puts the tables in place, once it is certain that the disk had room for all of them."""
        for job in sorted(self.jobs, key=attrgetter("id")):
            self._files["job_statistics"].write(_job_row(job))
            self.add_row(JOB_DETAILS, *details_of(self._specs[job.id], job))
        for file in self._files.values():
            file.close()
        for file in self._files.values():
            file.commit()

    def _write_numbers(self, table: str, values: list[float]) -> None:
        self._files[table].write(",".join(map(number_text, values)) + "\n")

    def _write_per_node(self, table: str, before: str, nodes: Sequence[int], after: str) -> None:
        """Rows that differ only in the node, made with one join: there can be millions."""
        rows = (after + before).join(map(self._names.__getitem__, nodes))
        self._files[table].write(f"{before}{rows}{after}")


def _job_row(job: JobResult) -> str:
    submit, start, end = job.submit_time, job.start_time, job.end_time
    wait, makespan = (UNKNOWN, UNKNOWN) if start is None else (start - submit, end - start)
    times = [submit, UNKNOWN if start is None else start, end, wait, makespan, end - submit]
    return f"{job.id},{job.type.name.lower()},{','.join(map(number_text, times))},{job.status}\n"
