"""How the cost of traffic on a fat tree grows with a job's size and with its steps.

python benchmarks/shared_links.py
"""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

from measure import ELASTISIM, Cost, finish, print_header, print_row, start

PLATFORM = """<platform version="4.1"><zone id="site" routing="Full">
<cluster id="room" prefix="n" suffix="" radical="0-{last}" speed="1Tf" bw="100Gbps" lat="2us"
  topology="FAT_TREE" topo_parameters="2;{per_switch},{switches};1,4;1,1"/></zone></platform>"""
# What is measured; the nodes of a switch, and the switches; the jobs' sizes, pattern and steps.
CASES = [
    ("ten all-to-alls on 1,000 nodes", 16, 64, [1000], "all_to_all", 10),
    ("the same in each of two jobs of 500 nodes", 16, 64, [500] * 2, "all_to_all", 10),
    ("a ring on 10,000 nodes", 100, 100, [10_000], "ring", 1),
    ("16 jobs on switches of their own, 100,000 steps", 16, 64, [64] * 16, "all_to_all", 10**5),
    ("the same, 1,000,000 steps", 16, 64, [64] * 16, "all_to_all", 10**6),
]


def measure(per_switch: int, switches: int, sizes: list[int], pattern: str, steps: int) -> Cost:
    tasks = [
        {"type": "cpu", "flops": 1e12, "computation_pattern": "uniform"},
        {"type": "cpu", "bytes": "1e9 * num_nodes", "communication_pattern": pattern},
    ]
    model = {"phases": [{"iterations": steps, "tasks": tasks}]}
    jobs = [
        {"type": "rigid", "submit_time": 0, "num_nodes": size, "application_model": model}
        for size in sizes
    ]
    last = per_switch * switches - 1
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        (work / "jobs.json").write_text(json.dumps({"jobs": jobs}))
        platform = PLATFORM.format(last=last, per_switch=per_switch, switches=switches)
        (work / "platform.xml").write_text(platform)
        inputs = ["--jobs", "jobs.json", "--platform", "platform.xml"]
        return finish(start([*ELASTISIM, "run", *inputs, "--scheduler", "fcfs"], work))


def main() -> None:
    print_header("case", "CPU seconds", "peak MB")
    for name, *case in CASES:
        cost = measure(*case)
        print_row(name, f"{cost.cpu_seconds:.2f}", f"{cost.megabytes:.0f}")


if __name__ == "__main__":
    main()
