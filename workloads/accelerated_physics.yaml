# A compute-bound grid code that calls an accelerator in each step: a halo exchange on a grid of
# ranks, then wavefront sweeps. Arguments: startup and task_time (seconds); steps; sweeps (in a step;
# may be 0); and for each rank, work (flops of a step) and face (bytes to a neighbour).
on_init:
  tasks:
    - {name: start up, type: idle, delay: startup, pattern: uniform}
phases:
  - iterations: steps
    tasks:
      - {name: update, type: cpu, flops: work, computation_pattern: uniform}
      - {name: halo, type: cpu, bytes: 6 * face * num_nodes, communication_pattern: halo}
      # A sweep is a pipeline of 16 blocks, which takes a stage for each diagonal of ranks to fill.
      - name: sweep
        type: cpu
        iterations: sweeps
        flops: work / 4 * (1 + 2 * (sqrt(num_nodes) - 1) / 16)
        computation_pattern: uniform
        bytes: 2 * face * num_nodes
        communication_pattern: sweep
        coupled: true
      - {name: kernel, type: accelerator, delay: task_time, bytes: 1024 * num_nodes}
