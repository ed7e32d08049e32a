"""How long a policy expects a job to run."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final

from elastisim_py.model.application import RUN_TIME
from elastisim_py.model.policy_parts import EstimatedBy, Exact, Predicted, Walltimes
from elastisim_py.model.text import finite_number
from elastisim_py.policies.queued_job import QueuedJob
from elastisim_py.policies.requests import Requests

_SHORTEST: Final = 0.001  # an estimate of 0 could not be doubled
# What is added to a prediction that proves too short, in minutes (Tsafrir et al., TPDS 2007).
_CORRECTIONS: Final = (1, 5, 15, 30, 60, 120, 300, 600, 1200, 3000, 6000)


class Estimator:
    """A job comes with the estimate that its walltime or its attribute gives."""

    def estimate(self, job: QueuedJob, requests: Requests) -> None:
        """Called once, at its submission."""

    def revise(self, job: QueuedJob, requests: Requests) -> None:
        """The job was requeued."""

    def lengthened(self, job: QueuedJob) -> float:
        """The next estimate of a job that has outlived its present one."""
        return 2 * job.estimate

    def learn(self, job: QueuedJob, run_time: float) -> None:
        """The job has ended, and was never requeued."""


class WalltimeEstimator(Estimator):
    """A multiple of the estimate that the job comes with."""

    def __init__(self, options: Walltimes) -> None:
        self._factor = float(options.estimate_factor)

    def estimate(self, job: QueuedJob, requests: Requests) -> None:
        job.estimate *= self._factor


class ExactEstimator(Estimator):
    """A multiple of the true run time with checkpoints, where that is known.

    The protocol does not say what a requeued job has saved, so all of its work counts again.
    """

    def __init__(self, options: Exact) -> None:
        self._factor = float(options.estimate_factor)

    def estimate(self, job: QueuedJob, requests: Requests) -> None:
        arguments: dict[str, str] = job.job.spec.arguments
        seconds = finite_number(arguments.get(RUN_TIME) or job.attributes.get("recorded_run_time"))
        if seconds is None:
            requests.notice(
                "some jobs have no known run time (the argument run_time), so their estimates "
                "are not exact"
            )
            return
        checkpoint = job.job.spec.checkpoint
        if checkpoint is not None:
            seconds += checkpoint.time_in(seconds) + (checkpoint.restart if job.job.runs else 0.0)
        _set(job, self._factor * min(seconds, job.limit))

    def revise(self, job: QueuedJob, requests: Requests) -> None:
        self.estimate(job, requests)


class PredictingEstimator(Estimator):
    """The mean run time of the user's last jobs, but no more than the job comes with."""

    def __init__(self, options: Predicted) -> None:
        self._count = int(options.last_jobs)
        self._run_times: dict[str, list[float]] = {}

    def estimate(self, job: QueuedJob, requests: Requests) -> None:
        if not job.user:
            requests.notice("some jobs have no attribute 'user', so nothing is predicted for them")
        run_times = self._run_times.get(job.user, [])
        if len(run_times) == self._count:
            _set(job, min(job.estimate, math.fsum(run_times) / self._count))

    def lengthened(self, job: QueuedJob) -> float:
        done = job.corrections
        if done == len(_CORRECTIONS):
            return 2 * job.estimate
        job.corrections += 1
        added_before = _CORRECTIONS[done - 1] if done else 0
        return job.estimate + 60 * (_CORRECTIONS[done] - added_before)

    def learn(self, job: QueuedJob, run_time: float) -> None:
        if job.user:
            self._run_times[job.user] = [*self._run_times.get(job.user, []), run_time][
                -self._count :
            ]


class FunctionEstimator(Estimator):
    """Asks a function of the job's id."""

    def __init__(self, options: EstimatedBy) -> None:
        self._function: Callable[[int], float] = options.function

    def estimate(self, job: QueuedJob, requests: Requests) -> None:
        _set(job, self._function(job.id))


def _set(job: QueuedJob, seconds: float) -> None:
    job.estimate, job.has_estimate = max(_SHORTEST, seconds), True
