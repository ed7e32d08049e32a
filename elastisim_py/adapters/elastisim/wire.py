"""The protocol's messages as JSON."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec

from elastisim_py.adapters.elastisim.protocol import (
    SCHEDULED,
    Invocation,
    NodeGroup,
    Record,
    Reply,
)
from elastisim_py.model.errors import SchedulerError
from elastisim_py.model.platform import Health, NodeState, NodeType
from elastisim_py.model.power import PowerState
from elastisim_py.model.request import Named

encode = msgspec.json.Encoder().encode
_decode_reply = msgspec.json.Decoder(Reply, strict=False).decode
_ELASTISIM_KEYS = itemgetter("type", "state", "assigned_jobs", "gpus")
_NODE_START = b'{"id":'


class RemoteScheduler:
    """A scheduler that takes JSON. `exchange` sends, and awaits the answer."""

    def __init__(self, exchange: Callable[[bytes], bytes], num_nodes: int) -> None:
        self._exchange = exchange
        self._node_ids = [b"%d" % node for node in range(num_nodes)]

    def invoke(self, invocation: Invocation) -> Reply:
        changes = invocation.take_changes(True)
        nodes = msgspec.Raw(b"[%s]" % b",".join(map(self._encode_nodes, changes.nodes)))
        answer = self._exchange(encode({**invocation.header, "jobs": changes.jobs, "nodes": nodes}))
        try:
            reply = _decode_reply(answer)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            beginning = reprlib.repr(answer[:200].decode(errors="replace"))
            raise SchedulerError(f"the scheduler sent {beginning}, not a reply: {error}") from None
        if reply.code != SCHEDULED:
            raise SchedulerError(f"the scheduler replied with the unknown code {reply.code:#x}")
        return reply

    def _encode_nodes(self, group: NodeGroup) -> bytes:
        rest = _encode_condition(*group[1:])
        ids = map(self._node_ids.__getitem__, group.ids)
        return _NODE_START + (rest + b"," + _NODE_START).join(ids) + rest


@lru_cache(maxsize=256)
def _encode_condition(
    node_type: NodeType,
    state: NodeState,
    jobs: tuple[int, ...],
    gpu_states: tuple[int, ...],
    free: Named | None,
    free_gpus: tuple[float, ...],
    health: Health,
    power_state: PowerState,
) -> bytes:
    """The part of a node's record that follows its id."""
    gpus = [{"id": gpu, "state": gpu_state} for gpu, gpu_state in enumerate(gpu_states)]
    record: Record = {"type": node_type, "state": state, "assigned_jobs": jobs, "gpus": gpus}
    if free is not None:
        record["free"] = dict(free)
    if free_gpus:
        record["free_gpus"] = free_gpus
    if health is not Health.UP:
        record["health"] = health
    if power_state is not PowerState.ON:
        record["power_state"] = power_state
    return b"," + encode(record)[1:]


def _condition(record: Record) -> tuple[Any, ...]:
    free = record.get("free"), record.get("free_gpus", ())
    states = record.get("health", "up"), record.get("power_state", "on")
    return *_ELASTISIM_KEYS(record), *free, *states


def group_nodes(records: list[Record]) -> list[NodeGroup]:
    groups = []
    for condition, alike in groupby(records, _condition):
        node_type, state, jobs, gpus, free, free_gpus, health, power_state = condition
        group = NodeGroup(
            [record["id"] for record in alike],
            NodeType(node_type),
            NodeState(state),
            tuple(jobs),
            tuple(gpu["state"] for gpu in gpus),
            free and tuple(free.items()),
            tuple(free_gpus),
            Health(health),
            PowerState(power_state),
        )
        groups.append(group)
    return groups
