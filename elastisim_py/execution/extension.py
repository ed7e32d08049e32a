"""The hooks by which a feature takes part in a run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from mypy_extensions import mypyc_attr

from elastisim_py.core.commands import Command
from elastisim_py.core.events import Observer
from elastisim_py.core.job import Job
from elastisim_py.core.nodes import NodeObserver
from elastisim_py.core.outages import Outage
from elastisim_py.execution.layout import RankLayout
from elastisim_py.model.records import Sink
from elastisim_py.model.scope import Scope
from elastisim_py.model.settings import Scenario
from elastisim_py.model.tasks import Task
from elastisim_py.resources.folding import Fold
from elastisim_py.resources.machine import Machine
from elastisim_py.resources.operations import Action

# What the ranks do for one iteration of a task of some type.
ActionMaker = Callable[[Any, RankLayout, Scope], Action]
# By the name of an optional column of `job_details`: its value for a job that has just ended.
JobColumns = dict[str, Callable[[Job], float]]


@mypyc_attr(allow_interpreted_subclasses=True)
class Extension(Observer):
    """A feature's part in one run. It observes the jobs, and may override any hook below.

    A feature's `engine` hook names a function that makes one for a scenario, or returns None.
    """

    observes = True  # false spares a run in which it has nothing to do the cost of each event

    def needs_routes(self) -> bool:
        """Whether SimGrid must load the platform for it, even if no job communicates."""
        return False

    def attach(self, machine: Machine, sink: Sink) -> None:
        """Called once, before the first event."""

    def node_observer(self) -> NodeObserver | None:
        """Asked for after `attach`."""
        return None

    def job_columns(self) -> JobColumns:
        return {}

    def notices(self) -> list[str]:
        """What the user should know. Asked for after `close`."""
        return []

    def outages(self) -> Iterator[Outage]:
        """When nodes are down or drain, in the order of the starts. There may be no end to it."""
        return iter(())

    def actions(self) -> Mapping[type[Task], ActionMaker]:
        """What ranks do for the task types that it adds."""
        return {}

    def fold_started(self, fold: Fold, job: int) -> None:
        """Called for all fixed work that a job begins."""

    def sample(self, time: float) -> None:
        """Called at each sample of a run with `sensing`."""

    # Its keys in the messages to and from external schedulers.

    def site_keys(self) -> dict[str, Any]:
        return {}

    def call_keys(self) -> dict[str, Any]:
        return {}

    def job_keys(self, job: Job) -> dict[str, Any]:
        return {}

    def commands_in(self, job: Job, decision: Mapping[str, Any]) -> list[Command]:
        """What its keys in a decision ask for. Raises `SchedulerError`."""
        return []


MakeExtension = Callable[[Scenario], Extension | None]
