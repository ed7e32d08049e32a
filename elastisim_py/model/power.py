"""What a node draws, and the series that a run's power is measured against. See docs/energy.md."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable
from enum import Enum

from msgspec import Struct

WATTS = "watts_per_node"  # the attribute with what a replayed job's log recorded
CPU_LOAD = "cpu_load"  # or with the part of its cores and GPUs that it keeps busy, if not all
MOST_RECORDED_WATTS = 100_000.0  # of a node; more in a log comes from a counter that overflowed


class PowerState(Enum):
    """Only a node that is on can have jobs. The others are in the order in which they can be."""

    ON = "on"
    BOOTING = "booting"
    OFF = "off"
    SHUTTING_DOWN = "shutting_down"


class Pstate(Struct, frozen=True):
    """A speed of a node's cores, relative to that at the start, and the watts without its GPUs.

    As in SimGrid, any load raises them from `idle` to `epsilon`, and then in a line to `busy`.
    """

    frequency: float
    idle: float
    epsilon: float
    busy: float

    def watts(self, load: float) -> float:
        """`load` is the part of the cores that computes."""
        if load <= 0:
            return self.idle
        return self.epsilon + (self.busy - self.epsilon) * min(1.0, load)


class Power(Struct, frozen=True, kw_only=True, cache_hash=True, omit_defaults=True):
    """A node's figures, in watts and seconds. Its `pstates` fall in frequency, and one has 1.

    Those of GPUs are for each; a node that is not on draws nothing for them. `cpu_bound` is the
    part of a replayed job's time that depends on the frequency. In a replay by core or by GPU, so
    many `parts` make a real node.

    If a platform's figures cannot be read, `fault` has the place and the cause, until the settings
    decide whether they are needed.
    """

    pstates: tuple[Pstate, ...]
    fault: tuple[str, str] | None = None
    off: float = 0.0
    boot: float = 0.0
    boot_time: float = 0.0
    shutdown: float = 0.0
    shutdown_time: float = 0.0
    gpu_idle: float = 0.0
    gpu_busy: float = 0.0
    cpu_bound: float = 1.0
    parts: float = 1.0

    def pstate(self, frequency: float = 1.0) -> Pstate:
        """The fastest that is not above that frequency, or else the slowest."""
        for pstate in self.pstates:
            if pstate.frequency <= frequency * (1 + 1e-9):
                return pstate
        return self.pstates[-1]

    def without_jobs(self, state: PowerState, gpus: int) -> float:
        """The watts of a node with so many GPUs."""
        if state is PowerState.ON:
            return self.pstate().idle + gpus * self.gpu_idle
        if state is PowerState.OFF:
            return self.off
        return self.boot if state is PowerState.BOOTING else self.shutdown

    def as_recorded(self, watts: float, frequency: float, gpus: int) -> float:
        """What a job draws on a node with so many GPUs, if its log has `watts` at frequency 1."""
        watts /= self.parts
        usual, pstate = self.pstate(), self.pstate(frequency)
        fixed = usual.idle + gpus * self.gpu_idle
        load = (watts - fixed) / (usual.busy - usual.idle) if usual.busy > usual.idle else 0.0
        load = max(0.0, min(1.0, load))
        saved = (1 - load) * (usual.idle - pstate.idle) + load * (usual.busy - pstate.busy)
        return max(0.0, watts - saved)


def slowdown_on(kinds: Iterable[Power | None], frequency: float, *, is_replayed: bool) -> float:
    """How much longer a job takes on the slowest of such nodes; unless it is replayed, at most."""
    return max(
        1 + (power.cpu_bound if is_replayed else 1) * (1 / power.pstate(frequency).frequency - 1)
        for power in kinds
        if power is not None
    )


class Series(Struct, frozen=True):
    """A value that changes in steps, on the run's clock. The `times` rise.

    The first value also holds before its time, and the last for ever, though it is known only up
    to the `end`.
    """

    times: tuple[float, ...]
    values: tuple[float, ...]
    end: float | None = None

    def step_at(self, time: float) -> int:
        return max(0, bisect_right(self.times, time) - 1)

    def at(self, time: float) -> float:
        return self.values[self.step_at(time)]

    def next_change(self, time: float) -> float:
        """Infinity if there is none after that time."""
        step = self.step_at(time) + 1
        return self.times[step] if step < len(self.times) else math.inf


class PowerSeries(Struct, frozen=True, omit_defaults=True):
    """The `cap` on all nodes in W, the `carbon` intensity in g/kWh, and the `price` of a kWh.

    It is among a run's settings, where `Settings.of` finds it.
    """

    cap: Series | None = None
    carbon: Series | None = None
    price: Series | None = None
