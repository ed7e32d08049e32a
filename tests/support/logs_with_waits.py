"""Logs whose waits are known, and correlated as a queue's are."""

import numpy as np


def queue_waits(seed, jobs, load=0.7):
    """Submissions and waits of an M/M/1 queue with an arrival each 100 s."""
    rng = np.random.default_rng(seed)
    gaps, services = rng.exponential(100, jobs), rng.exponential(100 * load, jobs)
    waits = [0.0]
    for service, gap in zip(services[:-1], gaps[1:], strict=True):
        waits.append(max(0.0, waits[-1] + service - gap))
    return gaps.cumsum(), np.array(waits)


def write_swf(path, submits, waits, cores=1, limits=600, groups=-1, users=1, header=""):
    columns = np.broadcast_arrays(submits, waits, cores, limits, users, groups)
    lines = [
        f"{job} {submit} {wait} 60 {size} -1 -1 {size} {limit} -1 1 {user} {group} -1 1 -1 -1 -1\n"
        for job, (submit, wait, size, limit, user, group) in enumerate(
            zip(*columns, strict=True), 1
        )
    ]
    path.write_text(f"; Version: 2.2\n; MaxProcs: 64\n{header}" + "".join(lines))
    return path
