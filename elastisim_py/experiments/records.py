"""What a scheduler records: the table `scheduler_records`, and three metrics for each name."""

from __future__ import annotations

import math
import reprlib
from dataclasses import dataclass

from elastisim_py.model.errors import SchedulerError
from elastisim_py.model.records import Sink
from elastisim_py.model.resource_metrics import STRANDED, UTILIZATION
from elastisim_py.model.tables import SCHEDULER_RECORDS

_MOST_NAMES = 100
_LONGEST_NAME = 100
_TAKEN_ENDINGS = (".mean", ".max", UTILIZATION, STRANDED)
# The columns of a sweep's runs, and the figures that only a summary has.
_TAKEN = ("seed", "status", "folder", "error", "invocations", "mean_recorded_wait_time")


@dataclass
class _Series:
    """Its `value` holds `since` a time. `integral` reaches from the `first` record to then."""

    first: float
    since: float
    value: float
    greatest: float
    integral: float = 0.0

    def add(self, time: float, value: float) -> None:
        self.integral += self.value * (time - self.since)
        self.since, self.value, self.greatest = time, value, max(self.greatest, value)

    def mean(self, end: float) -> float | None:
        if end <= self.first:
            return self.value
        mean = (self.integral + self.value * (end - self.since)) / (end - self.first)
        return mean if math.isfinite(mean) else None


class Records:
    """Checks and writes the values of `cluster.record`."""

    def __init__(self) -> None:
        self._series: dict[str, _Series] = {}

    def open(self, sink: Sink) -> None:
        self._sink = sink

    def add(self, time: float, name: str, value: float) -> None:
        """Raises `SchedulerError`."""
        if not math.isfinite(value):
            raise _refusal(name, f"its value must be a finite number, not {value}")
        if name not in self._series:
            self._check_name(name)
            self._series[name] = _Series(time, time, value, value)
        self._series[name].add(time, value)
        self._sink.add_row(SCHEDULER_RECORDS, time, name, value)

    def metrics(self, end: float) -> dict[str, float | None]:
        """Of each name the last value, the mean over time up to `end`, and the greatest."""
        figures: dict[str, float | None] = {}
        for name, series in self._series.items():
            figures[name] = series.value
            figures[f"{name}.mean"] = series.mean(end)
            figures[f"{name}.max"] = series.greatest
        return figures

    def _check_name(self, name: str) -> None:
        from elastisim_py.analysis.metrics import METRICS

        if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
            raise _refusal(name, f"a name must be 1 to {_LONGEST_NAME} printable characters")
        if name in METRICS or name in _TAKEN:
            raise _refusal(name, "the results have a figure of that name; choose another")
        if name.endswith(_TAKEN_ENDINGS):
            endings = ", ".join(_TAKEN_ENDINGS)
            raise _refusal(name, f"the endings {endings} are for the simulator's metrics")
        if len(self._series) == _MOST_NAMES:
            raise _refusal(
                name, f'a run may have {_MOST_NAMES} names; write more to system["folder"]'
            )


def _refusal(name: str, cause: str) -> SchedulerError:
    return SchedulerError(f"the scheduler recorded {reprlib.repr(name)}, but {cause}")
