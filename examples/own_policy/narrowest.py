"""Starts the narrowest waiting jobs first. It is for rigid jobs."""


def schedule(jobs, nodes, system):
    cluster = system["cluster"]
    free = cluster.free_nodes()
    for job in sorted(cluster.pending_jobs, key=lambda job: job.num_nodes):
        if job.num_nodes <= len(free):
            job.assign(free[: job.num_nodes])
            del free[: job.num_nodes]
