"""What a site's operators lay down: partitions and maintenance windows."""

from __future__ import annotations

import re
import reprlib
from collections.abc import Iterable, Mapping
from itertools import product
from math import prod

from msgspec import Struct

from elastisim_py.model.bounds import Amount, Count, FieldError, Text
from elastisim_py.model.text import as_range

MOST_HOSTS = 2_000_000

_HOST_LIST = re.compile(r"(?:[^\[\]]|\[[^\[\]]*\])*+")
_ITEM = re.compile(r"(?:[^\s,\[\]]|\[[^\[\]]*\])+")


class Partition(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A queue with its nodes and limits. A limit of 0 is no limit.

    `nodes` holds host lists; none means all nodes. A job that states no time counts as asking for
    `default_walltime`, but is not killed after it. The `default` one gets the jobs that name none.
    """

    name: Text
    nodes: tuple[str, ...] = ()
    min_nodes: Count = 0
    max_nodes: Count = 0
    max_walltime: Amount = 0.0
    default_walltime: Amount = 0.0
    max_running_jobs_per_user: Count = 0
    priority: Amount = 0.0
    default: bool = False

    def __post_init__(self) -> None:
        if self.min_nodes > self.max_nodes > 0:
            raise FieldError("min_nodes is above max_nodes")


class Maintenance(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A time in which no job may run on the nodes of some host lists, or on any."""

    nodes: tuple[str, ...] = ()
    start: Amount
    end: Amount

    def __post_init__(self) -> None:
        if self.start >= self.end:
            raise FieldError("it must end after it starts")


def select_nodes(host_lists: Iterable[str], ids: Mapping[str, int]) -> list[int]:
    """The ids of the nodes in Slurm-style host lists. Raises ValueError."""
    selected = set()
    for host_list in host_lists:
        for name in expand_hosts(host_list):
            if name not in ids:
                raise ValueError(f"there is no compute node '{name}'")
            selected.add(ids[name])
    return sorted(selected or ids.values())


def expand_hosts(text: str, most: int = MOST_HOSTS) -> list[str]:
    """The names in a Slurm host list such as `r[0-1]n[08-11,15],login`, in its order.

    Raises ValueError if it is malformed, or has more than `most` names.
    """
    if not _HOST_LIST.fullmatch(text) or not (items := _ITEM.findall(text)):
        raise ValueError(f"expected a host list such as node[0-3,8], found {reprlib.repr(text)}")
    pieces = [re.split(r"[\[\]]", item) for item in items]
    spans = [[_spans(ranges) for ranges in item[1::2]] for item in pieces]
    if sum(prod(sum(len(span) for span, _ in group) for group in item) for item in spans) > most:
        raise ValueError(f"{reprlib.repr(text)} names more nodes than the limit of {most:,}")
    names: list[str] = []
    for item, groups in zip(pieces, spans, strict=True):
        choices = [[piece] for piece in item]
        choices[1::2] = [
            [str(number).zfill(digits) for span, digits in group for number in span]
            for group in groups
        ]
        names += map("".join, product(*choices))
    return names


def _spans(ranges: str) -> list[tuple[range, int]]:
    spans = [as_range(part) for part in ranges.split(",")]
    if not all(spans):
        raise ValueError(f"expected rising ranges such as [0-3,8], found [{ranges}]")
    return [span for span in spans if span]
