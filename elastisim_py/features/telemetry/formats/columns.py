"""The columns of samples as we hand them on, and what DCGM, nvidia-smi and people call them."""

from __future__ import annotations

import re
from typing import NamedTuple

from elastisim_py.formats.text_tables import column_key

TIME, JOB, NODE, GPU = "timestamp", "job_id", "node", "gpu_id"
COMPUTE, MEMORY = "gpu_utilization", "memory_utilization"
USED, FREE, TOTAL = "memory_used_mib", "memory_free_mib", "memory_total_mib"
PERIOD, TURN_TIME = "sample_seconds", "turn_time"
# A long table has a row for each metric.
METRIC, VALUE = "metric_name", "value"
# The unit of a share from 0 to 1 that we hand on in percent.
RATIO = "ratio"

# Of several names in one file, the first listed counts.
_NAMES = {
    TIME: "timestamp time datetime date ts t unixtime turntime",
    JOB: "jobid slurmjobid hpcjob job",
    NODE: "node nodename hostname host nodeid instance",
    GPU: "gpuid gpu gpuindex gpuidx index deviceid minornumber device entity uuid gpuuuid pcibusid",
    METRIC: "metricname metric fieldname field name",
    VALUE: "value",
    COMPUTE: "gpuutilization gpuutilisation utilizationgpu gpuutil gputl utilization util",
    MEMORY: "memoryutilization gpumemoryutilization",
    USED: "memoryused memused fbused fbusd gpumemoryused gpumemused",
    FREE: "memoryfree memfree fbfree fbfre gpumemoryfree gpumemfree",
    TOTAL: "memorytotal memtotal fbtotal fbttl gpumemorytotal gpumemtotal",
    PERIOD: "sampleseconds",
    # How busy the memory's interface is, which says nothing of how full the memory is.
    "mem_copy_utilization": "memcopyutilization memcopyutil utilizationmemory memutil mcutl",
    "power_usage": "powerusage powerdraw power",
    "sm_active": "smactive smact",
    "tensor_active": "tensoractive pipetensoractive tenso",
    "dram_active": "dramactive drama",
}
# The names that DCGM has had since 4.6, and `FB_USED_PERCENT`, which is a ratio too.
_RENAMED = {
    "gpuutilratio": (COMPUTE, RATIO),
    "gpuutilizationratio": (COMPUTE, RATIO),
    "fbusedratio": (MEMORY, RATIO),
    "fbusedpercent": (MEMORY, RATIO),
    "fbcapacitybytes": (TOTAL, "bytes"),
    "memoryutilratio": ("mem_copy_utilization", RATIO),
    "boardpowerwatts": ("power_usage", "w"),
    "smutilratio": ("sm_active", ""),
    "tensorutilratio": ("tensor_active", ""),
    "dramutilratio": ("dram_active", ""),
}
_MEANINGS = {
    key: (name, rank) for name, keys in _NAMES.items() for rank, key in enumerate(keys.split())
}
_PREFIX = re.compile(r"^(dcgm[ _](fi[ _])?((dev|prof)[ _])?)", re.IGNORECASE)
_UNIT = re.compile(
    r"[ _]*[\[(](.*)[\])]$|[ _]+(%|pct|percent|[kmg]i?b|bytes|w|[mun]?s)$", re.IGNORECASE
)
# Numbers that only tell rows apart.
_NO_METRIC = re.compile(r"unnamed.*|index_level.*|(.*_)?(id|pid|uid|rank|serial|version)")


class Meaning(NamedTuple):
    """`rank` is None for a further metric, whose `name` is the file's in lower case, or empty."""

    name: str
    unit: str
    rank: int | None


def meaning_of(heading: str) -> Meaning:
    """What a column, or a metric in a long table, holds."""
    text = _PREFIX.sub("", heading.strip())
    if renamed := _RENAMED.get(column_key(text)):
        return Meaning(*renamed, rank=len(_MEANINGS))
    unit = _UNIT.search(text)
    if known := _MEANINGS.get(column_key(text[: unit.start()] if unit else text)):
        meaning = Meaning(known[0], (unit[1] or unit[2] or "").lower() if unit else "", known[1])
        if meaning.name == USED and meaning.unit in ("%", "pct", "percent"):
            return meaning._replace(name=MEMORY)
        return meaning
    name = "_".join(re.findall(r"[^\W_]+", text.lower()))
    return Meaning("" if _NO_METRIC.fullmatch(name) else name, "", None)
