# 40 rigid, moldable and malleable simulations that share a file system, under an external
# scheduler script.

jobs_file: ../../workloads/stencil_jobs.yaml
platform_file: ../../platforms/crossbar.xml
scheduler: ../../schedulers/malleable_min.py
schedule_on_job_submit: true
schedule_on_job_finalize: true
pfs_read_links: [PFS_read]
pfs_write_links: [PFS_write]
schedule_on_reconfiguration: true
sensing: true
sensing_interval: 10
