"""What the scaling law is fitted to: the drain times of one workload on several accelerators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct, field

from elastisim_py.features.accelerators.analysis.law import Bounds, JobTimes, gamma_of
from elastisim_py.features.accelerators.model import AcceleratorMode

Labels = Mapping[str, bool | int | float | str]


class Run(NamedTuple):
    drain_time: float
    cumulative_utilization: float | None = None
    bounds: Bounds | None = None


class Series(Struct, kw_only=True):
    """`runs` has the replications for each count of accelerators, and `jobs` their jobs with one.

    A mix has `parts`, each a share and a gamma. `baseline` is the mean drain time on one exclusive
    accelerator, if the mode was varied. Series of one `family` differ only in their mode.
    """

    runs: dict[int, list[Run]]
    mode: AcceleratorMode
    labels: Labels = field(default_factory=dict)
    family: Labels = field(default_factory=dict)
    jobs: Sequence[Sequence[JobTimes]] = ()
    parts: Sequence[tuple[float, float]] = ()
    baseline: float | None = None

    def mean_time(self, count: int) -> float | None:
        return fmean(run.drain_time for run in self.runs[count]) if count in self.runs else None

    @property
    def measured_gamma(self) -> float | None:
        one, two = self.mean_time(1), self.mean_time(2)
        return gamma_of(one, two) if one and two else None
