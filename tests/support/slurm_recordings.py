"""Replays a recording from a real Slurm, and sets the result against what Slurm did."""

import csv
import re
import shutil
from pathlib import Path
from unittest import mock

from elastisim_py import simulate
from elastisim_py.core.commands import WakeAt
from elastisim_py.features.slurm import engine

RECORDINGS = Path(__file__).parent.parent / "slurm" / "recordings"
CLOSE = 5  # seconds


def copy_of(name, folder):
    return shutil.copytree(RECORDINGS / name, folder / name)


def rows_in(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="|"))


def write_rows(path, rows):
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    path.write_text("".join("|".join(line) + "\n" for line in lines))


def recorded_starts(folder):
    """By job id, the first start in seconds from the first submission."""
    rows = sorted(rows_in(folder / "sacct.txt"), key=lambda row: int(row["Submit"]))
    starts = {}
    for row in rows:
        if row["NodeList"] != "None assigned":
            starts.setdefault(row["JobID"], int(row["Start"]) - int(rows[0]["Submit"]))
    return starts


def jobs_of(results):
    """Both tables of jobs, by Slurm's ids."""
    jobs = results.job_details.merge(results.job_statistics, on="ID")
    return jobs.set_index(jobs["Original ID"].astype(str))


def starts_of(results):
    return jobs_of(results)["Start Time"].dropna().to_dict()


def missed_starts(folder, results):
    """By job id: the recorded and the simulated start, where they are not close."""
    recorded, simulated = recorded_starts(folder), starts_of(results)
    return {
        job: (recorded.get(job), simulated.get(job))
        for job in recorded.keys() | simulated.keys()
        if not (job in recorded and job in simulated) or abs(recorded[job] - simulated[job]) > CLOSE
    }


def snapshots_in(path):
    """By Unix time, the lines below each snapshot's header."""
    parts = re.split(r"^# time=(\d+).*\n", path.read_text(), flags=re.MULTILINE)[1:]
    return {
        int(time): text.splitlines() for time, text in zip(parts[::2], parts[1::2], strict=True)
    }


class _Watched:
    """The policy, which is also called at some times to note its priorities."""

    def __init__(self, scheduler, times, seen):
        self.scheduler, self.times, self.seen = scheduler, times, seen

    def decide(self, point):
        commands = self.scheduler.decide(point)
        while self.times and self.times[0][0] <= point.time:
            accounts = self.scheduler.admission.accounts.all()
            self.seen[self.times.pop(0)[1]] = (
                {(e.job.label, e.part.name): e.priority for e in self.scheduler.queue.entries},
                {(a.rules.account, a.rules.user): a.factor for a in accounts if a.is_user},
            )
        return [*commands, WakeAt(self.times[0][0])] if self.times else commands


def priorities_against_snapshots(folder):
    """Two lists of (what, Slurm's figure, ours): jobs' priorities, and users' fair shares."""
    sprio, sshare = (snapshots_in(folder / name) for name in ("sprio.txt", "sshare.txt"))
    epoch = min(int(row["Submit"]) for row in rows_in(folder / "sacct.txt"))
    times = [(time - epoch + 0.5, time) for time in sorted({*sprio, *sshare}) if time > epoch]
    seen, make = {}, engine.make_scheduler
    with mock.patch.object(engine, "make_scheduler", lambda *a: _Watched(make(*a), times, seen)):
        simulate(slurm=folder)
    priorities, shares = [], []
    for time, (of_jobs, of_users) in seen.items():
        for line in sprio.get(time, [])[1:]:
            job, partition, _, priority, *_ = line.split()
            if (job, partition) in of_jobs:  # it may have started a second sooner
                priorities.append(((time - epoch, job), int(priority), of_jobs[job, partition]))
        for row in csv.DictReader(sshare.get(time, []), delimiter="|"):
            if user := row["User"]:
                ours = of_users[row["Account"].strip(), user]
                shares.append(((time - epoch, user), float(row["FairShare"]), ours))
    return priorities, shares
