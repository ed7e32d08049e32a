"""When an application checkpoints and restarts. Its work is paused meanwhile, so folds stay."""

from __future__ import annotations

from typing import final

from mypy_extensions import trait

from elastisim_py.core.job import UNKNOWN, Job
from elastisim_py.core.kernel import Callback, Priority, Timer
from elastisim_py.core.progress import CHECKPOINT, RESTART, WORK, Position, Progress
from elastisim_py.core.simulation import Simulation
from elastisim_py.execution.ranks import AtBarrier
from elastisim_py.model.application import Phase
from elastisim_py.model.job import Checkpoint


@trait
class Saving:
    """What `Checkpoints` ask of an application at work."""

    def pause_work(self) -> None:
        raise NotImplementedError

    def resume_work(self) -> None:
        raise NotImplementedError

    def run_phase(self, phase: Phase, then: AtBarrier) -> None:
        """Runs it on all ranks, while their work is paused."""
        raise NotImplementedError

    def hindmost(self) -> Position:
        """Up to where all ranks have done all of their work."""
        raise NotImplementedError


@final
class Checkpoints:
    """Those of one run of a job, through all of its resizes.

    A checkpoint or a restart first takes its fixed time, and then runs its phase. There is only
    ever one thing to wait for, `_then`, which is due after `_left` seconds of the job's time.
    """

    def __init__(self, simulation: Simulation, job: Job, run: Saving) -> None:
        self._simulation = simulation
        self._kernel = simulation.kernel
        self._job = job
        self._run: Saving | None = run
        self._times: Checkpoint = job.spec.checkpoint or Checkpoint()
        self._progress: Progress = job.open_progress(self._kernel.now)
        self._has_begun = False
        self._was_resizing = False
        self._leave: Callback | None = None  # it is called after the checkpoint under way
        self._then: Callback | None = None
        self._left = 0.0
        self._due = 0.0
        self._timer: Timer | None = None

    def begin(self) -> None:
        if self._has_begun:
            return
        self._has_begun = True
        if self._job.runs > 1 and (self._times.restart or self._job.spec.application.on_restart):
            self._turn_to(RESTART)
            self._wait(self._times.restart, self._run_phase)
        else:
            self._await_interval()

    def write_last(self, then: Callback) -> bool:
        """As `Execution.checkpoint`."""
        if self._job.spec.checkpoint is None and self._job.spec.application.on_checkpoint is None:
            return False
        self._leave = then
        if self._progress.stage == WORK:
            self._write()
        elif self._progress.stage == RESTART:
            self._wait(0.0, then)  # there is nothing new to save
        return True

    def pause(self) -> None:
        if self._timer is not None:
            self._kernel.cancel(self._timer)
            self._timer, self._left = None, max(0.0, self._due - self._kernel.now)

    def resume(self) -> None:
        if self._then is not None:
            self._due = self._kernel.now + self._left
            job = self._job.id
            self._timer = self._kernel.defer_at(self._due, Priority.CHECKPOINT, self._fire, job)

    def leave_run(self) -> None:
        """The job ends, is requeued or is resized."""
        self.pause()
        self._run = None

    def continue_in(self, run: Saving) -> None:
        self._run = run
        self.resume()

    def _wait(self, seconds: float, then: Callback) -> None:
        self.pause()
        self._then, self._left = then, seconds
        self.resume()

    def _fire(self) -> None:
        then, self._then, self._timer = self._then, None, None
        assert then is not None
        then()

    def _await_interval(self) -> None:
        if self._times.interval:
            self._wait(self._times.interval, self._write)

    def _write(self) -> None:
        if self._times.cost or self._job.spec.application.on_checkpoint:
            self._turn_to(CHECKPOINT)
            self._wait(self._times.cost, self._run_phase)
        elif self._leave is not None:
            self._turn_to(CHECKPOINT)
            self._finish()
        else:  # it takes no time, so the job keeps its place in any queue
            self._progress.save(self._saving().hindmost(), self._kernel.now)
            self._await_interval()

    def _turn_to(self, stage: int) -> None:
        job, now = self._job, self._kernel.now
        self._saving().pause_work()
        self._progress.turn_to(stage, now)
        self._was_resizing = job.resizing_since != UNKNOWN
        self._simulation.state.end_resizing(job, now)  # the pause is no time of the resize

    def _run_phase(self) -> None:
        model = self._job.spec.application
        phase = model.on_checkpoint if self._progress.stage == CHECKPOINT else model.on_restart
        if phase is None:
            self._finish()
        else:
            self._saving().run_phase(phase, self._end_phase)

    def _end_phase(self) -> None:
        if self._then is None:
            self._wait(0.0, self._finish)

    def _finish(self) -> None:
        job, now, run = self._job, self._kernel.now, self._saving()
        if self._progress.stage == CHECKPOINT:
            self._progress.save(run.hindmost(), now)
        else:
            self._progress.turn_to(WORK, now)
        if self._leave is not None:
            self._wait(0.0, self._leave)
            return
        if self._was_resizing:
            job.resizing_since = now
        run.resume_work()
        self._await_interval()
        self._simulation.jobs.release(job)

    def _saving(self) -> Saving:
        assert self._run is not None
        return self._run
