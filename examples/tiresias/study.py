"""Pollux's training workloads under Tiresias, with step times from the calibrated model.

    python study.py --workloads simulator/workloads --out DIR

Without a folder of workloads, generated jobs stand in for them.
"""

import argparse
import math
import random
import sys
from pathlib import Path

import pandas as pd
import yaml

from elastisim_py import ElastisimError, InputError, sweep

HERE = Path(__file__).parent
MODEL = yaml.safe_load((HERE / "../../workloads/training.yaml").read_text())
NETWORKS = yaml.safe_load((HERE / "../../workloads/t4_networks.yaml").read_text())["networks"]

# The rules of Pollux's simulator (Qiao et al., OSDI 2021; petuum/adaptdl, Apache-2.0).
NODES, GPUS_PER_NODE, START_SECONDS = 16, 4, 30
LARGEST_BATCH = {name: network["batch_size"] for name, network in NETWORKS.items()} | {"yolov3": 8}
# The steps to train a network at a global batch size, from the same repository's validation logs.
STEPS = {
    ("bert", 384): 476,
    ("cifar10", 2048): 3343,
    ("cifar10", 4096): 2143,
    ("deepspeech2", 320): 2275,
    ("deepspeech2", 640): 1391,
    ("imagenet", 3200): 42850,
    ("imagenet", 6400): 25094,
    ("ncf", 32768): 1552,
    ("yolov3", 64): 15970,
}
COLUMNS = ["name", "time", "application", "num_replicas", "batch_size"]
STARTING = {"tasks": [{"type": "idle", "delay": START_SECONDS, "pattern": "uniform"}]}
STAND_IN = "a generated stand-in, not Pollux's workloads"


def arguments_of(network, gpus, global_batch):
    """A batch that is too large for a GPU is accumulated over several passes."""
    batch = math.ceil(global_batch / gpus)
    passes = max(math.ceil(batch / LARGEST_BATCH[network]), 2 if gpus == 1 else 1)
    calibrated = NETWORKS[network]
    return calibrated | {
        "epochs": 1,
        "batches": STEPS[network, global_batch] * gpus,
        "batch_size": passes * math.ceil(batch / passes),
        "update_flops": passes * calibrated["update_flops"],
        "overlap": calibrated["overlap"] / passes,  # only the last pass synchronizes
    }


def job_of(name, time, network, gpus, global_batch):
    return {
        "type": "rigid",
        "name": name,
        "submit_time": time,
        "resources": {"total": {"gpus": gpus}},
        "checkpoint": {"restart": START_SECONDS},
        "application_model": MODEL | {"on_init": STARTING},
        "arguments": arguments_of(network, gpus, global_batch),
    }


def read_jobs(path):
    try:
        rows = pd.read_csv(path)[COLUMNS].to_numpy().tolist()
        return [job_of(*row) for row in rows]
    except (KeyError, ValueError, TypeError, ZeroDivisionError) as error:
        expected = f"{', '.join(COLUMNS)}, with Pollux's networks and batch sizes"
        raise InputError(f"{path}: expected {expected}, but failed at {error}") from None


def stand_in():
    rng = random.Random(1)
    kinds = [("ncf", 1, 32768), ("cifar10", 8, 2048), ("deepspeech2", 12, 640), ("bert", 16, 384)]
    kinds = [*rng.choices(kinds, k=30), ("imagenet", 32, 6400)]
    return [job_of(f"stand-in-{n}", rng.uniform(0, 7200), *kind) for n, kind in enumerate(kinds)]


def spec_of(folders):
    workloads = {}
    for folder in folders:
        if not (paths := sorted(folder.glob("*.csv"))):
            raise InputError(f"{folder}: it holds no .csv file")
        workloads |= {f"{folder}/{path.stem}": {"jobs": read_jobs(path)} for path in paths}
    return {
        "title": "Training jobs under Tiresias" + ("" if folders else f": {STAND_IN}"),
        "nodes": NODES,
        "workload": {"gpus_per_node": GPUS_PER_NODE},
        "scheduler": "tiresias",
        "vary": {"file": workloads or {"generated/stand-in": {"jobs": stand_in()}}},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add(
        "--workloads",
        metavar="DIR",
        type=Path,
        nargs="+",
        default=[],
        help="a folder for each load",
    )
    add("--out", metavar="DIR", type=Path, default=Path("results"), help="default: results")
    arguments = parser.parse_args()
    result = sweep(spec_of(arguments.workloads), arguments.out)
    result.write_report(metric="mean_turnaround_time")
    if not result.failures:
        print(f"{result.title}\nMean completion time (s)")
        parts = result.runs["file"].str.rpartition("/")
        times = result.runs["mean_turnaround_time"].set_axis(parts[2])
        for folder, rows in times.groupby(parts[0].to_numpy(), sort=False):
            print(f"\n{folder}")
            for name, seconds in [*rows.items(), ("mean", rows.mean())]:
                print(f"  {name:12} {seconds:10,.1f}")
    print(f"\nReport: {arguments.out / 'report.html'}")
    return 1 if result.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ElastisimError, OSError) as error:
        sys.exit(f"error: {error}")
