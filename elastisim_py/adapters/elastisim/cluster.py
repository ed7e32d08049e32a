"""The state of the cluster, kept current so that a scheduler need not scan all jobs and nodes."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, SupportsFloat

from elastisim_py.adapters.elastisim.protocol import SCHEDULED, Decision, NodeGroup, Record, Reply
from elastisim_py.adapters.elastisim.view import ENDED, Job, Node, Owner
from elastisim_py.model.errors import SimulationError
from elastisim_py.model.job import JobState
from elastisim_py.model.platform import Health
from elastisim_py.model.power import PowerState


class Forecast(NamedTuple):
    """What has become of a job in a look-ahead. A time that has not come is infinite."""

    submit_time: float
    start_time: float
    end_time: float
    outcome: str


LookAhead = Callable[[Callable[..., object], float, bool], dict[int, Forecast]]


class Cluster:
    """`system["cluster"]`. Like jobs and nodes, it changes with each call, not with a decision.

    `changed_jobs` holds the jobs that this call brings news of. `site` is the key of that name
    in the first message: node names, locality, settings, partitions and maintenance windows.
    `power` is the watts that all nodes draw at this call; None if they have no figures.
    """

    def __init__(self, owner: Owner) -> None:
        self.changed_jobs: list[Job] = []
        self.site: Record = {}
        self.power: float | None = None
        self._watches_io = False
        self._owner = owner
        self._nodes = owner.nodes
        self._pending: dict[int, Job] = {}
        self._running: dict[int, Job] = {}
        self._suspended: dict[int, Job] = {}
        self._unavailable: set[int] = set()
        self._asleep: set[int] = set()
        self._is_free = bytearray()
        self._free_count = 0
        self._wake_at: float | None = None
        self._notices: list[str] = []
        self._said: set[str] = set()
        self._records: list[tuple[str, float]] = []
        self._look_ahead: LookAhead | None = None
        self._is_copy = False

    @property
    def pending_jobs(self) -> Collection[Job]:
        """In the order of submission."""
        return self._pending.values()

    @property
    def running_jobs(self) -> Collection[Job]:
        """In the order in which they were seen to start; those being resized too."""
        return self._running.values()

    @property
    def suspended_jobs(self) -> Collection[Job]:
        """In the order in which they were suspended. They are not among the `running_jobs`."""
        return self._suspended.values()

    @property
    def unavailable_nodes(self) -> list[Node]:
        """A new list of the nodes whose `health` is not "up", lowest id first."""
        return [self._nodes[node] for node in sorted(self._unavailable)]

    @property
    def sleeping_nodes(self) -> list[Node]:
        """A new list of the nodes whose `power_state` is not "on", lowest id first."""
        return [self._nodes[node] for node in sorted(self._asleep)]

    @property
    def num_free_nodes(self) -> int:
        return self._free_count

    def free_nodes(self, limit: int | None = None) -> list[Node]:
        """A new list of the free nodes, lowest id first; at most `limit` of them."""
        found: list[Node] = []
        wanted = self._free_count if limit is None else min(limit, self._free_count)
        end = 0
        while len(found) < wanted:
            start = self._is_free.find(1, end)
            last = start + wanted - len(found)
            end = self._is_free.find(0, start, last)
            end = min(last, len(self._nodes)) if end < 0 else end
            found += self._nodes[start:end]
        return found

    def wake_at(self, time: float) -> None:
        """Asks for a call at `time`, unless another comes first. The present time is allowed."""
        self._wake_at = float(time if self._wake_at is None else min(time, self._wake_at))

    def watch_io(self) -> None:
        """Asks for the PFS figures in all later calls, as `forward_io_information` does."""
        self._watches_io = True

    def notice(self, text: str) -> None:
        """Tells the user something, once. `summary.json` keeps it."""
        if text not in self._said:
            self._said.add(text)
            self._notices.append(text)

    def record(self, name: str, value: SupportsFloat) -> None:
        """Adds a value, as of now, to a time series in the results. The last one is a metric."""
        if not isinstance(name, str):
            raise TypeError(f"record: the name must be a text, not {name!r}")
        if isinstance(value, str) or not hasattr(value, "__float__"):
            raise TypeError(f"record: the value of {name!r} must be a number, not {value!r}")
        if not math.isfinite(value):
            raise ValueError(f"record: the value of {name!r} must be finite, not {value!r}")
        self._records.append((str(name), float(value)))

    def look_ahead(
        self, schedule: Callable[..., object], *, until: float = math.inf, arrivals: bool = True
    ) -> dict[int, Forecast]:
        """Runs a copy of the simulation, in which `schedule` answers this call and all later ones.

        Returns what has become of the jobs that have not ended yet, by id. Without `arrivals`,
        the copy gets no more jobs. Raises `SimulationError`.
        """
        if not callable(schedule):
            raise TypeError(f"look_ahead takes a schedule function, not {schedule!r}")
        if not until >= self._owner.now:
            raise ValueError(f"until is {until}, but the time is {self._owner.now} already")
        if self._is_copy:
            raise SimulationError("a function that is tried by look_ahead cannot look ahead itself")
        if self._look_ahead is None:
            raise SimulationError(
                "this simulation cannot be copied: it runs in SimGrid (for the network, the file "
                "system or shared CPUs), or in another process than the script (give --in-process)"
            )
        return self._look_ahead(schedule, until, arrivals)

    def _decided_jobs(self) -> list[Job]:
        return [self._owner.jobs[job] for job in sorted(self._owner.decided)]

    def _track_jobs(self, jobs: Iterable[Job]) -> None:
        self.changed_jobs = list(jobs)
        is_out_of_order = False
        for job in self.changed_jobs:
            place: dict[int, Job] | None = self._running
            if job.state is JobState.PENDING:
                place = self._pending
                is_out_of_order |= job.interruptions > 0 and job.identifier not in place
            elif job.state in ENDED:
                place = None
            elif job.is_suspended:
                place = self._suspended
            for other in self._pending, self._running, self._suspended:
                if other is place:
                    other[job.identifier] = job
                else:
                    other.pop(job.identifier, None)
        if is_out_of_order:
            in_order = sorted(self._pending.items())
            self._pending.clear()
            self._pending.update(in_order)

    def _track_condition(self, group: NodeGroup) -> None:
        if group.health is not Health.UP:
            self._unavailable.update(group.ids)
        elif self._unavailable:
            self._unavailable.difference_update(group.ids)
        if group.power_state is not PowerState.ON:
            self._asleep.update(group.ids)
        elif self._asleep:
            self._asleep.difference_update(group.ids)

    def _track_nodes(self, ids: Sequence[int], *, free: bool) -> None:
        is_free = self._is_free
        is_free.extend(bytes(len(self._nodes) - len(is_free)))
        self._free_count += free * len(ids) - sum(map(is_free.__getitem__, ids))
        for node in ids:
            is_free[node] = free

    def _reply(self, decisions: list[Decision]) -> Reply:
        reply = Reply(SCHEDULED, decisions, self._wake_at, tuple(self._notices), self._watches_io)
        self._wake_at, self._notices = None, []
        if self._records:
            reply.records, self._records = tuple(self._records), []
        return reply
