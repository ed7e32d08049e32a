"""What happens in a run. Observers get each event at once, and policies at their next call."""

from __future__ import annotations

from typing import NamedTuple, final

from mypy_extensions import mypyc_attr

from elastisim_py.core.job import Attempt, Job


class Event:
    """Something that happened."""


@final
class Wake(Event):
    """A period is over, a time has come that was asked for, or nodes have changed their state."""


class JobEvent(Event):
    """Something that happened to a job."""

    def __init__(self, job: Job) -> None:
        self.job = job


@final
class Submitted(JobEvent):
    """The job has joined the queue."""


@final
class Eligible(JobEvent):
    """The time has come before which the job might not start."""


@final
class Explained(JobEvent):
    """The scheduler has said why the job waits. Only observers get this event."""

    def __init__(self, job: Job, reason: str, detail: str) -> None:
        self.job = job
        self.reason = reason
        self.detail = detail


class Started(JobEvent):
    """The job has got nodes, and had none. That begins an attempt."""


@final
class Resumed(Started):
    """The job was suspended, and goes on where it stopped."""


class LeftNodes(JobEvent):
    """The job's attempt `left` is over. It is None if the job was pending or suspended."""

    def __init__(self, job: Job, left: Attempt | None) -> None:
        self.job = job
        self.left = left


@final
class Interrupted(LeftNodes):
    """The job was suspended, or requeued. If it shrinks after a failure, `Started` follows."""


@final
class Requeued(JobEvent):
    """Only the cause of a call: a job that was requeued may start again."""


@final
class Replanned(JobEvent):
    """The job was given notice, or a node's outage has made its planned resize void."""


@final
class AtStop(JobEvent):
    """The job waits for a decision: at a scheduling point, or with a `request` for a size."""

    def __init__(self, job: Job, request: int | None) -> None:
        self.job = job
        self.request = request


@final
class Resized(LeftNodes):
    """The job has moved to another allocation, which begins its next attempt."""

    def __init__(self, job: Job, left: Attempt, kept_spans: int = 0) -> None:
        self.job = job
        self.left = left
        self.kept_spans = kept_spans  # as in its `Plan`


@final
class FrequencyChanged(JobEvent):
    """The job has another `frequency`."""


@final
class Reconfigured(JobEvent):
    """The job is through with `on_reconfiguration`."""


@final
class Ended(LeftNodes):
    """The job has completed or failed, or was killed or rejected."""


class PfsLoad(NamedTuple):
    """The file system's bandwidths, and how much of each is in use, in bytes/s."""

    read_bandwidth: float
    write_bandwidth: float
    read: float
    write: float


@final
class DecisionPoint:
    """A call of the scheduler: its cause, and all that has happened since the last one.

    `pfs` is there with `forward_io_information`, or after a `WatchIo`.
    """

    def __init__(self, time: float, cause: Event, events: list[JobEvent]) -> None:
        self.time = time
        self.cause = cause
        self.events = events
        self.pfs: PfsLoad | None = None


@mypyc_attr(allow_interpreted_subclasses=True)
class Observer:
    """Follows a run, mostly to write tables."""

    def observe(self, event: JobEvent) -> None:
        """Called when the state has just changed."""

    def close(self) -> dict[str, object]:
        """Called when the run is over, also after a failure. Returns figures for the summary."""
        return {}
