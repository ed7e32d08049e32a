"""How time and memory grow with the jobs, the nodes, the iterations and the queue.

python benchmarks/scaling.py [STUDY ...]
"""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from measure import ELASTISIM, Cost, finish, print_header, print_row, start

NODE_SPEED = 1e12  # of the machine that --nodes makes
CORES, CORES_OF_JOBS = 32, (1, 2, 4, 8, 16)  # on shared nodes
SERIAL_SHARE = 0.002
STEP = {"type": "cpu", "flops": "work * (serial + (1 - serial) / num_nodes)"}
MODEL = {"phases": [{"iterations": "steps", "tasks": [STEP | {"computation_pattern": "uniform"}]}]}


class Study(NamedTuple):
    """Jobs whose steps take `step` seconds at their preferred size, and arrive at a given load."""

    jobs: int
    nodes: int
    policy: str
    widest: int = 64
    mean_seconds: float = 3600
    load: float = 0.9
    step: float = 1.0
    malleable: bool = False
    period: float = 0
    shared: bool = False  # a job takes some of the cores and memory of each of its nodes

    def draw(self) -> Iterator[dict[str, Any]]:
        rng, time = random.Random(1), 0.0
        sizes = [max(1, self.widest >> shift) for shift in range(6)]
        rate = self.load * self.nodes / (sum(sizes) / len(sizes) * self.mean_seconds)
        if self.shared:
            rate *= CORES / (sum(CORES_OF_JOBS) / len(CORES_OF_JOBS))
        for _ in range(self.jobs):
            time += rng.expovariate(rate)
            size, seconds = rng.choice(sizes), rng.expovariate(1 / self.mean_seconds)
            work = self.step * NODE_SPEED / (SERIAL_SHARE + (1 - SERIAL_SHARE) / size)
            steps = 1 + seconds // self.step
            job = {"type": "rigid", "num_nodes": size}
            if self.malleable:
                job = {"type": "malleable", "num_nodes_pref": size}
                job |= {"num_nodes_min": max(1, size // 2), "num_nodes_max": 2 * size}
            if self.shared:
                cores = rng.choice(CORES_OF_JOBS)
                job["resources"] = {"cores": cores, "memory": f"{cores * rng.choice([1, 2, 4])}GiB"}
                work *= cores
            yield job | {
                "submit_time": time,
                "walltime": (60 + seconds) * rng.uniform(2.5, 4),
                "application_model": "model.json",
                "arguments": {"steps": steps, "work": work, "serial": SERIAL_SHARE},
                "attributes": {"user": f"user{rng.randrange(50)}"},
            }

    def measure(self) -> tuple[Cost, dict[str, Any]]:
        with tempfile.TemporaryDirectory() as scratch:
            work = Path(scratch)
            (work / "model.json").write_text(json.dumps(MODEL))
            (work / "jobs.json").write_text(json.dumps({"jobs": list(self.draw())}))
            options = ["--jobs", "jobs.json", "--nodes", self.nodes, "--scheduler", self.policy]
            if self.shared:
                options += ["--cores-per-node", CORES, "--memory-per-node", "96GiB"]
            if self.period:  # calls on submissions, on ends and periodically, and no others
                options += ["--set", f"scheduling_interval={self.period}"]
                options += ["--set", "schedule_on_reconfiguration=false"]
            cost = finish(start([*ELASTISIM, "run", *options], work))
            metrics = json.loads((work / "results" / "summary.json").read_text())["metrics"]
        if metrics["completed"] != self.jobs:
            raise SystemExit(f"{self}: only {metrics['completed']} jobs completed")
        return cost, metrics


def tenfold(what: str, small: Study, large: Study) -> None:
    """The better of two runs each, since a ratio of single runs swings with the machine's load."""
    runs = [(small.measure()[0], large.measure()[0]) for _ in range(2)]
    before, after = (min(costs, key=attrgetter("cpu_seconds")) for costs in zip(*runs, strict=True))
    ratio = after.cpu_seconds / before.cpu_seconds
    print_row(
        what,
        f"{before.cpu_seconds:.2f} to {after.cpu_seconds:.2f} CPU s: x{ratio:.1f}",
        f"{before.megabytes:.0f} to {after.megabytes:.0f} MB: "
        f"x{after.megabytes / before.megabytes:.1f}",
    )


def single(what: str, study: Study) -> None:
    cost, metrics = study.measure()
    days, resizes = metrics["makespan"] / 86400, metrics["reconfigurations"]
    print_row(
        f"{what} ({days:.1f} days, {resizes:,} resizes)",
        f"{cost.seconds:.2f} s",
        f"{cost.megabytes:.0f} MB",
    )


def jobs() -> None:
    for policy in ("fcfs", "easy", "conservative", "easy:order=multifactor", "malleable_pref"):
        small = Study(3000, 1000, policy, malleable=policy.startswith("malleable"), load=0.85)
        tenfold(f"3,000 to 30,000 jobs, {policy}", small, small._replace(jobs=30_000))


def nodes() -> None:
    small = Study(1000, 10_000, "easy", widest=640)
    tenfold(
        "10,000 to 100,000 nodes, jobs as much wider",
        small,
        small._replace(nodes=10**5, widest=6400),
    )


def shared() -> None:
    for policy in ("fcfs", "easy", "easy:placement=pack", "conservative"):
        small = Study(2000, 50, policy, widest=4, load=0.85, shared=True)
        what = f"shared nodes, {policy}"
        tenfold(f"{what}: 2,000 to 20,000 jobs", small, small._replace(jobs=20_000))
        larger = small._replace(nodes=500)
        tenfold(f"{what}: 50 to 500 nodes, jobs as much wider", small, larger._replace(widest=40))
        many = small._replace(jobs=10_000)
        tenfold(f"{what}: 50 to 500 nodes, 10,000 jobs as wide", many, many._replace(nodes=500))


def iterations() -> None:
    small = Study(3000, 1000, "easy", malleable=True)
    tenfold("ten times the iterations", small, small._replace(step=0.1))


def queue() -> None:
    for policy in ("fcfs", "easy", "conservative", "easy:order=multifactor", "malleable_pref"):
        study = Study(10_000, 1000, policy, load=1e9, malleable=policy.startswith("malleable"))
        single(f"10,000 jobs waiting at once, {policy}", study)


def week() -> None:
    for policy in ("malleable_min", "malleable_pref", "malleable_average"):
        study = Study(20_000, 10_000, policy, 128, 5555, malleable=True, period=60)
        single(f"20,000 malleable jobs on 10,000 nodes, {policy}", study)


def start_up() -> None:
    cost = finish(start([*ELASTISIM, "--help"], Path.cwd()))
    print_row("--help", f"{cost.seconds:.2f} s", f"{cost.megabytes:.0f} MB")
    single("ten jobs", Study(10, 64, "fcfs"))


STUDIES: dict[str, Callable[[], None]] = {
    study.__name__: study for study in (start_up, jobs, nodes, shared, iterations, queue, week)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    names = parser.parse_args().names or list(STUDIES)
    if unknown := set(names) - set(STUDIES):
        parser.error(f"unknown study: {', '.join(sorted(unknown))}")
    print_header("study", "time", "peak memory")
    for name in names:
        STUDIES[name]()
