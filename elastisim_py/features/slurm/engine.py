"""The feature's part in a run: the policy, the recorded outages and the comparison."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from elastisim_py.core.events import JobEvent
from elastisim_py.core.outages import Outage
from elastisim_py.core.state import ClusterState
from elastisim_py.execution.extension import Extension
from elastisim_py.features.slurm.model import Rules, SlurmSettings
from elastisim_py.features.slurm.trust import Comparison
from elastisim_py.model.platform import Health
from elastisim_py.model.settings import Scenario

if TYPE_CHECKING:
    from elastisim_py.features.slurm.policy.scheduler import SlurmScheduler


def make_scheduler(scenario: Scenario, state: ClusterState) -> SlurmScheduler:
    """For a run with `--slurm`."""
    from elastisim_py.features.slurm.policy.scheduler import SlurmScheduler

    rules = scenario.settings.of(SlurmSettings).rules
    assert rules is not None
    return SlurmScheduler(rules, scenario, state)


def for_scenario(scenario: Scenario) -> Extension | None:
    """None without `--slurm`."""
    rules = scenario.settings.of(SlurmSettings).rules
    return None if rules is None else _SiteInRun(rules, scenario)


class _SiteInRun(Extension):
    def __init__(self, rules: Rules, scenario: Scenario) -> None:
        self._rules, self._platform = rules, scenario.platform
        self._comparison = Comparison()

    def outages(self) -> Iterator[Outage]:
        site, epoch = self._rules.site, self._rules.epoch
        hosts = {host.name: number for number, host in enumerate(self._platform.nodes)}
        numbers = {node.name: hosts[node.host] for node in site.configuration.nodes}
        for event in sorted(site.node_events, key=lambda event: event.start):
            start, end = max(0.0, event.start - epoch), event.end - epoch
            if event.node in numbers and end > 0 and end >= start:
                yield Outage(
                    numbers[event.node],
                    start,
                    end,
                    Health.DOWN if event.is_down else Health.DRAINING,
                )

    def observe(self, event: JobEvent) -> None:
        self._comparison.observe(event)

    def close(self) -> dict[str, object]:
        return self._comparison.close()
