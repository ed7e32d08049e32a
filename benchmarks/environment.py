"""Steps, resets and copies of the Gymnasium environment, in CPU time.

python benchmarks/environment.py [LOG --nodes N]
"""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

import numpy as np
from measure import print_header, print_row

from elastisim_py import Workload, compiled, read_workload, simulate
from elastisim_py.rl import SchedulingEnv
from elastisim_py.scheduling.policies import Policy

GENERATED = Path(__file__).parent.parent / "workloads" / "generated.yaml"
RIGID = {"types": {}}
EPISODES = 10
CASES = {
    "the oldest job, 32 slots": ({}, False),
    "the oldest job, 128 slots": ({"queue_slots": 128}, False),
    "any open action, 128 slots": ({"queue_slots": 128}, True),
    "the oldest job, 128 slots, EASY": ({"queue_slots": 128, "scheduler": "easy"}, False),
    "any open action, 30% malleable, 8 resize slots": (
        {"scheduler": "easy", "resize_slots": 8, "workload": {"malleable": 0.3}},
        True,
    ),
}


def measure_steps(jobs: Workload, options: dict, at_random: bool) -> tuple[str, ...]:
    env = SchedulingEnv(jobs=jobs, episode_jobs=1024, **options)
    rng = np.random.default_rng(0)
    steps, stepping, resetting = 0, 0.0, 0.0
    for seed in range(EPISODES):
        began = time.process_time()
        env.reset(seed=seed)
        reset, is_over = time.process_time(), False
        while not is_over:
            choices = env.action_masks().nonzero()[0]
            is_over = env.step(choices[int(rng.random() * len(choices)) if at_random else 0])[2]
            steps += 1
        resetting += reset - began
        stepping += time.process_time() - reset
    count = 1024 * EPISODES
    rates = (f"{number / stepping:,.0f}" for number in (steps, count))
    return *rates, f"{1000 * resetting / EPISODES:.2f}"


def measure_look_ahead(count: int) -> str:
    """Each of the last 50 submissions tries EASY on the jobs that are there."""
    policy, seconds = Policy(), []

    def schedule(jobs, nodes, system):
        cluster = system["cluster"]
        if len(jobs) > count - 50 + len(seconds):
            began = sum(os.times()[:4])
            cluster.look_ahead(policy, arrivals=False)
            seconds.append(sum(os.times()[:4]) - began)
        policy(jobs, nodes, system)

    parameters = RIGID | {"jobs": count, "load": 0.5}
    simulate(jobs=GENERATED, workload={"parameters": parameters}, scheduler=schedule)
    return f"{1000 * np.mean(seconds):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("log", nargs="?", help="by default, 10,000 generated jobs")
    parser.add_argument("--nodes", type=int)
    arguments = parser.parse_args()
    options = {} if arguments.log else {"parameters": RIGID | {"jobs": 10_000}}
    jobs = read_workload(arguments.log or GENERATED, nodes=arguments.nodes, **options)
    print("compiled" if compiled.is_in_use() else "not compiled")
    print_header("agent", "steps a second", "jobs a second", "ms for a reset")
    for name, case in CASES.items():
        print_row(name, *measure_steps(jobs, *case))
    print_header("jobs so far", "ms for a look-ahead")
    for count in 300, 30_000:
        print_row(f"{count:,}", measure_look_ahead(count))


if __name__ == "__main__":
    main()
