# Malleable training jobs on GPU nodes, resized between epochs.

jobs_file: ../../workloads/training_jobs.yaml
platform_file: ../../platforms/gpu_nodes.xml
scheduler: malleable_average
schedule_on_job_submit: true
schedule_on_job_finalize: true
pfs_read_links: [PFS_read]
pfs_write_links: [PFS_write]
schedule_on_reconfiguration: true
sensing: true
sensing_interval: 10
