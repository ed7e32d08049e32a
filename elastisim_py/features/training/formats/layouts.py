"""One table of measured times. Pollux's files are plain ones with other names for the columns."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from elastisim_py.formats.text_tables import as_numbers, column_key, decimal_mark
from elastisim_py.model.errors import InputError

_ELASTICFLOW_GPUS_PER_NODE = 8
_SPELLINGS = {
    "network": ("network", "model", "application"),
    "nodes": ("nodes", "numnodes"),
    "gpus": ("gpus", "numgpus", "numreplicas", "ngpus", "totalgpus", "worldsize"),
    "gpus_per_node": ("gpuspernode", "numgpuspernode", "gpusnode", "gpupernode", "nprocpernode"),
    "placement": ("placement",),
    "batch_size": ("batchsize", "localbatchsize", "localbsz"),
    "global_batch_size": ("globalbatchsize",),
    "step_time": ("steptime", "steptimes"),
    "epoch_time": ("epochtime", "epochtimes"),
    "samples": ("samples", "samplesperepoch"),
}
_COLUMNS = {key: column for column, keys in _SPELLINGS.items() for key in keys}
_MOST = {"nodes": 65536, "gpus": 65536, "gpus_per_node": 4096}
_COUNTS = (*_MOST, "batch_size", "global_batch_size", "samples")
_AMOUNTS = (1e-9, 1e12)
_SUMMARIES = ("total", "sum", "mean", "average")  # a spreadsheet's last row


class Defaults(NamedTuple):
    """What the user says of files and rows that do not say it themselves."""

    gpus_per_node: int | None = None
    samples: int | None = None
    encoding: str = ""


def holds_times(header: Collection[str]) -> bool:
    columns = {_COLUMNS.get(column_key(name)) for name in header}
    is_elasticflow = "global_batch_size" in columns and any(map(_is_gpu_count, header))
    return is_elasticflow or bool(columns & {"step_time", "epoch_time"})


def _is_gpu_count(name: str) -> bool:
    return name[:1].isdecimal()


def read_rows(
    table: pd.DataFrame, path: Path, defaults: Defaults, notes: list[str]
) -> pd.DataFrame:
    """Columns: network ("" if unnamed), nodes, gpus_per_node (NaN if the nodes have unequal
    numbers), placement (those numbers, as in "1+2+2"; else ""), batch_size (of one GPU), samples
    (NaN if unknown), step_time, is_timed_by_epoch.
    """
    table = table[~table.iloc[:, 0].map(column_key).isin(_SUMMARIES)]
    cells = _Cells(table, path)
    if not (cells.has("step_time") or cells.has("epoch_time")):
        cells = _Cells(_from_elasticflow(table, path), path)
        per_node = defaults.gpus_per_node or _ELASTICFLOW_GPUS_PER_NODE
        defaults = defaults._replace(gpus_per_node=per_node)
    nodes, gpus, placement = _sizes(cells, defaults.gpus_per_node)
    stated, shared_out = cells.numbers("batch_size"), cells.numbers("global_batch_size") / gpus
    cells.refuse((stated - shared_out).abs() >= 1, "global_batch_size is not batch_size times gpus")
    batch_size = stated.fillna(shared_out)
    samples = cells.numbers("samples").fillna(defaults.samples or np.nan)
    step_time, epoch_time = cells.numbers("step_time"), cells.numbers("epoch_time")
    is_timed_by_epoch = step_time.isna() & epoch_time.notna()
    is_timed = step_time.notna() | epoch_time.notna()
    cause = "a row needs two of nodes, gpus and gpus_per_node, or one with --gpus-per-node"
    cells.refuse(is_timed & gpus.isna(), cause)
    if not (defaults.gpus_per_node or cells.counts_gpus):
        notes.append(f"{path}: it has no column gpus_per_node, so each node has one GPU")
    if len(untimed := cells.lines[~is_timed.to_numpy()]):
        notes.append(f"{path}:{untimed[0]}: left out {len(untimed):,} row(s) without a time")
    is_named = cells.texts("network") != ""
    cells.refuse(is_timed & ~is_named & any(is_named), "this row names no network, but others do")
    cells.refuse(is_timed & batch_size.isna(), "a row needs batch_size or global_batch_size")
    cells.refuse(is_timed_by_epoch & samples.isna(), "an epoch_time needs samples, or --samples")
    # A row with both times tells the steps of its epoch.
    samples = samples.fillna((epoch_time / step_time).round().clip(lower=1) * gpus * batch_size)
    steps = np.ceil(batches_of(samples, batch_size) / gpus)
    rows = {
        "network": cells.texts("network").str.split().str.join(" "),
        "nodes": nodes,
        "gpus_per_node": (gpus / nodes).where(placement == ""),
        "placement": placement,
        "batch_size": batch_size,
        "samples": samples,
        "step_time": step_time.fillna(epoch_time / steps),
        "is_timed_by_epoch": is_timed_by_epoch,
    }
    return pd.DataFrame(rows)[is_timed]


def batches_of(samples: Any, batch_size: Any) -> Any:
    """A global batch that the GPUs cannot share evenly must not gain a batch from rounding."""
    return np.ceil(samples / batch_size * (1 - 1e-14))


class _Cells:
    def __init__(self, table: pd.DataFrame, path: Path) -> None:
        self._path = path
        self.lines = table.index
        self._columns: dict[str, pd.Series[str]] = {}
        for name, cells in table.reset_index(drop=True).items():
            if column := _COLUMNS.get(column_key(str(name))):
                if column in self._columns:
                    other = self._columns[column].name
                    raise InputError(f"{path}: '{other}' and '{name}' both give the {column}")
                self._columns[column] = cells
        self._mark = decimal_mark(
            cells for column, cells in self._columns.items() if column != "network"
        )

    def has(self, column: str) -> bool:
        return column in self._columns

    @property
    def counts_gpus(self) -> bool:
        return any(map(self.has, ("gpus", "gpus_per_node", "placement")))

    def texts(self, column: str) -> pd.Series[str]:
        return self._columns.get(column, pd.Series("", range(len(self.lines)), dtype=str))

    def numbers(self, column: str) -> pd.Series[float]:
        """NaN for a blank, and all through if there is no such column."""
        texts = self.texts(column).set_axis(self.lines)
        numbers = as_numbers(texts, self._path, whole=column in _COUNTS, mark=self._mark)
        numbers = numbers.reset_index(drop=True)
        if column in _MOST:
            is_sound = numbers.between(1, _MOST[column]) & (numbers % 1 == 0)
            expected = f"a whole number from 1 to {_MOST[column]:,}"
        else:
            is_sound = numbers.between(*_AMOUNTS)
            expected = "a number from {:g} to {:g}".format(*_AMOUNTS)
        self.refuse(numbers.notna() & ~is_sound, f"{column} must be {expected}")
        return numbers

    def refuse(self, is_wrong: pd.Series[bool], cause: str) -> None:
        if is_wrong.any():
            raise InputError(f"{self._path}:{self.lines[is_wrong.to_numpy()][0]}: {cause}")


def _sizes(
    cells: _Cells, default_per_node: int | None
) -> tuple[pd.Series[float], pd.Series[float], pd.Series[str]]:
    """The nodes, the GPUs in all, and those of each node where they are unequal."""
    if cells.has("placement"):
        digits = cells.texts("placement").str.replace("0", "")
        cause = "placement must have one digit for each node, the number of its GPUs"
        cells.refuse(~digits.str.fullmatch("[1-9]+"), cause)
        gpus = digits.map(lambda text: sum(map(int, text))).astype(float)
        placement = digits.map(lambda text: _if_unequal(list(map(int, text))))
        return digits.str.len().astype(float), gpus, placement
    nodes, gpus, per_node = map(cells.numbers, ("nodes", "gpus", "gpus_per_node"))
    cells.refuse((nodes * per_node - gpus).abs() > 0, "gpus is not nodes times gpus_per_node")
    cells.refuse(gpus < nodes, "there are fewer gpus than nodes; gpus counts those of all nodes")
    per_node = per_node.fillna(default_per_node or (np.nan if cells.counts_gpus else 1))
    gpus = gpus.fillna(nodes * per_node)
    placement = pd.Series(list(map(_placement, nodes, gpus, per_node)), gpus.index, dtype=str)
    nodes = nodes.fillna((gpus / per_node).map(np.ceil))
    return nodes, gpus.where(nodes.notna()), placement


def _placement(nodes: float, gpus: float, per_node: float) -> str:
    """GPUs are spread as evenly as can be. Without a node count, they fill node after node."""
    if gpus % nodes > 0:
        each, more = divmod(int(gpus), int(nodes))
        return _if_unequal([each + 1] * more + [each] * (int(nodes) - more))
    if np.isnan(nodes) and gpus % per_node > 0:
        full, rest = divmod(int(gpus), int(per_node))
        return _if_unequal([int(per_node)] * full + [rest])
    return ""


def _if_unequal(counts: list[int]) -> str:
    return "+".join(map(str, counts)) if len(set(counts)) > 1 else ""


def counts_in(placement: str) -> list[int]:
    """The GPUs on each node."""
    return list(map(int, placement.split("+")))


def _from_elasticflow(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """From a column of steps per second for each GPU count. A blank or 0 was not measured."""
    counts = list(filter(_is_gpu_count, table.columns))
    parts, mark = [], decimal_mark(table[gpus] for gpus in counts)
    for gpus in counts:
        rates = as_numbers(table[gpus], path, mark=mark)
        cause = f"the steps per second on {gpus} GPUs must not be negative"
        _Cells(table, path).refuse(rates < 0, cause)
        step_time = (1 / rates[rates.notna() & (rates != 0)]).map(repr)
        rows = table.drop(columns=counts).loc[step_time.index]
        parts.append(rows.assign(gpus=gpus, step_time=step_time))
    return pd.concat(parts).astype(str)
