"""Turns invocations into what a `schedule` function sees, and its decisions into replies."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from elastisim_py.adapters.elastisim.cluster import Cluster, LookAhead
from elastisim_py.adapters.elastisim.protocol import (
    Changes,
    Invocation,
    InvocationType,
    NodeGroup,
    Record,
    Reply,
)
from elastisim_py.adapters.elastisim.view import Job, Node
from elastisim_py.adapters.elastisim.wire import encode, group_nodes
from elastisim_py.model.host_names import natural_key
from elastisim_py.model.platform import NodeState

Schedule = Callable[[list[Job], list[Node], dict[str, Any]], object]

_TRIGGERS = list(InvocationType)


class Client:
    """The scheduler's side of the protocol. In process and over the wire it acts alike.

    `options` override those that the simulator sends.
    """

    def __init__(self, schedule: Schedule, options: Mapping[str, str] | None = None) -> None:
        self.jobs: list[Job] = []
        self.nodes: list[Node] = []
        self.decided: set[int] = set()
        self.wait_reasons: dict[int, tuple[str, str]] = {}
        self.switched: dict[int, bool] = {}
        self.now = 0.0
        self._schedule = schedule
        self._options = dict(options or {})
        self._on_run: Record = {}
        self._cluster = Cluster(self)
        # Scripts sort and filter their lists in place, so they get lists of their own.
        self._shown_jobs: list[Job] = []
        self._shown_nodes: list[Node] = []
        self._in_process: Invocation | None = None
        self._gpus_are_current = False

    def invoke(self, invocation: Invocation) -> Reply:
        """The reply to an invocation from this process."""
        self._in_process, self._gpus_are_current = invocation, False
        return self._call(invocation.header, invocation.take_changes(False))

    def answer(self, message: Record) -> bytes:
        """The reply to an invocation that came over the wire."""
        return encode(self._call(message, Changes(message["jobs"], group_nodes(message["nodes"]))))

    def observe_progress(self, job: Job) -> None:
        """In process, progress and GPU states cost nothing until a policy reads them."""
        if self._in_process and job.end_time < 0:
            job._update_progress(self._in_process.progress_of(job.identifier))

    def observe_gpus(self, node: Node) -> None:
        if self._in_process and node.num_gpus and not self._gpus_are_current:
            self._gpus_are_current = True
            self._update_nodes(self._in_process.take_changes(True).nodes)

    def _call(self, system: Record, changes: Changes) -> Reply:
        if not self.nodes:
            self._meet_nodes(changes.nodes, system.get("site", {}))
            self._on_run = {
                "options": system.get("options", {}) | self._options,
                "seed": system.get("seed", 0),
                "folder": Path(system.get("folder", ".")),
            }
        system.update(self._on_run)
        self._update_nodes(changes.nodes)
        self._cluster._track_jobs(map(self._update_job, changes.jobs))
        system["invocation_type"] = _TRIGGERS[system["invocation_type"]]
        system["cluster"] = self._cluster
        self._cluster.power = system.get("power")
        if "job_id" in system:
            system["job"] = self.jobs[system["job_id"]]
        self._system = system
        return self._decide(system)

    def hand_over(self, schedule: Schedule, folder: Path) -> Reply:
        """In a copy of the process: another function answers the present call, and all later."""
        self._schedule = schedule
        self._cluster._is_copy = True
        self._on_run["folder"] = self._system["folder"] = folder
        return self._decide(self._system)

    def let_look_ahead(self, look_ahead: LookAhead) -> None:
        self._cluster._look_ahead = look_ahead

    def _decide(self, system: Record) -> Reply:
        time = self.now = system["time"]
        try:
            self._schedule(self._shown_jobs, self._shown_nodes, system)
        except Exception as error:
            error.add_note(f"The scheduler raised this at simulated time {time} s.")
            raise
        finally:
            self._in_process = None
        decisions = [job._take_decision() for job in self._cluster._decided_jobs()]
        self.decided.clear()
        reply = self._cluster._reply(decisions)
        if self.wait_reasons:
            reply.wait_reasons = tuple((job, *said) for job, said in self.wait_reasons.items())
            self.wait_reasons = {}
        if self.switched:
            reply.switch_on = tuple(node for node, on in self.switched.items() if on)
            reply.switch_off = tuple(node for node, on in self.switched.items() if not on)
            self.switched = {}
        return reply

    def _update_job(self, record: Record) -> Job:
        if record["id"] == len(self.jobs):
            self.jobs.append(Job(record, self))
            self._shown_jobs.append(self.jobs[-1])
        job: Job = self.jobs[record["id"]]
        job._update(record)
        return job

    def _meet_nodes(self, groups: list[NodeGroup], site: Record) -> None:
        """ElastiSim itself describes no site, so its nodes get numbers for names."""
        first = {node: group for group in groups for node in group.ids}
        names = site.get("node_names") or list(map(str, range(len(first))))
        paths = map(tuple, site.get("locality") or [()] * len(first))
        kinds = [site["node_kinds"][kind] for kind in site.get("kind_of_node", ())]
        kinds = kinds or [{}] * len(first)
        self.nodes += [
            Node(node, names[node], path, first[node], kinds[node], self)
            for node, path in enumerate(paths)
        ]
        for position, node in enumerate(sorted(self.nodes, key=lambda n: natural_key(n.name))):
            node.position = position
        self._shown_nodes += self.nodes
        self._cluster.site = site

    def _update_nodes(self, groups: list[NodeGroup]) -> None:
        nodes = self.nodes
        for group in groups:
            state, condition = group.state, NodeGroup((), *group[1:])  # the ids need not be kept
            for node in map(nodes.__getitem__, group.ids):
                node.state = state
                node._group = condition
            self._cluster._track_nodes(group.ids, free=state is NodeState.FREE)
            self._cluster._track_condition(group)


def decode_message(message: bytes) -> Record:
    return msgspec.json.decode(message, type=Record)
