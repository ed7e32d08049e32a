format_version: 1
title: Stored
jobs: {generator: batch, jobs: 12, nodes: 8, load: 2, size: {distribution: powers_of_two, min: 1, max: 8}, run_time: {distribution: exponential, mean: 600}}
vary:
  scheduler: [fcfs, easy]
  nodes: [8, 16]
seeds: 2
baseline: {scheduler: fcfs}
keep: []
