"""A Slurm site as frozen values: its rules, and the record of its jobs.

Times are Unix seconds, lengths of time are seconds, and memory is in MiB. A limit that is not set
is None. Rules name accounts and QOS in lower case. In flags, modes and states, Slurm's own words
are in upper case. The defaults are Slurm's.
"""

from __future__ import annotations

import math

from msgspec import Struct

# Amounts of trackable resources, such as `cpu`, `mem` or `gres/gpu:a100`, in the order of names.
Tres = tuple[tuple[str, float], ...]

ROOT = "root"
DAY = 86400


class Value(Struct, frozen=True, kw_only=True):
    """Base of all values here."""


class Limits(Value, frozen=True, kw_only=True):
    """Limits on a set of jobs together. `jobs` counts those that run, and `submitted` all."""

    tres: Tres = ()
    tres_minutes: Tres = ()
    tres_run_minutes: Tres = ()
    jobs: int | None = None
    accruing: int | None = None
    submitted: int | None = None
    wall: float | None = None


class JobLimits(Value, frozen=True, kw_only=True):
    """Limits on each single job."""

    tres: Tres = ()
    tres_per_node: Tres = ()
    tres_minutes: Tres = ()
    min_tres: Tres = ()
    wall: float | None = None


class Association(Value, frozen=True, kw_only=True):
    """An account, or with a `user` that user's place in it, perhaps for one `partition` only.

    `parent` is the account above: a user's own account, and nothing for root. `shares` is None for
    `Fairshare=parent`. `group` binds all jobs at and below it. All else includes what it inherits.
    """

    account: str
    user: str = ""
    partition: str = ""
    parent: str = ""
    shares: int | None = 1
    priority: int = 0
    qos: tuple[str, ...] = ()
    default_qos: str = ""
    group: Limits = Limits()
    per_user: Limits = Limits()
    per_job: JobLimits = JobLimits()
    min_priority_to_reserve: int | None = None


class Qos(Value, frozen=True, kw_only=True):
    """A quality of service. `preempts` names others. An empty `preempt_mode` is the cluster's."""

    name: str
    priority: int = 0
    flags: frozenset[str] = frozenset()
    preempts: tuple[str, ...] = ()
    preempt_mode: frozenset[str] = frozenset()
    preempt_exempt_time: float | None = None
    grace_time: float = 0.0
    usage_factor: float = 1.0
    usage_threshold: float | None = None
    limit_factor: float | None = None
    group: Limits = Limits()
    per_account: Limits = Limits()
    per_user: Limits = Limits()
    per_job: JobLimits = JobLimits()
    min_priority_to_reserve: int | None = None


class Reservation(Value, frozen=True, kw_only=True):
    """One stretch of a reservation; one that recurs or was changed has several."""

    name: str
    start: float
    end: float
    nodes: tuple[str, ...]
    flags: frozenset[str] = frozenset()
    tres: Tres = ()


class NodeEvent(Value, frozen=True, kw_only=True):
    """A time in which a node was down or drained. A drain is recorded from when it was empty."""

    node: str
    is_down: bool
    start: float
    end: float  # may be infinite


class Usage(Value, frozen=True, kw_only=True):
    """Billing times seconds in a time before the period, without decay or a QOS's usage factor."""

    start: float
    end: float
    account: str
    user: str
    partition: str
    qos: str
    billing_seconds: float


class Node(Value, frozen=True, kw_only=True):
    """`host` is its name in the platform, which has its resources."""

    name: str
    host: str
    weight: int = 1
    suspend_time: float = math.inf  # these three are its partitions' highest, or the cluster's
    suspend_timeout: float = 30.0
    resume_timeout: float = 60.0


class Partition(Value, frozen=True, kw_only=True):
    """A `PartitionName` line. An empty list of who is allowed admits all."""

    name: str
    nodes: tuple[str, ...]
    is_default: bool = False
    tier: int = 1
    job_factor: int = 1
    max_time: float = math.inf
    default_time: float = math.inf
    min_nodes: int = 0
    max_nodes: int | None = None
    oversubscribe: str = "NO"  # or EXCLUSIVE, YES[:N], FORCE[:N]
    least_loaded_first: bool = False
    preempt_mode: frozenset[str] = frozenset()  # empty if it is the cluster's
    grace_time: float = 0.0
    qos: str = ""
    allow_accounts: tuple[str, ...] = ()
    deny_accounts: tuple[str, ...] = ()
    allow_qos: tuple[str, ...] = ()
    deny_qos: tuple[str, ...] = ()
    allow_groups: tuple[str, ...] = ()
    root_only: bool = False
    needs_reservation: bool = False
    billing_weights: Tres = ()  # that of `mem` is for one MiB
    default_memory_per_cpu: int = 0  # these two may be the cluster's
    default_memory_per_node: int = 0


class SchedulerParameters(Value, frozen=True, kw_only=True):
    """By Slurm's names, but `bf_window` too is in seconds. `others` are those without a field."""

    assoc_limit_stop: bool = False
    batch_sched_delay: int = 3
    bf_interval: int = 30
    bf_job_part_count_reserve: int = 0
    bf_max_job_array_resv: int = 20
    bf_max_job_assoc: int = 0
    bf_max_job_part: int = 0
    bf_max_job_start: int = 0
    bf_max_job_test: int = 500
    bf_max_job_user: int = 0
    bf_max_job_user_part: int = 0
    bf_min_age_reserve: int = 0
    bf_min_prio_reserve: int = 0
    bf_node_space_size: int = 0  # 0 is bf_max_job_test
    bf_one_resv_per_job: bool = False
    bf_resolution: int = 60
    bf_running_job_reserve: bool = False
    bf_window: int = DAY
    bf_window_linear: int = 0
    default_queue_depth: int = 100
    defer: bool = False
    kill_invalid_depend: bool = False  # also from DependencyParameters
    pack_serial_at_end: bool = False
    partition_job_depth: int = 0
    preempt_strict_order: bool = False  # these two also from PreemptParameters
    preempt_youngest_first: bool = False
    sched_interval: int = 60
    sched_max_job_start: int = 0
    others: tuple[str, ...] = ()


class Priority(Value, frozen=True, kw_only=True):
    """The `Priority...` keys. Without `is_multifactor`, the order is that of submission."""

    is_multifactor: bool
    flags: frozenset[str] = frozenset()
    calc_period: float = 300.0
    half_life: float = 7.0 * DAY
    usage_reset_period: str = "NONE"
    max_age: float = 7.0 * DAY
    favor_small: bool = False
    dampening_factor: int = 1
    weight_age: int = 0
    weight_association: int = 0
    weight_fairshare: int = 0
    weight_job_size: int = 0
    weight_partition: int = 0
    weight_qos: int = 0
    weight_tres: Tres = ()


class Preemption(Value, frozen=True, kw_only=True):
    """The `Preempt...` keys. `type` is none, partition_prio or qos."""

    type: str = "none"
    mode: frozenset[str] = frozenset({"OFF"})
    exempt_time: float = 0.0


class PowerSaving(Value, frozen=True, kw_only=True):
    """The `Suspend...` and `Resume...` keys that a `Node` lacks. The rates are nodes in a minute.

    `kept_on` has sets of nodes, each with the number of its idle ones that stay on.
    """

    is_on: bool = False
    suspend_rate: int = 60
    resume_rate: int = 300
    kept_on: tuple[tuple[tuple[str, ...], int], ...] = ()


class Configuration(Value, frozen=True, kw_only=True):
    """slurm.conf, with the nodes and partitions that can run jobs."""

    cluster: str
    nodes: tuple[Node, ...]
    partitions: tuple[Partition, ...]
    backfills: bool
    parameters: SchedulerParameters
    priority: Priority
    preemption: Preemption
    is_linear: bool  # select/linear, and not cons_tres
    counts_memory: bool  # whether jobs that share a node consume it
    enforce: frozenset[str]  # AccountingStorageEnforce, with what each word implies
    requeues: bool  # JobRequeue
    requeue_delay: float
    kill_wait: float
    power_saving: PowerSaving = PowerSaving()


class Options(Value, frozen=True, kw_only=True):
    """What a job's submit line asked for. The `#SBATCH` lines of its script are not recorded.

    A count of 0 was not given.
    """

    dependency: str = ""
    kill_on_invalid_dependency: bool | None = None
    is_delayed: bool = False  # by --begin or --hold
    array_throttle: int = 0
    partitions: tuple[str, ...] = ()
    reservations: tuple[str, ...] = ()
    nice: int = 0
    requeue: bool | None = None
    time_limit: float | None = None
    time_min: float | None = None
    exclusive: str = ""  # or yes, user, mcs, topo
    contiguous: bool = False
    min_nodes: int = 0
    max_nodes: int = 0
    tasks: int = 0
    tasks_per_node: int = 0
    cpus_per_task: int = 0
    cpus_per_gpu: int = 0
    memory_per_node: float | None = None  # 0 is all of it
    memory_per_cpu: float | None = None
    memory_per_gpu: float | None = None
    counts_gpus_in_total: bool = False  # and not on each node
    gpu_type: str = ""
    constraint: str = ""
    required_nodes: str = ""  # these two are host lists
    excluded_nodes: str = ""


class Attempt(Value, frozen=True, kw_only=True):
    """A row of sacct: what Slurm did. A time that has not come is None.

    `submit` of a later attempt is the time of the requeue. `elapsed` leaves out suspensions.
    """

    submit: float
    eligible: float | None
    start: float | None
    end: float | None
    elapsed: float
    state: str
    partition: str
    nodes: str  # a host list
    allocated: Tres
    reason: str
    energy: float | None = None  # the joules of its whole nodes


class Job(Value, frozen=True, kw_only=True):
    """A job, or a task of an array, with all its attempts.

    `id` is as sacct writes it, and `number` is what dependencies name: 7 for `7_2`.
    `time_limit` is None if it is the partition's.
    """

    id: str
    number: int
    task: int | None
    name: str
    user: str
    account: str
    qos: str
    reservation: str
    time_limit: float | None  # may be infinite
    requested: Tres
    options: Options
    attempts: tuple[Attempt, ...]

    @property
    def submit(self) -> float:
        """The time of its first submission."""
        return self.attempts[0].submit

    @property
    def first_start(self) -> float | None:
        """None if it never ran."""
        return next((a.start for a in self.attempts if a.start is not None), None)


class Site(Value, frozen=True, kw_only=True):
    """All of a site's folder but its jobs. Parents come before their children.

    `since` and `until` are known only from `collect`.
    """

    configuration: Configuration
    associations: tuple[Association, ...] = ()
    qos: tuple[Qos, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    node_events: tuple[NodeEvent, ...] = ()
    earlier_usage: tuple[Usage, ...] = ()
    groups: tuple[tuple[str, tuple[str, ...]], ...] = ()  # each with its users
    since: float | None = None
    until: float | None = None
    controller_start: float | None = None


class Rules(Value, frozen=True, kw_only=True):
    """A site for one run. `epoch` is the Unix time of its second 0, and `begin` is on its clock.

    Before `begin`, only the jobs start that were running then.
    """

    site: Site
    epoch: float
    begin: float


class SlurmSettings(Value, frozen=True, kw_only=True):
    """What a run's `Settings` hold for this feature. Only a run with `--slurm` has `rules`."""

    rules: Rules | None = None
