# Two partitions with limits, fair share, a maintenance window, and a chain of dependent jobs.

jobs_file: jobs.yaml
platform_file: ../../platforms/crossbar.xml
scheduler: easy
schedule_on_job_submit: true
schedule_on_job_finalize: true
scheduler_options:
  order: multifactor
  weight_fairshare: 5000
  qos: {urgent: 10, normal: 1}
partitions:
  - {name: debug, nodes: "node[0-7]", max_nodes: 4, max_walltime: 600, max_running_jobs_per_user: 1}
  - {name: batch, nodes: "node[8-63]", max_walltime: 7200}
maintenance:
  - {nodes: "node[32-63]", start: 3600, end: 5400}
