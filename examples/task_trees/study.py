"""What network do random task trees need? The sweeps of Rumley et al., for three placements.

A stream of trees loads the workers of a star network by half, while bandwidth, latency, the
number of workers and the size of messages vary. The default takes a few minutes on two cores.
--full has more points, longer streams and three seeds. It writes runs.csv and study.html.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import plotly.express as px

from elastisim_py import ElastisimError, analyze_graph, simulate

SPEC = Path(__file__).with_name("stream.yaml")
PLACEMENTS = ["central", "work_stealing", "static"]  # on a star, `nearest` is `central`
BASE_GBPS, BASE_MICROSECONDS = 25, 0.5
BASE_BYTES, LARGER_BYTES = 1250, (2500, 5000, 10_000)
SATURATION = 0.8  # of the workers, of their links, or of the scheduler's link

STAR = """<platform version="4.1">
  <cluster id="star" prefix="node" suffix="" radical="0-{last}" speed="1Tf"
           bw="{gbps}Gbps" lat="{link_microseconds}us"/>
</platform>
"""
LABELS = {
    "gbps": "Bandwidth (Gb/s)",
    "microseconds": "Latency (µs)",
    "workers": "Workers",
    "speedup": "Speed-up",
    "overhead": "Overhead",
    "network_utilization": "Network utilization",
    "compute_ratio": "Node utilization / predicted",
    "network_ratio": "Network utilization / predicted",
    "network": "Network",
}


class Point(NamedTuple):
    workers: int
    gbps: float
    microseconds: float  # from node to node
    bytes: int  # of a descriptor, and of a result
    placement: str
    seed: int
    graphs: int


def points(arguments):
    full = arguments.full
    sizes = arguments.workers or ([25, 50, 100, 200, 300, 400, 500] if full else [25, 100, 500])
    networks = [(gbps, BASE_MICROSECONDS) for gbps in (6.25, 25, 50, 75)]
    networks += product((10, BASE_GBPS) if full else (BASE_GBPS,), (0.5, 2, 5))
    pairs = product(sorted(sizes, reverse=True), dict.fromkeys(networks))
    cases = [(size, *network, BASE_BYTES) for size, network in pairs]
    cases += [(min(sizes), *networks[0], larger) for larger in LARGER_BYTES]
    for case, placement, seed in product(cases, PLACEMENTS, (1, 2, 3) if full else (1,)):
        # A larger pool has more trees under way, so it needs more of them to settle.
        graphs = arguments.graphs or max(300, case[0] * 3 // 2) * (3 if full else 1)
        yield Point(*case, placement, seed, graphs)


def run(point):
    nodes = point.workers + (point.placement == "central")
    parameters = {"placement": point.placement, "graphs": point.graphs}
    parameters |= {"descriptor": point.bytes, "result": point.bytes}
    with tempfile.TemporaryDirectory() as folder:
        platform = Path(folder, "star.xml")
        platform.write_text(
            STAR.format(last=nodes - 1, gbps=point.gbps, link_microseconds=point.microseconds / 2)
        )
        workload = {"seed": point.seed, "parameters": parameters}
        results = simulate(jobs=SPEC, platform=platform, workload=workload)
    figures = analyze_graph(results).drop(columns=["job", "run", "task"])
    return point._asdict() | figures.iloc[0].to_dict()


def charts(runs):
    """Each chart has a panel for each placement."""
    keys = ["placement", "workers", "gbps", "microseconds", "bytes"]
    means = runs.groupby(keys, as_index=False).mean(numeric_only=True)
    by_bytes = means[means.duplicated(keys[:-1], keep=False)]
    means = means[means["bytes"] == BASE_BYTES]
    by_bandwidth = means[means["microseconds"] == BASE_MICROSECONDS]
    by_latency = means[means["gbps"].isin(means["gbps"][means["microseconds"] > BASE_MICROSECONDS])]
    by_latency = by_latency.assign(
        network=[f"{row.microseconds:g} µs, {row.gbps:g} Gb/s" for row in by_latency.itertuples()]
    )
    at_base = f"at {BASE_MICROSECONDS} µs"
    for rows, x, y, color, where in [
        (by_bandwidth, "gbps", "speedup", "workers", f"against bandwidth, {at_base}"),
        (by_bandwidth, "gbps", "network_utilization", "workers", f"against bandwidth, {at_base}"),
        (by_bandwidth, "network_utilization", "speedup", "workers", "against network utilization"),
        (by_bytes, "network_utilization", "speedup", "workers", "as messages grow"),
        (by_latency, "workers", "speedup", "network", "against workers, by latency"),
        (by_latency, "workers", "overhead", "network", "against workers, by latency"),
        (by_latency, "workers", "network_utilization", "network", "against workers, by latency"),
        (by_bandwidth, "gbps", "compute_ratio", "workers", at_base),
        (by_bandwidth, "gbps", "network_ratio", "workers", at_base),
    ]:
        figure = px.line(
            rows,
            x,
            y,
            color=color,
            symbol=color,
            facet_col="placement",
            category_orders={"placement": PLACEMENTS},
            labels=LABELS,
            title=f"{LABELS[y]} {where}",
            template="simple_white",
            height=360,
        )
        figure.for_each_annotation(lambda note: note.update(text=note.text.partition("=")[2]))
        yield figure.update_yaxes(rangemode="tozero", showgrid=True)


def write_page(runs, path):
    parts = [
        figure.to_html(full_html=False, include_plotlyjs=not number)
        for number, figure in enumerate(charts(runs))
    ]
    head = '<!DOCTYPE html><meta charset="utf-8"><title>Random task trees</title>'
    path.write_text(head + "".join(parts), encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("task-trees"), metavar="DIR")
    parser.add_argument("--full", action="store_true", help="about 25 times the work")
    parser.add_argument("--workers", type=int, nargs="+", metavar="N", help="the sizes of the pool")
    parser.add_argument("--graphs", type=int, metavar="N", help="the length of each stream")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)

    planned, rows = list(points(arguments)), []
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
        for row in pool.map(run, planned):
            rows.append(row)
            if sys.stderr.isatty():
                print(f"{len(rows)} of {len(planned)} runs", end="\r", file=sys.stderr)
    runs = pd.DataFrame(rows)
    runs["compute_ratio"] = runs["node_utilization"] / runs["rho_comp"]
    runs["network_ratio"] = runs["network_utilization"] / runs["rho_comm"]
    loads = runs[["rho_comp", "rho_comm", "scheduler_link_utilization"]]
    runs["saturated"] = loads.max(axis=1) >= SATURATION
    runs.to_csv(arguments.out / "runs.csv", index=False)
    write_page(runs, arguments.out / "study.html")

    case = ["bytes", "workers", "microseconds", "gbps"]
    speedups = runs.pivot_table("speedup", case, "placement")
    print(f"Speed-up; the critical paths allow about {runs['max_speedup'].mean():.1f}:")
    print(speedups[PLACEMENTS].round(2).to_string())
    errors = (runs["compute_ratio"][~runs["saturated"]] - 1).abs()
    print(f"{runs['saturated'].sum()} of {len(runs)} runs are saturated.")
    print(f"In the others, node utilization is within {errors.max():.1%} of its prediction.")
    print(f"Plots: {arguments.out / 'study.html'}")


if __name__ == "__main__":
    try:
        main()
    except (ElastisimError, OSError) as error:
        sys.exit(f"error: {error}")
