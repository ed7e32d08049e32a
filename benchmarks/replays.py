"""Replays of logs under `easy`, as whole processes, beside an earlier release.

python benchmarks/replays.py [--release COMMIT] [--repeats N] [CASE ...]

The case `cirrus` instead sets a replay on shared nodes beside one by core, and `reasons` sets
one that keeps the reasons for waits beside one that does not.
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
CIRRUS = ROOT.parent / "shared/data/slurm/sacct/cirrus-2024q1.csv.gz"
CIRRUS_NODES, CIRRUS_CORES = 368, 36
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


def compare(
    case: str, commands: dict[str, list[object]], folder: Path, repeats: int, *, are_alike: bool
) -> None:
    """Prints the best run of each command, against the first. Those alike must start jobs alike."""
    costs: dict[str, list[Cost]] = {version: [] for version in commands}
    expected = None
    # In turns, since a machine's speed can swing from minute to minute.
    for _ in range(repeats):
        for version, command in commands.items():
            cost, starts = replay(command, folder)
            costs[version].append(cost)
            expected = expected or starts
            if are_alike and starts != expected:
                sys.exit(f"{case}: the start times of {version} differ from the release's")
    best = {name: min(runs, key=lambda run: run.cpu_seconds) for name, runs in costs.items()}
    first = next(iter(best.values()))
    for version, cost in best.items():
        ratio = first.cpu_seconds / cost.cpu_seconds
        print_row(case, version, f"{cost.cpu_seconds:.2f}", f"{cost.megabytes:.0f}", f"{ratio:.2f}")


def units_of_cirrus() -> dict[str, list[object]]:
    if not CIRRUS.is_file():
        sys.exit(f"{CIRRUS} is missing; it is from EPCCed/mira-cirrus-elastisim")
    run = [*elastisim_in(ROOT), "run", "--jobs", CIRRUS, "--cores-per-node", CIRRUS_CORES]
    return {
        "by core": [*run, "--unit", "core", "--nodes", CIRRUS_NODES * CIRRUS_CORES],
        "on shared nodes": [*run, "--unit", "shared", "--nodes", CIRRUS_NODES],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help="kth, cirrus, reasons, 100k or million"
    )
    parser.add_argument("--release", default=FIRST_RELEASE, metavar="COMMIT")
    parser.add_argument("--repeats", type=int, default=3, help="of a real log (default: 3)")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - {"kth", "cirrus", "reasons", *MADE_UP}:
        parser.error(f"unknown case: {', '.join(sorted(unknown))}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    print_header("case", "version", "CPU seconds", "MB", "times as fast")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        versions = {
            arguments.release: elastisim_in(unpack(arguments.release, folder / "release")),
            "this one": elastisim_in(ROOT),
            "this one, not compiled": ["env", "ELASTISIM_PURE_PYTHON=1", *elastisim_in(ROOT)],
        }
        for case in arguments.cases or ["kth", "cirrus", "million"]:
            repeats = 1 if case in MADE_UP else arguments.repeats
            if case == "cirrus":
                compare(case, units_of_cirrus(), folder, repeats, are_alike=False)
            elif case == "reasons":
                run = [*elastisim_in(ROOT), "run", *options_for("kth", folder)]
                commands = {"without": run, "with": [*run, "--set", "log_wait_reasons=true"]}
                compare(case, commands, folder, repeats, are_alike=True)
            else:
                options = options_for(case, folder)
                commands = {name: [*command, "run", *options] for name, command in versions.items()}
                compare(case, commands, folder, repeats, are_alike=True)


if __name__ == "__main__":
    main()
