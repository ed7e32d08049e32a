"""The figures of an analysis as a person reads them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from elastisim_py.analysis.pages.quantities import duration, number

_RHO = "\N{GREEK SMALL LETTER RHO}"


def _time(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 1 else duration(seconds)


def _share(value: float) -> str:
    """A network is often used to far less than a per cent."""
    return f"{100 * value:.2g}%" if abs(value) < 0.01 else f"{value:.1%}"


def _size(value: float) -> str:
    prefixes = {"T": 1e12, "G": 1e9, "M": 1e6, "k": 1e3}
    prefix, factor = next((item for item in prefixes.items() if value >= item[1]), ("", 1))
    return f"{number(value / factor)} {prefix}B"


def _bandwidth(value: float) -> str:
    return f"{_size(value)}/s ({number(value * 8e-9)} Gb/s)"


_FIGURES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "placement": ("Placement", str),
    "workers": ("Workers", number),
    "graphs": ("Graphs", number),
    "completed": ("Graphs completed", number),
    "vertices": ("Vertices", number),
    "edges": ("Edges", number),
    "sequential_time": ("Sequential time, Fcomp", _time),
    "critical_path": ("Critical path", _time),
    "response_time": ("Response time", _time),
    "max_speedup": ("Greatest speed-up", number),
    "speedup": ("Measured speed-up", number),
    "overhead": ("Overhead", _share),
    "f_comm": ("Bytes, Fcomm", _size),
    "b_eq": ("Beq", _bandwidth),
    "bandwidth": ("Bandwidth, B", _bandwidth),
    "zeta": ("ζ = B / Beq", number),
    "arrival_rate": ("Arrivals per second, β", number),
    "rho_comp": (f"{_RHO}comp", _share),
    "node_utilization": ("Node utilization", _share),
    "rho_comm": (f"{_RHO}comm", _share),
    "network_utilization": ("Network utilization", _share),
    "control_utilization": ("Control traffic", _share),
    "scheduler_link_utilization": ("Scheduler's link", _share),
}
TERMS = {
    "Critical path": "the longest chain of vertices that wait for each other. No number of "
    "workers runs the graph faster.",
    "Response time": "the time from a graph's arrival to its end.",
    "Beq": "the bandwidth at which sending a graph's bytes takes as long as computing it. Where ζ "
    "is above 1, the network is faster than that.",
    f"{_RHO}comp": "the expected share of the workers' time that computing takes.",
    f"{_RHO}comm": "the expected share of their links' capacity that data take.",
}


def answer(rows: pd.DataFrame) -> str:
    """How much faster than on one worker the graphs ran, or could run."""
    best = _span(rows["max_speedup"])
    if not best:
        return "No graph with any work is known, so there is no speed-up to tell of."
    if "speedup" in rows and (measured := _span(rows["speedup"])):
        return (
            f"The measured speed-up over one worker is {measured}. The critical path allows at "
            f"most {best}."
        )
    return f"However many workers there are, the critical path allows a speed-up of at most {best}."


def _span(values: pd.Series[float]) -> str:
    if values.isna().all():
        return ""
    return " to ".join(dict.fromkeys(number(end, 3) for end in (values.min(), values.max())))


def in_words(row: Mapping[Any, Any]) -> dict[str, str]:
    """The known figures of one row, by their labels."""
    known = (key for key in _FIGURES if pd.notna(row.get(key)))
    return {_FIGURES[key][0]: _FIGURES[key][1](row[key]) for key in known}


def run_name(row: Mapping[Any, Any]) -> str:
    return f"job {row['job']}, run {row['run']}" + (f" ({row['task']})" if row["task"] else "")
