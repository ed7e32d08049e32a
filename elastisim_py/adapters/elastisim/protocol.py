"""What the simulator and a scheduler say to each other. docs/protocol.md describes every key."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, NamedTuple

from msgspec import Struct

from elastisim_py.model.platform import Health, NodeState, NodeType
from elastisim_py.model.power import PowerState
from elastisim_py.model.request import Named

INVOKE, SCHEDULED, FINALIZE = 0xFFEC4400, 0xFFEC4401, 0xFFEC44FF

Record = dict[str, Any]


class InvocationType(Enum):
    """Why the scheduler is called."""

    INVOKE_PERIODIC = 0
    INVOKE_JOB_SUBMIT = 1
    INVOKE_JOB_COMPLETED = 2
    INVOKE_JOB_KILLED = 3
    INVOKE_SCHEDULING_POINT = 4
    INVOKE_EVOLVING_REQUEST = 5
    INVOKE_RECONFIGURATION = 6


class NodeGroup(NamedTuple):
    """Nodes in one condition. A job takes thousands at once, so they travel together."""

    ids: Sequence[int]
    type: NodeType
    state: NodeState
    jobs: tuple[int, ...]
    gpu_states: tuple[int, ...]
    free: Named | None = None  # only where jobs ask for resources
    free_gpus: tuple[float, ...] = ()  # by device, and only where they ask for parts of GPUs
    health: Health = Health.UP
    power_state: PowerState = PowerState.ON


class Changes(NamedTuple):
    """The jobs and nodes that an invocation brings news of."""

    jobs: list[Record]
    nodes: list[NodeGroup]


class Invocation(NamedTuple):
    """`header` is the message without its jobs and nodes.

    `take_changes(observe)` returns what changed since it was last called. Progress and GPU states
    change all the time, so they are looked at only if `observe` is true. `progress_of(job)` gives
    the progress keys of one job's record.
    """

    header: Record
    take_changes: Callable[[bool], Changes]
    progress_of: Callable[[int], Record]


class Decision(Struct, gc=False):
    """Nodes, a GPU count, an accelerator or a frequency of None leave them as they are."""

    id: int
    assigned_node_ids: list[int] | None = None
    assigned_num_gpus_per_node: int | None = None
    kill_flag: bool = False
    modified_runtime_args: bool = False
    runtime_arguments: dict[str, Any] | None = None
    reject_reason: str | None = None
    assigned_accelerator: int | None = None
    assigned_tasks: list[int] | None = None
    assigned_gpu_ids: list[list[int]] | None = None
    suspend_flag: bool = False
    resume_flag: bool = False
    requeue_flag: bool = False
    notice: bool | float = False
    preempted: bool = False
    frequency: float | None = None

    @property
    def starts_job(self) -> bool:
        """For a pending job. An empty list of nodes goes with a decision that only prepares it."""
        if self.assigned_node_ids == []:
            prepares = self.assigned_accelerator is not None or self.frequency is not None
            return not (self.modified_runtime_args or prepares)
        return self.assigned_node_ids is not None


class Reply(Struct, omit_defaults=True):
    """A scheduler's answer to an invocation."""

    code: int
    jobs: list[Decision] | None
    wake_at: float | None = None
    notices: tuple[str, ...] = ()
    forward_io_information: bool = False
    wait_reasons: tuple[tuple[int, str, str], ...] = ()  # a job, the reason, and its detail
    records: tuple[tuple[str, float], ...] = ()
    switch_on: tuple[int, ...] = ()
    switch_off: tuple[int, ...] = ()
