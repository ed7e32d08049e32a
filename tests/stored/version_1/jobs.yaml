model: &model
  phases:
    - iterations: 3
      tasks:
        - {name: step, type: cpu, flops: 4e9, computation_pattern: all_ranks}
        - {name: save, type: pfs_write, bytes: 1e9, pattern: root_only}
jobs:
  - {type: malleable, submit_time: 0, num_nodes_min: 1, num_nodes_max: 2, walltime: 60, application_model: *model}
  - {type: rigid, submit_time: 20, num_nodes: 1, walltime: 6, application_model: *model}
  - {type: rigid, submit_time: 21, num_nodes: 1, walltime: 600, application_model: *model}
