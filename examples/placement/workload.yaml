# Rigid jobs, to which sweep.yaml gives their traffic. Times are in seconds.
generator: batch
jobs: 200
load: 0.8
size: {distribution: log_uniform, min: 4, max: 128}
run_time: {distribution: lognormal, median: 3600, sigma: 0.7, min: 600, max: 21600}
limit_factor: 2
