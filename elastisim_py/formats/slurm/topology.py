"""The tree of switches in topology.conf."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from elastisim_py.formats.fields import shown
from elastisim_py.formats.slurm.lines import Record
from elastisim_py.model.errors import listed

MOST_LEVELS = 32


class Switch(NamedTuple):
    name: str
    nodes: list[str]
    switches: list[Switch]


def read_tree(lines: list[Record], nodes: Collection[str], defined: Collection[str]) -> Switch:
    """One tree that holds each of `nodes` once, and no switch without nodes below it."""
    switches = _switch_lines(lines)
    leaf_of = _first_parents(switches, "nodes")
    parent_of = _first_parents(switches, "switches")
    _check_switches(switches, parent_of)
    members: dict[str | None, list[str]] = {}
    for node in nodes:
        members.setdefault(leaf_of.get(node), []).append(node)
    children: dict[str | None, list[str]] = {}
    for name in switches:
        children.setdefault(parent_of.get(name), []).append(name)

    def below(parent: str | None, level: int) -> list[Switch]:
        names = children.get(parent, []) if level <= MOST_LEVELS else []
        built = (Switch(name, members.get(name, []), below(name, level + 1)) for name in names)
        return [switch for switch in built if switch.nodes or switch.switches]

    tops, loose = below(None, 1), members.get(None, [])
    if first := next(iter(switches.values()), None):
        if unknown := [node for node in leaf_of if node not in defined]:
            first.note(first.kind, f"nodes that slurm.conf lacks are ignored: {listed(unknown, 3)}")
        if loose:
            first.note(first.kind, f"nodes on no switch are put on the top one: {listed(loose, 3)}")
        if len(tops) > 1:
            names = listed(top.name for top in tops)
            first.note(first.kind, f"{names} are joined, though no job of Slurm's would span them")
    return (
        tops[0]._replace(nodes=tops[0].nodes + loose) if len(tops) == 1 else Switch("", loose, tops)
    )


def _switch_lines(lines: list[Record]) -> dict[str, Record]:
    switches: dict[str, Record] = {}
    for line in lines:
        name = line.text("switchname")
        if line.kind != "switchname":
            line.note(line.kind, "only SwitchName lines are modelled")
        elif name in switches or not (name and name.isprintable()):
            line.refuse(line.kind, "each switch needs a printable name of its own")
        else:
            switches[name] = line
    return switches


def _first_parents(switches: dict[str, Record], key: str) -> dict[str, str]:
    parents: dict[str, str] = {}
    for name, line in switches.items():
        if {parents.setdefault(child, name) for child in line.hosts(key)} - {name}:
            line.note(key, "what hangs on several switches is put on the first alone")
    return parents


def _check_switches(switches: dict[str, Record], parent_of: dict[str, str]) -> None:
    for child, parent in parent_of.items():
        if child not in switches:
            switches[parent].refuse("switches", f"no SwitchName line defines {shown(child)}")
            return
        above = child
        for _ in range(MOST_LEVELS):
            above = parent_of.get(above, "")
        if above:
            cause = f"the switches form a circle, or more than {MOST_LEVELS} levels"
            switches[parent].refuse("switches", cause)
            return
