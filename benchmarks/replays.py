"""Replays of logs under `easy`, as whole processes, beside an earlier release.

python benchmarks/replays.py [--release COMMIT] [CASE ...]
"""

from __future__ import annotations

import argparse
import csv
import sys
import tempfile
from pathlib import Path

import logs
from measure import Cost, finish, print_header, print_row, start
from releases import FIRST_RELEASE, ROOT, elastisim_in, unpack

KTH = ROOT.parent / "shared/data/swf/KTH-SP2-1996-2.1-cln.swf.gz"
MADE_UP = {"100k": 100_000, "million": 1_000_000}


def options_for(case: str, folder: Path) -> list[object]:
    if case == "kth":
        if not KTH.is_file():
            sys.exit(f"{KTH} is missing; it is from the Parallel Workloads Archive")
        return ["--jobs", KTH]
    with (folder / "log").open("w") as log:
        log.writelines(logs.sacct(MADE_UP[case]))
    return ["--jobs", "log", "--nodes", logs.NODES]


def replay(command: list[object], folder: Path) -> tuple[Cost, list[str]]:
    """Its cost, and the start times."""
    cost = finish(start([*command, "--scheduler", "easy", "--out", "results"], folder))
    with (folder / "results" / "job_statistics.csv").open(newline="") as table:
        return cost, [row["Start Time"] for row in csv.DictReader(table)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="kth, 100k or million")
    parser.add_argument("--release", default=FIRST_RELEASE, metavar="COMMIT")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - {"kth", *MADE_UP}:
        parser.error(f"unknown case: {', '.join(sorted(unknown))}")
    print_header("case", "version", "CPU seconds", "MB", "times as fast")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        versions = {
            arguments.release: elastisim_in(unpack(arguments.release, folder / "release")),
            "this one": elastisim_in(ROOT),
            "this one, not compiled": ["env", "ELASTISIM_PURE_PYTHON=1", *elastisim_in(ROOT)],
        }
        for case in arguments.cases or ["kth", "million"]:
            options = options_for(case, folder)
            costs: dict[str, list[Cost]] = {version: [] for version in versions}
            expected = None
            # In turns, since a machine's speed can swing from minute to minute.
            for _ in range(3 if case == "kth" else 1):
                for version, command in versions.items():
                    cost, starts = replay([*command, "run", *options], folder)
                    costs[version].append(cost)
                    expected = expected or starts
                    if starts != expected:
                        sys.exit(f"{case}: the start times of {version} differ from the release's")
            best = {
                name: min(runs, key=lambda run: run.cpu_seconds) for name, runs in costs.items()
            }
            for version, cost in best.items():
                ratio = best[arguments.release].cpu_seconds / cost.cpu_seconds
                figures = f"{cost.cpu_seconds:.2f}", f"{cost.megabytes:.0f}", f"{ratio:.1f}"
                print_row(case, version, *figures)


if __name__ == "__main__":
    main()
