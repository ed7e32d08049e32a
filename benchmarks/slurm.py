"""A month of a made-up Slurm site with 1,000 nodes and 100,000 jobs, under the policy `slurm`.

python benchmarks/slurm.py [--days N] [--load X] [CASE ...]

All `SchedulerParameters` are Slurm's defaults. Priorities weigh Fair Tree, age and size. In the
case `whole`, each job has its nodes alone. In `shared`, seven in ten ask for cores and memory.
"""

from __future__ import annotations

import argparse
import json
import math
import random
import tempfile
from operator import mul
from pathlib import Path

from measure import ELASTISIM, finish, print_header, print_row, start

NODES, CORES, MEMORY = 1000, 64, 256_000
ACCOUNTS, USERS = 20, 200
DAY, MONTH, JOBS_IN_A_MONTH = 86400, 30, 100_000
EPOCH = 1_735_689_600
LIMITS = [60 * minutes for minutes in (10, 30, 60, 120, 240, 480, 720, 1440, 2880)]
SLURM_CONF = f"""\
ClusterName=month
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
PriorityType=priority/multifactor
PriorityWeightFairshare=10000
PriorityWeightAge=5000
PriorityWeightJobSize=2000
NodeName=n[1-{NODES}] CPUs={CORES} RealMemory={MEMORY}
PartitionName=batch Nodes=ALL Default=YES MaxTime=2-0 OverSubscribe={{}}
"""


def draw_jobs(days: float, load: float, is_shared: bool) -> list[tuple[int, int, int, int, int]]:
    """Each job's submission, user, cores, run time and limit. More come by day than by night."""
    draw = random.Random(1)
    count = round(JOBS_IN_A_MONTH * days / MONTH)
    submits: list[float] = []
    while len(submits) < count:
        time = draw.uniform(0, days * DAY)
        if draw.random() < (1 + 0.5 * math.sin(2 * math.pi * time / DAY)) / 1.5:
            submits.append(time)
    cores = [
        2 ** draw.randrange(6)
        if is_shared and draw.random() < 0.7
        else CORES * 2 ** draw.choices(range(9), [50, 17, 12, 8, 6, 3.5, 2, 1, 0.5])[0]
        for _ in submits
    ]
    lengths = [min(draw.lognormvariate(0, 1.5), 20) for _ in submits]
    scale = load * NODES * CORES * days * DAY / sum(map(mul, lengths, cores))
    users = draw.choices(range(USERS), [1 / (rank + 1) for rank in range(USERS)], k=count)
    jobs = []
    for submit, user, size, length in zip(sorted(submits), users, cores, lengths, strict=True):
        seconds = min(math.ceil(length * scale), LIMITS[-1])
        wish = seconds * draw.uniform(1, 4)
        limit = next((limit for limit in LIMITS if limit >= wish), LIMITS[-1])
        jobs.append((EPOCH + int(submit), user, size, seconds, limit))
    return jobs


def write_site(folder: Path, case: str, days: float, load: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "slurm.conf").write_text(SLURM_CONF.format("NO" if case == "shared" else "EXCLUSIVE"))
    tree = ["Account|ParentName|User|Share", "root|||1"]
    tree += [f"a{account}|root||{1 + account % 3}" for account in range(ACCOUNTS)]
    tree += [f"a{user % ACCOUNTS}||u{user}|1" for user in range(USERS)]
    (folder / "assoc.txt").write_text("\n".join(tree) + "\n")
    rows = ["JobID|User|Account|Partition|State|Submit|Start|ElapsedRaw|Timelimit|ReqTRES"]
    for number, (submit, user, cores, seconds, limit) in enumerate(
        draw_jobs(days, load, case == "shared"), 1
    ):
        per_core = 1000 * (1 + user % 4) if cores >= CORES else 2000 * (1 + user % 3)
        tres = f"cpu={cores},mem={cores * (per_core - 100)}M,node={math.ceil(cores / CORES)}"
        who = f"u{user}|a{user % ACCOUNTS}|batch"
        rows.append(f"{number}|{who}|COMPLETED|{submit}|{submit}|{seconds}|{limit // 60}|{tres}")
    (folder / "sacct.txt").write_text("\n".join(rows) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=["whole", "shared"])
    parser.add_argument("--days", type=float, default=MONTH)
    parser.add_argument("--load", type=float, default=0.9, help="the share of all cores asked for")
    arguments = parser.parse_args()
    print_header("case", "jobs", "mean queue", "CPU s", "MB", "simulated days an hour")
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_site(folder / "site", case, arguments.days, arguments.load)
            cost = finish(start([*ELASTISIM, "run", "--slurm", "site", "--out", "results"], folder))
            metrics = json.loads((folder / "results" / "summary.json").read_text())["metrics"]
        queue = metrics["mean_wait_time"] * metrics["jobs"] / metrics["makespan"]
        speed = arguments.days / cost.cpu_seconds * 3600
        figures = (queue, cost.cpu_seconds, cost.megabytes, speed)
        print_row(case, f"{metrics['jobs']:,}", *(f"{figure:,.0f}" for figure in figures))


if __name__ == "__main__":
    main()
