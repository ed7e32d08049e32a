"""Should a training job that loses a node wait for another, or go on with those that it has left?

    python study.py --trace fault_trace.json --out DIR

Without InfiniteHBD's trace, random failures stand in for it.
"""

import argparse
import random
import sys
from pathlib import Path

import pandas as pd

from elastisim_py import ElastisimError, sweep

HERE = Path(__file__).parent
NODES, GPUS_PER_NODE = 400, 4
# Rounded from InfiniteHBD's trace (Shou et al., SIGCOMM 2025).
MTBF = "234d"
STAND_IN = {"mtbf": MTBF, "shape": 0.62, "repair": "5.5d"}
MALLEABLE = {"workload.malleable": 1, "workload.min_factor": 0.75, "workload.max_factor": 1}
METHOD = """
Generated training jobs of 16 to 128 nodes run for 2 to 20 days on 400 nodes. They checkpoint at
Daly's interval; a checkpoint takes 5 minutes, and a restart 10. A malleable job can run on three
quarters of its nodes or more. Each seed draws other jobs.
"""
FIGURES = {
    "mean_turnaround_time": ("Turnaround (h)", 1 / 3600),
    "mean_wait_time": ("Wait (h)", 1 / 3600),
    "mean_interrupted_time": ("Interrupted (h)", 1 / 3600),
    "failures": ("Failures", 1),
    "lost_work": ("Lost (node-days)", 1 / 86400),
    "goodput": ("Goodput (%)", 100),
}


def write_log(folder):
    """The sizes and lengths that the generator of training jobs draws from."""
    rng, rows, time = random.Random(1), [], 0.0
    for nodes in rng.choices([16, 32, 64, 128], [4, 3, 2, 1], k=2000):
        time += rng.expovariate(1 / 86400)
        rows.append((round(time), round(2 * 86400 * 10 ** rng.random()), nodes * GPUS_PER_NODE))
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "generated-jobs.csv"
    pd.DataFrame(rows, columns=["submit", "run_time", "gpus"]).to_csv(path, index=False)
    return path


def spec_of(arguments):
    jobs = {
        "generator": "dl_training",
        "log": str(write_log(arguments.out).absolute()),
        "jobs": arguments.jobs,
        "load": arguments.load,
        "nodes": NODES,
        "gpus_per_node": GPUS_PER_NODE,
        "application_model": str(HERE / "../../workloads/training.yaml"),
        "networks_file": str(HERE / "../../workloads/t4_networks.yaml"),
        "networks": {"imagenet": {"batches": 500_000}},  # a data set of 100 million images
    }
    failures, source = STAND_IN, "random failures, a stand-in for a real trace"
    if arguments.trace:
        failures = {"trace": str(arguments.trace.absolute()), "trace_nodes": NODES}
        source = arguments.trace.name
    return {
        "title": f"Restart or shrink: {source}",
        "description": METHOD,
        "jobs": jobs,
        "scheduler": "malleable_pref",
        "settings": {"failures": failures},
        "workload": {
            "checkpoint_interval": "daly",
            "checkpoint_cost": "5min",
            "restart_cost": "10min",
            "node_mtbf": MTBF,
        },
        "vary": {
            "job": {
                "rigid, restarts": {},
                "malleable, restarts": MALLEABLE,
                "malleable, shrinks": MALLEABLE | {"workload.on_failure": "shrink"},
            }
        },
        "baseline": {"job": "rigid, restarts"},
        "seeds": arguments.seeds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--trace", type=Path, help="InfiniteHBD's faults, or any trace of 400 nodes")
    add("--out", metavar="DIR", type=Path, default=Path("results"), help="default: results")
    add("--jobs", metavar="N", type=int, default=320, help="default: 320, which fill 11 months")
    add("--load", metavar="X", type=float, default=0.85, help="default: 0.85")
    add("--seeds", metavar="N", type=int, default=5, help="default: 5")
    arguments = parser.parse_args()
    result = sweep(spec_of(arguments), arguments.out)
    result.write_report(metric="mean_turnaround_time")
    if not result.failures:
        runs = result.runs
        figures = pd.DataFrame({name: runs[key] * unit for key, (name, unit) in FIGURES.items()})
        means = figures.groupby(runs["job"], sort=False).mean()
        print(result.title, means.round(1).to_string(), sep="\n")
    print(f"Report: {arguments.out / 'report.html'}")
    return 1 if result.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ElastisimError, OSError) as error:
        sys.exit(f"error: {error}")
