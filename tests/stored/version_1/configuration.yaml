# A project and its results as format version 1 stored them. Never edit or regenerate this folder.
format_version: 1
jobs_file: jobs.yaml
platform_file: platform.xml
scheduler: malleable_min
schedule_on_job_submit: true
schedule_on_job_finalize: true
schedule_on_reconfiguration: true
log_task_times: true
sensing: true
sensing_interval: 3
pfs_write_links: [write]
partitions: [{name: all, max_walltime: 100}]
