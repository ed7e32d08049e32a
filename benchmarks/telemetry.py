"""The time and memory that `elastisim analyze gpu` takes for a large table of telemetry.

python benchmarks/telemetry.py [--rows 20000000] [CASE...]

Each case is made up in a temporary folder (up to 1.5 GB) and analyzed by a process of its own. A
case fails if it needs 2 GB, loses a row, or misses the waste that was put in.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from measure import ELASTISIM, finish, print_header, print_row, start
from pyarrow import csv, parquet

LIMIT_MB = 2e9 / 2**20
INTERVAL = 10
FIRST_TIME = 1_720_000_000
BATCH = 1_000_000
MACHINE = 1536
STRIDE = 982_451_653  # a prime: its multiples visit all rows, far apart


class Case(NamedTuple):
    """`jobs` is for 20 million rows. With `has_log`, a log tells the jobs, and times are dates."""

    suffix: str
    jobs: int
    nodes: int
    gpus: int
    has_log: bool = False


CASES = {
    "many-jobs-csv": Case("csv", 100_000, 2, 4),
    "many-jobs-parquet": Case("parquet", 100_000, 2, 4),
    "joined-to-log-csv": Case("csv", 100_000, 2, 4, has_log=True),
    "one-job-csv": Case("csv", 1, 16, 4),
    "one-job-parquet": Case("parquet", 1, 16, 4),
    "one-gpu-parquet": Case("parquet", 1, 1, 1),
}


def place_of(job: np.ndarray, case: Case, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Each job's first node and start."""
    wave, slot = np.divmod(job, MACHINE // case.nodes)
    return slot * case.nodes, FIRST_TIME + wave * length * INTERVAL


def batches(case: Case, length: int, waste: list[float]) -> Iterator[pa.Table]:
    """All rows, in a scattered order. Each batch adds its wasted GPU hours to `waste`."""
    shape = case.jobs, case.nodes, case.gpus, length
    rows, rng = int(np.prod(shape)), np.random.default_rng(0)
    names = pa.array([f"nid{node:04}" for node in range(MACHINE)])
    for first in range(0, rows, BATCH):
        places = np.arange(first, min(first + BATCH, rows)) * STRIDE % rows
        job, node, gpu, step = np.unravel_index(places, shape)
        first_node, began = place_of(job, case, length)
        times, use = began + step * INTERVAL, rng.integers(0, 101 - job % 90)
        waste.append((1 - use / 100).sum() * INTERVAL / 3600)
        columns = {
            "timestamp": times.astype("datetime64[s]") if case.has_log else times,
            **({} if case.has_log else {"job_id": job}),
            "node": names.take(first_node + node),
            "gpu_id": gpu,
            "gpu_utilization": use,
            "fb_used": (used := rng.integers(0, 40960, len(job))),
            "fb_free": 40960 - used,
            "power_usage": rng.uniform(50, 400, len(job)).round(1),
            "sm_active": rng.random(len(job)).round(3),
        }
        yield pa.table(columns)


def write_table(path: Path, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    if path.suffix == ".csv":
        options = csv.WriteOptions(quoting_style="none")
        writer = csv.CSVWriter(path, first.schema, write_options=options)
    else:
        writer = parquet.ParquetWriter(path, first.schema)
    with writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def write_log(path: Path, case: Case, length: int) -> None:
    nodes, began = place_of(np.arange(case.jobs), case, length)
    times = {"Submit": began, "Start": began, "End": began + length * INTERVAL}
    log = pd.DataFrame({name: seconds.astype("datetime64[s]") for name, seconds in times.items()})
    log["NodeList"] = [f"nid[{node:04}-{node + case.nodes - 1:04}]" for node in nodes]
    log["AllocTRES"] = f"gres/gpu={case.nodes * case.gpus},node={case.nodes}"
    log.assign(State="COMPLETED").to_csv(path, sep="|", index_label="JobID")


def measure(name: str, rows: int, folder: Path) -> bool:
    case = CASES[name]._replace(jobs=max(1, CASES[name].jobs * rows // 20_000_000))
    series = case.jobs * case.nodes * case.gpus
    length, path, waste = -(-rows // series), folder / f"samples.{case.suffix}", []
    write_table(path, batches(case, length, waste))
    command = [*ELASTISIM, "analyze", "gpu", path, "--json", "--out", "out"]
    if case.has_log:
        write_log(folder / "sacct.txt", case, length)
        command += ["--log", "sacct.txt"]
    cost = finish(start(command, folder))
    jobs = pd.read_parquet(folder / "out/jobs.parquet")
    is_right = (len(jobs), jobs["samples"].sum()) == (case.jobs, series * length)
    is_right &= np.isclose(jobs["wasted_gpu_hours"].sum(), sum(waste), rtol=1e-9)
    verdict = "WRONG" if not is_right else "ok" if cost.megabytes < LIMIT_MB else "TOO LARGE"
    figures = series * length, case.jobs, path.stat().st_size / 2**20, *cost[1:]
    print_row(name, *(f"{figure:,.0f}" for figure in figures), verdict)
    return verdict == "ok"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", metavar="CASE", nargs="*", help=", ".join(CASES))
    parser.add_argument("--rows", type=int, default=20_000_000)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    print_header("case", "rows", "jobs", "file (MiB)", "CPU time (s)", "memory (MiB)", "result")
    passed = []
    for name in arguments.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            passed.append(measure(name, arguments.rows, Path(folder)))
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
