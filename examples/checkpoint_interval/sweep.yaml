# How often should a job checkpoint? It fails every 6 hours, and a checkpoint takes 5 minutes.

title: How often to checkpoint
jobs:
  - type: rigid
    submit_time: 0
    num_nodes: 100
    arguments: {run_time: 36000000}  # 10,000 hours, which average over many failures
    application_model: {phases: [{tasks: [{type: idle, delay: run_time, pattern: uniform}]}]}
nodes: 100
scheduler: fcfs
settings:
  failures: {mtbf: 600h, requeue_delay: 1min}
workload: {checkpoint_cost: 5min, restart_cost: 10min}
vary:
  workload.checkpoint_interval: [1200, 2100, 2700, 3400, 4200, 5400, 7200]
seeds: 5
keep: []
