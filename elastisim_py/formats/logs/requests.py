"""What a log's cells say that each job needed of its nodes. Only `--unit shared` reads it."""

from __future__ import annotations

import math
import re

import numpy as np
import pandas as pd

from elastisim_py.formats.logs.log import OF_CLUSTER, OF_NODE
from elastisim_py.formats.logs.reading import Reading
from elastisim_py.formats.logs.rows import (
    Array,
    Rows,
    filled,
    is_known,
    mapped,
    only_where,
    texts_of,
)
from elastisim_py.formats.logs.sbatch import constraint_option, cores_per_task, is_exclusive
from elastisim_py.formats.text_tables import as_numbers, is_missing

_MIB = 2.0**20
_MEMORY = re.compile(r"(\d{1,15}(?:[.,]\d+)?) ?(?:([kmgtp])(?:i?b)?|(b))?([nc?]?)")
_TRES_IDS = {"1": "cpu", "2": "mem", "4": "node"}
_NO_RESOURCES = ("gres/gpu", "gres/gpumem", "gres/gpuutil")  # counted already, or measured use
_PLAIN_FEATURES = re.compile(r"[\w.+:=-]+(?:[&,][\w.+:=-]+)*")


def add_requests(jobs: Rows, cells: pd.DataFrame, reading: Reading) -> None:
    """Adds the columns that `Log` lists for shared nodes."""
    held = _Lists(cells, "tres")
    asked = _Lists(cells, "requested_tres" if "requested_tres" in cells else "gres")
    jobs["requested_nodes"] = filled(asked.amount("node"), _counts(cells, "requested_nodes"))
    jobs["requested_gpus"] = asked.amount("gres/gpu")
    jobs["requested_cores"] = filled(
        jobs.columns.get("requested_cores", asked.amount("cpu")), asked.amount("cpu")
    )
    _add_memory(jobs, cells, held, asked, reading)
    for name in sorted(held.names | asked.names):
        if name.startswith((OF_NODE, OF_CLUSTER)) and name not in _NO_RESOURCES:
            jobs[name] = filled(held.amount(name), asked.amount(name))
    # Only a type that was asked for binds a job. Without the request, the one that it got must do.
    jobs["gpu_types"] = (asked if "requested_tres" in cells or not held.names else held).gpu_types()
    if "gpu_types" in cells:
        jobs["gpu_types"] = mapped(_stated(cells["gpu_types"]), _alternatives)
    if "gpu_share" in jobs and "nodes" not in jobs:
        jobs.fill("nodes", 1.0)  # a pod
    if "submit_line" in cells:
        lines = texts_of(cells["submit_line"])
        jobs["is_exclusive"] = mapped(lines, is_exclusive, bool)
        jobs["cores_per_task"] = mapped(lines, cores_per_task, float)
        if "features" not in cells:
            _add_features(jobs, mapped(lines, constraint_option), reading)
    if "features" in cells:
        _add_features(jobs, _stated(cells["features"]), reading)
    if "is_exclusive" in cells:
        jobs["is_exclusive"] = (cells["is_exclusive"] == "True").to_numpy()


class _Lists:
    """A column of lists such as `cpu=8,mem=4G,gres/gpu:a100=1`, which the log may lack."""

    def __init__(self, cells: pd.DataFrame, field: str) -> None:
        column = cells[field] if field in cells else pd.Series("", cells.index, "str")
        self._codes, lists = pd.factorize(column)
        self._items = [_items(text) for text in lists]
        self.is_whole = (column.str.contains("=") & ~column.str.endswith("+")).to_numpy()
        self.names = {name.partition(":")[0] for items in self._items for name in items}

    def amount(self, name: str) -> Array:
        """NaN where it is not listed. A total outranks the amounts of its types."""
        amounts = [
            items.get(name) or sum(n for key, n in items.items() if key.startswith(f"{name}:"))
            for items in self._items
        ]
        column = np.array(amounts, float)[self._codes]
        return only_where(column > 0, column)

    def gpu_types(self) -> Array:
        types = [
            " ".join(name.split(":")[1] for name in items if name.startswith("gres/gpu:"))
            for items in self._items
        ]
        return np.array(types, object)[self._codes]


def _items(text: str) -> dict[str, float]:
    items = {}
    for name, amount in re.findall(
        r"([^,;=\s]+)[=:](\d[\w.]*)(?:\(\S*?\))?(?=[,;]|$)", text.lower()
    ):
        name = re.sub(r"^(?:gres:|(?=gpu(?::|$)))", "gres/", _TRES_IDS.get(name, name))
        items[name] = _size(amount, _MIB if name == "mem" else 1.0)
    return {name: amount for name, amount in items.items() if amount > 0}


def _size(text: str, plain_unit: float) -> float:
    """Batch systems mean powers of 1,024 by K, M and G. NaN if it is no size."""
    if not (match := _MEMORY.fullmatch(text)):
        return math.nan
    unit = 1024.0 ** ("bkmgtp".index(prefix)) if (prefix := match[2] or match[3]) else plain_unit
    return float(match[1].replace(",", ".")) * unit


def _add_memory(
    jobs: Rows, cells: pd.DataFrame, held: _Lists, asked: _Lists, reading: Reading
) -> None:
    stated, suffix = np.full(len(jobs), np.nan), np.full(len(jobs), "", object)
    if field := next((field for field in ("node_memory", "memory") if field in cells), None):
        column, scale = mapped(_stated(cells[field]), str.lower), reading.columns[field].scale
        stated = mapped(column, lambda text: _size(text, scale * _MIB), float)
        suffix = mapped(column, lambda text: "n" if field == "node_memory" else text[-1:])
        reason = f"{reading.name_of(field)} cannot be read: it is not used"
        reading.tally.repair(jobs, np.isnan(stated) & (column != ""), reason)
    stated = only_where(stated > 0, stated)  # 0 asks for all that a node has
    allocated, requested = held.amount("mem"), asked.amount("mem")
    # Where Slurm does not allocate memory, the request is that of whole nodes, and limits nothing.
    is_limit = is_known(allocated) | ~held.is_whole
    nodes, fewest = held.amount("node"), jobs["requested_nodes"]
    grew_with_nodes = (nodes > fewest) & np.isclose(allocated / nodes, requested / fewest)
    per_node = np.where(grew_with_nodes, allocated / nodes, only_where(suffix == "n", stated))
    per_core = only_where(suffix == "c", stated)
    total = filled(allocated, filled(requested, stated))
    jobs["node_memory"] = only_where(is_limit, per_node)
    jobs["core_memory"] = only_where(is_limit & np.isnan(per_node), per_core)
    jobs["memory"] = only_where(is_limit & np.isnan(per_node) & np.isnan(per_core), total)


def _add_features(jobs: Rows, constraints: Array, reading: Reading) -> None:
    def features(text: str) -> str:
        return re.sub("[&,]", " ", text) if _PLAIN_FEATURES.fullmatch(text) else ""

    jobs["features"] = mapped(constraints, features)
    reason = "a constraint that is more than a list of features: it is not used"
    reading.tally.repair(jobs, (constraints != "") & (jobs["features"] == ""), reason)


def _alternatives(text: str) -> str:
    return " ".join(re.findall(r"[^|,\s]+", text))


def _stated(column: pd.Series[str]) -> Array:
    return texts_of(column.mask(is_missing(column) | (column == "(null)"), ""))


def _counts(cells: pd.DataFrame, field: str) -> Array:
    if field not in cells:
        return np.full(len(cells), np.nan)
    counts = as_numbers(cells[field], field, strict=False).to_numpy(float)
    return only_where(counts > 0, counts)
