"""A job in Slurm's books: its entry in the queue of each partition, and its run."""

from __future__ import annotations

import math
from typing import Final, final

from elastisim_py.core.job import Job
from elastisim_py.features.slurm.model import Partition
from elastisim_py.features.slurm.policy.accounts import Account, Quality
from elastisim_py.features.slurm.policy.limits import ANYWHERE, ELSEWHERE, JobRules
from elastisim_py.features.slurm.policy.machine import Counts, Machine, Shape
from elastisim_py.model.job import JobSpec
from elastisim_py.model.nodes import Amounts
from elastisim_py.model.text import finite_number

YEAR: Final = 365 * 86400.0  # what Slurm plans with for a job without a limit
PRIORITY: Final = "Priority"
RESOURCES: Final = "Resources"
NODES_NOT_AVAILABLE: Final = "ReqNodeNotAvail"


def figure(spec: JobSpec, attribute: str, default: float = 0.0) -> float:
    """One of a job's attributes as a number."""
    text: str | None = spec.attributes.get(attribute)
    number = None if text is None else finite_number(text)
    return default if number is None else number


@final
class Part:
    """A partition. `blocked_in` is the last main pass in which one of its jobs had to wait."""

    def __init__(self, rules: Partition, index: int, machine: Machine) -> None:
        self.rules = rules
        self.index = index
        self.name: str = rules.name
        self.tier: int = rules.tier
        self.least_loaded_first: bool = rules.least_loaded_first
        self.is_exclusive: bool = rules.oversubscribe == "EXCLUSIVE"
        self.nodes = machine.named(rules.nodes)
        self.capacity = machine.capacity(self.nodes)
        self.blocked_in = -1


@final
class Demand:
    """What a job asks of one partition. Jobs that ask for the same share one.

    `counts` is what it would get on the empty machine, and `requested` what it has named.
    Backfilling plans on its `candidates`, which in Slurm include nodes without its GRES.
    """

    def __init__(
        self, part: Part, shape: Shape, wanted: int, counts: Counts, requested: Counts
    ) -> None:
        self.part = part
        self.shape = shape
        self.nodes = wanted & shape.suited
        has_gres = any(name.startswith("gres/") for name in requested)
        self.candidates = wanted if has_gres else self.nodes
        self.counts = counts
        self.requested = requested


@final
class Array:
    """The tasks of an array. Only a few are in the queue; the others are its `backlog`."""

    def __init__(self, throttle: int, basic_priority: int) -> None:
        self.throttle = throttle
        self.basic_priority = basic_priority
        self.backlog: list[tuple[int, SlurmJob]] = []  # a heap, by id
        self.queued = 0
        self.running = 0


@final
class SlurmJob:
    """A job that has not ended. `submit_time` is also that of a requeue."""

    def __init__(self, job: Job) -> None:
        attributes: dict[str, str] = job.spec.attributes
        self.core = job
        self.id = job.id
        self.label = attributes.get("original_id", str(job.id))
        self.user = attributes.get("user", "")
        self.reservation = attributes.get("reservation", "")
        self.nice = figure(job.spec, "nice")
        self.submit_time = job.submit_time
        self.cancel_time = job.submit_time + figure(job.spec, "cancelled_after", math.inf)
        self.requeued_until = 0.0
        self.ready_time = job.submit_time
        self.accrue_time = math.inf  # from when it ages
        self.basic_priority = 0
        self.entries: list[Entry] = []
        self.array: Array | None = None
        self.run: Run | None = None
        self.is_ready = False  # nothing but the queue keeps it from starting
        self.is_queued = False
        self.is_held = False  # by its user or an operator
        self.has_ended = False
        self.reason = ""
        self.detail = ""
        self.waits_for_limit = False
        self.told = ("", "")  # what the results have of these two
        self.preempts_from = 0.0  # when it may choose victims again
        self.has_plan_in = -1  # the last backfill cycle that reserved nodes for it


@final
class Entry:
    """A job in one of its partitions. The queue is in the order of `key`."""

    def __init__(
        self, demand: Demand, account: Account, qos: Quality, rules: JobRules, limit: float
    ) -> None:
        self.job: SlurmJob
        self.demand = demand
        self.part = demand.part
        self.shape = demand.shape
        self.nodes = demand.nodes
        self.account = account
        self.qos = qos
        self.rules = rules
        self.limit = min(limit, YEAR)
        self.has_limit = limit < YEAR
        self.least_limit = self.limit  # with --time-min, backfilling may lower it to this
        self.names_its_nodes = False
        self.is_over_a_limit = False  # on resources, as backfilling last found
        self.fixed_priority = 0.0  # the part that never changes
        self.priority = 0
        self.key = 0
        self.level = 0  # these two are the parts of `key` above and below the priority
        self.tie = 0
        self.new_nodes = ELSEWHERE if demand.shape.is_whole else ANYWHERE


@final
class Run:
    """A job on its nodes. `end` is when its limit is up, and `amounts` is by node."""

    def __init__(
        self, entry: Entry, nodes: int, counts: Counts, start: float, limit: float
    ) -> None:
        self.entry = entry
        self.job = entry.job
        self.nodes = nodes
        self.counts = counts
        self.amounts: dict[int, Amounts] = {}
        self.start = start
        self.end = start + limit
        self.charged_until = start
        self.suspended_at = math.inf
        self.ended_at = math.inf  # from then, it is completing
        self.mode = ""  # what happens to it if it is pre-empted
        self.was_suspended = False
        self.is_timed = False  # its limit is not the job's own, so the policy must enforce it
        self.is_leaving = False  # in its grace time
        self.tasks: list[int] | None = None  # on each of its nodes
        self.is_configuring = False  # it has its nodes, and waits for them to boot
        self.is_new = True  # the simulation has not carried out its start yet
