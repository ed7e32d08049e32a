"""The names of the two metrics that each resource has. docs/metrics.md defines them."""

from __future__ import annotations

import re

from elastisim_py.model.features import features
from elastisim_py.model.request import BURST_BUFFER, GPUS

UTILIZATION, STRANDED = "_utilization", "_stranded"

_PREFIX = "named_"
_NOUNS = {GPUS: "GPUs", BURST_BUFFER: "burst buffers"}


def metric_keys(resource: str) -> tuple[str, str]:
    """Of its utilization, and of what was stranded. No name can take another metric's place."""
    stem = resource
    if resource == GPUS:
        stem = "gpu"
    elif _is_taken(resource):
        stem = _PREFIX + resource
    return stem + UTILIZATION, stem + STRANDED


def resource_of(metric: str) -> str | None:
    """The reverse of `metric_keys`."""
    stem, _, kind = metric.rpartition("_")
    if f"_{kind}" not in (UTILIZATION, STRANDED):
        return None
    if stem == "gpu":
        return GPUS
    if not _is_taken(stem):
        return stem
    return stem.removeprefix(_PREFIX) if stem.startswith(_PREFIX) else None


def resource_noun(resource: str) -> str:
    """As it stands in a sentence."""
    return _NOUNS.get(resource, resource)


def _is_taken(stem: str) -> bool:
    stem = re.sub(f"^({_PREFIX})+", "", stem)
    of_features = any(stem + UTILIZATION in feature.metrics for feature in features())
    return of_features or stem in ("node", "covered_node", "gpu")
