# Communication-heavy jobs on a tapered fat tree. Compare with --scheduler malleable_pref.

jobs_file: ../../workloads/transpose_jobs.yaml
platform_file: ../../platforms/fat_tree.xml
scheduler: topology_aware
schedule_on_job_submit: true
schedule_on_job_finalize: true
