# Fills the machine at time 0 with jobs that call an accelerator in each step.
generator: accelerator_mix
mix: {physics: 1, learning: 1, graph: 1}  # shares of the nodes
startup: 0.1  # seconds before the first step
task_time: 0.01  # seconds of each call
steps: 10
sizes: [2, 4, 6, 8, 16, 32, 64, 128]
applications:
  physics:
    application_model: accelerated_physics.yaml
    inputs:
      - {work: 4e10, face: 2e6, sweeps: 0}
      - {work: 2e10, face: 1e6, sweeps: 2}
      - {work: 6e10, face: 4e6, sweeps: 1}
  learning:
    application_model: accelerated_learning.yaml
    inputs:
      - {work: 3e10, weights: 2.4e8}
      - {work: 2e10, weights: 4e7}
      - {work: 1e10, weights: 1e8}
  graph:
    application_model: accelerated_graph.yaml
    inputs: [{edges: 1e7}, {edges: 2e7}, {edges: 4e7}, {edges: 8e7}, {edges: 1.6e8}]
