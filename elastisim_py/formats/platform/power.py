"""A host's power figures: those of SimGrid's energy plug-in, Batsim's sleep states, and ours."""

from __future__ import annotations

import re
from operator import attrgetter

from elastisim_py.formats.platform.elements import Element
from elastisim_py.formats.units import POWER, SPEED, parse_time
from elastisim_py.model.power import Power, Pstate

_PER_STATE = ("wattage_per_state", "watt_per_state")
_SLEEP = "sleep_pstates"
# The properties that state each field of `Power`. The first that a host has counts.
STATED_BY = {
    "pstates": _PER_STATE,
    "off": (_SLEEP, "wattage_off", "watt_off"),
    "boot": ("wattage_boot", _SLEEP),
    "boot_time": ("boot_time", _SLEEP),
    "shutdown": ("wattage_shutdown", _SLEEP),
    "shutdown_time": ("shutdown_time", _SLEEP),
    "gpu_idle": ("wattage_gpu_idle",),
    "gpu_busy": ("wattage_gpu_busy",),
}
POWER_PROPERTIES = list(dict.fromkeys(name for names in STATED_BY.values() for name in names))

_Watts = tuple[float, float, float]  # idle, epsilon and busy


class _PropertyError(Exception):
    def __init__(self, prop: Element, cause: str) -> None:
        self.fault = prop.place, cause


def read_power(element: Element, own: int, cores: int) -> Power | None:
    """What the host states, if anything. `own` is the index of its pstate.

    It has no `pstates` if it lacks the watts of its cores, which the settings may still give.
    """
    props = {prop["id"]: prop for prop in element.all("prop") if prop["value"].strip()}
    if props.keys().isdisjoint(POWER_PROPERTIES):
        return None
    try:
        return _read_properties(element, props, own, cores)
    except _PropertyError as error:
        return Power(pstates=(), fault=error.fault)


def _read_properties(element: Element, props: dict[str, Element], own: int, cores: int) -> Power:
    speeds = [SPEED.parse(text or "0") for text in element["speed"].split(",")]
    per_state = next((props[name] for name in _PER_STATE if name in props), None)
    watts = _read_watts(per_state, len(speeds), cores) if per_state else []
    of_sleep: dict[str, float] = {}
    sleeping: list[int] = []
    if _SLEEP in props:
        if not watts:
            raise _PropertyError(props[_SLEEP], f"it needs the property '{_PER_STATE[0]}'")
        sleeping = _read_sleep_states(props[_SLEEP], speeds, own)
        asleep, down, up = sleeping[:3]
        # Batsim computes one flop, on one core, in the pstate of a transition.
        of_sleep = {
            "off": watts[asleep][0],
            "shutdown": Pstate(1, *watts[down]).watts(1 / cores),
            "shutdown_time": 1 / speeds[down],
            "boot": Pstate(1, *watts[up]).watts(1 / cores),
            "boot_time": 1 / speeds[up],
        }
    figures: dict[str, float] = {}
    for field, names in STATED_BY.items():
        stated = [props[name] for name in names if name in props and field != "pstates"]
        for prop in stated:
            value = of_sleep[field] if prop["id"] == _SLEEP else _read_figure(prop)
            if figures.setdefault(field, value) != value and prop["id"] != _SLEEP:
                element.findings.note(prop.place, f"it is ignored; '{stated[0]['id']}' counts")
    pstates = _pstates(element, speeds, watts, own, sleeping) if watts else ()
    return Power(pstates=pstates, fault=None, **figures)


def _read_figure(prop: Element) -> float:
    try:
        return (parse_time if prop["id"].endswith("_time") else POWER.parse)(prop["value"])
    except ValueError as error:
        raise _PropertyError(prop, str(error)) from None


def _read_watts(prop: Element, pstates: int, cores: int) -> list[_Watts]:
    """For each pstate."""
    try:
        entries = [list(map(POWER.parse, entry.split(":"))) for entry in prop["value"].split(",")]
    except ValueError as error:
        raise _PropertyError(prop, str(error)) from None
    if len(entries) != pstates:
        cause = f"it has {len(entries)} entries, but the host has {pstates} speed(s)"
        raise _PropertyError(prop, cause)
    if any(len(entry) not in (2, 3) for entry in entries):
        cause = "expected the watts as idle:busy or idle:epsilon:busy, for each speed"
        raise _PropertyError(prop, cause)
    watts = []
    for idle, *middle, busy in entries:
        epsilon = middle[0] if middle else idle
        if prop["id"] == "watt_per_state":  # its middle value is that with one busy core
            if cores == 1:
                epsilon = busy
            elif middle:
                epsilon -= (busy - epsilon) / (cores - 1)
        watts.append((idle, epsilon, busy))
    return watts


def _read_sleep_states(prop: Element, speeds: list[float], own: int) -> list[int]:
    """Threes of pstates: asleep, shutting down and booting."""
    text, three = re.sub(r"\s", "", prop["value"]), "[0-9]{1,9}:[0-9]{1,9}:[0-9]{1,9}"
    if not re.fullmatch(f"{three}(,{three})*", text):
        cause = f"expected three pstates, as asleep:shutdown:boot, found {text[:80]!r}"
        raise _PropertyError(prop, cause)
    states = list(map(int, re.split("[:,]", text)))
    if max(states) >= len(speeds):
        cause = f"{max(states)} is not the index of one of the host's {len(speeds)} speed(s)"
    elif own in states:
        cause = f"the host begins in one of these, pstate {own}; it must be on at the start"
    elif not (speeds[states[1]] and speeds[states[2]]):
        cause = "a shutdown and a boot each take the time of one flop, so need a speed above 0"
    else:
        if len(states) > 3:
            prop.findings.note(prop.place, "only its first sleep state is used")
        return states
    raise _PropertyError(prop, cause)


def _pstates(
    element: Element, speeds: list[float], watts: list[_Watts], own: int, sleeping: list[int]
) -> tuple[Pstate, ...]:
    if not speeds[own]:
        remark = "with a speed of 0, it always draws its busy watts, as in SimGrid"
        element.findings.note(element.place, remark)
        busy = watts[own][2]
        return (Pstate(1.0, busy, busy, busy),)
    by_speed: dict[float, Pstate] = {}
    for index in own, *range(len(speeds)):
        if speeds[index] and index not in sleeping:
            by_speed.setdefault(speeds[index], Pstate(speeds[index] / speeds[own], *watts[index]))
    return tuple(sorted(by_speed.values(), key=attrgetter("frequency"), reverse=True))
