"""The files of a site's folder. docs/slurm-site.md describes them."""

FORMAT_VERSION = 1

MANIFEST = "collect.json"
SLURM_CONF = "slurm.conf"
OTHER_CONFS = ("gres.conf", "topology.conf")
JOBS = "sacct.txt"
ASSOCIATIONS = "assoc.txt"
QOS = "qos.txt"
RESERVATIONS = "reservations.txt"
EVENTS = "events.txt"
USAGE = "usage.txt"
GROUPS = "groups.txt"

COLLECTED = (SLURM_CONF, *OTHER_CONFS, JOBS, ASSOCIATIONS, QOS, RESERVATIONS, EVENTS, USAGE, GROUPS)

# These come only from exports by hand, where sacctmgr's plain tables lack some columns.
PARENTS = "assoc_parents.txt"
DUMP = "sacctmgr_dump.cfg"
RESERVED_NODES = "reservations_nodes.txt"

# The states of an attempt after which a job can have another row.
INTERRUPTED = ("REQUEUED", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "RESIZING")
