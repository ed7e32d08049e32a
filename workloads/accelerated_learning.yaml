# Data-parallel training that calls an accelerator in each step: moderate computation, then a burst
# of traffic, the ring all-reduce of the gradients. Arguments: startup and task_time (seconds); steps;
# work (flops of a step on each rank); weights (bytes).
on_init:
  tasks:
    - {name: start up, type: idle, delay: startup, pattern: uniform}
phases:
  - iterations: steps
    tasks:
      - {name: passes, type: cpu, flops: work, computation_pattern: uniform}
      - name: all-reduce
        type: cpu
        bytes: 2 * weights * (num_nodes - 1)
        communication_pattern: ring_clockwise
      - {name: kernel, type: accelerator, delay: task_time, bytes: 1024 * num_nodes}
