"""Records cases from a real Slurm, side by side. tests/slurm/recordings/README.md says how."""

import argparse
import csv
import re
import shlex
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.slurm_cluster import USERS, configuration, slurm_cluster

LONGEST = 600  # seconds after which a case is cut off
ONE_ACCOUNT = ["add account lab", f"add user {','.join(USERS)} account=lab"]
SACCT = (
    "sacct --allusers --allocations --duplicates --parsable2 --noconvert --format=JobID,JobIDRaw,"
    "JobName,User,Account,Partition,QOS,State,Submit,Eligible,Start,End,ElapsedRaw,Suspended,"
    "Timelimit,NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,NodeList,Priority,Reservation,Flags,"
    "ExitCode,Reason,SubmitLine"
)
EXPORTS = {
    "assoc.txt": "sacctmgr -P show assoc",
    "assoc_parents.txt": "sacctmgr -P show assoc format=ID,Cluster,Account,ParentName,User,"
    "Partition,Share,GrpJobs,GrpTRES,MaxJobs,MaxTRES,MaxWall,QOS,DefaultQOS",
    "qos.txt": "sacctmgr -P show qos",
    "events.txt": "sacctmgr -P show event start=2020-01-01",
    "reservations.txt": "sacctmgr -P show reservation start=2020-01-01",
    "reservations_nodes.txt": "sacctmgr -P show reservation start=2020-01-01 "
    "format=ID,Name,Start,End,NodeName,Flags,Associations,TRES",
}
SQUEUE = "squeue --all --array --noheader --states=PENDING --format=%i|%r"
SSHARE = "sshare -a -P --format=Account,User,RawUsage,FairShare"


def sections(path):
    """The lines of a case's description, by the [heading] above them."""
    found = defaultdict(list)
    for line in path.read_text().splitlines():
        if heading := re.fullmatch(r"\[(.+)\]", line):
            lines = found[heading[1]]
        elif line.strip():
            lines.append(line)
    return found


def record(case):
    """Runs a case, and returns the text of each file of its recording."""
    files = {"slurm.conf": configuration("\n".join(case["slurm.conf"]))}
    if case["gres.conf"]:
        files["gres.conf"] = "\n".join(case["gres.conf"]) + "\n"
    accounts = case["accounts"] or ONE_ACCOUNT
    with slurm_cluster(files, accounts + case["sacctmgr"]) as cluster:
        recorder = Recorder(cluster, files["slurm.conf"])
        recorder.play(case["commands"])
        return files | recorder.export()


class Recorder:
    """Gives a case's commands at their times, and takes snapshots between them."""

    def __init__(self, cluster, slurm_conf):
        self.cluster = cluster
        self.multifactor = "priority/multifactor" in slurm_conf
        self.slow_backfill = "bf_interval=1," not in slurm_conf
        self.job_ids = {}
        self.texts = defaultdict(str)

    def output(self, command):
        return self.cluster.run(*command.split()).stdout

    def play(self, lines):
        commands = defaultdict(list)
        for line in lines:
            second, user, *words = shlex.split(line)
            commands[int(second)].append((user, words))
        start = int(time.time()) + 2.1
        for second in range(LONGEST):
            time.sleep(max(0, start + second - time.time()))
            for user, words in commands[second]:
                self.give(user, words)
            if second % 30 == 29 and self.multifactor:
                self.snapshot("sprio.txt", "sprio -l")
                self.snapshot("sshare.txt", SSHARE)
            if second % 10 == 9:
                if self.slow_backfill:
                    self.note_backfill_cycle()
                self.snapshot("squeue.txt", SQUEUE)
                is_empty = not self.output("squeue --all --noheader")
                if is_empty and not any(commands[s] for s in range(second, LONGEST)):
                    return

    def give(self, user, words):
        words = [word.format_map(self.job_ids) for word in words]
        done = self.cluster.run(*words, user=user, check=False)
        if submitted := re.search(r"Submitted batch job (\d+)", done.stdout):
            self.job_ids[words[words.index("-J") + 1]] = submitted[1]
        if done.returncode:
            print(f"{shlex.join(words)}: {done.stderr.strip()}", flush=True)
        if words[:3] == ["scontrol", "create", "reservation"]:
            self.texts["scontrol_reservation.txt"] = self.output("scontrol show reservation")

    def snapshot(self, name, command):
        now = int(time.time())
        self.texts[name] += f"# time={now} {command}\n{self.output(command)}"

    def note_backfill_cycle(self):
        cycle = re.search(r"Last cycle when: .*?(\d{10})", self.output("sdiag"))
        if cycle and cycle[1] not in self.texts["backfill_cycles.txt"]:
            self.texts["backfill_cycles.txt"] += f"{cycle[1]}\n"

    def export(self):
        time.sleep(8)  # the controller writes to the database every few seconds
        self.texts.setdefault("scontrol_reservation.txt", self.output("scontrol show reservation"))
        # By ids, since a search by time leaves out the jobs that never became eligible.
        self.texts["sacct.txt"] = self.output(f"{SACCT} --jobs={','.join(self.job_ids.values())}")
        self.output("sacctmgr dump demo file=dump.cfg")
        self.texts["sacctmgr_dump.cfg"] = self.output("cat dump.cfg")
        return self.texts | {name: self.output(command) for name, command in EXPORTS.items()}


def first_starts(sacct):
    """By job name and array index: seconds from the first submission to its start, and nodes."""
    rows = list(csv.DictReader(sacct.splitlines(), delimiter="|"))
    origin = min(int(row["Submit"]) for row in rows)
    starts = {}
    for row in sorted(rows, key=lambda row: row["Submit"]):
        if row["NodeList"] != "None assigned":
            name = row["JobName"] + row["JobID"].lstrip("0123456789")
            starts.setdefault(name, (int(row["Start"]) - origin, row["NodeList"]))
    return starts


def races(first, second):
    """A sentence on how far two runs of a case agree."""
    first, second = first_starts(first), first_starts(second)
    gaps = {job: abs(first[job][0] - second[job][0]) for job in first if job in second}
    close = [job for job, gap in gaps.items() if gap <= 5]
    moved = [job for job in close if first[job][1] != second[job][1]]
    others = sorted((first.keys() | second.keys()) - set(close))
    return (
        f"Races: a second, independent run gave {len(close)} of {len(first)} starts within "
        f"{max(gaps[job] for job in close)} s, on the same nodes"
        + (f" but for {', '.join(moved)}" if moved else "")
        + (f". It differs in {', '.join(others)}." if others else ".")
    )


def write(folder, again, delay):
    time.sleep(delay)  # a cluster's start takes the processor for a few seconds
    case = sections(folder / "case.txt")
    texts = record(case)
    about = ["Slurm from Debian's packages, one slurmd per emulated node; jobs only sleep."]
    about += case["about"]
    if again:
        about.append(races((folder / "sacct.txt").read_text(), texts["sacct.txt"]))
        texts = {}
    for name, text in {**texts, "about.txt": "\n".join(about) + "\n"}.items():
        (folder / name).write_text(text)
    print(folder.name, about[-1] if again else "recorded", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each with a case.txt")
    parser.add_argument("--again", action="store_true", help="only compare with the recording")
    arguments = parser.parse_args()
    with ThreadPoolExecutor(len(arguments.folders)) as pool:
        runs = [
            pool.submit(write, folder, arguments.again, 5 * index)
            for index, folder in enumerate(arguments.folders)
        ]
    for run in runs:
        run.result()
