# Rigid jobs, of which sweep.yaml makes a share malleable. Times are in seconds.
generator: batch
jobs: 400
nodes: 64
load: 0.85
size: {distribution: powers_of_two, min: 1, max: 32, ratio: 0.8}
run_time: {distribution: lognormal, median: 3600, sigma: 1, min: 60, max: 43200}
limit_factor: {distribution: uniform, min: 1, max: 3}
limit_steps: [900, 3600, 14400, 43200, 86400]
users: 12
