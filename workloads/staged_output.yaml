# Writes each result to the burst buffers, and drains a tenth of it to the file system while the
# next step runs. Arguments: steps; work (flops of one step); output (bytes).
phases:
  - iterations: steps
    barrier: false
    tasks:
      - {name: step, type: cpu, flops: work, computation_pattern: all_ranks}
      - {name: stage, type: bb_write, bytes: output, pattern: all_ranks}
      - {name: drain, type: pfs_write, bytes: output / 10, pattern: all_ranks, async: true}
