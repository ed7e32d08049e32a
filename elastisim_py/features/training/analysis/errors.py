"""How far simulated training is from the measured, on fitted and on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import numpy as np
import pandas as pd

from elastisim_py.features.training.model import Network
from elastisim_py.model.errors import listed

ASSUMED_SAMPLES = 100_000
SEEN, HELD_OUT = "seen", "held_out"
_EPOCH_SOURCES = {
    "measured": "measured",
    "derived": "derived from measured steps",
    "assumed": f"derived from measured steps, for an assumed {ASSUMED_SAMPLES:,} samples",
}


@dataclass(frozen=True)
class Validation:
    """`times` has a row for each measurement that a job can express; `left_out` counts the rest."""

    times: pd.DataFrame
    networks: dict[str, Network]
    left_out: dict[str, int]
    notes: list[str]

    @classmethod
    def of(
        cls,
        rows: pd.DataFrame,
        networks: dict[str, Network],
        left_out: dict[str, int],
        notes: list[str],
    ) -> Self:
        steps = np.ceil(rows["batches"] / (rows["nodes"] * rows["gpus_per_node"]))
        real, simulated = rows["step_time"], rows["simulated_epoch_time"] / steps
        is_known = [rows["is_timed_by_epoch"], rows["samples"].notna()]
        times = rows[["network", "nodes", "gpus_per_node", "batch_size"]].assign(
            split=np.where(rows["seen"], SEEN, HELD_OUT),
            steps=steps,
            real_step_time=real,
            simulated_step_time=simulated,
            real_epoch_time=real * steps,
            simulated_epoch_time=rows["simulated_epoch_time"],
            real_epoch_source=np.select(is_known, ["measured", "derived"], "assumed"),
            error=(simulated - real).abs() / real,
        )
        order = ["network", "nodes", "gpus_per_node", "batch_size"]
        return cls(times.sort_values(order, ignore_index=True), networks, left_out, notes)

    def rows_of(self, name: str) -> pd.DataFrame:
        return self.times[self.times["network"] == name]

    def summary(self) -> dict[str, Any]:
        """The overall errors are plain means over the networks."""
        models = {name: self._summary_of(name) for name in self.networks}
        overall = {}
        for split in (SEEN, HELD_OUT):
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
            "left_out": self.left_out[name],
            "real_epoch_sources": sorted(set(rows["real_epoch_source"])),
            "parameters": self.networks[name].parameters._asdict(),
        }

    def error_table(self) -> pd.DataFrame:
        summary = self.summary()
        lines = [
            {
                "Network": name,
                "Seen nodes": listed(model[SEEN]["nodes"]),
                "Unseen nodes": listed(model[HELD_OUT]["nodes"]) or "-",
                **_error_cells(model, model["left_out"]),
            }
            for name, model in summary["models"].items()
        ]
        if len(lines) > 1:
            lines.append({"Network": "(all)", **_error_cells(summary, sum(self.left_out.values()))})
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


def _error_cells(summary: dict[str, Any], left_out: int) -> dict[str, Any]:
    return {
        "Seen rows": summary[SEEN]["rows"],
        "Seen error": _percent(summary[SEEN]["mean_error"]),
        "Unseen rows": summary[HELD_OUT]["rows"],
        "Unseen error": _percent(summary[HELD_OUT]["mean_error"]),
        "Left out": left_out,
    }


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
