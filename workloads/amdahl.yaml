# Pure computation that scales by Amdahl's law.
# Arguments: steps; work (flops of one step); serial (the share that does not scale).
phases:
  - iterations: steps
    tasks:
      - name: step
        type: cpu
        flops: work * (serial + (1 - serial) / num_nodes)
        computation_pattern: uniform
