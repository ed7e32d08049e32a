"""A submitted job: the only form of a job that changes."""

from __future__ import annotations

import math
from typing import Final, final

from mypy_extensions import mypyc_attr

from elastisim_py.core.kernel import Callback, Timer
from elastisim_py.core.progress import Progress
from elastisim_py.model.iterations import ONE_ITERATION, IterationIndex
from elastisim_py.model.job import NO_ARGUMENTS, PENDING, JobSpec
from elastisim_py.model.nodes import NO_ALLOCATION, Allocation, NodeList, NodeSet

UNKNOWN: Final = -1.0  # a time that has not come yet


@mypyc_attr(allow_interpreted_subclasses=True)
class Execution:
    """A job at work on one allocation, as the core controls it.

    It begins at the job's `progress.saved`, and tells `progress` of its checkpoints and restarts.
    """

    def begin(self) -> None:
        """Sets the ranks going."""

    def go_on(self) -> None:
        """Lets a job that stands at a stop go on as it is."""

    def suspend(self) -> None:
        """Halts all that it does, and frees whatever it uses. It may not have begun."""
        raise NotImplementedError

    def resume(self) -> None:
        """Continues after `suspend`."""
        raise NotImplementedError

    def change_speed(self) -> None:
        """The job has another `frequency` and `slowdown`. It may be suspended or not begun."""
        raise NotImplementedError

    def checkpoint(self, then: Callback) -> bool:
        """Writes one now, calls back, and does no more work. False if the job cannot checkpoint."""
        return False

    def writes_checkpoint(self) -> bool:
        """Whether a stop must wait for it. `JobControl.release` is then called when it is over."""
        return False

    def known_end(self) -> float:
        """When it will end if nothing disturbs it; infinity if that is not known."""
        return math.inf

    def interrupt(self, *, new_arguments: bool) -> None:
        """Says that something was decided, which the next iteration must heed."""

    def end(self) -> None:
        """Stops the ranks, and frees whatever they use."""

    def progress(self) -> tuple[int, float | None]:
        """The iterations that all ranks have behind them, and how long the latest took."""
        raise NotImplementedError


@final
class Plan:
    """A resize that waits for the job's next stop.

    It mostly keeps the low ranks. Their `kept_spans` are passed over, as there can be hundreds.
    """

    __slots__ = ("added", "allocation", "dropped", "kept_spans")

    def __init__(self, held: NodeList, allocation: Allocation) -> None:
        self.allocation = allocation
        self.kept_spans = held.spans_in_common(allocation.nodes)
        before, after = held.spans[self.kept_spans :], allocation.nodes.spans[self.kept_spans :]
        self.added = NodeSet.of_spans(before).select(after, inside=False)
        self.dropped = NodeSet.of_spans(after).select(before, inside=False)


@final
class Attempt:
    """One stay of a job on an allocation. `number` counts a job's stays from 1.

    Its `outcome` is `resized`, `completed`, `killed`, `suspended`, `requeued`, `cancelled` or
    `node_failure`; until it ends, it is `running`.
    """

    __slots__ = ("allocation", "end", "number", "outcome", "start")

    def __init__(self, number: int, allocation: Allocation, start: float) -> None:
        self.number = number
        self.allocation = allocation
        self.start = start
        self.end = UNKNOWN
        self.outcome = "running"


@final
class Job:
    """A job from its submission on. `parents` are the ids of the jobs that it depends on.

    A *run* lasts from a start to the job's end or its requeue, and has an `execution`. It has a new
    `attempt` after each resize or suspension. `allocation` is what the job holds, or held last.
    """

    def __init__(self, identifier: int, spec: JobSpec, parents: tuple[int, ...]) -> None:
        self.id = identifier
        self.spec = spec
        self.parents = parents
        self.state = PENDING
        self.submit_time: float = spec.submit_time
        self.eligible_time: float = max(self.submit_time, spec.eligible_time or 0.0)
        self.is_eligible = True  # whether that time has come
        self.ready_time = self.eligible_time  # or the end of its last parent, if that is later
        self.start_time = UNKNOWN  # of its first run
        self.run_start_time = UNKNOWN  # of its present or last one, unless it is pending
        self.end_time = UNKNOWN
        self.outcome = ""  # `completed`, `killed`, `failed` or `rejected`
        self.reason = ""  # why it was rejected
        self.partition = ""  # in which it started, if its scheduler has said so

        self.allocation = NO_ALLOCATION
        self.first_allocation = NO_ALLOCATION
        self.attempt: Attempt | None = None  # while it holds nodes
        self.attempts = 0
        self.runs = 0
        self.plan: Plan | None = None
        self.runtime_arguments = NO_ARGUMENTS
        self.frequency = 1.0
        self.slowdown = 1.0  # at that frequency, on the slowest of its nodes

        self.iterations: IterationIndex = ONE_ITERATION
        self.pfs_bytes: float | None = 0.0
        self.execution: Execution | None = None
        self.completed_iterations = 0
        self.measured_iteration: tuple[float, int] | None = None  # seconds, and on how many nodes
        self.deadline = math.inf  # when it is killed
        self.walltime_timer: Timer | None = None

        self.progress: Progress | None = None
        self.interruptions = 0
        self.preemptions = 0
        self.failures = 0
        self.has_notice = False
        self.suspended_since = UNKNOWN
        self.suspended_time = 0.0  # in its present or last run, until it was last resumed
        self.held_back: Callback | None = None  # by a suspension or a checkpoint

        self.run_time = 0.0  # on nodes, in the attempts that are over
        self.node_seconds = 0.0
        self.gpu_seconds = 0.0
        self.resize_time = 0.0
        self.resizing_since = UNKNOWN

    @property
    def has_ended(self) -> bool:
        return self.end_time != UNKNOWN

    @property
    def is_suspended(self) -> bool:
        return self.suspended_since != UNKNOWN

    @property
    def assigned(self) -> Allocation:
        """The latest decision on the job, even if it still waits."""
        if self.plan is not None:
            return self.plan.allocation
        return NO_ALLOCATION if self.state is PENDING else self.allocation

    def open_progress(self, now: float) -> Progress:
        """Its `progress`. Until it has one, all of its time is work."""
        if self.progress is None:
            work, nodes = self.node_seconds, 0
            if self.attempt is not None:
                nodes = self.allocation.nodes.size
                work += nodes * (now - self.attempt.start)
            self.progress = Progress(work, nodes, now)
        return self.progress

    def all_arguments(self) -> dict[str, str]:
        own: dict[str, str] = self.spec.arguments
        return own | self.runtime_arguments if self.runtime_arguments else own

    def observe_progress(self) -> bool:
        """Brings the two figures of progress up to date, and says whether they changed."""
        if self.execution is None:
            return False
        completed, duration = self.execution.progress()
        before = self.completed_iterations, self.measured_iteration
        self.completed_iterations = completed
        if duration is not None:
            self.measured_iteration = duration, self.allocation.nodes.size
        return before != (completed, self.measured_iteration)
