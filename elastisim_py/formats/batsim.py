"""Batsim's workloads, of versions 4 and 5, and the roles in its platforms."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from elastisim_py.formats.fields import Fields, shown
from elastisim_py.model.errors import InputError

Task = dict[str, Any]

MAX_TASKS = 100_000
_MAX_DEPTH = 30
_KINDS = {
    **dict.fromkeys(["delay", "delayprofile"], "delay"),
    **dict.fromkeys(["parallel", "msg_par", "paralleltaskprofile"], "listed"),
    **dict.fromkeys(["parallel_homogeneous", "msg_par_hg"], "equal"),
    "paralleltaskhomogeneousprofile": "equal",
    **dict.fromkeys(["parallel_homogeneous_total", "msg_par_hg_tot"], "total"),
    **dict.fromkeys(["composed", "sequentialcompositionprofile"], "sequence"),
    **dict.fromkeys(["parallel_homogeneous_pfs", "paralleltaskonstoragehomogeneousprofile"], "io"),
}
_ROLES = {"master": "batch_system", "storage": "pfs_host"}


class NotModelledError(Exception):
    """The message names a kind of profile that has no task type of ours."""


def is_batsim(document: Mapping[str, Any]) -> bool:
    return "profiles" in document and "jobs" in document


class Profiles:
    """Turns each profile into a task as it stands in an application model."""

    def __init__(self, document: Fields) -> None:
        self._profiles = document.child("profiles") or Fields({}, "", "", document.findings)
        self._tasks: dict[str, tuple[Task, int]] = {}

    def task(self, name: str, user: Fields, key: str, depth: int = 0) -> Task:
        """Raises `NotModelledError` and `InputError`."""
        if name not in self._tasks:
            profile = self._profiles.child(name)
            if profile is None:
                raise InputError(f"{user.place(key)}: there is no profile {shown(name)}")
            if depth > _MAX_DEPTH:
                cause = f"profiles hold each other in a circle, or more than {_MAX_DEPTH} deep"
                raise InputError(f"{profile.place()}: {cause}")
            task = {"name": name, **self._translate(profile, depth)}
            size = 1 + sum(self._tasks.get(t.get("name"), (t, 1))[1] for t in task.get("tasks", ()))
            if size > MAX_TASKS:
                raise InputError(f"{profile.place()}: it holds more than {MAX_TASKS:,} profiles")
            self._tasks[name] = task, size
        return self._tasks[name][0]

    def _translate(self, profile: Fields, depth: int) -> Task:
        kind = _KINDS.get(profile.text("type").lower())
        is_spread = profile.text("generation_strategy", "").lower().endswith("spreaduniformly")
        share = "total" if is_spread or kind == "total" else "uniform"
        match kind:
            case "delay":
                return {"type": "idle", "delay": profile.number("delay"), "pattern": "uniform"}
            case "listed":
                flops, traffic = profile.sequence("cpu"), profile.sequence("com")
                return _parallel(any(flops) and flops, "vector", any(traffic) and traffic, "matrix")
            case "equal" | "total":
                # Batsim gives the bytes of each pair, or those of a node (4), or of all (5).
                pairs = "(num_nodes - 1)" if kind == "total" else "num_nodes * (num_nodes - 1)"
                amount = profile.number("com", 0.0)
                total = amount if is_spread or not amount else f"{amount!r} * {pairs}"
                return _parallel(profile.number("cpu", 0.0), share, total, "all_to_all")
            case "sequence":
                names = profile.texts("seq")
                tasks = [self.task(name, profile, "seq", depth + 1) for name in names]
                return {
                    "type": "sequence",
                    "iterations": profile.integer("repeat", 1),
                    "tasks": tasks,
                }
            case "io":
                amounts = {way: profile.number(f"bytes_to_{way}", 0.0) for way in ("read", "write")}
                tasks = [
                    {"type": f"pfs_{w}", "bytes": n, "pattern": share} for w, n in amounts.items()
                ]
                return {"type": "sequence", "tasks": tasks}
        raise NotModelledError(f"a profile of type {shown(profile.text('type'))}")


def _parallel(flops: object, shares: str, traffic: object, pairs: str) -> Task:
    if not (flops or traffic):
        return {"type": "idle", "delay": 0, "pattern": "uniform"}
    return {
        "type": "cpu",
        **({"flops": flops, "computation_pattern": shares} if flops else {}),
        **({"bytes": traffic, "communication_pattern": pairs} if traffic else {}),
        **({"coupled": True} if flops and traffic else {}),
    }


def mark_roles(xml: str) -> str:
    """Gives Batsim's master and storage hosts our properties. No line moves."""

    def prop(role: str) -> str:
        return f'<prop id="{_ROLES[role]}" value="true"/>'

    def of_role(match: re.Match[str]) -> str:
        return "".join(prop(role) for role in _ROLES if role in match[0]) + match[0]

    def of_master(match: re.Match[str]) -> str:
        return f"{match[1]}>{prop('master')}{'</host>' if match[2] else ''}"

    marked = re.sub(r"""<prop\b[^<>]*\bid\s*=\s*["']role["'][^<>]*>""", of_role, xml)
    if prop("master") in marked:
        return marked
    return re.sub(
        r"""(<host\b[^<>]*\bid\s*=\s*["']master_host["'][^<>]*?)(/?)>""", of_master, marked
    )
