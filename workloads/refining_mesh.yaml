# An adaptive mesh that grows for half of the run and then shrinks, and asks for nodes to match.
# Arguments: steps; work (flops of one step on the coarsest mesh).
on_reconfiguration:
  tasks:
    - {name: rebalance, type: cpu, bytes: 2e9 * num_nodes, communication_pattern: all_to_all}
phases:
  - iterations: steps
    evolving_request: num_nodes_min * (1 + floor(min(phase_iteration, steps - phase_iteration) / 5))
    tasks:
      - name: solve
        type: cpu
        coupled: true
        flops: work * sqrt(num_nodes)
        computation_pattern: all_ranks
        bytes: 1e9 * num_nodes
        communication_pattern: ring
