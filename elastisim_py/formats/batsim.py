"""The profiles in Batsim's workloads, of versions 2 to 5, as tasks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from elastisim_py.formats.fields import Fields, shown
from elastisim_py.model.errors import InputError

Task = dict[str, Any]

MAX_TASKS = 100_000
_MAX_DEPTH = 30
# Batsim has renamed its types of profile three times.
_NAMES = {
    "delay": "delay DelayProfile",
    "listed": "msg_par parallel ptask ParallelTaskProfile",
    "equal": "msg_par_hg parallel_homogeneous ptask_homogeneous ParallelTaskHomogeneousProfile",
    "total": "msg_par_hg_tot parallel_homogeneous_total",
    "sequence": "composed sequential_composition SequentialCompositionProfile",
    "storage": "parallel_homogeneous_pfs ptask_on_storage_homogeneous "
    "ParallelTaskOnStorageHomogeneousProfile",
}
_KINDS = {name.lower(): kind for kind, names in _NAMES.items() for name in names.split()}
_IS_SPREAD = {
    "definedamountsusedforeachvalue": False,
    "defined_amount_used_for_each_value": False,
    "definedamountsspreaduniformly": True,
    "defined_amount_spread_uniformly": True,
}


class NotModelledError(Exception):
    """The message names a kind of profile that has no task type of ours."""


class Profile(NamedTuple):
    """What a profile does up to its first part that returns other than 0, if it `fails`.

    `task` is as it stands in an application model, and holds `size` profiles.
    """

    task: Task
    fails: bool = False
    size: int = 1

    @property
    def seconds(self) -> float | None:
        """The length of a profile that only waits."""
        return self.task.get("delay")


def is_batsim(document: Mapping[str, Any]) -> bool:
    """Whether a document is a Batsim workload."""
    return "profiles" in document and "jobs" in document


class Profiles:
    """The profiles of one workload, each translated when a job first uses it."""

    def __init__(self, document: Fields) -> None:
        self._fields = document.child("profiles") or Fields({}, "", "", document.findings)
        self._profiles: dict[str, Profile] = {}

    def get(self, name: str, user: Fields, key: str, depth: int = 0) -> Profile:
        """The profile that `user` names under `key`. Raises `NotModelledError` and `InputError`."""
        if name not in self._profiles:
            fields = self._fields.child(name)
            if fields is None:
                raise InputError(f"{user.place(key)}: there is no profile {shown(name)}")
            if depth > _MAX_DEPTH:
                cause = f"profiles hold each other in a circle, or more than {_MAX_DEPTH} deep"
                raise InputError(f"{fields.place()}: {cause}")
            kind = _KINDS.get(fields.text("type").lower())
            if kind == "sequence":
                task, fails, size = self._sequence(fields, depth)
            else:
                task, fails, size = _single_task(kind, fields), False, 1
            fails |= fields.integer("ret", 0, least=-(2**31)) != 0
            fields.allow("extra_data", "command")
            fields.note_unknown_keys()
            self._profiles[name] = Profile({"name": name, **task}, fails, size)
        return self._profiles[name]

    def _sequence(self, fields: Fields, depth: int) -> Profile:
        repeats = fields.integer("repeat", fields.integer("nb", 1))  # `nb` is the older key
        parts: list[Profile] = []
        fields.require("seq")
        for name in fields.texts("seq") if repeats else ():
            parts.append(self.get(name, fields, "seq", depth + 1))
            if parts[-1].fails:
                repeats = 1
                break
        fails = any(part.fails for part in parts)
        if all(part.seconds is not None for part in parts):
            return Profile(_delay(repeats * sum(part.seconds or 0.0 for part in parts)), fails)
        size = 1 + sum(part.size for part in parts)
        if size > MAX_TASKS:
            raise InputError(f"{fields.place()}: it holds more than {MAX_TASKS:,} profiles")
        # A profile begins only when the one before it has ended on all nodes.
        tasks = [part.task | {"synchronized": True} for part in parts]
        return Profile({"type": "sequence", "iterations": repeats, "tasks": tasks}, fails, size)


def _single_task(kind: str | None, fields: Fields) -> Task:
    is_spread = fields.choice("generation_strategy", _IS_SPREAD, required=False)
    share = "total" if is_spread or kind == "total" else "uniform"
    match kind:
        case "delay":
            return _delay(fields.number("delay"))
        case "listed":
            _require_either(fields, "cpu", "com")
            flops, traffic = fields.sequence("cpu"), fields.sequence("com")
            return _parallel(any(flops) and flops, "vector", any(traffic) and traffic, "matrix")
        case "equal" | "total":
            _require_either(fields, "cpu", "com")
            # Batsim gives the bytes of each pair, or those of a node (4), or of all (5).
            pairs = "(num_nodes - 1)" if kind == "total" else "num_nodes * (num_nodes - 1)"
            amount = fields.number("com", 0.0)
            total = amount if is_spread or not amount else f"{amount!r} * {pairs}"
            return _parallel(fields.number("cpu", 0.0), share, total, "all_to_all")
        case "storage":
            return _storage(fields, share)
    raise NotModelledError(f"a profile of type {shown(fields.text('type'))}")


def _require_either(fields: Fields, one: str, other: str) -> None:
    if not (fields.has(one) or fields.has(other)):
        fields.refuse(f"needs '{one}', '{other}' or both")


def _delay(seconds: float) -> Task:
    return {"type": "idle", "delay": seconds, "pattern": "uniform"}


def _parallel(flops: object, shares: str, traffic: object, pairs: str) -> Task:
    if not (flops or traffic):
        return _delay(0)
    task: Task = {"type": "cpu"}
    if flops:
        task |= {"flops": flops, "computation_pattern": shares}
    if traffic:
        task |= {"bytes": traffic, "communication_pattern": pairs}
    if flops and traffic:
        task["coupled"] = True
    return task


def _storage(fields: Fields, share: str) -> Task:
    """Reads and writes at once. The end of the sequence waits for both."""
    _require_either(fields, "bytes_to_read", "bytes_to_write")
    server = fields.text("storage", fields.text("host", "pfs"))
    tasks = [
        {"type": f"pfs_{way}", "bytes": size, "pattern": share, "server": server}
        for way in ("read", "write")
        if (size := fields.number(f"bytes_to_{way}", 0.0))
    ]
    if not tasks:
        return _delay(0)
    if len(tasks) == 1:
        return tasks[0]
    tasks[0]["async"] = True
    return {"type": "sequence", "tasks": tasks}
