"""A task of each kind that can contend, with the properties that its nodes need."""

from support.inputs import DISKS, GPUS, STRIPES, cpu, idle, io, traffic

# Each takes 10 s alone on two nodes, and 20 s beside its twin.
SINGLE_TASKS = {
    "cpu": (cpu(10e9), {}),
    "busy_wait": (idle(10) | {"type": "busy_wait"}, {}),
    "traffic": (traffic(20e9, "ring"), {}),
    "coupled": (cpu(10e9, coupled=True) | traffic(20e9, "ring"), {}),
    "gpu traffic": (traffic(20e9, "ring", "gpu"), GPUS),
    "pfs_read": (io("pfs_read", 5e9), {}),
    "pfs_write": (io("pfs_write", 5e9), {}),
    "async pfs": (io("pfs_write", 5e9, asynchronous=True), {}),
    "bb_read": (io("bb_read", 20e9), DISKS),
    "bb_write": (io("bb_write", 10e9), DISKS),
    "async bb": (io("bb_write", 10e9, asynchronous=True), DISKS),
    "striped": (io("bb_write", 10e9), STRIPES),
}
