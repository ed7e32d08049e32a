"""Plugs graph tasks into a run that has any."""

from __future__ import annotations

from elastisim_py.execution.extension import Extension
from elastisim_py.features.graphs.task import GraphTask
from elastisim_py.model.settings import Scenario


def for_scenario(scenario: Scenario) -> Extension | None:
    tasks = (task for model in scenario.applications for task in model.tasks)
    if not any(isinstance(task, GraphTask) for task in tasks):
        return None
    from elastisim_py.features.graphs.engine.action import Graphs

    return Graphs()
