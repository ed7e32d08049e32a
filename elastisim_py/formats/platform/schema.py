"""The elements and attributes that SimGrid 4.1 accepts."""

from __future__ import annotations

import re
from typing import NamedTuple

from elastisim_py.formats.platform.elements import Element
from elastisim_py.formats.units import BANDWIDTH, SPEED, TIME
from elastisim_py.model.errors import closest, did_you_mean

HOST_ROUTES = ("route", "bypassRoute")
ZONE_ROUTES = ("zoneRoute", "ASroute", "bypassZoneRoute", "bypassASroute")
ZONES = ("zone", "AS")


class _Rule(NamedTuple):
    required: str
    optional: str = ""
    children: str = ""


_IN_ZONES = "prop cluster cabinet peer host router link backbone host_link trace trace_connect "
_RULES = {
    "platform": _Rule("", "version", "config zone AS cluster trace trace_connect"),
    "config": _Rule("", "id", "prop"),
    "prop": _Rule("id value"),
    **dict.fromkeys(
        ZONES, _Rule("id routing", "", _IN_ZONES + " ".join(ZONES + HOST_ROUTES + ZONE_ROUTES))
    ),
    "cluster": _Rule(
        "id radical speed bw lat",
        "prefix suffix core sharing_policy topology topo_parameters bb_bw bb_lat "
        "bb_sharing_policy router_id limiter_link loopback_bw loopback_lat",
        "prop",
    ),
    "cabinet": _Rule("id radical speed bw lat", "prefix suffix"),
    "peer": _Rule(
        "id speed bw_in bw_out", "lat coordinates speed_file availability_file state_file"
    ),
    "host": _Rule(
        "id speed", "core speed_file availability_file state_file coordinates pstate", "prop disk"
    ),
    "disk": _Rule("read_bw write_bw", "id", "prop"),
    "router": _Rule("id", "coordinates"),
    "link": _Rule(
        "id bandwidth", "latency bandwidth_file latency_file state_file sharing_policy", "prop"
    ),
    "backbone": _Rule("id bandwidth latency"),
    "host_link": _Rule("id up down"),
    "link_ctn": _Rule("id", "direction"),
    "route": _Rule("src dst", "symmetrical", "link_ctn"),
    "bypassRoute": _Rule("src dst", "", "link_ctn"),
    **dict.fromkeys(ZONE_ROUTES[:2], _Rule("src dst gw_src gw_dst", "symmetrical", "link_ctn")),
    **dict.fromkeys(ZONE_ROUTES[2:], _Rule("src dst gw_src gw_dst", "", "link_ctn")),
    "trace": _Rule("id periodicity", "file"),
    "trace_connect": _Rule("trace element", "kind"),
}
_CHOICES = {
    "routing": "Full Floyd Dijkstra DijkstraCache Cluster Vivaldi None",
    "topology": "FLAT TORUS FAT_TREE DRAGONFLY",
    "sharing_policy": "SHARED SPLITDUPLEX FULLDUPLEX FATPIPE",
    "bb_sharing_policy": "SHARED FATPIPE",
    "symmetrical": "YES NO",
    "direction": "UP DOWN NONE",
    "kind": "HOST_AVAIL SPEED LINK_AVAIL BANDWIDTH LATENCY",
}
_DIMENSIONS = {
    **dict.fromkeys(["bandwidth", "bw", "bw_in", "bw_out", "read_bw", "write_bw"], BANDWIDTH),
    **dict.fromkeys(["bb_bw", "limiter_link", "loopback_bw"], BANDWIDTH._replace(may_be_zero=True)),
    **dict.fromkeys(["latency", "lat", "bb_lat", "loopback_lat"], TIME),
    "speed": SPEED,
}
# SimGrid demands the first two, and its parser loses its own default for the others.
_DEFAULTS = {"prefix": "", "suffix": "", "latency": "0s", "lat": "0s"}
_LATE = {"prop": -2, "config": -1} | dict.fromkeys(HOST_ROUTES + ZONE_ROUTES, 1)


def attributes_of(tag: str) -> list[str]:
    """Those that an element may have."""
    return f"{_RULES[tag].required} {_RULES[tag].optional}".split() if tag in _RULES else []


def check_and_clean(element: Element) -> None:
    """Notes what SimGrid would refuse, and mends what is only a matter of spelling or order."""
    rule = _RULES[element.tag]
    known = attributes_of(element.tag)
    for attribute in list(element.attributes):
        if attribute in known:
            _clean_value(element, attribute)
        else:
            del element.attributes[attribute]
            remark = f"'{attribute}' is ignored"
            if match := closest(attribute, known):
                remark += f"; did you mean '{match}'?"
            element.findings.note(element.place, remark)
    for attribute in rule.required.split():
        if not element[attribute] and (attribute != "value" or "value" not in element.attributes):
            element.refuse(f"the attribute '{attribute}' is missing")
    for attribute, value in _DEFAULTS.items():
        if attribute in known:
            element.attributes.setdefault(attribute, value)

    allowed = rule.children.split()
    for child in element.children:
        if child.tag not in allowed:
            child.refuse(f"cannot stand in <{element.tag}>{did_you_mean(child.tag, allowed)}")
    children = (child for child in element.children if child.tag in allowed)
    element.children = sorted(children, key=lambda child: _LATE.get(child.tag, 0))
    for child in element.children:
        check_and_clean(child)


def _clean_value(element: Element, attribute: str) -> None:
    value = element[attribute]
    if attribute in _CHOICES:
        choices = {choice.lower(): choice for choice in _CHOICES[attribute].split()}
        if value.strip().lower() not in choices:
            element.refuse(f"{attribute}: {value!r} is none of {', '.join(choices.values())}")
        element.attributes[attribute] = choices.get(value.strip().lower(), value)
    elif attribute in _DIMENSIONS and value:
        try:
            for part in value.split(",") if attribute == "speed" else [value]:
                _DIMENSIONS[attribute].parse(part)
            element.attributes[attribute] = "".join(value.split())
        except ValueError as error:
            element.refuse(f"{attribute}: {error}")
            element.attributes[attribute] = "1"
    elif attribute == "core" and not re.fullmatch(r"0*[1-9][0-9]{0,8}", value):
        element.refuse(f"core: expected a whole number of at least 1, found {value!r}")
