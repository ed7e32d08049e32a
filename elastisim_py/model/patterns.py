"""How an amount is spread over a job's ranks, and how traffic is spread over their pairs."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from elastisim_py.model import neighbours
from elastisim_py.model.formula import Formula, FormulaError
from elastisim_py.model.scope import Scope


class SharePattern(StrEnum):
    UNIFORM = "uniform"
    ALL_RANKS = "all_ranks"
    TOTAL = "total"
    ROOT_ONLY = "root_only"
    EVEN_RANKS = "even_ranks"
    ODD_RANKS = "odd_ranks"
    VECTOR = "vector"


class TrafficPattern(StrEnum):
    ALL_TO_ALL = "all_to_all"
    GATHER = "gather"
    SCATTER = "scatter"
    RING = "ring"
    RING_CLOCKWISE = "ring_clockwise"
    RING_COUNTER_CLOCKWISE = "ring_counter_clockwise"
    MASTER_WORKER = "master_worker"
    HALO = "halo"
    SWEEP = "sweep"
    IRREGULAR = "irregular"
    MATRIX = "matrix"


_EVEN_SHARES = {SharePattern.UNIFORM, SharePattern.ALL_RANKS, SharePattern.TOTAL}
_RING_STEPS = {
    TrafficPattern.RING: (-1, 1),
    TrafficPattern.RING_CLOCKWISE: (1,),
    TrafficPattern.RING_COUNTER_CLOCKWISE: (-1,),
}
_FLOWS = {
    TrafficPattern.HALO: neighbours.halo,
    TrafficPattern.SWEEP: neighbours.sweep,
    TrafficPattern.IRREGULAR: neighbours.irregular,
}
GPU_PATTERNS = {TrafficPattern.ALL_TO_ALL, *_RING_STEPS}


class Shares(Struct, frozen=True):
    """An amount for each rank: `amount` spread by `pattern`, or `listed` for a vector."""

    field: str
    pattern: SharePattern
    amount: Formula | None = None
    listed: tuple[float, ...] = ()

    @property
    def is_even(self) -> bool:
        return self.pattern in _EVEN_SHARES

    @property
    def is_total(self) -> bool:
        return self.pattern in (SharePattern.TOTAL, SharePattern.ALL_RANKS)

    def role(self, rank: int) -> Hashable:
        """Ranks of one role get equal shares, whatever the amount."""
        if self.pattern is SharePattern.VECTOR:
            return self.listed[rank]
        if self.pattern is SharePattern.ROOT_ONLY:
            return rank == 0
        return None if self.is_even else rank % 2

    def of(self, ranks: Sequence[int], size: int, scope: Scope) -> list[float]:
        """The shares of `ranks` in a job of `size` ranks."""
        if self.amount is None:
            return [self.listed[rank] for rank in ranks]
        amount = scope.amount(self.amount, self.field)
        match self.pattern:
            case SharePattern.UNIFORM:
                return [amount] * len(ranks)
            case SharePattern.ROOT_ONLY:
                return [0.0 if rank else amount for rank in ranks]
            case SharePattern.EVEN_RANKS:
                return [0.0 if rank % 2 else amount / ((size + 1) // 2) for rank in ranks]
            case SharePattern.ODD_RANKS:
                return [amount / (size // 2) if rank % 2 else 0.0 for rank in ranks]
            case _:
                return [amount / size] * len(ranks)


class Extremes(NamedTuple):
    """The most bytes that one rank sends, receives, or both; the most on one pair; and the sum."""

    sent: float
    received: float
    both: float
    pair: float
    total: float


class Messages(NamedTuple):
    """The bytes that `size` ranks send each other in one exchange."""

    pattern: TrafficPattern
    size: int
    amount: float
    listed: tuple[float, ...] = ()

    @property
    def each(self) -> float:
        """The bytes of one message."""
        match self.pattern:
            case TrafficPattern.ALL_TO_ALL:
                return self.amount / (self.size * self.size - self.size)
            case TrafficPattern.RING:
                return self.amount / (2 * self.size)
            case TrafficPattern.MASTER_WORKER:
                return 2 * self.amount / (self.size - 1)
            case _:
                return self.amount / self.size

    def pairs(self) -> Iterator[tuple[int, int, float]]:
        """(sender, receiver, bytes) for each ordered pair that has any."""
        size, pattern = self.size, self.pattern
        if size == 1:
            return
        if pattern is TrafficPattern.MATRIX:
            for index, amount in enumerate(self.listed):
                if amount:
                    yield *divmod(index, size), amount
        elif not (each := self.each):
            return
        elif flows := _FLOWS.get(pattern):
            yield from ((a, b, share * self.amount) for a, b, share in flows(size))
        elif pattern is TrafficPattern.ALL_TO_ALL:
            yield from ((a, b, each) for a in range(size) for b in range(size) if a != b)
        elif pattern is TrafficPattern.RING and size == 2:
            yield from [(0, 1, 2 * each), (1, 0, 2 * each)]
        elif steps := _RING_STEPS.get(pattern):
            yield from ((a, (a + step) % size, each) for a in range(size) for step in steps)
        else:
            if pattern is not TrafficPattern.GATHER:
                yield from ((0, rank, each) for rank in range(1, size))
            if pattern is not TrafficPattern.SCATTER:
                yield from ((rank, 0, each) for rank in range(1, size))

    def extremes(self) -> Extremes:
        """Found without a walk over the pairs, of which there can be millions."""
        size, pattern = self.size, self.pattern
        if size <= 2 or pattern is TrafficPattern.MATRIX or pattern in _FLOWS:
            return self._extremes_of_pairs()
        each = self.each
        if pattern is TrafficPattern.ALL_TO_ALL or pattern in _RING_STEPS:
            own = each * (len(_RING_STEPS[pattern]) if pattern in _RING_STEPS else size - 1)
            return Extremes(own, own, 2 * own, each, own * size)
        root = each * (size - 1)
        if pattern is TrafficPattern.MASTER_WORKER:
            return Extremes(root, root, 2 * root, each, 2 * root)
        sent, received = (each, root) if pattern is TrafficPattern.GATHER else (root, each)
        return Extremes(sent, received, root, each, root)

    def _extremes_of_pairs(self) -> Extremes:
        sent, received, pair = [0.0] * self.size, [0.0] * self.size, 0.0
        for sender, receiver, amount in self.pairs():
            sent[sender] += amount
            received[receiver] += amount
            pair = max(pair, amount)
        both = max(map(sum, zip(sent, received, strict=True)))
        return Extremes(max(sent), max(received), both, pair, sum(sent))


class Traffic(Struct, frozen=True):
    """Bytes between ranks: `amount` spread by `pattern`, or `listed` for a matrix."""

    pattern: TrafficPattern
    amount: Formula | None = None
    listed: tuple[float, ...] = ()

    def among_nodes(self, size: int, scope: Scope) -> Messages:
        amount = scope.amount(self.amount, "bytes") if self.amount else 0.0
        return Messages(self.pattern, size, amount, self.listed)

    def among_gpus(self, gpus: Sequence[int], scope: Scope) -> tuple[dict[int, float], Messages]:
        """For nodes with so many GPUs: the bytes on the busiest pair of GPUs in a node, by its
        count, and the messages between the nodes.
        """
        size, every, counts = len(gpus), sum(gpus), set(gpus)
        whole = self.among_nodes(size, scope)
        if counts == {1}:
            return {1: 0.0}, whole
        if self.pattern not in GPU_PATTERNS:
            most = max(counts)
            raise FormulaError(f"the pattern '{self.pattern}' needs one GPU per node, not {most}")
        if self.pattern is TrafficPattern.ALL_TO_ALL:
            each = whole.amount / (every * (every - 1))
            inside = {count: count * (count - 1) * each for count in counts}
            between = Messages(self.pattern, size, every * (every - gpus[0]) * each)
            if len(counts) > 1:
                ranks = range(size)
                pairs = (gpus[a] * gpus[b] * each if a != b else 0.0 for a in ranks for b in ranks)
                between = Messages(TrafficPattern.MATRIX, size, 0.0, tuple(pairs))
        else:
            each = whole.amount / every
            inside = {count: (count if size == 1 else count - 1) * each for count in counts}
            between = Messages(self.pattern, size, size * each)
        return {count: self._on_busiest_pair(count, inside[count]) for count in counts}, between

    def _on_busiest_pair(self, gpus: int, amount: float) -> float:
        pair = Messages(self.pattern, gpus, amount).extremes().pair
        one_way = gpus > 2 and len(_RING_STEPS.get(self.pattern, ())) == 1
        return pair if one_way else 2 * pair
