"""Should a GPU cluster pack jobs onto its fullest nodes, or spread them over the emptiest?

    python study.py --out DIR [--log philly.csv.gz --nodes 80 96 --window 28d..56d]

Without a log, generated jobs stand in for one.
"""

import argparse
import random
import sys
from pathlib import Path

import pandas as pd

from elastisim_py import ElastisimError, read_results, sweep

PLACEMENT = "scheduler.placement"
METHOD = """
Jobs share nodes, and start by EASY backfilling. Each runs for its recorded time wherever it is, so
the placement changes only what fits. Each seed delays the submissions by up to a minute at random;
the intervals show how much that alone moves the results. The figures end with the last submission.
"""
# Rounded from Microsoft's Philly trace (Jeon et al., USENIX ATC 2019): the jobs of each size, in %.
STAND_IN_GPUS = {1: 93.2, 2: 2.2, 4: 2.3, 8: 2.1, 16: 0.2}
STAND_IN_JOBS, STAND_IN_DAYS, STAND_IN_NODES = 5000, 14, [14, 18]


def write_stand_in(folder):
    """Most jobs are small and short, but the few of 4 GPUs or more hold most of the GPU time."""
    rng, rows = random.Random(1), []
    for gpus in rng.choices(list(STAND_IN_GPUS), list(STAND_IN_GPUS.values()), k=STAND_IN_JOBS):
        run_time = rng.lognormvariate(6.7, 2.0) if gpus < 4 else rng.lognormvariate(9.3, 2.8)
        rows.append((rng.uniform(0, STAND_IN_DAYS * 86400), min(run_time, 2 * 86400), gpus))
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "generated-stand-in.csv"
    pd.DataFrame(sorted(rows), columns=["submit", "run_time", "gpus"]).to_csv(path, index=False)
    return path


def spec_of(arguments):
    log = arguments.log or write_stand_in(arguments.out)
    source = log.name if arguments.log else "a generated stand-in, not a real trace"
    stated = {
        key: getattr(arguments, key)
        for key in ("gpus_per_node", "cores_per_node", "memory_per_node", "window")
    }
    return {
        "title": f"Pack or spread: {source}",
        "description": METHOD,
        "jobs": str(log.absolute()),
        "scheduler": "easy",
        "workload": {"unit": "shared", "jitter": 60} | {k: v for k, v in stated.items() if v},
        "vary": {PLACEMENT: ["pack", "spread"], "nodes": arguments.nodes or STAND_IN_NODES},
        "baseline": {PLACEMENT: "pack"},
        "metrics_window": "..100%",
        "seeds": arguments.seeds,
    }


def waits_by_size(folder, gpus_per_node):
    """A run's mean waits, of the jobs that need a part of a node's GPUs and of the others."""
    results = read_results(folder)
    gpus = (results.shares["GPUs"] * results.shares["Nodes"]).groupby(results.shares["Job"]).sum()
    waits = results.job_statistics.set_index("ID")["Wait Time"]
    is_large = gpus.reindex(waits.index) >= gpus_per_node
    return pd.Series({"small": waits[~is_large].mean(), "large": waits[is_large].mean()})


def table_of(runs, gpus_per_node):
    """Means over the seeds."""
    waits = runs["folder"].apply(waits_by_size, args=(gpus_per_node,))
    figures = {
        "Wait (min)": runs["mean_wait_time"] / 60,
        f"under {gpus_per_node} GPUs": waits["small"] / 60,
        f"from {gpus_per_node} GPUs": waits["large"] / 60,
        "GPUs used (%)": runs["gpu_utilization"] * 100,
        "stranded (%)": runs["gpu_stranded"] * 100,
    }
    return pd.DataFrame(figures).groupby([runs["nodes"], runs[PLACEMENT].rename("")]).mean()


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--log", type=Path, help="the Philly or Alibaba trace, or any job log with GPUs")
    add("--out", metavar="DIR", type=Path, default=Path("results"), help="default: results")
    add("--nodes", metavar="N", type=int, nargs="+", help="the sizes of machine to try")
    add("--gpus-per-node", metavar="N", type=int, default=8, help="default: 8")
    add("--cores-per-node", metavar="N", type=int, help="by default, the most that a job got")
    add("--memory-per-node", metavar="SIZE", help="such as 512GiB; by default it limits nothing")
    add("--window", metavar="START..END", help="the part of the log to replay")
    add("--seeds", metavar="N", type=int, default=5, help="default: 5")
    arguments = parser.parse_args()
    if arguments.log and not arguments.nodes:
        parser.error("--log needs --nodes; on a machine that holds the peak demand, no job waits")
    if arguments.gpus_per_node < 1:
        parser.error("--gpus-per-node must be at least 1")
    return arguments


def main():
    arguments = parse_arguments()
    result = sweep(spec_of(arguments), arguments.out)
    result.write_report()
    if not result.failures:
        if not result.runs["gpu_utilization"].any():
            sys.exit(f"error: {arguments.log}: no job of it uses a GPU")
        table = table_of(result.runs, arguments.gpus_per_node)
        print(result.title, table.round(1).to_string(), sep="\n")
    print(f"Report: {arguments.out / 'report.html'}")
    return 1 if result.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ElastisimError, OSError) as error:
        sys.exit(f"error: {error}")
