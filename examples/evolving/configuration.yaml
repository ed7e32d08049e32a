# Jobs that ask for nodes as their meshes refine, on a dragonfly.

jobs_file: ../../workloads/evolving_jobs.yaml
platform_file: ../../platforms/dragonfly.xml
scheduler: ../../schedulers/fcfs.py
schedule_on_job_submit: true
schedule_on_job_finalize: true
