"""Calibrates each network on some node counts, and simulates all that were measured."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from elastisim_py.features.training.analysis.errors import ASSUMED_SAMPLES, Validation
from elastisim_py.features.training.analysis.page import validation_page
from elastisim_py.features.training.calibration.fit import fit_parameters
from elastisim_py.features.training.calibration.replay import (
    CONFIGURATION,
    NETWORKS_FILE,
    PROJECT_FILES,
    UNEQUAL_CONFIGURATION,
    project_of,
    run_times,
    unequal_run_times,
)
from elastisim_py.features.training.formats.layouts import Defaults, batches_of
from elastisim_py.features.training.formats.measurements import read_measurements
from elastisim_py.features.training.model import Network, Parameters
from elastisim_py.formats.frames import write_csv
from elastisim_py.formats.staged_file import replacing
from elastisim_py.model.errors import InputError, listed

TABLE_FILE, UNEQUAL_FILE, PAGE_FILE = "times.csv", "unequal_times.csv", "report.html"


def validate(
    path: Path, out: Path, fit_nodes: Collection[int] | None, defaults: Defaults
) -> Validation:
    """Writes the project that was simulated, the table of times and the page into `out`."""
    measured = read_measurements(path, defaults)
    _check_folder(out, measured.files)
    parts, unequal_parts, networks, notes = [], [], {}, list(measured.notes)
    for name, rows in measured.networks.items():
        samples = rows["samples"].fillna(ASSUMED_SAMPLES)
        rows = rows.assign(network=name, batches=batches_of(samples, rows["batch_size"]))
        usable = _split(rows.dropna(subset="gpus_per_node"), fit_nodes, f"{path}: {name}")
        seen = usable[usable["seen"]]
        networks[name] = _calibrate(seen)
        unequal_parts.append(rows[rows["gpus_per_node"].isna()])
        notes += [f"{name}: {caveat}" for caveat in _caveats(seen, usable[~usable["seen"]])]
        parts.append(usable)
    rows = pd.concat(parts, ignore_index=True)
    if absent := sorted({*(fit_nodes or ())} - {*rows["nodes"]}):
        notes.append(f"--fit-nodes: nothing was measured on {listed(absent)} nodes")

    configurations = rows[CONFIGURATION].drop_duplicates()
    project = project_of(configurations, networks)
    simulated = configurations.assign(simulated_epoch_time=run_times(project))
    unequal = _simulate_unequal(pd.concat(unequal_parts, ignore_index=True), networks)
    validation = Validation.of(rows.merge(simulated, on=CONFIGURATION), unequal, networks, notes)
    _write(project, validation, path, out)
    return validation


def _simulate_unequal(rows: pd.DataFrame, networks: dict[str, Network]) -> pd.DataFrame:
    configurations = rows[UNEQUAL_CONFIGURATION].drop_duplicates()
    times = unequal_run_times(configurations, networks)
    return rows.merge(configurations.assign(simulated_epoch_time=times), on=UNEQUAL_CONFIGURATION)


def _split(rows: pd.DataFrame, fit_nodes: Collection[int] | None, place: str) -> pd.DataFrame:
    if rows.empty:
        raise InputError(f"{place}: in every row, the nodes have unequal numbers of GPUs")
    rows = rows.astype({"nodes": int, "gpus_per_node": int})
    counts = sorted(set(rows["nodes"]))
    seen = rows["nodes"].isin(fit_nodes or _usual_fit_nodes(counts))
    if not seen.any():
        raise InputError(f"{place}: --fit-nodes names none of its node counts, {listed(counts)}")
    return rows.assign(seen=seen)


def _usual_fit_nodes(counts: list[int]) -> list[int]:
    """The powers of two, if that leaves enough to fit on and some to try; else all but one."""
    powers = [count for count in counts if count.bit_count() == 1]
    if 3 <= len(powers) < len(counts):
        return powers
    return counts if len(counts) < 3 else [*counts[:-2], counts[-1]]


def _calibrate(seen: pd.DataFrame) -> Network:
    largest = seen.loc[seen["batch_size"] == seen["batch_size"].max()].iloc[0]
    return Network(fit_parameters(seen), float(largest["batch_size"]), float(largest["batches"]))


def _caveats(seen: pd.DataFrame, unseen: pd.DataFrame) -> Iterator[str]:
    if unseen.empty:
        yield "every row was fitted, so nothing tests the calibration"
    several = np.unique(seen["nodes"][seen["nodes"] > 1])
    if not len(several):
        yield "no fitted row has several nodes, so the cost of the network is a guess"
    elif len(several) == 1:
        yield "only one count of several nodes was fitted, so how the cost grows is a guess"
    if (seen["nodes"] > 1).all():
        yield "no fitted row has one node, so times on one node are a guess"
    if len(seen) < len(Parameters._fields):
        yield f"there are fewer fitted rows ({len(seen)}) than parameters"


def _check_folder(out: Path, inputs: list[Path]) -> None:
    """An earlier validation may be replaced, but not the measurements or the user's own project."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: it is a file, but --out names a folder")
    is_ours = (out / NETWORKS_FILE).exists() and (out / TABLE_FILE).exists()
    for target in (out / name for name in (*PROJECT_FILES, TABLE_FILE, UNEQUAL_FILE, PAGE_FILE)):
        if target.exists() and (not is_ours or any(map(target.samefile, inputs))):
            raise InputError(f"{target}: it would be overwritten; choose another --out")


def _write(project: dict[str, str], validation: Validation, source: Path, out: Path) -> None:
    page = validation_page(validation, str(source))
    for name, text in project.items():
        with replacing(out / name) as staged:
            staged.write_text(text, encoding="utf-8")
    write_csv(validation.times, out / TABLE_FILE)
    write_csv(validation.unequal, out / UNEQUAL_FILE)
    page.write(out / PAGE_FILE)
