"""How many network accelerators does a cluster need, and should jobs share them?

It repeats the experiment of Alasandagutti et al. on a dragonfly and a fat tree, and fits their
scaling law. The default takes a few minutes. `--full` is all 89,600 runs of the paper.
"""

import argparse
import json
import signal
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORKLOAD = HERE / "../../workloads/accelerator_mix.yaml"
MACHINES = {
    "dragonfly": HERE / "../../platforms/accelerated_dragonfly.xml",
    "fat tree": HERE / "../../platforms/accelerated_fat_tree.xml",
}
KINDS = ("physics", "learning", "graph")
MIXES = {kind: {kind: 1} for kind in KINDS} | {"equal": dict.fromkeys(KINDS, 1)}
SKEWED_MIXES = {f"mostly {kind}": MIXES["equal"] | {kind: 2} for kind in KINDS}


def sweep_spec(full, seeds):
    mixes = MIXES | SKEWED_MIXES if full else MIXES
    task_times = [1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 5, 10] if full else [1e-5, 0.1, 10]
    return {
        "jobs": str(WORKLOAD.resolve()),
        "vary": {
            "machine": {name: {"platform": str(path.resolve())} for name, path in MACHINES.items()},
            "mix": {name: {"workload.parameters.mix": mix} for name, mix in mixes.items()},
            "workload.parameters.task_time": task_times,
            "settings.accelerator_mode": ["exclusive", "multi_tenant"],
            "settings.num_accelerators": list(range(1, 9)) if full else [1, 2, 4, 8],
        },
        "baseline": {"settings.accelerator_mode": "exclusive", "settings.num_accelerators": 1},
        "seeds": seeds or (50 if full else 3),
        "keep": ["accelerator_jobs", "job_details"],
    }


def elastisim(*words):
    if status := subprocess.call([sys.executable, "-m", "elastisim_py", *map(str, words)]):
        sys.exit(status)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("accelerator-scaling"), metavar="DIR")
    parser.add_argument("--full", action="store_true", help="all counts, task times and mixes")
    parser.add_argument("--seeds", type=int, help="replications (default: 3, or 50 with --full)")
    parser.add_argument("--workers", type=int, help="local processes (default: one for each core)")
    parser.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler to simulate on")
    arguments = parser.parse_args()

    arguments.out.mkdir(parents=True, exist_ok=True)
    spec, runs = arguments.out / "sweep.json", arguments.out / "sweep"
    spec.write_text(json.dumps(sweep_spec(arguments.full, arguments.seeds), indent=2))
    where = {"--workers": arguments.workers, "--cluster": arguments.cluster}
    options = [f"{flag}={value}" for flag, value in where.items() if value is not None]
    elastisim("sweep", spec, "--out", runs, *options)
    elastisim("analyze", "scaling", runs, "--counts", "1-8", "--out", arguments.out)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, lambda *_: None)  # the command gets it too, and ends in order
    main()
