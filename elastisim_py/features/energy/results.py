"""Which runs count energy, and what they write. docs/energy.md explains it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict

from elastisim_py.model.platform import Platform
from elastisim_py.model.power import PowerSeries
from elastisim_py.model.records import Sink
from elastisim_py.model.settings import Settings
from elastisim_py.model.tables import Table

POWER_DRAW = Table("power_draw", {"Time": float, "Power": float})
POWER_STATES = Table(
    "power_states", {"Time": float, "Node list": str, "State": str, "Sleeping nodes": int}
)
POWER_SERIES = Table("power_series", {"Series": str, "Time": float, "Value": float})
TABLES = (POWER_DRAW, POWER_STATES, POWER_SERIES)


def has_figures(platform: Platform) -> bool:
    """Before the settings have completed them, only some of the nodes may."""
    return all(node.hardware.power and node.hardware.power.pstates for node in platform.nodes)


def tables_of_run(platform: Platform, settings: Settings) -> tuple[Table, ...]:
    return TABLES if has_figures(platform) else ()


def write_series(sink: Sink, series: PowerSeries, start: float, end: float) -> None:
    """The steps that a run met. A row without a value says that a series ended before the run."""
    for name, each in asdict(series).items():
        if each is not None:
            known = end if each.end is None else min(end, each.end)
            first = each.step_at(start)
            sink.add_row(POWER_SERIES, name, start, each.values[first])
            for step in range(first + 1, each.step_at(known) + 1):
                sink.add_row(POWER_SERIES, name, each.times[step], each.values[step])
            if known < end:
                sink.add_row(POWER_SERIES, name, known, None)


def summary_rows(metrics: Mapping[str, Any]) -> dict[str, str]:
    """The lines on energy in a run's printed summary."""
    if "energy" not in metrics:
        return {}
    energy = metrics["energy"]
    rows = {"Energy": _energy_text(energy), "Peak power": _scaled(metrics["peak_power"], "W")}
    if energy:
        rows["Energy"] += f", {metrics['idle_energy'] / energy:.1%} of it idle"
    if "facility_energy" in metrics:
        rows["Facility energy"] = _energy_text(metrics["facility_energy"])
    if "time_above_cap" in metrics:
        seconds = metrics["time_above_cap"]
        rows["Power cap"] = f"exceeded for {seconds:,.6g} s" if seconds else "never exceeded"
    if metrics["boots"]:
        rows["Boots"] = f"{metrics['boots']:,}"
    for label, key, unit in ("Emissions", "emissions", " kg CO2e"), ("Cost", "cost", ""):
        if key in metrics:
            rows[label] = "-" if metrics[key] is None else _number(metrics[key]) + unit
    return rows


def _energy_text(joules: float) -> str:
    return f"{_scaled(joules / 3600, 'Wh')} ({_scaled(joules, 'J')})"


def _scaled(value: float, unit: str) -> str:
    prefixes = ["", "k", "M", "G", "T"]
    while value >= 1000 and len(prefixes) > 1:
        value, prefixes = value / 1000, prefixes[1:]
    return f"{_number(value)} {prefixes[0]}{unit}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
