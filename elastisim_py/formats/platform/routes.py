"""Declared routes: whether all that they name exists, and which links they leave to one node."""

from __future__ import annotations

from collections.abc import Collection

from elastisim_py.formats.platform.elements import Element
from elastisim_py.formats.platform.schema import ZONE_ROUTES
from elastisim_py.model.errors import did_you_mean
from elastisim_py.model.zones import Zone


class RouteTable:
    """`members` gives the zone of each host and router; `zones` receives the routes."""

    def __init__(
        self,
        zones: dict[str, Zone],
        members: dict[str, str],
        links: Collection[str],
        split_duplex_links: set[str],
    ) -> None:
        self._zones = zones
        self._members = members
        self._links = links
        self._split_duplex_links = split_duplex_links
        self.gateways: set[str] = set()
        self.has_bypass = False
        self._common_ends: dict[str, set[str]] = {}
        self._neighbours: dict[str, set[str]] = {}

    @property
    def named_links(self) -> Collection[str]:
        return self._common_ends.keys()

    def add(self, route: Element, parent: Element) -> None:
        zone = parent["id"]
        source, destination = route["src"], route["dst"]
        is_bypass = route.tag.startswith("bypass")
        self.has_bypass |= is_bypass
        for end in ("src", "dst"):
            if route[end] and route.tag in ZONE_ROUTES:
                self._check_zone_end(route, end, None if is_bypass else zone)
            elif route[end]:
                self._check_host_end(route, end, None if is_bypass else zone)
        for hop in route.children:
            self.use_link(hop, hop["id"], {source, destination})
            is_split = hop["id"] in self._split_duplex_links
            if is_split and hop["direction"] not in ("UP", "DOWN"):
                hop.refuse('a SPLITDUPLEX link needs direction="UP" or direction="DOWN"')
        if is_bypass:
            return
        pairs = {(source, destination)}
        if route["symmetrical"] != "NO":
            pairs.add((destination, source))
        for a, b in sorted(pairs):
            reached = self._zones[zone].routes.setdefault(a, set())
            if b in reached:
                route.refuse(f"there is a route from '{a}' to '{b}' already (see 'symmetrical')")
            reached.add(b)
        if route.tag in ZONE_ROUTES:
            self._provide_for_inner_gateways(route, parent)
        if source != destination:
            self._neighbours.setdefault(source, set()).add(destination)
            self._neighbours.setdefault(destination, set()).add(source)

    def _provide_for_inner_gateways(self, route: Element, parent: Element) -> None:
        """SimGrid 4.1 loses its way from a host to a gateway in another inner zone.

        It does find it for a bypass, so in a `Full` zone the route is repeated as one. Elsewhere
        a bypass would have to stand for whole paths, and such traffic is refused instead.
        """
        homes = {route[end]: self._members.get(route[f"gw_{end}"]) for end in ("src", "dst")}
        inner = {name: home for name, home in homes.items() if home not in (name, None)}
        zone = self._zones[parent["id"]]
        if inner and zone.routing == "full":
            parent.children.append(_as_bypass(route, "src", "dst"))
            if route["symmetrical"] != "NO":
                parent.children.append(_as_bypass(route, "dst", "src"))
        elif inner:
            for name, home in inner.items():
                zone.inner_gateways.setdefault(name, set()).add(str(home))
            remark = "SimGrid reaches this gateway only from its own zone, unless routing is Full"
            route.findings.note(route.place, remark)

    def use_link(self, element: Element, link: str, ends: set[str]) -> None:
        if link and link not in self._links:
            element.refuse(f"unknown link '{link}'{_hint(link, self._links)}")
        base = link.removesuffix("_UP").removesuffix("_DOWN")
        name = base if base in self._split_duplex_links else link
        self._common_ends[name] = self._common_ends.get(name, ends) & ends

    def access_links(self, nodes: Collection[str]) -> frozenset[str]:
        """The links whose every route ends at one compute node that nothing passes through."""
        links = {
            link
            for link, ends in self._common_ends.items()
            if any(end in nodes and self._is_dead_end(end) for end in ends)
        }
        halves = (link + half for link in links & self._split_duplex_links for half in _HALVES)
        return frozenset() if self.has_bypass else frozenset(links.union(halves))

    def _is_dead_end(self, host: str) -> bool:
        forwards = self._zones[self._members[host]].routing != "full"
        return host not in self.gateways and not (
            forwards and len(self._neighbours.get(host, ())) > 1
        )

    def _check_host_end(self, route: Element, end: str, zone: str | None) -> None:
        name = route[end]
        if name not in self._members:
            route.refuse(f"{end}: unknown host or router '{name}'{_hint(name, self._members)}")
        elif zone and self._members[name] != zone:
            route.refuse(f"{end}: '{name}' is not in this zone; use a <zoneRoute> between zones")

    def _check_zone_end(self, route: Element, end: str, zone: str | None) -> None:
        name, gateway = route[end], route[f"gw_{end}"]
        self.gateways.add(gateway)
        if name not in self._zones:
            route.refuse(f"{end}: unknown zone '{name}'{_hint(name, self._zones)}")
        elif zone and self._zones[name].parent != zone:
            route.refuse(f"{end}: the zone '{name}' does not stand directly in '{zone}'")
        elif gateway and gateway not in self._members:
            hint = _hint(gateway, self._members)
            route.refuse(f"gw_{end}: unknown host or router '{gateway}'{hint}")
        elif gateway and not self._is_within(self._members[gateway], name):
            route.refuse(f"gw_{end}: '{gateway}' is not in the zone '{name}'")

    def _is_within(self, inner: str | None, outer: str) -> bool:
        while inner is not None and inner != outer:
            inner = self._zones[inner].parent
        return inner == outer


_HALVES = ("_UP", "_DOWN")


def _as_bypass(route: Element, start: str, end: str) -> Element:
    gateways = {"gw_src": route[f"gw_{start}"], "gw_dst": route[f"gw_{end}"]}
    bypass = route.sibling("bypassZoneRoute", src=route[start], dst=route[end], **gateways)
    turned = {} if start == "src" else {"UP": "DOWN", "DOWN": "UP"}
    for hop in route.children if start == "src" else reversed(route.children):
        direction = turned.get(hop["direction"], hop["direction"] or "NONE")
        bypass.children.append(hop.sibling("link_ctn", id=hop["id"], direction=direction))
    return bypass


def _hint(name: str, known: Collection[str]) -> str:
    """No hint on a huge platform, where each search would take seconds."""
    return did_you_mean(name, known) if len(known) < 5000 else ""
