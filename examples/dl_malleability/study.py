"""Training jobs on 64 GPUs, from all rigid to all malleable, after ElastiSim's own study.

python study.py --log philly.csv.gz --out results
"""

import argparse
import sys
from pathlib import Path

from elastisim_py import ElastisimError, sweep

SHARE = "workload.malleable"
MIN_FACTOR, MAX_FACTOR = 0.25, 4
METHOD = f"""
Each seed draws its own jobs. A job keeps its GPU count, on nodes with one GPU each. It trains one
of the calibrated networks in which its run time makes 10 to 200 epochs, or else the nearest. The
arrivals are scaled to the load that jobs.yaml names. That is the offered load: where a few long
jobs hold most of the work and outlast the arrivals, the utilization is far lower.

A malleable job may have from {MIN_FACTOR:g} to {MAX_FACTOR:g} times its GPUs, and is resized
between epochs. The batch of each GPU and the number of epochs stay fixed, so the global batch grows
with the job; what that does to convergence is not modelled. Each new node first reads the data.
"""
FIGURES = {
    "mean_wait_time": "Wait (h)",
    "mean_turnaround_time": "Turnaround (h)",
    "makespan": "Makespan (h)",
}


def spec_of(log, seeds, jobs, max_hours):
    source = f"drawn from {log.name}" if log else "a generated stand-in, not the Philly trace"
    parameters = {"jobs": jobs} | ({"log": str(log.absolute())} if log else {})
    if max_hours is not None:
        source += f", cut to {max_hours:g} h each"
        parameters["max_run_time"] = max_hours * 3600
    return {
        "title": f"Malleable training: {jobs} jobs, {source}",
        "description": METHOD,
        "jobs": str(Path(__file__).with_name("jobs.yaml")),
        "workload": {"parameters": parameters, "min_factor": MIN_FACTOR, "max_factor": MAX_FACTOR},
        "vary": {
            "scheduler": ["malleable_min", "malleable_pref", "malleable_average"],
            SHARE: [0, 0.25, 0.5, 0.75, 1],
        },
        "baseline": {SHARE: 0},
        "seeds": seeds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--log", type=Path, help="the Philly trace, or any job log with GPUs")
    parser.add_argument("--out", type=Path, default=Path("results"), help="default: results")
    parser.add_argument("--seeds", type=int, default=5, help="how many draws (default: 5)")
    parser.add_argument("--jobs", type=int, default=400, help="jobs in a draw (default: 400)")
    parser.add_argument("--max-hours", type=float, help="cut longer jobs to this run time")
    arguments = parser.parse_args()
    spec = spec_of(arguments.log, arguments.seeds, arguments.jobs, arguments.max_hours)
    try:
        result = sweep(spec, arguments.out)
        result.write_report()
    except ElastisimError as error:
        sys.exit(f"error: {error}")

    if not result.failures:
        cases = result.runs.groupby(["scheduler", SHARE])
        means = (cases[list(FIGURES)].mean() / 3600).rename(columns=FIGURES)
        means["Utilization"] = cases["node_utilization"].mean()
        print(result.title, means.round(2).to_string(), sep="\n")
    print(f"Report: {arguments.out / 'report.html'}")
    return 1 if result.failures else 0


if __name__ == "__main__":
    sys.exit(main())
