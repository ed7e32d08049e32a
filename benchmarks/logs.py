"""How importing and replaying a log grow with its length.

python benchmarks/logs.py [--jobs 100000 1000000] [--format swf|sacct]
"""

from __future__ import annotations

import argparse
import random
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from measure import ELASTISIM, finish, print_header, print_row, start

NODES = 256
SIZES = (1, 1, 1, 2, 2, 4, 8, 16, 32)
MEAN_RUN_TIME = 3600
LOAD = 0.85


def draw(count: int) -> Iterator[tuple[int, int, int, int, int, int]]:
    """Number, submit time, run time, limit, nodes and user."""
    rng, time = random.Random(1), 0.0
    rate = LOAD * NODES / (sum(SIZES) / len(SIZES) * MEAN_RUN_TIME)
    for number in range(1, count + 1):
        time += rng.expovariate(rate)
        run_time = 1 + int(rng.expovariate(1 / MEAN_RUN_TIME))
        limit = 900 * (1 + int(run_time * rng.uniform(1, 3)) // 900)
        yield number, int(time), run_time, limit, rng.choice(SIZES), rng.randrange(500)


def swf(count: int) -> Iterator[str]:
    yield f"; MaxProcs: {NODES}\n"
    for number, submit, run_time, limit, size, user in draw(count):
        times = f"{number} {submit} {number % 977} {run_time}"
        yield f"{times} {size} -1 -1 {size} {limit} -1 1 {user} {user % 40} -1 1 -1 -1 -1\n"


def sacct(count: int) -> Iterator[str]:
    def date(time: int) -> str:
        return f"{datetime.fromtimestamp(1.6e9 + time, UTC):%Y-%m-%dT%H:%M:%S}"

    yield "JobID|JobName|User|Account|Partition|State|Submit|Start|End|TimelimitRaw|AllocTRES\n"
    for number, submit, run_time, limit, size, user in draw(count):
        begin = submit + number % 977
        who = f"{number}|case{number % 9973}|user{user}|project{user % 40}|batch|COMPLETED"
        times = f"{date(submit)}|{date(begin)}|{date(begin + run_time)}|{limit // 60}"
        yield f"{who}|{times}|billing={64 * size},cpu={64 * size},node={size}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--format", choices=["swf", "sacct"], default="swf")
    arguments = parser.parse_args()
    on_machine = ["--nodes", NODES, "--scheduler", "easy"]
    commands = {
        "import": ["import", "log", *on_machine, "--out", "project"],
        "run the project": ["run", "project/configuration.yaml", "--out", "results"],
        "run the log": ["run", "--jobs", "log", *on_machine, "--out", "results"],
    }
    print_header(
        "jobs", "command", "seconds", "CPU seconds", "MB", "times the first", "in CPU time"
    )
    first = {}
    for count in arguments.jobs:
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "log").open("w") as log:
                log.writelines({"swf": swf, "sacct": sacct}[arguments.format](count))
            for name, words in commands.items():
                cost = finish(start([*ELASTISIM, *words], Path(folder)))
                base = first.setdefault(name, cost)
                ratios = cost.seconds / base.seconds, cost.cpu_seconds / base.cpu_seconds
                print_row(
                    f"{count:,}", name, *(f"{n:,.0f}" for n in cost), *(f"{r:.1f}" for r in ratios)
                )


if __name__ == "__main__":
    main()
