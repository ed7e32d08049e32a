"""The conditions of `--dependency`, and the jobs that wait for each."""

from __future__ import annotations

import math
import re
from typing import Final, final

from elastisim_py.features.slurm.policy.jobs import SlurmJob
from elastisim_py.model.job import JobSpec

SINGLETON: Final = "singleton"
_TARGET: Final = re.compile(r"(\d+(?:_\d+)?)(?:_\*)?(?:\+(\d{1,9}))?")


def conditions_in(text: str) -> list[tuple[str, str, float]]:
    """The kind, the job's id and the delay of each condition, from `afterok:7:8_1,after:9+5`."""
    found = []
    for condition in re.split("[,?]", text) if text else []:
        kind, *targets = (
            condition.split(":") if condition[:1].isalpha() else ["afterany", condition]
        )
        if kind == SINGLETON:
            found.append((kind, "", 0.0))
        for target in targets:
            match = _TARGET.match(target)
            if match:
                found.append((kind, str(match[1]), 60.0 * int(match[2] or 0)))
    return found


@final
class _Target:
    """A job or an array that some condition names, or the jobs of one user and name."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.pending = 0
        self.unfinished: dict[int, SlurmJob] = {}
        self.has_failure = False
        self.last_start = 0.0
        self.waiting: dict[int, SlurmJob] = {}


@final
class Verdict:
    """When a job's dependencies are met; infinity if that is open. `detail` names the first."""

    def __init__(self, time: float, is_never: bool, detail: str) -> None:
        self.time = time
        self.is_never = is_never
        self.detail = detail


@final
class Dependencies:
    """Follows the jobs on which others depend. One that the record lacks has ended long ago."""

    def __init__(self, specs: list[JobSpec], parents: dict[int, tuple[int, ...]]) -> None:
        self._named: set[str] = set()
        self._targets: dict[str, _Target] = {}
        self._member_of: dict[int, list[_Target]] = {}
        self._conditions: dict[int, list[tuple[str, _Target, float]]] = {}
        for spec in specs:
            for kind, name, _ in conditions_in(spec.attributes.get("dependency", "")):
                self._named.add(_namesakes(spec) if kind == SINGLETON else name)
                if kind == "aftercorr":
                    self._named.add(f"{name}_{_task(spec)}")
        for numbers in parents.values():
            for number in numbers:
                self._targets[f"#{number}"] = _Target(specs[number].name)
                self._targets[f"#{number}"].pending = 1
        self._awaited = set(self._targets)  # parents that are not submitted yet

    def submitted(self, job: SlurmJob) -> None:
        """Finds the jobs that its conditions name."""
        if not (self._named or self._targets):
            return
        spec = job.core.spec
        member_of: list[_Target] = []
        for name in dict.fromkeys([job.label, job.label.partition("_")[0], _namesakes(spec)]):
            if name in self._named:
                if name not in self._targets or (
                    name == job.label and not self._targets[name].unfinished
                ):
                    self._targets[name] = _Target(name)
                self._targets[name].pending += 1
                member_of.append(self._targets[name])
        if f"#{job.id}" in self._awaited:
            self._awaited.remove(f"#{job.id}")
            member_of.append(self._targets[f"#{job.id}"])
        for target in member_of:
            target.unfinished[job.id] = job
        if member_of:
            self._member_of[job.id] = member_of
        conditions: list[tuple[str, _Target, float]] = []
        for kind, name, delay in conditions_in(spec.attributes.get("dependency", "")):
            if kind == SINGLETON:
                name = _namesakes(spec)
            elif kind == "aftercorr" and f"{name}_{_task(spec)}" in self._targets:
                name = f"{name}_{_task(spec)}"
            conditions.append((kind, self._targets.get(name) or _Target(""), delay))
        kind = "afterany" if conditions else "afterok"  # `depends_on` alone means the latter
        conditions += [(kind, self._targets[f"#{parent}"], 0.0) for parent in job.core.parents]
        if conditions:
            self._conditions[job.id] = conditions

    def started(self, job: SlurmJob, now: float) -> list[SlurmJob]:
        """For a job's first start. Returns the jobs that should be judged again."""
        affected: list[SlurmJob] = []
        self._conditions.pop(job.id, None)
        for target in self._member_of.get(job.id, []):
            target.pending -= 1
            target.last_start = now
            if not target.pending:
                affected.extend(target.waiting.values())
        return affected

    def ended(self, job: SlurmJob, is_ok: bool, has_run: bool, now: float) -> list[SlurmJob]:
        """The same for its end."""
        affected = [] if has_run else self.started(job, now)
        for target in self._member_of.pop(job.id, []):
            del target.unfinished[job.id]
            target.has_failure |= not is_ok
            if not target.unfinished:
                affected.extend(target.waiting.values())
                target.waiting = {}
            elif "|" in target.name:
                affected.append(next(iter(target.unfinished.values())))
        return affected

    def judge(self, job: SlurmJob) -> Verdict | None:
        """None for a job without dependencies."""
        conditions = self._conditions.get(job.id)
        if conditions is None:
            return None
        verdicts = [_judge(job, kind, target, delay) for kind, target, delay in conditions]
        if "?" in job.core.spec.attributes.get("dependency", "") and not job.core.parents:
            possible = [verdict for verdict in verdicts if not verdict.is_never]
            return min(possible or verdicts, key=lambda verdict: verdict.time)
        return max(verdicts, key=lambda verdict: (verdict.is_never, verdict.time))


def _judge(job: SlurmJob, kind: str, target: _Target, delay: float) -> Verdict:
    if not target.name:
        return Verdict(0.0, False, "")
    detail = kind if kind == SINGLETON else f"{kind}:{target.name}"
    if kind == SINGLETON:
        is_open = next(iter(target.unfinished)) != job.id
    else:
        is_open = target.pending > 0 or (kind != "after" and bool(target.unfinished))
    if is_open:
        target.waiting[job.id] = job
        return Verdict(math.inf, False, detail)
    if kind == "after":
        return Verdict(target.last_start + delay, False, detail)
    if kind in ("afterok", "aftercorr") if target.has_failure else kind == "afternotok":
        return Verdict(math.inf, True, detail)
    return Verdict(0.0, False, detail)


def _namesakes(spec: JobSpec) -> str:
    return f"{spec.attributes.get('user', '')}|{spec.attributes.get('job_name', '')}"


def _task(spec: JobSpec) -> str:
    label: str = spec.attributes.get("original_id", "")
    return label.partition("_")[2]
