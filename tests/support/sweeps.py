"""Small sweeps whose results can be worked out by hand, and a view of the processes they start."""

import json
import os
from pathlib import Path

from elastisim_py.analysis.sweeps import Sweep
from elastisim_py.formats.sweeps.folder import Entry, Index, Result
from support.inputs import timed

# On 4 nodes, the waits are 0, 100 and 110 s under FCFS. EASY starts the third job at once.
JOBS = [timed(3, 100), timed(4, 10), timed(1, 50)]

FCFS = """
from elastisim_python import JobState, NodeState

def schedule(jobs, nodes, system):
    free = [node for node in nodes if node.state == NodeState.FREE]
    for job in (job for job in jobs if job.state == JobState.PENDING):
        if job.num_nodes > len(free):
            break
        job.assign([free.pop() for _ in range(job.num_nodes)])
"""

# It says that it has begun, and goes on only once a file `go` exists.
STALLING = """
import os, pathlib, time
pathlib.Path({folder!r}, "stalled").write_text(str(os.getpid()))
while not pathlib.Path({folder!r}, "go").exists():
    time.sleep(0.02)
"""
# With this, no run ends just because its script stalls.
PATIENT = {"scheduler_timeout": 0}


def write_spec(folder, jobs=JOBS, **keys):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "jobs.json").write_text(json.dumps({"jobs": jobs}))
    (folder / "sweep.json").write_text(json.dumps({"jobs": "jobs.json", "nodes": 4} | keys))
    return folder / "sweep.json"


def sweep_of(waits, baseline=None, axes=(("policy",),), metric="wait", **others):
    """`waits` has, for the labels of each case, a value for each seed; None is a failed run.

    The `others` are metrics that are the same in all runs.
    """
    columns = [column for axis in axes for column in axis]
    runs = [
        Entry(
            dict(zip(columns, case if isinstance(case, tuple) else [case], strict=True)),
            seed,
            Result(status="failed", error="it broke")
            if wait is None
            else Result(status="done", metrics={metric: wait, **others}),
        )
        for case, values in waits.items()
        for seed, wait in enumerate(values)
    ]
    index = Index(
        simulator="",
        axes=list(map(list, axes)),
        baseline=baseline or {},
        metrics_window="",
        runs=runs,
    )
    return Sweep(index, None)


def write_stalling_script(folder, signals):
    signals.mkdir(parents=True, exist_ok=True)
    (folder / "stalling.py").write_text(STALLING.format(folder=str(signals)) + FCFS)


def stalled_group(signals):
    """The process group of the stalling script, or None until it has begun."""
    path = signals / "stalled"
    return os.getpgid(int(pid)) if path.exists() and (pid := path.read_text()) else None


def living_members(group):
    members = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, its_group, *_ = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(its_group) == group and state != "Z":
            members.append(path.parent.name)
    return members


def stamps(result):
    """For each run, when it was simulated."""
    summaries = (Path(folder, "summary.json") for folder in result.runs["folder"])
    return [path.stat().st_mtime_ns for path in summaries]
