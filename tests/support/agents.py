"""Simple agents, and inputs for them."""

import random
import zlib

import numpy as np

from support.inputs import known


def crowd(seed, count=60):
    """Rigid jobs that keep a queue on 8 nodes."""
    rng = random.Random(seed)
    jobs = []
    for number in range(count):
        seconds = rng.randint(1, 200)
        more = {"walltime": seconds + rng.randint(1, 100), "attributes": {"user": rng.choice("ab")}}
        jobs.append(known(rng.randint(1, 8), seconds, 30 * number + rng.randint(0, 29), **more))
    return jobs


def first_open(observation, mask):
    return int(mask.argmax())


def erratic(observation, mask):
    """Any open action. The least change in the observation gives another."""
    choices = np.flatnonzero(mask)
    return choices[zlib.crc32(observation.tobytes()) % len(choices)]


def play(env, act, observation):
    """To the episode's end. Returns each step's observation and reward, and the last `info`."""
    steps, is_over = [], False
    while not is_over:
        observation, reward, is_over, _, info = env.step(act(observation, env.action_masks()))
        steps.append((observation.tobytes(), reward))
    return steps, info
