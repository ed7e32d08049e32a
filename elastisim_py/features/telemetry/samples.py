"""The samples of single GPUs, which a sensed run writes if the machine has any."""

from elastisim_py.model.platform import Platform
from elastisim_py.model.settings import Settings
from elastisim_py.model.tables import Table

MIB = 2**20
# With this argument a job declares the bytes that it holds on each of its GPUs.
MEMORY_ARGUMENT = "gpu_memory"

GPU_SAMPLES = Table(
    "gpu_samples",
    {"timestamp": float, "job_id": int, "node": str, "gpu_id": int, "gpu_utilization": float}
    | {"memory_used_mib": float, "memory_total_mib": float, "sample_seconds": float},
)
TABLES = (GPU_SAMPLES,)


def tables_of_run(platform: Platform, settings: Settings) -> tuple[Table, ...]:
    if settings.sensing and any(node.hardware.num_gpus for node in platform.nodes):
        return TABLES
    return ()
