# A spec for `elastisim generate`, or for `--jobs`: a week or so on a busy machine. Times are in
# seconds.
generator: batch
jobs: 500
nodes: 64
load: 0.85
daily_cycle: {amplitude: 0.6, peak_hour: 14}
size: {distribution: powers_of_two, min: 1, max: 32, ratio: 0.8}
run_time: {distribution: lognormal, median: 3600, sigma: 1.4, min: 30, max: 86400}
limit_factor: {distribution: uniform, min: 1, max: 3}
limit_steps: [900, 3600, 14400, 43200, 86400]
users: 12
types: {moldable: 0.1, malleable: 0.3}
point_interval: 600
