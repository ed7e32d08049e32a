"""Completes the nodes' power figures from the setting `power`."""

from __future__ import annotations

from operator import attrgetter

from msgspec.structs import replace

from elastisim_py.features.energy.settings import WATTS_KEYS, PowerKeys
from elastisim_py.formats.findings import Findings
from elastisim_py.formats.platform.power import POWER_PROPERTIES, STATED_BY
from elastisim_py.model.errors import listed
from elastisim_py.model.platform import Hardware, Host, Platform
from elastisim_py.model.power import Power, Pstate

HOW_TO_STATE = "give power.idle and power.busy, or the property wattage_per_state"


def with_figures(
    platform: Platform, keys: PowerKeys, parts: int, place: str, findings: Findings
) -> Platform:
    """All of its nodes then have figures, or none. Each is one of the `parts` of a real node."""
    kinds = {_kind(node): node for node in platform.nodes}
    used: set[str] = set()
    completed = {}
    for kind, node in kinds.items():
        power = _completed(node, keys, parts, used)
        if power and any(each.busy < each.idle for each in power.pstates) and keys.frequencies:
            findings.error(f"{place}.frequencies", "a node would draw less when busy than idle")
        completed[kind] = replace(node.hardware, power=power)
    nodes = tuple(replace(node, hardware=completed[_kind(node)]) for node in platform.nodes)
    without = [node.name for node in nodes if node.hardware.power is None]
    if len(without) == len(nodes):
        if any(node.hardware.power for node in kinds.values()):
            findings.note(platform.source, f"no energy is counted; {HOW_TO_STATE}")
    elif without:
        cause = f"other compute nodes have power figures, but not {listed(without, 5)}"
        findings.error(platform.source, f"{cause}; {HOW_TO_STATE}")
    else:
        _note_unused(keys, used, list(completed.values()), place, findings)
    return replace(platform, nodes=nodes)


def without_faulty_figures(platform: Platform, is_asked_for: bool, findings: Findings) -> Platform:
    """After a fault no node has figures. It stops only a run in which energy `is_asked_for`."""
    kinds = dict.fromkeys(node.hardware for node in platform.nodes)
    faults = [kind.power.fault for kind in kinds if kind.power and kind.power.fault]
    if not faults:
        return platform
    for place, cause in faults:
        if is_asked_for:
            findings.error(place, cause)
        else:
            findings.note(place, f"warning: no energy is counted: {cause}")
    bare = {kind: replace(kind, power=None) for kind in kinds}
    nodes = tuple(replace(node, hardware=bare[node.hardware]) for node in platform.nodes)
    return replace(platform, nodes=nodes)


def _kind(node: Host) -> tuple[Hardware, int]:
    """The hosts of a cluster share their properties, which would be slow to compare."""
    return node.hardware, id(node.properties)


def _completed(node: Host, keys: PowerKeys, parts: int, used: set[str]) -> Power | None:
    """What the platform states comes first. Adds the keys that it takes to `used`."""
    names = {name for name, text in node.properties if name in POWER_PROPERTIES and text.strip()}
    power = node.hardware.power or Power(pstates=())
    pstates = power.pstates
    if not pstates:
        if keys.idle is None or keys.busy is None:
            return None
        used |= {"idle", "busy"}
        pstates = (Pstate(1.0, keys.idle / parts, keys.idle / parts, keys.busy / parts),)
    if len(pstates) == 1 and keys.frequencies:
        used.add("frequencies")
        for each in keys.frequencies:
            idle = pstates[0].idle if each.idle is None else each.idle / parts
            pstates += (Pstate(each.frequency, idle, idle, each.busy / parts),)
    pstates = tuple(sorted(pstates, key=attrgetter("frequency"), reverse=True))
    power = replace(power, pstates=pstates, cpu_bound=keys.cpu_bound, parts=float(parts))
    figures = {}
    for key, stating in STATED_BY.items():
        if key == "pstates" or not names.isdisjoint(stating):
            continue
        if (value := getattr(keys, key)) is not None:
            used.add(key)
            is_of_node = key in WATTS_KEYS and not key.startswith("gpu")
            figures[key] = value / parts if is_of_node else value
        elif key in ("boot", "shutdown"):
            figures[key] = power.pstate().idle
    power = replace(power, **figures)
    return replace(power, gpu_busy=max(power.gpu_busy, power.gpu_idle))


def _note_unused(
    keys: PowerKeys, used: set[str], kinds: list[Hardware], place: str, findings: Findings
) -> None:
    has_gpus = any(kind.num_gpus for kind in kinds)
    for key in (*WATTS_KEYS, "boot_time", "shutdown_time", "frequencies"):
        if getattr(keys, key) in (None, ()):
            continue
        if key not in used:
            findings.note(f"{place}.{key}", "it is ignored, since the platform states its own")
        elif key.startswith("gpu") and not has_gpus:
            findings.note(f"{place}.{key}", "it is ignored, since no node has GPUs")
    powers = [kind.power for kind in kinds if kind.num_gpus and kind.power]
    if keys.gpu_busy is None and any(power.gpu_busy == power.gpu_idle for power in powers):
        findings.note(place, "work on GPUs adds no watts; give power.gpu_idle and power.gpu_busy")
