"""Jobs of known length, and how long they take under failures."""

import math

REPLAY = {"phases": [{"tasks": [{"type": "idle", "delay": "run_time", "pattern": "uniform"}]}]}


def job(nodes, run_time, submit=0, **more):
    entry = {"type": "rigid", "submit_time": submit, "num_nodes": nodes}
    return entry | {"application_model": REPLAY, "arguments": {"run_time": run_time}} | more


def segment_time(mtbf, work, cost, restart, downtime):
    """Daly's closed form."""
    return math.exp(restart / mtbf) * (mtbf + downtime) * math.expm1((work + cost) / mtbf)
