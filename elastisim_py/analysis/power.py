"""A run's tables on power: what it drew, the series that it met, and the nodes that slept."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from elastisim_py.analysis.node_intervals import each_between, node_list_reader
from elastisim_py.analysis.result_folder import ResultFolder
from elastisim_py.model.power import PowerState
from elastisim_py.model.tables import ENERGY

_DRAW, _SERIES, _STATES = "power_draw", "power_series", "power_states"
_MOST_SWITCHES = 200_000  # of single nodes


def power_draw(results: ResultFolder | None) -> pd.Series[float] | None:
    """The watts of all nodes. Like the others, it is indexed by the time from which each holds."""
    return _steps(results.read(_DRAW), "Power") if results and results.has(_DRAW) else None


def power_series(results: ResultFolder | None, name: str) -> pd.Series[float] | None:
    """The `cap`, `carbon` or `price`. It is NaN from where it is not known."""
    if not (results and results.has(_SERIES)):
        return None
    rows = results.read(_SERIES)
    return _steps(rows[rows["Series"] == name], "Value")


def sleeping_nodes(results: ResultFolder | None) -> pd.Series[float] | None:
    """How many nodes were not on; None if all always were."""
    if not (results and results.has(_STATES)):
        return None
    return _steps(results.read(_STATES), "Sleeping nodes")


def _steps(rows: pd.DataFrame, column: str) -> pd.Series[float] | None:
    steps = rows.drop_duplicates("Time", keep="last").set_index("Time")[column].astype(float)
    return steps if len(steps) else None


def sleep_periods(results: ResultFolder, names: list[str]) -> pd.DataFrame | None:
    """`lane`, `start`, `end` and `state` of each node that is not on; None if they are too many."""
    if not results.has(_STATES):
        return None
    rows, read = results.read(_STATES), node_list_reader(names, results.paths[_STATES])
    spans, switches = [], 0
    for row, text in enumerate(rows["Node list"]):
        for first, stop in read(text):
            spans.append((row, first, stop))
            if (switches := switches + stop - first) > _MOST_SWITCHES:
                return None
    if not spans:
        return None
    row_of, firsts, stops = np.array(spans).T
    span, lanes = each_between(firsts, stops)
    changes = rows.iloc[row_of[span]].reset_index(drop=True)
    periods = pd.DataFrame({"lane": lanes, "start": changes["Time"], "state": changes["State"]})
    periods["end"] = periods.groupby("lane")["start"].shift(-1).fillna(math.inf)
    return periods[(periods["state"] != PowerState.ON.value) & (periods["start"] < periods["end"])]


def job_energies(results: ResultFolder | None) -> pd.Series[float] | None:
    """The joules of each job, by its id."""
    if not (results and results.has("job_details")):
        return None
    details = results.read("job_details").drop_duplicates("ID").set_index("ID")
    return details.get(ENERGY)
