"""The parts that a built-in policy is made of, with their options. docs/policies.md defines each.

These are the values that users choose. `policies` has the code that acts on them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from elastisim_py.model.nodes import NodeList

_DAY = 86400.0
_PREEMPT_MODES = ("requeue", "checkpoint", "suspend", "cancel")


@dataclass
class Part:
    """Its fields are its options. One that adds none needs no decorator, which slows each start."""


class OrderPart(Part):
    """How the queue is sorted."""


class Arrival(OrderPart):
    """The earliest submitted job first."""


class ShortestFirst(OrderPart):
    """The shortest estimate first."""


class WidestFirst(OrderPart):
    """The job of the most nodes first."""


class SmallestArea(OrderPart):
    """The least product of estimate and nodes first."""


class Wfp3(OrderPart):
    """The highest (wait / estimate)³ times nodes first (Tang et al., Cluster 2009)."""


class F1(OrderPart):
    """The lowest log10(estimate) * nodes + 870 log10(submit time) first (Carastan-Santos, 2017)."""


@dataclass(kw_only=True)
class Multifactor(OrderPart):
    """Slurm's priority/multifactor, with the classic fair share over a flat list of users."""

    weight_age: float = 1000.0
    weight_size: float = 1000.0
    weight_fairshare: float = 1000.0
    weight_partition: float = 1000.0
    weight_qos: float = 1000.0
    favor_small: bool = False
    max_age: float = 7 * _DAY
    half_life: float = 7 * _DAY
    calc_period: float = 300.0
    qos: dict[str, float] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)
    site_nodes: float = 0.0
    site_cores: float = 0.0


@dataclass(kw_only=True)
class AttainedService(OrderPart):
    """Two queues in order of entry. A job drops to the second after `threshold` GPU-seconds.

    For a job without GPUs, those are node-seconds.
    """

    threshold: float = 57600.0


@dataclass
class SortKey(OrderPart):
    """Asks a function of the job's id and the time: once, or else at each call."""

    function: Callable[[int, float], Any]
    changes_with_time: bool


class EstimatePart(Part):
    """How long a job is expected to run."""


@dataclass(kw_only=True)
class Walltimes(EstimatePart):
    """As long as it says, times `estimate_factor`."""

    estimate_factor: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.estimate_factor < math.inf:
            raise ValueError("estimate_factor must be above 0")


class Exact(Walltimes):
    """As long as it will, times `estimate_factor`."""


@dataclass(kw_only=True)
class Predicted(EstimatePart):
    """As long as its user's `last_jobs` did on average, corrected in steps if it runs longer."""

    last_jobs: int = 2

    def __post_init__(self) -> None:
        if not self.last_jobs >= 1:
            raise ValueError("last_jobs must be at least 1")


@dataclass
class EstimatedBy(EstimatePart):
    """Asks a function of the job's id."""

    function: Callable[[int], float]


class StartPart(Part):
    """Which waiting jobs start."""


class Fcfs(StartPart):
    """A job that must wait holds up all later jobs on the nodes of its partition."""


class FirstFit(StartPart):
    """Starts every job that fits, in order, and reserves nothing."""


@dataclass(kw_only=True)
class Easy(StartPart):
    """The first waiting job of each partition gets a reservation. Others may pass if it holds.

    They try in the queue's `order`, or `shortest_first`.
    """

    backfill: str = "order"

    def __post_init__(self) -> None:
        if self.backfill not in ("order", "shortest_first"):
            raise ValueError(f"backfill={self.backfill} is none of order, shortest_first")


@dataclass(kw_only=True)
class Conservative(StartPart):
    """Each of the first `depth` waiting jobs gets a reservation; 0 is all."""

    depth: int = 200


class ResizePart(Part):
    """At which size jobs start, and who shrinks and grows."""


class NoResize(ResizePart):
    """A job starts at its preferred size, or without one as wide as it can, and stays so."""


class Min(ResizePart):
    """Starts jobs at their minimum, and grows the narrowest first."""


class Pref(ResizePart):
    """Aims at the preferred size, and goes below it only to start a job."""


class KeepPref(Pref):
    """Starts jobs only at their preferred size, and takes only what lies above it."""


class Average(ResizePart):
    """Levels (size - min) / (max - min) over the jobs."""


@dataclass(kw_only=True)
class ByProgress(ResizePart):
    """Gives each node to the job that it speeds up most, by the jobs' measured progress."""

    min_gain: float = 0.05
    spare_seconds: float = 60.0
    progress_interval: float = 60.0

    def __post_init__(self) -> None:
        if self.progress_interval <= 0:
            raise ValueError("progress_interval must be above 0")


@dataclass
class SizedBy(ResizePart):
    """Asks a function of the ids of the running and the waiting jobs, and of the free nodes."""

    function: Callable[[list[int], list[int], int], dict[int, int]]


class PlacementPart(Part):
    """Which of the free nodes a job gets."""


class LowestIds(PlacementPart):
    """The first free nodes, in the natural order of their names."""


class Pack(PlacementPart):
    """On shared nodes: the fullest that have room, and as few as can hold a total."""


class Spread(PlacementPart):
    """On shared nodes: the emptiest."""


class FewestSwitches(PlacementPart):
    """Fills the switches that a job is on already, then opens as few others as it can."""


@dataclass
class ChosenNodes(PlacementPart):
    """Asks a function of the job's id, the numbers of the free nodes, and the count.

    An empty answer lets the job wait.
    """

    function: Callable[[int, list[int], int], list[int]]


class GatePart(Part):
    """What holds a job back, other than a lack of free nodes."""


class NoGate(GatePart):
    """Nothing does."""


@dataclass(kw_only=True)
class IoGate(GatePart):
    """Lets I/O-heavy jobs start and grow one at a time, and only while the PFS has room."""

    saturated: float = 0.9
    heavy_seconds: float = 10.0
    io_interval: float = 5.0
    max_hold: float = 3600.0

    def __post_init__(self) -> None:
        if self.io_interval <= 0:
            raise ValueError("io_interval must be above 0")


@dataclass(kw_only=True)
class Rounds(GatePart):
    """Lets jobs start, grow and pre-empt only at the multiples of `round` seconds."""

    round: float = 60.0

    def __post_init__(self) -> None:
        if not self.round > 0:
            raise ValueError("round must be above 0")


class PreemptionPart(Part):
    """Which running jobs make way for which waiting ones."""


class NoPreemption(PreemptionPart):
    """None do."""


@dataclass(kw_only=True)
class Preempting(PreemptionPart):
    """What becomes of a victim. In the mode `checkpoint`, it has `notice` seconds; 0 is any."""

    preempt_mode: str = "requeue"
    notice: float = 0.0

    def __post_init__(self) -> None:
        if self.preempt_mode not in _PREEMPT_MODES:
            modes = ", ".join(_PREEMPT_MODES)
            raise ValueError(f"preempt_mode={self.preempt_mode} is none of {modes}")
        if not self.notice >= 0:
            raise ValueError("notice must be at least 0")
        if self.notice and self.preempt_mode != "checkpoint":
            raise ValueError("notice needs preempt_mode=checkpoint")


class PreemptByPriority(Preempting):
    """A job with a higher attribute `priority` goes first, and pre-empts those with a lower one."""


class PreemptByPartition(Preempting):
    """The same by the `priority` of the jobs' partitions."""


class PreemptByOrder(Preempting):
    """A job pre-empts those that the order puts behind it."""


class SleepPart(Part):
    """When nodes are switched off and on."""


class NoSleep(SleepPart):
    """They stay on."""


@dataclass(kw_only=True)
class SleepWhenIdle(SleepPart):
    """A node goes off after `idle_time`. It boots for a job, or `boot_ahead` of a reservation."""

    idle_time: float = 600.0
    boot_ahead: bool = True

    def __post_init__(self) -> None:
        if not 0 <= self.idle_time < math.inf:
            raise ValueError("idle_time must be at least 0")


class CapPart(Part):
    """How the run's power cap is kept, if it has one."""


class CapByHolding(CapPart):
    """Jobs wait until they fit under it."""


class CapByFrequency(CapByHolding):
    """All jobs run at the highest frequency that fits, and wait only if the lowest does not."""


@dataclass(kw_only=True)
class CapByShrinking(CapByHolding):
    """Malleable jobs shrink for waiting jobs, and `lead_time` before the cap falls."""

    lead_time: float = 600.0

    def __post_init__(self) -> None:
        if not 0 <= self.lead_time < math.inf:
            raise ValueError("lead_time must be at least 0")


class IgnoreCap(CapPart):
    """It is not."""


class ShiftPart(Part):
    """Whether work moves to better hours."""


class NoShift(ShiftPart):
    """It does not."""


@dataclass(kw_only=True)
class Shifting(ShiftPart):
    """A job is delayed by up to `max_delay`, where that saves the part `min_saving` or more."""

    max_delay: float = 6 * 3600.0
    min_saving: float = 0.05

    def __post_init__(self) -> None:
        if not (0 <= self.max_delay < math.inf and self.min_saving >= 0):
            raise ValueError("max_delay and min_saving must be at least 0")


class ShiftByCarbon(Shifting):
    """To hours of low carbon intensity."""


class ShiftByPrice(Shifting):
    """To hours of low prices."""


# Whether a job may start, by its id, the time, and the ids of the jobs that run or are about to.
Admit = Callable[[int, float, dict[int, NodeList]], bool]


class Parts(NamedTuple):
    """A whole policy."""

    order: OrderPart
    start: StartPart
    resize: ResizePart
    placement: PlacementPart
    gate: GatePart
    share_gpus: bool
    default_walltime: float
    preempt: PreemptionPart = NoPreemption()
    estimates: EstimatePart = Walltimes()
    admit: Admit | None = None
    sleep: SleepPart = NoSleep()
    cap: CapPart = CapByHolding()
    shift: ShiftPart = NoShift()
