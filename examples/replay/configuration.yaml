# Replays a small, made-up Slurm log under EASY, and prints the simulated beside the recorded wait.
# Put a log of your own in its place with --jobs LOG --nodes N.

format_version: 1
jobs_file: ../../workloads/sacct.txt
scheduler: easy
schedule_on_job_submit: true
schedule_on_job_finalize: true
