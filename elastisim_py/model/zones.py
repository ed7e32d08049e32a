"""Which hosts have a route between them.

SimGrid aborts on some missing routes, and lets the bytes arrive in no time on others. So we look
before we send.
"""

from __future__ import annotations

from msgspec import Struct, field


class Zone(Struct, frozen=True):
    """`routes` leads from each host, router or inner zone to where a declared route ends.

    `inner_gateways` has, for inner zones that only some hosts can leave, the zones of the gateways.
    """

    parent: str | None
    routing: str
    routes: dict[str, set[str]] = field(default_factory=dict)
    inner_gateways: dict[str, set[str]] = field(default_factory=dict)

    @property
    def forwards(self) -> bool:
        """Whether its routes are joined into longer ones."""
        return self.routing in ("floyd", "dijkstra", "dijkstracache")


class Zones:
    """The tree of a platform's zones. A cluster is a zone that connects all its hosts."""

    def __init__(self, zones: dict[str, Zone], has_bypass: bool) -> None:
        self._zones = zones
        self.has_bypass = has_bypass
        self._reached: dict[tuple[str, str], set[str]] = {}
        self._uplinks: dict[str, dict[str, str]] = {}

    def path(self, zone: str) -> list[str]:
        """The zones from the outermost down to `zone`."""
        parent = self._zones[zone].parent
        return [zone] if parent is None else [*self.path(parent), zone]

    def above(self, zone: str) -> list[str]:
        """As `path`, without the root, and with the zones that serve the others as switches."""
        parent = self._zones[zone].parent
        if parent is None:
            return []
        if parent not in self._uplinks:
            outer = self._zones[parent]
            self._uplinks[parent] = _uplinks(outer.routes) if outer.forwards else {}
        chain = [zone]
        while chain[-1] in self._uplinks[parent]:
            chain.append(self._uplinks[parent][chain[-1]])
        return [*self.above(parent), *reversed(chain)]

    def sole_neighbour(self, zone: str, host: str) -> tuple[str] | tuple[()]:
        """The switch of a host that has one route only."""
        neighbours = self._zones[zone].routes.get(host, set()) - {host}
        return (min(neighbours),) if len(neighbours) == 1 else ()

    def connects(self, source: str, source_zone: str, destination: str, other_zone: str) -> bool:
        if source == destination or self.has_bypass:
            return True
        up, down = [*self.path(source_zone), source], [*self.path(other_zone), destination]
        depth = next(depth for depth, (a, b) in enumerate(zip(up, down, strict=False)) if a != b)
        if depth == 0:
            return False
        zone = self._zones[up[depth - 1]]
        for path in (up, down):
            if zone.inner_gateways.get(path[depth], set()) - {path[-2]}:
                return False
        if zone.routing == "full":
            return down[depth] in zone.routes.get(up[depth], ())
        if zone.forwards:
            return down[depth] in self._reach(up[depth - 1], up[depth])
        return zone.routing != "none"

    def _reach(self, zone: str, start: str) -> set[str]:
        if (zone, start) not in self._reached:
            routes, reached, frontier = self._zones[zone].routes, {start}, [start]
            while frontier:
                new = routes.get(frontier.pop(), set()) - reached
                reached |= new
                frontier += new
            self._reached[zone, start] = reached
        return self._reached[zone, start]


def _uplinks(routes: dict[str, set[str]]) -> dict[str, str]:
    """Each member's neighbour towards the middle of the network, found by peeling off the ends."""
    neighbours = {member: ends - {member} for member, ends in routes.items()}
    uplinks: dict[str, str] = {}
    while True:
        ends = {member: min(near) for member, near in neighbours.items() if len(near) == 1}
        ends = {member: up for member, up in ends.items() if up in neighbours and up not in ends}
        if not ends:
            return uplinks
        for member, up in ends.items():
            del neighbours[member]
            neighbours[up].discard(member)
        uplinks |= ends
