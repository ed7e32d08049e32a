"""A sweep on two cores against one: the example `malleable_share`, from the command to its report.

    python benchmarks/sweep.py [SPEC]

Each sweep is confined to its cores, so that the one on a single core gets no help from the other.
"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

from measure import ELASTISIM, Cost, finish, print_header, print_row, start

EXAMPLE = Path(__file__).parent.parent / "examples" / "malleable_share" / "sweep.yaml"
TARGET = 1.7


def time_sweep(spec: Path, out: Path, cores: list[int]) -> Cost:
    os.sched_setaffinity(0, cores)
    return finish(start([*ELASTISIM, "sweep", spec, "--out", out], out.parent))


def main() -> int:
    spec = Path(sys.argv[1] if sys.argv[1:] else EXAMPLE).absolute()
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("this needs two cores")
    with tempfile.TemporaryDirectory() as scratch:
        one, two = Path(scratch, "one"), Path(scratch, "two")
        costs = {
            "one core": time_sweep(spec, one, cores[:1]),
            "two cores": time_sweep(spec, two, cores),
            "again, with all runs done": time_sweep(spec, two, cores),
        }
        if (one / "table.csv").read_bytes() != (two / "table.csv").read_bytes():
            sys.exit("the two sweeps gave different tables")
    print_header("sweep", "seconds", "CPU seconds")
    for name, cost in costs.items():
        print_row(name, f"{cost.seconds:.1f}", f"{cost.cpu_seconds:.1f}")
    speed_up = costs["one core"].seconds / costs["two cores"].seconds
    print(f"\nTwo cores are {speed_up:.2f} times as fast as one; the target is {TARGET}.")
    return int(speed_up < TARGET)


if __name__ == "__main__":
    sys.exit(main())
