# A spectral solver, whose transposes load the network.
# Arguments: steps; work (flops of one step); grid (bytes per node).
phases:
  - iterations: steps
    tasks:
      - {name: transform, type: cpu, flops: work, computation_pattern: all_ranks}
      - {name: transpose, type: cpu, bytes: grid * num_nodes, communication_pattern: all_to_all}
