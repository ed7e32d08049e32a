"""How the cost of a task graph grows with its vertices: ten times as many, at most 12-fold.

    python benchmarks/graphs.py [--vertices 10000] [--only tree]

Each time is that of a whole `elastisim run`, reading the graph included. The net ratio first takes
off the time of a run with one vertex, which would flatter it.
"""

from __future__ import annotations

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from measure import ELASTISIM, finish, print_header, print_row, start

NODES = 32
LAYER = 100
MOST_GROWTH = 12


def tree(size: int, rng: random.Random) -> list[dict[str, object]]:
    sizes = {"aggregate": 1e-4, "descriptor": 1000, "result": 1000}
    return [
        {"id": n, "parent": rng.randrange(n) if n else None, "init": rng.expovariate(1e3), **sizes}
        for n in range(size)
    ]


def dag(size: int, rng: random.Random, parents) -> list[dict[str, object]]:
    return [
        {"id": n, "work": rng.expovariate(1e3), "parents": dict.fromkeys(parents(n), 1000)}
        for n in range(size)
    ]


def chain(size: int, rng: random.Random) -> list[dict[str, object]]:
    return dag(size, rng, lambda n: [n - 1] if n else [])


def layers(size: int, rng: random.Random) -> list[dict[str, object]]:
    def parents(n: int) -> list[int]:
        first = n - n % LAYER
        return rng.sample(range(first - LAYER, first), 2) if first else []

    return dag(size, rng, parents)


def fork(size: int, rng: random.Random) -> list[dict[str, object]]:
    """One vertex feeds all others, and the last joins them."""
    return dag(size, rng, lambda n: range(1, n) if n == size - 1 else [0] if n else [])


SHAPES = {shape.__name__: shape for shape in (chain, tree, layers, fork)}
PLACEMENTS = ("static", "central", "work_stealing")


def cpu_seconds(folder: Path, shape: str, placement: str, size: int) -> float:
    graph = {"vertices": SHAPES[shape](size, random.Random(1))}
    task = {"type": "graph", "graph": graph, "placement": placement}
    job = {"type": "rigid", "submit_time": 0, "num_nodes": NODES}
    job["application_model"] = {"phases": [{"tasks": [task]}]}
    (folder / "jobs.json").write_text(json.dumps({"jobs": [job]}))
    command = [*ELASTISIM, "run", "--jobs", "jobs.json", "--nodes", NODES]
    return finish(start(command, folder)).cpu_seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vertices", type=int, default=10_000, help="of the smaller graph")
    parser.add_argument("--only", choices=SHAPES)
    arguments = parser.parse_args()
    sizes = arguments.vertices, 10 * arguments.vertices
    print_header("graph", "placement", *(f"{n:,} (CPU s)" for n in sizes), "ratio", "net ratio")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        empty = min(cpu_seconds(Path(folder), "chain", "static", 1) for _ in range(3))
        for shape in [arguments.only] if arguments.only else SHAPES:
            for placement in PLACEMENTS:
                small, large = (cpu_seconds(Path(folder), shape, placement, n) for n in sizes)
                ratios = large / small, (large - empty) / (small - empty)
                print_row(shape, placement, *(f"{value:.1f}" for value in (small, large, *ratios)))
                worst = max(worst, ratios[0])
    print(f"\nThe greatest ratio is {worst:.1f}; the limit is {MOST_GROWTH}.")
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
