"""The samples of single GPUs, which a sensed run writes if the machine has any."""

from elastisim_py.model.tables import Table

GPU_SAMPLES = Table(
    "gpu_samples",
    {"timestamp": float, "job_id": int, "node": str, "gpu_id": int, "gpu_utilization": float},
)
