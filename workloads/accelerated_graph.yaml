# Community detection that calls an accelerator in each round. It is bound by irregular traffic: the
# labels on all edges that join two ranks. Arguments: steps; task_time (seconds of each call); edges.
on_init:
  tasks:
    - {name: partition, type: cpu, flops: 200 * edges, computation_pattern: all_ranks}
phases:
  - iterations: steps
    tasks:
      - {name: move vertices, type: cpu, flops: 100 * edges, computation_pattern: all_ranks}
      - name: exchange labels
        type: cpu
        bytes: 16 * edges * (1 - 1 / num_nodes)
        communication_pattern: irregular
      - {name: kernel, type: accelerator, delay: task_time, bytes: 1024 * num_nodes}
