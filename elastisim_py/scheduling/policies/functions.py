"""A user's functions as parts of a policy. The parts count in ids; the functions see objects."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from inspect import Parameter, signature
from numbers import Integral, Real
from operator import attrgetter
from typing import Any

from elastisim_py.adapters.elastisim.view import Job
from elastisim_py.model import policy_parts as parts
from elastisim_py.model.job import JobState
from elastisim_py.model.nodes import NodeList
from elastisim_py.scheduling.policies.replica import Replica

Function = Callable[..., Any]

# What each function may be given. It gets as many of these as it needs, but at least the least.
_ARGUMENTS = {
    "order": (1, ("job", "now")),
    "estimates": (1, ("job",)),
    "admit": (1, ("job", "now", "running")),
    "placement": (3, ("job", "free", "count")),
    "resize": (3, ("running", "waiting", "free")),
}
PARTS_WITH_FUNCTIONS = tuple(_ARGUMENTS)


def argument_count(part: str, function: Function) -> int:
    """How many arguments it is to get. Raises `TypeError` if it cannot take any of those sets."""
    least, names = _ARGUMENTS[part]
    try:
        takes = signature(function)
    except ValueError:  # some built-in functions do not tell
        return least
    own_names = list(takes.parameters)
    for count in range(least, len(names) + 1):
        try:
            takes.bind(*names[:count])
        except TypeError:
            continue
        # Our names in other places, as in admit(job, running), would get the wrong values.
        pairs = zip(own_names, names[:count], strict=False)
        if all(own == name or own not in names for own, name in pairs):
            return count
    forms = " or ".join(f"({', '.join(names[:n])})" for n in range(least, len(names) + 1))
    bare = [each.replace(annotation=Parameter.empty) for each in takes.parameters.values()]
    raise TypeError(f"a function for {part} must take {forms}, not ({', '.join(map(str, bare))})")


def with_functions(
    policy: parts.Parts, functions: Mapping[str, Function], replica: Replica
) -> parts.Parts:
    """The policy, with each of the functions in the place of its part."""
    made = {part: _MAKERS[part](function, replica) for part, function in functions.items()}
    return policy._replace(**made)


def _order(function: Function, replica: Replica) -> parts.SortKey:
    count = argument_count("order", function)
    if count == 1 and _has_parameter(function, "now"):
        replica.cluster.notice(
            "the order's argument 'now' has a default, so it is not given the time, and each job's "
            "key is taken only once"
        )

    def key(job: int, now: float) -> Any:
        answer = function(*(replica.views[job], now)[:count])
        if answer is None:
            replica.cluster.notice("the order returns None, which leaves jobs in order of arrival")
        elif _has_nan(answer):
            raise ValueError(f"the order's key for job {job} is {answer!r}, which cannot be sorted")
        return answer

    return parts.SortKey(key, count == 2)


def _has_parameter(function: Function, name: str) -> bool:
    try:
        return name in signature(function).parameters
    except ValueError:
        return False


def _has_nan(key: Any) -> bool:
    return any(map(_has_nan, key)) if isinstance(key, tuple | list) else bool(key != key)


def _estimates(function: Function, replica: Replica) -> parts.EstimatedBy:
    def estimate(job: int) -> float:
        seconds = function(replica.views[job])
        if not (isinstance(seconds, Real) and 0 <= float(seconds) < math.inf):
            raise ValueError(f"the estimate of job {job} must be some seconds, not {seconds!r}")
        return float(seconds)

    return parts.EstimatedBy(estimate)


def _admit(function: Function, replica: Replica) -> parts.Admit:
    count = argument_count("admit", function)

    def admit(job: int, now: float, running: dict[int, NodeList]) -> bool:
        with _on_their_nodes(running if count == 3 else {}, replica) as others:
            answer = function(*(replica.views[job], now, others)[:count])
        if answer is None:
            raise ValueError(f"admit must return True or False, but returned None for job {job}")
        return bool(answer)

    return admit


@contextmanager
def _on_their_nodes(running: dict[int, NodeList], replica: Replica) -> Iterator[list[Job]]:
    """Jobs that this call has started get their nodes only at its end, but count with them now."""
    jobs = [replica.views[job] for job in sorted(running)]
    new = [job for job in jobs if job.state is JobState.PENDING]
    for job in new:
        job.assigned_nodes = [replica.nodes[node] for node in running[job.identifier]]
        job._node_ids = None
    try:
        yield jobs
    finally:
        for job in new:
            job.assigned_nodes, job._node_ids = [], None


def _placement(function: Function, replica: Replica) -> parts.ChosenNodes:
    def choose(job: int, free: list[int], count: int) -> list[int]:
        offered = sorted((replica.nodes[node] for node in free), key=attrgetter("identifier"))
        answer = function(replica.views[job], offered, count)
        if not (answer is None or isinstance(answer, Iterable)):
            raise ValueError(f"the placement must return a list of nodes or None, not {answer!r}")
        nodes = [] if answer is None else list(answer)
        chosen = [getattr(node, "position", -1) for node in nodes]
        if chosen and (len(chosen) != count or len(set(chosen).intersection(free)) != count):
            ids = [getattr(node, "identifier", node) for node in nodes]
            raise ValueError(f"the placement must return {count} of the free nodes, not {ids}")
        return chosen

    return parts.ChosenNodes(choose)


def _resize(function: Function, replica: Replica) -> parts.SizedBy:
    def sizes(running: list[int], waiting: list[int], free: int) -> dict[int, int]:
        views = replica.views
        answer = function([views[job] for job in running], [views[job] for job in waiting], free)
        if answer is None:
            return {}
        if not isinstance(answer, Mapping):
            raise ValueError(f"resize must return a dictionary of jobs and sizes, not {answer!r}")
        offered = {*running, *waiting}
        for job, size in answer.items():
            if not (isinstance(job, Job) and job.identifier in offered):
                raise ValueError(f"resize gave a size to {job!r}, which is not a job that it got")
            if not isinstance(size, Integral):
                raise ValueError(f"resize gave {job!r} the size {size!r}, not a whole number")
        return {job.identifier: int(size) for job, size in answer.items()}

    return parts.SizedBy(sizes)


_MAKERS: dict[str, Callable[[Function, Replica], Any]] = {
    "order": _order,
    "estimates": _estimates,
    "admit": _admit,
    "placement": _placement,
    "resize": _resize,
}
