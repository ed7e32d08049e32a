"""A trained agent as a `schedule` function."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from operator import index
from typing import Any

import numpy as np
from numpy.typing import NDArray

from elastisim_py.adapters.elastisim.view import Job, Node
from elastisim_py.model import policy_parts as parts
from elastisim_py.model.errors import InputError
from elastisim_py.model.features import offering
from elastisim_py.policies.agent import AgentScheduler, Setup, num_actions
from elastisim_py.rl.view import View, default_observation, view_of
from elastisim_py.scheduling.policies.catalog import is_built_in, make_policy
from elastisim_py.scheduling.policies.policy import parts_of
from elastisim_py.scheduling.policies.replica import Replica

Act = Callable[[Any, NDArray[np.bool_]], Any]
Observe = Callable[[View], Any]

QUEUE_SLOTS = 32
_MOST_SLOTS = 100_000


class AgentPolicy:
    """A `schedule(jobs, nodes, system)` function that asks `act(observation, mask)` for actions.

    With the arguments that a `SchedulingEnv` had, it decides just as the agent did there.
    """

    def __init__(
        self,
        act: Act,
        *,
        scheduler: str = "fcfs",
        queue_slots: int = QUEUE_SLOTS,
        resize_slots: int = 0,
        observation: Observe = default_observation,
    ) -> None:
        self._act = act
        self._observe = observation
        self._setup = checked_setup(scheduler, queue_slots, resize_slots)
        self._run: tuple[Replica, AgentScheduler] | None = None

    def __call__(self, jobs: list[Job], nodes: list[Node], system: dict[str, Any]) -> None:
        cluster, setup = system["cluster"], self._setup
        if self._run is None or self._run[0].cluster is not cluster:
            replica = Replica(nodes, cluster)
            self._run = replica, AgentScheduler(setup, replica.state, replica.site, cluster.notice)
        replica, agent = self._run
        commands = agent.begin(replica.advance(system))
        while commands is None:
            view = view_of(agent.snapshot(), setup.queue_slots)
            action = self._act(self._observe(view), view.mask.copy())
            commands = agent.act(checked_action(action, setup))
        replica.apply(commands)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the options, and nothing of a run."""
        return vars(self) | {"_run": None}


def checked_setup(scheduler: object, queue_slots: int, resize_slots: int) -> Setup:
    """Raises `InputError`."""
    for name, slots, least in ("queue_slots", queue_slots, 1), ("resize_slots", resize_slots, 0):
        if not (isinstance(slots, Integral) and least <= slots <= _MOST_SLOTS):
            raise InputError(f"{name}: give a whole number from {least} to {_MOST_SLOTS:,}")
    is_ours = isinstance(scheduler, str) and is_built_in(scheduler) and not offering(scheduler)
    policy = parts_of(make_policy(str(scheduler))) if is_ours else None
    if policy is None:
        raise InputError(
            "scheduler: an agent works within a built-in policy that is made of parts, such as "
            f"'fcfs' or 'easy', not {scheduler!r}"
        )
    if not isinstance(policy.start, parts.Fcfs | parts.Easy | parts.FirstFit):
        raise InputError(
            f"scheduler: '{scheduler}' plans the starts of many jobs, which an agent's picks "
            "would upset; give start=fcfs, easy or first_fit"
        )
    if isinstance(policy.preempt, parts.Preempting):
        raise InputError(f"scheduler: '{scheduler}' pre-empts, and would start jobs past the agent")
    if resize_slots and not isinstance(policy.resize, parts.NoResize):
        raise InputError(
            f"scheduler: '{scheduler}' would undo the agent's resizes; "
            "give resize=none, or resize_slots=0"
        )
    return Setup(policy, int(queue_slots), int(resize_slots))


def checked_action(action: Any, setup: Setup) -> int:
    number = index(action)
    if not 0 <= number < num_actions(setup):
        raise ValueError(f"the action is {number}, but they go from 0 to {num_actions(setup) - 1}")
    return number
