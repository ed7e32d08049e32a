# Checkpointing jobs that saturate the file system. Compare with --scheduler malleable_pref.

jobs_file: ../../workloads/checkpoint_jobs.yaml
platform_file: ../../platforms/crossbar.xml
scheduler: io_aware
schedule_on_job_submit: true
schedule_on_job_finalize: true
pfs_read_links: [PFS_read]
pfs_write_links: [PFS_write]
