"""What jobs can ask for of Slurm's nodes and of its cluster. Only shared nodes need it."""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import NamedTuple

from elastisim_py.formats.fields import shown
from elastisim_py.formats.platform.hardware import is_free_name
from elastisim_py.formats.platform.node_kind import NodeKind
from elastisim_py.formats.slurm.lines import Record
from elastisim_py.formats.slurm.nodes import Node
from elastisim_py.model.request import named
from elastisim_py.model.text import as_range

MIB = 1 << 20
TMP_DISK = "tmp_disk"

_COUNT = re.compile(r"([0-9]{1,15})([kmgtp]?)")


class Selection(NamedTuple):
    """How Slurm hands out nodes. `type` and `parameters` are in lower case."""

    type: str
    parameters: tuple[str, ...]

    @property
    def shares_nodes(self) -> bool:
        return self.type != "linear"

    @property
    def counts_memory(self) -> bool:
        """Whether memory is a consumable resource. Slurm's default is CR_Core_Memory."""
        unit = [
            p for p in self.parameters if re.fullmatch("cr_(cpu|core|socket|memory)(_memory)?", p)
        ]
        return any(p.endswith("memory") for p in unit) if unit else self.shares_nodes


class _Gres(NamedTuple):
    name: str
    type: str
    amount: int
    is_consumed: bool = True


def read_selection(settings: Record) -> Selection:
    """`settings` has the keys for the whole cluster."""
    return Selection(
        settings.word("selecttype").rpartition("/")[2] or "cons_tres",
        tuple(filter(None, settings.word("selecttypeparameters").split(","))),
    )


def read_licences(settings: Record) -> dict[str, int]:
    """From `Licenses=NAME[:COUNT],...`. Old versions wrote `*` for the colon."""
    licences = Counter[str]()
    for entry in filter(None, re.split(r"[,;]\s*", settings.text("licenses"))):
        if match := re.fullmatch(r"([^:*=]+)(?:[:*=]([0-9]{1,10}))?", entry):
            licences[match[1]] += int(match[2] or 1)
        else:
            settings.refuse("licenses", f"expected NAME or NAME:COUNT, found {shown(entry)}")
    return dict(licences)


def read_kinds(nodes: dict[str, Node], gres_lines: list[Record]) -> dict[str, NodeKind]:
    """Each node's resources."""
    in_gres_conf = _read_gres_conf(gres_lines)
    known: dict[tuple[Node, tuple[_Gres, ...]], NodeKind] = {}
    kinds = {}
    for name, node in nodes.items():
        key = node, (*in_gres_conf.get(name, ()),)
        if key not in known:
            known[key] = _kind(node, list(key[1]), in_gres_conf.get("", []))
        kinds[name] = known[key]
    return kinds


def _kind(node: Node, its_own: list[_Gres], of_any_node: list[_Gres]) -> NodeKind:
    line = node.line
    gres = _read_gres(line)
    stated = {each.name for each in gres}
    gres += [each for each in its_own if each.name not in stated]
    counts, features = Counter[str](), set(node.features) - {""}
    for each in gres:
        if each.name == "gpu":
            continue
        if not each.is_consumed:
            features.add(each.name)
        elif is_free_name(each.name):
            counts[each.name] += each.amount
        else:
            line.note("nodename", f"the GRES '{each.name}' is left out; we use its name otherwise")
    if tmp_disk := line.count("tmpdisk", 0):
        counts[TMP_DISK] = tmp_disk * MIB
    memory, kept = line.count("realmemory", 0), line.count("memspeclimit", 0)
    if memory and kept >= memory:
        line.refuse("memspeclimit", f"it leaves jobs nothing of RealMemory={memory}")
    return NodeKind(
        cores=_usable_cpus(node),
        gpus=node.gpus,
        memory=max(0, memory - kept) * MIB,
        gpu_type=_gpu_type(line, gres, its_own, of_any_node) if node.gpus else "",
        features=tuple(sorted(features)),
        counts=named(dict(counts)),
    )


def _usable_cpus(node: Node) -> int:
    """Without the cores that are kept for the system, each with all its threads."""
    line = node.line
    sockets = line.count("boards", 1) * line.count("socketsperboard", 0) or line.count("sockets", 0)
    counts_cores = node.cores == sockets * line.count("corespersocket", 1)
    threads = 1 if counts_cores else line.count("threadspercore", 1) or 1
    key, kept = "corespeccount", line.count("corespeccount", 0)
    if listed := line.text("cpuspeclist"):
        key, cores = "cpuspeclist", set[int]()
        for part in listed.split(","):
            if not (parsed := as_range(part)) or parsed[0].stop > min(node.cores, 1 << 20) * 8:
                line.refuse(key, f"expected CPUs of the node, such as 0-1,8, found {shown(part)}")
                return node.cores
            per_core = line.count("threadspercore", 1) or 1
            cores.update(range(parsed[0].start // per_core, math.ceil(parsed[0].stop / per_core)))
        kept = len(cores)
    if kept * threads >= node.cores:
        line.refuse(key, f"it leaves jobs none of the node's {node.cores} CPUs")
        return node.cores
    return node.cores - kept * threads


def _gpu_type(line: Record, *sources: list[_Gres]) -> str:
    """From the first source that names any. A node has only one here."""
    for gres in sources:
        types = list(dict.fromkeys(each.type for each in gres if each.name == "gpu" and each.type))
        if len(types) == 1:
            return types[0]
        if types and gres is not sources[-1]:
            remark = f"a node has one type of GPU here, so all of {', '.join(types)} count as "
            line.note("gres" if "gres" in line else "nodename", remark + types[0])
            return types[0]
    return ""


def _read_gres(line: Record) -> list[_Gres]:
    """From `Gres=NAME[:TYPE][:no_consume][:COUNT],...`."""
    found = []
    for entry in re.sub(r"\([^()]*\)", "", line.word("gres")).split(","):
        name, *rest = entry.strip().split(":")
        count = _count(rest[-1]) if rest else None
        words = rest if count is None else rest[:-1]
        types = [word for word in words if word != "no_consume"]
        if len(types) > 1 or (rest and not name):
            line.refuse("gres", f"expected NAME[:TYPE][:COUNT], found {shown(entry)}")
        elif name:
            is_consumed = "no_consume" not in words
            found.append(_Gres(name, "".join(types), 1 if count is None else count, is_consumed))
    return found


def _read_gres_conf(lines: list[Record]) -> dict[str, list[_Gres]]:
    """By node. Lines that name none stand under the empty name."""
    by_node: dict[str, list[_Gres]] = {}
    for line in lines:
        if not (name := line.word("name")):
            continue
        count = _count(line.word("count")) if "count" in line else len(line.hosts("file")) or 1
        if count is None:
            line.refuse(
                "count", f"expected a number such as 4 or 2G, found {shown(line.text('count'))}"
            )
            continue
        for node in line.hosts("nodename") or [""]:
            by_node.setdefault(node, []).append(_Gres(name, line.word("type"), count))
    return by_node


def _count(text: str) -> int | None:
    if not (match := _COUNT.fullmatch(text)):
        return None
    return int(match[1]) << 10 * " kmgtp".index(match[2] or " ")
