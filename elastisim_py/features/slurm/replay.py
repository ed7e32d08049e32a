"""The recorded jobs as a workload. All that the policy needs of a job is in its attributes.

A job's recorded start and nodes go only into `recorded_wait`, for the comparison with the record,
and into `running_on` for a job that ran when the period began.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from typing import Any

from msgspec import structs

from elastisim_py.features.slurm.model import Attempt, Job, Site
from elastisim_py.features.slurm.policy.dependencies import SINGLETON, conditions_in
from elastisim_py.features.slurm.requests import Requests
from elastisim_py.formats.slurm import SlurmSite
from elastisim_py.model.job import JobSpec, JobType
from elastisim_py.model.power import MOST_RECORDED_WATTS, WATTS
from elastisim_py.model.text import counted, number_text
from elastisim_py.workloads.replay import replay_job
from elastisim_py.workloads.workload import Workload

_CUT_SHORT = ("PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "REQUEUED", "RUNNING", "SUSPENDED")
_HOLDS = ("JobHeldUser", "JobHeldAdmin")
_MOST_PARENTS = 100  # in `depends_on`; the policy itself follows any number
_REMARKS = {
    "guessed": "never ran, or was cut short by a pre-emption, a failure or the end of the record; "
    "such a job runs for the median share of its limit among the jobs that got further",
    "held": "was held or blocked to the end of the record, and is left out",
    "requeued": "was requeued by hand or by its script, and is replayed only with its last run",
    "unknown": "waited for something that its submit line does not show, such as a dependency in "
    "its script, and becomes eligible at the recorded time",
}


def workload_of(
    jobs: list[Job], site: Site, machine: SlurmSite, source: str, zone: str
) -> Workload:
    """Its clock starts at the first submission."""
    replay = _Replay(jobs, site, machine)
    specs: list[JobSpec] = []
    for job in jobs:
        if spec := replay.spec(job, len(specs)):
            specs.append(spec)
    epoch = replay.epoch
    origin: dict[str, Any] = {"source": source, "format": "sacct", "unit": "shared"}
    origin |= {"epoch": epoch, "zone": zone, "limits": "requested"}
    if any(WATTS in spec.attributes for spec in specs):
        origin["has_energy"] = True
    if site.since is not None and site.until is not None and site.until > epoch:
        origin["covered"] = [max(0.0, site.since - epoch), site.until - epoch]
    notes = [
        f"{counted(count, 'job')}: each {_REMARKS[key]}" for key, count in replay.remarks.items()
    ]
    return Workload(specs, source, machine.nodes, origin=origin, notes=tuple(notes))


class _Replay:
    def __init__(self, jobs: list[Job], site: Site, machine: SlurmSite) -> None:
        self.epoch = jobs[0].submit
        self.remarks = Counter[str]()
        self._site = site
        self._requests = Requests(site.configuration, machine, jobs)
        self._reservations = {reservation.name for reservation in site.reservations}
        self._names: dict[str, list[str]] = {}  # of the jobs so far, by what dependencies call them
        self._uses = Counter[str]()
        self._array_eligible: dict[tuple[int, float], float] = defaultdict(lambda: math.inf)
        shares, lengths = [], []
        for job in jobs:
            last, key = job.attempts[-1], (job.number, job.submit)
            if job.task is not None and (eligible := job.attempts[0].eligible) is not None:
                self._array_eligible[key] = min(self._array_eligible[key], eligible)
            if _has_run_time(last):
                lengths.append(last.elapsed)
                if job.time_limit and job.time_limit < math.inf:
                    shares.append(min(1.0, last.elapsed / job.time_limit))
        self._shares, self._lengths = sorted(shares), sorted(lengths)

    def spec(self, job: Job, position: int) -> JobSpec | None:
        """None for a job that cannot have had any effect."""
        options, first = job.options, job.attempts[0]
        attributes = self._attributes(job)
        eligible = self._eligible_time(job, attributes)
        if eligible == math.inf:
            self.remarks["held"] += 1
            return None
        recorded = tuple(filter(None, first.partition.split(",")))
        # A list in the submit line that lacks the recorded partition was overridden.
        partitions = options.partitions if set(recorded) <= set(options.partitions) else recorded
        if len(partitions) > 1:
            attributes["partitions"] = ",".join(partitions)
        if partitions:
            attributes["partition"] = partitions[0]
        names = tuple(dict.fromkeys([*recorded, *partitions])) or (
            self._site.configuration.partitions[0].name,
        )
        ran = next((a for a in reversed(job.attempts) if a.start is not None), None)
        size = self._requests.size(
            names, job.requested, ran.allocated if ran else job.requested, options
        )
        if size.node_memory:
            attributes["memory_per_node"] = number_text(size.node_memory)
        limit = (options.time_limit if options.time_min else None) or job.time_limit or math.inf
        run_time = self._run_time(job, limit)
        self._uses[job.id] += 1
        name = job.id if self._uses[job.id] == 1 else f"{job.id}#{self._uses[job.id]}"
        parents = () if "running_on" in attributes else self._parents(job)
        self._remember(job, name)
        spec = replay_job(
            position,
            job.submit - self.epoch,
            size.min_nodes,
            run_time,
            min(limit, 1e18),
            size.gpus_per_node,
            attributes,
            name,
            parents,
            eligible - self.epoch if eligible > job.submit else None,
            size.request,
            size.max_nodes,
        )
        may_requeue = (
            self._site.configuration.requeues if options.requeue is None else options.requeue
        )
        if limit == math.inf or not (may_requeue or len(job.attempts) > 1):
            walltime = 0.0 if limit == math.inf else spec.walltime
            spec = structs.replace(
                spec,
                walltime=walltime,
                on_failure="requeue" if may_requeue or len(job.attempts) > 1 else "fail",
            )
        if size.min_nodes < size.max_nodes and not size.request.tasks:
            spec = spec.running(spec.application, spec.arguments, type=JobType.MOLDABLE)
        if any(attempt.state == "REQUEUED" for attempt in job.attempts[:-1]):
            self.remarks["requeued"] += 1
        return spec

    def _attributes(self, job: Job) -> dict[str, str]:
        options, last, start = job.options, job.attempts[-1], job.first_start
        cancelled = last.end if last.start is None and last.state != "PENDING" else None
        has_failed = _has_run_time(last) and last.state != "COMPLETED"
        kills = options.kill_on_invalid_dependency
        texts = {
            "original_id": job.id,
            "job_name": job.name,
            "user": job.user,
            "account": job.account,
            "qos": job.qos,
            "queue": job.attempts[0].partition,
            "reservation": job.reservation or next(iter(options.reservations), ""),
            "dependency": options.dependency,
            "kill_on_invalid_dependency": "" if kills is None else "yes" if kills else "no",
            "constraint": options.constraint,
            "required_nodes": options.required_nodes,
            "excluded_nodes": options.excluded_nodes,
            "recorded_failure": last.state if has_failed else "",
        }
        numbers = {
            "requested_cores": dict(job.requested)["cpu"],
            "array_throttle": options.array_throttle or None,
            "nice": options.nice or None,
            "time_min": options.time_min,
            "cancelled_after": None if cancelled is None else max(0.0, cancelled - job.submit),
            "recorded_wait": None if start is None else max(0.0, start - job.submit),
            "recorded_run_time": last.elapsed if _has_run_time(last) else None,
            WATTS: _watts_per_node(job),
        }
        texts |= {key: number_text(float(n)) for key, n in numbers.items() if n is not None}
        return {key: text for key, text in texts.items() if text}

    def _eligible_time(self, job: Job, attributes: dict[str, str]) -> float:
        """The recorded one, unless the simulation can work out what kept the job waiting."""
        options, first, since = job.options, job.attempts[0], self._site.since
        for attempt in job.attempts:
            if since is None or attempt.start is None or attempt.start >= since:
                continue
            if attempt is job.attempts[-1] or (attempt.end or math.inf) > since:
                attributes["running_on"] = attempt.nodes or "unknown"
                attributes.pop("dependency", None)
                return attempt.start
        eligible = first.eligible
        if eligible is not None and eligible <= job.submit:
            return job.submit
        conditions = conditions_in(options.dependency)

        is_simulated = any(kind == SINGLETON or name in self._names for kind, name, _ in conditions)
        is_simulated |= attributes.get("reservation") in self._reservations
        is_held = options.is_delayed or first.reason in (*_HOLDS, "BeginTime")
        if is_simulated and not is_held:
            return job.submit
        if options.array_throttle and job.task is not None:
            eligible = self._array_eligible[job.number, job.submit]
        if eligible is None or eligible == math.inf:
            eligible = first.start or (math.inf if first.end is None else first.end + 1)
        if first.reason in _HOLDS:
            attributes["held"] = first.reason
        elif eligible > job.submit and not is_held:
            attributes["delayed"] = (
                first.reason if first.reason not in ("", "None") else "BeginTime"
            )
            self.remarks["unknown"] += 1
        return eligible

    def _run_time(self, job: Job, limit: float) -> float:
        last = job.attempts[-1]
        if _has_run_time(last):
            return last.elapsed + sum(a.elapsed for a in job.attempts if a.state == "RESIZING")
        self.remarks["guessed"] += 1
        longest = max(attempt.elapsed for attempt in job.attempts)
        known, unit = (self._lengths, 1.0) if limit == math.inf else (self._shares, limit)
        further = bisect_right(known, longest / unit)
        if further == len(known):
            return longest if limit == math.inf else max(longest, limit)
        return float(math.ceil(known[(further + len(known)) // 2] * unit))

    def _parents(self, job: Job) -> tuple[str, ...]:
        """Those that must have ended, for any scheduler."""
        if "?" in job.options.dependency:
            return ()
        parents: list[str] = []
        for kind, name, _ in conditions_in(job.options.dependency):
            if kind == "aftercorr" and f"{name}_{job.task}" in self._names:
                name = f"{name}_{job.task}"
            if kind not in ("after", SINGLETON) and len(self._names.get(name, ())) <= _MOST_PARENTS:
                parents += self._names.get(name, ())
        return tuple(dict.fromkeys(parents))

    def _remember(self, job: Job, name: str) -> None:
        self._names[job.id] = [name]
        if job.task is not None:
            self._names.setdefault(str(job.number), []).append(name)


def _watts_per_node(job: Job) -> float | None:
    """Over its last run, if that has ended. One row of a resized job may have the joules of all."""
    if job.attempts[-1].state in ("RUNNING", "SUSPENDED"):
        return None
    rows = [job.attempts[-1], *(each for each in job.attempts[:-1] if each.state == "RESIZING")]
    if not (joules := sum(row.energy or 0.0 for row in rows)):
        return None
    node_seconds = sum(dict(row.allocated)["node"] * _time_on_nodes(row) for row in rows)
    return joules / node_seconds if joules <= MOST_RECORDED_WATTS * node_seconds else None


def _time_on_nodes(attempt: Attempt) -> float:
    """With its suspensions, in which the nodes' counters run on."""
    if attempt.start is None or attempt.end is None:
        return attempt.elapsed
    return max(attempt.elapsed, attempt.end - attempt.start)


def _has_run_time(attempt: Attempt) -> bool:
    return attempt.start is not None and attempt.state not in _CUT_SHORT
