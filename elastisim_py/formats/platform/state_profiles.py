"""SimGrid's state profiles. We follow those of compute nodes ourselves; SimGrid sees none."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from pathlib import Path

from elastisim_py.formats.fields import as_number
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.platform.elements import Element
from elastisim_py.model.errors import InputError
from elastisim_py.model.platform import StateProfile

_SHORTEST_PERIOD = 0.001
_IGNORED = "warning: its state profile is ignored, since only compute nodes fail"


def descendants(parent: Element) -> Iterator[Element]:
    for child in parent.children:
        yield child
        yield from descendants(child)


def _connects_state(element: Element) -> bool:
    return element.tag == "trace_connect" and element["kind"] in ("", "HOST_AVAIL", "LINK_AVAIL")


def take_state_profiles(
    root: Element, hosts: Collection[str], nodes: Collection[str]
) -> dict[str, StateProfile]:
    """Removes them all from the elements, and returns those of the compute `nodes`."""
    elements = list(descendants(root))
    traces = {element["id"]: element for element in elements if element.tag == "trace"}
    sources: list[tuple[str, Element]] = []
    for element in elements:
        if element["kind"] == "LINK_AVAIL" or (element.tag == "link" and element["state_file"]):
            root.findings.note(element.place, _IGNORED)
        elif element["state_file"]:
            sources.append((element["id"], element))
        elif _connects_state(element):
            if element["element"] not in hosts:
                element.refuse(f"there is no host {element['element']!r}")
            elif element["trace"] not in traces:
                element.refuse(f"there is no trace {element['trace']!r}")
            else:
                sources.append((element["element"], traces[element["trace"]]))
    profiles: dict[str, StateProfile] = {}
    for host, source in sources:
        if host not in nodes:
            root.findings.note(source.place, _IGNORED)
        elif host in profiles:
            source.refuse(f"the host {host!r} has a state profile already")
        else:
            try:
                profiles[host] = _read(source)
            except InputError as error:
                root.findings.add(error)
    _remove(root, elements)
    return profiles


def _remove(root: Element, elements: list[Element]) -> None:
    connections = (element for element in elements if element.tag == "trace_connect")
    still_used = {element["trace"] for element in connections if not _connects_state(element)}
    for element in [root, *elements]:
        element.attributes.pop("state_file", None)
        element.children = [
            child
            for child in element.children
            if not _connects_state(child) and (child.tag != "trace" or child["id"] in still_used)
        ]


def _read(source: Element) -> StateProfile:
    period = as_number(source["periodicity"] or 0)
    if not period < math.inf:
        raise InputError(f"{source.place}: periodicity: expected a number of seconds")
    name = source["state_file"] or source["file"]
    if not name:
        return _parse(source.text, source.file, source.line, period)
    if period > 0:
        remark = "as in SimGrid, periodicity does not apply to a file; put PERIODICITY into that"
        source.findings.note(source.place, remark)
    path = Path(name)
    text = InputFiles(source.findings).read_text(path) if path.is_file() else None
    return _parse(text or "", name, 1, 0.0)


def _parse(text: str, file: str, first_line: int, period: float) -> StateProfile:
    """Lines of a time and a value, of which 0 is off. One may say when they begin again."""
    changes: list[tuple[float, bool]] = []
    last, pause, place = 0.0, None, f"{file}:{first_line}"
    for line, content in enumerate(text.splitlines(), first_line):
        words = content.upper().split()
        if not words or words[0].startswith(("#", "%")):
            continue
        here = f"{file}:{line}"
        if words[0] == "STOCHASTIC":
            raise InputError(f"{here}: for random failures, use the setting 'failures'")
        time, value = as_number(words[0]), as_number(words[1] if len(words) > 1 else "")
        if words[0] == "PERIODICITY" and value < math.inf:
            period, place = value, here
        elif words[0] == "LOOPAFTER" and 0 <= value < math.inf:
            pause, place = value, here
        elif not (0 <= time < math.inf and math.isfinite(value)):
            raise InputError(f"{here}: expected a time and 0 or 1, found {content.strip()[:60]!r}")
        elif time < last:
            raise InputError(f"{here}: the times must not fall, but {time:g} follows {last:g}")
        else:
            changes.append((time, value > 0))
            last = time
    if pause is not None:
        if period > 0:
            raise InputError(f"{place}: give a periodicity or LOOPAFTER, not both")
        period = last + pause
    if 0 < period < max(last, _SHORTEST_PERIOD):
        least = max(last, _SHORTEST_PERIOD)
        raise InputError(f"{place}: the period is {period:g} s, but must be at least {least:g} s")
    return StateProfile(tuple(changes), max(period, 0.0))
