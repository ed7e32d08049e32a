"""What a scheduler is told of the machine and of its operators' rules."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from elastisim_py.model.inventory import Inventory
from elastisim_py.model.locality import localities
from elastisim_py.model.platform import Hardware
from elastisim_py.model.power import PowerSeries
from elastisim_py.model.settings import Scenario
from elastisim_py.model.site_rules import select_nodes

Rule = dict[str, Any]  # a partition or a maintenance window, whose `nodes` are numbers


class SiteInfo(NamedTuple):
    """`hardware` and the result of `localities` are by node. ElastiSim sends no `settings`.

    `inventory` is None if no job asks for `resources`.
    """

    hardware: list[Hardware]
    inventory: Inventory | None
    localities: Callable[[], list[tuple[str, ...]]]
    settings: dict[str, Any]
    partitions: list[Rule]
    maintenance: list[Rule]
    series: PowerSeries

    @staticmethod
    def of(scenario: Scenario) -> SiteInfo:
        nodes, settings = scenario.platform.nodes, scenario.settings.recorded()
        partitions, maintenance = settings.pop("partitions"), settings.pop("maintenance")
        if partitions or maintenance:
            numbers = {node.name: number for number, node in enumerate(nodes)}
            for rule in (*partitions, *maintenance):
                rule["nodes"] = select_nodes(rule["nodes"], numbers)
        hardware, inventory = [node.hardware for node in nodes], scenario.inventory
        find_localities = partial(localities, scenario.platform)
        series = scenario.settings.of(PowerSeries)
        return SiteInfo(
            hardware, inventory, find_localities, settings, partitions, maintenance, series
        )


def renumbered(rules: list[Rule], numbers: list[int]) -> list[Rule]:
    """The same rules, with each node replaced by its entry in `numbers`."""
    return [rule | {"nodes": sorted(numbers[node] for node in rule["nodes"])} for rule in rules]
