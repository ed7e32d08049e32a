"""The nodes of slurm.conf, with their CPUs and GPUs."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from elastisim_py.formats.fields import shown
from elastisim_py.formats.platform.hardware import MAX_GPUS
from elastisim_py.formats.slurm.lines import Record, with_defaults
from elastisim_py.model.errors import listed
from elastisim_py.model.site_rules import MOST_HOSTS

_NAME = re.compile(r"[\w.-]+", re.ASCII)
_UNUSABLE_STATES = ("down", "drain", "drained", "fail", "failing", "future")


class Node(NamedTuple):
    """`cores` is what Slurm calls CPUs: the units that it allocates, and that sacct counts."""

    cores: int
    gpus: int
    features: frozenset[str]
    is_usable: bool
    line: Record


def read_nodes(lines: list[Record], gres_lines: list[Record]) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    for line in with_defaults(lines, "nodename"):
        features = frozenset(f"{line.text('feature')},{line.text('features')}".split(","))
        is_usable = line.word("state") not in _UNUSABLE_STATES
        node = Node(_cpus(line), _gpus(line), features, is_usable, line)
        names = line.hosts("nodename")
        if len(nodes) + len(names) > MOST_HOSTS:
            line.refuse("nodename", f"there are more nodes than the limit of {MOST_HOSTS:,}")
            break
        for name in names:
            if name in nodes or not _NAME.fullmatch(name):
                cause = "is defined twice" if name in nodes else "is no host name"
                line.refuse("nodename", f"{shown(name)} {cause}")
                break
            nodes[name] = node
        if not node.is_usable:
            _note_left_out(line)
    for line in lines:
        if line.kind == "downnodes" and (line.word("state") or "down") in _UNUSABLE_STATES:
            names = known_nodes(line, "downnodes", nodes, {})
            nodes |= {name: nodes[name]._replace(is_usable=False) for name in names}
            _note_left_out(line)
    _add_gres_conf(nodes, gres_lines)
    return nodes


def read_node_sets(lines: list[Record], nodes: dict[str, Node]) -> dict[str, list[str]]:
    sets = {}
    for line in lines:
        if line.kind == "nodeset":
            feature = line.text("feature")
            featured = [name for name in nodes if feature and feature in nodes[name].features]
            sets[line.text("nodeset")] = known_nodes(line, "nodes", nodes, {}) + featured
    return sets


def known_nodes(
    line: Record, key: str, nodes: dict[str, Node], sets: dict[str, list[str]]
) -> list[str]:
    """The nodes in a list of nodes, node sets and `ALL`."""
    found: list[str] = []
    for name in dict.fromkeys(line.hosts(key)):
        if name in nodes:
            found.append(name)
        elif name in sets or name.upper() == "ALL":
            found += sets.get(name, nodes)
        else:
            line.refuse(key, f"no NodeName line defines {shown(name)}")
            break
    return list(dict.fromkeys(found))


def _note_left_out(line: Record) -> None:
    line.note(line.kind, "nodes that are down, drained, failing or yet to come are left out")


def _cpus(line: Record) -> int:
    boards, cores, threads = (
        line.count(key, 1) or 1 for key in ("boards", "corespersocket", "threadspercore")
    )
    sockets = boards * line.count("socketsperboard", 0) or line.count("sockets", 0)
    all_threads = (sockets or boards) * cores * threads
    cpus = line.count("cpus", 0) or line.count("procs", 0) or all_threads
    is_laid_out = sockets and "corespersocket" in line
    if is_laid_out and cpus not in (sockets, sockets * cores, all_threads):
        remark = f"CPUs={cpus} fits neither sockets, cores nor threads; Slurm takes {all_threads}"
        line.note("nodename", remark)
        return all_threads
    return cpus


def _gpus(line: Record) -> int:
    """From `Gres=gpu[:TYPE][:COUNT],...`, where an entry may end in its sockets: `(S:0-1)`."""
    gpus = 0
    for entry in re.sub(r"\([^()]*\)", "", line.word("gres")).split(","):
        name, *rest = entry.strip().split(":")
        if name == "gpu":
            gpus += int(rest[-1]) if rest and re.fullmatch("[0-9]{1,99}", rest[-1]) else 1
    if gpus > MAX_GPUS:
        line.refuse("gres", f"a node has more GPUs than the limit of {MAX_GPUS}")
    return gpus


def _add_gres_conf(nodes: dict[str, Node], gres_lines: list[Record]) -> None:
    """A line without NodeName is for whichever nodes hold the file, so it tells us nothing."""
    counts = Counter[str]()
    lines = [line for line in gres_lines if line.word("name") == "gpu" and "nodename" in line]
    for line in lines:
        count = line.count("count", len(line.hosts("file")) or 1)
        counts.update({name: count for name in line.hosts("nodename") if name in nodes})
    if differing := [name for name, count in counts.items() if count != nodes[name].gpus]:
        lines[0].note(
            "nodename",
            f"slurm.conf gives {listed(differing, 3)} another number of GPUs; "
            "this file counts only where that gives none",
        )
    for name in differing:
        nodes[name] = nodes[name]._replace(gpus=nodes[name].gpus or counts[name])
