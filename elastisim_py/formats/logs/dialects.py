"""The layouts of tables that we know. A new site needs one more `Dialect` in `KNOWN`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Dialect(NamedTuple):
    """A layout of columns. Their names are written as `column_key` gives them.

    A table is in this dialect if it has all of `marks`. `columns` lists the names that each field
    may have; the first that the table has counts. `scales` turns a column's plain numbers into
    seconds or whole units, and `statuses` its codes into Slurm's words, with `*` for any other.
    `unit` is the one to replay by, if the sizes are not to decide.

    In an `is_accounting` log, rows with one id are repeats, attempts or parts of one job. With
    `limit_may_be_seconds`, some copies of the layout count the limit in seconds, against `scales`.
    """

    name: str
    marks: str = ""
    columns: Mapping[str, str] = {}
    scales: Mapping[str, float] = {}
    statuses: Mapping[str, str] = {}
    unit: str = ""
    is_accounting: bool = False
    limit_may_be_seconds: bool = False


_USUAL = {
    "id": "jobid jobidraw id job jobnumber",
    "raw_id": "jobidraw",
    "cluster": "cluster",
    "name": "jobname name",
    "user": "user username userid uid",
    "account": "account project group groupid",
    "queue": "partition queue queuename",
    "qos": "qos",
    "status": "state status jobstate",
    "node_list": "nodelist",
    "depends_on": "dependson dependency dependencies",
    "submit_line": "submitline",
    "submit": "submit submittime submitted submittedtime submissiontime arrivaltime arrival",
    "eligible": "eligible eligibletime",
    "start": "start starttime started startingtime",
    "end": "end endtime ended finishtime",
    "wait": "wait waittime waitingtime",
    "run_time": "elapsedraw elapsed runtime duration executiontime",
    "suspended": "suspended",
    "limit": "timelimitraw timelimit limit wallclockreq requestedtime walltime",
    "nodes": "nnodes allocnodes numnodesalloc nodes numnodes nodesalloc nodecount "
    "reqnodes nodesreq requestednodes numnodesreq",
    "cores": "alloccpus ncpus numcoresalloc cores cpus numcores numcpus processors procs",
    "requested_cores": "reqcpus requestedcores processorsreq coresreq cpusreq numcoresreq",
    "gpus": "gpus numgpusalloc numgpus ngpus gpusreq numgpusreq",
    "tres": "alloctres",
    "gres": "allocgres reqgres reqtres",
    "energy": "consumedenergyraw consumedenergy",
    "watts_per_node": "wattspernode",
}
# In any dialect, but read only for shared nodes. Plain numbers of memory count MiB.
REQUEST_COLUMNS = {
    "memory": "reqmem memorymib memory mem memorygib memorygb memgb",
    "node_memory": "memperpodgb",
    "requested_nodes": "reqnodes",
    "requested_tres": "reqtres tresreq",
    "gpu_types": "gpuspec gputype gputypes",
    "features": "constraints features",
}
REQUEST_SCALES = dict.fromkeys(["memorygib", "memorygb", "memgb", "memperpodgb"], 1024.0)
ANY_TABLE = Dialect("table", columns=_USUAL, scales={"timelimitraw": 60})
SACCT = ANY_TABLE._replace(name="sacct", is_accounting=True)
ONLY_IN_SACCT = {"jobidraw", "elapsedraw", "timelimitraw", "alloctres", "reqtres", "alloccpus"}

# `enum job_states` in slurm.h, and the two flags that the database stores in place of a state.
_SLURM_STATES = (
    *("pending", "running", "suspended", "completed", "cancelled", "failed", "timeout"),
    *("node_fail", "preempted", "boot_fail", "deadline", "out_of_memory"),
)
_SLURM_CODES = {str(code): state for code, state in enumerate(_SLURM_STATES)}
_SLURM_CODES |= {"1024": "requeued", "8192": "resizing"}
_GPU_CLUSTER = {
    "id": "jobid",
    "user": "user",
    "status": "state",
    "submit": "submittime",
    "start": "starttime",
    "end": "endtime",  # not `duration`, which in the Kalos trace includes the wait
    "nodes": "nodenum",
    "cores": "cpunum",
    "gpus": "gpunum",
}
KNOWN = (
    Dialect(
        "Slurm's job table",
        "timesubmit timestart",
        _USUAL
        | {
            "id": "idjob jobid id",
            "array_job": "idarrayjob",
            "array_task": "idarraytask",
            "het_job": "hetjobid",
            "het_offset": "hetjoboffset",
            "user": "user username iduser",
            "account": "account idgroup",
            "qos": "qos idqos",
            "submit": "timesubmit",
            "eligible": "timeeligible",
            "start": "timestart",
            "end": "timeend",
            "suspended": "timesuspended",
            "tres": "tresalloc",
            "gres": "gresalloc tresreq",
        },
        {"timelimit": 60},
        _SLURM_CODES,
        is_accounting=True,
    ),
    Dialect(
        "PM100 or Adastra",
        "numnodesalloc jobstate submittime",
        _USUAL | {"node_list": "nodes"},
        {"timelimit": 60},
        limit_may_be_seconds=True,
    ),
    Dialect(
        "ALCF",
        "queuedtimestamp",
        {
            "id": "jobname cobaltjobid",
            "cluster": "machinename",
            "user": "usernamegenid",
            "account": "projectnamegenid",
            "queue": "queuename",
            "status": "exitstatus exitcode",
            "submit": "queuedtimestamp",
            "start": "starttimestamp",
            "end": "endtimestamp",
            "run_time": "runtimeseconds",
            "limit": "walltimeseconds",
            "nodes": "nodesused nodesrequested",
            "cores": "coresused",
            "requested_cores": "coresrequested",
        },
        statuses={"0": "completed", "*": "failed"},
        unit="node",
    ),
    Dialect(
        "Batsim or evalys table",
        "submissiontime startingtime",
        _USUAL
        | {
            "name": "profile jobname name",
            "status": "finalstate success state status",
            "nodes": "requestednumberofresources requestednumberofprocessors " + _USUAL["nodes"],
            "node_ranges": "allocatedresources allocatedprocessors",
            "part": "part",
        },
        statuses={
            **dict.fromkeys(["1", "true", "completed_successfully"], "completed"),
            **dict.fromkeys(["0", "false", "completed_walltime_reached"], "killed"),
            "completed_killed": "cancelled",
            "completed_failed": "failed",
        },
    ),
    Dialect("Helios", "vc gpunum nodenum submittime", _GPU_CLUSTER | {"queue": "vc"}),
    Dialect("Acme", "gputime gpunum nodenum submittime", _GPU_CLUSTER | {"name": "type"}),
    Dialect(
        "Philly",
        "timestamp duration numgpus",
        {"submit": "timestamp", "run_time": "duration", "gpus": "numgpus", "queue": "cluster"},
    ),
    Dialect(
        "Alibaba pods",
        "cpumilli creationtime",
        {
            "id": "name",
            "qos": "qos",
            "status": "podphase",
            "submit": "creationtime",
            "start": "scheduledtime",
            "end": "deletiontime",
            "cores": "cpumilli",
            "gpus": "numgpu",
            "gpu_share": "gpumilli",
        },
        {"cpumilli": 1e-3, "gpumilli": 1e-3},
    ),
)
