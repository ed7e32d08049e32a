"""Turns invocations into the objects that a `schedule` function sees, and its decisions into replies."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import msgspec

from elastisim_py.model.platform import NodeState
from elastisim_py.scheduling.cluster import Cluster
from elastisim_py.scheduling.job import Job
from elastisim_py.scheduling.node import Node
from elastisim_py.scheduling.protocol import (
    SCHEDULED,
    Changes,
    Invocation,
    InvocationType,
    NodeGroup,
    Record,
    Reply,
)
from elastisim_py.scheduling.wire import encode, group_nodes

Schedule = Callable[[list[Job], list[Node], dict[str, Any]], object]

_TRIGGERS = list(InvocationType)


class Mirror:
    """A `protocol.Scheduler` that calls `schedule`. In process and over the wire it acts alike."""

    def __init__(self, schedule: Schedule) -> None:
        self.jobs: list[Job] = []
        self.nodes: list[Node] = []
        self.decided: set[int] = set()
        self._schedule = schedule
        self._cluster = Cluster(self.nodes)
        # Scripts sort and filter their lists in place, so they get lists of their own.
        self._shown_jobs: list[Job] = []
        self._shown_nodes: list[Node] = []
        self._take_observations: Callable[[bool], Changes] | None = None

    def invoke(self, invocation: Invocation) -> Reply:
        self._take_observations = invocation.take_changes
        return self._call(invocation.header, invocation.take_changes(False))

    def answer(self, message: Record) -> bytes:
        """The reply to an invocation that came over the wire."""
        return encode(self._call(message, Changes(message["jobs"], group_nodes(message["nodes"]))))

    def observe(self) -> None:
        """Fetches progress and GPU states. In process they cost nothing until a policy reads one."""
        if take := self._take_observations:
            self._take_observations = None
            changes = take(True)
            self._update_nodes(changes.nodes)
            for record in changes.jobs:
                self.jobs[record["id"]]._update_progress(record)

    def _call(self, system: Record, changes: Changes) -> Reply:
        self._update_nodes(changes.nodes)
        self._cluster._track_jobs(map(self._update_job, changes.jobs))
        system["invocation_type"] = _TRIGGERS[system["invocation_type"]]
        system["cluster"] = self._cluster
        if "job_id" in system:
            system["job"] = self.jobs[system["job_id"]]
        time = system["time"]
        try:
            self._schedule(self._shown_jobs, self._shown_nodes, system)
        except Exception as error:
            error.add_note(f"The scheduler raised this at simulated time {time} s.")
            raise
        finally:
            self._take_observations = None
        decisions = [self.jobs[job]._take_decision() for job in sorted(self.decided)]
        self.decided.clear()
        return Reply(SCHEDULED, decisions, *self._cluster._take_requests())

    def _update_job(self, record: Record) -> Job:
        if record["id"] == len(self.jobs):
            self.jobs.append(Job(record, self))
            self._shown_jobs.append(self.jobs[-1])
        job: Job = self.jobs[record["id"]]
        job._update(record)
        return job

    def _update_nodes(self, groups: list[NodeGroup]) -> None:
        nodes = self.nodes
        if not nodes:
            first = {node: group for group in groups for node in group.ids}
            nodes += [Node(node, first[node], self) for node in range(len(first))]
            self._shown_nodes += nodes
        for group in groups:
            state, condition = group.state, group._replace(ids=())
            for node in map(nodes.__getitem__, group.ids):
                node.state = state
                node._group = condition
            self._cluster._track_nodes(group.ids, free=state is NodeState.FREE)


def decode_message(message: bytes) -> Record:
    return msgspec.json.decode(message, type=Record)
