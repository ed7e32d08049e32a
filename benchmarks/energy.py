"""What counting energy adds to the time of a run under `easy`, as whole processes.

python benchmarks/energy.py [--repeats N] [CASE ...]
"""

from __future__ import annotations

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from measure import finish, print_header, print_row, start
from releases import ROOT, elastisim_in
from replays import options_for

POWER = {"idle": 100, "busy": 300, "cores_per_node": 1, "carbon": 400}
CASES = ("kth", "100k", "applications")


def applications(folder: Path) -> list[object]:
    """5,000 jobs that compute and exchange in turn, of which about 60 run at a time."""
    rng = random.Random(1)
    tasks = [
        {"type": "cpu", "flops": "flops", "computation_pattern": "uniform"},
        {"type": "cpu", "bytes": "1e9 * num_nodes", "communication_pattern": "ring"},
    ]
    model = {"phases": [{"iterations": 2000, "tasks": tasks}]}
    (folder / "model.json").write_text(json.dumps(model))
    jobs = [
        {"type": "rigid", "submit_time": 35 * number, "num_nodes": rng.randint(2, 6)}
        | {"walltime": 4000, "application_model": "model.json"}
        | {"arguments": {"flops": rng.uniform(0.5e12, 1.5e12)}}
        for number in range(5000)
    ]
    (folder / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    return ["--jobs", "jobs.json", "--nodes", 256]


def compare(case: str, folder: Path, repeats: int) -> None:
    options = applications(folder) if case == "applications" else options_for(case, folder)
    plain = [*elastisim_in(ROOT), "run", *options, "--scheduler", "easy", "--out", "results"]
    seconds: list[list[float]] = [[], []]
    timers = set()
    # In turns, since a machine's speed can swing from minute to minute.
    for _ in range(repeats):
        for costs, more in zip(seconds, ([], ["--set", f"power={json.dumps(POWER)}"]), strict=True):
            costs.append(finish(start([*plain, *more], folder)).cpu_seconds)
            summary = json.loads((folder / "results" / "summary.json").read_text())
            timers.add(summary["shortcuts"]["timers"])
    if len(timers) > 1:
        sys.exit(f"{case}: counting energy has changed the number of timers")
    without, with_energy = map(min, seconds)
    print_row(case, f"{without:.2f}", f"{with_energy:.2f}", f"{with_energy / without - 1:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--repeats", type=int, default=5, help="the best counts (default: 5)")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown case: {', '.join(sorted(unknown))}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    print_header("case", "CPU seconds without", "with energy", "added")
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases or CASES:
            compare(case, Path(scratch), arguments.repeats)


if __name__ == "__main__":
    main()
