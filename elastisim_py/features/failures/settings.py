"""The configuration key `failures`."""

from __future__ import annotations

from msgspec import Struct

from elastisim_py.model.bounds import Amount, Count, FieldError, PositiveCount, Seconds, Text
from elastisim_py.model.platform import Health
from elastisim_py.model.settings import Settings

_LEAST_MTBF = 0.001
_SHAPES = 0.1, 100


class Failures(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Each field is the key of that name in docs/failures.md."""

    mtbf: Seconds | None = None
    repair: Seconds = 0.0
    shape: Amount = 1.0
    seed: Count | None = None
    trace: Text = ""
    trace_start: Text = ""
    trace_nodes: PositiveCount | None = None
    system: Text = ""
    requeue_delay: Seconds | None = None
    max_attempts: Count | None = None

    def __post_init__(self) -> None:
        if self.mtbf is not None and self.mtbf < _LEAST_MTBF:
            raise FieldError(f"it must be at least {_LEAST_MTBF} s; leave it out for none", "mtbf")
        if not _SHAPES[0] <= self.shape <= _SHAPES[1]:
            raise FieldError(f"it must be from {_SHAPES[0]} to {_SHAPES[1]}", "shape")
        if self.mtbf is None and (self.repair or self.shape != 1 or self.seed is not None):
            raise FieldError("repair, shape and seed are for random failures, which need 'mtbf'")
        if not self.trace and (self.trace_start or self.trace_nodes or self.system):
            raise FieldError("trace_start, trace_nodes and system need 'trace'")


class FailureSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The feature's part of the settings."""

    failures: Failures | None = None


def node_mtbf(settings: Settings) -> float:
    failures = settings.of(FailureSettings).failures
    return (failures.mtbf if failures else None) or 0.0


class Replay(Struct, frozen=True):
    """A trace's outages on the run's machine and clock: node, start, end and health, by start."""

    outages: tuple[tuple[int, float, float, Health], ...] = ()
