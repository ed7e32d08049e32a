"""Who sends to whom in the patterns `halo`, `sweep` and `irregular`, and what share of it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from random import Random

Flows = tuple[tuple[int, int, float], ...]

_IRREGULAR_MESSAGES = 4  # of each rank


@lru_cache(maxsize=64)
def halo(size: int) -> Flows:
    """To both neighbours along each axis of a grid in three dimensions."""
    pairs = list(_next_on_grid(size, 3))
    return _as_shares((pair, 1.0) for a, b in pairs for pair in ((a, b), (b, a)))


@lru_cache(maxsize=64)
def sweep(size: int) -> Flows:
    """To the next rank along each axis of a grid in two dimensions."""
    return _as_shares((pair, 1.0) for pair in _next_on_grid(size, 2))


@lru_cache(maxsize=64)
def irregular(size: int) -> Flows:
    """A few messages of unequal length from each rank, to receivers of which the first are hubs."""
    draw = Random(size).random  # the one method whose numbers Python keeps in every version
    messages = []
    for sender in range(size):
        for _ in range(_IRREGULAR_MESSAGES):
            other = int((size - 1) * draw() ** 2)
            messages.append(((sender, other + (other >= sender)), 1 / (0.05 + draw())))
    return _as_shares(messages)


def _next_on_grid(size: int, dimensions: int) -> Iterator[tuple[int, int]]:
    """Each axis is the greatest divisor of what is left that is no longer than an even share."""
    stride = 1
    for axes_left in range(dimensions, 0, -1):
        rest = size // stride
        longest = round(rest ** (1 / axes_left))
        longest -= longest**axes_left > rest
        length = next(divisor for divisor in range(longest, 0, -1) if rest % divisor == 0)
        yield from ((r, r + stride) for r in range(size) if r // stride % length < length - 1)
        stride *= length


def _as_shares(messages: Iterable[tuple[tuple[int, int], float]]) -> Flows:
    weights: defaultdict[tuple[int, int], float] = defaultdict(float)
    for pair, weight in messages:
        weights[pair] += weight
    total = math.fsum(weights.values())
    return tuple((*pair, weight / total) for pair, weight in weights.items())
