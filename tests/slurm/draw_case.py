"""Draws cases for record.py at random: python draw_case.py FOLDER SEED [TOPIC ...]"""

import math
import random
import sys
from pathlib import Path

NODE = "NodeHostname=ctl NodeAddr=127.0.0.1 Sockets=1 ThreadsPerCore=1 RealMemory=16000"
SHARED = "PartitionName=batch Nodes=ALL Default=YES MaxTime=10 State=UP"
JOBS = 14


class Case:
    """The sections of a case.txt. Half of the cases on whole nodes use select/linear."""

    def __init__(self, topic, seed):
        self.draw, self.seed = random.Random(f"{topic} {seed}"), seed
        self.sections = {"slurm.conf": [], "gres.conf": [], "accounts": [], "sacctmgr": []}
        self.commands = []
        self.seconds = sorted(self.draw.sample(range(3, 120, 3), JOBS))

    def whole_nodes(self):
        if self.draw.random() < 0.5:
            self.add("slurm.conf", "SelectType=select/linear", "SelectTypeParameters=", SHARED)

    def variant(self, *choices):
        return choices[self.seed % len(choices)]

    def add(self, section, *lines):
        self.sections[section] += lines

    def submit(self, number, options, user="", status=0):
        run_time = self.draw.randint(15, 75)
        limit = math.ceil((run_time + 5) / 60) + self.draw.choice([0, 0, 1, 2])
        user = user or f"u{self.draw.randint(1, 6)}"
        line = f"{user} sbatch -J j{number} {options} -t {limit} job.sh {run_time} {status}"
        self.commands.append((self.seconds[number], line))

    def nodes(self):
        return self.draw.choice([1, 1, 2, 2, 2, 3, 3, 4, 5, 6])

    def text(self, about):
        commands = [f"{second} {line}" for second, line in sorted(self.commands)]
        sections = {"about": [about], **self.sections, "commands": commands}
        return "\n".join(
            f"[{name}]\n" + "\n".join(lines) + "\n" for name, lines in sections.items() if lines
        )


def gpus(case):
    """Shared nodes, half of which have GPUs."""
    draw = case.draw
    case.add(
        "slurm.conf",
        *("SelectTypeParameters=CR_Core_Memory", "DefMemPerCPU=1000", "GresTypes=gpu", SHARED),
        "AccountingStorageTRES=gres/gpu",
        f"NodeName=n[1-2] {NODE} Port=[17001-17002] CPUs=8 CoresPerSocket=8 Gres=gpu:4",
        f"NodeName=n[3-4] {NODE} Port=[17003-17004] CPUs=8 CoresPerSocket=8",
    )
    case.add("gres.conf", "NodeName=n[1-2] Name=gpu File=/var/gpu[0-3]")
    for number in range(JOBS):
        cores, count = draw.choice([1, 2, 2, 4]), draw.choice([1, 1, 2, 2, 3, 4])
        forms = [
            f"-n{cores} --gres=gpu:{count}",
            f"-N1 -c{cores} --gres=gpu:{count}",
            f"-N2 -n{2 * cores} --gpus-per-node={count}",
            f"--gpus={draw.randint(1, 6)}",
            f"-n{count} --gpus-per-task=1",
            f"-N1 -n{2 * cores} --mem={draw.choice([2, 6, 12])}G",
            f"-n{draw.randint(3, 16)}",
        ]
        case.submit(number, draw.choice(forms))


def tree(case):
    """Fair Tree over three levels of accounts, with age and size."""
    draw = case.draw
    case.whole_nodes()
    case.add(
        "slurm.conf",
        *("PriorityType=priority/multifactor", "PriorityCalcPeriod=1"),
        f"PriorityDecayHalfLife={draw.choice([2, 5, 60])}",
        f"PriorityMaxAge={draw.choice([2, 5, 10])}",
        *(f"PriorityWeight{f}={draw.randint(1, 9)}000" for f in ("Fairshare", "Age", "JobSize")),
    )
    for name in ("a", "b", "aa", "ab", "ba", "aaa", "aab"):
        parent = name[:-1] or "root"
        case.add("accounts", f"add account {name} parent={parent} fairshare={draw.randint(1, 9)}")
    for number, name in enumerate(("aaa", "aaa", "aab", "ab", "ba", "b"), 1):
        case.add("accounts", f"add user u{number} account={name} fairshare={draw.randint(1, 4)}")
    for number in range(JOBS):
        case.submit(number, f"-N{case.nodes()}")


def groups(case):
    """Limits on the nodes, CPUs and jobs of accounts, users and a QOS."""
    draw = case.draw
    case.whole_nodes()
    case.add(
        "accounts",
        f"add qos few GrpJobs={draw.randint(1, 2)}",
        f"add account a GrpTRES=node={draw.randint(5, 6)} QOS=normal,few DefaultQOS=normal",
        f"add account aa parent=a GrpJobs={draw.randint(1, 3)}",
        f"add account b GrpTRES=cpu={draw.choice([12, 16, 18])} QOS=normal,few DefaultQOS=normal",
        *("add user u1,u2 account=aa", "add user u3 account=a MaxJobs=1"),
        "add user u4,u5,u6 account=b",
    )
    for number in range(JOBS):
        case.submit(number, f"-N{draw.randint(1, 3)} -q {draw.choice(['few', *['normal'] * 3])}")


def suspension(case):
    """Pre-emption by suspension, between two tiers."""
    is_linear = case.draw.random() < 0.5
    if is_linear:
        case.add("slurm.conf", "SelectType=select/linear", "SelectTypeParameters=")
    partition = "Nodes=ALL MaxTime=10 OverSubscribe=FORCE:1 State=UP"
    case.add(
        "slurm.conf",
        *("PreemptType=preempt/partition_prio", "PreemptMode=SUSPEND,GANG"),
        f"PartitionName=low Default=YES PriorityTier=1 {partition}",
        f"PartitionName=high PriorityTier=10 PreemptMode=OFF {partition}",
    )
    for number in range(JOBS):
        nodes, name = case.nodes(), case.draw.choice(["low", "low", "high"])
        case.submit(number, f"-p {name} -N{nodes}" + ("" if is_linear else f" -n{4 * nodes}"))


def tiers(case):
    """Three tiers. The lowest is cancelled or requeued, and the next is suspended."""
    draw = case.draw
    sharing, form = case.variant(
        ("FORCE:1", "linear"),
        ("NO", "--exclusive"),
        ("EXCLUSIVE", ""),
        ("FORCE:1", "--ntasks-per-node=4"),
        ("NO", "linear"),
        ("FORCE:1", "--exclusive"),
        ("NO", "--ntasks-per-node=4"),
    )
    if form == "linear":
        case.add("slurm.conf", "SelectType=select/linear", "SelectTypeParameters=")
    partition = f"Nodes=ALL MaxTime=10 OverSubscribe={sharing} State=UP"
    mode = draw.choice(["CANCEL", "REQUEUE"])
    case.add(
        "slurm.conf",
        *("PreemptType=preempt/partition_prio", "PreemptMode=SUSPEND,GANG"),
        "AuthInfo=cred_expire=20",
        f"PartitionName=low Default=YES PriorityTier=1 PreemptMode={mode} {partition}",
        f"PartitionName=mid PriorityTier=5 PreemptMode=SUSPEND {partition}",
        f"PartitionName=high PriorityTier=10 PreemptMode=OFF {partition}",
    )
    for number in range(JOBS):
        name = draw.choice(["low", "mid", "mid"] + ["high"] * (number // 3))
        case.submit(number, f"-p {name} -N{min(case.nodes(), 4)} {form.replace('linear', '')}")


def reservations(case):
    """A reservation for one user, with jobs inside and outside it."""
    draw = case.draw
    case.whole_nodes()
    first, start = draw.randint(1, 6), draw.randint(20, 100)
    where = f"Nodes=n[{first}-{first + 2}] StartTime=now+{start} Duration=4"
    case.commands.append(
        (0, f"root scontrol create reservation ReservationName=own Users=u1 {where}")
    )
    inside = draw.sample(range(JOBS), 3)
    for number in range(JOBS):
        if number in inside:
            case.submit(number, f"--reservation=own -N{draw.randint(1, 3)}", "u1")
        else:
            case.submit(number, f"-N{draw.randint(1, 3)}")


def dependencies(case):
    """Arrays with aftercorr, and lists of dependencies."""
    draw = case.draw
    case.whole_nodes()
    case.submit(0, f"-a 0-3%{draw.randint(2, 4)} -N1")
    case.submit(1, "-a 0-3 -d aftercorr:{j0} -N1")
    for number in range(2, JOBS):
        kinds = [draw.choice(["after", "afterany", "afterok"]) for _ in range(2)]
        conditions = [f"{kind}:{{j{draw.randrange(number)}}}" for kind in kinds]
        option = f"-d {draw.choice(',?').join(conditions)} " if draw.random() < 0.4 else ""
        case.submit(number, f"{option}-N{draw.randint(1, 3)}")


def drains(case):
    """Nodes are drained, whether busy or not, and resumed."""
    draw = case.draw
    case.whole_nodes()
    for node in draw.sample(range(1, 9), 2):
        start, update = draw.randrange(10, 100, 3), f"root scontrol update NodeName=n{node}"
        case.commands.append((start, f"{update} State=DRAIN Reason=check"))
        case.commands.append((start + draw.randint(80, 130), f"{update} State=RESUME"))
    for number in range(JOBS):
        case.submit(number, f"-N{min(case.nodes(), 4)}")


TOPICS = {
    f.__name__: f
    for f in (gpus, tree, groups, suspension, tiers, reservations, dependencies, drains)
}

if __name__ == "__main__":
    parent, seed, *topics = sys.argv[1:]
    for topic in topics or TOPICS:
        drawn = Case(topic, int(seed))
        TOPICS[topic](drawn)
        folder = Path(parent, f"drawn_{topic}_{seed}")
        folder.mkdir(parents=True)
        (folder / "case.txt").write_text(drawn.text(TOPICS[topic].__doc__))
