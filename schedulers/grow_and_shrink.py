"""A whole policy: jobs start narrow, grow while nobody waits, and shrink when one does."""

from elastisim_py.scheduling import JobState, JobType, pass_algorithm


def schedule(jobs, nodes, system):
    cluster = system["cluster"]
    free = cluster.free_nodes()
    someone_waits = False
    for job in cluster.pending_jobs:
        if job.is_held:
            continue
        size = job.num_nodes or job.num_nodes_min
        if size > len(free):
            someone_waits = True
            break
        job.assign(free[:size])
        job.assign_num_gpus_per_node(job.num_gpus_per_node_max)
        del free[:size]
    for job in cluster.running_jobs:
        if job.type is JobType.MALLEABLE and job.state is JobState.RUNNING:
            room = job.num_nodes_max - len(job.assigned_nodes)
            if someone_waits:
                job.remove(job.assigned_nodes[job.num_nodes_min :])
            else:
                job.assign(free[:room])
                del free[:room]


if __name__ == "__main__":
    pass_algorithm(schedule, "ipc:///tmp/elastisim.ipc")
