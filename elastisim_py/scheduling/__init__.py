"""The interface that schedulers are written against, in process or behind ZeroMQ."""

from elastisim_py.scheduling.cluster import Cluster
from elastisim_py.scheduling.interface import InvocationType, pass_algorithm
from elastisim_py.scheduling.job import Job, JobState, JobType
from elastisim_py.scheduling.node import Gpu, GpuState, Node, NodeState, NodeType

__all__ = [
    "Cluster",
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
