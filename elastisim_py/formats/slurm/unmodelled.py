"""The keys of slurm.conf that bear on when jobs start, and that the simulation leaves out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from elastisim_py.formats.findings import Findings
from elastisim_py.formats.slurm.lines import Record, Setting
from elastisim_py.formats.slurm.partitions import SlurmPartition
from elastisim_py.formats.slurm.resources import Selection
from elastisim_py.model.errors import closest
from elastisim_py.model.request import MEMORY, Request

_TOPICS = {
    "pre-emption": "PreemptType PreemptMode PreemptExemptTime PreemptParameters GraceTime "
    "SchedulerTimeSlice",
    "memory and disk space": "RealMemory MemSpecLimit DefMemPerCPU DefMemPerGPU DefMemPerNode "
    "MaxMemPerCPU MaxMemPerNode VSizeFactor TmpDisk",
    "QOS, and the limits and shares in the accounting database": "AccountingStorageEnforce QOS "
    "AllowQOS DenyQOS PriorityWeightQOS PriorityWeightAssoc PriorityWeightFairshare",
    "who may submit where": "AllowAccounts AllowGroups DenyAccounts AllocNodes RootOnly ReqResv "
    "Alternate JobSubmitPlugins CliFilterPlugins",
    "further rules of priority": "Priority PriorityTier PriorityFlags PriorityParameters "
    "PriorityWeightTRES PriorityUsageResetPeriod PrioritySiteFactorPlugin "
    "PrioritySiteFactorParameters FairShareDampeningFactor TRESBillingWeights",
    "the scheduler's tuning": "SchedulerParameters DependencyParameters FederationParameters "
    "MaxJobCount MaxArraySize CompleteWait OverTimeLimit ResvOverRun",
    "how jobs share nodes": "SelectType SelectTypeParameters OverSubscribe Shared Exclusive "
    "ExclusiveUser ExclusiveTopo MaxCPUsPerNode MaxCPUsPerSocket MaxTasksPerNode DefCPUPerGPU "
    "CoreSpecCount CPUSpecList RestrictedCoresPerGPU MCSPlugin",
    "the choice among nodes": "Weight Feature Features LLN Topology TopologyPlugin TopologyParam "
    "NodeFeaturesPlugins",
    "other resources": "Gres Licenses BurstBufferType",
    "requeueing": "JobRequeue RequeueExit RequeueExitHold",
    "time between jobs": "Prolog Epilog PrologSlurmctld EpilogSlurmctld SuspendTime "
    "PowerDownOnIdle",
}
_TOPIC_OF = {key: topic for topic, keys in _TOPICS.items() for key in keys.lower().split()}
_MODELLED = (
    "NodeName NodeSet DownNodes CPUs Procs Boards Sockets SocketsPerBoard CoresPerSocket "
    "ThreadsPerCore State PartitionName Nodes Default Hidden MaxTime DefaultTime MinNodes MaxNodes "
    "PriorityJobFactor SchedulerType PriorityType PriorityWeightAge PriorityWeightJobSize "
    "PriorityWeightPartition PriorityFavorSmall PriorityMaxAge PriorityDecayHalfLife "
    "PriorityCalcPeriod"
)
KNOWN_KEYS = " ".join([*_TOPICS.values(), _MODELLED]).split()
_MODELLED_IF_SHARED = (
    "realmemory memspeclimit tmpdisk corespeccount cpuspeclist feature features gres licenses "
    "selecttype"
)
_PLAIN_SELECTIONS = ("cr_cpu", "cr_core", "cr_cpu_memory", "cr_core_memory")
_SWITCHED_OFF = ("", "0", "no", "off", "none", "all", "unlimited", "infinite", "-1")


def find_unmodelled(
    settings: Record, lines: list[Record], partitions: list[SlurmPartition]
) -> list[Setting]:
    """`settings` has the keys for the whole cluster."""
    tiers = {p.line.count("priority", p.line.count("prioritytier", 1)) for p in partitions}
    of_nodes = (line for line in lines if line.kind == "nodename")
    found = [
        setting
        for record in (settings, *of_nodes, *(partition.line for partition in partitions))
        for key, setting in record.settings.items()
        if key in _TOPIC_OF
        and _has_effect(key, setting.value.lower(), record is settings, len(tiers) > 1)
    ]
    return list(dict.fromkeys(found))


def _has_effect(key: str, value: str, is_global: bool, tiers_differ: bool) -> bool:
    match key:
        case "priority" | "prioritytier":
            return tiers_differ
        case "overtimelimit":
            return not (is_global and value.isdigit())
        case "gres":
            return any(entry.partition(":")[0] not in ("gpu", "") for entry in value.split(","))
        case "selecttype":
            return not value.endswith("linear")
        case "topologyplugin":
            return not value.endswith(("tree", "none", "default", "flat"))
        case "accountingstorageenforce" if value == "all":
            return True
        case "fairsharedampeningfactor":
            return value != "1"
    return value.rpartition("/")[2] not in _SWITCHED_OFF


def on_shared_nodes(
    unmodelled: list[Setting], selection: Selection, requests: Collection[Request | None]
) -> list[Setting]:
    """Those that a run of jobs with these `resources` leaves out too."""
    name_memory = [each and MEMORY in dict(each.amounts + each.totals) for each in requests]
    modelled = _MODELLED_IF_SHARED.split()
    if all(name_memory) or not selection.counts_memory:  # no job is left to get a default
        modelled += ["defmempercpu", "defmempergpu", "defmempernode"]
    is_plain = all(word in _PLAIN_SELECTIONS for word in selection.parameters)
    if is_plain and (selection.counts_memory or not any(name_memory)):
        modelled.append("selecttypeparameters")
    return [each for each in unmodelled if each.key.lower() not in modelled]


def note_unmodelled(unmodelled: Iterable[Setting], findings: Findings) -> None:
    """One note for each topic, with the first line of each key. They replace earlier ones."""
    findings.withdraw("not modelled, ")
    topics: dict[str, dict[str, Setting]] = {}
    for setting in unmodelled:
        key = setting.key.lower()
        topics.setdefault(_TOPIC_OF[key], {}).setdefault(key, setting)
    for topic, first in topics.items():
        file = next(iter(first.values())).place.rpartition(":")[0]
        keys = (f"{s.key} ({s.place.replace(f'{file}:', 'line ')})" for s in first.values())
        findings.note(file, f"not modelled, {topic}: {', '.join(keys)}")


def note_misspelt_keys(lines: list[Record], findings: Findings) -> None:
    for setting in _unknown(lines):
        if meant := closest(setting.key, _MODELLED.split(), 0.88):
            findings.note(setting.place, f"'{setting.key}' is ignored; did you mean '{meant}'?")


def _unknown(lines: list[Record]) -> Iterator[Setting]:
    seen = {*_TOPIC_OF, *_MODELLED.lower().split()}
    for line in lines:
        yield from (setting for key, setting in line.settings.items() if key not in seen)
        seen.update(line.settings)
