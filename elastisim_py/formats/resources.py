"""A job's key `resources`, and the setting `cluster_resources`."""

from __future__ import annotations

import math

from elastisim_py.formats.fields import Fields, as_number, is_comment, shown
from elastisim_py.formats.units import parse_count, parse_size, split_names
from elastisim_py.model.bounds import FieldError
from elastisim_py.model.inventory import ONE
from elastisim_py.model.request import CORES, DIVISIBLE, GPUS, IN_BYTES, Request, named
from elastisim_py.model.text import as_text

OTHER_KEYS = ("total", "tasks", "gpu_type", "gpu_speeds", "features", "exclusive")
_MOST_CORES = 10**12
_MOST_SPEED = 1e9
_MIB = 1 << 20


def read_request(fields: Fields) -> Request | None:
    """None if it asks for nothing, or after a fault."""
    refusals = fields.findings.refusals
    amounts = _read_amounts(fields, OTHER_KEYS)
    if fields.has("tasks"):
        fields.refuse("it belongs under 'total'", "tasks")
    total = fields.child("total")
    totals, tasks = _read_total(total) if total else ({}, 0)
    gpu_types, features = _read_names(fields, "gpu_type"), _read_names(fields, "features")
    speeds: dict[str, float] = {}
    if table := fields.child("gpu_speeds"):
        speeds = _read_speeds(table, gpu_types)
        gpu_types = tuple(sorted(speeds))
    exclusive = fields.flag("exclusive", False)
    if fields.findings.refusals > refusals:
        return None
    if fields.has("exclusive") and not (exclusive or amounts or totals):
        remark = "a job that names no amount, such as of cores, holds whole nodes all the same"
        fields.findings.note(fields.place("exclusive"), remark)
    try:
        request = Request(
            amounts=named(amounts),
            totals=named(totals),
            tasks=tasks,
            gpu_types=gpu_types,
            gpu_speeds=named(speeds),
            features=features,
            exclusive=exclusive,
        )
    except FieldError as error:
        fields.refuse(str(error))
        return None
    return None if request == Request() else request


def read_cluster_resources(fields: Fields | None) -> dict[str, float]:
    """The amounts by name."""
    if fields is None:
        return {}
    for name in (*DIVISIBLE, *IN_BYTES, *OTHER_KEYS):
        if fields.has(name):
            fields.refuse(f"'{name}' has its own meaning in a job's resources; choose another name")
    return _read_amounts(fields, (*DIVISIBLE, *IN_BYTES, *OTHER_KEYS))


def _read_amounts(fields: Fields, other_keys: tuple[str, ...]) -> dict[str, float]:
    amounts = {}
    for key, value in fields.values.items():
        if key in other_keys or value is None or is_comment(key):
            continue
        name = as_text(key).encode(errors="replace").decode()
        try:
            amounts[name] = _amount(name, value)
        except ValueError as error:
            fields.refuse(str(error), name)
            continue
        if name in IN_BYTES and 0 < as_number(value) < _MIB:
            remark = "a size without a unit counts bytes; write a unit, as in 500MiB"
            fields.findings.note(fields.place(name), remark)
    return amounts


def _amount(name: str, value: object) -> float:
    if name in IN_BYTES:
        return parse_size(as_text(value))
    if name not in DIVISIBLE:
        return parse_count(as_text(value))
    if not 0 <= (number := as_number(value)) <= _MOST_CORES:
        raise ValueError(f"expected a number from 0 to {_MOST_CORES:.0e}, found {shown(value)}")
    return number


def _read_names(fields: Fields, key: str) -> tuple[str, ...]:
    names = (name for text in fields.texts(key) for name in split_names(text))
    return tuple(dict.fromkeys(name.encode(errors="replace").decode() for name in names))


def _read_speeds(fields: Fields, gpu_types: tuple[str, ...]) -> dict[str, float]:
    """On the types that the job can run on: those with a speed, and among `gpu_types`, if any."""
    refusals, allowed = fields.findings.refusals, {name.casefold() for name in gpu_types}
    speeds, seen = {}, set()
    for key in fields.values:
        name, speed = as_text(key).encode(errors="replace").decode(), as_number(fields.values[key])
        if not (speed == 0 or 1 / _MOST_SPEED <= speed <= _MOST_SPEED):
            expected = f"0 or a number from {1 / _MOST_SPEED:g} to {_MOST_SPEED:g}"
            fields.refuse(f"expected {expected}, found {shown(fields.values[key])}", name)
        elif name.casefold() in seen:
            fields.refuse("this type is listed twice; letter case does not count", name)
        elif speed and (not allowed or name.casefold() in allowed):
            speeds[name] = speed
        seen.add(name.casefold())
    if not speeds and fields.findings.refusals == refusals:
        fields.refuse(f"no type{' of gpu_type' if allowed else ''} has a speed above 0")
    return speeds


def _read_total(fields: Fields) -> tuple[dict[str, float], int]:
    """The totals, and the number of tasks that they are cut into."""
    refusals = fields.findings.refusals
    totals = {name: amount for name, amount in _read_amounts(fields, OTHER_KEYS).items() if amount}
    for key in OTHER_KEYS:
        if key != "tasks" and fields.has(key):
            fields.refuse("it belongs beside 'total', not under it", key)
    tasks = fields.integer("tasks", 0, least=1)
    if fields.findings.refusals > refusals:
        return {}, 0
    is_stated, count = tasks > 0, totals.get(GPUS) or totals.get(CORES, 0.0)
    if not totals:
        fields.refuse("it names no amount, such as of cores or gpus")
    elif tasks > _MOST_CORES:
        fields.refuse(f"there are more than the limit of {_MOST_CORES:.0e}", "tasks")
    elif not is_stated and not (0 < count < 1 or (count and count.is_integer())):
        fields.refuse("without a whole number of gpus or cores, it needs 'tasks'")
    else:
        tasks = tasks or math.ceil(count)
        for name, amount in totals.items():
            if not _divides(name, amount, tasks, is_stated):
                cause = f"{amount:.15g} cannot be cut into {tasks} equal tasks"
                advice = "give 'tasks' a number that divides it"
                if name not in DIVISIBLE:
                    advice += ", or put it beside 'total' if it is one of the cluster_resources"
                fields.refuse(f"{cause}; {advice}", name)
    return totals, tasks


def _divides(name: str, amount: float, tasks: int, tasks_are_stated: bool) -> bool:
    """A task has a fraction of a core or GPU only where the user has shown that it is meant."""
    if name not in DIVISIBLE:
        return name in IN_BYTES or amount >= _MIB or amount % tasks == 0  # sizes lose a byte
    if tasks_are_stated or not amount.is_integer():
        return round(amount * ONE) % tasks == 0
    return amount % tasks == 0
