"""The configuration key `power`."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from elastisim_py.formats.logs.options import is_zone
from elastisim_py.model.bounds import Amount, FieldError, PositiveCount, Seconds, Text

_FREQUENCIES = 0.001, 1000
_MOST_WATTS = 1e12
_LEAST_INTERVAL = 0.001
WATTS_KEYS = ("idle", "busy", "off", "boot", "shutdown", "gpu_idle", "gpu_busy")


class Frequency(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A node's watts at another speed, which is relative to its usual one."""

    frequency: Amount
    busy: Amount
    idle: Amount | None = None

    def __post_init__(self) -> None:
        if not _FREQUENCIES[0] <= self.frequency < _FREQUENCIES[1] or self.frequency == 1:
            cause = "expected a part of the usual speed, such as 0.8; that speed itself is 1"
            raise FieldError(cause, "frequency")
        if max(self.busy, self.idle or 0) > _MOST_WATTS:
            raise FieldError(f"its watts must be at most {_MOST_WATTS:g}")


class PowerKeys(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Each field is the key of that name in docs/energy.md."""

    idle: Amount | None = None
    busy: Amount | None = None
    off: Amount | None = None
    boot: Amount | None = None
    boot_time: Seconds | None = None
    shutdown: Amount | None = None
    shutdown_time: Seconds | None = None
    gpu_idle: Amount | None = None
    gpu_busy: Amount | None = None
    frequencies: tuple[Frequency, ...] = ()
    cpu_bound: Amount = 1.0
    cores_per_node: PositiveCount | None = None
    gpus_per_node: PositiveCount | None = None
    pue: Amount | None = None
    cap: Any = None
    carbon: Any = None
    price: Any = None
    carbon_column: Text = ""
    price_column: Text = ""
    price_unit: Literal["kwh", "mwh"] | None = None
    start: Text = ""
    zone: Text = ""
    interval: Seconds | None = None

    def __post_init__(self) -> None:
        for key in WATTS_KEYS:
            if (getattr(self, key) or 0) > _MOST_WATTS:
                raise FieldError(f"it must be at most {_MOST_WATTS:g} W", key)
        if (self.idle is None) != (self.busy is None):
            raise FieldError("give both 'idle' and 'busy', or neither")
        if self.idle is not None and self.busy is not None and self.busy < self.idle:
            raise FieldError("it is below 'idle'; give all that a busy node draws", "busy")
        if self.gpu_busy is not None and self.gpu_busy < (self.gpu_idle or 0):
            raise FieldError("it is below 'gpu_idle'; give all that a busy GPU draws", "gpu_busy")
        if self.cpu_bound > 1:
            raise FieldError("it is a part of a job's time, from 0 to 1", "cpu_bound")
        if self.pue is not None and not 1 <= self.pue <= 100:
            raise FieldError("it is the facility's energy over the nodes', from 1 to 100", "pue")
        if self.interval is not None and self.interval < _LEAST_INTERVAL:
            raise FieldError(f"it must be at least {_LEAST_INTERVAL} s", "interval")
        if self.zone and not is_zone(self.zone):
            raise FieldError("expected a time zone such as UTC or Europe/Berlin", "zone")
        steps = [each.frequency for each in self.frequencies if each is not None]
        if len(set(steps)) < len(steps):
            raise FieldError("two of them have one frequency", "frequencies")


class EnergySettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The feature's part of the settings."""

    power: PowerKeys | None = None
