"""Fills the machine, at time 0, with jobs of a given mix that call accelerators."""

from __future__ import annotations

from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple

from elastisim_py.formats.fields import Fields, as_number, shown
from elastisim_py.model.errors import did_you_mean
from elastisim_py.model.text import as_text
from elastisim_py.workloads.generators import Context
from elastisim_py.workloads.workload import Workload

MAX_JOBS = 100_000
_DEFAULT_SIZES = [2, 4, 6, 8, 16, 32, 64, 128]


class _Kind(NamedTuple):
    """`inputs` are sets of arguments, of which each job gets one."""

    model: Any
    sizes: list[int]
    inputs: list[dict[str, str]]


def generate(spec: Fields, context: Context) -> Workload:
    nodes = spec.integer("nodes", context.nodes or 0, least=1)
    if not nodes and not spec.has("nodes"):
        spec.refuse("it fills a machine, so it needs 'nodes' or a platform")
    common = {
        "startup": spec.number("startup", 0.0),
        "task_time": spec.number("task_time"),
        "steps": spec.integer("steps", 10, least=1),
    }
    kinds = _read_kinds(spec, _read_sizes(spec, _DEFAULT_SIZES))
    shares = _read_mix(spec, kinds)
    spec.refuse_unknown_keys(spec.values)
    spec.findings.raise_errors()

    rng = Random(context.seed)
    entries: list[dict[str, Any]] = []
    for name, size in _fill(nodes, shares, kinds, rng):
        if len(entries) == MAX_JOBS:
            spec.refuse(f"it takes more than the limit of {MAX_JOBS:,} jobs to fill the machine")
            break
        entries.append(
            {
                "name": f"{name}-{len(entries)}",
                "type": "rigid",
                "submit_time": 0,
                "num_nodes": size,
                "application_model": kinds[name].model,
                "arguments": common | rng.choice(kinds[name].inputs),
            }
        )
    if not entries:
        spec.refuse(f"no job of these sizes fits on {nodes} node(s)")
    return context.workload_of(entries, nodes)


def _fill(
    nodes: int, shares: dict[str, float], kinds: dict[str, _Kind], rng: Random
) -> Iterator[tuple[str, int]]:
    """Draws a kind, then a size that fits into what is left of its share.

    When none fits, the kind with the most left takes its least size, as long as nodes remain.
    """
    room = {name: share * nodes for name, share in shares.items()}
    while True:
        fitting = {
            name: sizes
            for name, left in room.items()
            if (sizes := [size for size in kinds[name].sizes if size <= min(left + 1e-6, nodes)])
        }
        if fitting:
            name = rng.choice(list(fitting))
            size = rng.choice(fitting[name])
        elif small := [name for name in room if min(kinds[name].sizes) <= nodes]:
            name = max(small, key=room.__getitem__)
            size = min(kinds[name].sizes)
        else:
            return
        room[name] -= size
        nodes -= size
        yield name, size


def _read_kinds(spec: Fields, sizes: list[int]) -> dict[str, _Kind]:
    spec.require("applications")
    applications, kinds = spec.child("applications"), {}
    if applications is None:
        return {}
    for name in applications.values:
        applications.require(name)
        if fields := applications.child(name):
            inputs = [
                {str(key): as_text(value) for key, value in entry.values.items()}
                for _, entry in fields.children("inputs")
            ]
            model = fields.require("application_model")
            kinds[str(name)] = _Kind(model, _read_sizes(fields, sizes), inputs or [{}])
            fields.refuse_unknown_keys(fields.values)
    return kinds


def _read_sizes(fields: Fields, default: list[int]) -> list[int]:
    sizes = [as_number(size) for size in fields.sequence("sizes")]
    if all(size >= 1 and size.is_integer() for size in sizes):
        return list(map(int, sizes)) or default
    found = shown(fields.get("sizes"))
    fields.refuse(f"expected whole numbers of at least 1, found {found}", "sizes")
    return default


def _read_mix(spec: Fields, kinds: dict[str, _Kind]) -> dict[str, float]:
    """Each kind's share of the nodes; by default all are equal."""
    given = spec.get("mix")
    weights = dict.fromkeys([given] if isinstance(given, str) else kinds, 1.0)
    if not isinstance(given, str) and (mix := spec.child("mix")):
        weights = {str(name): mix.number(name) for name in mix.values}
    for name in weights:
        if kinds and name not in kinds:
            spec.refuse(f"there is no application '{name}'{did_you_mean(name, kinds)}", "mix")
    if not (largest := max(weights.values(), default=0.0)):
        spec.refuse("no application has a share above 0", "mix")
        return {}
    total = sum(weight / largest for weight in weights.values())
    return {name: weights[name] / largest / total for name in kinds if weights.get(name)}
