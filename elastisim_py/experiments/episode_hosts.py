"""Where an episode runs: in this process, in a child that has SimGrid, or in a copy."""

from __future__ import annotations

import socket
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Protocol

from elastisim_py.experiments.child import Conversation
from elastisim_py.experiments.copies import USES_SIMGRID, Copy, fork
from elastisim_py.experiments.episode import Episode, Step
from elastisim_py.experiments.pipe import Order, Pipe
from elastisim_py.model.errors import ElastisimError, SimulationError
from elastisim_py.model.settings import Scenario
from elastisim_py.policies.agent import Setup
from elastisim_py.project.loading import Project


class _CopyRequest(NamedTuple):
    """Any other request is an action."""

    arrivals: bool


class Host(Protocol):
    """An episode that has begun."""

    def act(self, action: int) -> Step: ...
    def copy(self, arrivals: bool) -> Host: ...
    def close(self) -> object: ...


def begin_episode(project: Project, setup: Setup, *, with_simgrid: bool) -> tuple[Host, Step]:
    """Runs to the agent's first choice."""
    if with_simgrid:
        child = _WithSimGrid(Order(project, converses=partial(_serve_with_simgrid, setup)))
        return child, child.first_step
    episode = Episode(project.scenario, setup, with_simgrid=False)
    return _Here(episode), episode.begin()


class _Here:
    def __init__(self, episode: Episode) -> None:
        self._episode = episode

    def act(self, action: int) -> Step:
        return self._episode.act(action)

    def copy(self, arrivals: bool) -> Host:
        return _InCopy(*fork(partial(_serve_copy, self._episode, arrivals)))

    def close(self) -> None:
        pass


class _InCopy(Copy):
    def act(self, action: int) -> Step:
        with suppress(ConnectionError):
            self.pipe.send(action)
        step: Step = self.receive()
        return step

    def copy(self, arrivals: bool) -> Host:
        with suppress(ConnectionError):
            self.pipe.send(_CopyRequest(arrivals))
            for file in socket.recv_fds(self.socket, 1, 1)[1]:
                return _InCopy(socket.socket(fileno=file), None)
        raise SimulationError("the copy of the simulation has died")


def _serve_copy(episode: Episode, arrivals: bool, end: socket.socket) -> None:
    if not arrivals:
        episode.end_submissions()
    pipe = Pipe(end)
    while (request := pipe.receive()) is not None:
        if isinstance(request, _CopyRequest):
            with fork(partial(_serve_copy, episode, request.arrivals))[0] as theirs:
                socket.send_fds(end, [b"."], [theirs.fileno()])
            continue
        try:
            pipe.send(episode.act(request))
        except ElastisimError as error:
            pipe.send(error)


class _WithSimGrid:
    def __init__(self, order: Order) -> None:
        self._child = Conversation(order)
        self.first_step: Step = self._child.receive()

    def act(self, action: int) -> Step:
        self._child.send(action)
        step: Step = self._child.receive()
        return step

    def copy(self, arrivals: bool) -> Host:
        raise SimulationError(USES_SIMGRID)

    def close(self) -> None:
        self._child.close()


def _serve_with_simgrid(setup: Setup, scenario: Scenario, pipe: Pipe) -> None:
    episode = Episode(scenario, setup, with_simgrid=True)

    def step_through() -> None:
        pipe.send(episode.begin())
        while (action := pipe.receive()) is not None:
            pipe.send(episode.act(action))

    episode.engine.run(step_through)
