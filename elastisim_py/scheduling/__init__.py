"""The interface that schedulers are written against, in process or behind ZeroMQ."""

from elastisim_py.adapters.elastisim.cluster import Cluster, Forecast
from elastisim_py.adapters.elastisim.protocol import InvocationType
from elastisim_py.adapters.elastisim.serving import pass_algorithm
from elastisim_py.adapters.elastisim.view import Gpu, GpuState, Job, Node
from elastisim_py.model.job import JobState, JobType
from elastisim_py.model.platform import NodeState, NodeType

__all__ = [
    "Cluster",
    "Forecast",
    "Gpu",
    "GpuState",
    "InvocationType",
    "Job",
    "JobState",
    "JobType",
    "Node",
    "NodeState",
    "NodeType",
    "pass_algorithm",
]
