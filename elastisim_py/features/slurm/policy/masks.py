"""Sets of nodes as the bits of a whole number, as Slurm has them."""

from __future__ import annotations

from collections.abc import Iterable

from elastisim_py.model.nodes import NodeList, Span


def mask_of(nodes: Iterable[int]) -> int:
    """The set of these nodes."""
    mask = 0
    for start, stop in NodeList.of(sorted(set(nodes))).spans:
        mask |= between(start, stop)
    return mask


def between(start: int, stop: int) -> int:
    """The nodes from `start` to the one before `stop`."""
    return (1 << stop) - (1 << start)


def size(mask: int) -> int:
    """The number of its nodes."""
    return mask.bit_count()


def spans(mask: int) -> list[Span]:
    """Its runs of consecutive nodes, in order."""
    edges = mask ^ (mask << 1)
    found: list[Span] = []
    while edges:
        stop = edges.bit_length() - 1
        edges ^= 1 << stop
        start = edges.bit_length() - 1
        edges ^= 1 << start
        found.append((start, stop))
    found.reverse()
    return found


def node_list(mask: int) -> NodeList:
    """As commands name them."""
    return NodeList(spans(mask), size(mask))


def first_of(mask: int, count: int) -> int:
    """So many of its nodes, or all."""
    return mask_of(numbers(mask)[: max(0, count)])


def numbers(mask: int) -> list[int]:
    """Its nodes, in order."""
    found: list[int] = []
    for start, stop in spans(mask):
        for node in range(start, stop):
            found.append(node)
    return found
