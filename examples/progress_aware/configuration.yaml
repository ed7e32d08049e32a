# Jobs that look alike but scale differently. Compare with --scheduler malleable_average.

jobs_file: ../../workloads/scaling_jobs.yaml
platform_file: ../../platforms/crossbar.xml
scheduler: progress_aware
schedule_on_job_submit: true
schedule_on_job_finalize: true
pfs_read_links: [PFS_read]
pfs_write_links: [PFS_write]
schedule_on_reconfiguration: true
