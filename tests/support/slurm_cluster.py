"""A real Slurm from Debian's packages, in namespaces of its own, with no network but loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
PROGRAMS = ("slurmctld", "slurmd", "slurmdbd", "sbatch", "mariadbd", "munged", "ip", "unshare")
UNSHARE = ["unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"]
USERS = tuple(f"u{number}" for number in range(1, 9))

SLURM_CONF = """\
ClusterName=demo
SlurmctldHost=ctl(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
StateSaveLocation=/var/spool/slurm/ctld
SlurmdSpoolDir=/var/spool/slurm/%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd-%n.pid
SlurmctldLogFile=/var/log/slurm/ctld.log
SlurmdLogFile=/var/log/slurm/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=5
MessageTimeout=30
ReturnToService=1
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=ctl
AccountingStorageEnforce=associations,limits,qos
SchedulerType=sched/backfill
SchedulerParameters=bf_interval=1,bf_resolution=1,bf_window=60,sched_interval=1,batch_sched_delay=0
PriorityType=priority/basic
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
NodeName=n[1-8] NodeHostname=ctl NodeAddr=127.0.0.1 Port=[17001-17008] CPUs=4 Sockets=1 \
CoresPerSocket=4 ThreadsPerCore=1 RealMemory=16000
PartitionName=batch Nodes=ALL Default=YES MaxTime=10 State=UP OverSubscribe=EXCLUSIVE
"""

SLURMDBD_CONF = """\
DbdHost=ctl
SlurmUser=root
AuthType=auth/munge
LogFile=/var/log/slurm/dbd.log
PidFile=/run/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=root
"""

JOB_SCRIPT = """\
#!/bin/bash
# job.sh SECONDS [STATUS]. Both may be lists with commas, from which an array's tasks take turns.
IFS=, read -r -a seconds <<<"$1"
IFS=, read -r -a statuses <<<"${2:-0}"
task=${SLURM_ARRAY_TASK_ID:-0}
exec 3<> <(:)
# Many short waits, so that the work stands still while the job is suspended.
for ((left = 2 * seconds[task % ${#seconds[@]}]; left > 0; left--)); do read -r -t 0.5 -u 3; done
exit "${statuses[task % ${#statuses[@]}]}"
"""

# A SuspendProgram and a ResumeProgram, with which a boot takes 20 s.
SUSPEND_SCRIPT = """\
#!/bin/bash
for node in $(/usr/bin/scontrol show hostnames "$1"); do kill -9 "$(<"/run/slurmd-$node.pid")"; done
"""
RESUME_SCRIPT = """\
#!/bin/bash
export PATH=/usr/sbin:/usr/bin
exec </dev/null >/dev/null 2>&1 # Slurm has closed them, and slurmd needs them
sleep 20
for node in $(scontrol show hostnames "$1"); do setsid --fork slurmd -D -b -N "$node"; done
"""


class UnavailableError(Exception):
    """This machine cannot run the cluster; the message says why."""


class Cluster:
    """A running cluster, in which commands can be run."""

    def __init__(self, pid, users):
        self._enter = ["nsenter", f"--target={pid}", "--net", "--mount", "--uts", "--ipc"]
        self._enter += [f"--pid=/proc/{pid}/ns/pid_for_children", "--wdns=/var/jobs"]
        self._ids = {"root": 0, **users}

    def run(self, *words, user="root", check=True, any_file=False, **environment):
        """Runs a command as a user. With `any_file`, it may open the files of a private checkout.

        To Slurm, which knows only the user's id, it is an ordinary user even then.
        """
        become = ["setpriv", f"--reuid={self._ids[user]}", f"--regid={self._ids[user]}"]
        become += ["--clear-groups"]
        if any_file:
            become += ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
        done = subprocess.run(
            [*self._enter, *become, *map(str, words)],
            env={"PATH": PATH, "SLURM_TIME_FORMAT": "%s", **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0 or not check, f"{words}: {done.stdout}{done.stderr}"
        return done


def configuration(changes=""):
    """Our slurm.conf with these lines in place of those that have the same first key.

    A key without a value is left out, so that Slurm's default holds.
    """
    lines = changes.splitlines()
    changed = {line.partition("=")[0] for line in lines}
    kept = [line for line in SLURM_CONF.splitlines() if line.partition("=")[0] not in changed]
    return "".join(f"{line}\n" for line in kept + lines if not line.endswith("="))


@contextmanager
def slurm_cluster(files, accounts, users=USERS):
    """Starts a cluster, and ends all its processes afterwards.

    `files` are those of /etc/slurm by name, and `accounts` are lines of arguments for sacctmgr.
    """
    _check_machine()
    ids = {user: 61001 + index for index, user in enumerate(users)}
    texts = {
        "etc/slurmdbd.conf": SLURMDBD_CONF,
        **{f"etc/{name}": text for name, text in files.items()},
        "passwd": "".join(f"{user}:x:{n}:{n}::/var/jobs:/bin/sh\n" for user, n in ids.items()),
        "group": "".join(f"{user}:x:{n}:\n" for user, n in ids.items()),
        "sacctmgr": "".join(f"{line}\n" for line in ["add cluster demo", *accounts]),
        "job.sh": JOB_SCRIPT,
        "suspend.sh": SUSPEND_SCRIPT,
        "resume.sh": RESUME_SCRIPT,
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "etc").mkdir()
        for name, text in texts.items():
            Path(folder, name).write_text(text)
        with subprocess.Popen(
            [*UNSHARE, "--mount-proc", "bash", Path(__file__).with_suffix(".sh"), folder],
            env={"PATH": PATH},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            _await_ready(process)
            yield Cluster(process.pid, ids)


def _check_machine():
    missing = [name for name in PROGRAMS if not shutil.which(name, path=PATH)]
    if missing:
        raise UnavailableError(f"a real Slurm needs {', '.join(missing)}, from Debian's packages")
    if os.geteuid() != 0:
        raise UnavailableError("only root can start a real Slurm with several users")


def _await_ready(process):
    said = []
    for line in process.stdout:
        if line == "ready\n":
            return
        said.append(line)
    if "isolated\n" not in said:
        raise UnavailableError(f"a real Slurm needs private namespaces: {''.join(said).strip()}")
    raise RuntimeError(f"Slurm did not start:\n{''.join(said)}")
