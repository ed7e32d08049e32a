"""How much carbon can malleable jobs save, and for how much more waiting?

    python study.py --carbon DE-LU_2023_hourly.csv --out DIR

Without an hourly series, such as those of Electricity Maps, a made-up one stands in for it.
"""

import argparse
import math
import random
import sys
from pathlib import Path

import pandas as pd

from elastisim_py import ElastisimError, sweep

HOUR = 3600
DELAY, DELAYS = "delay (h)", (0, 3, 6, 12, 24)
POWER = {"idle": 100, "busy": 400, "off": 10, "boot_time": 150, "shutdown_time": 10, "pue": 1.2}
JOBS = {
    "generator": "batch",
    "nodes": 64,
    "size": {"distribution": "powers_of_two", "min": 4, "max": 32, "ratio": 0.6},
    "limit_factor": {"distribution": "uniform", "min": 1, "max": 1.5},
    "users": 12,
}
MALLEABLE = {
    "workload.malleable": 1,
    "workload.min_factor": 0.25,
    "workload.max_factor": 2,
    "workload.point_interval": 900,
    "workload.resize_cost": 10,
}
KINDS = {
    "rigid": {},
    "malleable": MALLEABLE | {"workload.efficiency": 1},
    "malleable at 90%": MALLEABLE | {"workload.efficiency": 0.9},
    "shrinking at 90%": MALLEABLE | {"workload.efficiency": 0.9, "workload.max_factor": 1},
}
METHOD = """
Generated jobs of 4 to 32 nodes run for {hours:g} hours in the median, on 64 nodes that are switched
off when idle. The policy knows the carbon intensity ahead, and may delay a job by up to the given
delay. A malleable job runs on a quarter to twice its nodes, and a shrinking one on a quarter to all
of them. When its nodes double, it keeps all of its speed per node, or 90%. Each seed draws other
jobs.
"""


def write_stand_in(folder):
    """A year of hours, with a dip at noon and spells of wind. No grid was measured for it."""
    rng, wind, rows = random.Random(1), 0.0, []
    for hour in range(365 * 24):
        wind = 0.98 * wind + rng.gauss(0, 18)
        sun = max(0.0, math.sin((hour % 24 - 6) / 12 * math.pi))
        rows.append((hour * HOUR, round(max(60.0, 410 - 130 * sun + wind))))
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "made-up-carbon.csv"
    pd.DataFrame(rows, columns=["time", "gCO2e/kWh"]).to_csv(path, index=False)
    return path


def spec_of(arguments):
    series = arguments.carbon or write_stand_in(arguments.out)
    source = series.name if arguments.carbon else "a made-up series, a stand-in for a real one"
    power = POWER | {"carbon": str(series.absolute()), "start": arguments.start}
    median = arguments.hours * HOUR
    run_time = {"distribution": "lognormal", "median": median, "sigma": 0.7, "max": 4 * median}
    return {
        "title": f"Carbon against waiting: {source}",
        "description": METHOD.format(hours=arguments.hours),
        "jobs": JOBS | {"jobs": arguments.jobs, "load": arguments.load, "run_time": run_time},
        "scheduler": "malleable_pref:shift=carbon,sleep=idle",
        "settings": {"power": power},
        "vary": {
            "kind": KINDS,
            DELAY: {hours: {"scheduler.max_delay": hours * HOUR} for hours in DELAYS},
        },
        "baseline": {"kind": "rigid", DELAY: 0},
        "seeds": arguments.seeds,
    }


def summary_of(runs):
    """Savings are against rigid jobs without a delay, seed by seed."""
    baseline = runs[(runs["kind"] == "rigid") & (runs[DELAY] == 0)].set_index("seed")
    figures = {
        "Carbon saved (%)": 100 - 100 * runs["emissions"] / runs["seed"].map(baseline["emissions"]),
        "Energy saved (%)": 100 - 100 * runs["energy"] / runs["seed"].map(baseline["energy"]),
        "Wait (h)": runs["mean_wait_time"] / HOUR,
        "Turnaround (h)": runs["mean_turnaround_time"] / HOUR,
    }
    return pd.DataFrame(figures).groupby([runs["kind"], runs[DELAY]], sort=False).mean().round(1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--carbon", metavar="FILE", type=Path, help="an hourly series of carbon intensity")
    add("--start", default="120d", help="where in it the jobs begin (default: 120d)")
    add("--out", metavar="DIR", type=Path, default=Path("results"), help="default: results")
    add("--jobs", metavar="N", type=int, default=120, help="default: 120, for about six weeks")
    add("--hours", metavar="H", type=float, default=24, help="the median run time (default: 24)")
    add("--load", metavar="X", type=float, default=0.5, help="default: 0.5")
    add("--seeds", metavar="N", type=int, default=3, help="default: 3")
    arguments = parser.parse_args()
    result = sweep(spec_of(arguments), arguments.out)
    result.write_report(metric=None if result.failures else "emissions")
    if not result.failures:
        print(result.title, summary_of(result.runs).to_string(), sep="\n")
    print(f"Report: {arguments.out / 'report.html'}")
    return 1 if result.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ElastisimError, OSError) as error:
        sys.exit(f"error: {error}")
