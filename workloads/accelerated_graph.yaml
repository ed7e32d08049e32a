# Community detection that calls an accelerator in each round. It is bound by irregular traffic: the
# labels on all edges that join two ranks. Arguments: startup and task_time (seconds); steps; edges.
on_init:
  tasks:
    - {name: start up, type: idle, delay: startup, pattern: uniform}
phases:
  - iterations: steps
    tasks:
      - {name: move vertices, type: cpu, flops: 100 * edges, computation_pattern: all_ranks}
      - name: exchange labels
        type: cpu
        bytes: 16 * edges * (1 - 1 / num_nodes)
        communication_pattern: irregular
      - {name: kernel, type: accelerator, delay: task_time, bytes: 1024 * num_nodes}
