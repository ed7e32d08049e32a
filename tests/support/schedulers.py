"""Small schedulers that tests steer jobs with."""

from elastisim_py.scheduling import JobState, NodeState


def start_narrow(jobs, nodes, system):
    """In order, each job at its least size and its most GPUs."""
    free = [node for node in nodes if node.state is NodeState.FREE]
    for job in jobs:
        if job.state is JobState.PENDING and not job.modified:
            size = job.num_nodes or job.num_nodes_min
            if size > len(free):
                return
            job.assign(free[:size])
            job.assign_num_gpus_per_node(job.num_gpus_per_node_max)
            del free[:size]


def stack_up(jobs, nodes, system):
    """Every job at once, on the first nodes."""
    for job in jobs:
        if job.state is JobState.PENDING and not job.modified:
            job.assign(nodes[: job.num_nodes or job.num_nodes_min])
            job.assign_num_gpus_per_node(job.num_gpus_per_node_max)


def acting(actions, base=start_narrow):
    """`base`, and once at each time in `actions` a function of (jobs, nodes)."""
    left = dict(actions)

    def schedule(jobs, nodes, system):
        if action := left.pop(system["time"], None):
            action(jobs, nodes)
        base(jobs, nodes, system)
        if left:
            system["cluster"].wake_at(min(left))

    return schedule


def recording(calls, look, base=start_narrow):
    def schedule(jobs, nodes, system):
        calls.append(look(jobs, nodes, system))
        base(jobs, nodes, system)

    return schedule
