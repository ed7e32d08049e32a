"""The table `wait_reasons`: why each job waited, as far as its scheduler has said."""

from __future__ import annotations

from typing import final

from elastisim_py.core.events import Ended, Explained, JobEvent, Observer, Started, Submitted
from elastisim_py.core.kernel import Kernel
from elastisim_py.formats.table_writer import TableWriter
from elastisim_py.formats.tables import text_cell
from elastisim_py.model.tables import UNEXPLAINED, WAIT_REASONS
from elastisim_py.model.text import number_text


@final
class _Wait:
    """A job's wait so far. `seconds` has the time that it spent on each earlier reason."""

    def __init__(self, since: float) -> None:
        self.since = since
        self.reason = UNEXPLAINED
        self.detail = ""
        self.seconds: dict[str, float] = {}


@final
class WaitRecorder(Observer):
    """A job's rows reach without a gap from its submission to its first start, or to its end."""

    def __init__(self, writer: TableWriter, kernel: Kernel) -> None:
        self._write = writer.lines_of(WAIT_REASONS)
        self._kernel = kernel
        self._waits: dict[int, _Wait] = {}
        self._started = 0
        self._seconds: dict[str, float] = {}  # of the jobs that have started

    def observe(self, event: JobEvent) -> None:
        job = event.job.id
        if isinstance(event, Submitted):
            self._waits[job] = _Wait(event.job.submit_time)
            return
        wait = self._waits.get(job)
        if wait is None:
            return
        if isinstance(event, Explained):
            if event.reason != wait.reason or event.detail != wait.detail:
                self._end_row(job, wait)
                wait.reason, wait.detail = event.reason, event.detail
        elif isinstance(event, Started | Ended):
            self._end_row(job, self._waits.pop(job))
            if isinstance(event, Started):
                self._started += 1
                for reason, seconds in wait.seconds.items():
                    self._seconds[reason] = self._seconds.get(reason, 0.0) + seconds

    def close(self) -> dict[str, object]:
        for job, wait in self._waits.items():
            self._end_row(job, wait)
        longest_first = sorted(self._seconds.items(), key=lambda item: -item[1])
        return {"mean_wait_by_reason": {key: s / self._started for key, s in longest_first}}

    def _end_row(self, job: int, wait: _Wait) -> None:
        now = self._kernel.now
        if now > wait.since:
            self._write(
                f"{job},{number_text(wait.since)},{number_text(now)},"
                f"{text_cell(wait.reason)},{text_cell(wait.detail)}\n"
            )
            wait.seconds[wait.reason] = wait.seconds.get(wait.reason, 0.0) + now - wait.since
            wait.since = now
