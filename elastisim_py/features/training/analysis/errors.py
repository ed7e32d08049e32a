"""How far simulated training is from the measured, on fitted and on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import numpy as np
import pandas as pd

from elastisim_py.features.training.formats.layouts import counts_in
from elastisim_py.features.training.model import Network
from elastisim_py.model.errors import listed

ASSUMED_SAMPLES = 100_000
SEEN, HELD_OUT, UNEQUAL = "seen", "held_out", "unequal"
_EPOCH_SOURCES = {
    "measured": "measured",
    "derived": "derived from measured steps",
    "assumed": f"derived from measured steps, for an assumed {ASSUMED_SAMPLES:,} samples",
}


@dataclass(frozen=True)
class Validation:
    """`times` has the measurements with as many GPUs on each node, and `unequal` the others."""

    times: pd.DataFrame
    unequal: pd.DataFrame
    networks: dict[str, Network]
    notes: list[str]

    @classmethod
    def of(
        cls,
        rows: pd.DataFrame,
        unequal: pd.DataFrame,
        networks: dict[str, Network],
        notes: list[str],
    ) -> Self:
        keys = ["network", "nodes", "gpus_per_node", "batch_size"]
        times = rows[keys].assign(
            split=np.where(rows["seen"], SEEN, HELD_OUT),
            **_compared(rows, rows["nodes"] * rows["gpus_per_node"]),
        )
        times = times.sort_values(keys, ignore_index=True)
        gpus = unequal["placement"].map(lambda text: sum(counts_in(text))).astype(int)
        keys = ["network", "nodes", "placement", "batch_size"]
        unequal = unequal[keys].astype({"nodes": int}).assign(**_compared(unequal, gpus))
        return cls(times, unequal.sort_values(keys, ignore_index=True), networks, notes)

    @property
    def left_out(self) -> dict[str, int]:
        """For each network, the rows that are neither seen nor held out."""
        return {name: len(self.unequal_rows_of(name)) for name in self.networks}

    def unequal_rows_of(self, name: str) -> pd.DataFrame:
        return self.unequal[self.unequal["network"] == name]

    def rows_of(self, name: str) -> pd.DataFrame:
        return self.times[self.times["network"] == name]

    def summary(self) -> dict[str, Any]:
        """The overall errors are plain means over the networks."""
        models = {name: self._summary_of(name) for name in self.networks}
        overall = {}
        for split in (SEEN, HELD_OUT, UNEQUAL):
            parts = [model[split] for model in models.values() if model[split]["rows"]]
            overall[split] = {
                "mean_error": fmean(part["mean_error"] for part in parts) if parts else None,
                "rows": sum(part["rows"] for part in parts),
            }
        return {"models": models, **overall, "notes": self.notes}

    def _summary_of(self, name: str) -> dict[str, Any]:
        rows = self.rows_of(name)
        return {
            **{split: _errors(rows[rows["split"] == split]) for split in (SEEN, HELD_OUT)},
            UNEQUAL: _errors(self.unequal_rows_of(name)),
            "left_out": self.left_out[name],
            "real_epoch_sources": sorted(set(rows["real_epoch_source"])),
            "parameters": self.networks[name].parameters._asdict(),
        }

    def error_table(self) -> pd.DataFrame:
        summary, with_unequal = self.summary(), not self.unequal.empty
        lines = [
            {
                "Network": name,
                "Seen nodes": listed(model[SEEN]["nodes"]),
                "Unseen nodes": listed(model[HELD_OUT]["nodes"]) or "-",
                **_error_cells(model, with_unequal),
            }
            for name, model in summary["models"].items()
        ]
        if len(lines) > 1:
            lines.append({"Network": "(all)", **_error_cells(summary, with_unequal)})
        return pd.DataFrame(lines).fillna("")

    def scaling_of(self, name: str) -> tuple[str, pd.DataFrame]:
        """A caption, and one network's epochs at the batch size that spans the most job sizes."""
        rows = self.rows_of(name)
        rows = rows.assign(gpus=rows["nodes"] * rows["gpus_per_node"])
        weak = [
            (f"a batch of {group['batch_size'].iloc[0]:g} on each GPU", group)
            for _, group in rows.groupby(["gpus_per_node", "batch_size"])
        ]
        strong = [
            (f"a global batch of {size:g}", group)
            for size, group in rows.groupby((rows["batch_size"] * rows["gpus"]).round(6))
        ]
        caption, chosen = max(
            reversed([*strong, *weak]),
            key=lambda series: (series[1]["nodes"].nunique(), series[1]["gpus"].nunique()),
        )
        means = chosen.groupby(["nodes", "gpus_per_node", "split"], as_index=False)[
            ["real_epoch_time", "simulated_epoch_time", "error"]
        ].mean()
        sources = " or ".join(_EPOCH_SOURCES[key] for key in chosen["real_epoch_source"].unique())
        return f"{name}, with {caption}; real epochs are {sources}", means


def _compared(rows: pd.DataFrame, gpus: pd.Series[int]) -> dict[str, Any]:
    """The columns of real and simulated times, for rows that ran on so many GPUs."""
    steps = np.ceil(rows["batches"] / gpus)
    real, simulated = rows["step_time"], rows["simulated_epoch_time"] / steps
    is_known = [rows["is_timed_by_epoch"], rows["samples"].notna()]
    return {
        "steps": steps,
        "real_step_time": real,
        "simulated_step_time": simulated,
        "real_epoch_time": real * steps,
        "simulated_epoch_time": rows["simulated_epoch_time"],
        "real_epoch_source": np.select(is_known, ["measured", "derived"], "assumed"),
        "error": (simulated - real).abs() / real,
    }


def epoch_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of `scaling_of`, for a person to read."""
    return pd.DataFrame(
        {
            "Nodes": rows["nodes"],
            "GPUs per node": rows["gpus_per_node"],
            "In the fit": rows["split"].map({SEEN: "seen", HELD_OUT: "unseen"}),
            "Real epoch (s)": rows["real_epoch_time"],
            "Simulated epoch (s)": rows["simulated_epoch_time"],
            "Error": rows["error"].map(_percent),
        }
    )


def _errors(rows: pd.DataFrame) -> dict[str, Any]:
    return {
        "mean_error": float(rows["error"].mean()) if len(rows) else None,
        "max_error": float(rows["error"].max()) if len(rows) else None,
        "rows": len(rows),
        "nodes": sorted(set(rows["nodes"])),
    }


def _error_cells(summary: dict[str, Any], with_unequal: bool) -> dict[str, Any]:
    cells = {
        "Seen rows": summary[SEEN]["rows"],
        "Seen error": _percent(summary[SEEN]["mean_error"]),
        "Unseen rows": summary[HELD_OUT]["rows"],
        "Unseen error": _percent(summary[HELD_OUT]["mean_error"]),
    }
    if with_unequal:
        cells["Unequal rows"] = summary[UNEQUAL]["rows"]
        cells["Unequal error"] = _percent(summary[UNEQUAL]["mean_error"])
    return cells


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
