"""Walks a platform's elements and builds the model of the machine."""

from __future__ import annotations

import os
from collections.abc import Mapping
from itertools import count, repeat
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from elastisim_py.formats.findings import Findings
from elastisim_py.formats.platform.changes import apply_changes
from elastisim_py.formats.platform.clusters import read_cluster, read_radical
from elastisim_py.formats.platform.elements import Element, write_xml
from elastisim_py.formats.platform.gateways import gateway_limit
from elastisim_py.formats.platform.hardware import Role, read_hardware
from elastisim_py.formats.platform.options import read_options
from elastisim_py.formats.platform.routes import RouteTable
from elastisim_py.formats.platform.schema import HOST_ROUTES, ZONE_ROUTES, ZONES, check_and_clean
from elastisim_py.formats.platform.state_profiles import descendants, take_state_profiles
from elastisim_py.formats.units import BANDWIDTH
from elastisim_py.model.errors import did_you_mean
from elastisim_py.model.host_names import natural_key
from elastisim_py.model.platform import Cluster, Hardware, Host, Platform, StateProfile
from elastisim_py.model.site_rules import MOST_HOSTS
from elastisim_py.model.zones import Zone, Zones

_PROFILES = (
    *("file", "speed_file", "availability_file"),
    *("state_file", "bandwidth_file", "latency_file"),
)
_ROOT = ""


def read_platform(
    text: str,
    source: str,
    folder: Path,
    findings: Findings,
    changes: Mapping[str, str] | None = None,
) -> Platform | None:
    """`folder` is where profile files are looked for, after the working directory."""
    from elastisim_py.formats.platform.parser import parse_xml  # `--nodes` needs no lxml

    root = parse_xml(text, source, findings)
    if root is None:
        return None
    if changes:
        apply_changes(root, changes)
    return build_platform(root, folder)


def build_platform(root: Element, folder: Path) -> Platform | None:
    """Checks and cleans the elements in place. None if there is no compute node."""
    findings = root.findings
    errors_before = findings.error_count
    if root.tag != "platform":
        root.refuse("a platform file starts with <platform>")
        return None
    if root["version"] not in ("", "4", "4.0", "4.1"):
        root.refuse(f"version {root['version']!r} is not supported; see simgrid_update_xml")
    root.attributes["version"] = "4.1"
    check_and_clean(root)
    _give_clusters_a_zone(root)
    platform = _Reader(folder).read(root)
    if not platform.nodes and findings.error_count == errors_before:
        root.refuse("the platform has no compute node")
    return platform if platform.nodes else None


def _give_clusters_a_zone(root: Element) -> None:
    """SimGrid crashes on a tree, torus or dragonfly that stands directly in `<platform>`."""
    for index, child in enumerate(root.children):
        if child.tag == "cluster" and child["topology"] not in ("", "FLAT"):
            zone = root.children[index] = child.sibling(
                "zone", id=f"{child['id']} zone", routing="Full"
            )
            zone.children.append(child)


def _leave_profiles_to_simgrid(root: Element) -> bool:
    """Whether there are any. SimGrid cannot open one by an absolute path."""
    has_any = False
    for element in descendants(root):
        has_any |= element.tag == "trace_connect"
        for attribute in _PROFILES:
            if element[attribute]:
                element.attributes[attribute] = os.path.relpath(element[attribute])
                has_any = True
    return has_any


class _HostGroup(NamedTuple):
    """The equal hosts that one element declares."""

    element: Element
    role: Role
    hardware: Hardware
    zone: str
    names: list[str]
    numbers: list[int]


class _Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._zones = {_ROOT: Zone(None, "none")}
        self._members: dict[str, str] = {}
        self._groups: list[_HostGroup] = []
        self._clusters: dict[str, Cluster] = {}
        self._link_bandwidths: dict[str, float] = {}
        self._split_duplex_links: set[str] = set()
        self._routes: list[tuple[Element, Element]] = []
        self._options: dict[str, str] = {}
        self._has_any_profile = False
        self._profile_files: list[Path] = []

    def read(self, root: Element) -> Platform:
        self._read_zone(root, _ROOT)
        hosts = self._place_hosts()
        nodes = sorted(hosts[Role.COMPUTE], key=lambda host: natural_key(host.name))
        table = self._read_routes()
        every = [host.name for role in reversed(Role) for host in hosts[role]]
        zones = Zones(self._zones, table.has_bypass)
        in_clusters = {
            name: self._clusters[group.zone]
            for group in self._groups
            if group.zone in self._clusters
            for name in table.gateways.intersection(group.names)
        }
        routes = (route for route, _ in self._routes if route.tag in ZONE_ROUTES)
        portable_xml = write_xml(root)
        states: dict[str, StateProfile] = {}
        has_profiles = False
        if self._has_any_profile:
            states = take_state_profiles(root, set(every), {node.name for node in nodes})
            has_profiles = _leave_profiles_to_simgrid(root)
        return Platform(
            source=root.file,
            xml=write_xml(root) if self._has_any_profile else portable_xml,
            portable_xml=portable_xml,
            nodes=tuple(nodes),
            servers={host.name: host for host in hosts[Role.STORAGE]},
            accelerators=tuple(sorted(hosts[Role.ACCELERATOR], key=attrgetter("name"))),
            clusters={name: self._settled(name, table) for name in self._clusters},
            zones=zones,
            gateway_limit=gateway_limit(
                routes, hosts[Role.STORAGE], zones, in_clusters, self._link_bandwidths
            ),
            link_bandwidths=self._link_bandwidths,
            access_links=table.access_links({node.name for node in nodes}),
            options=self._options,
            has_profiles=has_profiles,
            profile_files=tuple(self._profile_files),
            state_profiles=states,
            actor_host=every[0] if every else "",
        )

    def _read_zone(self, parent: Element, zone: str) -> None:
        tags = {element.tag for element in parent.children}
        if tags & {"host", "router"} and tags & {*ZONES, "cluster"}:
            parent.refuse(
                "it holds both hosts and zones or clusters; give the hosts a zone of their own"
            )
        for element in parent.children:
            self._find_profiles(element)
            match element.tag:
                case tag if tag in ZONES:
                    if self._add_zone(element, zone, element["routing"].lower()):
                        self._read_zone(element, element["id"])
                case "cluster":
                    if self._add_zone(element, zone, "cluster"):
                        self._read_cluster(element)
                case "cabinet":
                    self._add_numbered_hosts(element, zone, self._read_radical(element))
                case "host" | "peer":
                    self._add_hosts(element, zone, [element["id"]], [0])
                case "router":
                    self._add_member(element, element["id"], zone)
                case "link" | "backbone":
                    self._read_link(element)
                case tag if tag in (*HOST_ROUTES, *ZONE_ROUTES, "host_link"):
                    self._routes.append((element, parent))
                case "config":
                    self._options |= read_options(element)
                case "trace_connect":
                    self._has_any_profile = True

    def _find_profiles(self, element: Element) -> None:
        for attribute in _PROFILES:
            if name := element[attribute]:
                self._has_any_profile = True
                found = [path for path in (Path(name), self._folder / name) if os.path.isfile(path)]
                if not found:
                    element.refuse(f"{attribute}: there is no file {name!r}")
                    continue
                self._profile_files.append(found[0])
                element.attributes[attribute] = str(found[0].resolve())

    def _add_zone(self, element: Element, parent: str, routing: str) -> bool:
        name = element["id"]
        if name and (name in self._zones or name in self._members):
            element.refuse(f"the name '{name}' is used twice")
        elif name:
            self._zones[name] = Zone(parent, routing)
            return True
        return False

    def _add_member(self, element: Element, name: str, zone: str) -> bool:
        is_new = name not in self._members and name not in self._zones
        if name and not is_new:
            element.refuse(f"the name '{name}' is used twice")
        self._members.setdefault(name, zone)
        return is_new

    def _add_hosts(self, element: Element, zone: str, names: list[str], numbers: list[int]) -> None:
        members = dict.fromkeys(names, zone)
        are_new = members.keys().isdisjoint(self._members.keys())
        if are_new and len(members) == len(names) and members.keys().isdisjoint(self._zones.keys()):
            self._members |= members
            self._groups.append(_HostGroup(element, *read_hardware(element), zone, names, numbers))
            return
        for name in names:  # to name the first that is taken
            if not self._add_member(element, name, zone):
                return

    def _add_numbered_hosts(self, element: Element, zone: str, numbers: list[int]) -> None:
        prefix, suffix = element["prefix"], element["suffix"]
        self._add_hosts(element, zone, [f"{prefix}{number}{suffix}" for number in numbers], numbers)

    def _read_radical(self, element: Element) -> list[int]:
        return read_radical(element, MOST_HOSTS - len(self._members))

    def _read_cluster(self, element: Element) -> None:
        name, numbers = element["id"], self._read_radical(element)
        self._clusters[name], size = read_cluster(element, len(numbers))
        self._add_numbered_hosts(element, name, numbers[:size])
        if self._clusters[name].topology == "FLAT":
            default = f"{element['prefix']}{name}_router{element['suffix']}"
            self._add_member(element, element["router_id"] or default, name)

    def _read_link(self, element: Element) -> None:
        name, bandwidth = element["id"], element.quantity("bandwidth", BANDWIDTH)
        if name in self._link_bandwidths or name in self._split_duplex_links:
            element.refuse(f"the name '{name}' is used twice")
        if element["sharing_policy"] in ("SPLITDUPLEX", "FULLDUPLEX"):
            self._split_duplex_links.add(name)
            self._link_bandwidths |= dict.fromkeys([f"{name}_UP", f"{name}_DOWN"], bandwidth)
        else:
            self._link_bandwidths[name] = bandwidth

    def _place_hosts(self) -> dict[Role, list[Host]]:
        storage = [group for group in self._groups if group.role is Role.STORAGE]
        servers = tuple(sorted(name for group in storage for name in group.names))
        placed: dict[Role, list[Host]] = {role: [] for role in Role}
        for element, role, hardware, zone, names, numbers in self._groups:
            for target in hardware.pfs_targets:
                if target not in servers:
                    hint = did_you_mean(target, servers)
                    element.refuse(
                        f"pfs_targets: '{target}' is not a host with pfs_host=true{hint}"
                    )
            equipped = replace(hardware, pfs_targets=hardware.pfs_targets or servers)
            stated = tuple({prop["id"]: prop["value"] for prop in element.all("prop")}.items())
            placed[role] += map(
                Host, names, repeat(zone), repeat(equipped), numbers, count(), repeat(stated)
            )
            if role is Role.BATCH_SYSTEM and len(placed[role]) > 1:
                element.refuse("at most one host may have batch_system=true")
        return placed

    def _read_routes(self) -> RouteTable:
        links = self._link_bandwidths.keys() | self._split_duplex_links
        for element, _ in self._routes:
            links.update(hop["id"] for hop in element.children if self._cluster_of(hop["id"]))
        table = RouteTable(self._zones, self._members, links, self._split_duplex_links)
        for element, parent in self._routes:
            if element.tag != "host_link":
                table.add(element, parent)
            elif element["id"] not in self._members:
                element.refuse("there is no host of this name")
            else:
                for direction in ("up", "down"):
                    table.use_link(element, element[direction], {element["id"]})
        return table

    def _cluster_of(self, link: str) -> str | None:
        """The cluster that makes a link of this name."""
        names = (link.rpartition(infix)[0] for infix in ("_link_", "_backbone"))
        return next((name for name in names if name in self._clusters), None)

    def _settled(self, name: str, table: RouteTable) -> Cluster:
        groups = [group for group in self._groups if group.zone == name]
        has_gateway = any(not table.gateways.isdisjoint(group.names) for group in groups)
        is_entered = table.has_bypass or has_gateway
        lends_links = any(self._cluster_of(link) == name for link in table.named_links)
        return replace(self._clusters[name], self_contained=not (is_entered or lends_links))
