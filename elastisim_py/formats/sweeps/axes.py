"""What a sweep varies: the entries of `vary`, and the `baseline` among them."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

from elastisim_py.formats.fields import Fields, as_number, shown
from elastisim_py.formats.sweeps.folder import Label
from elastisim_py.model.errors import closest, did_you_mean, listed
from elastisim_py.model.text import as_text

PLAIN_KEYS = ("configuration", "jobs", "platform", "nodes", "slurm_conf", "slurm", "scheduler")
MACHINE_KEYS = frozenset({"platform", "nodes", "slurm_conf", "slurm"})
GROUPS = ("scheduler", "settings", "workload", "slurm")

_TABLE_COLUMNS = re.compile(
    r"status|folder|error|metric|seeds?|pairs|(mean|(relative_)?difference)(_low|_high)?"
)


class Level(NamedTuple):
    """One step of an axis: what the tables show for it, and the dotted keys that it sets."""

    labels: dict[str, Label]
    changes: dict[str, Any]


class Axis(NamedTuple):
    """A sweep crosses its axes. `columns` are the keys of each level's labels."""

    columns: list[str]
    levels: list[Level]

    @property
    def changed_keys(self) -> set[str]:
        return {key for level in self.levels for key in level.changes}


def read_axes(vary: Fields) -> list[Axis]:
    axes: list[Axis] = []
    for key, given in vary.values.items():
        name = ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)
        errors_before = vary.findings.error_count
        read = _read_variants if isinstance(given, dict) else _read_values
        axis = read(name, given, vary)
        if vary.findings.error_count == errors_before:
            _check_axis(name, axis, axes, vary)
            axes.append(axis)
    return axes


def _read_values(name: str, given: Any, vary: Fields) -> Axis:
    """`key: [value, ...]`, or `key, key: [[value, value], ...]` for keys that change together."""
    keys = [key.strip() for key in name.split(",")]
    for key in keys:
        _check_key(key, vary, name)
    if not isinstance(given, list):
        vary.refuse(f"expected a list of values, found {shown(given)}", name)
        return Axis(keys, [])
    levels = []
    for index, entry in enumerate(given):
        row = entry if len(keys) > 1 else [entry]
        if not isinstance(row, list) or len(row) != len(keys) or None in row:
            wanted = f"a list of {len(keys)} values" if len(keys) > 1 else "a value"
            vary.refuse(f"expected {wanted}, found {shown(entry)}", f"{name}[{index}]")
            continue
        changes = dict(zip(keys, row, strict=True))
        levels.append(Level({key: _label(value) for key, value in changes.items()}, changes))
    return Axis(keys, levels)


def _read_variants(name: str, given: dict[Any, Any], vary: Fields) -> Axis:
    """`column: {label: {key: value, ...}, ...}`."""
    if _TABLE_COLUMNS.fullmatch(name):
        vary.refuse("the tables have a column of this name; choose another", name)
    levels = []
    for label, changes in given.items():
        place = f"{name}.{label}"
        if not isinstance(changes, dict | None):
            vary.refuse(
                f"expected the keys that this variant sets, found {shown(changes)}. "
                f"To vary one key, write `{place}: [...]`",
                place,
            )
            continue
        changes = _dotted(changes or {})
        for key in changes:
            _check_key(key, vary, place)
        levels.append(Level({name: _label(label)}, changes))
    return Axis([name], levels)


def _dotted(changes: dict[Any, Any]) -> dict[str, Any]:
    """`settings: {a: 1}` means `settings.a: 1`."""
    dotted: dict[str, Any] = {}
    for key, value in changes.items():
        is_group = key in GROUPS[1:] and isinstance(value, dict)
        dotted |= {f"{key}.{k}": v for k, v in value.items()} if is_group else {str(key): value}
    return dotted


def _check_key(key: str, vary: Fields, place: str) -> None:
    group, _, inner = key.partition(".")
    if key in ("seed", "seeds", "workload.seed"):
        vary.refuse("seeds are not varied here; list them under 'seeds'", place)
    elif group == "platform" and inner:
        if not all(inner.rpartition(".")):
            vary.refuse("expected platform.ID.NAME, such as platform.PFS_read.bandwidth", place)
    elif key not in PLAIN_KEYS and not (group in GROUPS and inner):
        known = [
            *PLAIN_KEYS,
            *(f"{group}.{inner or 'KEY'}" for group in GROUPS),
            "platform.ID.NAME",
        ]
        meant = [f"settings.{key}"] if inner and not closest(group, GROUPS) else known
        hint = did_you_mean(key, meant) or f"; there are {', '.join(known)}"
        vary.refuse(f"'{key}' cannot be varied{hint}", place)


def _check_axis(name: str, axis: Axis, earlier: list[Axis], vary: Fields) -> None:
    distinct = {tuple(level.labels.values()) for level in axis.levels}
    if not axis.levels:
        vary.refuse("it has no values", name)
    elif len(distinct) < len(axis.levels):
        vary.refuse("a value stands twice", name)
    ours = axis.changed_keys | set(axis.columns)
    for other in earlier:
        theirs = other.changed_keys | set(other.columns)
        if twice := ours & theirs:
            vary.refuse(f"{listed(sorted(twice))} is varied twice", name)
        elif ours & MACHINE_KEYS and theirs & MACHINE_KEYS:
            keys = " and ".join(sorted((ours | theirs) & MACHINE_KEYS))
            vary.refuse(f"{keys} each give the machine, so they cannot be crossed", name)


def _label(value: object) -> Label:
    """YAML reads `1e9` as text, but it belongs on a numeric axis."""
    if isinstance(value, int) and abs(value) < 2**53:
        return value
    return number if math.isfinite(number := as_number(value)) else as_text(value)


def read_baseline(baseline: Fields, axes: list[Axis]) -> dict[str, Label]:
    """The labels of the one level that it names on each axis that it mentions."""
    columns = [column for axis in axes for column in axis.columns]
    for key in baseline.values:
        if key not in columns:
            baseline.refuse(f"'{key}' is not varied{did_you_mean(str(key), columns)}")
    labels: dict[str, Label] = {}
    for axis in axes:
        wanted = {key: _label(baseline.values[key]) for key in axis.columns if baseline.has(key)}
        if not wanted:
            continue
        matches = [level for level in axis.levels if wanted.items() <= level.labels.items()]
        if len(matches) == 1:
            labels |= matches[0].labels
        elif matches:
            baseline.refuse(f"it is ambiguous without all of {', '.join(axis.columns)}")
        else:
            known = listed(" ".join(str(lv.labels[key]) for key in wanted) for lv in axis.levels)
            given = " ".join(map(str, wanted.values()))
            baseline.refuse(f"'{given}' is none of the varied values: {known}", ", ".join(wanted))
    return labels
