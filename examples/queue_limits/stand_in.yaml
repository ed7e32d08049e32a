# Generated jobs that stand in for a log: some weeks on a busy machine. No cluster ran them.
generator: batch
jobs: 4000
nodes: 128
load: 0.7
daily_cycle: {amplitude: 0.6, peak_hour: 14}
size: {distribution: powers_of_two, min: 1, max: 128, ratio: 0.8}
run_time: {distribution: lognormal, median: 2400, sigma: 1.5, min: 30, max: 86400}
limit_factor: {distribution: uniform, min: 1, max: 3}
limit_steps: [900, 3600, 14400, 43200, 86400]
users: 20
