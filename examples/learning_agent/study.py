"""Trains an agent with MaskablePPO, and compares it with the baselines on jobs it has not seen.

    python study.py --out results [--jobs LOG] [--nodes N]

It needs the extra [rl] and sb3-contrib. Without a log, it generates 10,000 jobs.
"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from network import RowPolicy
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from elastisim_py import ElastisimError, InputError, read_workload
from elastisim_py.rl import SchedulingEnv

GENERATED = {
    "generator": "batch",
    "jobs": 10_000,
    "nodes": 64,
    "load": 0.9,
    "size": {"distribution": "powers_of_two", "max": 64, "ratio": 0.8},
    "run_time": {"distribution": "lognormal", "median": 900, "sigma": 1.6, "max": 86400},
    "limit_factor": {"distribution": "uniform", "min": 1, "max": 3},
}
EPISODE_JOBS = 256
BASELINES = ["fcfs", "easy", "fcfs:order=shortest_first", "easy:order=shortest_first"]
METRICS = ["mean_bounded_slowdown", "mean_wait_time", "node_utilization"]


def train(make_env, steps, seed):
    envs = VecNormalize(DummyVecEnv([make_env] * 16), norm_obs=False)
    options = {
        "n_steps": 128,
        "batch_size": 512,
        "n_epochs": 4,
        "learning_rate": 3e-3,
        "gamma": 0.999,
    }
    return MaskablePPO(RowPolicy, envs, **options, seed=seed, device="cpu").learn(steps)


def evaluate(env, act, first_jobs):
    """The metrics of each window."""
    rows = []
    for first_job in first_jobs:
        observation, _ = env.reset(options={"first_job": first_job})
        is_over = False
        while not is_over:
            observation, _, is_over, _, info = env.step(act(observation, env.action_masks()))
        rows.append({"first_job": first_job} | {metric: info[metric] for metric in METRICS})
    return pd.DataFrame(rows).set_index("first_job")


def study(arguments):
    jobs = read_workload(arguments.jobs or GENERATED, nodes=arguments.nodes)
    split = len(jobs.jobs) * 6 // 10
    unseen = range(split, len(jobs.jobs) - EPISODE_JOBS + 1, EPISODE_JOBS)
    if not unseen:
        raise InputError(f"{jobs.source}: it has too few jobs to keep {EPISODE_JOBS} for the test")
    make_env = partial(SchedulingEnv, jobs=jobs, episode_jobs=EPISODE_JOBS, scheduler="easy")
    arguments.out.mkdir(parents=True, exist_ok=True)

    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)  # it is slow
    model = train(partial(make_env, job_range=range(split)), arguments.steps, arguments.seed)
    model.save(arguments.out / "agent.zip")
    print(f"Trained for {model.num_timesteps:,} steps in {time.process_time():.0f} CPU seconds.")

    def trained(observation, mask):
        return model.predict(observation, action_masks=mask, deterministic=True)[0]

    def at_random(_, mask):
        return rng.choice(np.flatnonzero(mask[:-1]))

    def first_open(_, mask):
        return mask.argmax()  # which is what the environment's policy does by itself

    rng = np.random.default_rng(arguments.seed)
    tables = {name: evaluate(make_env(scheduler=name), first_open, unseen) for name in BASELINES}
    tables["random agent"] = evaluate(make_env(), at_random, unseen)
    tables["trained agent"] = agent = evaluate(make_env(), trained, unseen)
    pd.concat(tables, names=["policy"]).to_csv(arguments.out / "windows.csv")
    means = pd.DataFrame({name: table.mean() for name, table in tables.items()}).T
    means["agent_wins"] = [sum(agent[METRICS[0]] < table[METRICS[0]]) for table in tables.values()]
    print(
        f"The means of {len(unseen)} unseen windows, and in how many the agent's slowdown is less:"
    )
    print(means.round(2).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--jobs", help="a log, a jobs file or a generator's spec")
    parser.add_argument("--nodes", type=int)
    parser.add_argument("--steps", type=int, default=60_000)
    parser.add_argument("--seed", type=int, default=0)
    try:
        study(parser.parse_args())
    except ElastisimError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
