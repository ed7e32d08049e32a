"""Switches nodes off and on, which takes time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import final

from elastisim_py.core.kernel import Kernel, Priority
from elastisim_py.core.nodes import Nodes
from elastisim_py.model.nodes import NodeList, NodeSet
from elastisim_py.model.platform import Platform
from elastisim_py.model.power import PowerState


@final
class PowerControl:
    """A boot or a shutdown runs to its end; a command against it is carried out after that.

    `under_way` counts them. The end of each is `report`ed, unless it took no time.
    """

    def __init__(
        self, kernel: Kernel, books: Nodes, platform: Platform, report: Callable[[], None]
    ) -> None:
        self.under_way = 0
        self._kernel = kernel
        self._books = books
        self._platform = platform
        self._report = report
        self._wanted_off = NodeSet([], 0)

    def switch_on(self, nodes: NodeList) -> None:
        self._wanted_off.remove(self._wanted_off.select(nodes.spans, inside=True))
        self._begin(self._books.in_state(PowerState.OFF, nodes), PowerState.BOOTING)

    def switch_off(self, nodes: NodeList) -> None:
        self._wanted_off.add(self._wanted_off.select(nodes.spans, inside=False))
        self._begin(self._books.in_state(PowerState.ON, nodes), PowerState.SHUTTING_DOWN)

    def _begin(self, nodes: NodeList, state: PowerState) -> None:
        by_length: dict[float, list[int]] = {}
        for node in nodes.numbers():
            power = self._platform.nodes[node].hardware.power
            assert power is not None
            seconds = power.boot_time if state is PowerState.BOOTING else power.shutdown_time
            by_length.setdefault(seconds, []).append(node)
        for seconds, numbers in by_length.items():
            alike = NodeList.of(numbers)
            self._books.set_power(alike, state)
            if seconds:
                self.under_way += 1
                end = partial(self._end_in_time, alike, state)
                self._kernel.defer_at(self._kernel.now + seconds, Priority.NODE_CHANGE, end)
            else:
                self._end(alike, state)

    def _end_in_time(self, nodes: NodeList, state: PowerState) -> None:
        self.under_way -= 1
        self._end(nodes, state)
        self._report()

    def _end(self, nodes: NodeList, state: PowerState) -> None:
        if state is PowerState.BOOTING:
            self._books.set_power(nodes, PowerState.ON)
            self._begin(self._wanted_off.select(nodes.spans, inside=True), PowerState.SHUTTING_DOWN)
        else:
            self._books.set_power(nodes, PowerState.OFF)
            self._begin(self._wanted_off.select(nodes.spans, inside=False), PowerState.BOOTING)
