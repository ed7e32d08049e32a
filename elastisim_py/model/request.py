"""What a job asks for with its key `resources`. docs/shared-nodes.md describes it."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from elastisim_py.model.bounds import FieldError

CORES, MEMORY, GPUS, BURST_BUFFER = "cores", "memory", "gpus", "burst_buffer"
IN_BYTES = (MEMORY, BURST_BUFFER)
DIVISIBLE = (CORES, GPUS)  # into thousandths; all else is counted whole

Named = tuple[tuple[str, float], ...]  # amounts by the names of their resources, in name order


def named(amounts: dict[str, float]) -> Named:
    return tuple(sorted((name, float(amount)) for name, amount in amounts.items()))


class Request(Struct, frozen=True, kw_only=True, cache_hash=True):
    """`amounts` are needed on each node, or once if they are the cluster's own.

    `totals` are cut into so many equal `tasks`, of which each node takes at least one. The job's
    nodes must have one of the `gpu_types`, if it names any, and all of the `features`.
    `gpu_speeds`, if given, has the job's relative speed on each of those types.
    """

    amounts: Named = ()
    totals: Named = ()
    tasks: int = 0
    gpu_types: tuple[str, ...] = ()
    gpu_speeds: Named = ()
    features: tuple[str, ...] = ()
    exclusive: bool = False

    def __post_init__(self) -> None:
        if bool(self.totals) != (self.tasks > 0):
            raise FieldError("a total needs cores or gpus, and a number of tasks needs a total")
        amounts, totals = dict(self.amounts), dict(self.totals)
        for name in sorted(amounts.keys() & totals.keys()):
            raise FieldError(f"{name} is asked for both on each node and in total")
        gpus = totals[GPUS] / self.tasks if GPUS in totals else amounts.get(GPUS, 0.0)
        if gpus > 1 and not gpus.is_integer():
            each = "task" if GPUS in totals else "node"
            raise FieldError(f"{gpus:g} GPUs for each {each} are neither whole nor a part of one")

    @property
    def splits_gpus(self) -> bool:
        """Whether it asks for a part of a GPU."""
        total = dict(self.totals).get(GPUS, 0.0)
        return 0 < total < self.tasks or 0 < dict(self.amounts).get(GPUS, 0.0) < 1

    def speed_on(self, gpu_type: str) -> float:
        """Letter case does not count."""
        for name, speed in self.gpu_speeds:
            if name.casefold() == gpu_type.casefold():
                return speed
        return 1.0

    def document(self) -> dict[str, Any]:
        """As a jobs file and the protocol have it, with all amounts as plain numbers."""
        document: dict[str, Any] = plain_numbers(self.amounts)
        if self.tasks:
            document["total"] = {"tasks": self.tasks, **plain_numbers(self.totals)}
        if self.gpu_types:
            document["gpu_type"] = list(self.gpu_types)
        if self.gpu_speeds:
            document["gpu_speeds"] = dict(self.gpu_speeds)
        if self.features:
            document["features"] = list(self.features)
        if self.exclusive:
            document["exclusive"] = True
        return document

    def text(self) -> str:
        """For a message."""
        parts = [f"{name} {amount:.15g}" for name, amount in self.amounts]
        parts += [f"{name} {amount:.15g} in total" for name, amount in self.totals]
        if self.gpu_types:
            parts.append(f"gpu_type {' or '.join(self.gpu_types)}")
        return ", ".join([*parts, *self.features]) or "nothing else on them"

    @staticmethod
    def of_document(document: dict[str, Any]) -> Request:
        """The reverse of `document`. It takes no other spelling."""
        amounts = dict(document)
        totals = dict(amounts.pop("total", {}))
        return Request(
            tasks=totals.pop("tasks", 0),
            gpu_types=tuple(amounts.pop("gpu_type", ())),
            gpu_speeds=named(amounts.pop("gpu_speeds", {})),
            features=tuple(amounts.pop("features", ())),
            exclusive=amounts.pop("exclusive", False),
            amounts=named(amounts),
            totals=named(totals),
        )


def plain_numbers(amounts: Named) -> dict[str, Any]:
    return {name: int(amount) if amount.is_integer() else amount for name, amount in amounts}


WHOLE_NODES = Request(exclusive=True)
