"""The task types of application models.

A type declares here which fields it reads and which resources it uses. What a rank does for it is
in `execution.tasks`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any, ClassVar, Protocol

from msgspec import Struct

from elastisim_py.model.errors import listed
from elastisim_py.model.formula import Formula
from elastisim_py.model.patterns import Shares, Traffic
from elastisim_py.model.platform import Host, Platform
from elastisim_py.model.tables import Table


class Resource(StrEnum):
    CPU = "cpu"
    GPU = "gpu"
    NETWORK = "network"
    PFS = "pfs"
    BURST_BUFFER = "burst buffer"
    ACCELERATOR = "accelerator"
    ALL_HELD = "all held"  # only in loads: the cores and GPUs of a replayed job at its work


class TaskFields(Protocol):
    """A task's entry in a file. It notes what is wrong, and then returns a harmless value."""

    def has(self, key: str) -> bool: ...
    def flag(self, key: str, default: bool) -> bool: ...
    def text(self, key: str, default: str) -> str: ...
    def formula(self, key: str) -> Formula: ...
    def shares(self, key: str, pattern_key: str) -> Shares: ...
    def traffic(self, key: str, pattern_key: str) -> Traffic: ...
    def tasks(self, key: str) -> tuple[Task, ...]: ...
    def refuse(self, cause: str, key: str = "") -> None: ...


class Task(Struct, frozen=True, kw_only=True):
    """`place` says where the task stands in its file, for messages.

    A run writes the `tables` of each type that its jobs use.
    """

    tables: ClassVar[tuple[Table, ...]] = ()

    name: str
    place: str
    iterations: Formula
    synchronized: bool = False
    asynchronous: bool = False

    @classmethod
    def read(cls, fields: TaskFields) -> dict[str, Any]:
        """The values of the fields that this type adds."""
        raise NotImplementedError

    def resources(self) -> set[Resource]:
        """The kinds of hardware that the task uses."""
        return set()

    def fault_on(self, platform: Platform, nodes: int) -> str:
        """What, besides a missing resource, keeps the task from running on so many nodes."""
        return ""

    def peers(self, platform: Platform) -> tuple[Host, ...]:
        """The hosts, besides nodes and storage servers, that it may exchange data with."""
        return ()

    def spreads(self) -> list[Shares | Traffic]:
        """Its amounts, each with the pattern that spreads it over the ranks."""
        values = (getattr(self, field) for field in self.__struct_fields__)
        return [value for value in values if isinstance(value, Shares | Traffic)]

    def formulas(self) -> list[Formula]:
        """All formulas of the task itself."""
        return [self.iterations, *(spread.amount for spread in self.spreads() if spread.amount)]

    @property
    def label(self) -> str:
        return f"task '{self.name}' ({self.place})" if self.name else f"the task at {self.place}"


class _Computation(Task, frozen=True, kw_only=True):
    flops: Shares | None
    traffic: Traffic | None

    @classmethod
    def read(cls, fields: TaskFields) -> dict[str, Any]:
        has_flops, has_bytes = fields.has("flops"), fields.has("bytes")
        if not (has_flops or has_bytes):
            fields.refuse("needs 'flops', 'bytes' or both")
        return {
            "flops": fields.shares("flops", "computation_pattern") if has_flops else None,
            "traffic": fields.traffic("bytes", "communication_pattern") if has_bytes else None,
        }

    def resources(self) -> set[Resource]:
        return {Resource.NETWORK} if self.traffic else set()


class Cpu(_Computation, frozen=True, kw_only=True):
    coupled: bool

    @classmethod
    def read(cls, fields: TaskFields) -> dict[str, Any]:
        return super().read(fields) | {"coupled": fields.flag("coupled", False)}

    def resources(self) -> set[Resource]:
        return super().resources() | ({Resource.CPU} if self.flops else set())


class Gpu(_Computation, frozen=True, kw_only=True):
    @classmethod
    def read(cls, fields: TaskFields) -> dict[str, Any]:
        values = super().read(fields)
        if values["traffic"] and values["traffic"].listed:
            fields.refuse("only 'cpu' tasks take a matrix", "communication_pattern")
        return values

    def resources(self) -> set[Resource]:
        return super().resources() | {Resource.GPU}


class _Io(Task, frozen=True, kw_only=True):
    size: Shares

    @classmethod
    def read(cls, fields: TaskFields) -> dict[str, Any]:
        size = fields.shares("bytes", "pattern")
        return {"size": size, "asynchronous": fields.flag("async", False)}


class PfsIo(_Io, frozen=True, kw_only=True):
    """On a platform with several servers, `server` names the one to use in place of the node's."""

    server: str = ""

    @classmethod
    def read(cls, fields: TaskFields) -> dict[str, Any]:
        return super().read(fields) | {"server": fields.text("server", "")}

    def resources(self) -> set[Resource]:
        return {Resource.PFS}

    def fault_on(self, platform: Platform, nodes: int) -> str:
        if len(platform.servers) < 2 or self.server in ("", *platform.servers):
            return ""
        return f"finds no storage host '{self.server}', only {listed(platform.servers)}"


class PfsRead(PfsIo, frozen=True):
    pass


class PfsWrite(PfsIo, frozen=True):
    pass


class BurstBufferIo(_Io, frozen=True):
    def resources(self) -> set[Resource]:
        return {Resource.BURST_BUFFER}


class BurstBufferRead(BurstBufferIo, frozen=True):
    pass


class BurstBufferWrite(BurstBufferIo, frozen=True):
    pass


class _Delay(Task, frozen=True, kw_only=True):
    delay: Shares

    @classmethod
    def read(cls, fields: TaskFields) -> dict[str, Any]:
        return {"delay": fields.shares("delay", "pattern")}


class Idle(_Delay, frozen=True):
    pass


class BusyWait(_Delay, frozen=True):
    def resources(self) -> set[Resource]:
        return {Resource.CPU}


class Sequence(Task, frozen=True, kw_only=True):
    tasks: tuple[Task, ...]

    @classmethod
    def read(cls, fields: TaskFields) -> dict[str, Any]:
        return {"tasks": fields.tasks("tasks")}


def walk(tasks: Iterable[Task]) -> Iterator[Task]:
    """The tasks, and all that their sequences hold."""
    for task in tasks:
        yield task
        if isinstance(task, Sequence):
            yield from walk(task.tasks)
