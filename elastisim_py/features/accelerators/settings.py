"""The configuration keys for accelerators."""

from __future__ import annotations

from msgspec import Struct

from elastisim_py.features.accelerators.model import AcceleratorMapping, AcceleratorMode
from elastisim_py.model.bounds import PositiveCount
from elastisim_py.model.platform import Platform
from elastisim_py.model.settings import Settings


class AcceleratorSettings(Struct, frozen=True, kw_only=True):
    """Each field is the key of that name in docs/configuration.md."""

    accelerator_mode: AcceleratorMode = AcceleratorMode.MULTI_TENANT
    accelerator_mapping: AcceleratorMapping = AcceleratorMapping.ROUND_ROBIN
    num_accelerators: PositiveCount | None = None


def faults_on(platform: Platform, settings: Settings) -> dict[str, str]:
    """What is wrong with these keys on a machine, by key."""
    wanted, present = settings.of(AcceleratorSettings).num_accelerators, len(platform.accelerators)
    if wanted and wanted > present:
        return {"num_accelerators": f"it is {wanted}, but {platform.source} has {present}"}
    return {}
