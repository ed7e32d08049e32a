"""A Slurm cluster as SimGrid XML.

Switches and groups of nodes are zones side by side, joined by routes. Nested zones would read
better, but SimGrid 4.1 finds no way to a gateway in an inner one.
"""

from __future__ import annotations

import re
from textwrap import indent
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

from elastisim_py.formats.slurm.layout import Group, Layout
from elastisim_py.formats.slurm.topology import Switch

PFS_LINKS = {"pfs_read_links": "PFS_read", "pfs_write_links": "PFS_write"}

_GBITS = 100
_LATENCY = "10us"


class _Zone(NamedTuple):
    name: str
    gateway: str
    size: int


def write_platform(layout: Layout, top: Switch) -> str:
    writer = _Writer(layout)
    writer.add_storage(writer.add_switch(top))
    body = indent("\n".join([*writer.zones, *writer.links, *writer.routes]), "    ")
    return f"""<?xml version="1.0"?>
<!-- Made from slurm.conf, with one host for each {layout.noun}. Slurm states no speeds, so all of
     them are assumed, and so is the file system. No uplink is ever a bottleneck. -->
<platform version="4.1">
  <zone id="slurm:site" routing="Floyd">
{body}
  </zone>
</platform>
"""


def _tag(tag: str, *children: str, **attributes: object) -> str:
    head = " ".join([tag, *(f"{key}={quoteattr(str(value))}" for key, value in attributes.items())])
    inner = "".join(children)
    if len(children) > 1 or "\n" in inner:
        inner = "\n" + indent("\n".join(children), "  ") + "\n"
    return f"<{head}>{inner}</{tag}>" if children else f"<{head}/>"


class _Writer:
    """The names that it makes up have a colon, which no host name has."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.zones: list[str] = []
        self.links: list[str] = []
        self.routes: list[str] = []

    def add_switch(self, switch: Switch) -> _Zone:
        groups = self._layout.groups.get(switch.name, [])
        name, router = f"switch:{switch.name}", f"router:{switch.name}"
        if len(groups) == 1 and groups[0].hosts.runs and not switch.switches:
            return self._add_group(groups[0], name, router)
        self.zones.append(_tag("zone", _tag("router", id=router), id=name, routing="Full"))
        hub, size = _Zone(name, router, 0), 0
        for group in groups:
            zone = self._add_group(group, f"nodes:{group.hosts}", f"port:{group.hosts}")
            # A cluster's router is a part of this very switch, so the way there takes no time.
            size += self._join(zone, hub, "0s" if group.hosts.runs else _LATENCY)
        size += sum(self._join(self.add_switch(child), hub, _LATENCY) for child in switch.switches)
        return hub._replace(size=size)

    def add_storage(self, top: _Zone) -> None:
        storage = _Zone("storage:PFS", "server:PFS", 0)
        role = _tag("prop", id="pfs_host", value="true")
        server = _tag("host", role, id=storage.gateway, speed="0f")
        self.zones.append(_tag("zone", server, id=storage.name, routing="Full"))
        for link, bandwidth, start, end in (
            (PFS_LINKS["pfs_read_links"], "80GBps", storage, top),
            (PFS_LINKS["pfs_write_links"], "50GBps", top, storage),
        ):
            self.links.append(_tag("link", id=link, bandwidth=bandwidth, latency="500us"))
            self._add_route(start, end, _tag("link_ctn", id=link), symmetrical="NO")

    def _add_group(self, group: Group, name: str, router: str) -> _Zone:
        hosts = group.hosts
        hardware, cores = group.kind.properties(), group.kind.attributes()
        properties = [_tag("prop", id=key, value=value) for key, value in hardware.items()]
        if group.origin:
            origin = re.sub("-(?=-|$)", "- ", group.origin)  # a comment may not hold "--"
            self.zones.append(f"<!-- {hosts} stands for {origin} -->")
        if not hosts.runs:
            host = _tag("host", *properties, id=hosts.prefix, speed="1Tf", **cores)
            self.zones.append(_tag("zone", host, id=name, routing="Full"))
            return _Zone(name, hosts.prefix, 1)
        names = {"prefix": hosts.prefix, "radical": hosts.ranges, "suffix": hosts.suffix}
        speeds = {"speed": "1Tf", "bw": f"{_GBITS}Gbps", "lat": _LATENCY, **cores}
        self.zones.append(
            _tag("cluster", *properties, id=name, **names, **speeds, router_id=router)
        )
        return _Zone(name, router, hosts.size)

    def _join(self, lower: _Zone, upper: _Zone, latency: str) -> int:
        link, bandwidth = f"uplink:{lower.name}", f"{lower.size * _GBITS}Gbps"
        self.links.append(
            _tag(
                "link", id=link, bandwidth=bandwidth, latency=latency, sharing_policy="SPLITDUPLEX"
            )
        )
        self._add_route(lower, upper, _tag("link_ctn", id=link, direction="UP"))
        return lower.size

    def _add_route(self, start: _Zone, end: _Zone, hop: str, **more: str) -> None:
        ends = {"src": start.name, "dst": end.name, "gw_src": start.gateway, "gw_dst": end.gateway}
        self.routes.append(_tag("zoneRoute", hop, **ends, **more))
