"""The bytes that messages put on each link, from SimGrid's routes.

In a cluster, a route is the sender's own links, a middle, and the receiver's own links. Hosts under
one switch share their middles, so SimGrid is asked once for each pair of *classes* of hosts, and an
all-to-all is summed over those pairs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Final, final

from elastisim_py.model.platform import Cluster, Host, Platform
from elastisim_py.resources.demands import Constraint, Transfer, solvable

LookUp = Callable[[str, str], tuple[list[Constraint], float]]

_MOST_MIDDLES: Final = 1 << 17
_MOST_TERMS: Final = 1 << 20
_NO_LINKS: Final[list[Constraint]] = []


@final
class _End:
    """A host as the sender or the receiver of a route.

    `near` of the route's links are at the host. The first `length` of those are cut from the
    middle, as `own`, which is None until a route has shown them.
    """

    def __init__(self, name: str, kind: int, near: int, length: int) -> None:
        self.name = name
        self.kind = kind
        self.near = near
        self.length = length
        self.own: list[Constraint] | None = None if length else _NO_LINKS


@final
class _Middle:
    def __init__(self, links: list[Constraint], latency: float) -> None:
        self.links = links
        self.latency = latency


@final
class Footprint:
    """The bytes on each link, the longest latency, and the most latency * bytes of a message."""

    def __init__(self) -> None:
        self.weights: dict[Constraint, float] = {}
        self.latency = 0.0
        self.in_flight = 0.0

    def add(self, links: list[Constraint], amount: float) -> None:
        weights = self.weights
        for link in links:
            before = weights.get(link, 0.0)
            weights[link] = max(before, amount) if link.is_fat_pipe else before + amount


@final
class Routes:
    """The routes of a platform. `look_up` asks SimGrid for one."""

    def __init__(self, platform: Platform, look_up: LookUp) -> None:
        self._platform = platform
        self._look_up = look_up
        self._ends: dict[tuple[str, bool], tuple[_End, _End]] = {}
        self._kinds: dict[Hashable, int] = {}
        self._middles: dict[int, _Middle] = {}

    def footprint(self, hosts: Sequence[Host], transfers: Iterable[Transfer]) -> Footprint:
        """`transfers` has each pair at most once. They are summed in SimGrid's order."""
        ends, footprint = self._ends_of(hosts), Footprint()
        for sender, receiver, amount in sorted(transfers):
            if not amount:
                continue
            source, destination, amount = ends[sender][0], ends[receiver][1], solvable(amount)
            if sender == receiver:
                links, latency = self._look_up(source.name, source.name)
                footprint.add(links, amount)
            else:
                middle = self._middle(source, destination)
                latency = middle.latency
                footprint.add(source.own or _NO_LINKS, amount)
                footprint.add(middle.links, amount)
                footprint.add(destination.own or _NO_LINKS, amount)
            footprint.latency = max(footprint.latency, latency)
            footprint.in_flight = max(footprint.in_flight, latency * amount)
        return footprint

    def all_to_all(self, hosts: Sequence[Host], each: float) -> Footprint:
        """Each of two or more hosts sends `each` bytes to every other."""
        ends, footprint = self._ends_of(hosts), Footprint()
        counts: dict[Constraint, int] = {}
        senders: dict[int, list[int]] = {}
        receivers: dict[int, list[int]] = {}
        for rank, (source, destination) in enumerate(ends):
            senders.setdefault(source.kind, []).append(rank)
            receivers.setdefault(destination.kind, []).append(rank)
            if source.own is None or destination.own is None:
                self._middle(source, ends[rank - 1][1])
                self._middle(ends[rank - 1][0], destination)
            _count(counts, source.own or _NO_LINKS, len(ends) - 1)
            _count(counts, destination.own or _NO_LINKS, len(ends) - 1)
        for sending in senders.values():
            in_both: dict[int, int] = {}
            for rank in sending:
                in_both[ends[rank][1].kind] = in_both.get(ends[rank][1].kind, 0) + 1
            for kind, receiving in receivers.items():
                messages = len(sending) * len(receiving) - in_both.get(kind, 0)
                if messages:
                    sender, receiver = sending[0], receiving[0]
                    if sender == receiver and len(sending) > 1:
                        sender = sending[1]
                    elif sender == receiver:
                        receiver = receiving[1]
                    middle = self._middle(ends[sender][0], ends[receiver][1])
                    _count(counts, middle.links, messages)
                    if middle.latency > footprint.latency:
                        footprint.latency = middle.latency
        sums = _repeated_sums(each, set(counts.values()))
        for link, count in counts.items():
            footprint.weights[link] = each if link.is_fat_pipe else sums[count]
        footprint.in_flight = footprint.latency * each
        return footprint

    def _middle(self, source: _End, destination: _End) -> _Middle:
        """Also fills in the own links of both ends."""
        key = (source.kind << 30) + destination.kind
        middle = self._middles.get(key)
        if middle is None or source.own is None or destination.own is None:
            links, latency = self._look_up(source.name, destination.name)
            for link in links[source.near : max(0, len(links) - destination.near)]:
                link.is_shared_link = link.name not in self._platform.access_links
            last = len(links) - destination.length
            source.own, destination.own = links[: source.length], links[last:]
            if len(self._middles) == _MOST_MIDDLES:
                self._middles.clear()
            middle = self._middles[key] = _Middle(links[source.length : last], latency)
        return middle

    def _ends_of(self, hosts: Sequence[Host]) -> list[tuple[_End, _End]]:
        zone = hosts[0].zone
        in_one_zone = all(host.zone == zone for host in hosts)
        ends = []
        for host in hosts:
            pair = self._ends.get((host.name, in_one_zone))
            if pair is None:
                pair = self._ends[host.name, in_one_zone] = self._new_ends(host, in_one_zone)
            ends.append(pair)
        return ends

    def _new_ends(self, host: Host, in_one_zone: bool) -> tuple[_End, _End]:
        cluster = self._platform.clusters.get(host.zone)
        classes = None
        # A route that leaves a tree leads through a gateway, which is a host like no other.
        if cluster and (in_one_zone or cluster.has_own_links):
            classes = None if self._platform.zones.has_bypass else _classes(cluster, host.position)
        first = last = 0
        if cluster and cluster.topology != "TORUS":
            first = last = 2 if cluster.limiter_bandwidth else 1
            if cluster.limiter_bandwidth and cluster.topology == "FAT_TREE":
                last = 3  # the switch's limiter comes after the link to the host
        if classes is None:
            kind = self._kind(host.name)
            return _End(host.name, kind, first, 0), _End(host.name, kind, last, 0)
        return (
            _End(host.name, self._kind((host.zone, classes[0])), first, first),
            _End(host.name, self._kind((host.zone, classes[1])), last, last),
        )

    def _kind(self, key: Hashable) -> int:
        return self._kinds.setdefault(key, len(self._kinds))


def _classes(cluster: Cluster, position: int) -> tuple[Hashable, Hashable] | None:
    """All that decides the middle of a route, of its sender and of its receiver."""
    if cluster.topology == "FLAT":
        return 0, 0
    if cluster.topology == "DRAGONFLY":
        router = position // cluster.shape[3][0]
        return router, router
    if cluster.topology == "FAT_TREE":
        children, parents, cables = cluster.shape[1], cluster.shape[2], cluster.shape[3]
        if parents[0] * cables[0] == 1:
            # The receiver's position picks the way up, and the sender's the cable down.
            leaf, choices = position // children[0], math.lcm(*cables)
            return (leaf, position % choices), (leaf, position % (math.prod(parents) * choices))
    return None


def _count(counts: dict[Constraint, int], links: list[Constraint], messages: int) -> None:
    for link in links:
        counts[link] = counts.get(link, 0) + messages


def _repeated_sums(amount: float, counts: set[int]) -> dict[int, float]:
    """Each count * amount, rounded as by SimGrid, which adds message after message."""
    sums: dict[int, float] = {}
    total, terms = 0.0, 0
    for count in sorted(counts):
        while terms < count <= _MOST_TERMS:
            total += amount
            terms += 1
        sums[count] = total if terms == count else count * amount
    return sums
