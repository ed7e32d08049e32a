"""What a site's operators lay down: partitions and maintenance windows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from msgspec import Struct

from elastisim_py.model.text import as_range

_ITEM = re.compile(r"(?:[^,\[\]]|\[[^\[\]]*\])+")


class Partition(Struct, frozen=True, kw_only=True):
    """`nodes` holds host lists; none means all nodes. A limit of 0 is no limit."""

    name: str
    nodes: tuple[str, ...] = ()
    min_nodes: int = 0
    max_nodes: int = 0
    max_walltime: float = 0.0
    max_running_jobs_per_user: int = 0
    priority: float = 0.0


class Maintenance(Struct, frozen=True, kw_only=True):
    nodes: tuple[str, ...] = ()
    start: float
    end: float


def select_nodes(host_lists: Iterable[str], ids: Mapping[str, int]) -> list[int]:
    """The ids of the nodes in Slurm-style lists such as `n[0-3,08-11],login`. Raises ValueError."""
    selected = set()
    for host_list in host_lists:
        if _ITEM.sub("", host_list).strip(",") or not host_list.strip(", "):
            raise ValueError(f"expected a host list such as node[0-3,8], found {host_list!r}")
        for item in _ITEM.findall(host_list):
            for name in _expand(item.strip(), len(ids)):
                if name not in ids:
                    raise ValueError(f"there is no compute node '{name}'")
                selected.add(ids[name])
    return sorted(selected or ids.values())


def _expand(item: str, most: int) -> Iterator[str]:
    pieces = re.split(r"[\[\]]", item)
    choices = [_numbers(piece, most) if odd % 2 else [piece] for odd, piece in enumerate(pieces)]
    return map("".join, product(*choices))


def _numbers(ranges: str, most: int) -> list[str]:
    numbers: list[str] = []
    for part in ranges.split(","):
        if not (parsed := as_range(part)):
            raise ValueError(f"expected rising ranges such as [0-3,8], found [{ranges}]")
        span, digits = parsed
        if len(numbers) + len(span) > most:
            raise ValueError(f"[{ranges}] names more nodes than the machine has")
        numbers += (str(number).zfill(digits) for number in span)
    return numbers
