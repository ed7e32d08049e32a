"""A `<cluster>`: the numbers of its hosts, and the shape of its network."""

from __future__ import annotations

import math
import re

from elastisim_py.formats.platform.elements import Element
from elastisim_py.formats.units import BANDWIDTH, TIME
from elastisim_py.model.platform import Cluster
from elastisim_py.model.site_rules import MOST_HOSTS
from elastisim_py.model.text import as_range

_SHAPES = {
    "TORUS": "sizes of the dimensions, such as 4,4,2",
    "FAT_TREE": "levels;children;parents;links, such as 2;4,4;1,2;1,1",
    "DRAGONFLY": "groups,links;chassis,links;routers,links;nodes, such as 3,4;4,3;5,1;2",
}


def read_radical(element: Element, room: int) -> list[int]:
    """The numbers in a radical such as `0-15,20`. `room` is how many more hosts may be."""
    numbers: list[int] = []
    for part in element["radical"].split(",") if element["radical"] else ():
        if not (parsed := as_range(part)):
            element.refuse(f"radical: expected rising ranges such as 0-15,20, found {part!r}")
            return []
        span, _ = parsed
        if len(numbers) + len(span) > room:
            element.refuse(f"the platform has more than the limit of {MOST_HOSTS:,} hosts")
            return []
        numbers += span
    element.attributes["radical"] = "".join(element["radical"].split())
    return numbers


def read_cluster(element: Element, radicals: int) -> tuple[Cluster, int]:
    """The cluster, and how many of its radicals become hosts."""
    topology = element["topology"] or "FLAT"
    shape = _read_shape(element, topology) if topology in _SHAPES else ()
    hosts = _host_count(topology, shape) if shape else radicals
    if 0 < radicals < hosts:
        element.refuse(f"topo_parameters has room for {hosts} hosts, but radical names {radicals}")
    elif radicals > hosts:
        remark = f"topo_parameters has room for only {hosts} of the {radicals} hosts in radical"
        element.findings.note(element.place, remark)
    optional_bandwidth = BANDWIDTH._replace(may_be_zero=True)
    backbone = element.quantity("bb_bw", optional_bandwidth)
    if topology == "FLAT" and element.quantity("bb_lat", TIME) and not backbone:
        element.refuse("bb_lat needs bb_bw: a backbone without bandwidth carries nothing")
    if element["sharing_policy"] == "FATPIPE":
        remark = (
            "SimGrid takes a cluster's sharing_policy FATPIPE for SHARED, "
            "so all messages on a link share it, even in opposite directions"
        )
        element.findings.note(element.place, f"warning: {remark}")
    cluster = Cluster(
        topology=topology,
        shape=shape,
        bandwidth=element.quantity("bw", BANDWIDTH),
        latency=element.quantity("lat", TIME),
        split_duplex=element["sharing_policy"] in ("", "SPLITDUPLEX", "FULLDUPLEX"),
        limiter_bandwidth=element.quantity("limiter_link", optional_bandwidth),
        has_backbone=backbone > 0,
    )
    return cluster, min(hosts, radicals)


def _read_shape(element: Element, topology: str) -> tuple[tuple[int, ...], ...]:
    text = element.attributes["topo_parameters"] = "".join(element["topo_parameters"].split())
    if re.fullmatch(r"[1-9][0-9]{0,6}([,;][1-9][0-9]{0,6})*", text):
        shape = tuple(tuple(map(int, group.split(","))) for group in text.split(";"))
        lengths = [len(group) for group in shape]
        expected = {"FAT_TREE": [1, *[shape[0][0]] * 3], "DRAGONFLY": [2, 2, 2, 1]}
        if lengths == expected.get(topology, lengths[:1]):
            if topology == "DRAGONFLY" and shape[0][0] > shape[2][0]:
                element.refuse(
                    "topo_parameters: SimGrid needs as many routers per chassis as groups"
                )
            return shape
    element.refuse(f"topo_parameters: expected {_SHAPES[topology]}, found {text!r}")
    return ()


def _host_count(topology: str, shape: tuple[tuple[int, ...], ...]) -> int:
    if topology == "DRAGONFLY":
        return math.prod(group[0] for group in shape)
    return math.prod(shape[1] if topology == "FAT_TREE" else shape[0])
