"""First come, first served. On a machine of equal nodes it decides as the built-in `fcfs` does."""

from elastisim_py.scheduling import InvocationType, pass_algorithm


def schedule(jobs, nodes, system):
    cluster = system["cluster"]
    free = sorted(cluster.free_nodes(), key=lambda node: node.position)

    lack = 0
    if system["invocation_type"] is InvocationType.INVOKE_EVOLVING_REQUEST:
        asking, wanted = system["job"], system["evolving_request"]
        lack = wanted - len(asking.assigned_nodes)
        dropped = asking.assigned_nodes[wanted:]
        if dropped:  # they can go to another job in this same reply
            asking.remove(dropped)
            free = sorted(free + dropped, key=lambda node: node.position)

    for job in cluster.pending_jobs:
        if job.is_held:
            continue
        fixed = job.num_nodes or job.num_nodes_pref
        least, most = fixed or job.num_nodes_min, fixed or job.num_nodes_max
        if least > len(free):
            break
        job.assign(free[:most])
        job.assign_num_gpus_per_node(job.num_gpus_per_node_max)
        del free[:most]

    if 0 < lack <= len(free):
        system["job"].assign(free[:lack])


if __name__ == "__main__":
    pass_algorithm(schedule, "ipc:///tmp/elastisim.ipc")
