"""Which simulated nodes stand for Slurm's nodes, and what they are called."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from elastisim_py.formats.platform.node_kind import NodeKind
from elastisim_py.formats.slurm.series import Series, find_series
from elastisim_py.formats.slurm.topology import Switch

# SimGrid's routing takes the cube of the number of groups to set up.
MOST_NAMED_GROUPS = 500


class Group(NamedTuple):
    """Equal simulated nodes on one switch. If they are renamed, `origin` lists Slurm's names."""

    hosts: Series
    kind: NodeKind
    origin: str = ""


class Layout:
    """`groups` has those on each switch. Only the unit "shared" keeps all of a node's resources."""

    def __init__(self, nodes: dict[str, NodeKind], top: Switch, unit: str) -> None:
        if unit not in ("node", "core", "shared"):
            raise ValueError(f"the unit must be 'node', 'core' or 'shared', not {unit!r}")
        self.unit = unit
        self.noun = "core" if unit == "core" else "node"
        self._nodes = nodes
        self._numbers: dict[str, range] = {}
        self.groups: dict[str, list[Group]] = {}
        kinds = list(self._kinds(top))
        for switch, kind, names in kinds if unit != "core" else ():
            named = (Group(series, kind) for series in find_series(names, padded=False))
            self.groups.setdefault(switch, []).extend(named)
        if unit == "core" or sum(map(len, self.groups.values())) > MOST_NAMED_GROUPS:
            self._rename(kinds)

    def size(self, node: str) -> int:
        return self._nodes[node].cores if self.unit == "core" else 1

    def host_name(self, node: str) -> str:
        """The first simulated node that stands for one of Slurm's."""
        return f"{self.noun}{self._numbers[node].start}" if self._numbers else node

    def host_list(self, names: list[str]) -> str:
        """The simulated nodes that stand for these nodes of Slurm."""
        if not self._numbers:
            return _host_list(names)
        spans: list[range] = []
        for span in sorted((self._numbers[name] for name in names), key=lambda span: span.start):
            start = spans.pop().start if spans and spans[-1].stop == span.start else span.start
            spans.append(range(start, span.stop))
        return str(self._series(spans))

    def _kinds(self, switch: Switch) -> Iterator[tuple[str, NodeKind, list[str]]]:
        by_kind: dict[NodeKind, list[str]] = {}
        for name in switch.nodes:
            kind = self._nodes[name]
            if self.unit != "shared":
                kind = NodeKind(gpus=kind.gpus if self.unit == "node" else 0)
            by_kind.setdefault(kind, []).append(name)
        yield from ((switch.name, kind, names) for kind, names in by_kind.items())
        for child in switch.switches:
            yield from self._kinds(child)

    def _rename(self, kinds: list[tuple[str, NodeKind, list[str]]]) -> None:
        self.groups = {}
        count = 0
        for switch, kind, names in kinds:
            first = count
            for name in names:
                self._numbers[name] = range(count, count + self.size(name))
                count += self.size(name)
            group = Group(self._series([range(first, count)]), kind, _host_list(names))
            self.groups.setdefault(switch, []).append(group)

    def _series(self, spans: list[range]) -> Series:
        return Series(self.noun, [(str(span[0]), str(span[-1])) for span in spans])


def _host_list(names: list[str]) -> str:
    return ",".join(map(str, find_series(names, padded=True)))
