"""A job of known length at work. It is one timer, however many checkpoints it writes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import final

from elastisim_py.core.job import Execution, Job
from elastisim_py.core.kernel import Callback, Kernel, Priority, Timer, window
from elastisim_py.core.progress import CHECKPOINT, RESTART, WORK, Position
from elastisim_py.model.job import Checkpoint


@final
class TimedRun(Execution):
    """`length` is all of the job's work, in seconds on its present nodes at its frequency.

    As of `_since`, the job has `_stage_left` seconds of its `_stage` before it, and then
    `_work_after` seconds of work. That is brought up to date only when the run is disturbed.
    """

    def __init__(
        self, kernel: Kernel, job: Job, length: float, complete: Callable[[Job], None]
    ) -> None:
        self.length = length * job.slowdown
        self._slowdown = job.slowdown
        self._kernel = kernel
        self._job = job
        self._complete = complete
        self._leave: Callback | None = None  # it is called after the checkpoint under way
        self._timer: Timer | None = None
        self._since = kernel.now
        self._stage = WORK
        self._stage_left = self.length
        self._work_after = 0.0
        self._interval = self._cost = 0.0
        self._unused = 0.0  # of the interval, by the last of the work

    def begin(self) -> None:
        checkpoint: Checkpoint | None = self._job.spec.checkpoint
        if checkpoint is not None:
            self._interval, self._cost = checkpoint.interval, checkpoint.cost
            self._work_after = self.length - self._saved_work()
            self._turn_to(RESTART, checkpoint.restart if self._job.runs > 1 else 0.0)
        self._set_timer()

    def suspend(self) -> None:
        self.end()

    def resume(self) -> None:
        self._since = self._kernel.now
        self._set_timer()

    def change_speed(self) -> None:
        """The next checkpoint stays due at its time."""
        is_running = self._timer is not None
        self.end()
        ratio, self._slowdown = self._job.slowdown / self._slowdown, self._job.slowdown
        self.length *= ratio
        self._work_after *= ratio
        if self._stage == WORK:
            work, due = self._stage_left * ratio + self._work_after, self._stage_left + self._unused
            self._stage_left = due if self._interval and due < work - window(self.length) else work
            self._work_after, self._unused = work - self._stage_left, due - self._stage_left
        if is_running:
            self._set_timer()

    def checkpoint(self, then: Callback) -> bool:
        if self._job.spec.checkpoint is None:
            return False
        self.end()
        if self._stage == WORK:
            self._work_after += self._stage_left
            self._turn_to(CHECKPOINT, self._cost)
        elif self._stage == RESTART:
            self._stage_left = 0.0  # there is nothing new to save
        self._leave = then
        self._set_timer()
        return True

    def end(self) -> None:
        if self._timer is not None:
            self._kernel.cancel(self._timer)
            self._timer = None
            self._catch_up(self._kernel.now)

    def progress(self) -> tuple[int, float | None]:
        return 0, None

    def known_end(self) -> float:
        if self._leave is not None:
            return self._since + self._stage_left
        checkpoints = self._checkpoints_in(self._work_after)
        if self._stage == WORK and self._work_after:
            checkpoints += 1
        return self._since + (self._stage_left + self._work_after + checkpoints * self._cost)

    def _set_timer(self) -> None:
        end, job = self.known_end(), self._job.id
        self._timer = self._kernel.defer_at(end, Priority.JOB_END, self._reach_end, job)

    def _reach_end(self) -> None:
        if self._leave is None:
            self._complete(self._job)
        else:
            self._leave()

    def _saved_work(self) -> float:
        saved = self._job.open_progress(self._since).saved
        if saved is None or not saved.done:
            return 0.0
        return saved.done * (self.length / saved.length)

    def _checkpoints_in(self, work: float) -> int:
        """None follows the last of the work."""
        if not self._interval:
            return 0
        return max(0, math.ceil((work - window(self.length)) / self._interval) - 1)

    def _catch_up(self, now: float) -> None:
        horizon = now + window(now)
        while self._since + self._stage_left <= horizon and (
            self._stage != WORK or self._work_after
        ):
            self._since += self._stage_left
            if self._stage == WORK:
                self._turn_to(CHECKPOINT, self._cost)
                continue
            if self._stage == CHECKPOINT:
                self._save(1)
            self._pass_whole_periods(now)
            work = self._interval if self._checkpoints_in(self._work_after) else self._work_after
            self._work_after, self._unused = self._work_after - work, self._interval - work
            self._turn_to(WORK, work)
        self._stage_left = max(0.0, self._stage_left - (now - self._since))
        self._since = now

    def _pass_whole_periods(self, now: float) -> None:
        count = self._checkpoints_in(self._work_after)
        if count:
            count = min(count, math.floor((now - self._since) / (self._interval + self._cost)))
        if count > 0:
            self._turn_to(WORK, 0.0)
            self._since += count * self._interval
            self._work_after -= count * self._interval
            self._turn_to(CHECKPOINT, 0.0)
            self._since += count * self._cost
            self._save(count)

    def _turn_to(self, stage: int, seconds: float) -> None:
        self._stage, self._stage_left = stage, seconds
        self._job.open_progress(self._since).turn_to(stage, self._since)

    def _save(self, checkpoints: int) -> None:
        position = Position(0, (), self.length - self._work_after, self.length)
        self._job.open_progress(self._since).save(position, self._since, checkpoints)
