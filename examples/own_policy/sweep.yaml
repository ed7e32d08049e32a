# A scheduler script of your own against three built-in policies, on five random workloads. It is
# the study of the tutorial.

title: Narrowest first, against FCFS and EASY
nodes: 64
jobs:
  jobs: 300
  load: 0.9
  size: {distribution: powers_of_two, max: 32}
  run_time: {distribution: lognormal, median: 1800, sigma: 1}
vary:
  scheduler: [fcfs, easy, "easy:order=shortest_first", narrowest.py]
seeds: 5
