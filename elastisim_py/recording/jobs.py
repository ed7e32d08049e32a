"""The rows of the tables on jobs. Their columns are declared in `model.tables`."""

from __future__ import annotations

from typing import final

from elastisim_py.core.events import Ended, JobEvent, LeftNodes, Observer, Resized
from elastisim_py.core.job import UNKNOWN, Attempt, Job
from elastisim_py.core.state import ClusterState
from elastisim_py.execution.extension import JobColumns
from elastisim_py.formats.table_writer import TableWriter
from elastisim_py.formats.tables import text_cell
from elastisim_py.model.host_names import HostLists
from elastisim_py.model.job import RIGID
from elastisim_py.model.tables import ATTEMPTS, JOB_DETAILS, JOB_STATISTICS, REJECTIONS, RESIZES
from elastisim_py.model.text import finite_number, number_text


@final
class JobRecorder(Observer):
    """Writes the tables that have a row for each job in the order of the ids, and others by time.

    A job's rows wait only until all earlier jobs have ended, so memory stays small.
    """

    def __init__(
        self, writer: TableWriter, host_lists: HostLists, state: ClusterState, columns: JobColumns
    ) -> None:
        self._more_details = [columns[name] for name in JOB_DETAILS.optional if name in columns]
        self._state = state
        self._writer = writer
        self._host_lists = host_lists
        self._write_statistics = writer.lines_of(JOB_STATISTICS)
        self._write_details = writer.lines_of(JOB_DETAILS)
        self._write_attempt = writer.lines_of(ATTEMPTS)
        self._write_resize = writer.lines_of(RESIZES)
        self._resized: dict[int, tuple[str, str]] = {}  # by job: since when it runs where, as text
        self._next_job = 0
        self._waiting: dict[int, tuple[str, str]] = {}

    def observe(self, event: JobEvent) -> None:
        if not isinstance(event, LeftNodes):
            return
        job, left = event.job, event.left
        if left is not None:
            time = number_text(left.end)
            host_list = self._add_attempt(job, left, time)
            if isinstance(event, Resized):
                former, nodes = left.allocation.nodes, job.allocation.nodes
                changed = self._host_lists.changed_text(host_list, former, nodes, event.kept_spans)
                self._resized[job.id] = time, changed
                self._write_resize(f"{time},{job.id},{former.size},{nodes.size}\n")
        if isinstance(event, Ended):
            if job.outcome == "rejected":
                self._writer.add_row(REJECTIONS, job.end_time, job.id, job.reason)
            self._add_job(job)

    def close(self) -> dict[str, object]:
        """A run that stops early has attempts without an end, and gaps between its jobs."""
        for running in self._state.jobs.values():
            if running.attempt is not None:
                self._add_attempt(running, running.attempt, "")
        for job in sorted(self._waiting):
            self._write_job(self._waiting.pop(job))
        return {}

    def _add_job(self, job: Job) -> None:
        more = ""
        for figure_of in self._more_details:
            more += f",{number_text(figure_of(job))}"
        self._waiting[job.id] = _statistics_row(job), _details_row(job, more)
        while self._next_job in self._waiting:
            self._write_job(self._waiting.pop(self._next_job))
            self._next_job += 1

    def _write_job(self, rows: tuple[str, str]) -> None:
        self._write_statistics(rows[0])
        self._write_details(rows[1])

    def _add_attempt(self, job: Job, attempt: Attempt, end: str) -> str:
        """Returns its host list."""
        nodes = attempt.allocation.nodes
        if attempt.number > 1 and job.id in self._resized:
            start, host_list = self._resized.pop(job.id)
        else:
            start, host_list = number_text(attempt.start), self._host_lists.text(nodes)
        self._write_attempt(
            f"{job.id},{attempt.number},{start},{end},{nodes.size},{attempt.allocation.gpus},"
            f"{text_cell(host_list)},{attempt.outcome}\n"
        )
        return host_list


def _statistics_row(job: Job) -> str:
    submit, start, end = job.submit_time, job.start_time, job.end_time
    wait = makespan = UNKNOWN
    if start != UNKNOWN:
        wait, makespan = start - submit, end - start
    kind = "rigid" if job.spec.type is RIGID else job.spec.type.name.lower()
    return (
        f"{job.id},{kind},{number_text(submit)},{number_text(start)},{number_text(end)},"
        f"{number_text(wait)},{number_text(makespan)},{number_text(end - submit)},{job.outcome}\n"
    )


def _details_row(job: Job, more: str) -> str:
    spec, first = job.spec, job.first_allocation
    known: dict[str, str] = spec.attributes
    walltime: float = spec.walltime
    requested: int = spec.num_nodes_pref or spec.num_nodes_min
    is_delayed = job.ready_time > job.submit_time
    return (
        f"{job.id},{text_cell(known.get('job_name', spec.name))},{requested},"
        f"{first.nodes.size},{first.gpus},{number_text(walltime) if walltime else ''},"
        f"{number_text(job.node_seconds)},{number_text(job.gpu_seconds)},"
        f"{number_text(job.resize_time)},{text_cell(known.get('original_id', ''))},"
        f"{text_cell(known.get('user', ''))},{text_cell(known.get('account', ''))},"
        f"{text_cell(job.partition or known.get('queue') or known.get('partition', ''))},"
        f"{_figure(known.get('requested_cores'))},{_figure(known.get('recorded_wait'))},"
        f"{_figure(known.get('recorded_run_time'))},"
        f"{number_text(job.ready_time) if is_delayed else ''}{more}\n"
    )


def _figure(text: str | None) -> str:
    if text and len(text) < 15 and text.isascii() and text.isdigit() and text[0] != "0":
        return text  # as it would be written
    number = finite_number(text)
    return "" if number is None else number_text(number)
