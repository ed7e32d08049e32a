"""The joules that a log has for its jobs. docs/logs.md, "Energy", has the rules."""

from __future__ import annotations

import numpy as np
import pandas as pd

from elastisim_py.formats.text_tables import as_numbers
from elastisim_py.formats.text_tables.cells import as_floats, groups_of

_PREFIXES = "kmgtpe"  # unlike those of Slurm's counts, they are powers of 1000
_WITH_PREFIX = rf"\d{{1,12}}(?:[.,]\d+)?[{_PREFIXES}]"
_NO_VALUES = (2.0**32 - 2, 2.0**32 - 1)  # Slurm's NO_VAL and INFINITE
_LEAST_NO_VALUE = 1e18  # the same of 64 bits, however they were rounded
_IN_TRES = r"(?i)(?:^|[,;])\s*(?:energy|3)=(?P<joules>\d{1,20})(?:[,;]|$)"


def as_joules(
    column: pd.Series[str], place: object, *, whole: bool, mark: str = ""
) -> pd.Series[float]:
    """From plain numbers, or such as `883.55K`. NaN for what is missing or cannot be read."""
    text = column.str.lower()
    has_prefix = text.str.fullmatch(_WITH_PREFIX)
    joules = as_numbers(column.mask(has_prefix, ""), place, strict=False, whole=whole, mark=mark)
    joules[has_prefix] = np.fromiter(map(_with_prefix, text[has_prefix]), float)
    return joules


def _with_prefix(text: str) -> float:
    return float(f"{text[:-1].replace(',', '.')}e{3 + 3 * _PREFIXES.index(text[-1])}")


def joules_in_tres(tres: pd.Series[str]) -> pd.Series[float]:
    """Slurm keeps a job's energy among its allocated TRES, as `energy=9` or `3=9`."""
    return pd.Series(as_floats(groups_of(tres, _IN_TRES)["joules"]), tres.index)


def measured(joules: pd.Series[float]) -> pd.Series[float]:
    """NaN for what stands for no measurement."""
    return joules.where((joules > 0) & (joules < _LEAST_NO_VALUE) & ~joules.isin(_NO_VALUES))


def steps_with_energy(steps: pd.DataFrame) -> pd.DataFrame:
    """Those that last as long as their job. Steps overlap, so no sum of them is the job's."""
    is_whole = steps["id"].str.endswith((".batch", ".extern"))
    return steps.loc[is_whole & steps["energy"].str.contains("[1-9]"), ["id", "energy"]]


def with_energy_of_steps(jobs: pd.DataFrame, steps: pd.DataFrame) -> pd.Series[str]:
    """The jobs' cells of energy. Where one has none, a step on all of its nodes stands in."""
    cells = jobs["energy"]
    rows = np.searchsorted(jobs.index, steps.index) - 1  # a step follows its job
    is_needed = (rows >= 0) & ~cells.str.contains("[1-9]").to_numpy()[rows]
    owners, steps = jobs.iloc[rows[is_needed]], steps[is_needed]
    has_one_node = owners["nodes"] == "1" if "nodes" in owners else [False] * len(owners)
    found = {}
    for line, job, is_alone, step, energy in zip(
        owners.index, owners["id"], has_one_node, steps["id"], steps["energy"], strict=True
    ):
        if step == f"{job}.extern" or (step == f"{job}.batch" and is_alone):
            found[line] = energy
    return pd.Series(found, dtype="str").reindex(cells.index).fillna(cells)
