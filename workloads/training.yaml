# Data-parallel training, resizable between epochs.
# Arguments: epochs; batches (per epoch); work (flops of one batch); weights and dataset (bytes).
on_init: &load
  tasks:
    - {name: load data, type: pfs_read, bytes: dataset, pattern: uniform}
on_expansion: *load
phases:
  - iterations: epochs
    tasks:
      - name: epoch
        type: sequence
        iterations: ceil(batches / num_gpus)
        tasks:
          - {name: passes, type: gpu, flops: work * num_gpus_per_node, computation_pattern: uniform}
          - name: all-reduce
            type: gpu
            bytes: 2 * weights * (num_gpus - 1)
            communication_pattern: ring_clockwise
