# 500 jobs drawn from distributions, with a daily cycle and a load of 0.85. A tenth of them are
# moldable, and three tenths malleable.

jobs_file: ../../workloads/generated.yaml
platform_file: ../../platforms/crossbar.xml
scheduler: malleable_pref
schedule_on_job_submit: true
schedule_on_job_finalize: true
schedule_on_reconfiguration: true
