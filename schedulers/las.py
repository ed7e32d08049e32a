"""Least attained service: a waiting job displaces those that have had more than a threshold.

    elastisim run configuration.yaml --scheduler las.py:threshold=600

The threshold is in node-seconds, or GPU-seconds for a job with GPUs. A displaced job is suspended,
and goes on when its nodes are free again.
"""

suspensions = 0


def schedule(jobs, nodes, system):
    global suspensions
    cluster, threshold = system["cluster"], float(system["options"].get("threshold", 3600))
    free = cluster.free_nodes()
    served = [job for job in cluster.running_jobs if job.attained_service >= threshold]
    served.sort(key=lambda job: job.attained_service)

    for job in cluster.pending_jobs:
        size = job.num_nodes or job.num_nodes_min
        if job.is_held:
            continue
        if size > len(free) + sum(len(other.assigned_nodes) for other in served):
            job.explain("BelowThreshold", f"threshold {threshold:g}")
            continue
        while size > len(free):
            victim = served.pop()
            victim.suspend()
            free += victim.assigned_nodes
            suspensions += 1
            with open(system["folder"] / "suspensions.txt", "a" if suspensions > 1 else "w") as log:
                print(system["time"], victim.identifier, job.identifier, file=log)
        job.assign(free[:size])
        job.assign_num_gpus_per_node(job.num_gpus_per_node_max)
        del free[:size]

    for job in sorted(cluster.suspended_jobs, key=lambda job: job.attained_service):
        if set(job.assigned_nodes) <= set(free):
            job.resume()
            free = [node for node in free if node not in job.assigned_nodes]

    # No event marks the time at which a job reaches the threshold, so look again in a minute.
    if cluster.pending_jobs:
        cluster.wake_at(system["time"] + 60)
    cluster.record("suspensions", suspensions)
    cluster.record("suspended_jobs", len(cluster.suspended_jobs))
