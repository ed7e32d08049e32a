# A grid simulation with halo exchanges. It writes a checkpoint every 20 steps, and may be resized
# after each. Arguments: checkpoints; work (flops of one step); state (bytes).
on_init:
  tasks:
    - {name: read input, type: pfs_read, bytes: state, pattern: all_ranks}
on_reconfiguration:
  tasks:
    - {name: redistribute, type: cpu, bytes: state, communication_pattern: all_to_all}
phases:
  - iterations: checkpoints
    tasks:
      - name: steps
        type: sequence
        iterations: 20
        tasks:
          - {name: update, type: cpu, flops: work, computation_pattern: all_ranks}
          - {name: halo, type: cpu, bytes: state / 500 * num_nodes, communication_pattern: ring}
      - {name: checkpoint, type: pfs_write, bytes: state, pattern: all_ranks}
