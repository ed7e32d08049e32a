# Jobs that stage their output on node-local disks and drain it in the background.

jobs_file: ../../workloads/staging_jobs.yaml
platform_file: ../../platforms/burst_buffers.xml
scheduler: fcfs
schedule_on_job_submit: true
schedule_on_job_finalize: true
pfs_read_links: [PFS_read]
pfs_write_links: [PFS_write]
log_task_times: true
