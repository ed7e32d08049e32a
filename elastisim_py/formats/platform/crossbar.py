"""The platform that `--nodes N` stands for: equal nodes on one switch, and a file system."""

from __future__ import annotations

from pathlib import Path

from elastisim_py.formats.findings import Findings
from elastisim_py.formats.platform.elements import Element, indented_xml
from elastisim_py.formats.platform.node_kind import NodeKind
from elastisim_py.formats.platform.reader import build_platform
from elastisim_py.model.platform import Platform


def crossbar_platform(
    nodes: int, gpus_per_node: int, findings: Findings, *, cores: int = 0, memory: float = 0.0
) -> Platform | None:
    """The machine, or None after a fault such as too many nodes."""
    return build_platform(
        _crossbar(nodes, NodeKind(cores, gpus_per_node, memory), findings), Path()
    )


def crossbar_xml(nodes: int, gpus_per_node: int = 0, *, cores: int = 0, memory: float = 0.0) -> str:
    """The same machine as the text of a platform file. Each node has `cores` and `memory` bytes."""
    return indented_xml(_crossbar(nodes, NodeKind(cores, gpus_per_node, memory), Findings()))


def _crossbar(nodes: int, kind: NodeKind, findings: Findings) -> Element:
    root = Element("platform", {"version": "4.1"}, "--nodes", 1, findings)
    site = root.add("zone", id="site", routing="Full")
    cluster = site.add("cluster", id="crossbar", prefix="node", suffix="", radical=f"0-{nodes - 1}")
    cluster.attributes.update(speed="1Tf", bw="100Gbps", lat="10us", router_id="switch")
    cluster.attributes.update(kind.attributes())
    for key, value in kind.properties().items():
        cluster.add("prop", id=key, value=value)
    server = site.add("zone", id="storage", routing="Full").add("host", id="PFS", speed="0f")
    server.add("prop", id="pfs_host", value="true")
    site.add("link", id="PFS_read", bandwidth="80GBps", latency="500us")
    site.add("link", id="PFS_write", bandwidth="50GBps", latency="500us")
    reading = {"src": "storage", "dst": "crossbar", "gw_src": "PFS", "gw_dst": "switch"}
    writing = {"src": "crossbar", "dst": "storage", "gw_src": "switch", "gw_dst": "PFS"}
    site.add("zoneRoute", **reading, symmetrical="NO").add("link_ctn", id="PFS_read")
    site.add("zoneRoute", **writing, symmetrical="NO").add("link_ctn", id="PFS_write")
    return root
