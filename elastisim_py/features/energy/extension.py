"""Plugs the meter into a run whose nodes have power figures."""

from __future__ import annotations

from elastisim_py.execution.extension import Extension
from elastisim_py.features.energy.results import has_figures
from elastisim_py.model.settings import Scenario


def for_scenario(scenario: Scenario) -> Extension | None:
    if not has_figures(scenario.platform):
        return None
    from elastisim_py.features.energy.meter import EnergyMeter

    return EnergyMeter(scenario)
