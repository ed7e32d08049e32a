"""A sweep's spec. docs/sweeps.md explains its keys."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from elastisim_py.formats.documents import read_document
from elastisim_py.formats.fields import Fields, as_number, shown
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.sweeps.axes import PLAIN_KEYS, Axis, read_axes, read_baseline
from elastisim_py.formats.sweeps.folder import Label
from elastisim_py.formats.tables import TABLES
from elastisim_py.formats.windows import Window
from elastisim_py.model.errors import InputError, did_you_mean

FORMAT_VERSION = 1
MAX_RUNS = 100_000


class SweepSpec(NamedTuple):
    """`base` has the keys of a run. `keep` is None for all tables. `place` opens its messages."""

    path: Path | None
    place: str
    title: str
    description: str
    base: dict[str, Any]
    axes: list[Axis]
    seeds: list[int | None]
    baseline: dict[str, Label]
    metrics_window: str
    keep: tuple[str, ...] | None
    files: tuple[str, ...]
    run_timeout: float


def read_spec(given: str | os.PathLike[str] | Mapping[str, Any], files: InputFiles) -> SweepSpec:
    """From a file, or from the mapping that would stand in one. Raises `InputError`."""
    path = None
    if isinstance(given, Mapping):
        fields: Fields | None = Fields(_plain(given), "the spec", "", files.findings)
    else:
        path = files.find(os.fspath(given), None, "spec")
        fields = read_document(path, files) if path else None
        files.looks_beside_first = True
    if fields is None:
        raise files.findings.failure()
    if (version := fields.integer("format_version", FORMAT_VERSION, least=1)) > FORMAT_VERSION:
        raise InputError(f"{fields.place()}: version {version} needs a newer elastisim-py")
    vary, baseline = fields.child("vary"), fields.child("baseline")
    axes = read_axes(vary) if vary else []
    are_axes_whole = not files.findings.error_count
    spec = SweepSpec(
        path=path,
        place=fields.place(),
        title=fields.text("title", ""),
        description=fields.text("description", ""),
        base=_read_base(fields),
        axes=axes,
        seeds=_read_seeds(fields),
        baseline=read_baseline(baseline, axes) if baseline and are_axes_whole else {},
        metrics_window=_read_window(fields),
        keep=_read_keep(fields),
        files=fields.texts("files"),
        run_timeout=fields.number("run_timeout", 0.0),
    )
    fields.refuse_unknown_keys(fields.values)
    if (runs := math.prod(len(axis.levels) for axis in axes) * len(spec.seeds)) > MAX_RUNS:
        fields.refuse(f"it asks for {runs:,} runs, and the limit is {MAX_RUNS:,}")
    files.findings.raise_errors()
    return spec


def _read_base(fields: Fields) -> dict[str, Any]:
    base = {key: fields.get(key) for key in PLAIN_KEYS if fields.has(key)}
    for key in ("settings", "workload"):
        group = fields.child(key)
        base[key] = dict(group.values) if group else {}
    if "seed" in base["workload"] and fields.has("seeds"):
        fields.refuse("give either this or 'seeds'", "workload.seed")
    return base


def _read_window(fields: Fields) -> str:
    text = fields.text("metrics_window", "")
    try:
        if text:
            Window(text, "metrics_window")
    except InputError as error:
        fields.refuse(str(error))
    return text


def _read_keep(fields: Fields) -> tuple[str, ...] | None:
    if fields.get("keep") in (None, "all"):
        return None
    tables = fields.texts("keep")
    for table in tables:
        if table not in TABLES:
            hint = did_you_mean(table, TABLES) or f"; there are {', '.join(TABLES)}"
            fields.refuse(f"there is no table '{table}'{hint}", "keep")
    return tables


def _read_seeds(fields: Fields) -> list[int | None]:
    """None stands for the seed that the run has without a sweep."""
    given = fields.get("seeds")
    if given is None:
        return [None]
    if not isinstance(given, list):
        count = fields.integer("seeds", least=1)
        if count <= MAX_RUNS:
            return list(range(1, count + 1))
        fields.refuse(f"the limit is {MAX_RUNS:,} runs", "seeds")
    elif not given or not all(map(_is_seed, given)):
        fields.refuse(f"expected whole numbers of at least 0, found {shown(given)}", "seeds")
    elif len(set(given)) < len(given):
        fields.refuse("a seed stands twice, which would narrow the intervals", "seeds")
    else:
        return given
    return []


def _is_seed(value: object) -> bool:
    return isinstance(value, int) and 0 <= as_number(value) < 2**53


def _plain(value: Any) -> Any:
    """Paths, ranges, tuples and numpy's values as a file would hold them."""
    if isinstance(value, str | int | float | None) and not hasattr(value, "tolist"):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {k if isinstance(k, tuple) else _plain(k): _plain(v) for k, v in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, Iterable):
        return [_plain(item) for item in value]
    if callable(value):
        raise InputError("the spec: a function cannot reach other processes; put it in a script")
    if isinstance(value, Struct):
        raise InputError("the spec: give a workload as files; `write_project` writes them")
    return str(value)
