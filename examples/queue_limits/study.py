"""Tries new queue limits: long jobs may be only so wide, and some nodes are kept for short ones.
Replays a log without and with them, shapes the jobs that they shut out, and analyses the two runs.

    python study.py --out DIR [LOG]

Without a log, generated jobs stand in for one.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from elastisim_py import ElastisimError, simulate

STAND_IN = Path(__file__).with_name("stand_in.yaml")


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("log", nargs="?", metavar="LOG", type=Path, help="a job log with time limits")
    add("--out", metavar="DIR", type=Path, default=Path("results"), help="for all results")
    add("--nodes", type=int, help="the machine's size, if the log does not give it")
    add("--hours", type=float, default=4, help="a job that asks for more is long (default: 4)")
    add(
        "--widest", type=float, default=0.25, help="a long job's share of the nodes (default: 0.25)"
    )
    add("--kept", type=float, default=0.15, help="the share kept for short jobs (default: 0.15)")
    add("--shape", choices=["narrow", "wide"], default="narrow", help="the direction of shaping")
    add("--shape-factor", type=float, default=2, help="its step (default: 2)")
    arguments = parser.parse_args()
    if not (arguments.hours > 0 and 0 < arguments.widest <= 1 and 0 <= arguments.kept < 1):
        parser.error("--hours must be above 0, and --widest and --kept between 0 and 1")
    return arguments


def main():
    arguments = parse_arguments()
    # The folders' names label the runs on the page.
    label = "" if arguments.log else "generated-"
    before, after = (arguments.out / f"{label}{name}" for name in ("before", "after"))
    if not arguments.log:
        print("No log was named, so generated jobs stand in for one. No cluster ran them.")
    common = {"jobs": arguments.log or STAND_IN, "nodes": arguments.nodes, "scheduler": "easy"}

    nodes = simulate(**common, out=before).summary["nodes"]

    kept = int(nodes * arguments.kept)
    widest = max(1, min(int(nodes * arguments.widest), nodes - kept))
    partitions = [
        {"name": "short", "max_walltime": arguments.hours * 3600},
        {"name": "long", "nodes": f"node[{kept}-{nodes - 1}]", "max_nodes": widest},
    ]
    shaping = {"shape": arguments.shape, "shape_factor": arguments.shape_factor}
    results = simulate(**common, settings={"partitions": partitions}, workload=shaping, out=after)
    print(
        f"After the change, a job of over {arguments.hours:g} h may have {widest:,} of {nodes:,} "
        f"nodes, and {kept:,} are kept for shorter jobs.\n"
        f"Jobs rejected despite shaping: {results.summary['metrics']['rejected']:,}\n",
        flush=True,
    )

    analyze = ["analyze", "policy", before, after, "--out", arguments.out]
    return subprocess.run([sys.executable, "-m", "elastisim_py", *analyze]).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ElastisimError as error:
        sys.exit(f"error: {error}")
