"""How far the preset `perlmutter` strays from the shares of its table, over many seeds."""

import argparse

import numpy as np

from elastisim_py.formats.fields import Fields
from elastisim_py.formats.files import InputFiles
from elastisim_py.formats.findings import Findings
from elastisim_py.workloads.generators import Context, generate
from elastisim_py.workloads.generators.batch.presets import PRESETS

SEEDS = {200: 50, 500: 100, 1000: 100, 10_000: 50, 100_000: 5}


def errors(count, seed):
    """The greatest in a share of jobs, and in a share of node-hours."""
    files = InputFiles(Findings())
    spec = Fields({"preset": "perlmutter", "jobs": count}, "spec", "", files.findings)
    jobs = generate(spec, Context(seed, None, None, None, files)).jobs
    sizes = np.array([job.num_nodes_min for job in jobs])
    times = np.array([float(job.arguments["run_time"]) for job in jobs])
    work, preset, found = sizes * times, PRESETS["perlmutter"], []
    for values, bins in ((sizes, preset.sizes), (times, preset.run_times)):
        for each in bins:
            inside = (each.low < values) & (values <= each.high)
            of_hours = 100 * work[inside].sum() / work.sum()
            found.append((100 * inside.mean() - each.jobs, of_hours - each.node_hours))
    return np.abs(found).max(axis=0)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| jobs | seeds | of jobs | of node-hours |\n|---|---|---|---|")
    for count, seeds in SEEDS.items():
        of_jobs, of_hours = np.max([errors(count, seed) for seed in range(seeds)], axis=0)
        print(f"| {count:,} | {seeds} | {of_jobs:.2f} | {of_hours:.2f} |", flush=True)
