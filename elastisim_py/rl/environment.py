"""The Gymnasium environment."""

from __future__ import annotations

import copy
import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from elastisim_py.execution.engine import uses_simgrid
from elastisim_py.experiments.episode import ENDED, Step
from elastisim_py.experiments.episode_hosts import Host, begin_episode
from elastisim_py.experiments.run import prepare, require_simgrid
from elastisim_py.experiments.simulate import as_jobs
from elastisim_py.formats.findings import Findings
from elastisim_py.model.errors import InputError, SetupError
from elastisim_py.policies.agent import num_actions
from elastisim_py.project.dependencies import resolve_dependencies
from elastisim_py.project.loading import Project
from elastisim_py.project.request import FilePath, Request
from elastisim_py.rl.agent_policy import (
    QUEUE_SLOTS,
    Act,
    AgentPolicy,
    Observe,
    checked_action,
    checked_setup,
)
from elastisim_py.rl.view import NUM_FEATURES, View, default_observation, row_type, view_of
from elastisim_py.workloads.arrivals import without_lost_parents
from elastisim_py.workloads.workload import Workload

try:
    import gymnasium
except ModuleNotFoundError:
    raise SetupError(
        'elastisim_py.rl needs Gymnasium; in a clone, run `pip install ".[rl]"`'
    ) from None

Reward = Callable[[View, View, NDArray[Any]], float]

_ENDED = row_type(ENDED)
_OF_ANY_WINDOW = ("unit", "epoch", "zone")  # keys of a workload's origin
_log = logging.getLogger("elastisim_py")
_said: set[str] = set()


class SchedulingEnv(gymnasium.Env[Any, Any]):
    """An agent schedules windows of a workload. docs/learning.md describes it.

    The first arguments are those of `simulate`; `scheduler` is the built-in policy that does what
    the agent does not. An episode has `episode_jobs` consecutive jobs, or with None all, from among
    those whose ids are in `job_range`. The agent sees `queue_slots` waiting jobs, and can resize
    `resize_slots` running ones. `observation(view)`, which needs its `observation_space`, and
    `reward(before, after, ended)` replace the defaults.

    Raises `InputError`. A step raises `SimulationError` if the simulation cannot go on.
    """

    def __init__(
        self,
        configuration: FilePath | None = None,
        *,
        jobs: FilePath | Workload | Iterable[Mapping[str, Any]] | Mapping[str, Any] | None = None,
        platform: FilePath | None = None,
        nodes: int | None = None,
        slurm_conf: FilePath | None = None,
        slurm: FilePath | None = None,
        scheduler: str | None = None,
        settings: Mapping[str, Any] | None = None,
        workload: Mapping[str, Any] | None = None,
        episode_jobs: int | None = 256,
        job_range: range | None = None,
        queue_slots: int = QUEUE_SLOTS,
        resize_slots: int = 0,
        observation: Observe = default_observation,
        observation_space: gymnasium.Space[Any] | None = None,
        reward: Reward | None = None,
    ) -> None:
        checked_setup(scheduler or "fcfs", queue_slots, resize_slots)  # before a long log is read
        if observation is not default_observation and observation_space is None:
            raise InputError("observation: a function of your own needs an observation_space")
        with tempfile.TemporaryDirectory(prefix="elastisim-") as unused:
            request = Request(
                configuration=configuration,
                jobs=as_jobs(jobs),
                platform=platform,
                nodes=nodes,
                slurm_conf=slurm_conf,
                slurm=slurm,
                scheduler=scheduler or "",
                settings=settings or {},
                workload=workload or {},
                out=unused,
            )
            self._project = project = prepare(request)
        self._scheduler = project.policy or os.fspath(project.script or project.url)
        self._setup = checked_setup(self._scheduler, queue_slots, resize_slots)
        self._length, self._first_jobs = _windows(project, episode_jobs, job_range)
        self._with_simgrid = uses_simgrid(project.scenario)
        if self._with_simgrid:
            require_simgrid()
        _say(project.notes)
        if episode_jobs and self._length < episode_jobs:
            _say([f"episode_jobs: there are only {self._length:,} jobs, so each episode has all"])

        self._observe, self._reward = observation, reward
        actions = num_actions(self._setup)
        self.action_space = gymnasium.spaces.Discrete(actions)
        if observation_space is None:
            observation_space = gymnasium.spaces.Box(0, 1, (actions, NUM_FEATURES), np.float32)
        self.observation_space = observation_space
        self._host: Host | None = None
        self._view: View | None = None
        self._first_job = self._first_jobs[0]
        self._slowdown = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begins at a random job, or at that of the option `first_job`."""
        super().reset(seed=seed)
        first_jobs, options = self._first_jobs, options or {}
        for key in options.keys() - {"first_job"}:
            _say([f"reset: the option {key!r} is ignored; there is only 'first_job'"])
        first = options.get("first_job")
        if first is None:
            first = first_jobs[self.np_random.integers(len(first_jobs))]
        elif not (isinstance(first, Integral) and int(first) in first_jobs):
            raise InputError(
                f"first_job: it is {first!r}, but an episode of {self._length:,} jobs can begin "
                f"only from {first_jobs[0]} to {first_jobs[-1]}"
            )
        self.close()
        self._first_job, self._slowdown = int(first), 0.0
        self._host, step = begin_episode(
            self._window(), self._setup, with_simgrid=self._with_simgrid
        )
        return self._observe(self._look(step)), {"first_job": self._first_job}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The last step's `info` has the episode's metrics."""
        host, before = self._host, self.view
        if host is None:
            raise gymnasium.error.ResetNeeded("the episode is over; call reset()")
        number = checked_action(action, self._setup)
        try:
            step = host.act(number)
        except BaseException:
            self.close()
            raise
        after = self._look(step)
        if self._reward is None:
            reward = (self._slowdown - step.slowdown) / self._length
        else:
            reward = float(self._reward(before, after, np.frombuffer(step.ended, _ENDED)))
        self._slowdown = step.slowdown
        if step.metrics is None:
            return self._observe(after), reward, False, False, {}
        self.close()
        # A vector environment makes one array of each key, of the type of its first value.
        info = {key: float(n) for key, n in step.metrics.items() if isinstance(n, int | float)}
        return self._observe(after), reward, True, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are open now."""
        return self.view.mask.copy()

    @property
    def view(self) -> View:
        """What the last observation was made of."""
        if self._view is None:
            raise gymnasium.error.ResetNeeded("no episode has begun; call reset()")
        return self._view

    def episode_workload(self) -> Workload:
        """The jobs of the present or last episode, for `simulate`."""
        project = self._window()
        nodes = len(project.scenario.platform.nodes)
        origin = {key: value for key, value in project.origin.items() if key in _OF_ANY_WINDOW}
        return Workload(project.scenario.jobs, project.jobs_source, nodes, origin=origin)

    def policy(self, act: Act) -> AgentPolicy:
        """A `schedule` function that asks `act(observation, mask)` as this environment does."""
        return AgentPolicy(
            act,
            scheduler=self._scheduler,
            queue_slots=self._setup.queue_slots,
            resize_slots=self._setup.resize_slots,
            observation=self._observe,
        )

    def copy(self, *, arrivals: bool = True) -> SchedulingEnv:
        """An environment at the same step, which goes on by itself. Close it when you are done.

        Without `arrivals`, it gets no more jobs. Raises `SimulationError` if the simulation uses
        SimGrid.
        """
        return self._copy(arrivals, {})

    def __deepcopy__(self, memo: dict[int, Any]) -> SchedulingEnv:
        """So that `copy.deepcopy` also copies the wrappers around an environment."""
        return self._copy(True, memo)

    def _copy(self, arrivals: bool, memo: dict[int, Any]) -> SchedulingEnv:
        """A reward or a subclass may have a state of its own, which the two must not share."""
        other: SchedulingEnv = object.__new__(type(self))
        memo[id(self)] = other
        for unchanging in self._project, self._setup, self._view:
            memo[id(unchanging)] = unchanging
        vars(other).update(copy.deepcopy(vars(self) | {"_host": None}, memo))
        other._host = self._host and self._host.copy(arrivals)
        return other

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the inputs, and nothing of an episode."""
        return vars(self) | {"_host": None, "_view": None}

    def close(self) -> None:
        """Ends the episode, and its process if it has one."""
        host, self._host = self._host, None
        if host is not None:
            host.close()

    def _window(self) -> Project:
        """The jobs keep their times, so maintenance and failures meet them as in the whole run."""
        scenario = self._project.scenario
        jobs = scenario.jobs[self._first_job : self._first_job + self._length]
        dependencies = {}
        if scenario.dependencies:
            jobs = without_lost_parents(jobs)
            dependencies = resolve_dependencies(jobs, "", Findings())
        window = structs.replace(scenario, jobs=jobs, dependencies=dependencies)
        return structs.replace(self._project, scenario=window)

    def _look(self, step: Step) -> View:
        if step.notices:
            _say(step.notices)
        self._view = view_of(step.snapshot, self._setup.queue_slots)
        return self._view


def _say(notes: Iterable[str]) -> None:
    """Once in a process, which may have dozens of like environments."""
    for note in notes:
        if note not in _said:
            _said.add(note)
            _log.warning(note)


def _windows(project: Project, length: int | None, ids: range | None) -> tuple[int, range]:
    """How many jobs an episode has, and at which it can begin."""
    count = len(project.scenario.jobs)
    if not count:
        raise InputError(f"{project.jobs_source}: it has no jobs")
    if ids is None:
        ids = range(count)
    if not (isinstance(ids, range) and ids.step == 1 and 0 <= ids.start < ids.stop <= count):
        raise InputError(f"job_range: give a part of range({count}), not {ids!r}")
    if not (length is None or (isinstance(length, Integral) and length > 0)):
        raise InputError(f"episode_jobs: give a whole number above 0 or None, not {length!r}")
    length = min(int(length or count), len(ids))
    return length, range(ids.start, ids.stop - length + 1)
